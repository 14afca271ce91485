//! How fast tenants wake, and how fast the reports are.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::workspace;

use super::cluster::{Cluster, OURS, settle};
use super::discover::deployment;
use super::measure::Cost;

/// Long enough for the controllers to back off for well over a minute.
const NIGHT: Duration = Duration::from_secs(100);

pub const PRICES: &str = r#"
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

/// The cost of each report, on a cluster of so many `tenants`, and the bytes of the HTML one.
pub fn reports(tenants: usize, runs: usize) -> Result<(Vec<(&'static str, Cost)>, usize)> {
    let cluster = Cluster::new()?;
    cluster.root(&[OURS, PRICES].concat(), "platform", 0)?.apply()?;
    cluster.root(OURS, "t", tenants)?.apply()?;
    fill_ledger(&cluster, tenants)?;
    settle();
    let commands = [
        "status",
        "access",
        "cost",
        "cost --month last",
        "cost --month last -o focus",
        "report",
        "report --tenant t0",
    ];
    Ok((
        cluster.medians(commands, runs)?,
        workspace::capture(&mut cluster.command("report"))?.len(),
    ))
}

/// Stores all of the last month and of this one, with requests that differ on every day.
fn fill_ledger(cluster: &Cluster, tenants: usize) -> Result<()> {
    let now = humantime::format_rfc3339(SystemTime::now()).to_string();
    let current = now[..4].parse::<u32>()? * 12 + now[5..7].parse::<u32>()?;
    let month = |number: u32| format!("{}-{:02}", (number - 1) / 12, (number - 1) % 12 + 1);
    for (number, tenant) in [current - 1, current]
        .into_iter()
        .flat_map(|it| (0..tenants).map(move |tenant| (it, format!("t{tenant}"))))
    {
        let period = format!("{}-01T00:00:00Z/{}-01T00:00:00Z", month(number), month(number + 1));
        let account = |price: &str| {
            let days: Vec<_> =
                (0..31).map(|_| format!("{:.3}", rand::random_range(1e4..6e5))).collect();
            json!({ "price": price, "reserved": "691200*31", "requested": days.join(" ") })
        };
        let labels = cluster.admin.get(&format!("/api/v1/namespaces/{tenant}-dev"))?.body["metadata"]["labels"].take();
        let entries = ["dev", "staging", "prod"].map(|kind| {
            let resources = json!({ "cpu": account("20"), "memory": account("3"), "storage": account("0.1") });
            json!({ "namespace": format!("{tenant}-{kind}"), "period": period, "labels": labels, "currency": "EUR", "resources": resources })
        });
        let sheet = json!({
            "apiVersion": "tenancy.tf/v1",
            "kind": "Ledger",
            "metadata": {
                "name": format!("{tenant}.{}", number % 13),
                "labels": { "tenancy.tf/tenant": tenant, "tenancy.tf/month": month(number) },
            },
            "spec": { "format": 1, "tenant": tenant, "month": month(number), "covered": [period], "entries": entries },
        });
        let reply = cluster.admin.send(
            "POST",
            "/apis/tenancy.tf/v1/namespaces/tenancy-system/ledgers",
            &sheet,
        )?;
        ensure!(reply.is_ok(), "{}", reply.message());
    }
    Ok(())
}
