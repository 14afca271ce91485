//! What happens to a namespace that leaves its tenant: it is released by default, and deleted only
//! on request.

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{
    DEV, DEV_AND_PROD, PURGE, QUOTA, admin_binding, assert_data_intact, hard, other_tenant, owner,
    pod, put_data, team, tenant,
};

#[track_caller]
pub fn assert_released(scene: &Scene, namespace: &str) {
    assert_data_intact(scene, namespace);
    assert_eq!(scene.kube.labels(&format!("Namespace/{namespace}"))["tenancy.tf/released"], "true");
    assert!(!owner(scene).can("list", &format!("Pod/{namespace}/")));
    assert_eq!(hard(scene, namespace)["pods"], "50");
    scene.kube.get(&format!("NetworkPolicy/{namespace}/tenancy-isolation"));
}

fn destroy_releases_and_the_same_name_takes_it_back(scene: &Scene) {
    let root = scene.applied(&team());
    put_data(scene, "TEAM-dev");
    owner(scene).create("RoleBinding/TEAM-dev/mine", admin_binding("User", "owner@example.org"));
    root.destroy();
    assert_released(scene, "TEAM-dev");
    assert_eq!(scene.kube.find("Tenant/TEAM"), None);

    root.apply();
    assert!(owner(scene).can("get", "ConfigMap/TEAM-dev/ledger"));
    assert_eq!(scene.kube.labels("Namespace/TEAM-dev")["tenancy.tf/released"], json!(null));
}

fn destroy_purges_what_the_plan_named(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{DEV_AND_PROD}\n{PURGE}"), ""));
    owner(scene).create("Pod/TEAM-prod/app", pod("nginx"));
    root.run("plan -destroy")
        .warns(&["Tenant TEAM: 2 namespaces will be deleted", "TEAM-prod: 1 Pod"]);
    root.destroy();
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM"), [""; 0]);
    assert_eq!(scene.kube.find("Lease/tenancy-system/tenant-TEAM"), None);
}

