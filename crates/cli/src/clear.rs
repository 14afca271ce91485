//! `tenancy clear`: removing what no state looks after.

use std::process::ExitCode;

use anyhow::{Result, bail};
use tenancy_cluster::{Cluster, policy, shared, tenant};
use tenancy_core::model::{IntegrationConfig, Quota, Template, TemplateInstance, Workspace};
use tenancy_core::names::NamespaceName;

use crate::connect::Connect;
use crate::output::print;

const EXAMPLES: &str = "\
`tenancy status` lists what can be cleared.

Examples:
  tenancy clear namespace payments-qa --purge
  tenancy clear record Tenant/payments";

/// Clear a released namespace or an unfinished record
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Clear {
    #[command(subcommand)]
    what: Target,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Target {
    /// Take the quota, isolation, guardrails and members' access off a namespace that is released,
    /// or that no record holds. Tenants then treat it as one of the platform's
    Namespace {
        /// A namespace that `tenancy status` lists as released, or as in no record
        name: NamespaceName,
        /// Delete a released one instead, with all that it holds
        #[arg(long)]
        purge: bool,
    },
    /// Remove a record whose create or destroy never finished. A tenant's namespaces are released
    Record {
        /// A record that `tenancy status` lists as unfinished, such as Tenant/payments
        #[arg(value_name = "KIND/NAME")]
        id: String,
    },
}

impl Clear {
    pub async fn run(self) -> Result<ExitCode> {
        let session = self.connect.open()?;
        session.writing(Box::pin(self.clear(&session))).await
    }

    async fn clear(&self, cluster: &Cluster) -> Result<ExitCode> {
        match &self.what {
            Target::Namespace { name, purge: true } => {
                tenant::purge_released(&cluster.store, name).await??;
                return print(&format!("Deleted {name}.\n")).map(|()| ExitCode::SUCCESS);
            }
            Target::Namespace { name, purge: false } => {
                tenant::clear_namespace(&cluster.store, name).await??;
            }
            Target::Record { id } => match id.to_lowercase().split_once('/') {
                Some(("tenant", name)) => tenant::clear_record(&cluster.store, name).await??,
                Some(("policy", name)) => policy::clear_record(&cluster.store, name).await??,
                Some(("quota", name)) => shared::clear_record::<Quota>(cluster, name).await??,
                Some(("workspace", name)) => {
                    shared::clear_record::<Workspace>(cluster, name).await??;
                }
                Some(("integrationconfig", name)) => {
                    shared::clear_record::<IntegrationConfig>(cluster, name).await??;
                }
                Some(("template", name)) => {
                    shared::clear_record::<Template>(cluster, name).await??;
                }
                Some(("templateinstance", name)) => {
                    shared::clear_record::<TemplateInstance>(cluster, name).await??;
                }
                _ => bail!(
                    "{id:?} is not a record; name it as `tenancy status` does, such as \
                     Tenant/payments"
                ),
            },
        }
        print("Cleared.\n")?;
        Ok(ExitCode::SUCCESS)
    }
}
