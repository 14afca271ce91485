//! Ends a tenant: access first, then its namespaces, and its record last.

use tenancy_core::model::Tenant;
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::{Phase, Record, Status};
use tenancy_core::render;

use super::deed::Deed;
use super::{access, claim, remove};
use crate::cluster::{Cluster, all};
use crate::error::Result;
use crate::view::View;
use crate::{standard, templates};

/// Releases the tenant's namespaces, or purges those that `deed` lists and says to.
///
/// `tenant` is what the state says of it, for the case that its record is missing.
pub async fn destroy(cluster: &Cluster, tenant: &Tenant, deed: &Deed) -> Result<()> {
    cluster.ensure_installed().await?;
    let id = deed.record_id();
    let attempt = async || {
        let stored = cluster.fresh().record(&id).await?;
        let mut record = stored.clone().unwrap_or_else(|| Record::new(id.clone()));
        record.ensure_not_newer()?;
        deed.restore(&mut record.status);
        record.status.members.extend(tenant.members());
        record.status.inventory.extend(render::class_access(tenant).into_iter().map(|it| it.id));
        let held = held(cluster.fresh(), &tenant.name, &record.status).await?;
        let (purged, released): (Vec<_>, Vec<_>) =
            held.iter().partition(|it| deed.purge_on_delete && deed.lists(it));

        // From here on, a change of a quota or a template passes this tenant by.
        record.status.phase = Phase::Deleting;
        let record = cluster.store(record, stored.as_ref()).await?;
        let standing: Vec<_> = held.iter().filter(|it| !it.is_terminating()).collect();
        all(standing.into_iter().map(|it| access::revoke_all(cluster, it, &record.status.members)))
            .await?;
        access::revoke_cluster_wide(cluster, &record.status.inventory).await?;
        templates::prune_outside(cluster, &tenant.name, &record.status, deed.purge_on_delete)
            .await?;
        all(released.into_iter().map(|it| remove::release(cluster, it))).await?;
        remove::purge(cluster, &purged).await?;
        cluster.delete_record(&record).await
    };
    cluster.persist(|| cluster.locked(&id, attempt)).await?;
    standard::collect_retired(cluster).await
}

/// The live namespaces that `status` proves to be those of `tenant`.
pub(super) async fn held(view: View<'_>, tenant: &str, status: &Status) -> Result<Vec<Object>> {
    let reads = status.namespaces.iter().map(async |(name, holding)| {
        let Some(namespace) = view.get(&Kind::NAMESPACE.named(name)).await? else {
            return Ok(None);
        };
        Ok(claim::holds(view, tenant, Some(holding), &namespace).await?.then_some(namespace))
    });
    Ok(all(reads.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
}
