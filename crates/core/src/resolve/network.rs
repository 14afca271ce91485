//! Who may connect to a namespace's pods, and where they may connect to.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use ipnet::IpNet;

use super::NamespaceInLayout;
use crate::boundary::CONTROL_PLANE;
use crate::k8s::Ports;
use crate::model::{AllowFrom, Connection, Direction, Network, Tenant, is_inside};
use crate::names::{Cidr, NamespaceName, TenantName};
use crate::record::Surroundings;
use crate::time::Timestamp;
use crate::traffic::{GrantedPeer, NetworkGrant};
use crate::words;

/// The traffic that a namespace allows in each direction. `None` leaves that direction open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Isolation {
    pub ingress: Option<Peers>,
    /// DNS is allowed besides.
    pub egress: Option<Peers>,
    /// The DNS servers besides the cluster's own pods.
    pub dns_cidrs: BTreeSet<Cidr>,
    /// The endpoints of the API server, if pods may reach them and egress is restricted.
    pub api_server: Option<BTreeSet<SocketAddr>>,
    /// The value of `network.pod_cidrs`. If it is set, nothing is guessed of the pods' addresses.
    pub declared_pod_cidrs: Option<BTreeSet<Cidr>>,
    /// Whether the platform's namespaces may be reached at all while egress is restricted.
    pub has_platform_egress: bool,
    /// What the `inbound` and `outbound` blocks allow, also in a direction that is open anyway.
    pub connections: Vec<NetworkGrant>,
}

impl Isolation {
    /// The namespaces that have the cluster's DNS pods.
    pub const DNS_NAMESPACES: [&str; 2] = ["kube-system", "openshift-dns"];

    pub fn peers(&self, direction: Direction) -> Option<&Peers> {
        if direction == Direction::Ingress { self.ingress.as_ref() } else { self.egress.as_ref() }
    }

    /// The connections that need a NetworkPolicy. In a direction that is open, one would close all else.
    pub fn connections_in_force(&self) -> impl Iterator<Item = &NetworkGrant> {
        self.connections.iter().filter(|it| self.peers(it.direction).is_some())
    }

    /// One grant for each endpoint of the API server.
    pub fn to_api_server(&self) -> impl Iterator<Item = NetworkGrant> {
        self.api_server.iter().flatten().map(|endpoint| NetworkGrant {
            ports: Ports::one(endpoint.port(), "TCP"),
            ..NetworkGrant::unlimited(
                Direction::Egress,
                GrantedPeer::addresses(endpoint.ip().into(), []),
            )
        })
    }

    /// One grant for each tenant and each address block that the `network` block lists.
    pub fn listed(&self) -> impl Iterator<Item = NetworkGrant> {
        Direction::BOTH.into_iter().flat_map(|direction| {
            let peers = self.peers(direction).into_iter();
            let tenants = peers.clone().flat_map(|it| &it.other_tenants);
            let blocks = peers.flat_map(|it| &it.cidrs);
            (tenants.map(|name| GrantedPeer::WholeTenant(name.to_string())))
                .chain(
                    blocks
                        .map(|(block, holes)| GrantedPeer::addresses(block.block(), holes.clone())),
                )
                .map(move |peer| NetworkGrant::unlimited(direction, peer))
        })
    }

    /// All that it allows and that [`Peers::listed`] cannot say.
    pub fn grants(&self) -> Vec<NetworkGrant> {
        let has_holes = |it: &NetworkGrant| matches!(&it.peer, GrantedPeer::Addresses { except, .. } if !except.is_empty());
        let mut grants: Vec<_> = self.connections_in_force().cloned().collect();
        grants.extend(self.to_api_server().chain(self.listed().filter(has_holes)));
        grants.extend(self.to_dns().filter(|_| !self.has_platform_egress));
        grants
    }

    /// Whether `platform_namespaces` limits the traffic in either direction.
    pub fn lists_the_platform(&self) -> bool {
        let egress = self.egress.iter().filter(|_| self.has_platform_egress);
        self.ingress.iter().chain(egress).any(|it| it.platform_namespaces.is_some())
    }

    /// The grant for the cluster's DNS pods, if egress is restricted.
    pub fn to_dns(&self) -> Option<NetworkGrant> {
        let peer = GrantedPeer::platform(Self::DNS_NAMESPACES);
        let all = NetworkGrant::unlimited(Direction::Egress, peer);
        self.egress.is_some().then(|| NetworkGrant { ports: Ports::dns(), ..all })
    }

    /// The grant for the platform's namespaces in `direction`, if that is restricted and any are allowed.
    pub fn platform(&self, direction: Direction) -> Option<NetworkGrant> {
        let names = self.peers(direction)?.platform_namespaces.as_ref();
        let peer = GrantedPeer::platform(names.into_iter().flatten());
        names.is_none_or(|it| !it.is_empty()).then(|| NetworkGrant::unlimited(direction, peer))
    }
}

/// The other ends that are allowed in one direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peers {
    pub own_tenant: TenantName,
    /// Which namespaces of that tenant. `Nothing` leaves out the platform's too.
    pub own_namespaces: AllowFrom,
    pub other_tenants: Vec<TenantName>,
    /// The namespaces of no tenant that are allowed. `None` stands for all of them.
    pub platform_namespaces: Option<BTreeSet<NamespaceName>>,
    /// Namespaces that are left out of those.
    pub except: &'static [&'static str],
    /// Each address block, with the pods' ranges that are left out of it.
    pub cidrs: BTreeMap<Cidr, Vec<IpNet>>,
}

