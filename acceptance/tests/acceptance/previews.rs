//! Namespaces that owners make and delete, or that a `ttl` deletes, and that no others are deleted.

use std::env;

use acceptance::{Kube, Output, Program, Root, Scene, User, built, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::config::config;
use crate::fixtures::{assert_data_intact, pod, put_data, workflow_script};
use crate::platform::watcher::{Watcher, deploy};
use crate::protection::assert_denied;

const PROD: &str = "Namespace/payments-prod";
const RECONCILE: &str = "system:serviceaccount:tenancy-system:reconcile";
const ONLY_PREVIEWS: &str = "you may delete only a namespace that an owner has made";

/// Runs `script` in a shell, as the identity that the example gives its workflow.
fn as_workflow(scene: &Scene, root: &Root<'_>, script: &str) -> Output {
    let mut kubeconfig: Value =
        scene.kubectl(root, "config view --flatten -o json").stdout.parse().unwrap();
    kubeconfig["users"][0]["user"]["as"] = "payments-ci".into();
    let kubectl = Program::Kubectl.path().unwrap();
    let mut bash = xtask::cli::isolated("/bin/bash".as_ref(), root.path());
    bash.args(["-e", "-c", script]).env("NUMBER", "42");
    bash.env("PATH", env::join_paths([built().as_path(), kubectl.parent().unwrap()]).unwrap());
    bash.env("KUBECONFIG", root.file("ci.kubeconfig", &kubeconfig.to_string()));
    scene.output(&bash.output().unwrap())
}

fn delete(user: &Kube, namespace: &str) -> xtask::api::Reply {
    user.send("DELETE", namespace, "?dryRun=All", &Value::Null)
}

fn request() -> Value {
    let labels = json!({ "tenancy.tf/tenant": "payments", "tenancy.tf/preview": "true" });
    json!({ "metadata": { "labels": labels } })
}

fn is_going(scene: &Scene, namespace: &str) -> bool {
    scene.kube.find(namespace).is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
}

fn a_pull_request_gets_a_namespace_and_gives_it_back(scene: &Scene, root: &Root<'_>) {
    let step =
        |id| as_workflow(scene, root, &workflow_script("previews/preview.yml", "preview", id));
    root.file("deploy/app.json", &Kube::object("Pod/web", pod("web")).to_string());
    step("deploy").exits(0).says("it will be deleted at 2").says("pod/web created");
    step("deploy").exits(0).says("pod/web unchanged");
    let labels = scene.kube.labels("Namespace/payments-pr-42");
    assert_eq!([&labels["pull-request"], &labels["tenancy.tf/environment"]], ["42", "previews"]);
    root.plans_nothing();
    // The platform may write a deadline in another form than reconcile does.
    let deadline = json!({ "annotations": { "tenancy.tf/expires": "2999-01-01T00:00+02:00" } });
    scene.kube.patch("Namespace/payments-pr-42", json!({ "metadata": deadline }));
    let mut renewed = scene.kube.get("Namespace/payments-pr-42");
    renewed["metadata"]["annotations"]["tenancy.tf/expires"] = "2999-01-02T00:00:00Z".into();
    let reply =
        scene.kube.as_user(RECONCILE, &[]).send("PUT", "Namespace/payments-pr-42", "", &renewed);
    assert!(reply.is_ok(), "{}", reply.message());
    scene.tenancy(root, User::Planner, "status").exits(0).says("payments previews 1 small pods");

    for (command, refusal) in [
        (
            "create pr-1 -l pull-request=1 -l tier=prod",
            "only the platform can give a new namespace tier",
        ),
        ("create pr-1 --tenant search", "you are not its owner"),
        ("create prod --timeout 3s", "exists, but you have no access to it"),
        ("delete prod", "is not set up yet, or is someone else's"),
    ] {
        as_workflow(scene, root, &format!("tenancy namespace {command}")).exits(2).says(refusal);
    }
    scene
        .tenancy(root, User::Admin, "namespace delete payments-prod")
        .exits(2)
        .says("is not a preview");

    step("delete").exits(0).says("Kubernetes is deleting payments-pr-42");
    assert!(is_going(scene, "Namespace/payments-pr-42"));
    step("delete").exits(0);
}

/// The record is edited to say that an owner has made production, and then its labels say so too.
fn no_edit_makes_a_listed_namespace_deletable(scene: &Scene, root: &Root<'_>) {
    let lead = scene.kube.as_user("lee", &["payments-leads"]);
    let reconcile = scene.kube.as_user(RECONCILE, &[]);
    let namespaces = json!({ "withTenantPrefix": ["dev"], "selfService": { "ttl": "1s" } });
    let status = json!({ "namespaces": { "payments-prod": { "selfServed": true } } });
    scene.kube.patch(
        "Tenant/payments",
        json!({ "spec": { "namespaces": namespaces }, "status": status }),
    );
    eventually("it passed for an owner's", || {
        lead.can("delete", "Namespace/payments-prod/payments-prod")
    });
    scene.kube.patch(PROD, json!({ "metadata": { "labels": { "tenancy.tf/kind": null } } }));
    eventually("it was labelled again", || {
        scene.kube.labels(PROD)["tenancy.tf/kind"] == "self-service"
    });

    assert_denied(&delete(&reconcile, PROD), ONLY_PREVIEWS);
    assert_denied(&delete(&reconcile, "Namespace/outside"), ONLY_PREVIEWS);
    let refusal = delete(&lead, PROD);
    assert!(
        [ONLY_PREVIEWS, "only the platform can delete"]
            .iter()
            .any(|it| refusal.message().contains(it)),
        "{refusal:?}"
    );

    let put = |user: &Kube, namespace: &str, section: &str, key: &str, value: Value| {
        let mut object = scene.kube.get(namespace);
        object["metadata"][section][key] = value;
        object["metadata"][section].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        object["metadata"]["resourceVersion"].take();
        user.send("PUT", namespace, "?dryRun=All", &object)
    };
    let forged =
        put(&scene.kube, PROD, "annotations", "tenancy.tf/made-by-owner", scene.kube.uid(PROD));
    assert_denied(&forged, "cannot be added later");
    for refused in [
        put(&reconcile, PROD, "labels", "tenancy.tf/kind", Value::Null),
        put(&reconcile, PROD, "annotations", "tenancy.tf/expires", "2020-01-01T00:00:00Z".into()),
        put(&reconcile, "Namespace/outside", "labels", "tenancy.tf/tenant", "payments".into()),
    ] {
        assert_denied(&refused, "cannot make a namespace look new");
    }

    // Only the platform can create one that does not ask to be a preview, and that one stays.
    let lasting = json!({ "metadata": { "labels": { "tenancy.tf/tenant": "payments" } } });
    let id = "Namespace/payments-lasting";
    assert_denied(&lead.dry_run(id, &lasting), "add the label tenancy.tf/preview");
    scene.kube.create(id, lasting);
    eventually("it was set up", || lead.can("get", "Pod/payments-lasting/x"));
    assert_eq!(scene.kube.get(id)["metadata"]["annotations"]["tenancy.tf/expires"], Value::Null);

    // The edited ttl does reach a new preview, which shows that reconcile has had its chance.
    lead.create("Namespace/payments-brief", request());
    eventually("the ttl had deleted the preview", || is_going(scene, "Namespace/payments-brief"));
    assert_data_intact(scene, "payments-prod");
    assert!(!is_going(scene, id));
    root.try_apply().exits(0);
    eventually("production was listed again", || {
        !lead.can("delete", "Namespace/payments-prod/payments-prod")
    });
}

fn the_platforms_approval_holds_for_a_ttl(scene: &Scene, root: &Root<'_>) {
    root.file("config.tf", &config("deletion { require_approval = true }"));
    root.edit("72h", "1s").try_apply().exits(0).warns(&["`owners_may_delete` has no effect"]);
    let lead = scene.kube.as_user("lee", &["payments-leads"]);
    lead.create("Namespace/payments-kept", request());
    eventually("it was queued", || {
        scene.kube.get("Tenant/payments")["status"]["namespaces"]["payments-kept"]["queued"]
            == "Always"
    });
    assert!(!is_going(scene, "Namespace/payments-kept"));
    eventually("its access was gone", || !lead.can("get", "Pod/payments-kept/x"));
    scene.tenancy(root, User::Applier, "deletions reject payments").exits(0);
    eventually("it was back", || lead.can("get", "Pod/payments-kept/x"));
    assert_eq!(
        scene.kube.get("Namespace/payments-kept")["metadata"]["annotations"]["tenancy.tf/expires"],
        Value::Null
    );
}

/// Reconcile runs once, with a role from before the tenant had a `ttl`.
fn without_the_right_to_delete_access_stays(scene: &Scene, root: &Root<'_>) {
    let lead = scene.kube.as_user("lee", &["payments-leads"]);
    lead.create("Namespace/payments-old", request());
    scene.tenancy(root, User::Admin, "reconcile").exits(0);
    let past = json!({ "annotations": { "tenancy.tf/expires": "2020-01-01T00:00:00Z" } });
    scene.kube.patch("Namespace/payments-old", json!({ "metadata": past }));
    let binding = "RoleBinding/payments-old/tenancy-owner-admin";
    let uid = scene.kube.uid(binding);

    scene.kube.delete("ClusterRoleBinding/tenancy:reconcile-templates");
    let reconcile = scene.kube.as_user(RECONCILE, &[]);
    eventually("the right was gone", || !reconcile.can("delete", "Namespace/payments-old"));
    scene
        .tenancy(root, User::Planner, "reconcile --kubeconfig reconcile.kubeconfig")
        .exits(1)
        .says("not repaired Namespace/payments-old: could not delete")
        .says("`tenancy rbac`");
    assert_eq!(scene.kube.uid(binding), uid);
}

fn previews_come_and_go_and_no_other_namespace_does(scene: &Scene) {
    let root = scene.root();
    root.example("previews", &[]).try_apply().exits(0);
    put_data(scene, "payments-prod");
    scene.kube.create("Namespace/outside", json!({}));
    deploy(scene, &root);
    without_the_right_to_delete_access_stays(scene, &root);
    deploy(scene, &root);
    let _watcher = Watcher::start(scene, &root);
    eventually("the old preview was deleted", || is_going(scene, "Namespace/payments-old"));
    a_pull_request_gets_a_namespace_and_gives_it_back(scene, &root);
    no_edit_makes_a_listed_namespace_deletable(scene, &root);
    the_platforms_approval_holds_for_a_ttl(scene, &root);
}

on_one_cli!(; alone: previews_come_and_go_and_no_other_namespace_does);
