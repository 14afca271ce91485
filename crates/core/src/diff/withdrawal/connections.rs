//! The part of a [`Ceiling`] that is about traffic.

use super::overlap::{Next, leads_to_control_plane};
use super::revocations::is_spent;
use super::{Ceiling, LiveAccess};
use crate::boundary::Allowance;
use crate::diff::connections::{
    from_isolation, from_own_policy, from_policy_of_others, grants_with_platform,
    keeps_from_control_plane, listed_in,
};
use crate::diff::revocation::if_expired;
use crate::diff::{Action, Change, Losses, Reason};
use crate::kinds::is_rendered;
use crate::model::Direction;
use crate::object::{Kind, Object};
use crate::render::{ISOLATION_NAME, granting_policies};
use crate::resolve::NamespaceSettings;
use crate::template::is_kept_in_sync;
use crate::traffic::{GrantedPeer, NetworkGrant};
use crate::{keys, words};

impl Ceiling<'_> {
    /// None for a namespace that leaves, which keeps its connections as it keeps its isolation.
    fn next_of(&self, namespace: &str) -> Option<Next<'_>> {
        let isolation = &self.tenant.as_ref()?.namespaces.get(namespace)?.isolation;
        Some(Next { isolation, is_whole: self.declared.is_whole() })
    }

    /// Takes all traffic that is above the ceiling out of the `settings` that a writer is about to render.
    pub(super) fn limit_traffic(&self, settings: &mut NamespaceSettings<'_>) {
        if let Some(next) = self.next_of(&settings.name) {
            next.limit(&mut settings.isolation);
            if next.is_whole && next.isolation.lists_the_platform() {
                settings.boundary.allowances.remove(&Allowance::PlatformPeers);
            }
        }
        settings.isolation.connections.retain(|it| self.lasts(it));
    }

    fn lasts(&self, grant: &NetworkGrant) -> bool {
        !grant.expires.is_some_and(|it| it.has_passed(self.now))
    }

    /// As much of the grants that `namespace` `had` as the tenant still gives.
    fn left_of(&self, namespace: &Object, had: &[NetworkGrant]) -> Vec<NetworkGrant> {
        let mut left =
            self.next_of(&namespace.id.name).map_or_else(|| had.to_vec(), |it| it.left_of(had));
        left.retain(|it| self.lasts(it));
        left
    }

    /// Whether members lose a peer that their own NetworkPolicies in the live `namespace` may name.
    pub fn ends_traffic_of(&self, namespace: &Object) -> bool {
        let had = grants_with_platform(namespace);
        self.left_of(namespace, &had) != had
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
            let had = grants_with_platform(namespace);
            let left = self.left_of(namespace, &had);
            let ended = losses.of_traffic.entry(name.clone()).or_default();
            for grant in had.iter().filter(|it| !left.contains(it)) {
                if !ended.contains(grant) {
                    ended.push(grant.clone());
                }
            }
            let after = with_grants(namespace, &had, &left);
            let change = |policy: &Object| match if_expired(policy, self.now) {
                _ if self.is_from_template(policy) => None,
                _ if !is_rendered(policy) => from_policy_of_others(policy, ended, &after),
                Some(expired) => Some(expired),
                None => from_own_policy(policy, ended, &left),
            };
            let policies = live.objects.values().filter(|it| {
                it.id.kind == Kind::NETWORK_POLICY && it.id.namespace.as_ref() == Some(name)
            });
            of_policies.extend(policies.filter(|it| !is_spent(it)).filter_map(change));
            of_policies.extend(self.in_isolation(namespace, live));
            if left != had && !live.unread_policies.contains(name) {
                let update = Action::UpdateNamespace { desired: after, live: namespace.clone() };
                of_namespaces.push(update.because(Reason::NotDrift));
            }
        }
        [of_policies, of_namespaces]
    }

    /// Members can copy a template's marks, so those suffice only where the tenant's record cannot be read.
    fn is_from_template(&self, policy: &Object) -> bool {
        is_kept_in_sync(policy)
            && self.declared.inventory.as_ref().is_none_or(|it| it.contains(&policy.id))
    }

    /// Cuts down the peers that `network` lists, and makes the policies of the blocks that replace them.
    fn in_isolation(&self, namespace: &Object, live: &LiveAccess) -> Vec<Change> {
        let name = &namespace.id.name;
        let id = Kind::NETWORK_POLICY.within(name, ISOLATION_NAME);
        let Some(isolation) = live.objects.get(&id).filter(|it| self.has_made(it)) else {
            return Vec::new();
        };
        let mut had = NetworkGrant::noted_on(namespace);
        had.retain(|it| it.policy_name().is_some());
        had.extend(listed_in(isolation));
        let mut left = self.left_of(namespace, &had);
        // While a namespace passes to its next tenant, it admits that one's too.
        let next =
            self.declared.next_holder_of(name).map(|it| GrantedPeer::WholeTenant(it.to_string()));
        left.extend(
            had.iter().filter(|it| it.is_listed() && Some(&it.peer) == next.as_ref()).cloned(),
        );
        let cut = from_isolation(isolation, &left);
        let loses_api_server = |grant: &NetworkGrant| {
            let id = grant.policy_name().map(|it| Kind::NETWORK_POLICY.within(name, &it));
            grant.is_to_api_server()
                && !left.contains(grant)
                && id.is_some_and(|it| live.objects.contains_key(&it))
        };
        // The new policies are made only along with a cut, so that one which cannot be made holds nothing up.
        if cut.is_none() && !had.iter().any(loses_api_server) {
            return Vec::new();
        }
        let is_data = keeps_from_control_plane(isolation);
        left.retain(|grant| {
            had.iter().all(|it| it.policy_name() != grant.policy_name())
                && !(is_data && leads_to_control_plane(grant))
        });
        let new = granting_policies(name, left).into_iter();
        let create = |policy: Object| {
            Action::Create(policy.with_label(keys::TENANT, &self.declared.name))
                .because(Reason::NotDrift)
        };
        new.filter(|it| !live.objects.contains_key(&it.id)).map(create).chain(cut).collect()
    }
}

