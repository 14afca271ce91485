//! A read-only plan names each manual edit field by field, and one apply repairs them all.

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV, DEV_AND_PROD, hard, owner, team, tenant};

const QUOTA: &str = "ResourceQuota/TEAM-dev/tenancy";
const POLICY: &str = "NetworkPolicy/TEAM-dev/tenancy-isolation";
const BINDING: &str = "RoleBinding/TEAM-dev/tenancy-owner-admin";

fn hand_edits_are_named_and_repaired(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let kube = &scene.kube;
    let isolation = kube.get(POLICY)["spec"].take();
    let append = |path: &str, value: Value| json!([{ "op": "add", "path": path, "value": value }]);
    kube.patch(QUOTA, json!({ "spec": { "hard": { "pods": "5000", "secrets": "1" } } }));
    kube.patch(POLICY, append("/spec/ingress/-", json!({})));
    kube.patch(BINDING, append("/subjects/-", json!({ "kind": "User", "name": "eve" })));
    kube.delete("LimitRange/TEAM-dev/tenancy");
    kube.delete("Namespace/TEAM-prod");

    let expected = [
        ("LimitRange/TEAM-dev/tenancy", "missing"),
        ("Namespace/TEAM-prod", "missing"),
        (POLICY, "spec.ingress[1]: {}, want absent"),
        (QUOTA, "spec.hard.pods: 5k, want 50; spec.hard.secrets: 1, want absent"),
        (BINDING, "subjects[1]: User eve, want absent"),
    ];
    assert_eq!(
        root.plan().exits(2).drift(),
        expected.map(|(id, difference)| (id.to_owned(), difference.to_owned())).into()
    );

    root.apply().says("0 added, 1 changed, 0 destroyed");
    assert_eq!(hard(scene, "TEAM-dev"), json!({ "pods": "50", "requests.cpu": "8" }));
    assert_eq!(kube.get(POLICY)["spec"], isolation);
    assert!(!kube.as_user("eve", &[]).can("list", "Pod/TEAM-dev/"));
    assert!(owner(scene).can("list", "Pod/TEAM-prod/"));
}

fn only_our_own_metadata_counts(scene: &Scene) {
    let metadata = "metadata {\n common {\n labels = { a = \"1\", b = \"2\" }\n \
                    annotations = { c = \"3\" }\n }\n}";
    let root = scene.applied(&tenant(&format!("{DEV}\n{metadata}"), ""));
    let kube = &scene.kube;
    kube.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "annotations": { "theirs": "x" }, "labels": { "theirs": "y" } } }),
    );
    root.plans_nothing();

    kube.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "labels": { "a": "9", "tenancy.tf/tenant": null } } }),
    );
    kube.patch(QUOTA, json!({ "metadata": { "labels": null } }));
    root.plan()
        .shows_drift("Namespace/TEAM-dev", "metadata.labels.a: changed")
        .shows_drift("Namespace/TEAM-dev", "metadata.labels.tenancy.tf/tenant: absent, want TEAM")
        .shows_drift(QUOTA, "metadata.labels.tenancy.tf/tenant: absent, want TEAM");

    root.edit(", b = \"2\"", "").edit("annotations = { c = \"3\" }", "").apply();
    let metadata = &kube.get("Namespace/TEAM-dev")["metadata"];
    let labels = ["a", "b", "theirs"].map(|key| metadata["labels"][key].as_str());
    assert_eq!(labels, [Some("1"), None, Some("y")]);
    assert_eq!(["c", "theirs"].map(|key| metadata["annotations"][key].as_str()), [None, Some("x")]);
}

fn an_edited_record_is_named_and_repaired(scene: &Scene) {
    let root = scene.applied(&team());
    let kube = &scene.kube;
    kube.patch(
        "Tenant/TEAM",
        json!({ "spec": { "accessControl": { "owners": { "users": ["eve"] } } } }),
    );
    kube.patch("Quota/TEAM", json!({ "spec": { "resourcequota": { "hard": { "pods": "9" } } } }));
    root.plan().exits(2).says(r#"- "eve","#).says(r#""9" -> "50""#);
    root.apply();
    assert_eq!(
        kube.get("Tenant/TEAM")["spec"]["accessControl"]["owners"]["users"],
        json!(["owner@example.org"])
    );
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "50");

    kube.patch(
        "Tenant/TEAM",
        json!({ "spec": { "namespaces": { "withTenantPrefix": ["No Good"] } } }),
    );
    root.plan().shows_drift("Tenant/TEAM", "is not valid");
    root.apply();

    let uid = kube.uid("Namespace/TEAM-dev");
    kube.delete("Tenant/TEAM");
    root.plan().shows_drift("Tenant/TEAM", "missing");
    root.apply().says("0 added, 1 changed");
    assert_eq!(kube.get("Tenant/TEAM")["status"]["namespaces"]["TEAM-dev"]["uid"], uid);
}

fn drift_outlasts_a_refresh_only_apply(scene: &Scene) {
    let root = scene.applied(&team());
    scene.kube.patch(QUOTA, json!({ "spec": { "hard": { "pods": "51" } } }));
    root.run("apply -refresh-only -auto-approve").exits(0);
    root.run("plan -detailed-exitcode -refresh=false")
        .shows_drift(QUOTA, "spec.hard.pods: 51, want 50");
    root.plan().shows_drift(QUOTA, "spec.hard.pods: 51, want 50");
    root.apply();
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "50");
}

fn a_binding_that_was_made_again_with_another_role_is_replaced(scene: &Scene) {
    let root = scene.applied(&team());
    let mut binding = crate::fixtures::admin_binding("User", "owner@example.org");
    binding["roleRef"]["name"] = "cluster-admin".into();
    scene.kube.delete(BINDING);
    scene.kube.create(BINDING, binding);
    root.plan().shows_drift(BINDING, "roleRef.name: cluster-admin, want admin");
    root.apply();
    assert!(!owner(scene).can("update", QUOTA));
}

on_both_clis!(; slow_on_terraform: drift_outlasts_a_refresh_only_apply);
on_one_cli!(
    hand_edits_are_named_and_repaired,
    only_our_own_metadata_counts,
    an_edited_record_is_named_and_repaired,
    a_binding_that_was_made_again_with_another_role_is_replaced,
);
