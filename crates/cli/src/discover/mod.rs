//! `tenancy discover`: the HCL or the team files for the namespaces that a cluster has already.

mod files;
mod resources;
mod root;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tenancy_cluster::inspect;
use tenancy_core::model::{IntegrationConfig, Spec, Tenant};
use tenancy_core::object::Kind;
use tenancy_core::report::discover::{Conventions, Inventory, TeamKey};
use tenancy_core::words;

use self::root::Root;
use crate::connect::Connect;

const EXAMPLES: &str = "\
It only reads the cluster. What it cannot express stays in place, and is listed on standard error.
Exit status: 0 if the HCL is valid, 1 if it needs the fixes that are reported.

Examples:
  tenancy discover --by-label team --environment-label env --out platform/
  tenancy discover --by-label team > tenants.tf
  tenancy discover --by-annotation example.org/owner clusters/prod/ > tenants.tf";

/// Print tenants that adopt existing namespaces, and keep them as they are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("team_key").required(true))]
pub struct Discover {
    /// Read these YAML or JSON files and folders in place of the cluster; - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Make one tenant for each value of this label of namespaces
    #[arg(long, value_name = "KEY", group = "team_key")]
    by_label: Option<String>,
    /// Make one tenant for each value of this annotation
    #[arg(long, value_name = "KEY", group = "team_key")]
    by_annotation: Option<String>,
    /// Put each namespace into the environment that this label names
    #[arg(long, value_name = "KEY")]
    environment_label: Option<String>,
    /// Put each tenant into the workspace that this label of its namespaces names
    #[arg(long, value_name = "KEY")]
    workspace_label: Option<String>,
    /// Have the tenants set this label from now on; repeatable
    #[arg(long, value_name = "KEY")]
    keep_label: Vec<String>,
    /// Write a root module with one file for each team into this folder. It overwrites nothing
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

impl Discover {
    pub async fn run(self) -> Result<ExitCode> {
        let key =
            self.by_label.as_ref().or(self.by_annotation.as_ref()).cloned().unwrap_or_default();
        let team_key = if self.by_label.is_some() { TeamKey::Label } else { TeamKey::Annotation };
        let conventions = Conventions {
            team_key: team_key(key.clone()),
            environment_label: self.environment_label.clone(),
            workspace_label: self.workspace_label.clone(),
            kept_labels: self.keep_label.iter().cloned().collect(),
        };
        let inventory = if self.paths.is_empty() {
            self.read_cluster().await?
        } else {
            files::read(&self.paths, &conventions.team_key)?
        };
        let labels =
            self.environment_label.iter().chain(&self.workspace_label).chain(&self.keep_label);
        for label in labels {
            ensure!(
                inventory.has_label(label),
                "no namespace has the label {label}; check its spelling"
            );
        }
        let discovery = inventory.discover(&conventions);
        for note in &discovery.left_in_place {
            eprintln!("left in place: {}", note.replace(char::is_control, " "));
        }
        ensure!(!discovery.tenants.is_empty(), "no namespace that a tenant could adopt has {key}");
        if self.out.is_none() {
            crate::output::print(&resources::all(&discovery))?;
        }
        eprintln!(
            "Found {} and {}.",
            words::count(discovery.tenants.len(), "tenant"),
            words::count(discovery.quotas.len(), "quota")
        );
        let mut is_valid = true;
        for tenant in &discovery.tenants {
            if let Err(problems) = Tenant::read(tenant) {
                eprintln!("error: tenant {}: {problems}", tenant["name"]);
                is_valid = false;
            }
        }
        if let Some(folder) = &self.out {
            Root::new(discovery)?.write(folder)?;
        }
        Ok(u8::from(!is_valid).into())
    }

    async fn read_cluster(&self) -> Result<Inventory> {
        let cluster = self.connect.open()?;
        let reader = cluster.store.fresh();
        if !reader.records(&IntegrationConfig::KIND).await?.is_empty() {
            eprintln!(
                "note: the HCL is for the defaults, and this cluster has an integration config; see what the plan warns of"
            );
        }
        let progress = |kind: &Kind, count| eprintln!("Read {count} {}.", kind.plural);
        Ok(inspect::inventory(cluster.client(), progress).await?)
    }
}
