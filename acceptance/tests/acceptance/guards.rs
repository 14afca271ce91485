//! The guards on destroy, the deletion queue, and the commands that tidy up.

use acceptance::{Root, Scene, User, on_both_clis, on_one_cli, slow};
use serde_json::{Value, json};
use xtask::proxy::Treatment;

use crate::config::config;
use crate::faults::when;
use crate::fixtures::{
    DEV, DEV_AND_PROD, PURGE, assert_data_intact, other_tenant, owner, put_data, team, tenant,
};
use crate::import::import_block;
use crate::removal::assert_released;
use crate::templates::{DEPLOYMENT, SETTINGS, data, team_with, template, using};

fn purging(more: &str) -> String {
    tenant(&format!("{DEV_AND_PROD}\n{PURGE}\npurge_removed = true\n{more}"), "")
}

fn events(scene: &Scene) -> Vec<String> {
    let events = scene.kube.list("Event/default/", "");
    let ours = events.iter().filter(|it| it["source"]["component"] == "tenancy");
    ours.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
}

fn a_protected_tenant_cannot_be_destroyed_or_replaced(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, "deletion_protection = true"));
    let refusal =
        ["Tenant/TEAM has `deletion_protection`", "first apply `deletion_protection = false`"];
    root.try_destroy().fails_with(&refusal);
    root.run("plan -replace=tenancy_tenant.team").fails_with(&refusal);
    scene.kube.patch("Tenant/TEAM", json!({ "spec": { "deletionProtection": false } }));
    root.edit("protection = true", "protection = false").try_destroy().fails_with(&refusal);
    assert!(owner(scene).can("list", "Pod/TEAM-dev/"));
    root.apply();
    root.destroy();
}

fn a_purge_only_if_empty_lists_what_is_there_and_deletes_nothing(scene: &Scene) {
    scene.kube.define("Widget", "Namespaced");
    let service = "\n---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\n\
                   spec: {selector: {app: web}, ports: [{port: 80}]}";
    let workload = template(&(DEPLOYMENT.replace("replicas: 0", "replicas: 1") + service), "");
    let namespaces =
        format!("{DEV_AND_PROD}\n{PURGE}\npurge_removed = true\npurge_only_if_empty = true");
    let root = scene.applied_by_admin(&(tenant(&namespaces, &using("")) + &workload));
    put_data(scene, "TEAM-prod");
    scene.kube.create("Widget/TEAM-prod/one", json!({}));

    let refusal = [
        "namespace TEAM-prod may be purged only when it is empty",
        "again: ConfigMap/ledger, Widget/one",
    ];
    root.try_destroy().fails_with(&refusal).never_says("namespace TEAM-dev may");
    root.edit(", \"prod\"", "").try_apply().fails_with(&refusal);
    assert_data_intact(scene, "TEAM-prod");
    assert!(
        owner(scene).can("list", "Pod/TEAM-dev/") && owner(scene).can("list", "Pod/TEAM-prod/")
    );

    scene.kube.delete("ConfigMap/TEAM-prod/ledger");
    scene.kube.delete("Widget/TEAM-prod/one");
    root.destroy();
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM"), [""; 0]);
}

fn what_was_created_once_counts_when_the_tenant_has_written_to_it(scene: &Scene) {
    let hcl = team_with(SETTINGS, "", "sync = false")
        .replace(DEV, &format!("{DEV_AND_PROD}\n{PURGE}\npurge_only_if_empty = true"));
    let root = scene.applied_by_admin(&hcl);
    owner(scene).patch("ConfigMap/TEAM-prod/settings", json!({ "data": { "mine": "x" } }));
    root.try_destroy()
        .fails_with(&["namespace TEAM-prod may be purged only", "ConfigMap/settings"])
        .never_says("namespace TEAM-dev may be");
}

fn the_platforms_rules_outlast_their_own_destroy(scene: &Scene) {
    let platform =
        scene.applied(&config("deletion {\n only_if_empty = true\n forbid_reuse = true\n}"));
    let root = scene.applied(&purging(""));
    platform.destroy();
    put_data(scene, "TEAM-prod");
    root.try_destroy().fails_with(&["only when it is empty", "ConfigMap/ledger"]);

    root.write(&team()).apply();
    let taker = scene.root();
    taker.write(&other_tenant(
        "TEAM-b",
        "without_tenant_prefix = [\"TEAM-prod\"]\nadopt = [\"TEAM-prod\"]",
    ));
    taker.plan().fails_with(&["which tenant TEAM has had", "`forbid_reuse`"]);
    scene
        .tenancy(&root, User::Applier, "clear namespace TEAM-prod")
        .exits(2)
        .says("`forbid_reuse` forbids");
    scene
        .tenancy(&root, User::Applier, "clear namespace TEAM-prod --purge")
        .exits(2)
        .says("ConfigMap/ledger");
    root.edit(DEV, DEV_AND_PROD).apply();
    assert_data_intact(scene, "TEAM-prod");
}

fn what_a_template_left_in_a_released_namespace_does_not_count(scene: &Scene) {
    let _platform = scene.applied(&config("deletion { only_if_empty = true }"));
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", ""));
    root.destroy();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings")["size"], "1000");
    scene.tenancy(&root, User::Applier, "clear namespace TEAM-dev --purge").exits(0);
    assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None);
}