fn a_dropped_namespace_is_purged_only_with_purge_removed(scene: &Scene) {
    let sandboxes = "sandboxes {\n enabled = true\n group_members = { devs = [\"dev\"] }\n}";
    let root = scene.root();
    root.write(&tenant(
        &format!("with_tenant_prefix = [\"dev\", \"qa\", \"prod\"]\n{PURGE}\n{sandboxes}"),
        "",
    ));
    root.edit("owners {", "editors { groups = [\"devs\"] }\nowners {").apply();
    put_data(scene, "TEAM-prod");
    put_data(scene, "TEAM-dev-sandbox");

    root.edit(", \"prod\"", "")
        .edit("devs = [\"dev\"]", "devs = []")
        .apply()
        .never_says("will be deleted");
    assert_released(scene, "TEAM-prod");
    assert_released(scene, "TEAM-dev-sandbox");

    root.edit(", \"qa\"", "").edit(PURGE, "purge_removed = true");
    root.plan()
        .says(r#"- "TEAM-qa","#)
        .warns(&["Tenant TEAM: 1 namespace will be deleted", "TEAM-qa:"]);
    root.apply();
    assert_eq!(scene.kube.find("Namespace/TEAM-qa"), None);
    assert_released(scene, "TEAM-prod");
}

fn a_hand_edited_record_cannot_turn_a_purge_on(scene: &Scene) {
    let root = scene.applied(&team());
    put_data(scene, "TEAM-dev");
    scene.kube.patch(
        "Tenant/TEAM",
        json!({ "spec": { "namespaces": { "onDeletePurgeNamespaces": true } } }),
    );
    root.run("apply -refresh-only -auto-approve").exits(0);
    root.destroy();
    assert_released(scene, "TEAM-dev");
}

fn a_hand_edited_record_cannot_widen_a_purge(scene: &Scene) {
    let root = scene.applied(&tenant(&format!("{PURGE}\npurge_removed = true"), ""));
    let uid = scene.kube.create("Namespace/TEAM-victim", json!({}))["metadata"]["uid"].take();
    put_data(scene, "TEAM-victim");
    scene.kube.patch(
        "Tenant/TEAM",
        json!({ "status": { "namespaces": { "TEAM-victim": { "uid": uid } } } }),
    );
    root.apply();
    root.destroy();
    assert_data_intact(scene, "TEAM-victim");
}

fn a_quota_edit_releases_no_namespace(scene: &Scene) {
    let platform = scene.applied(QUOTA);
    let root =
        scene.applied(&other_tenant("TEAM", &format!("{DEV_AND_PROD}\npurge_removed = true")));
    put_data(scene, "TEAM-prod");
    scene
        .kube
        .patch("Tenant/TEAM", json!({ "spec": { "namespaces": { "withTenantPrefix": ["dev"] } } }));

    platform.edit("pods = 50", "pods = 60").apply();
    assert_data_intact(scene, "TEAM-prod");
    root.plan().shows_drift("Namespace/TEAM-prod", "no longer lists it");
    root.apply();
    assert_eq!(hard(scene, "TEAM-prod")["pods"], "60");
}

fn a_replacement_that_would_purge_is_refused_at_plan(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(&format!("{DEV}\nwithout_tenant_prefix = [\"TEAM-ledger\"]\n{PURGE}"), ""));
    root.edit("name  = \"TEAM\"", "for_each = toset([\"old\"])\nname  = \"TEAM\"").apply();
    let way_out = [
        "would lose the namespaces of tenant TEAM",
        "TEAM-dev, TEAM-ledger",
        "add a `moved` block",
    ];

    root.run("plan -replace=tenancy_tenant.team[\"old\"]").fails_with(&way_out);
    root.edit("\"old\"", "\"new\"").plan().fails_with(&way_out);
    // The apply would purge while it refuses the create, so these plans must not pass either.
    root.provider("offline = true").run("plan -refresh=false").fails_with(&way_out);
    let (known, unknown) = ("name  = \"TEAM\"", "name = terraform_data.name.output");
    root.file("name.tf", "resource \"terraform_data\" \"name\" { input = \"TEAM\" }");
    root.provider("").edit(known, unknown).plan().fails_with(&way_out);
    root.edit(unknown, known).file("name.tf", "");
    root.file(
        "moved.tf",
        "moved {\n from = tenancy_tenant.team[\"old\"]\n to = tenancy_tenant.team[\"new\"]\n}",
    );
    root.apply().says("0 destroyed");

    root.edit("name  = \"TEAM\"", "name = \"TEAM-renamed\"")
        .plan()
        .fails_with(&["would delete namespace TEAM-ledger"]);
    let renamed = root.edit("without_tenant_prefix = [\"TEAM-ledger\"]", "").plan();
    renamed.exits(2).says("must be replaced").says(r#"- "TEAM-ledger","#);
}

fn a_replacement_without_purge_keeps_the_namespaces(scene: &Scene) {
    let root = scene.applied(&team());
    put_data(scene, "TEAM-dev");
    root.run("apply -auto-approve -replace=tenancy_tenant.team").exits(0);
    root.edit("\"tenancy_tenant\" \"team\"", "\"tenancy_tenant\" \"renamed\"").apply();
    assert_data_intact(scene, "TEAM-dev");
    assert!(owner(scene).can("get", "ConfigMap/TEAM-dev/ledger"));
}

on_both_clis!(
    destroy_purges_what_the_plan_named,
    a_replacement_that_would_purge_is_refused_at_plan,
);
on_one_cli!(
    destroy_releases_and_the_same_name_takes_it_back,
    a_replacement_without_purge_keeps_the_namespaces,
    a_dropped_namespace_is_purged_only_with_purge_removed,
    a_hand_edited_record_cannot_turn_a_purge_on,
    a_hand_edited_record_cannot_widen_a_purge,
    a_quota_edit_releases_no_namespace,
);
