//! A host and path that two namespaces serve, which no admission policy can see.

use acceptance::{Scene, User, on_one_cli};
use serde_json::{Value, json};

use super::{backend, define_routes};
use crate::fixtures::{DEV, other_tenant, team};

fn a_plan_and_status_name_both_objects(scene: &Scene) {
    define_routes(&scene.kube);
    let root = scene.applied(&team());
    let _other = scene.applied(&other_tenant("TEAM-b", DEV));
    let paths = ["/cart", "/own"]
        .map(|it| json!({ "path": it, "pathType": "Prefix", "backend": backend() }));
    let rules = json!([{ "host": "TEAM.example.org", "http": { "paths": paths } }]);
    scene.kube.create("Ingress/TEAM-dev/shop", json!({ "spec": { "rules": rules } }));
    let rules = json!([{ "matches": [{ "path": { "value": "/cart" } }] }]);
    let route = json!({ "spec": { "hostnames": ["TEAM.example.org"], "rules": rules } });
    scene.kube.create("HTTPRoute/TEAM-b-dev/shop", route);

    let line = "TEAM.example.org/cart: HTTPRoute/TEAM-b-dev/shop, Ingress/TEAM-dev/shop";
    root.edit("owner@", "next@").plan().warns(&["is served twice", line]).never_says("/own");
    let status: Value =
        scene.tenancy(&root, User::Planner, "status -o json").stdout.parse().unwrap();
    let objects = json!(["HTTPRoute/TEAM-b-dev/shop", "Ingress/TEAM-dev/shop"]);
    assert_eq!(status["shared_hosts"]["TEAM.example.org/cart"], objects);
}

on_one_cli!(a_plan_and_status_name_both_objects);
