//! What members cannot write even where their tenant sets nothing.

use acceptance::{Kube, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use super::fixture::Fixture;
use super::{claim, workload};
use crate::fixtures::owner;
use crate::protection::assert_denied;

const CLAIM: &str = "PersistentVolumeClaim";

pub fn tolerating(key: &str) -> Value {
    json!({ "tolerations": [{ "key": key, "operator": "Exists" }] })
}

/// Specs of pods, each with the reason for which a member cannot write it.
pub fn refused_pods() -> [(Value, &'static str); 5] {
    let theirs = claim(json!({ "storageClassName": "fast", "volumeName": "left-behind" }));
    let volumes = json!([{ "name": "v", "ephemeral": { "volumeClaimTemplate": theirs } }]);
    [
        (json!({ "priorityClassName": "system-node-critical" }), "would evict those of other"),
        (json!({ "nodeName": "n1" }), "only the scheduler may choose a node"),
        (tolerating("node-role.kubernetes.io/control-plane"), "on the control plane's nodes"),
        (tolerating(""), "which tolerates every taint"),
        (json!({ "volumes": volumes }), r#"the volume "left-behind""#),
    ]
}

fn a_member_cannot_outrank_or_displace_others_unless_the_tenant_allows_it(scene: &Scene) {
    // A list that only warns takes nothing from the defaults.
    let fixture =
        Fixture::new(scene, "enforcement = \"warn\"\npod_priority_classes { allowed = [\"\"] }");
    let owner = owner(scene);
    for (spec, reason) in refused_pods() {
        for kind in ["Pod", "Deployment", "CronJob"] {
            let (id, object) = (format!("{kind}/TEAM-dev/x"), workload(kind, spec.clone()));
            assert_denied(&owner.dry_run(&id, &object), reason);
            assert!(scene.kube.dry_run(&id, &object).is_ok(), "the platform wrote {object}");
        }
    }
    let id = format!("{CLAIM}/TEAM-dev/x");
    let named = claim(json!({ "volumeName": "left-behind" }));
    assert_denied(&owner.dry_run(&id, &named), r#"the volume "left-behind"; allowed: none"#);
    assert_denied(&owner.dry_run(&id, &claim(json!({ "selector": {} }))), "a selector matches");
    fixture.root.file("x.json", &Kube::object(&id, named.clone()).to_string());
    (scene.tenancy(&fixture.root, User::Planner, "check --cluster x.json"))
        .exits(1)
        .says(r#"the volume "left-behind""#);

    // A pod can gain tolerations after it was admitted.
    owner.create("Pod/TEAM-dev/plain", workload("Pod", json!({})));
    let any =
        json!([{ "op": "add", "path": "/spec/tolerations/-", "value": { "operator": "Exists" } }]);
    assert_denied(&owner.send("PATCH", "Pod/TEAM-dev/plain", "", &any), "tolerates every taint");

    fixture.change(
        r#"pod_priority_classes { allowed = ["", "system-node-critical"] }
  volumes { allowed = ["left-behind"] }
  scheduling {
    allow_any_toleration = true
    allow_node_name      = true
  }
  enforcement = "audit""#,
    );
    for (spec, _) in refused_pods() {
        let object = workload("Deployment", spec);
        eventually("it was allowed", || owner.dry_run("Deployment/TEAM-dev/x", &object).is_ok());
    }
    assert!(owner.dry_run(&id, &named).is_ok());
}

on_one_cli!(a_member_cannot_outrank_or_displace_others_unless_the_tenant_allows_it);
