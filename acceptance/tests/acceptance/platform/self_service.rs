//! Namespaces that owners create themselves.

use acceptance::{Kube, Root, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use crate::config::config;
use crate::fixtures::{DEV, PURGE, assert_data_intact, hard, other_tenant, put_data, tenant};
use crate::protection::assert_denied;

pub fn request() -> Value {
    json!({ "metadata": { "labels": { "tenancy.tf/tenant": "TEAM" } } })
}

/// A tenant with a budget of 60 pods, whose owner may make two namespaces; and that owner.
pub fn with_self_service<'a>(scene: &'a Scene, more: &str) -> (Root<'a>, Kube) {
    let root = scene.root();
    root.write(&tenant(&format!("{DEV}\nself_service {{ max = 2 }}\n{more}"), ""));
    root.edit("owner@example.org", "TEAM-owner")
        .edit("pods = 50 }", "pods = 60 }\n scope = \"tenant\"")
        .apply();
    (root, scene.kube.as_user("TEAM-owner", &[]))
}

fn the_policy_refuses_all_but_the_label_and_the_prefix(scene: &Scene) {
    let (_root, owner) = with_self_service(scene, "");
    let _other = scene.applied(&other_tenant("TEAM-b", "self_service { max = 1 }"));
    let with = |key: &str, value: Value| {
        let mut namespace = request();
        match &value {
            Value::Object(more) if key == "labels" => {
                namespace["metadata"][key].as_object_mut().unwrap().extend(more.clone());
            }
            _ => namespace["metadata"][key] = value,
        }
        namespace
    };
    let parent =
        json!([{ "apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": "x" }]);
    for (name, namespace, reason) in [
        ("TEAM-qa", json!({}), "needs the label tenancy.tf/tenant"),
        (
            "TEAM-b-qa",
            with("labels", json!({ "tenancy.tf/tenant": "TEAM-b" })),
            "you are not its owner",
        ),
        ("xTEAM-qa", request(), "must start with TEAM-"),
        ("TEAM-jo-sandbox", request(), "must not end in -sandbox"),
        (
            "TEAM-qa",
            with("labels", json!({ "tenancy.tf/kind": "prod" })),
            "only the platform can give a new namespace tenancy.tf/kind",
        ),
        (
            "TEAM-qa",
            with("labels", json!({ "pod-security.kubernetes.io/enforce": "privileged" })),
            "pod-security.kubernetes.io/enforce; leave it out",
        ),
        (
            "TEAM-qa",
            with("annotations", json!({ "tenancy.tf/privileged-users": "TEAM-owner" })),
            "privileged-users; leave it out",
        ),
        ("TEAM-qa", with("ownerReferences", parent), "an owner reference"),
        ("TEAM-qa", with("finalizers", json!(["example.org/hold"])), "a finalizer"),
    ] {
        assert_denied(&owner.dry_run(&format!("Namespace/{name}"), &namespace), reason);
    }
    assert!(owner.dry_run("Namespace/TEAM-qa", &request()).is_ok());
    assert_denied(
        &scene.kube.as_user("TEAM-stranger", &[]).dry_run("Namespace/TEAM-qa", &request()),
        "cannot create resource",
    );
}

