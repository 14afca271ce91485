//! Ends traffic that is no longer granted, in the provider's NetworkPolicies and in the members'.
//!
//! Members may write a policy for whatever is granted, and policies add up. So a grant has ended only
//! once their policies have lost its peer too.

use serde_json::{Value, json};

use super::{Action, Change, Reason};
use crate::admission::{is_reserved_in, may_name};
use crate::boundary::Allowance;
use crate::compare::repaired;
use crate::k8s::Selection;
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::Direction;
use crate::object::{Object, elements};
use crate::render::{granted_peer, granting_policies};
use crate::traffic::{GrantedPeer, NetworkGrant};

/// [All grants on](NetworkGrant::all_on) `namespace`, and one for the platform's namespaces in each direction in
/// which it limits what members may name.
pub(super) fn grants_with_platform(namespace: &Object) -> Vec<NetworkGrant> {
    let to_platform = |direction| {
        let listed = namespace.annotation(NetworkGrant::annotation_of_listed(direction));
        let entries = listed.unwrap_or_default().split(',');
        let names: Vec<_> = entries.filter_map(|it| it.strip_prefix("namespace:")).collect();
        let has_any = Allowance::has_any_platform(namespace, direction)
            && !Allowance::for_any(direction).is_noted_on(namespace);
        (has_any || !names.is_empty())
            .then(|| NetworkGrant::unlimited(direction, GrantedPeer::platform(names)))
    };
    let mut grants = NetworkGrant::all_on(namespace);
    grants.extend(Direction::BOTH.into_iter().filter_map(to_platform));
    grants
}

/// The grants of a namespace as it is `before` that it lacks `after`, in whole or in part.
pub fn ended_grants(before: &Object, after: &Object) -> Vec<NetworkGrant> {
    let [mut ended, staying] = [before, after].map(grants_with_platform);
    ended.retain(|grant| !grant.is_covered_by(&staying));
    ended
}

/// Takes the peers of the `ended` grants out of a `policy` that is no template's, unless members may still
/// name them in the `namespace` as it is to be.
pub(super) fn from_policy_of_others(
    policy: &Object,
    ended: &[NetworkGrant],
    namespace: &Object,
) -> Option<Change> {
    if ended.is_empty() || is_rendered(policy) {
        return None;
    }
    let cut = with_peers(policy, |direction, rule, peer| {
        let has_reserved_name = Selection::of_namespaces(peer)
            .picks_any(keys::NAMESPACE_NAME, |it| is_reserved_in(namespace, it));
        let is_named = |grant: &NetworkGrant| {
            grant.peer.is_named_by(peer)
                || (has_reserved_name && *grant == NetworkGrant::any_platform(direction))
        };
        let stays = !ended.iter().any(|it| it.direction == direction && is_named(it))
            || may_name(namespace, direction, &policy["spec"], rule, peer);
        Vec::from_iter(stays.then(|| peer.clone()))
    })?;
    Some(Action::RemoveSubjects(cut).because(Reason::EndedGrant))
}

/// Cuts the `policy` of one of the `ended` grants down to those that are `left` of its connection.
pub(super) fn from_own_policy(
    policy: &Object,
    ended: &[NetworkGrant],
    left: &[NetworkGrant],
) -> Option<Change> {
    let is_its = |grant: &&NetworkGrant| grant.policy_name().as_ref() == Some(&policy.id.name);
    ended.iter().find(is_its)?;
    let left = left.iter().filter(is_its).cloned();
    let Some(narrower) = granting_policies(policy.id.namespace.as_deref()?, left).pop() else {
        return Some(Action::Revoke(policy.clone()).because(Reason::Unwanted));
    };
    let cut = repaired(&narrower.with_label(keys::TENANT, policy.label(keys::TENANT)?), policy);
    (cut != *policy).then(|| Action::RemoveSubjects(cut).because(Reason::NotDrift))
}

/// The grants in the provider's policy for `isolation`, but for DNS and the tenant's own namespaces.
pub(super) fn listed_in(isolation: &Object) -> Vec<NetworkGrant> {
    let mut grants = Vec::new();
    for direction in Direction::BOTH {
        for rule in elements(&isolation["spec"][direction.rules()]) {
            let peers = elements(&rule[direction.peers()]).iter();
            grants.extend(peers.filter_map(|peer| as_listed(isolation, direction, rule, peer)));
        }
    }
    // A tenant has a second peer, for the time when this is a previous name.
    grants.dedup();
    grants
}

