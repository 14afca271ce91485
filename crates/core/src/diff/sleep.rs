//! The changes that put a tenant's namespaces to sleep, and wake them.
//!
//! A namespace falls asleep by two change sets. The first stops new pods. The second deletes the
//! pods that are seen once that is in force, because a pod that goes earlier is only replaced. It is made
//! again for each further pod of a StatefulSet.

use std::collections::BTreeSet;

use super::{Action, ChangeSet, Observation, Stage};
use crate::compare::differences;
use crate::hibernation::{self, Stranded};
use crate::k8s::PodCount;
use crate::keys;
use crate::model::Tenant;
use crate::names::{EnvironmentName, NamespaceName};
use crate::object::{Kind, Object};
use crate::record::Record;
use crate::refusal::{Outcome, Refusal};
use crate::time::Timestamp;

/// What `tenancy sleep` or `tenancy wake` asks for.
#[derive(Clone, Copy)]
pub struct ByHand<'a> {
    pub asleep: bool,
    /// `None` for the whole tenant.
    pub environment: Option<&'a EnvironmentName>,
}

/// What brings each namespace of a tenant into the state that is due.
pub struct Transitions<'a> {
    /// Wakes the namespaces that have no reason to sleep. Its later status lacks the `sleepers`
    /// that are new, each of which is added once it sleeps.
    pub wakes: ChangeSet,
    /// Each has changes of its own, so that one that cannot sleep holds up no other namespace.
    pub sleepers: Vec<Sleeper<'a>>,
    /// When a namespace next falls asleep or wakes.
    pub next_change: Option<Timestamp>,
}

/// A namespace that is to be asleep.
pub struct Sleeper<'a> {
    pub name: NamespaceName,
    pub namespace: &'a Object,
    /// Writes the quota that admits no pod and the label that stops CronJobs, unless those are there.
    pub stop_pods: ChangeSet,
    /// The live quota that admits no pod.
    pub quota: Option<&'a Object>,
    /// When its schedule next wakes it, if it has one.
    pub wakes_at: Option<Timestamp>,
}

/// What becomes of the running pods of a [`Sleeper`].
pub struct PodDeletions {
    pub changes: ChangeSet,
    /// The names of the pods that stay, each with the rule that would refuse its successor, if any.
    pub staying: Vec<String>,
    /// The pods that have to be gone before the next of their StatefulSet is deleted.
    pub awaited: Vec<Object>,
}

/// Decides which namespaces sleep `now`, after noting `by_hand`. `held` are the live namespaces
/// that the tenant's `record` holds, and `quotas` are the tenant's live ResourceQuotas.
pub fn transitions<'a>(
    record: &Record,
    by_hand: Option<ByHand<'_>>,
    held: &'a [Object],
    quotas: &'a [Object],
    now: Timestamp,
) -> Outcome<Transitions<'a>> {
    record.ensure_writable()?;
    if !record.status.phase.is_live() {
        return Err(Refusal::inapplicable(record.id(), "is being created or destroyed").into());
    }
    let tenant: Tenant = record.spec()?;
    let mut status = record.status.clone();
    hibernation::drop_lapsed(&tenant, &mut status, now);
    if let Some(ByHand { asleep, environment }) = by_hand {
        hibernation::set_by_hand(&tenant, &mut status, environment, asleep, now)
            .map_err(|cause| Refusal::inapplicable(record.id(), cause))?;
    }

    let due = hibernation::due_namespaces(&tenant, &status, now);
    let layout = tenant.layout_with(&status.namespaces);
    let mut sleepers = Vec::new();
    let mut waking = BTreeSet::new();
    for namespace in held {
        let Ok(name) = namespace.id.name.parse::<NamespaceName>() else { continue };
        // The label is asked for too, so that no edit of a record reaches other people's pods.
        if namespace.label(keys::TENANT) != Some(&tenant.name) || namespace.is_terminating() {
            continue;
        }
        let desired = hibernation::quota(&tenant.name, &name);
        let quota = quotas.iter().find(|it| it.id == desired.id);
        if due.contains(&name) {
            let stop_pods = stop_pods(namespace, desired, quota);
            let schedule = tenant.hibernation_in(layout.environment_of(&tenant.environment, &name));
            let wakes_at = schedule.and_then(|it| it.next_wake(now));
            sleepers.push(Sleeper { name, namespace, stop_pods, quota, wakes_at });
        } else if quota.is_some() || status.asleep.contains(&name) {
            waking.insert(name);
        }
    }

    let next_change = hibernation::next_change(&tenant, &status, now);
    let actions = waking.iter().map(|name| Action::Wake(hibernation::quota_id(name)));
    let mut wakes = ChangeSet::from_actions(Stage::Limits, actions);
    status.asleep.retain(|name| sleepers.iter().any(|it| it.name == *name));
    wakes.status_after = status.clone();
    // Once its quota is gone, only the record tells that a namespace's pods have yet to come back.
    status.asleep.extend(waking);
    wakes.status_before = status;
    Ok(Transitions { wakes, sleepers, next_change })
}

