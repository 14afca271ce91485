//! `tenancy reconcile` without `--watch`: every job once, one after the other.

use std::collections::BTreeMap;

use super::pools::PoolIndex;
use super::rebalance::follow_use;
use super::repair::{self, Repair};
use super::sleepers::{self, Sleepers};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::tasks::a_few_at_a_time;
use crate::tenant;

/// What has come of each tenant for which there was anything to do.
type Repairs = BTreeMap<String, Result<Repair>>;

/// A tenant that fails does not hold up the others.
pub async fn once(cluster: &Cluster) -> Result<Repairs> {
    let store = &cluster.store;
    let mut repairs = Repairs::new();
    // If this fails, the repairs try the same, and fail for their tenants.
    let expired = tenant::expired_bindings(store).await.unwrap_or_default();
    let of_access = expired
        .into_iter()
        .map(|(name, repaired)| (name, Ok(Repair { repaired, ..Repair::default() })));
    merge(&mut repairs, of_access);

    merge(&mut repairs, repair::expire_previews(cluster).await?);

    let of_drift = repair::drifted(cluster).await?.into_iter().map(async |name| {
        let result = Box::pin(repair::repair(cluster, &name)).await;
        (name, result)
    });
    merge(&mut repairs, a_few_at_a_time(of_drift.collect()).await);

    let of_sleep = Sleepers::read(store).await?.tenants().into_iter().map(async |name| {
        let result = sleepers::follow_schedules(store, &name).await;
        (name, result.map(|(repair, _)| repair))
    });
    merge(&mut repairs, a_few_at_a_time(of_sleep.collect()).await);

    let pools = &PoolIndex::read(store).await?;
    let of_pools = pools.tenants().into_iter().map(async |name| {
        let result = Box::pin(follow_use(store, &name, || pools.demands_of(&name))).await;
        (name, result.map(|it| Repair { done: it.unwrap_or_default().moves, ..Repair::default() }))
    });
    merge(&mut repairs, a_few_at_a_time(of_pools.collect()).await);
    Ok(repairs)
}

/// Adds the `results` of one job. A tenant's first error stays.
fn merge(repairs: &mut Repairs, results: impl IntoIterator<Item = (String, Result<Repair>)>) {
    for (tenant, result) in results {
        if result.as_ref().is_ok_and(Repair::is_empty) {
            continue;
        }
        match (repairs.entry(tenant).or_insert_with(|| Ok(Repair::default())), result) {
            (Ok(so_far), Ok(repair)) => {
                so_far.repaired.extend(repair.repaired);
                so_far.left.extend(repair.left);
                so_far.done.extend(repair.done);
            }
            (so_far @ Ok(_), error) => *so_far = error,
            (Err(_), _) => {}
        }
    }
}
