//! A snapshot of one release: a state, the cluster's objects that go with it, and the public names.
//!
//! `cargo xtask freeze` writes the snapshot to `tests/data/releases/<version>`, where it never
//! changes again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use acceptance::{Root, Scene, User};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenancy_core::keys::{MADE_BY_OWNER, PREVIEW};
use tenancy_core::manifest::describe;
use tenancy_core::object::{elements, entries};
use xtask::{cli, package, workspace};

/// The kinds that the provider writes, in an order in which they can be made again.
const LABELLED: [&str; 13] = [
    "Namespace",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "Secret",
    "ConfigMap",
    "LimitRange",
    "NetworkPolicy",
    "RoleBinding",
    "ResourceQuota",
    "AppProject",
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

/// Each object of `kind`, in a form in which it can be created in another cluster.
fn portable_objects(scene: &Scene, kind: &str) -> Vec<Value> {
    let portable = |mut object: Value| {
        object["kind"] = kind.into();
        // Keep the `managedFields` of a template's objects: their drift depends on who owns each
        // field.
        let is_templated = object["metadata"]["labels"]["tenancy.tf/template"].is_string();
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata
            .retain(|key, _| key != "resourceVersion" && (is_templated || key != "managedFields"));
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
    for line in read("objects.jsonl").lines() {
        let mut object: Value = renewed(line, &uids).parse().unwrap();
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

/// One line for each thing that a configuration or a script can rely on.
pub fn public_names(scene: &Scene, root: &Root<'_>) -> BTreeSet<String> {
    let printed: Value = root.run("providers schema -json").exits(0).stdout.parse().unwrap();
    let schema = &printed["provider_schemas"][cli::SOURCE];
    let mut names = BTreeSet::new();
    add_block("provider", &schema["provider"]["block"], &mut names);
    for (key, word) in [("resource_schemas", "resource"), ("data_source_schemas", "data")] {
        for (name, entry) in entries(&schema[key]) {
            add_block(&format!("{word} {name}"), &entry["block"], &mut names);
        }
    }
    let decoded = type_of_a_decoded_tenant(scene);
    for (name, function) in entries(&schema["functions"]) {
        let types: Value = elements(&function["parameters"])
            .iter()
            .map(|parameter| parameter["type"].clone())
            .collect();
        names.insert(format!(
            "function {name}({types}, {}...)",
            function["variadic_parameter"]["type"]
        ));
        let returned = if name == "decode_tenant" { &decoded } else { &function["return_type"] };
        add_type(&format!("function {name}()"), returned, &mut names);
    }
    add_command(scene, root, "", &mut names);
    names
}

/// What `decode_tenant` gives by default. Its schema cannot tell, because an option changes that.
fn type_of_a_decoded_tenant(scene: &Scene) -> Value {
    let root = scene.root();
    root.write("output \"it\" { value = provider::tenancy::decode_tenant(\"name: a\") }")
        .try_apply()
        .exits(0);
    root.run("output -json").stdout.parse::<Value>().unwrap()["it"]["type"].take()
}

fn add_block(path: &str, block: &Value, names: &mut BTreeSet<String>) {
    for (name, attribute) in entries(&block["attributes"]) {
        let path = format!("{path}.{name}");
        add_type(&path, &attribute["type"], names);
        let marks = [("required", "must be set"), ("optional", "can be left out")];
        names.extend(
            marks
                .iter()
                .filter(|(key, _)| attribute[key] == true)
                .map(|(_, mark)| format!("{path} {mark}")),
        );
    }
    for (name, nested) in entries(&block["block_types"]) {
        names.insert(format!("{path}.{name}: {} block", nested["nesting_mode"].as_str().unwrap()));
        add_block(&format!("{path}.{name}"), &nested["block"], names);
    }
}

/// Adds an object type field by field, so that a later release can add a field to it.
fn add_type(path: &str, ty: &Value, names: &mut BTreeSet<String>) {
    match (ty.as_str(), ty[0].as_str()) {
        (Some(name), _) => drop(names.insert(format!("{path}: {name}"))),
        (_, Some("object")) => {
            entries(&ty[1])
                .for_each(|(name, field)| add_type(&format!("{path}.{name}"), field, names));
        }
        (_, collection) => add_type(&format!("{path}[{}]", collection.unwrap()), &ty[1], names),
    }
}

fn add_command(scene: &Scene, root: &Root<'_>, command: &str, names: &mut BTreeSet<String>) {
    let help = scene.tenancy(root, User::Planner, &format!("{command}-h")).exits(0).stdout.clone();
    for line in help.lines().map(str::trim_start).filter(|line| line.starts_with('-')) {
        let flags: Vec<_> = line
            .split([',', ' '])
            .filter(|word| !word.is_empty())
            .take_while(|word| word.starts_with('-'))
            .collect();
        let values = line
            .split_once("[possible values: ")
            .into_iter()
            .flat_map(|(_, rest)| rest.trim_end_matches(']').split(", "));
        names.extend(
            values.map(|value| format!("tenancy {command}{}={value}", flags[flags.len() - 1])),
        );
        names.extend(flags.iter().map(|flag| format!("tenancy {command}{flag}")));
    }
    let below = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    for name in below.filter(|name| *name != "help") {
        add_command(scene, root, &format!("{command}{name} "), names);
    }
}
