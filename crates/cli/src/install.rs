//! `tenancy install` and `tenancy uninstall`: what all tenants of a cluster share.

use std::process::ExitCode;

use anyhow::Result;
use tenancy_cluster::store::install::{self, Installed};
use tenancy_cluster::tenant;
use tenancy_core::revision::REVISION;
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::print;

/// Create, repair or upgrade the CRDs, policies, roles and tenancy-system
#[derive(clap::Args)]
#[command(after_help = "Any apply that changes something does this too. It changes no tenant.

Example:
  tenancy install --context staging")]
pub struct Install {
    #[command(flatten)]
    connect: Connect,
}

impl Install {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        print(&match install::install(&cluster.store).await?? {
            Installed::New => format!("Installed revision {REVISION}.\n"),
            Installed::Upgraded { from } => {
                format!("Upgraded from revision {from} to {REVISION}.\n")
            }
            Installed::Repaired => format!("Repaired revision {REVISION}.\n"),
            Installed::Unchanged => format!("Revision {REVISION} is installed already.\n"),
            Installed::Newer { revision } => format!(
                "Left revision {revision} as it is, because this release has only {REVISION}.\n"
            ),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Remove the CRDs, policies, roles and tenancy-system, once no record is left
#[derive(clap::Args)]
#[command(after_help = "The next apply installs them again.

Example:
  tenancy uninstall --context staging")]
pub struct Uninstall {
    #[command(flatten)]
    connect: Connect,
}

impl Uninstall {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let released = tenant::released(cluster.store.fresh()).await?;
        let released = words::list(released.keys());
        install::uninstall(&cluster.store).await??;
        if !released.is_empty() {
            cluster.warnings().add(
                "Released namespaces stay",
                format!("{released} keep their quota and isolation, but no guardrails."),
            );
        }
        print("Uninstalled.\n")?;
        Ok(ExitCode::SUCCESS)
    }
}
