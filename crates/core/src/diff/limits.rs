//! Changes quotas, LimitRanges and isolation in an order that never loosens more than intended.

use std::collections::BTreeSet;

use serde_json::Value;

use super::pools::PoolChanges;
use super::{Action, Change, ChangeSet, LiveObjects, Observation, Reason, Stage, Step};
use crate::compare::repaired;
use crate::names::NamespaceName;
use crate::object::{Kind, Object, ObjectId, entries};
use crate::ownership::NamespaceOwnership;
use crate::quantity::Quantity;
use crate::record::Status;
use crate::render::Desired;
use crate::resolve::ResolvedTenant;
use crate::{hibernation, keys};

/// Adds the stage [`Stage::Limits`].
///
/// Every share of a budget that shrinks does so before any grows, so that the shares never add up
/// to more than the budget. A quota that shrinks in one resource and grows in another is therefore
/// written twice.
pub(super) fn add(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    observed: &Observation,
    live: &LiveObjects,
    changes: &mut ChangeSet,
) {
    let mut shrinking = Vec::new();
    let mut others = Vec::new();
    let mut replacements = Vec::new();
    let pools = PoolChanges::new(tenant, observed, &live.objects);
    let needed = desired
        .limits
        .iter()
        .filter_map(|object| live.change_for(&pools.at_target(object), &observed.ownership));
    for Change { action, reason } in needed.map(|change| pools.held_back(change)) {
        let (desired, old) = match action {
            Action::Update { desired, live } if desired.id.kind == Kind::RESOURCE_QUOTA => {
                (desired, live)
            }
            action => {
                others.push(action.because(reason));
                continue;
            }
        };
        let is_rescoped =
            ["scopes", "scopeSelector"].iter().any(|it| desired["spec"][it] != old["spec"][it]);
        let mut current = old.clone();
        if let Some(lowered) = lowered(&desired, &old) {
            if !is_rescoped && !raises_any(&desired, &old) {
                shrinking.push(Action::Update { desired, live: old }.because(reason));
                continue;
            }
            current = repaired(&lowered, &old);
            shrinking
                .push(Action::Update { desired: lowered, live: old }.because(Reason::NotDrift));
        }
        if is_rescoped {
            replacements.push(Replacement { desired, old: current, reason });
        } else {
            others.push(Action::Update { desired, live: current }.because(reason));
        }
    }
    changes.push(Step::new(Stage::Limits, shrinking));
    changes.push(Step::new(Stage::Limits, others));
    replace_quotas(&replacements, live, changes);
    changes.push(Step::new(Stage::Limits, pools.moves));
    changes.pooled_shares = pools.targets;
    changes.pool_reach = pools.reach;

    let stand_ins: BTreeSet<_> = replacements.iter().map(|it| it.stand_in().id).collect();
    let unwanted = (live.unwanted(desired))
        .filter(|object| !stand_ins.contains(&object.id) && !hibernation::is_quota(&object.id));
    let deletions = unwanted.map(|object| Action::Delete(object.clone()).because(Reason::Unwanted));
    changes.push(Step::new(Stage::Limits, deletions));
}

/// Sets up asleep each namespace that an owner makes while its environment sleeps. The owner then learns of
/// that at once, and not by losing the first pods.
pub(super) fn start_asleep(
    tenant: &ResolvedTenant<'_>,
    status: &Status,
    ownership: &NamespaceOwnership,
    live: &LiveObjects,
    changes: &mut ChangeSet,
) {
    let requested = ownership.requested.iter().filter_map(|name| tenant.namespaces.get(name));
    let due = requested
        .filter(|it| hibernation::is_due(it.environment, it.hibernation, status, tenant.time));
    let quotas = due.map(|it| hibernation::quota(&tenant.name, &it.name));
    changes.push(Step::new(Stage::Limits, quotas.filter_map(|it| live.change_for(&it, ownership))));
}

/// Wakes each namespace that sleeps and has no reason to, as when its schedule was removed, and
/// gives those. Only `tenancy reconcile` and `tenancy sleep` put one to sleep, and neither state is drift.
pub(super) fn wake(
    tenant: &ResolvedTenant<'_>,
    status: &Status,
    live: &LiveObjects,
    changes: &mut ChangeSet,
) -> BTreeSet<NamespaceName> {
    let oversleeping = tenant.namespaces.values().filter(|it| {
        live.objects.contains_key(&hibernation::quota_id(&it.name))
            && !hibernation::is_due(it.environment, it.hibernation, status, tenant.time)
    });
    let names: BTreeSet<_> = oversleeping.map(|it| it.name.clone()).collect();
    let wakes =
        names.iter().map(|it| Action::Wake(hibernation::quota_id(it)).because(Reason::NotDrift));
    changes.push(Step::new(Stage::Limits, wakes));
    names
}

/// A quota whose scopes change. Kubernetes does not let `scopes` change in place, and after a change of
/// `scopeSelector` it keeps the old count for up to five minutes.
struct Replacement {
    desired: Object,
    old: Object,
    reason: Reason,
}

impl Replacement {
    /// The quota that holds the limits while the real one is gone.
    fn stand_in(&self) -> Object {
        let id = &self.desired.id;
        Object::new(
            ObjectId { name: format!("{}-next", id.name), ..id.clone() },
            self.desired.body(),
        )
    }
}

fn replace_quotas(replacements: &[Replacement], live: &LiveObjects, changes: &mut ChangeSet) {
    let mut for_each = |change: &dyn Fn(&Replacement) -> Option<Change>| {
        changes.push(Step::new(Stage::Limits, replacements.iter().filter_map(change)));
    };
    let following = |action: Action| Some(action.because(Reason::NotDrift));
    // A run that died may have left its stand-in behind.
    for_each(&|quota| {
        let left_over = live.objects.get(&quota.stand_in().id)?;
        Some(Action::Delete(left_over.clone()).because(Reason::Unwanted))
    });
    for_each(&|quota| following(Action::Create(quota.stand_in())));
    for_each(&|quota| Some(Action::Delete(quota.old.clone()).because(quota.reason.clone())));
    for_each(&|quota| following(Action::Create(quota.desired.clone())));
    for_each(&|quota| following(Action::Delete(quota.stand_in())));
}

/// The `live` quota with each amount that is to shrink at its `desired` value, if any is to shrink.
fn lowered(desired: &Object, live: &Object) -> Option<Object> {
    let mut lowered = desired.clone();
    lowered.set(&["spec"], live["spec"].clone());
    // In a pool, this says that the share is where it should be.
    lowered.remove(&["metadata", "annotations", keys::BASE_SHARE]);
    let mut shrinks = false;
    for (resource, wanted) in entries(hard(desired)) {
        if amount(wanted) < amount(&hard(live)[resource]) {
            lowered.set(&["spec", "hard", resource], wanted.clone());
            shrinks = true;
        }
    }
    shrinks.then_some(lowered)
}

/// Whether `desired` gives more of some resource than `live` does, or is the first to cap it.
fn raises_any(desired: &Object, live: &Object) -> bool {
    entries(hard(desired)).any(|(resource, wanted)| amount(wanted) > amount(&hard(live)[resource]))
}

fn hard(quota: &Object) -> &Value {
    &quota["spec"]["hard"]
}

fn amount(value: &Value) -> Option<Quantity> {
    value.as_str()?.parse().ok()
}
