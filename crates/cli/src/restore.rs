//! `tenancy restore`: the one step that follows a restore from backup.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tenancy_cluster::store::former_clusters;
use tenancy_cluster::tenant;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::TenantName;
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::print;

const EXAMPLES: &str = "\
It goes by each namespace's labels, so look at `tenancy status` first. It changes no access: the
next apply of each tenant does that.

Examples:
  tenancy restore
  tenancy restore payments search
  tenancy restore --from-cluster 0b7c4b2e-5f0d-4c55-9a58-2f3c1d6e8a90";

/// Give tenants back the namespaces that a restore from backup has made again
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Restore {
    /// Only these tenants [default: all]
    #[arg(value_name = "TENANT")]
    tenants: Vec<TenantName>,
    /// The `cluster_id` of the cluster that this one was rebuilt from. Its states then work here
    #[arg(long, value_name = "ID", value_parser = cluster_id)]
    from_cluster: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

impl Restore {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let store = &cluster.store;
        if let Some(former) = &self.from_cluster {
            former_clusters::add(store, former).await??;
            print(&format!("States of the cluster {former} now work with this one.\n"))?;
        }
        let mut tenants = BTreeSet::from_iter(self.tenants);
        if tenants.is_empty() {
            let records = store.fresh().records(&Tenant::KIND).await?;
            let found = tenant::unrecorded(store.fresh(), &records, None).await?.namespaces;
            tenants.extend(found.values().filter_map(|tenant| tenant.parse().ok()));
        }
        if tenants.is_empty() {
            print("Every namespace of a tenant is in its record already.\n")?;
        }
        let mut status = ExitCode::SUCCESS;
        for tenant in &tenants {
            match tenant::restore(store, tenant).await? {
                Ok(names) if names.is_empty() => {
                    print(&format!("{tenant}: nothing to take back\n"))?;
                }
                Ok(names) => print(&format!("{tenant}: {}\n", words::join(names, ", ")))?,
                Err(refusals) => {
                    eprintln!("error: {refusals}");
                    status = ExitCode::from(crate::UNUSABLE);
                }
            }
        }
        Ok(status)
    }
}

fn cluster_id(text: &str) -> Result<String> {
    let is_uid =
        text.len() == 36 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    ensure!(
        is_uid,
        "it is not a UID; copy it from the error of a plan, or from `cluster_id` in a state"
    );
    Ok(text.to_owned())
}
