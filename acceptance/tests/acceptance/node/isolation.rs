//! Isolation, by real packets through DNS and Services.

use acceptance::{Scene, eventually};
use serde_json::json;

use super::enforcer::Enforcer;
use super::pods::{reaches, template, until_ready};
use crate::fixtures::{DEV, DEV_AND_PROD, other_tenant, tenant};

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn packets_pass_within_a_tenant_and_from_the_platform_and_else_only_if_listed() {
    let scene = &Scene::on_a_node();
    let root = &scene.applied(&tenant(DEV_AND_PROD, "network {}"));
    let _other = scene.applied(&other_tenant("TEAM-b", DEV));
    scene.kube.create("Namespace/ingress", json!({}));
    let namespaces = ["TEAM-dev", "TEAM-prod", "TEAM-b-dev", "ingress"];
    for namespace in namespaces {
        scene.kube.create(&format!("Pod/{namespace}/web"), template("web", None));
        let spec = json!({ "selector": { "app": "web" }, "ports": [{ "port": 8080 }] });
        scene.kube.create(&format!("Service/{namespace}/web"), json!({ "spec": spec }));
    }
    for namespace in namespaces {
        until_ready(scene, namespace, "web", 1);
    }
    let passes = |from, to| reaches(scene, root, from, &format!("web.{to}"));
    eventually("all was open without a plugin", || passes("TEAM-b-dev", "TEAM-prod"));

    let _enforcer = Enforcer::start(scene);
    eventually("another tenant was shut out", || !passes("TEAM-b-dev", "TEAM-prod"));
    assert_eq!(namespaces.map(|from| passes(from, "TEAM-prod")), [true, true, false, true]);
    assert_eq!(namespaces.map(|to| passes("TEAM-dev", to)), [true, true, false, true]);

    let network = r#"network {
        allow_tenants       = ["TEAM-b"]
        platform_namespaces = []
        restrict_egress     = true
    }"#;
    root.edit("network {}", network).apply();
    eventually("the listed tenant got in", || passes("TEAM-b-dev", "TEAM-prod"));
    assert_eq!(namespaces.map(|from| passes(from, "TEAM-prod")), [true, true, true, false]);
    assert_eq!(namespaces.map(|to| passes("TEAM-dev", to)), [true, true, false, false]);
}
