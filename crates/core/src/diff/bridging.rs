//! Keeps traffic flowing while a namespace passes from one tenant to another.
//!
//! Isolation admits a tenant by its label, and the labels change one namespace at a time. So before the
//! first does, each namespace's policy admits what it has admitted and what it is going to.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Action, Change, LiveObjects, Observation, Reason};
use crate::keys;
use crate::model::{Direction, Tenant};
use crate::object::{Kind, Object, elements};
use crate::ownership::NamespaceOwnership;
use crate::render::{Desired, ISOLATION_NAME};

/// The changes to the isolation of the namespaces that still have a giver's label.
pub(super) fn isolation(
    desired: &Desired,
    ownership: &NamespaceOwnership,
    live: &mut LiveObjects,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for (namespace, _) in ownership.given() {
        let id = Kind::NETWORK_POLICY.within(&namespace.id.name, ISOLATION_NAME);
        let next = desired.limits.iter().find(|it| it.id == id);
        let Some(had) = live.objects.get_mut(&id) else { continue };
        let both = admitting_both(had, next);
        if both["spec"] != had["spec"] {
            let before = std::mem::replace(had, both.clone());
            changes.push(Action::Update { desired: both, live: before }.because(Reason::NotDrift));
        }
    }
    changes
}

/// Has the `desired` isolation of `tenant` go on admitting a taker that has got only some of its namespaces so far.
/// Or else a repair of the giver would cut the traffic between the two halves.
pub fn keep_for_takers(tenant: &Tenant, observed: &Observation, desired: &mut Desired) {
    let hand_overs = tenant.hand_overs();
    let takers: BTreeSet<_> =
        observed.ownership.handed_over.iter().filter_map(|it| hand_overs.get(it)).collect();
    for policy in desired.limits.iter_mut().filter(|it| it.id.name == ISOLATION_NAME) {
        let taker = policy
            .id
            .namespace
            .as_deref()
            .and_then(|it| hand_overs.get(it))
            .filter(|it| takers.contains(it));
        let Some((taker, live)) = taker.zip(observed.objects.get(&policy.id)) else { continue };
        for direction in Direction::BOTH {
            let peers = |it: &Object| -> Vec<Value> {
                let rules = elements(&it["spec"][direction.rules()])
                    .iter()
                    .filter(|rule| rule["ports"].is_null());
                rules.flat_map(|rule| elements(&rule[direction.peers()])).cloned().collect()
            };
            let (mut kept, own) = (peers(live), peers(policy));
            kept.retain(|it| {
                it["namespaceSelector"]["matchLabels"][keys::TENANT] == taker.as_str()
                    && !own.contains(it)
            });
            kept.dedup();
            if !kept.is_empty() && !own.is_empty() {
                let rules = elements(&policy["spec"][direction.rules()]).iter().cloned();
                let rules: Vec<_> = rules.chain([json!({ direction.peers(): kept })]).collect();
                policy.set(&["spec", direction.rules()], rules);
            }
        }
    }
}

/// The `live` policy, with the rules of the `next` one added. In a direction that the `next` does not
/// restrict, it admits everyone.
fn admitting_both(live: &Object, next: Option<&Object>) -> Object {
    let mut both = live.clone();
    for direction in Direction::BOTH {
        let restricts = |it: &&Object| {
            elements(&it["spec"]["policyTypes"]).contains(&direction.policy_type().into())
        };
        if !restricts(&live) {
            continue;
        }
        let everyone = [json!({})];
        let more = next
            .filter(restricts)
            .map_or(&everyone[..], |it| elements(&it["spec"][direction.rules()]));
        let had = elements(&live["spec"][direction.rules()]);
        let rules: Vec<_> =
            had.iter().chain(more.iter().filter(|it| !had.contains(it))).cloned().collect();
        if rules != had {
            both.set(&["spec", direction.rules()], rules);
        }
    }
    both
}
