//! A pool, with Jobs that end and a rollout that needs more room.

use acceptance::{Scene, eventually};
use serde_json::json;

use super::pods::{job, run, until_ready, until_reconcile_runs, with_reconcile};
use crate::fixtures::{DEV_AND_PROD, tenant};

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn a_job_gives_its_room_back_when_it_ends_and_a_rollout_gets_what_it_lacks() {
    let scene = &Scene::on_a_node();
    let pooled = tenant(DEV_AND_PROD, "").replace("pods = 50 }", "pods = 6 }\n scope = \"pool\"");
    let root = &scene.applied(&(pooled + &with_reconcile(scene, "replicas = 1")));
    until_reconcile_runs(scene, root);

    // It asks for more than the pool has, so it is refused pods to its end.
    let mut batch = job("batch", "sleep 4");
    batch["spec"]["parallelism"] = 8.into();
    batch["spec"]["completions"] = 8.into();
    scene.kube.create("Job/TEAM-dev/batch", batch);
    eventually("the Job ended", || {
        scene.kube.get("Job/TEAM-dev/batch")["status"]["succeeded"] == 8
    });
    run(scene, "Deployment/TEAM-prod/web", 5, None);
    until_ready(scene, "TEAM-prod", "web", 5);

    let surge = json!({ "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 } });
    let template = json!({ "metadata": { "annotations": { "version": "2" } } });
    scene.kube.patch(
        "Deployment/TEAM-prod/web",
        json!({ "spec": { "strategy": surge, "template": template } }),
    );
    scene.kubectl(root, "-n TEAM-prod rollout status deploy/web --timeout=100s").exits(0);
    root.plans_nothing();
}
