//! Puts a tenant's namespaces to sleep and wakes them, as [`sleep`] decides.

use futures::future::join_all;
use tenancy_core::assess::ownership;
use tenancy_core::diff::sleep::{self, ByHand, Sleeper, Transitions};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::SleepOverride;
use tenancy_core::refusal::Outcome;
use tenancy_core::source::Source;
use tenancy_core::time::Timestamp;
use tenancy_core::{hibernation, words};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::inspect::{self, has_finished};
use crate::or_refuse;
use crate::store::{RecordEdit, Store};
use crate::tenant::execute_or_fail;
use crate::tenant::quota_watch::CACHE_DELAY;

/// What [`hibernate`] has done.
#[derive(Debug, Default)]
pub struct Hibernated {
    /// One line for each namespace in which anything was done.
    pub done: Vec<String>,
    /// What `tenancy sleep` and `tenancy wake` have set, as far as it still holds.
    pub overrides: Vec<SleepOverride>,
    /// When a namespace next falls asleep or wakes.
    pub next_change: Option<Timestamp>,
}

/// Brings each namespace of `tenant` into the state that is due now, after noting `by_hand`.
pub async fn hibernate(
    store: &Store,
    tenant: &str,
    by_hand: Option<ByHand<'_>>,
) -> Result<Outcome<Hibernated>> {
    let id = Tenant::KIND.named(tenant);
    // Without a record there may be no install, and so no place for the lock.
    or_refuse!(store.fresh().existing(&id).await?);
    store.retry_locked(&id, || hibernate_locked(store, &id, by_hand)).await
}

async fn hibernate_locked(
    store: &Store,
    id: &ObjectId,
    by_hand: Option<ByHand<'_>>,
) -> Result<Outcome<Hibernated>> {
    let record = or_refuse!(store.fresh().existing(id).await?);
    let query = Query::all(&Kind::RESOURCE_QUOTA).of_tenant(&id.name);
    let reader = store.fresh();
    let (held, quotas) = tokio::try_join!(
        ownership::held(&reader, &id.name, &record.status),
        store.client.list(&query)
    )?;
    let Transitions { wakes, sleepers, next_change } =
        or_refuse!(sleep::transitions(&record, by_hand, &held, &quotas, Timestamp::now()));

    let mut edit = RecordEdit::from_stored(record);
    edit.record.status = wakes.status_before.clone();
    edit.save(store).await?;
    let sleeps: Vec<_> = sleepers.iter().map(|it| put_to_sleep(store, it)).collect();
    let (slept, woken) = tokio::join!(join_all(sleeps), Box::pin(execute_or_fail(store, &wakes)));
    edit.record.status = or_refuse!(woken?);
    let asleep = sleepers.iter().zip(&slept).filter(|(_, result)| matches!(result, Ok(Ok(_))));
    edit.record.status.asleep.extend(asleep.map(|(it, _)| it.name.clone()));
    edit.save(store).await?;

    let mut done = Vec::new();
    for result in slept {
        done.extend(or_refuse!(result?));
    }
    let awake = wakes.changes().filter_map(|change| change.action.id().namespace.as_ref());
    done.extend(awake.map(|name| format!("{name} is awake")));
    Ok(Ok(Hibernated { done, overrides: edit.record.status.sleep_overrides, next_change }))
}

/// Returns a line on what it has done, unless the namespace was asleep already.
async fn put_to_sleep(store: &Store, sleeper: &Sleeper<'_>) -> Result<Outcome<Option<String>>> {
    let (client, name) = (&store.client, &sleeper.name);
    // These reads come first: a caller without the rights must not leave pods irreplaceable.
    let pods = running_pods(client, name).await?;
    let stranded = if pods.iter().any(hibernation::comes_back) {
        Box::pin(inspect::stranded(store.fresh(), sleeper.namespace, pods)).await?
    } else {
        Vec::new()
    };

    or_refuse!(execute_or_fail(store, &sleeper.stop_pods).await?);
    if !sleeper.quota.is_some_and(hibernation::is_in_force) {
        until_in_force(client, &hibernation::quota_id(name)).await?;
    }

    let mut has_acted = sleeper.quota.is_none();
    let mut staying = String::new();
    // The second round is for a pod that an API server with a slow cache has still admitted.
    for _ in 0..2 {
        let deletions = sleep::pod_deletions(running_pods(client, name).await?, &stranded);
        staying = words::list(deletions.staying);
        if deletions.changes.steps.is_empty() {
            break;
        }
        has_acted = true;
        or_refuse!(execute_or_fail(store, &deletions.changes).await?);
        tokio::time::sleep(CACHE_DELAY).await;
    }
    let line = if staying.is_empty() {
        format!("{name} is asleep")
    } else {
        format!("{name} is asleep, but for pods that would not come back whole: {staying}")
    };
    Ok(Ok(has_acted.then_some(line)))
}

async fn until_in_force(client: &Client, quota: &ObjectId) -> Result<()> {
    let mut wait = client.wait();
    while client.get(quota).await?.is_some_and(|it| !hibernation::is_in_force(&it)) {
        wait.pause(format!("{quota} is not in force yet")).await?;
    }
    tokio::time::sleep(CACHE_DELAY).await;
    Ok(())
}

async fn running_pods(client: &Client, namespace: &str) -> Result<Vec<Object>> {
    let mut pods = client.list(&Query::all(&Kind::POD).within(namespace)).await?;
    pods.retain(|pod| !pod.is_terminating() && !has_finished(pod));
    Ok(pods)
}
