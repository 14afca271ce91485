//! `volumes`, on a cluster that has a volume which another team has left behind.

use acceptance::{Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};

use super::fixture::Fixture;
use super::{claim, workload};

const CLAIM: &str = "PersistentVolumeClaim";

fn volume(class: &str) -> Value {
    json!({ "spec": {
        "storageClassName": class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": { "storage": "1Gi" },
        "hostPath": { "path": "/data" },
    } })
}

fn a_claim_cannot_pick_anothers_volume_and_still_gets_bound(scene: &Scene) {
    scene.kube.create("PersistentVolume/TEAM-left-behind", volume("TEAM-retained"));
    let fixture = Fixture::new(scene, r#"volumes { allowed = ["ledger-data"] }"#);
    let theirs = claim(json!({ "volumeName": "TEAM-left-behind" }));
    let reason = r#"the volume "TEAM-left-behind"; allowed: "ledger-data""#;
    fixture.admits(CLAIM, &claim(json!({ "volumeName": "ledger-data" })));
    fixture.denies(CLAIM, &theirs, reason);
    fixture.denies(CLAIM, &claim(json!({ "selector": {} })), "a selector matches");
    let ephemeral = json!([{ "name": "v", "ephemeral": { "volumeClaimTemplate": theirs } }]);
    fixture.denies("Job", &workload("Job", json!({ "volumes": ephemeral })), reason);

    let id = "PersistentVolumeClaim/TEAM-dev/data";
    scene.kube.create(id, claim(json!({ "storageClassName": "TEAM-fresh" })));
    fixture.denies_patch(id, &json!({ "spec": { "volumeName": "TEAM-left-behind" } }), reason);

    let binder = "system:serviceaccount:kube-system:persistent-volume-binder";
    let binding = json!({
        "metadata": { "annotations": { "pv.kubernetes.io/bound-by-controller": "yes" } },
        "spec": { "volumeName": "TEAM-new" },
    });
    let mut bound = scene.kube.get(id);
    super::fixture::merge(&mut bound, &binding);
    bound["metadata"]["resourceVersion"].take();
    let reply = scene.kube.as_user(binder, &[]).send("PUT", id, "?dryRun=All", &bound);
    assert!(reply.is_ok(), "{}", reply.message());
    scene.kube.create("PersistentVolume/TEAM-new", volume("TEAM-fresh"));
    eventually("the claim was bound", || scene.kube.get(id)["status"]["phase"] == "Bound");
    assert_eq!(fixture.verdict(id, &json!({ "metadata": { "labels": { "a": "b" } } }), true), None);
    scene.tenancy(&fixture.root, User::Planner, "check --cluster --live -n TEAM-dev").exits(0);

    fixture.change("volumes {}");
    fixture.denies(CLAIM, &claim(json!({ "volumeName": "ledger-data" })), "allowed: none");
}

on_one_cli!(a_claim_cannot_pick_anothers_volume_and_still_gets_bound);
