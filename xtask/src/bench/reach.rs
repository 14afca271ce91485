//! How fast `tenancy reach` answers among many tenants.

use anyhow::Result;

use super::cluster::{Cluster, OURS, settle};
use super::measure::Cost;

/// Each tenant admits the one before it, and reaches one database.
const CONNECTIONS: &str = r#"
  network { restrict_egress = true }
  inbound {
    name        = "caller"
    from_tenant = "${var.prefix}${(each.value + var.tenants - 1) % var.tenants}"
    ports       = ["8080"]
  }
  outbound {
    name      = "callee"
    to_tenant = "${var.prefix}${(each.value + 1) % var.tenants}"
  }
  outbound {
    name    = "database"
    to_cidr = "10.40.7.12/32"
  }
"#;

/// The cost of each question, on a cluster of so many `tenants`.
pub fn costs(tenants: usize, runs: usize) -> Result<Vec<(&'static str, Cost)>> {
    let cluster = Cluster::new()?;
    let hcl = OURS.replace("  access_control {", &format!("{CONNECTIONS}\n  access_control {{"));
    cluster.root(&hcl, "t", tenants)?.apply()?;
    settle();
    cluster.medians(["reach t1-prod t2-prod:8080", "reach t1-prod 10.40.7.12:5432"], runs)
}
