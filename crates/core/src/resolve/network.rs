//! Who may connect to a namespace's pods, and where they may connect to.

use std::collections::BTreeSet;

use crate::boundary::CONTROL_PLANE;
use crate::model::{AllowFrom, Environment, IntegrationConfig, Network, Tenant};
use crate::names::{Cidr, NamespaceName, TenantName};
use crate::words;

/// The traffic that a namespace allows in each direction. `None` leaves that direction open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Isolation {
    pub ingress: Option<Peers>,
    /// DNS is allowed besides.
    pub egress: Option<Peers>,
    /// The DNS servers besides the cluster's own pods.
    pub dns_cidrs: BTreeSet<Cidr>,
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
    pub cidrs: BTreeSet<Cidr>,
}

impl Peers {
    /// The peers that are listed by name or address, as the protection policy reads them. It leaves out
    /// the namespace's own tenant.
    pub fn listed(&self) -> String {
        let tenants = self.other_tenants.iter().map(|name| format!("tenant:{name}"));
        let namespaces =
            self.platform_namespaces.iter().flatten().map(|name| format!("namespace:{name}"));
        let cidrs = self.cidrs.iter().map(|cidr| format!("cidr:{cidr}"));
        words::join(tenants.chain(namespaces).chain(cidrs), ",")
    }
}

/// The settings of `environment`, over those of `tenant`, over the platform's.
pub fn merged(
    tenant: &Tenant,
    environment: Option<&Environment>,
    config: &IntegrationConfig,
) -> Network {
    let of_tenant = tenant.network.merged_over(&config.network);
    match environment {
        Some(environment) => environment.network.merged_over(&of_tenant),
        None => of_tenant,
    }
}

/// The isolation of a namespace of `tenant`, whose settings are [`merged`] in `network`.
pub fn isolation(tenant: &TenantName, network: &Network, is_data: bool) -> Isolation {
    let peers = |others: &BTreeSet<TenantName>, cidrs: &BTreeSet<Cidr>, except| {
        let others = others.iter().filter(|other| *other != tenant);
        Peers {
            own_tenant: tenant.clone(),
            own_namespaces: AllowFrom::Tenant,
            other_tenants: others.cloned().collect(),
            platform_namespaces: network.platform_namespaces.clone(),
            except,
            cidrs: cidrs.clone(),
        }
    };
    let egress = if is_data {
        Some(peers(&network.egress_tenants, &network.data_egress_cidrs, &CONTROL_PLANE))
    } else {
        network
            .restricts_egress()
            .then(|| peers(&network.egress_tenants, &network.egress_cidrs, &[]))
    };
    let ingress = network.isolates().then(|| Peers {
        own_namespaces: network.allow_from.unwrap_or(AllowFrom::Tenant),
        ..peers(&network.allow_tenants, &network.allow_cidrs, &[])
    });
    Isolation { ingress, egress, dns_cidrs: network.dns_cidrs.clone() }
}
