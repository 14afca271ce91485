//! The traffic that a namespace has, and that its next isolation allows too.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::boundary::CONTROL_PLANE;
use crate::model::{AllowFrom, Direction};
use crate::resolve::Isolation;
use crate::traffic::{GrantedPeer, Labels, NetworkGrant};

/// The isolation that a namespace is about to have.
#[derive(Clone, Copy)]
pub(super) struct Next<'a> {
    pub isolation: &'a Isolation,
    /// Whether it has all that the tenant inherits. Without that, it tells only which blocks end.
    pub is_whole: bool,
}

impl Next<'_> {
    /// As much of the grants that a namespace `had` as it still allows.
    ///
    /// What is left of a block keeps that block's name. What is left of a listed peer passes to the block that
    /// replaces it, so that to move from one to the other cuts no traffic that both allow.
    pub fn left_of(self, had: &[NetworkGrant]) -> Vec<NetworkGrant> {
        let (mut left, ending): (Vec<_>, Vec<_>) =
            had.iter().cloned().partition(|it| self.keeps(it));
        let has_policy =
            |grant: &NetworkGrant| had.iter().any(|it| it.policy_name() == grant.policy_name());
        for grant in &ending {
            for other in self.most_for(grant) {
                let both = match (&grant.connection, other.policy_name()) {
                    (Some(_), _) => grant.within(&other),
                    (None, Some(_)) if has_policy(&other) => None,
                    (None, _) => other.within(grant),
                };
                let new = both.filter(|it| !it.is_covered_by(&left));
                left.extend(new);
            }
        }
        with_one_set_of_pods(left)
    }

    fn keeps(self, grant: &NetworkGrant) -> bool {
        let Self { isolation, is_whole } = self;
        (is_whole && isolation.peers(grant.direction).is_none())
            || (!is_whole && grant.connection.is_none())
            || (grant.is_to_api_server() && isolation.api_server.is_some())
            || grant.is_covered_by(&self.most_for(grant))
    }

    /// The grants that can stand in for `grant`. Those of the same block come first.
    fn most_for(self, grant: &NetworkGrant) -> Vec<NetworkGrant> {
        let Self { isolation, is_whole } = self;
        let mut most: Vec<_> =
            isolation.connections.iter().cloned().chain(isolation.listed()).collect();
        if let Some(peers) = isolation.peers(grant.direction).filter(|_| is_whole) {
            // Members may name the platform also where the provider's own policy leaves it out.
            let has_platform = grant.connection.is_none()
                || (peers.own_namespaces != AllowFrom::Nothing && peers.except.is_empty());
            let own = GrantedPeer::WholeTenant(peers.own_tenant.to_string());
            let own = NetworkGrant::unlimited(grant.direction, own);
            most.extend(isolation.platform(grant.direction).filter(|_| has_platform));
            most.extend((peers.own_namespaces == AllowFrom::Tenant).then_some(own));
            most.extend(isolation.to_api_server().chain(isolation.to_dns()));
        }
        most.sort_by_key(|it| it.connection != grant.connection);
        most
    }

    /// Takes all that it does not allow out of an `isolation` that a writer is about to render.
    pub fn limit(self, isolation: &mut Isolation) {
        let platform = Direction::BOTH.into_iter().filter_map(|direction| {
            let is_admitted = isolation.peers(direction)?.own_namespaces != AllowFrom::Nothing;
            isolation.platform(direction).filter(|_| is_admitted)
        });
        let had: Vec<_> = (isolation.connections.iter().cloned().chain(isolation.listed()))
            .chain(isolation.to_api_server().chain(platform))
            .collect();
        let mut left = self.left_of(&had);
        if isolation.egress.as_ref().is_some_and(|it| !it.except.is_empty()) {
            let was_its_own =
                |grant: &NetworkGrant| had.iter().any(|it| it.connection == grant.connection);
            left.retain(|it| was_its_own(it) || !leads_to_control_plane(it));
        }
        isolation.connections = left.iter().filter(|it| it.connection.is_some()).cloned().collect();
        if !self.is_whole {
            return;
        }
        if !isolation.to_api_server().eq(left.iter().filter(|it| it.is_to_api_server()).cloned()) {
            isolation.api_server = Some(left.iter().filter_map(as_api_server).collect());
        }
        isolation.has_platform_egress &=
            self.isolation.has_platform_egress || self.isolation.egress.is_none();
        for (direction, peers) in [
            (Direction::Ingress, &mut isolation.ingress),
            (Direction::Egress, &mut isolation.egress),
        ] {
            let (Some(peers), Some(most)) = (peers, self.isolation.peers(direction)) else {
                continue;
            };
            peers.other_tenants.retain(|it| most.other_tenants.contains(it));
            if let Some(most) = &most.platform_namespaces {
                let names = peers.platform_namespaces.as_ref();
                peers.platform_namespaces = Some(names.map_or(most.clone(), |it| it & most));
            }
            peers.cidrs.clear();
            for grant in left.iter().filter(|it| it.direction == direction && it.is_listed()) {
                if let GrantedPeer::Addresses { block, except } = &grant.peer {
                    peers.cidrs.insert((*block).into(), except.iter().copied().collect());
                }
            }
        }
    }
}

/// Whether `grant` lets pods out to a namespace that the platform of a data namespace does not include.
pub(super) fn leads_to_control_plane(grant: &NetworkGrant) -> bool {
    grant.direction == Direction::Egress
        && matches!(&grant.peer, GrantedPeer::Namespaces { names, .. } if CONTROL_PLANE.iter().any(|it| names.contains(*it)))
}

fn as_api_server(grant: &NetworkGrant) -> Option<SocketAddr> {
    let (_, port, _) = grant.ports.numbered().next().filter(|_| grant.is_to_api_server())?;
    Some(SocketAddr::new(grant.peer.block()?.addr(), port.try_into().ok()?))
}

/// A NetworkPolicy is for one set of pods, which is that of its first grant. Any grant for other pods is dropped.
fn with_one_set_of_pods(mut grants: Vec<NetworkGrant>) -> Vec<NetworkGrant> {
    let mut chosen = BTreeMap::<_, Labels>::new();
    grants.retain_mut(|grant| {
        let pods = chosen.entry(grant.policy_name()).or_insert_with(|| grant.pods.clone());
        let has_them = grant.pods.iter().all(|(key, value)| pods.get(key) == Some(value));
        grant.pods.clone_from(pods);
        has_them
    });
    grants
}
