//! Puts a tenant's namespaces to sleep and wakes them, as [`sleep`] decides.

use std::collections::BTreeMap;

use futures::future::join_all;
use tenancy_core::assess::ownership;
use tenancy_core::diff::sleep::{self, ByHand, Sleeper, Transitions};
use tenancy_core::hibernation::{self, CONTROLLERS};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::{Record, SleepOverride};
use tenancy_core::refusal::Outcome;
use tenancy_core::source::Source;
use tenancy_core::time::Timestamp;
use tenancy_core::words;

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
    /// A line for each namespace in which anything was done.
    pub done: BTreeMap<String, String>,
    pub woken: Vec<String>,
    /// The pods that have to be gone before more can be done.
    awaited: Vec<Object>,
    /// What `tenancy sleep` and `tenancy wake` have set, as far as it still holds.
    pub overrides: Vec<SleepOverride>,
    /// When a namespace next falls asleep or wakes.
    pub next_change: Option<Timestamp>,
}

impl Hibernated {
    /// Whether a StatefulSet is still stopping, one pod after the other.
    pub(super) fn is_unfinished(&self) -> bool {
        !self.awaited.is_empty()
    }
}

/// Does what can be done now to bring each namespace of `tenant` into the state that is due. A tenant that
/// is gone, or is being created or destroyed, is left alone.
pub(super) async fn take_step(store: &Store, tenant: &str) -> Result<Outcome<Hibernated>> {
    let id = Tenant::KIND.named(tenant);
    let attempt = async || match store.fresh().record(&id).await? {
        Some(record) if record.status.phase.is_live() => {
            hibernate_locked(store, record, None).await
        }
        _ => Ok(Ok(Hibernated::default())),
    };
    store.run_locked(&id, attempt).await
}

/// Puts namespaces of `tenant` to sleep or wakes them `by_hand`, and waits for their StatefulSets.
pub async fn hibernate(
    store: &Store,
    tenant: &str,
    by_hand: ByHand<'_>,
) -> Result<Outcome<Hibernated>> {
    let (id, reader) = (Tenant::KIND.named(tenant), store.fresh());
    // Without a record there may be no install, and so no place for the lock.
    or_refuse!(reader.existing(&id).await?);
    let step = async |by_hand| {
        let attempt = async || {
            hibernate_locked(store, or_refuse!(reader.existing(&id).await?), by_hand).await
        };
        store.run_locked(&id, attempt).await
    };
    let mut whole = or_refuse!(step(Some(by_hand)).await?);
    // A StatefulSet can take minutes to stop, so the lock is free while each of its pods ends.
    while whole.is_unfinished() {
        until_any_is_gone(&store.client, &whole.awaited).await?;
        let mut next = or_refuse!(step(None).await?);
        whole.done.append(&mut next.done);
        whole.woken.append(&mut next.woken);
        whole = Hibernated { done: whole.done, woken: whole.woken, ..next };
    }
    Ok(Ok(whole))
}

async fn until_any_is_gone(client: &Client, pods: &[Object]) -> Result<()> {
    let mut wait = client.wait();
    loop {
        for pod in pods {
            let live = client.get(&pod.id).await?.filter(|it| it.uid() == pod.uid());
            if live.is_none_or(|it| {
                has_finished(&it) || hibernation::is_overdue(&it, Timestamp::now())
            }) {
                return Ok(());
            }
        }
        let names = words::list(pods.iter().map(|it| &it.id));
        wait.pause(format!("a StatefulSet stops in order, and {names} has not ended")).await?;
    }
}

async fn hibernate_locked(
    store: &Store,
    record: Record,
    by_hand: Option<ByHand<'_>>,
) -> Result<Outcome<Hibernated>> {
    let query = Query::all(&Kind::RESOURCE_QUOTA).of_tenant(record.name());
    let reader = store.fresh();
    let (held, quotas) = tokio::try_join!(
        ownership::held(&reader, record.name(), &record.status),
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

    let overrides = edit.record.status.sleep_overrides;
    let mut round = Hibernated { overrides, next_change, ..Hibernated::default() };
    for (sleeper, result) in sleepers.iter().zip(slept) {
        let (line, awaited) = or_refuse!(result?);
        round.done.extend(line.map(|line| (sleeper.name.to_string(), line)));
        round.awaited.extend(awaited);
    }
    round.woken.extend(wakes.changes().filter_map(|change| change.action.id().namespace.clone()));
    round.done.extend(round.woken.iter().map(|name| (name.clone(), format!("{name} is awake"))));
    Ok(Ok(round))
}

/// Returns a line on what it has done, unless the namespace was asleep already, and the pods that
/// others wait for.
async fn put_to_sleep(
    store: &Store,
    sleeper: &Sleeper<'_>,
) -> Result<Outcome<(Option<String>, Vec<Object>)>> {
    let (client, reader, name) = (&store.client, store.fresh(), &sleeper.name);
    // These reads come first: a caller without the rights must not leave pods irreplaceable.
    let pods = unfinished_pods(client, name).await?;
    let (mut workloads, mut stranded) = (Vec::new(), Vec::new());
    if pods.iter().any(hibernation::comes_back) {
        workloads = reader.list_kinds(&CONTROLLERS, name).await?;
        let running = pods.into_iter().filter(|it| !it.is_terminating()).collect();
        stranded = Box::pin(inspect::stranded(reader, sleeper, workloads.clone(), running)).await?;
    }

    or_refuse!(execute_or_fail(store, &sleeper.stop_pods).await?);
    if !sleeper.quota.is_some_and(hibernation::is_in_force) {
        until_in_force(client, &hibernation::quota_id(name)).await?;
    }

    let mut has_acted = sleeper.quota.is_none();
    let (mut staying, mut awaited) = (String::new(), Vec::new());
    // The second round is for a pod that an API server with a slow cache has still admitted.
    for _ in 0..2 {
        workloads.retain(|it| it.id.kind != Kind::JOB);
        match reader.list_kinds(&[Kind::JOB], name).await {
            Err(error) if error.is_forbidden() => {
                store
                    .warnings
                    .add("Jobs with a deadline may fail in their sleep", error.to_string());
            }
            jobs => workloads.extend(jobs?),
        }
        let pods = unfinished_pods(client, name).await?;
        let deletions = sleep::pod_deletions(&pods, &workloads, &stranded, Timestamp::now());
        (staying, awaited) = (words::list(deletions.staying), deletions.awaited);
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
    Ok(Ok((has_acted.then_some(line), awaited)))
}

async fn until_in_force(client: &Client, quota: &ObjectId) -> Result<()> {
    let mut wait = client.wait();
    while client.get(quota).await?.is_some_and(|it| !hibernation::is_in_force(&it)) {
        wait.pause(format!("{quota} is not in force yet")).await?;
    }
    tokio::time::sleep(CACHE_DELAY).await;
    Ok(())
}

async fn unfinished_pods(client: &Client, namespace: &str) -> Result<Vec<Object>> {
    let mut pods = client.list(&Query::all(&Kind::POD).within(namespace)).await?;
    pods.retain(|pod| !has_finished(pod));
    Ok(pods)
}
