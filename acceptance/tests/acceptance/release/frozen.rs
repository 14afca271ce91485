//! A snapshot of one release: a state, the cluster's objects that go with it, its ledger, and the public names.
//!
//! `cargo xtask freeze` writes the snapshot to `tests/data/releases/<version>`, where it never
//! changes again.

use std::fs;
use std::path::{Path, PathBuf};

use acceptance::{Root, Scene, User, eventually};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenancy_core::keys::{MADE_BY_OWNER, PREVIEW};
use tenancy_core::manifest::describe;
use tenancy_core::object::{elements, entries};
use xtask::{package, workspace};

use super::public_names::public_names;
use crate::platform::watcher::Watcher;

/// The kinds that the provider writes, in an order in which they can be made again.
const LABELLED: [&str; 17] = [
    "Namespace",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ServiceAccount",
    "Role",
    "Secret",
    "ConfigMap",
    "LimitRange",
    "NetworkPolicy",
    "RoleBinding",
    "ResourceQuota",
    "AppProject",
    "Deployment",
    "Ledger",
];
const RECORDS: [&str; 7] =
    ["IntegrationConfig", "Policy", "Quota", "Template", "TemplateInstance", "Tenant", "Workspace"];

fn data() -> PathBuf {
    workspace::root().join("acceptance/tests/data")
}

pub fn releases() -> Vec<PathBuf> {
    data().join("releases").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

pub fn everything() -> String {
    fs::read_to_string(data().join("everything.tf")).unwrap()
}

/// As much of Argo CD as `everything.tf` needs.
fn add_argocd(scene: &Scene) {
    scene.kube.define("AppProject", "Namespaced");
    scene.kube.create("Namespace/argocd", json!({}));
}

/// Applies `everything.tf`, and keeps the outcome as this version's.
pub fn freeze(scene: &Scene) {
    let folder = data().join("releases").join(package::VERSION);
    assert!(!folder.exists(), "{} is frozen already; raise the version", package::VERSION);
    let root = scene.root().by_admin();
    let hcl = everything();
    add_argocd(scene);
    scene.kube.create("Namespace/ledger", json!({}));
    root.write(&hcl.replace(r#"["dev", "db"]"#, r#"["dev", "db", "released"]"#)).apply();
    scene.kube.create(
        "Namespace/alpha-own",
        json!({ "metadata": { "labels": { "tenancy.tf/tenant": "alpha", PREVIEW: "true" } } }),
    );
    root.write(&hcl).apply();
    start_the_ledger(scene, &root);

    let is_ours = |object: &Value| {
        let name = object["metadata"]["name"].as_str().unwrap();
        name.starts_with("tenancy-policy-")
            || entries(&object["metadata"]["labels"]).any(|(key, _)| key.starts_with("tenancy.tf/"))
    };
    let labelled = LABELLED.iter().flat_map(|kind| portable_objects(scene, kind)).filter(is_ours);
    let objects = labelled.chain(RECORDS.iter().flat_map(|kind| portable_objects(scene, kind)));
    let lines: Vec<_> = objects.map(|object| object.to_string() + "\n").collect();
    let names: Vec<_> = public_names(scene, &root).into_iter().map(|name| name + "\n").collect();
    fs::create_dir_all(&folder).unwrap();
    for (name, content) in [
        ("main.tf", hcl),
        ("state.json", root.state_text()),
        ("objects.jsonl", lines.concat()),
        ("names.txt", names.concat()),
    ] {
        fs::write(folder.join(name), content).unwrap();
    }
}

/// Runs reconcile until each tenant has a sheet, and one of those has a cost.
fn start_the_ledger(scene: &Scene, root: &Root<'_>) {
    let kubeconfig = scene.plane().kubeconfig(User::Admin);
    let mut reconcile =
        Watcher::start_with(scene, root, &format!("{} --resync 1s", kubeconfig.display()));
    eventually("each tenant had a sheet", || {
        let sheets = scene.kube.list("Ledger/tenancy-system/", "");
        sheets.len() == scene.kube.list("Tenant", "").len()
            && sheets.iter().any(|it| !elements(&it["spec"]["entries"]).is_empty())
    });
    reconcile.terminate();
}

/// The objects of the snapshot in `folder`.
pub fn objects(folder: &Path) -> Vec<Value> {
    let lines = fs::read_to_string(folder.join("objects.jsonl")).unwrap();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// Each object of `kind`, in a form in which it can be created in another cluster.
fn portable_objects(scene: &Scene, kind: &str) -> Vec<Value> {
    let portable = |mut object: Value| {
        object["kind"] = kind.into();
        // The drift of a template's object, and of reconcile's Deployment, depends on who owns each field.
        let needs_owners =
            kind == "Deployment" || object["metadata"]["labels"]["tenancy.tf/template"].is_string();
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata
            .retain(|key, _| key != "resourceVersion" && (needs_owners || key != "managedFields"));
        acceptance::Kube::object(&describe(&object), object)
    };
    scene.kube.list(kind, "").into_iter().map(portable).collect()
}

/// Restores the snapshot in `folder`. The API server assigns new UIDs, which replace the old ones
/// everywhere; nothing else changes.
pub fn thaw<'a>(scene: &'a Scene, folder: &Path) -> Root<'a> {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    add_argocd(scene);
    let mut state: Value = read("state.json").parse().unwrap();
    let old_cluster = state["resources"][0]["instances"][0]["attributes"]["cluster_id"].clone();
    let mut uids = vec![(old_cluster, scene.kube.uid("Namespace/kube-system"))];
    let renewed = |text: &str, uids: &[(Value, Value)]| {
        uids.iter().fold(text.to_owned(), |text, (old, new)| {
            text.replace(&old.to_string(), &new.to_string())
        })
    };
    for object in objects(folder) {
        let mut object: Value = renewed(&object.to_string(), &uids).parse().unwrap();
        let id = describe(&object);
        let old = object["metadata"]["uid"].take();
        let owners = object["metadata"]["managedFields"].clone();
        let names_itself = object["metadata"]["annotations"][MADE_BY_OWNER] == old;
        let new = scene.kube.create(&id, object)["metadata"]["uid"].take();
        if names_itself {
            scene.kube.patch(&id, json!({ "metadata": { "annotations": { MADE_BY_OWNER: new } } }));
        }
        uids.push((old, new));
        if !owners.is_null() {
            scene.kube.patch(&id, json!({ "metadata": { "managedFields": owners } }));
        }
    }
    let instances = state["resources"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .flat_map(|resource| resource["instances"].as_array_mut().unwrap());
    for private in instances.filter_map(|instance| instance.get_mut("private")) {
        let text =
            String::from_utf8(BASE64_STANDARD.decode(private.as_str().unwrap()).unwrap()).unwrap();
        *private = BASE64_STANDARD.encode(renewed(&text, &uids)).into();
    }
    let root = scene.root().by_admin();
    root.write(&read("main.tf")).file("terraform.tfstate", &renewed(&state.to_string(), &uids));
    root
}
