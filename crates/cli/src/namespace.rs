//! `tenancy namespace`: self-service namespaces, for an owner's own credentials.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tenancy_cluster::self_service::{self, Deleted};
use tenancy_core::names::{LabelValue, MetadataKey, NamespaceName, TenantName};
use tenancy_core::time::Deadline;
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::print;

const EXAMPLES: &str = "\
Both can be run again. `create` then starts the namespace's ttl afresh, and `delete` does nothing.

Examples:
  kubectl apply -n \"$(tenancy namespace create pr-42 --label pull-request=42)\" -f app.yaml
  tenancy namespace delete pr-42";

/// Create or delete a self-service namespace, as an owner of its tenant
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Namespace {
    #[command(subcommand)]
    action: Action,
    /// The tenant, if you own several
    #[arg(long, global = true)]
    tenant: Option<TenantName>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create or renew it, wait until it can be used, and print its full name
    Create {
        /// With or without the tenant's prefix
        name: NamespaceName,
        /// A label from the tenant's `allowed_labels`; repeatable
        #[arg(long = "label", short, value_name = "KEY=VALUE", value_parser = label)]
        labels: Vec<(String, String)>,
    },
    /// Delete it, with all that it holds
    Delete {
        /// With or without the tenant's prefix
        name: NamespaceName,
    },
}

impl Namespace {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let store = &cluster.store;
        let tenants = match &self.tenant {
            Some(tenant) => vec![tenant.to_string()],
            None => self_service::owned_tenants(cluster.client()).await?,
        };
        match self.action {
            Action::Create { name, labels } => {
                let (tenant, name) = in_tenant(&name, &tenants)?;
                let namespace =
                    self_service::create(store, tenant, &name, &labels.into_iter().collect())
                        .await??;
                if let Some(deadline) = Deadline::from_annotation(&namespace) {
                    eprintln!("note: it will be deleted at {deadline}");
                }
                print(&format!("{name}\n"))?;
            }
            Action::Delete { name } => {
                // An administrator owns no tenant, and gives the full name.
                let found =
                    (!tenants.is_empty()).then(|| in_tenant(&name, &tenants)).transpose()?;
                let (tenant, name) =
                    found.map_or((None, name), |(tenant, name)| (Some(tenant), name));
                print(&match self_service::delete(store, tenant, &name).await?? {
                    Deleted::Now => format!("Kubernetes is deleting {name}.\n"),
                    Deleted::OutOfSight => format!("You have no preview named {name}.\n"),
                    Deleted::Before => format!("There is no namespace {name}.\n"),
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The tenant among `tenants` that `name` is meant for, and the name with that tenant's prefix.
fn in_tenant<'a>(name: &NamespaceName, tenants: &'a [String]) -> Result<(&'a str, NamespaceName)> {
    let prefixing = tenants.iter().filter(|tenant| name.starts_with(&format!("{tenant}-")));
    match (prefixing.max_by_key(|tenant| tenant.len()), tenants) {
        (Some(tenant), _) => Ok((tenant, name.clone())),
        (None, [only]) => Ok((only, format!("{only}-{name}").parse()?)),
        (None, []) => bail!(
            "you are not an owner of a tenant that has self-service; if you act for the platform, \
             name the tenant with --tenant"
        ),
        (None, _) => {
            bail!("you own the tenants {}; choose one with --tenant", words::list(tenants))
        }
    }
}

fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.parse::<MetadataKey>()?.to_string(), value.parse::<LabelValue>()?.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tenant_is_told_by_the_prefix_or_by_being_the_only_one() {
        let found = |name: &str, tenants: &[&str]| {
            let tenants: Vec<_> = tenants.iter().map(ToString::to_string).collect();
            in_tenant(&name.parse().unwrap(), &tenants)
                .map_or_else(|it| it.to_string(), |(tenant, name)| format!("{name} of {tenant}"))
        };
        assert_eq!(found("pr-1", &["pay"]), "pay-pr-1 of pay");
        assert_eq!(found("payroll", &["pay"]), "pay-payroll of pay");
        assert_eq!(found("pay-eu-pr-1", &["pay", "pay-eu"]), "pay-eu-pr-1 of pay-eu");
        assert_eq!(
            found("pr-1", &["a", "b"]),
            "you own the tenants a, b; choose one with --tenant"
        );
        assert!(found("pr-1", &[]).starts_with("you are not an owner"));
        assert!(found(&"x".repeat(62), &["pay"]).contains("the most is 63"));
    }
}