fn stop_pods(namespace: &Object, desired: Object, live: Option<&Object>) -> ChangeSet {
    let quota = match live {
        None => Some(Action::Create(desired)),
        Some(live) if differences(&desired, live).is_empty() => None,
        Some(live) => Some(Action::Update { desired, live: live.clone() }),
    };
    let mut changes = ChangeSet::from_actions(Stage::Limits, quota);
    if namespace.label(keys::ASLEEP).is_none() {
        changes.push_actions(Stage::Limits, [Action::MarkAsleep(namespace.id.clone())]);
    }
    changes
}

/// The `desired` namespace, with the label of a sleep if it has that and the sleep's quota.
pub(super) fn keeping_its_label(desired: Object, observed: &Observation) -> Object {
    let name = &desired.id.name;
    let label = observed.ownership.live(name).and_then(|live| live.label(keys::ASLEEP));
    match label.filter(|_| observed.objects.contains_key(&hibernation::quota_id(name))) {
        Some(value) => desired.with_label(keys::ASLEEP, value),
        None => desired,
    }
}

/// Deletes each of the unfinished `pods` that will come back whole. Those of a `stranded` controller will
/// not. A StatefulSet among the `workloads` stops from its last pod to its first, as when it is scaled down.
pub fn pod_deletions(
    pods: &[Object],
    workloads: &[Object],
    stranded: &[Stranded],
    now: Timestamp,
) -> PodDeletions {
    let (mut deletions, mut staying, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
    for pod in pods.iter().filter(|it| !it.is_terminating()) {
        let name = &pod.id.name;
        match stranded.iter().find(|it| hibernation::controls(&it.controller, pod)) {
            Some(Stranded { rule, .. }) => {
                staying.push(format!("{name} ({rule} would refuse the next one)"));
            }
            None if !hibernation::comes_back(pod) => staying.push(name.clone()),
            None => match first_to_stop(pod, pods, workloads, now) {
                Some(first) if awaited.contains(first) => {}
                Some(first) => awaited.push(first.clone()),
                None => deletions.push(Action::Delete(pod.clone())),
            },
        }
    }
    // A Job's deadline would pass while it waits for a pod. It starts afresh when the Job is resumed.
    let would_fail = |job: &&Object| {
        hibernation::could_miss_its_deadline(job)
            && !pods.iter().any(|pod| hibernation::controls(job, pod))
    };
    deletions.extend(workloads.iter().filter(would_fail).map(|it| Action::Suspend(it.id.clone())));
    PodDeletions { changes: ChangeSet::from_actions(Stage::Limits, deletions), staying, awaited }
}

/// The last of the `pods` of the StatefulSet that `pod` is in, if `pod` has to wait for that one.
fn first_to_stop<'a>(
    pod: &Object,
    pods: &'a [Object],
    workloads: &[Object],
    now: Timestamp,
) -> Option<&'a Object> {
    let set = workloads
        .iter()
        .find(|it| it.id.kind == Kind::STATEFUL_SET && hibernation::controls(it, pod))?;
    let ordinal =
        |pod: &Object| pod.id.name.rsplit('-').next().and_then(|it| it.parse::<u32>().ok());
    let own = pods.iter().filter(|it| {
        hibernation::controls(set, it)
            && hibernation::comes_back(it)
            && !hibernation::is_overdue(it, now)
    });
    let last = own.max_by_key(|it| ordinal(it))?;
    (set["spec"]["podManagementPolicy"] != "Parallel" && last.id != pod.id).then_some(last)
}

/// The `workloads` of a namespace that has woken which lack pods, in words. A StatefulSet that waits for
/// a pod to get ready is on its way.
pub fn not_back(workloads: &[Object]) -> Vec<String> {
    let describe = |workload: &Object| {
        let count = PodCount::from_controller(workload);
        let is_starting = workload.id.kind == Kind::STATEFUL_SET
            && workload["status"]["readyReplicas"].as_u64().unwrap_or(0) < count.present;
        let (kind, name) = (&workload.id.kind.name, &workload.id.name);
        (count.missing() > 0 && !is_starting)
            .then(|| format!("{kind} {name} has {} of {} pods", count.present, count.wanted))
    };
    workloads.iter().filter_map(describe).collect()
}
