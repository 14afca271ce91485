//! Network isolation. No network plugin runs in the tests, so they evaluate the NetworkPolicies
//! themselves instead of sending packets.

use acceptance::{Scene, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV, DEV_AND_PROD, other_tenant, tenant};
use crate::walk::traffic::selects;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Whether the policies of `namespace` let `peer`, a namespace or a CIDR, through on port 80.
pub fn admits(scene: &Scene, namespace: &str, direction: &str, peer: &str) -> bool {
    let (rules, peers) =
        if direction == "Ingress" { ("ingress", "from") } else { ("egress", "to") };
    let labels = (!peer.contains('/')).then(|| scene.kube.labels(&format!("Namespace/{peer}")));
    let is_peer = |entry: &Value| match (&labels, &entry["namespaceSelector"]) {
        (None, _) => entry["ipBlock"]["cidr"] == peer,
        (Some(_), Value::Null) => entry["podSelector"].is_object() && peer == namespace,
        (Some(labels), selector) => selects(selector, labels),
    };
    let allows = |rule: &Value| {
        (rule["ports"].is_null() || items(&rule["ports"]).any(|port| port["port"] == 80))
            && (rule[peers].is_null() || items(&rule[peers]).any(is_peer))
    };
    let mut policies = scene.kube.list(&format!("NetworkPolicy/{namespace}/"), "");
    let has_direction =
        |policy: &Value| items(&policy["spec"]["policyTypes"]).any(|listed| listed == direction);
    policies.retain(has_direction);
    policies.is_empty()
        || policies.iter().flat_map(|policy| items(&policy["spec"][rules])).any(allows)
}

fn isolation_admits_the_tenant_and_the_platform(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, "network {}"));
    let _other = scene.applied(&other_tenant("TEAM-b", DEV));
    scene.kube.create("Namespace/TEAM-ingress", json!({}));
    let admitted = |direction| {
        let peers = ["TEAM-prod", "TEAM-b-dev", "TEAM-ingress", "kube-system", "10.0.0.0/8"];
        peers.map(|peer| admits(scene, "TEAM-dev", direction, peer))
    };
    assert_eq!(admitted("Ingress"), [true, false, true, true, false]);
    assert_eq!(admitted("Egress"), [true; 5]);

    let network = r#"network {
        platform_namespaces = ["TEAM-ingress", "TEAM-b-dev"]
        allow_cidrs         = ["10.0.0.0/8"]
        restrict_egress     = true
    }"#;
    root.edit("network {}", network).apply();
    assert_eq!(admitted("Ingress"), [true, false, true, false, true]);
    assert_eq!(admitted("Egress"), [true, false, true, false, false]);
    let dns = &scene.kube.get("NetworkPolicy/TEAM-dev/tenancy-isolation")["spec"]["egress"][1];
    assert!(selects(
        &dns["to"][0]["namespaceSelector"],
        &scene.kube.labels("Namespace/kube-system")
    ));
    assert_eq!(dns["ports"][0], json!({ "port": 53, "protocol": "UDP" }));

    let more = "allow_tenants = [\"TEAM-b\"]\negress_tenants = [\"TEAM-b\"]\n\
                egress_cidrs = [\"10.0.0.0/8\"]\nallow_cidrs";
    root.edit("allow_cidrs", more).apply();
    assert_eq!([admitted("Ingress"), admitted("Egress")], [[true, true, true, false, true]; 2]);

    root.write(&tenant(DEV_AND_PROD, "network { isolation = false }")).apply();
    assert_eq!(scene.kube.names("NetworkPolicy/TEAM-dev/", ""), [""; 0]);
}

on_one_cli!(isolation_admits_the_tenant_and_the_platform);
