//! Tenants that are large in one way or another.

use anyhow::Result;

use super::cluster::Cluster;

/// `var.tenants` is the size, and `ARGUMENTS` the tenant's.
const TENANT: &str = r#"
variable "prefix" {}
variable "tenants" {}

resource "tenancy_quota" "this" {
  name = var.prefix
  hard = { pods = 10 }
}

resource "tenancy_tenant" "this" {
  name  = var.prefix
  quota = tenancy_quota.this.name
  ARGUMENTS
}
"#;

const WIDE: &str = r#"namespaces { with_tenant_prefix = [for n in range(var.tenants) : "n${n}"] }"#;

const SANDBOXES: &str = r#"
  access_control {
    editors { users = [for n in range(var.tenants) : "user${n}@example.org"] }
  }
  namespaces {
    sandboxes { enabled = true }
  }"#;

pub fn run(runs: usize) -> Result<()> {
    let hcl = |arguments| {
        let required = format!(
            "terraform {{\n required_providers {{\n tenancy = {{ source = {:?} }}\n }}\n}}",
            xtask::cli::SOURCE
        );
        required + &TENANT.replace("ARGUMENTS", arguments)
    };
    let cluster = Cluster::new()?;
    let root = cluster.root(&hcl(WIDE), "wide", 200)?;
    root.apply()?;
    println!("plan, 1 tenant of 200 namespaces: {}", root.plan(runs)?);

    let cluster = Cluster::new()?;
    cluster.root(&hcl(SANDBOXES), "people", 300)?.apply()?;
    println!(
        "apply, one more member with 300 sandboxes: {}",
        cluster.root(&hcl(SANDBOXES), "people", 301)?.apply()?
    );
    Ok(())
}