fn a_purge_waits_for_approval(scene: &Scene) {
    let _platform = scene.applied(&config("deletion { require_approval = true }"));
    let root = scene.applied(&purging(""));
    let run =
        |arguments: &str| scene.tenancy(&root, User::Applier, &format!("deletions {arguments}"));
    put_data(scene, "TEAM-prod");
    run("approve TEAM").exits(2).says("has nothing in the deletion queue");

    root.destroy().warns(&["Tenant TEAM: the purge waits for approval"]);
    assert_data_intact(scene, "TEAM-prod");
    assert!(!owner(scene).can("list", "Pod/TEAM-prod/"));
    run("list").exits(0).says("TEAM TEAM-prod tenant destroyed");
    root.try_apply().fails_with(&["its purge waits for approval"]);
    scene.tenancy(&root, User::Planner, "deletions approve TEAM").exits(2).says("403 Forbidden");

    run("reject TEAM").exits(0);
    assert!(owner(scene).can("list", "Pod/TEAM-prod/"));
    root.file("import.tf", &import_block("tenancy_tenant.team", "TEAM"));
    root.apply().says("1 imported, 0 added, 0 changed");

    // To drop a namespace is no way round the queue.
    root.edit(", \"prod\"", "").apply().warns(&["waits for approval"]);
    run("list -o json").says(r#""destroyed": false"#);
    run("reject TEAM").exits(0);
    assert_released(scene, "TEAM-prod");
    root.plans_nothing();

    root.destroy();
    run("approve TEAM").exits(0).says("Deleted TEAM-dev.");
    assert_eq!(
        ["Namespace/TEAM-dev", "Tenant/TEAM", "Quota/TEAM"].map(|it| scene.kube.find(it)),
        [None, None, None]
    );
    assert_data_intact(scene, "TEAM-prod");
    let mut said = events(scene);
    said.sort();
    let expected = [
        "approved the purge of TEAM-dev",
        "rejected the purge of TEAM-dev, TEAM-prod",
        "rejected the purge of TEAM-prod",
    ];
    assert_eq!(said, expected.map(|it| format!("applier {it}")));
}

/// Leaves the tenant `TEAM-b` with a namespace, and without a state.
fn fail_a_create(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    proxy.treat(when(
        |it| it.is_write() && it.path.contains("networkpolicies"),
        Treatment::status(403, "Forbidden"),
    ));
    root.write(&other_tenant("TEAM-b", DEV)).try_apply().fails_with(&["injected"]);
    root
}

fn status_shows_what_is_left_over_and_it_can_be_cleared(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let run = |user, arguments: &str| scene.tenancy(&root, user, arguments);
    put_data(scene, "TEAM-prod");
    root.edit(", \"prod\"", "").apply();
    owner(scene).create("Pod/TEAM-dev/app", crate::fixtures::pod("nginx"));
    scene.kube.delete("LimitRange/TEAM-dev/tenancy");
    fail_a_create(scene);

    run(User::Planner, "status")
        .exits(0)
        .says("TEAM Ready 1 TEAM 1 pods 1/50, requests.cpu 100m/8")
        .says("LimitRange/TEAM-dev/tenancy: missing")
        .says("clear namespace`: TEAM-prod, of tenant TEAM")
        .says("clear record`: Tenant/TEAM-b (Creating)");
    let status: Value = run(User::Planner, "status -o json").stdout.parse().unwrap();
    assert_eq!(status["released"], json!({ "TEAM-prod": "TEAM" }));

    run(User::Applier, "clear record Tenant/TEAM").exits(2).says("a state has it");
    run(User::Applier, "clear namespace TEAM-dev --purge")
        .exits(2)
        .says("is not a released namespace");
    run(User::Applier, "clear record Tenant/TEAM-b").exits(0);
    run(User::Applier, "clear namespace TEAM-b-dev --purge").exits(0);
    run(User::Applier, "clear namespace TEAM-prod").exits(0);
    assert_data_intact(scene, "TEAM-prod");
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant"), ["TEAM-dev"]);
    assert_eq!(scene.kube.names("ResourceQuota/TEAM-prod/", ""), [""; 0]);

    run(User::Applier, "uninstall").exits(2).says("Tenant/TEAM is still there");
    root.destroy();
    run(User::Applier, "uninstall").exits(0).says("TEAM-dev keep their quota");
    for kind in [
        "CustomResourceDefinition",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ClusterRole",
        "Namespace",
    ] {
        assert_eq!(scene.kube.names(kind, "tenancy.tf/shared"), [""; 0], "{kind}");
    }
    run(User::Admin, "status").exits(0).says("No tenants.");
    scene.applied_by_admin(&team());
}

on_both_clis!(; slow_on_terraform: a_protected_tenant_cannot_be_destroyed_or_replaced);
on_one_cli!(
    what_was_created_once_counts_when_the_tenant_has_written_to_it,
    a_purge_only_if_empty_lists_what_is_there_and_deletes_nothing;
    alone: the_platforms_rules_outlast_their_own_destroy,
    what_a_template_left_in_a_released_namespace_does_not_count,
    a_purge_waits_for_approval,
);
slow!(; alone: status_shows_what_is_left_over_and_it_can_be_cleared);
