//! Makes workloads on the node, and looks at their pods.

use acceptance::{Root, Scene, built, eventually};
use serde_json::{Value, json};
use xtask::node::{BUSYBOX, TENANCY};

use crate::config::config;

/// The template of a pod with the label `app`. Without a `script`, it serves its name on port 8080.
pub fn template(app: &str, script: Option<&str>) -> Value {
    let command = script.map(|it| ["sh", "-c", it]);
    json!({
        "metadata": { "labels": { "app": app } },
        "spec": { "containers": [{ "name": "app", "image": BUSYBOX, "command": command }] },
    })
}

/// The names of the pods of `app` that are ready, and are not being deleted.
pub fn ready(scene: &Scene, namespace: &str, app: &str) -> Vec<String> {
    let pods = scene.kube.list(&format!("Pod/{namespace}/"), &format!("app={app}"));
    let up = pods.iter().filter(|it| {
        it["status"]["containerStatuses"][0]["ready"] == true
            && it["metadata"]["deletionTimestamp"].is_null()
    });
    up.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn until_ready(scene: &Scene, namespace: &str, app: &str, count: usize) {
    eventually(&format!("{count} pods of {app} were ready in {namespace}"), || {
        ready(scene, namespace, app).len() == count
    });
}

/// Whether the pod `web` in `namespace` gets an answer from port 8080 of `host`.
pub fn reaches(scene: &Scene, root: &Root<'_>, namespace: &str, host: &str) -> bool {
    let output = scene.kubectl(
        root,
        &format!("exec web -n {namespace} -- timeout 2 wget -qO- http://{host}:8080"),
    );
    output.never_says("bad address").never_says("rror");
    output.code == Some(0)
}

/// Creates the Deployment or StatefulSet `id`, whose pods have its name as their label `app`.
pub fn run(scene: &Scene, id: &str, replicas: usize, script: Option<&str>) {
    let app = id.rsplit('/').next().unwrap();
    let selector = json!({ "matchLabels": { "app": app } });
    let spec =
        json!({ "replicas": replicas, "selector": selector, "template": template(app, script) });
    scene.kube.create(id, json!({ "spec": spec }));
}

/// A Job whose pods run `script`.
pub fn job(app: &str, script: &str) -> Value {
    let mut template = template(app, Some(script));
    template["spec"]["restartPolicy"] = "Never".into();
    json!({ "spec": { "template": template } })
}

/// Gives the node the image of this build, and returns a config that runs it with `more` arguments.
pub fn with_reconcile(scene: &Scene, more: &str) -> String {
    scene.node().add_tenancy_image(&built(), &[TENANCY]).unwrap();
    config(&format!("reconcile {{\n image = \"{TENANCY}\"\n {more}\n}}"))
}

/// Waits until all pods of reconcile are of its latest version, and ready.
#[track_caller]
pub fn until_reconcile_runs(scene: &Scene, root: &Root<'_>) {
    scene
        .kubectl(root, "-n tenancy-system rollout status deploy/reconcile --timeout=100s")
        .exits(0);
}