/// Whether the policy for `isolation` leaves the control plane out of the platform, as a data namespace's does.
pub(super) fn keeps_from_control_plane(isolation: &Object) -> bool {
    elements(&isolation["spec"]["egress"][0]["to"]).iter().any(|peer| {
        let conditions = elements(&peer["namespaceSelector"]["matchExpressions"]);
        conditions.iter().any(|it| it["operator"] == "NotIn")
    })
}

/// Cuts what the policy for `isolation` [lists](listed_in) down to the grants that are `left`.
pub(super) fn from_isolation(isolation: &Object, left: &[NetworkGrant]) -> Option<Change> {
    let cut = with_peers(isolation, |direction, rule, peer| {
        match as_listed(isolation, direction, rule, peer).filter(|it| !left.contains(it)) {
            None => vec![peer.clone()],
            Some(had) => (left.iter().filter(|it| it.is_listed() && had.includes(it)))
                .map(|it| narrowed(peer, &it.peer))
                .collect(),
        }
    })?;
    Some(Action::RemoveSubjects(cut).because(Reason::NotDrift))
}

fn as_listed(
    isolation: &Object,
    direction: Direction,
    rule: &Value,
    peer: &Value,
) -> Option<NetworkGrant> {
    let range = |text: &Value| text.as_str()?.parse().ok();
    let selection = Selection::of_namespaces(peer);
    let granted = if let Some(block) = range(&peer["ipBlock"]["cidr"]) {
        GrantedPeer::addresses(block, elements(&peer["ipBlock"]["except"]).iter().filter_map(range))
    } else if selection.rules_out(keys::TENANT) {
        GrantedPeer::platform(selection.listed_values(keys::NAMESPACE_NAME))
    } else {
        let tenant = selection.0["matchLabels"][keys::TENANT]
            .as_str()
            .or_else(|| selection.previous_names().next());
        GrantedPeer::WholeTenant(
            tenant.filter(|it| Some(*it) != isolation.label(keys::TENANT))?.into(),
        )
    };
    rule["ports"].is_null().then(|| NetworkGrant::unlimited(direction, granted))
}

/// The `peer` of an isolation policy, for only the `part` of it that is left.
fn narrowed(peer: &Value, part: &GrantedPeer) -> Value {
    match part {
        GrantedPeer::Addresses { .. } => json!(granted_peer(part)),
        GrantedPeer::Namespaces { names, .. } => {
            let others = elements(&peer["namespaceSelector"]["matchExpressions"]).iter();
            let named = json!({ "key": keys::NAMESPACE_NAME, "operator": "In", "values": names });
            let all: Vec<_> = others.filter(|it| it["operator"] != "In").chain([&named]).collect();
            json!({ "namespaceSelector": { "matchExpressions": all } })
        }
        GrantedPeer::WholeTenant(_) => peer.clone(),
    }
}

/// `policy` with each peer of each rule replaced by those that `replace` gives, unless that changes nothing.
fn with_peers(
    policy: &Object,
    replace: impl Fn(Direction, &Value, &Value) -> Vec<Value>,
) -> Option<Object> {
    let mut changed = policy.clone();
    for direction in Direction::BOTH {
        let with_replaced = |rule: &Value| {
            let before = elements(&rule[direction.peers()]);
            let peers: Vec<_> = before.iter().flat_map(|it| replace(direction, rule, it)).collect();
            let mut rule = rule.clone();
            if peers != before {
                // A rule without peers would admit everyone.
                rule[direction.peers()] = Some(peers).filter(|it| !it.is_empty())?.into();
            }
            Some(rule)
        };
        let before = elements(&policy["spec"][direction.rules()]);
        let rules: Vec<_> = before.iter().filter_map(with_replaced).collect();
        if rules.is_empty() && !before.is_empty() {
            changed.remove(&["spec", direction.rules()]);
        } else if rules != before {
            changed.set(&["spec", direction.rules()], rules);
        }
    }
    (changed != *policy).then_some(changed)
}
