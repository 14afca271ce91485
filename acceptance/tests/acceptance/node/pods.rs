//! Makes workloads on the node, and looks at their pods.

use acceptance::{Root, Scene, eventually};
use serde_json::{Value, json};
use xtask::node::BUSYBOX;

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
