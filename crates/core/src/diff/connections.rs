//! Ends traffic that is no longer granted, in the provider's NetworkPolicies and in the members'.
//!
//! Members may write a policy for whatever is granted, and policies add up. So a grant has ended only
//! once their policies have lost its peer too.

use serde_json::Value;

use super::{Action, Change, Reason};
use crate::admission::may_name;
use crate::compare::repaired;
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::Direction;
use crate::object::{Object, elements};
use crate::render::policy_for;
use crate::traffic::NetworkGrant;

/// The grants of a namespace as it is `before` that it lacks `after`, in whole or in part.
pub fn ended_grants(before: &Object, after: &Object) -> Vec<NetworkGrant> {
    let (mut ended, staying) = (NetworkGrant::all_on(before), NetworkGrant::all_on(after));
    ended.retain(|grant| !grant.is_covered_by(&staying));
    ended
}

/// Takes the peers of the `ended` grants out of a `policy` that others have made, unless members may
/// still name them in the `namespace` as it is to be.
pub(super) fn from_policy_of_others(
    policy: &Object,
    ended: &[NetworkGrant],
    namespace: &Object,
) -> Option<Change> {
    if ended.is_empty() || is_rendered(policy) || policy.label(keys::TEMPLATE).is_some() {
        return None;
    }
    let spec = &policy["spec"];
    let mut cut = policy.clone();
    for direction in Direction::BOTH {
        let without_ended = |rule: &Value| {
            let stays = |peer: &&Value| {
                !ended.iter().any(|it| it.direction == direction && it.peer.is_named_by(peer))
                    || may_name(namespace, direction, spec, rule, peer)
            };
            let peers = elements(&rule[direction.peers()]);
            let staying: Vec<_> = peers.iter().filter(stays).cloned().collect();
            let mut rule = rule.clone();
            if staying.len() < peers.len() {
                // A rule without peers would admit everyone.
                rule[direction.peers()] = Some(staying).filter(|it| !it.is_empty())?.into();
            }
            Some(rule)
        };
        let before = elements(&spec[direction.rules()]);
        let rules: Vec<_> = before.iter().filter_map(without_ended).collect();
        if rules.is_empty() && !before.is_empty() {
            cut.remove(&["spec", direction.rules()]);
        } else if rules != before {
            cut.set(&["spec", direction.rules()], rules);
        }
    }
    (cut != *policy).then(|| Action::RemoveSubjects(cut).because(Reason::EndedGrant))
}

/// Cuts the `policy` of one of the `ended` grants down to those that are `left` of its connection.
pub(super) fn from_own_policy(
    policy: &Object,
    ended: &[NetworkGrant],
    left: &[NetworkGrant],
) -> Option<Change> {
    let is_its = |grant: &&NetworkGrant| grant.policy_name().as_ref() == Some(&policy.id.name);
    ended.iter().find(is_its)?;
    let left: Vec<_> = left.iter().filter(is_its).cloned().collect();
    let Some(narrower) = policy_for(policy.id.namespace.as_deref()?, &left) else {
        return Some(Action::Revoke(policy.clone()).because(Reason::Unwanted));
    };
    let cut = repaired(&narrower.with_label(keys::TENANT, policy.label(keys::TENANT)?), policy);
    (cut != *policy).then(|| Action::RemoveSubjects(cut).because(Reason::NotDrift))
}
