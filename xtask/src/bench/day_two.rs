//! How fast tenants wake, and how fast the reports are.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::cluster::{Cluster, OURS, settle};
use super::discover::deployment;
use super::measure::Cost;

/// Long enough for the controllers to back off for well over a minute.
const NIGHT: Duration = Duration::from_secs(100);

const PRICES: &str = r#"
resource "tenancy_integration_config" "this" {
  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 3, storage = 0.1 }
  }
}
"#;

/// The time from the start of `tenancy wake` until each of so many `namespaces` has its two pods.
pub fn wake(namespaces: usize) -> Result<Duration> {
    let cluster = Cluster::new()?;
    let names: Vec<_> = (0..namespaces).map(|number| format!("n{number}")).collect();
    let hcl = format!(
        r#"{}
resource "tenancy_tenant" "sleeper" {{
  name  = "sleeper"
  quota = tenancy_quota.standard.name
  namespaces {{ without_tenant_prefix = {} }}
}}"#,
        OURS,
        json!(names)
    );
    cluster.root(&hcl, "t", 0)?.apply()?;
    for name in &names {
        let path = format!("/apis/apps/v1/namespaces/{name}/deployments");
        let reply = cluster.admin.send("POST", &path, &deployment(2))?;
        ensure!(reply.is_ok(), "{}", reply.message());
    }
    cluster.wait_for_pods(2 * namespaces)?;
    cluster.tenancy("sleep sleeper")?;
    cluster.wait_for_pods(0)?;
    std::thread::sleep(NIGHT);
    let started = Instant::now();
    cluster.tenancy("wake sleeper")?;
    cluster.wait_for_pods(2 * namespaces)?;
    Ok(started.elapsed())
}

/// The cost of each report, on a cluster of so many `tenants`.
pub fn reports(tenants: usize, runs: usize) -> Result<Vec<(&'static str, Cost)>> {
    let cluster = Cluster::new()?;
    cluster.root(&[OURS, PRICES].concat(), "platform", 0)?.apply()?;
    cluster.root(OURS, "t", tenants)?.apply()?;
    settle();
    cluster.medians(["status", "status -o json", "access", "access -o json", "cost"], runs)
}
