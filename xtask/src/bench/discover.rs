//! How fast `tenancy discover` is.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::cluster::{Cluster, settle};
use super::floor::{self, STAGES};
use super::measure::Cost;

/// The cost for `teams` that were set up by hand, with a Deployment of two pods in each namespace.
pub fn cost(teams: usize, runs: usize) -> Result<Cost> {
    let cluster = Cluster::new()?;
    floor::apply(&cluster, teams)?;
    let deployment = deployment(2);
    for namespace in (0..teams).flat_map(|team| STAGES.map(|stage| format!("t{team}-{stage}"))) {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
        let reply = cluster.admin.send("POST", &path, &deployment)?;
        ensure!(reply.is_ok(), "{}", reply.message());
    }
    cluster.wait_for_pods(2 * STAGES.len() * teams)?;
    settle();
    let costs = (0..runs).map(|_| cluster.tenancy("discover --by-label team"));
    Ok(Cost::of_all(&costs.collect::<Result<Vec<_>>>()?))
}

pub fn deployment(replicas: u32) -> Value {
    let labels = json!({ "app": "web" });
    let container = json!({ "name": "web", "image": "ghcr.io/example/web:1" });
    let pod = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    json!({
        "metadata": { "name": "web" },
        "spec": { "replicas": replicas, "selector": { "matchLabels": labels }, "template": pod },
    })
}
