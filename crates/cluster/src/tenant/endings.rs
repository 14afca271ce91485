//! Warns in every plan of the exceptions whose end will strand a workload.

use tenancy_core::impact::{self, Impact};
use tenancy_core::model::Tenant;
use tenancy_core::time::Timestamp;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::Mode;

/// Warns of what the planned `tenant` lets through for less than another week.
pub async fn warn_of_endings(cluster: &Cluster, tenant: &Tenant) -> Result<()> {
    let reader = cluster.store.reader(Mode::Plan);
    let source = cluster.moves.consents().over(&reader, tenant).await?;
    let findings = Box::pin(impact::endings_of_tenant(&source, tenant, Timestamp::now())).await?;
    let mut impact = Impact::new(format!("Tenant {}", tenant.name), findings);
    impact.accept(&cluster.warnings().accepted);
    cluster.warnings().extend(impact.warning());
    Ok(())
}
