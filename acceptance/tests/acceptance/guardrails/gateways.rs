//! `gateways`, and the host rules on listeners.

use acceptance::{Scene, User, slow};
use serde_json::{Value, json};

use super::define_routes;
use super::fixture::Fixture;
use crate::fixtures::{DEV_AND_PROD, owner, tenant};

const HOSTS: &str = r#"host_validation_config { allowed = ["a.example.org"] }"#;

fn gateway(class: &str, protocol: &str, host: Option<&str>) -> Value {
    let mut listener = json!({ "protocol": protocol });
    if let Some(host) = host {
        listener["hostname"] = host.into();
    }
    json!({ "spec": { "gatewayClassName": class, "listeners": [listener] } })
}

fn routes_join_only_the_tenants_own_gateways_and_the_listed_ones(scene: &Scene) {
    define_routes(&scene.kube);
    let fixture = Fixture::new(scene, "");
    let taken = gateway("internal", "HTTP", Some("b.example.org"));
    scene.kube.create("Gateway/TEAM-dev/from-before", taken.clone());
    fixture.change(HOSTS);
    fixture.denies("Gateway", &taken, r#"the host "b.example.org""#);

    let gateways = r#"gateways {
    allowed_classes = ["public"]
    allowed_parents = ["zone/edge"]
  }"#;
    fixture.root.write(&tenant(DEV_AND_PROD, &format!("{HOSTS}\n{gateways}"))).apply();
    fixture.admits("Gateway", &gateway("public", "HTTPS", Some("a.example.org")));
    fixture.admits("Gateway", &gateway("public", "TCP", None));
    fixture.denies("Gateway", &gateway("internal", "TCP", None), r#"the gateway class "internal""#);
    fixture.denies("Gateway", &gateway("public", "HTTP", None), "no host is named");
    fixture.denies("ListenerSet", &taken, r#"the host "b.example.org""#);
    assert!(owner(scene).can("get", "GatewayClass/public"));
    (scene.tenancy(&fixture.root, User::Planner, "check --cluster --live -n TEAM-dev"))
        .exits(1)
        .says("Gateway/TEAM-dev/from-before");

    let to = |namespace: &str, name: &str| {
        let parent = json!({ "namespace": namespace, "name": name });
        json!({ "spec": {
            "hostnames": ["a.example.org"],
            "parentRefs": [parent],
            "parentRef": parent,
        } })
    };
    for kind in ["HTTPRoute", "UDPRoute", "ListenerSet"] {
        fixture.admits(kind, &to("zone", "edge"));
        fixture.admits(kind, &to("TEAM-prod", "any"));
        fixture.denies(kind, &to("zone", "inner"), r#"the parent "zone/inner""#);
        fixture.denies(kind, &to("TEAM-of-another", "edge"), r#""TEAM-prod/*""#);
    }

    let service = json!({ "group": "", "kind": "Service", "name": "web" });
    for kind in ["HTTPRoute", "GRPCRoute"] {
        fixture.admits(kind, &json!({ "spec": { "parentRefs": [service] } }));
        for spec in [
            json!({ "parentRefs": [] }),
            json!({ "parentRefs": [service, { "name": "own" }] }),
            json!({ "parentRefs": [service], "useDefaultGateways": "All" }),
        ] {
            fixture.denies(kind, &json!({ "spec": spec }), "no host is named");
        }
    }

    let own = |field: &str, value| {
        let mut gateway = gateway("public", "TCP", None);
        gateway["spec"][field] = value;
        gateway
    };
    let past_the_lists = [
        ("UDPRoute", json!({ "spec": { "useDefaultGateways": "All" } }), "useDefaultGateways"),
        ("Gateway", own("addresses", json!([{ "value": "192.0.2.10" }])), "the gateway address"),
        ("Gateway", own("defaultScope", json!("All")), "would take the routes of other tenants"),
    ];
    for (kind, object, reason) in &past_the_lists {
        fixture.denies(kind, object, reason);
    }
    fixture.change(
        r#"gateways {
    allow_default_gateways = true
    allow_default_scope    = true
    allowed_addresses      = ["192.0.2.10"]
  }"#,
    );
    for (kind, object, _) in &past_the_lists {
        fixture.admits(kind, object);
    }
}

slow!(routes_join_only_the_tenants_own_gateways_and_the_listed_ones);
