//! Single measurements: how long it takes to admit a pod, and to check a manifest.

use std::fs;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::cli;

use super::cluster::{Cluster, built};
use super::measure::{Cost, median};

/// The median time that each of `clusters` takes to admit a pod of the tenant `t0`, from a user in
/// `group`. The requests alternate, so that other load on the machine slows both alike.
pub fn admission(clusters: [&Cluster; 2], group: &str) -> Result<[Duration; 2]> {
    let pod = json!({
        "metadata": { "name": "app" },
        "spec": { "containers": [{ "name": "app", "image": "ghcr.io/app" }] },
    });
    let editors = clusters.map(|cluster| {
        cluster
            .admin
            .clone()
            .with_header("impersonate-user", "dev")
            .with_header("impersonate-group", group)
    });
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..1000 {
        for (editor, times) in editors.iter().zip(&mut times) {
            let started = Instant::now();
            let reply = editor.send("POST", "/api/v1/namespaces/t0-dev/pods?dryRun=All", &pod)?;
            ensure!(reply.is_ok(), "{}", reply.message());
            times.push(started.elapsed());
        }
    }
    Ok(times.map(median))
}

/// How many Deployments a second `tenancy check` checks in one file of `count`.
pub fn check(count: u32) -> Result<f64> {
    const TENANT: &str = "
        apiVersion: tenancy.tf/v1
        kind: Tenant
        metadata: {name: t}
        spec:
          imageRegistries: {allowed: [ghcr.io]}
          serviceAccounts: {denied: [builder]}
          podPriorityClasses: {allowed: ['', high]}
          storageClasses: {allowed: [fast]}";
    let folder = tempfile::tempdir()?;
    let deployments: Vec<_> = (0..count)
        .map(|number| include_str!("deployment.yaml").replace("NAME", &format!("app{number}")))
        .collect();
    fs::write(folder.path().join("tenant.yaml"), TENANT)?;
    fs::write(folder.path().join("all.yaml"), deployments.join("---\n"))?;
    let run = |_| {
        Cost::of(cli::isolated(&built().join("tenancy"), folder.path()).args([
            "check",
            "--tenant=tenant.yaml",
            "all.yaml",
        ]))
    };
    Ok(f64::from(count)
        / Cost::of_all(&(0..3).map(run).collect::<Result<Vec<_>>>()?).time.as_secs_f64())
}
