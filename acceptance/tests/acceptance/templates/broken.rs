//! A template that cannot be applied blocks neither other tenants nor the rest of its own tenant.

use acceptance::{Scene, User, on_one_cli, slow};
use serde_json::json;

use super::helm::write_chart;
use super::{SETTINGS, data, team_with, template, using};
use crate::fixtures::{DEV, DEV_AND_PROD, hard, owner, tenant};

fn what_the_server_rejects_is_fixed_by_the_tenant_in_the_same_apply(scene: &Scene) {
    let given = |value: &str| format!("parameters = {{ X = {value:?} }}");
    let hcl = |yaml: &str, value| team_with(yaml, "parameter { name = \"X\" }", &given(value));
    let root = scene.applied_by_admin(&hcl(SETTINGS, "no label"));
    let labelled = SETTINGS.replace("name: settings", "name: settings, labels: {x: '${X}'}");
    root.write(&hcl(&labelled, "fine")).apply().warns(&["Tenant TEAM was skipped", "422 Invalid"]);
    assert_eq!(scene.kube.labels("ConfigMap/TEAM-dev/settings")["x"], "fine");
}

fn members_go_and_limits_are_repaired_all_the_same(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", ""));
    owner(scene).create("ConfigMap/TEAM-dev/taken", json!({ "data": { "size": "mine" } }));
    let clash = "ConfigMap/TEAM-dev/taken exists, and is someone else's";
    root.edit("name: settings", "name: taken").try_apply().warns(&["was skipped", clash]);
    scene
        .kube
        .patch("ResourceQuota/TEAM-dev/tenancy", json!({ "spec": { "hard": { "pods": 99 } } }));
    root.plan()
        .shows_drift("Template/TEAM", clash)
        .shows_drift("ResourceQuota/TEAM-dev/tenancy", "spec.hard.pods: 99, want 50");

    root.edit(DEV, DEV_AND_PROD).plan().fails_with(&[clash]);
    root.edit("owner@", "next@").plan().exits(2).warns(&["can be updated only in part", clash]);
    root.try_apply().fails_with(&[clash]);
    let can = |user: &str, namespace: &str| {
        scene.kube.as_user(user, &[]).can("list", &format!("Pod/TEAM-{namespace}/"))
    };
    let former = "owner@example.org";
    let next = "next@example.org";
    assert_eq!([can(former, "dev"), can(next, "dev"), can(next, "prod")], [false, true, false]);
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "50");
    let size = |name: &str| data(scene, &format!("ConfigMap/TEAM-dev/{name}"))["size"].take();
    assert_eq!(["settings", "taken"].map(size), ["1000", "mine"]);

    scene.kube.delete("ConfigMap/TEAM-dev/taken");
    root.apply();
    assert!(can(next, "prod") && scene.kube.find("ConfigMap/TEAM-dev/settings").is_none());
}

fn rbac_learns_a_kind_that_a_template_in_use_gains(scene: &Scene) {
    let root = scene.applied(&(tenant(DEV, &using("")) + &template("", "")));
    write_chart(&root, SETTINGS);
    root.write(&team_with("", "helm { chart = \"chart\" }", ""));
    root.plan().exits(2).warns(&["its templates are not previewed", "`tenancy rbac`"]);
    root.try_apply().fails_with(&["403 Forbidden", "`tenancy rbac`"]);
    for arguments in ["rbac --for apply --user applier", "rbac --user planner"] {
        root.file("rbac.yaml", &scene.tenancy(&root, User::Planner, arguments).exits(0).stdout);
        scene.kubectl(&root, "apply -f rbac.yaml").exits(0);
    }
    root.apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings")["size"], "1000");
}

on_one_cli!(
    what_the_server_rejects_is_fixed_by_the_tenant_in_the_same_apply,
    members_go_and_limits_are_repaired_all_the_same,
);
slow!(; alone: rbac_learns_a_kind_that_a_template_in_use_gains);
