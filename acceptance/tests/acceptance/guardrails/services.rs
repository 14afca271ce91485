//! `services`, and the rule on `externalIPs` that needs no block.

use acceptance::{Kube, Scene, User, on_one_cli};
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::fixtures::owner;
use crate::protection::assert_denied;

fn service(mut spec: Value) -> Value {
    if spec["ports"].is_null() {
        spec["ports"] = json!([{ "port": 80 }]);
    }
    json!({ "spec": spec })
}

fn a_member_gets_no_new_external_ip_without_a_list(scene: &Scene) {
    let fixture = Fixture::new(scene, r#"enforcement = "audit""#);
    let owner = owner(scene);
    let at = |address| service(json!({ "externalIPs": [address] }));
    let reason = r#"tenant TEAM does not allow the external IP "192.0.2.1"; allowed: none"#;
    assert_denied(&owner.dry_run("Service/TEAM-dev/x", &at("192.0.2.1")), reason);
    fixture.root.file("x.yaml", &Kube::object("Service/TEAM-dev/x", at("192.0.2.1")).to_string());
    scene.tenancy(&fixture.root, User::Planner, "check --cluster x.yaml").exits(1).says(reason);

    let id = "Service/TEAM-dev/by-the-platform";
    scene.kube.create(id, at("192.0.2.2"));
    owner.patch(id, json!({ "spec": { "ports": [{ "port": 81 }] } }));
    assert_denied(&owner.send("PATCH", id, "", &at("192.0.2.1")), reason);

    fixture.change(r#"services { external_ips = ["192.0.2.1"] }"#);
    assert!(owner.dry_run("Service/TEAM-dev/x", &at("192.0.2.1")).is_ok());
    fixture.denies("Service", &at("192.0.2.10"), r#""192.0.2.10"; allowed: "192.0.2.1""#);
}

fn a_load_balancer_can_be_kept_off_the_nodes(scene: &Scene) {
    let fixture = Fixture::new(scene, "services { node_ports = false }");
    let reason = r#"the node port that would serve the port "80""#;
    let mut balancer = service(json!({ "type": "LoadBalancer" }));
    fixture.denies("Service", &service(json!({ "type": "NodePort" })), reason);
    fixture.denies("Service", &balancer, reason);
    balancer["spec"]["allocateLoadBalancerNodePorts"] = false.into();
    fixture.admits("Service", &balancer);
    let id = "Service/TEAM-dev/direct";
    assert_eq!(scene.kube.create(id, balancer)["spec"]["ports"][0]["nodePort"], Value::Null);
    let by_hand = service(json!({ "ports": [{ "port": 80, "nodePort": 30_007 }] }));
    fixture.denies_patch(id, &by_hand, reason);

    fixture.change(r#"services { allowed_types = ["ClusterIP"] }"#);
    fixture.admits("Service", &service(json!({})));
    let elsewhere = service(json!({ "type": "ExternalName", "externalName": "example.org" }));
    fixture.denies("Service", &elsewhere, r#"type "ExternalName"; allowed: "ClusterIP""#);
}

on_one_cli!(
    a_member_gets_no_new_external_ip_without_a_list,
    a_load_balancer_can_be_kept_off_the_nodes,
);
