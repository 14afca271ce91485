//! A Capsule Tenant converts, with its namespaces from the cluster, to a tenant and a policy that work.

use acceptance::{Scene, User};
use serde_json::json;

use crate::fixtures::{hard, pod};
use crate::protection::assert_denied;

pub fn run(scene: &Scene) {
    let labels =
        json!({ "metadata": { "labels": { "capsule.clastix.io/tenant": "TEAM-payments" } } });
    scene.kube.create("Namespace/TEAM-ledger", labels);
    let root = scene.root().by_admin();
    let example = std::fs::read_to_string(
        xtask::workspace::root().join("examples/from-capsule/tenants.yaml"),
    );
    root.file("tenants.yaml", &example.unwrap().replace("payments", "TEAM-payments"));
    let converted = scene.tenancy(&root, User::Planner, "convert --adopt --cluster tenants.yaml");
    root.write(&converted.exits(0).stdout).run("fmt -check -diff main.tf").exits(0);
    root.apply();
    assert_eq!(hard(scene, "TEAM-ledger")["pods"], "10");
    scene.kube.get("NetworkPolicy/TEAM-ledger/tenant-0");
    let mut stale = pod("ghcr.io/app:1");
    stale["spec"]["nodeSelector"] = json!({ "pool": "TEAM-payments" });
    assert_denied(&scene.kube.dry_run("Pod/TEAM-ledger/x", &stale), "must be one of 'Always'");
}
