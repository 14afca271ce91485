//! Moves the unused part of a tenant's pools to where it is needed.

use tenancy_core::keys;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::pool::{Demand, LiveQuotas, Pool, Shares};
use tenancy_core::record::Record;
use tenancy_core::resolve::resolve;
use tenancy_core::time::Timestamp;
use tenancy_core::words;
use tokio::time::Instant;

use crate::error::Result;
use crate::store::{Store, lock, shared_records};
use crate::tasks::all;
use crate::tenant::quota_watch::{CACHE_DELAY, QuotaWatch, REST_TIMEOUT};
use crate::tenant::shares::{self, OnConflict};

/// What a look at a tenant's pools has come to.
#[derive(Debug, Default)]
pub(crate) struct Rebalanced {
    /// One line for each pool whose shares have moved.
    pub moves: Vec<String>,
    /// Whether some pool is not as its configuration has it, which takes a repair.
    pub has_drift: bool,
}

/// Rebalances the pools of `tenant`. `demands` gives what waits in its namespaces at the time.
pub(crate) async fn rebalance(
    store: &Store,
    tenant: &str,
    demands: impl Fn() -> Vec<Demand>,
) -> Result<Rebalanced> {
    let client = &store.client;
    let mut watch = QuotaWatch::new(client, tenant);
    let (pools, quotas) = tokio::try_join!(pools_of(store, tenant), watch.read())?;
    let live = LiveQuotas::among(&quotas);
    let has_drift = pools.iter().any(|pool| !pool.is_settled(&live));
    // What has room starts now, and not at some moment during the move.
    retry_replica_sets(store, &pools, &live, &demands()).await;
    if pools.iter().all(|pool| targets(pool, &live, &demands()).is_none()) {
        return Ok(Rebalanced { moves: Vec::new(), has_drift });
    }
    until_quiet(&mut watch, &pools, &demands).await?;
    let id = Tenant::KIND.named(tenant);
    let moves =
        lock::hold(client, &id, || rebalance_locked(store, tenant, watch.clone(), &demands))
            .await?;
    // Admission reads quotas from a cache, and would refuse a retry by the old shares.
    tokio::time::sleep(CACHE_DELAY).await;
    let quotas = watch.read().await?;
    retry_replica_sets(store, &pools, &LiveQuotas::among(&quotas), &demands()).await;
    Ok(Rebalanced { moves, has_drift })
}

async fn rebalance_locked(
    store: &Store,
    tenant: &str,
    mut watch: QuotaWatch<'_>,
    demands: &impl Fn() -> Vec<Demand>,
) -> Result<Vec<String>> {
    let client = &store.client;
    let (pools, quotas) = tokio::try_join!(pools_of(store, tenant), watch.read())?;
    let live = LiveQuotas::among(&quotas);
    let mut moves = Vec::new();
    for pool in &pools {
        let Some(targets) = targets(pool, &live, &demands()) else { continue };
        shares::move_to(client, &mut watch, pool, &targets, OnConflict::Stop).await?;
        let before = pool.shares(&live);
        let growing = targets.iter().filter(|(name, hard)| {
            hard.iter().any(|(resource, amount)| Some(amount) > before[*name].get(resource))
        });
        let names = words::list(growing.map(|(name, _)| name));
        moves.extend(
            (!names.is_empty()).then(|| format!("moved shares of {} to {names}", pool.quota)),
        );
    }
    Ok(moves)
}

fn targets(pool: &Pool, live: &LiveQuotas<'_>, demands: &[Demand]) -> Option<Shares> {
    pool.is_settled(live).then(|| pool.rebalanced(live, demands, Timestamp::now()))?
}

/// A failure is only a warning, because a controller tries again by itself in the end.
async fn retry_replica_sets(
    store: &Store,
    pools: &[Pool],
    live: &LiveQuotas<'_>,
    demands: &[Demand],
) {
    let waiting = pools.iter().flat_map(|pool| pool.to_retry(live, demands));
    let retries = waiting.map(|(id, version)| store.client.annotate(id, keys::RETRIED, version));
    if let Err(error) = all(retries.collect::<Vec<_>>()).await {
        store
            .warnings
            .add("A ReplicaSet that has room now may be slow to use it", error.to_string());
    }
}

/// The pools of `tenant` as its records have them. If those cannot be used there are none, and a
/// repair says why.
async fn pools_of(store: &Store, tenant: &str) -> Result<Vec<Pool>> {
    let reader = store.fresh();
    let record = reader.get(&Tenant::KIND.named(tenant)).await?.map(Record::salvage);
    let record = record.filter(|it| it.status.phase.is_live() && it.ensure_writable().is_ok());
    let Some((record, Ok(tenant))) = record.as_ref().map(|it| (it, it.spec::<Tenant>())) else {
        return Ok(Vec::new());
    };
    let Ok(shared) = shared_records::without_templates(&reader, &tenant, Some(record)).await?
    else {
        return Ok(Vec::new());
    };
    let held = &record.status.namespaces;
    let resolved = resolve(&tenant, &shared, held, Timestamp::now());
    Ok(if resolved.budget_refusals.is_empty() { Pool::all(&resolved, held) } else { Vec::new() })
}

/// Waits for a moment in which no namespace is starting anything, or is about to.
async fn until_quiet(
    watch: &mut QuotaWatch<'_>,
    pools: &[Pool],
    demands: &impl Fn() -> Vec<Demand>,
) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < REST_TIMEOUT {
        tokio::time::sleep(CACHE_DELAY).await;
        let quotas = watch.read().await?;
        let live = LiveQuotas::among(&quotas);
        let starts = |demand| pools.iter().any(|pool| pool.is_about_to_start(demand, &live));
        if watch.are_at_rest(&quotas) && !demands().iter().any(starts) {
            break;
        }
    }
    Ok(())
}
