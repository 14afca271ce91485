//! Moves the unused part of a tenant's pools to where it is needed, as [`rebalance`] decides.

use tenancy_core::admission::Leftovers;
use tenancy_core::assess::terminating;
use tenancy_core::budget::{Claim, WorkspaceBudget};
use tenancy_core::diff::{ChangeSet, rebalance};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::pool::{Demand, LiveQuotas, Pool};
use tenancy_core::record::Record;
use tenancy_core::refusal::Outcome;
use tenancy_core::resolve::resolve;
use tenancy_core::time::Timestamp;
use tokio::time::Instant;

use crate::error::Result;
use crate::or_refuse;
use crate::store::{Store, lock, shared_records};
use crate::tenant::quota_watch::{CACHE_DELAY, QuotaWatch, REST_TIMEOUT};
use crate::tenant::{execute_or_fail, execute_watched};

/// What [`follow_use`] has done and found.
#[derive(Debug, Default)]
pub struct Rebalanced {
    /// One line for each pool whose shares have moved.
    pub moves: Vec<String>,
    /// Whether some pool is not as its configuration has it, which takes a repair.
    pub has_drift: bool,
}

/// Rebalances the pools of `tenant`. `demands` returns what waits in its namespaces at the time.
pub async fn follow_use(
    store: &Store,
    tenant: &str,
    demands: impl Fn() -> Vec<Demand>,
) -> Result<Outcome<Rebalanced>> {
    let mut watch = QuotaWatch::new(&store.client, tenant);
    let (mut pools, quotas) = tokio::try_join!(pools_of(store, tenant), watch.read())?;
    set_leftovers_aside(store, tenant, &mut pools).await?;
    let live = LiveQuotas::among(&quotas);
    let has_drift = pools.iter().any(|pool| !pool.is_settled(&live));
    // What has room starts now, and not at some moment during the move.
    retry_pods(store, &rebalance::retries(&pools, &live, &demands())).await;
    if rebalance::moves(&pools, &live, &demands()).steps.is_empty() {
        return Ok(Ok(Rebalanced { moves: Vec::new(), has_drift }));
    }
    until_quiet(&mut watch, &pools, &demands).await?;
    let id = Tenant::KIND.named(tenant);
    let attempt = || move_locked(store, tenant, watch.clone(), &demands);
    let moves = or_refuse!(lock::hold(&store.client, &id, attempt).await?);
    // Admission reads quotas from a cache, and would refuse a retry by the old shares.
    tokio::time::sleep(CACHE_DELAY).await;
    let quotas = watch.read().await?;
    retry_pods(store, &rebalance::retries(&pools, &LiveQuotas::among(&quotas), &demands())).await;
    Ok(Ok(Rebalanced { moves, has_drift }))
}

async fn move_locked(
    store: &Store,
    tenant: &str,
    mut watch: QuotaWatch<'_>,
    demands: &impl Fn() -> Vec<Demand>,
) -> Result<Outcome<Vec<String>>> {
    let (mut pools, quotas) = tokio::try_join!(pools_of(store, tenant), watch.read())?;
    set_leftovers_aside(store, tenant, &mut pools).await?;
    let live = LiveQuotas::among(&quotas);
    let moves = rebalance::moves(&pools, &live, &demands());
    or_refuse!(execute_watched(store, &moves, &watch).await?);
    Ok(Ok(rebalance::describe(&moves, &live)))
}

/// Makes the `retries`. A failure is only a warning, because a controller tries again by itself in
/// the end.
async fn retry_pods(store: &Store, retries: &ChangeSet) {
    if let Err(error) = execute_or_fail(store, retries).await {
        let title = "A workload that has room now may be slow to use it";
        store.warnings.add(title, error.to_string());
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
    // The shares of a quota that the workspace's budget has not counted must not be handed out.
    let held = &record.status.namespaces;
    let workspace = shared.inherited.workspace.as_ref().filter(|it| !it.budget.is_empty());
    if let Some((workspace, claim)) = workspace.zip(Claim::new(&tenant, &shared, held))
        && !Box::pin(WorkspaceBudget::on_record(&reader, workspace)).await?.covers(&claim)
    {
        return Ok(Vec::new());
    }
    let resolved = resolve(&tenant, &shared, held, Timestamp::now());
    Ok(if resolved.budget_refusals.is_empty() { Pool::all(&resolved, held) } else { Vec::new() })
}

/// Call this after the quotas are read. A namespace whose quota had gone by then is being deleted.
async fn set_leftovers_aside(store: &Store, tenant: &str, pools: &mut [Pool]) -> Result<()> {
    let leftovers = terminating::leftovers(&store.fresh(), tenant).await?;
    for pool in pools {
        Leftovers::set_aside(&leftovers, pool);
    }
    Ok(())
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
