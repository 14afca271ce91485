//! What `tenancy wake` does once the namespaces are awake: it sees to it that their pods return.

use std::collections::BTreeMap;
use std::time::Duration;

use tenancy_core::diff::sleep;
use tenancy_core::hibernation::CONTROLLERS;
use tenancy_core::object::Kind;
use tenancy_core::pool;
use tokio::time::Instant;

use super::pools::PoolIndex;
use super::rebalance;
use crate::client::Query;
use crate::error::Result;
use crate::store::Store;
use crate::tasks::all;

/// A controller that has room makes its pods well within this.
const RETURN_TIMEOUT: Duration = Duration::from_secs(5);

/// Waits for the pods of these `namespaces` of `tenant`, and gets them room from its pools. Returns the
/// workloads that still lack pods, for each namespace that has any.
pub async fn not_back(
    store: &Store,
    tenant: &str,
    namespaces: &[String],
) -> Result<BTreeMap<String, Vec<String>>> {
    let mut lacking = read(store, namespaces).await?;
    if lacking.is_empty() {
        return Ok(lacking);
    }
    let quotas = store.client.list(&Query::all(&Kind::RESOURCE_QUOTA).of_tenant(tenant)).await?;
    if quotas.iter().any(pool::is_pooled) {
        let pools = PoolIndex::read(store).await?;
        let moved =
            Box::pin(rebalance::follow_use(store, tenant, || pools.demands_of(tenant))).await?;
        if let Err(refusals) = moved {
            store.warnings.add("The pools have not moved", refusals.to_string());
        }
    }
    let (mut wait, started) = (store.client.wait(), Instant::now());
    while !lacking.is_empty() && started.elapsed() < RETURN_TIMEOUT {
        wait.pause("some workloads lack pods".into()).await?;
        lacking = read(store, &lacking.into_keys().collect::<Vec<_>>()).await?;
    }
    Ok(lacking)
}

async fn read(store: &Store, namespaces: &[String]) -> Result<BTreeMap<String, Vec<String>>> {
    let read = async |name: &String| {
        let lacking = sleep::not_back(&store.fresh().list_kinds(&CONTROLLERS, name).await?);
        Ok((!lacking.is_empty()).then(|| (name.clone(), lacking)))
    };
    Ok(all(namespaces.iter().map(read).collect::<Vec<_>>()).await?.into_iter().flatten().collect())
}
