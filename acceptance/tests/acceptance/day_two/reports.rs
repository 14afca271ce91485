//! `tenancy status`, `cost`, `access` and `mine`.

use acceptance::{Root, Scene, User};
use serde_json::json;

use crate::fixtures::{admin_binding, json_of};
use crate::network::items;

pub fn status(scene: &Scene, root: &Root<'_>) {
    scene
        .kube
        .create("Node/a", json!({ "status": { "allocatable": { "cpu": "12", "pods": "110" } } }));
    scene
        .tenancy(root, User::Planner, "status")
        .exits(0)
        .says("TEAM TEAM-prod active pods 1/50, requests.cpu 2/8")
        .says("cpu 24 12 200% 0 memory 0 0 - 3");
    let status = json_of(scene, root, "status");
    assert_eq!(
        status["capacity"]["pods"],
        json!({ "reserved": "150", "allocatable": "110", "uncapped": 0 })
    );
    let team = items(&status["tenants"]).find(|it| it["name"] == "TEAM").unwrap();
    assert_eq!(team["by_namespace"]["TEAM-dev"]["used"]["requests.cpu"], "100m");
}

pub fn a_deleted_namespace_is_not_uncapped(scene: &Scene, root: &Root<'_>) {
    let uncapped = || json_of(scene, root, "status")["capacity"]["pods"]["uncapped"].take();
    scene.kube.delete("ResourceQuota/search-dev/tenancy");
    assert_eq!(uncapped(), 1);
    scene.kube.delete("Namespace/search-dev");
    assert_eq!(uncapped(), 0);
}

/// No quota caps memory, so that is added up from the pods.
pub fn cost(scene: &Scene, root: &Root<'_>) {
    let run = |flags| scene.tenancy(root, User::Planner, &format!("cost {flags}"));
    run("--by environment")
        .exits(0)
        .says("TEAM <none> 160.00 46.00 EUR memory TEAM dev 160.00 2.00")
        .says("TOTAL 480.00 48.00");
    assert_eq!(
        run("--by-label cost-centre -o csv").exits(0).stdout,
        "label,reserved,requested,currency,uncapped\n,320.00,46.00,EUR,memory\n4711,160.00,2.00,EUR,memory\n"
    );
    assert_eq!(json_of(scene, root, "cost")["total"]["amounts"]["memory"]["requested"], "2Gi");

    let reader = scene.applied("data \"tenancy_cost\" \"all\" { by = \"environment\" }");
    let read = reader.state("tenancy_cost.all");
    assert_eq!([&read["costs"]["TEAM/dev"]["requested"], &read["total"]["reserved"]], [2, 480]);
}

pub fn access(scene: &Scene, root: &Root<'_>) {
    let mut forged = admin_binding("User", "eve\nTEAM");
    forged["metadata"] =
        json!({ "labels": { "tenancy.tf/tenant": "TEAM", "tenancy.tf/template": "base" } });
    scene.kube.create("RoleBinding/TEAM-prod/by-hand", forged);
    scene.kube.create("ClusterRoleBinding/auditors", admin_binding("Group", "auditors"));
    scene.tenancy(root, User::Planner, "access TEAM").exits(0)
        .says(r"TEAM TEAM-prod User eve\nTEAM ClusterRole/admin by-hand other")
        .says("TEAM-dev Group sre ClusterRole/edit tenancy-binding-oncall.edit provider 2999-01-01T00:00:00Z")
        .says("* * Group auditors ClusterRole/admin auditors other")
        .never_says("system:basic-user")
        .never_says("search-dev");
    let all = json_of(scene, root, "access");
    assert!(items(&all["access"]).any(|it| it["name"] == "kube-system/generic-garbage-collector"));
    scene.kube.delete("RoleBinding/TEAM-prod/by-hand");
    scene.tenancy(root, User::Planner, "access serch").exits(2).says(r#"did you mean "search"?"#);
}

pub fn mine(scene: &Scene, root: &Root<'_>) {
    let mine = |user: &str, group: &str| {
        let kubeconfig = scene.impersonating(root, user, group);
        scene.tenancy(root, User::Planner, &format!("mine --kubeconfig {kubeconfig}"))
    };
    mine("jo", "interns")
        .exits(0)
        .says("TEAM TEAM-dev editor active pods 1/50")
        .says(r#"Rules in TEAM-dev (deny): image-registries: "", ghcr.io pod-security: baseline"#)
        .never_says("TEAM-prod");
    mine("owner@example.org", "staff").exits(0).says("TEAM-prod owner").never_says("search");
    mine("stranger", "staff").exits(0).says("No tenant lists you as a member");
}
