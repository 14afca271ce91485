//! Tenants that are large in one way or another.

use anyhow::Result;
use xtask::programs::Program;
use xtask::{cli, workspace};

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

const WITH_CHART: &str = "template { name = tenancy_template.this.name }";

const CHART: &str = r#"
resource "tenancy_template" "this" {
  name = "app"
  helm {
    chart  = "../app"
    values = "{replicaCount: 0, podLabels: {home: '$${NAMESPACE}'}}"
  }
}
"#;

pub fn run(runs: usize) -> Result<()> {
    let hcl = |arguments: &str| {
        let required = format!(
            "terraform {{\n required_providers {{\n tenancy = {{ source = {:?} }}\n }}\n}}",
            cli::SOURCE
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

    let cluster = Cluster::new()?;
    let mut helm = cli::isolated(&Program::Helm.path()?, cluster.plane.folder());
    workspace::capture(helm.current_dir(cluster.plane.folder()).args(["create", "app"]))?;
    let root = cluster.root(&(hcl(&format!("{WIDE}\n{WITH_CHART}")) + CHART), "charts", 200)?;
    for (step, cost) in [("apply", root.apply()?), ("plan", root.plan(runs)?)] {
        println!("{step}, a chart in 200 namespaces: {cost}, {:.1?} of CPU", cost.cpu);
    }
    Ok(())
}