fn it_is_unusable_until_set_up_and_the_cap_and_the_budget_hold(scene: &Scene) {
    let (root, owner) = with_self_service(scene, PURGE);
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "20");
    for name in ["a", "prod", "z"] {
        owner.create(&format!("Namespace/TEAM-{name}"), request());
    }
    let usable = || ["a", "prod", "z"].map(|it| owner.can("create", &format!("Pod/TEAM-{it}/")));
    assert_eq!(usable(), [false; 3]);
    root.plan().shows_drift("Namespace/TEAM-a", "made by an owner, and not yet set up");

    root.apply()
        .warns(&["Namespace/TEAM-z is not set up", "as many self-service namespaces as it may"]);
    assert_eq!(usable(), [true, true, false]);
    assert!(
        ["dev", "a", "prod"].iter().all(|it| hard(scene, &format!("TEAM-{it}"))["pods"] == "20")
    );
    let labels = scene.kube.labels("Namespace/TEAM-prod");
    assert_eq!(
        [&labels["tenancy.tf/kind"], &labels["pod-security.kubernetes.io/enforce"]],
        ["self-service", "baseline"]
    );
    assert_denied(
        &owner.dry_run("Namespace/TEAM-more", &request()),
        "as many self-service namespaces as it may",
    );
    let mut kubeconfig: Value =
        scene.kubectl(&root, "config view --flatten -o json").stdout.parse().unwrap();
    kubeconfig["users"][0]["user"]["as"] = "TEAM-owner".into();
    root.file("owner.kubeconfig", &kubeconfig.to_string());
    let delete = |name| {
        scene.tenancy(
            &root,
            User::Planner,
            &format!("namespace delete {name} --kubeconfig owner.kubeconfig"),
        )
    };
    delete("gone").exits(0).says("You have no preview named TEAM-gone.");
    delete("a").exits(2).says("is not a preview");

    // One that the platform deletes is not made again, and one that it lists stops counting.
    scene.kube.delete("Namespace/TEAM-a");
    root.edit(DEV, r#"with_tenant_prefix = ["dev", "prod"]"#).apply();
    assert_eq!((usable(), scene.kube.find("Namespace/TEAM-a")), ([false, true, true], None));
    eventually("there was room again", || owner.dry_run("Namespace/TEAM-more", &request()).is_ok());

    root.destroy().warns(&["3 namespaces will be deleted", "TEAM-z"]);
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM"), [""; 0]);
    assert!(!owner.can("create", "Namespace/"));
}

fn they_stay_through_other_changes_and_are_released_with_the_block(scene: &Scene) {
    let (root, owner) = with_self_service(scene, "purge_removed = true");
    owner.create("Namespace/TEAM-qa", request());
    root.apply();
    put_data(scene, "TEAM-qa");

    scene.kube.patch("Tenant/TEAM", json!({ "status": { "namespaces": { "TEAM-qa": null } } }));
    root.file("later.tf", r#"resource "terraform_data" "later" {}"#);
    root.edit("  access_control {", "description = terraform_data.later.id\n  access_control {");
    root.edit("max = 2", "max = 0").apply().never_says("will be deleted");
    assert!(owner.can("create", "Pod/TEAM-qa/"));
    root.edit("self_service { max = 0 }", "")
        .plan()
        .warns(&["1 namespace will be deleted", "TEAM-qa"]);
    root.edit("purge_removed = true", "").apply();
    assert!(!owner.can("create", "Pod/TEAM-qa/"));
    assert_data_intact(scene, "TEAM-qa");
    root.edit(DEV, &format!("{DEV}\nself_service {{ max = 1 }}")).apply();
    assert!(owner.can("create", "Pod/TEAM-qa/"));
}

fn its_name_cannot_capture_a_reference(scene: &Scene) {
    let specific = "metadata {\n specific {\n namespaces = [\"TEAM-gpu\"]\n \
                    labels = { tier = \"prod\" }\n }\n}";
    let (root, owner) = with_self_service(scene, "");
    root.edit(
        DEV,
        &format!(
            "with_tenant_prefix = [\"TEAM-gpu\"]\nquota_weights = {{ TEAM-gpu = 4 }}\n{specific}"
        ),
    );
    owner.create("Namespace/TEAM-gpu", request());
    root.apply();
    let got = |name: &str| {
        json!([scene.kube.labels(&format!("Namespace/{name}"))["tier"], hard(scene, name)["pods"]])
    };
    assert_eq!(
        [got("TEAM-TEAM-gpu"), got("TEAM-gpu")],
        [json!(["prod", "40"]), json!([null, "10"])]
    );
}

fn they_come_back_with_a_tenant_whose_purge_is_rejected(scene: &Scene) {
    let _platform = scene.applied(&config("deletion { require_approval = true }"));
    let (root, owner) = with_self_service(scene, PURGE);
    owner.create("Namespace/TEAM-qa", request());
    root.apply();
    root.destroy();
    scene
        .tenancy(&root, User::Applier, "deletions reject TEAM")
        .exits(0)
        .says("Kept TEAM-dev, TEAM-qa");
    assert!(owner.can("create", "Pod/TEAM-qa/"));
    scene.tenancy(&root, User::Applier, "deletions list").says("No purge waits");
}

on_one_cli!(
    its_name_cannot_capture_a_reference,
    the_policy_refuses_all_but_the_label_and_the_prefix,
    it_is_unusable_until_set_up_and_the_cap_and_the_budget_hold,
    they_stay_through_other_changes_and_are_released_with_the_block;
    alone: they_come_back_with_a_tenant_whose_purge_is_rejected
);
