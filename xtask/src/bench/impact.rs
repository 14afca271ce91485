//! What it costs to work out the impact of a change on many workloads.

use anyhow::{Result, ensure};
use serde_json::json;

use super::cluster::{Cluster, OURS, settle};
use super::discover::deployment;
use super::floor::{STAGES, in_parallel};
use super::measure::Cost;

const WORKLOADS: usize = 10_000;
const TENANTS: usize = 100;

const POLICY: &str = r#"
resource "tenancy_policy" "pull" {
  name  = "pull"
  kinds = ["Pod"]
  rule {
    expression = "variables.pod.spec.containers.all(c, c.imagePullPolicy == 'Always')"
    message    = "set imagePullPolicy to Always"
  }
}

locals {"#;

/// Each change reaches every namespace. It replaces the first text in the configuration by the second.
const CHANGES: [(&str, &str, &str); 4] = [
    ("a registry rule that strands all", r#"["ghcr.io"]"#, r#"["quay.io"]"#),
    ("a higher quota", "pods = 50", "pods = 60"),
    (
        "isolated egress",
        "  storage_classes",
        "  network { restrict_egress = true }\n  storage_classes",
    ),
    ("a policy that strands all", "\nlocals {", POLICY),
];

pub fn run(runs: usize) -> Result<()> {
    let cluster = Cluster::new()?;
    let root = cluster.root(OURS, "t", TENANTS)?;
    root.apply()?;
    let namespaces = TENANTS * STAGES.len();
    in_parallel(&cluster, 8, WORKLOADS, |api, number| {
        let (tenant, stage) = (number % TENANTS, STAGES[number / TENANTS % STAGES.len()]);
        let mut deployment = deployment(1);
        let labels = json!({ "app": format!("web-{number}") });
        deployment["metadata"]["name"] = labels["app"].clone();
        deployment["spec"]["selector"]["matchLabels"] = labels.clone();
        deployment["spec"]["template"]["metadata"]["labels"] = labels;
        let path = format!("/apis/apps/v1/namespaces/t{tenant}-{stage}/deployments");
        let reply = api.send("POST", &path, &deployment)?;
        ensure!(reply.is_ok(), "{}", reply.message());
        Ok(())
    })?;
    cluster.wait_for_pods(WORKLOADS)?;
    settle();
    println!("{WORKLOADS} Deployments with a pod each, in {namespaces} namespaces");
    let report = |what, cost: Cost| println!("plan, {what}: {cost}, {:.1?} of CPU", cost.own_cpu);
    report("no change", root.plan(runs)?);
    for (what, old, new) in CHANGES {
        ensure!(OURS.contains(old), "the configuration has no {old:?}");
        let root = cluster.root(&OURS.replace(old, new), "t", TENANTS)?;
        let costs = (0..runs).map(|_| root.run("plan"));
        report(what, Cost::of_all(&costs.collect::<Result<Vec<_>>>()?));
    }
    Ok(())
}
