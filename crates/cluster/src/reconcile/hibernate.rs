//! Puts a tenant's namespaces to sleep and wakes them, as its schedules and `tenancy sleep` say.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use tenancy_core::assess::ownership;
use tenancy_core::hibernation;
use tenancy_core::impact::Stranded;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::{EnvironmentName, NamespaceName};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::record::SleepOverride;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Source;
use tenancy_core::time::Timestamp;
use tenancy_core::{keys, words};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::inspect::{self, has_finished};
use crate::or_refuse;
use crate::store::{RecordEdit, Store};
use crate::tasks::all;
use crate::tenant::quota_watch::CACHE_DELAY;
use crate::tenant::sleep::wake;

/// What `tenancy sleep` or `tenancy wake` asks for.
#[derive(Clone, Copy)]
pub struct ByHand<'a> {
    pub asleep: bool,
    /// None for the whole tenant.
    pub environment: Option<&'a EnvironmentName>,
}

/// What has come of a look at a tenant's sleep.
#[derive(Debug, Default)]
pub struct Hibernated {
    /// One line for each namespace in which anything was done.
    pub done: Vec<String>,
    pub overrides: Vec<SleepOverride>,
    /// When to look again.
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
    or_refuse!(record.ensure_writable());
    if !record.status.phase.is_live() {
        return Ok(Err(Refusal::inapplicable(id, "is being created or destroyed").into()));
    }
    let tenant: Tenant = or_refuse!(record.spec());
    let mut edit = RecordEdit::of(record);
    let status = &mut edit.record.status;
    let now = Timestamp::now();
    hibernation::drop_lapsed(&tenant, status, now);
    if let Some(ByHand { asleep, environment }) = by_hand {
        let noted = hibernation::set_by_hand(&tenant, status, environment, asleep, now);
        or_refuse!(noted.map_err(|cause| Refusal::inapplicable(id, cause)));
    }

    let query = Query::all(&Kind::RESOURCE_QUOTA).of_tenant(&tenant.name);
    let reader = store.fresh();
    let (mut held, mut quotas) = tokio::try_join!(
        ownership::held(&reader, &tenant.name, status),
        store.client.list(&query)
    )?;
    // The label is asked for too, so that no edit of a record reaches other people's pods.
    held.retain(|it| it.label(keys::TENANT) == Some(&tenant.name) && !it.is_terminating());
    quotas.retain(|it| hibernation::is_quota(&it.id));
    let namespaces: BTreeMap<NamespaceName, _> =
        held.iter().filter_map(|it| Some((it.id.name.parse().ok()?, it))).collect();
    let held: BTreeSet<_> = namespaces.keys().cloned().collect();
    let quota_in = |name: &str| quotas.iter().find(|it| it.id.namespace.as_deref() == Some(name));
    let due = &hibernation::due_namespaces(&tenant, status, now) & &held;
    let is_marked = |name: &NamespaceName| status.asleep.contains(name) || quota_in(name).is_some();
    let waking: BTreeSet<_> = held.difference(&due).filter(|it| is_marked(it)).cloned().collect();

    // Once its quota is gone, only this tells that a namespace's pods have yet to be called back.
    status.asleep = &(&status.asleep & &due) | &waking;
    edit.save(store).await?;
    let sleeps =
        due.iter().map(|name| sleep(store, &tenant.name, namespaces[name], quota_in(name)));
    let wakes = waking.iter().map(|name| wake(store, name));
    // A namespace that cannot sleep must not keep another from waking.
    let (slept, woken) =
        tokio::join!(join_all(sleeps.collect::<Vec<_>>()), all(wakes.collect::<Vec<_>>()));
    woken?;
    let asleep = &mut edit.record.status.asleep;
    asleep.retain(|name| due.contains(name));
    asleep
        .extend(due.iter().zip(&slept).filter(|(_, it)| it.is_ok()).map(|(name, _)| name.clone()));
    edit.save(store).await?;
    let slept = slept.into_iter().collect::<Result<Vec<_>>>()?;

    let awake = waking.iter().map(|name| format!("{name} is awake"));
    let status = &edit.record.status;
    Ok(Ok(Hibernated {
        done: slept.into_iter().flatten().chain(awake).collect(),
        overrides: status.sleep_overrides.clone(),
        next_change: hibernation::next_change(&tenant, status, now),
    }))
}

/// Gives a line on what it has done, if anything. `quota` is the live one.
async fn sleep(
    store: &Store,
    tenant: &str,
    namespace: &Object,
    quota: Option<&Object>,
) -> Result<Option<String>> {
    let (client, name) = (&store.client, &namespace.id.name);
    // These reads come first: a caller without the rights must not leave pods irreplaceable.
    let pods = running_pods(client, name).await?;
    let stranded = if pods.iter().any(hibernation::comes_back) {
        Box::pin(inspect::stranded(store.fresh(), namespace, pods)).await?
    } else {
        Vec::new()
    };
    let stranding =
        |pod: &Object| stranded.iter().find(|it| hibernation::controls(&it.controller, pod));

    let stored = client.ensure(&hibernation::quota(tenant, name), quota).await?;
    // Admission goes by a quota's status. A pod that is deleted before then is only replaced.
    let is_in_force = |quota: &Object| quota["status"]["hard"]["pods"] == "0";
    if !is_in_force(&stored) {
        let mut wait = client.wait();
        while client.get(&stored.id).await?.is_some_and(|it| !is_in_force(&it)) {
            wait.pause(format!("{} is not in force yet", stored.id)).await?;
        }
        tokio::time::sleep(CACHE_DELAY).await;
    }

    let mut has_acted = quota.is_none();
    let mut staying = Vec::new();
    // The second round is for a pod that an API server with a slow cache has still admitted.
    for _ in 0..2 {
        let running = running_pods(client, name).await?.into_iter();
        let going: Vec<_>;
        (going, staying) =
            running.partition(|pod| hibernation::comes_back(pod) && stranding(pod).is_none());
        if going.is_empty() {
            break;
        }
        has_acted = true;
        all(going.iter().map(|pod| client.delete(pod)).collect::<Vec<_>>()).await?;
        tokio::time::sleep(CACHE_DELAY).await;
    }
    let describe = |pod: &Object| match stranding(pod) {
        Some(Stranded { rule, .. }) => {
            format!("{} ({rule} would refuse the next one)", pod.id.name)
        }
        None => pod.id.name.clone(),
    };
    let line = match words::list(staying.iter().map(describe)) {
        names if names.is_empty() => format!("{name} is asleep"),
        names => format!("{name} is asleep, but for pods that would not come back whole: {names}"),
    };
    Ok(has_acted.then_some(line))
}

async fn running_pods(client: &Client, namespace: &str) -> Result<Vec<Object>> {
    let mut pods = client.list(&Query::all(&Kind::POD).within(namespace)).await?;
    pods.retain(|pod| !pod.is_terminating() && !has_finished(pod));
    Ok(pods)
}
