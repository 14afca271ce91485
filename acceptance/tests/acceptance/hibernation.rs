//! Sleep and wake by hand. `day_two` has the schedules, which need `tenancy reconcile`.

use acceptance::{Scene, User, eventually, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, owner, pod, tenant};
use crate::guardrails::workload;

/// Creates a workload with one replica.
pub fn run_one(scene: &Scene, id: &str) {
    let mut object = workload(id.split('/').next().unwrap(), pod("nginx")["spec"].take());
    if let Some(replicas) = object["spec"].get_mut("replicas") {
        *replicas = 1.into();
    }
    if let Some(suspend) = object["spec"].get_mut("suspend") {
        *suspend = false.into();
    }
    // Workloads must not select each other's pods.
    if object["spec"]["selector"].is_object() {
        let labels = json!({ "app": id.rsplit('/').next() });
        object["spec"]["selector"]["matchLabels"] = labels.clone();
        object["spec"]["template"]["metadata"]["labels"] = labels;
    }
    scene.kube.create(id, object);
}

#[track_caller]
pub fn has_pods(scene: &Scene, namespace: &str, count: usize) {
    let pods = || scene.kube.list(&format!("Pod/{namespace}/"), "").len();
    eventually(&format!("{namespace} had {count} pods"), || pods() == count);
}

fn a_sleep_takes_only_pods_that_come_back_and_is_no_drift(scene: &Scene) {
    let environment = "environment {\nname = \"dev\"\nnamespaces = [\"dev\"]\n}";
    let root = scene.applied(&tenant(DEV_AND_PROD, environment));
    for id in [
        "Deployment/TEAM-dev/web",
        "StatefulSet/TEAM-dev/db",
        "Job/TEAM-dev/once",
        "Pod/TEAM-dev/bare",
        "Deployment/TEAM-prod/web",
    ] {
        run_one(scene, id);
    }
    has_pods(scene, "TEAM-dev", 4);
    let spec = scene.kube.get("Deployment/TEAM-dev/web")["spec"].take();
    let run = |arguments| scene.tenancy(&root, User::Applier, arguments);

    run("sleep TEAM --environment qa").exits(2).says("has no environment qa; it has dev");
    run("sleep TEAM-none").exits(2).says("Tenant/TEAM-none does not exist");
    run("sleep TEAM --environment dev")
        .exits(0)
        .says("TEAM-dev is asleep, but for pods that would not come back whole: bare, once-");
    has_pods(scene, "TEAM-dev", 2);
    has_pods(scene, "TEAM-prod", 1);
    assert_eq!(scene.kube.get("Deployment/TEAM-dev/web")["spec"], spec);
    let refusal = owner(scene).dry_run("Pod/TEAM-dev/new", &pod("nginx"));
    assert!(refusal.message().contains("exceeded quota: tenancy-sleep"), "{}", refusal.message());
    root.plans_nothing();

    root.edit("pods = 50", "pods = 60").apply();
    run("sleep TEAM --environment dev").exits(0).says("Already asleep");
    run("wake TEAM").exits(0).says("TEAM-dev is awake").never_says("TEAM-prod");
    has_pods(scene, "TEAM-dev", 4);

    // Only production's pod could not be replaced.
    let strict = "environment {\nname = \"prod\"\nnamespaces = [\"prod\"]\n\
                  image_registries { allowed = [\"ghcr.io\"] }\n}\nenvironment {";
    root.edit("environment {", strict).try_apply().exits(0);
    run("sleep TEAM").exits(0).says("(image-registries would refuse the next one)");
    has_pods(scene, "TEAM-dev", 2);
    has_pods(scene, "TEAM-prod", 1);
    // The record is not what tells that they sleep.
    scene.kube.delete("Tenant/TEAM");
    root.destroy().never_says("slow to return");
    has_pods(scene, "TEAM-dev", 4);
    has_pods(scene, "TEAM-prod", 1);
}

fn a_sleep_fails_if_its_tenant_goes_before_the_pods(scene: &Scene) {
    let (root, kube) = (scene.applied(&tenant(DEV, "")), &scene.kube);
    run_one(scene, "StatefulSet/TEAM-dev/db");
    has_pods(scene, "TEAM-dev", 1);
    let ready =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    kube.send("PATCH", "Pod/TEAM-dev/db-0", "/status", &json!({ "status": ready }));
    kube.patch("StatefulSet/TEAM-dev/db", json!({ "spec": { "replicas": 2 } }));
    has_pods(scene, "TEAM-dev", 2);
    let hold_last_pod = |finalizers: &[&str]| {
        kube.patch("Pod/TEAM-dev/db-1", json!({ "metadata": { "finalizers": finalizers } }));
    };
    hold_last_pod(&["example.org/hold"]);

    std::thread::scope(|threads| {
        let sleep = threads.spawn(|| scene.tenancy(&root, User::Applier, "sleep TEAM"));
        eventually("the sleep had begun", || {
            kube.get("Tenant/TEAM")["status"]["asleep"].is_array()
        });
        kube.delete("Tenant/TEAM");
        hold_last_pod(&[]);
        sleep.join().unwrap().exits(2).says("Tenant/TEAM does not exist");
    });
}

on_one_cli!(
    a_sleep_takes_only_pods_that_come_back_and_is_no_drift,
    a_sleep_fails_if_its_tenant_goes_before_the_pods
);