impl Peers {
    /// The peers that are listed by name or address, as the protection policy reads them. It leaves out
    /// the namespace's own tenant, and the address blocks that have a part left out.
    pub fn listed(&self) -> String {
        let tenants = self.other_tenants.iter().map(|name| format!("tenant:{name}"));
        let namespaces =
            self.platform_namespaces.iter().flatten().map(|name| format!("namespace:{name}"));
        let whole = self.cidrs.iter().filter(|(_, holes)| holes.is_empty());
        let cidrs = whole.map(|(cidr, _)| format!("cidr:{cidr}"));
        words::join(tenants.chain(namespaces).chain(cidrs), ",")
    }
}

/// The isolation of one namespace of `tenant`, with the settings of all levels in `network`.
pub(super) fn isolation(
    tenant: &Tenant,
    network: &Network,
    entry: NamespaceInLayout<'_>,
    surroundings: &Surroundings,
    now: Timestamp,
) -> Isolation {
    let is_data = entry.is_among(&tenant.namespaces.data);
    // Most network plugins match a pod by its address too, so a block must not have any.
    let pod_ranges = pod_ranges(network, surroundings);
    let with_holes = |cidr: &Cidr| {
        let holes = pod_ranges.iter().copied().filter(|it| is_inside(*it, cidr.block()));
        (cidr.clone(), holes.collect())
    };
    let peers = |others: &BTreeSet<TenantName>, cidrs: &BTreeSet<Cidr>, except| {
        let others = others.iter().filter(|other| **other != tenant.name);
        Peers {
            own_tenant: tenant.name.clone(),
            own_namespaces: AllowFrom::Tenant,
            other_tenants: others.cloned().collect(),
            platform_namespaces: network.platform_namespaces.clone(),
            except,
            cidrs: cidrs.iter().map(with_holes).collect(),
        }
    };
    let mut egress = if is_data {
        Some(peers(&network.egress_tenants, &network.data_egress_cidrs, &CONTROL_PLANE))
    } else {
        network
            .restricts_egress()
            .then(|| peers(&network.egress_tenants, &network.egress_cidrs, &[]))
    };
    let has_platform_egress = network.platform_egress.unwrap_or(true);
    if let Some(egress) = egress.as_mut().filter(|_| !has_platform_egress) {
        egress.platform_namespaces = Some(BTreeSet::new());
    }
    let ingress = network.isolates().then(|| Peers {
        own_namespaces: network.allow_from.unwrap_or(AllowFrom::Tenant),
        ..peers(&network.allow_tenants, &network.allow_cidrs, &[])
    });

    let holds_here = |Connection { direction, terms, .. }: &Connection<'_>| {
        let is_kept_in = is_data && *direction == Direction::Egress && terms.namespaces.is_empty();
        entry.layout.is_meant_by(&terms.namespaces, entry.name)
            && !is_kept_in
            && !terms.expires.is_some_and(|it| it.has_passed(now))
    };
    let connections = tenant.connections().filter(holds_here);
    let opens_api_server = network.opens_api_server() && !is_data;
    Isolation {
        ingress,
        egress,
        dns_cidrs: network.dns_cidrs.clone(),
        api_server: opens_api_server.then(|| surroundings.api_server.clone()),
        declared_pod_cidrs: network.pod_cidrs.clone(),
        has_platform_egress,
        connections: connections.flat_map(|it| grants_of(it, surroundings, &pod_ranges)).collect(),
    }
}

/// The pods' address ranges as `network` declares them, or else as the nodes have shown them.
pub(super) fn pod_ranges(network: &Network, surroundings: &Surroundings) -> Vec<IpNet> {
    network.pod_cidrs.as_ref().unwrap_or(&surroundings.pod_cidrs).iter().map(Cidr::block).collect()
}

/// One grant for each holder of what `connection` names.
fn grants_of(
    connection: Connection<'_>,
    surroundings: &Surroundings,
    pod_ranges: &[IpNet],
) -> Vec<NetworkGrant> {
    let Connection { direction, name, tenant, environment, namespaces, cidr, terms } = connection;
    let mut names_by_holder = BTreeMap::<_, BTreeSet<String>>::new();
    if let Some(tenant) = tenant {
        // A name may be as that tenant lists it.
        let prefix = format!("{tenant}-");
        let short = namespaces.iter().filter(|it| !it.starts_with(&prefix));
        let prefixed = short.filter_map(|it| format!("{prefix}{it}").parse::<NamespaceName>().ok());
        let names = namespaces.iter().cloned().chain(prefixed).map(|it| it.to_string());
        names_by_holder.insert(Some(tenant.clone()), names.collect());
    }
    for name in connection.bare_names() {
        for holder in surroundings.holders_of(name) {
            names_by_holder.entry(holder).or_default().insert(name.to_string());
        }
    }
    let of_pods = names_by_holder.into_iter().map(|(tenant, names)| GrantedPeer::Namespaces {
        tenant: tenant.map(|it| it.to_string()),
        environment: environment.map(ToString::to_string),
        names,
    });
    let holes = terms.except.iter().map(Cidr::block).chain(pod_ranges.iter().copied());
    let grant = |peer| NetworkGrant {
        direction,
        connection: Some(name.to_string()),
        peer,
        ports: Ports::from_listed(&terms.ports),
        pods: terms.pods.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        expires: terms.expires,
    };
    of_pods.chain(cidr.map(|it| GrantedPeer::addresses(it.block(), holes))).map(grant).collect()
}
