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
          quota: q
          namespaces: {withTenantPrefix: [prod]}
          imageRegistries: {allowed: [ghcr.io]}
          serviceAccounts: {denied: [builder]}
          podPriorityClasses: {allowed: ['', high]}
          storageClasses: {allowed: [fast]}";
    const QUOTA: &str = "
        apiVersion: tenancy.tf/v1
        kind: Quota
        metadata: {name: q}
        spec:
          resourcequota: {hard: {pods: 1M, requests.cpu: 1M, limits.memory: 1Pi}}
          limitrange: {limits: [{type: Container, default: {cpu: 2, memory: 1Gi}, max: {cpu: 4}}]}";
    let folder = tempfile::tempdir()?;
    let deployments: Vec<_> = (0..count)
        .map(|number| include_str!("deployment.yaml").replace("NAME", &format!("app{number}")))
        .collect();
    fs::write(folder.path().join("tenant.yaml"), [TENANT, QUOTA].join("\n---"))?;
    fs::write(folder.path().join("all.yaml"), deployments.join("---\n"))?;
    let run = |_| {
        let mut tenancy = cli::isolated(&built().join("tenancy"), folder.path());
        tenancy.args(["check", "--tenant=tenant.yaml", "--namespace=t-prod", "all.yaml"]);
        Cost::measure(&mut tenancy)
    };
    Ok(f64::from(count)
        / Cost::of_all(&(0..3).map(run).collect::<Result<Vec<_>>>()?).time.as_secs_f64())
}