/// The `namespace` that `had` these grants, with only those that are `left`.
fn with_grants(namespace: &Object, had: &[NetworkGrant], left: &[NetworkGrant]) -> Object {
    let mut changed = namespace.clone();
    let mut set = |key: &str, value: String| {
        if value.is_empty() {
            changed.remove(&["metadata", "annotations", key]);
        } else {
            changed.set(&["metadata", "annotations", key], value);
        }
    };
    for direction in Direction::BOTH {
        let (mut entries, mut noted) = (Vec::new(), Vec::new());
        for grant in left.iter().filter(|it| it.direction == direction) {
            match &grant.peer {
                _ if !grant.is_listed() => noted.push(grant.clone()),
                GrantedPeer::WholeTenant(name) => entries.push(format!("tenant:{name}")),
                GrantedPeer::Namespaces { names, .. } => {
                    entries.extend(names.iter().map(|name| format!("namespace:{name}")));
                }
                GrantedPeer::Addresses { block, except } if except.is_empty() => {
                    entries.push(format!("cidr:{block}"));
                }
                GrantedPeer::Addresses { .. } => noted.push(grant.clone()),
            }
        }
        set(NetworkGrant::annotation_of_listed(direction), entries.join(","));
        let lines = NetworkGrant::annotations(&noted).map(|(_, lines)| lines).collect();
        set(NetworkGrant::annotation(direction), lines);

        let any_platform = NetworkGrant::any_platform(direction);
        if !had.contains(&any_platform) || left.contains(&any_platform) {
            continue;
        }
        if direction == Direction::Egress {
            set(keys::PLATFORM_EGRESS, "false".into());
        } else {
            let all = namespace.annotation(keys::ALLOWANCES).unwrap_or_default().split(',');
            let others = all.filter(|it| *it != Allowance::PlatformPeers.as_str());
            set(keys::ALLOWANCES, words::join(others, ","));
        }
    }
    changed
}
