//! How fast `tenancy check` is.

use std::fs;

use anyhow::Result;
use xtask::cli;

use super::cluster::built;
use super::measure::Cost;

/// How many Deployments a second `tenancy check` checks in one file of `count`.
pub fn rate(count: u32) -> Result<f64> {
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
