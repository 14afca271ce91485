//! The part of a [`Ceiling`] that is about `inbound` and `outbound` blocks.

use super::revocations::is_spent;
use super::{Ceiling, LiveAccess};
use crate::diff::connections::{from_own_policy, from_policy_of_others};
use crate::diff::revocation::if_expired;
use crate::diff::{Action, Change, Losses, Reason};
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::Direction;
use crate::object::{Kind, Object};
use crate::resolve::Isolation;
use crate::traffic::NetworkGrant;

/// As much of a connection's `grant` as `next` still allows. Unless `is_whole`, the platform's settings are
/// missing from `next`, so a direction that it leaves open may be closed.
pub(super) fn left_by(
    next: &Isolation,
    is_whole: bool,
    grant: &NetworkGrant,
) -> Option<NetworkGrant> {
    let most: Vec<_> = next.connections.iter().cloned().chain(next.listed()).collect();
    if (is_whole && next.peers(grant.direction).is_none()) || grant.is_covered_by(&most) {
        return Some(grant.clone());
    }
    most.iter().filter(|it| it.connection == grant.connection).find_map(|it| grant.within(it))
}

impl Ceiling<'_> {
    /// As much of each of the `grants` in `namespace` as the tenant still gives.
    pub(super) fn limit_traffic(
        &self,
        namespace: &str,
        grants: &[NetworkGrant],
    ) -> Vec<NetworkGrant> {
        // A namespace that leaves keeps its connections, as it keeps its isolation.
        let settings = self.tenant.as_ref().and_then(|it| it.namespaces.get(namespace));
        let limited = |grant: &NetworkGrant| match settings {
            Some(next) if grant.connection.is_some() => {
                left_by(&next.isolation, self.declared.config.is_some(), grant)
            }
            _ => Some(grant.clone()),
        };
        let lasts = |grant: &NetworkGrant| !grant.expires.is_some_and(|it| it.has_passed(self.now));
        grants.iter().filter_map(limited).filter(lasts).collect()
    }

    /// The changes to NetworkPolicies, and those to namespaces. The second list has to wait for the first,
    /// because only a namespace tells which peers the members' policies must lose.
    pub(super) fn traffic_revocations(
        &self,
        live: &LiveAccess,
        losses: &mut Losses,
    ) -> [Vec<Change>; 2] {
        let (mut of_policies, mut of_namespaces) = (Vec::new(), Vec::new());
        let is_own = |it: &&Object| it.label(keys::TENANT) == Some(&self.declared.name);
        for namespace in live.namespaces.values().filter(is_own).filter(|it| !it.is_terminating()) {
            let name = &namespace.id.name;
            let noted = NetworkGrant::noted_on(namespace);
            let left = self.limit_traffic(name, &noted);
            let ended = losses.of_traffic.entry(name.clone()).or_default();
            for grant in noted.iter().filter(|it| !left.contains(it)) {
                if !ended.contains(grant) {
                    ended.push(grant.clone());
                }
            }
            let after = with_grants(namespace, &left);
            let change = |policy: &Object| match if_expired(policy, self.now) {
                _ if !is_rendered(policy) => from_policy_of_others(policy, ended, &after),
                Some(expired) => Some(expired),
                None => from_own_policy(policy, ended, &left),
            };
            let policies = live.objects.values().filter(|it| {
                it.id.kind == Kind::NETWORK_POLICY && it.id.namespace.as_ref() == Some(name)
            });
            of_policies.extend(policies.filter(|it| !is_spent(it)).filter_map(change));
            if left != noted && !live.unread_policies.contains(name) {
                let update = Action::UpdateNamespace { desired: after, live: namespace.clone() };
                of_namespaces.push(update.because(Reason::NotDrift));
            }
        }
        [of_policies, of_namespaces]
    }
}

fn with_grants(namespace: &Object, grants: &[NetworkGrant]) -> Object {
    let mut changed = namespace.clone();
    for direction in Direction::BOTH {
        changed.remove(&["metadata", "annotations", NetworkGrant::annotation(direction)]);
    }
    NetworkGrant::annotations(grants)
        .fold(changed, |it, (key, lines)| it.with_annotation(key, &lines))
}
