//! What may reach a tenant's pods, and what they may reach.

use std::collections::BTreeSet;

use super::NetworkGuardrails;
use crate::names::{Cidr, NamespaceName, TenantName, not_ipv4_mapped};
use crate::schema::{Declared, Decoder, Field, Inline, Schema, block, choice};

block! {
    /// Network isolation.
    pub struct Network checked by Network::check {
        /// Admit traffic only from the tenant's own namespaces, the platform's, and what is listed
        /// here. The default is `true`.
        isolation: Option<bool>,
        /// Which of the tenant's own namespaces may connect: `tenant` (all, the default),
        /// `environment`, `namespace`, or `nothing`, which also leaves out the platform's and lets
        /// members admit traffic pod by pod. It turns `isolation` on.
        allow_from since 2: Option<AllowFrom>,
        /// The namespaces that count as the platform's. If this is set nowhere, all namespaces
        /// outside tenants do.
        platform_namespaces: Option<BTreeSet<NamespaceName>>,
        /// Other tenants whose pods may connect.
        allow_tenants: BTreeSet<TenantName>,
        /// Address blocks that may connect, such as a load balancer's.
        allow_cidrs: BTreeSet<Cidr>,
        /// Let pods connect only to the tenant, DNS, the platform's namespaces, `egress_tenants`
        /// and `egress_cidrs`. The default is `false`.
        restrict_egress: Option<bool>,
        /// Other tenants that pods may connect to while egress is restricted.
        egress_tenants: BTreeSet<TenantName>,
        /// Address blocks that pods may connect to while egress is restricted.
        egress_cidrs: BTreeSet<Cidr>,
        /// Address blocks that pods in data namespaces may connect to, such as a backup store's.
        /// `egress_cidrs` do not apply there. No block should contain the API server's address.
        data_egress_cidrs: BTreeSet<Cidr>,
        /// Address blocks of DNS servers that are not pods, such as `169.254.20.10/32` for a
        /// cache on each node. Pods may reach their port 53 alone, in data namespaces too.
        dns_cidrs since 2: BTreeSet<Cidr>,
        /// Let pods reach the API server's endpoints, on its port alone, while egress is restricted.
        /// It does not apply in data namespaces. The default is `false`.
        api_server since 3: Option<bool>,
        /// Whether pods may connect to the platform's namespaces while egress is restricted. DNS and
        /// `outbound` blocks hold either way. The default is `true`.
        platform_egress since 3: Option<bool>,
        /// The address ranges of the cluster's pods, which are left out of every larger address
        /// block. By default they are worked out from the nodes.
        pod_cidrs since 3: Option<BTreeSet<Cidr>>,
        guardrails: Inline<NetworkGuardrails>,
    }
}

choice! {
    /// Which of a tenant's own namespaces may connect to one of them.
    pub enum AllowFrom {
        Tenant = "tenant",
        Environment = "environment",
        Namespace = "namespace",
        Nothing = "nothing",
    }
}

impl Network {
    /// Whether every level's value of the argument `name` counts, and not only the lowest.
    pub fn adds_up(name: &str) -> bool {
        let is_list = |it: &Field| matches!(it.schema, Schema::Set(_)) && it.name != "pod_cidrs";
        Self::block().field(name).is_some_and(is_list)
            || NetworkGuardrails::block().field(name).is_some()
    }

    /// The settings of one level on top of those `above` it. The guardrails are not merged here, because
    /// those of every level apply.
    pub fn merged_over(&self, above: &Self) -> Self {
        Self {
            isolation: self.isolation.or(self.allow_from.map(|_| true)).or(above.isolation),
            allow_from: self.allow_from.or(above.allow_from),
            platform_namespaces: match (&self.platform_namespaces, &above.platform_namespaces) {
                (Some(own), Some(inherited)) => Some(own | inherited),
                (own, inherited) => own.clone().or_else(|| inherited.clone()),
            },
            allow_tenants: &self.allow_tenants | &above.allow_tenants,
            allow_cidrs: &self.allow_cidrs | &above.allow_cidrs,
            restrict_egress: self.restrict_egress.or(above.restrict_egress),
            egress_tenants: &self.egress_tenants | &above.egress_tenants,
            egress_cidrs: &self.egress_cidrs | &above.egress_cidrs,
            data_egress_cidrs: &self.data_egress_cidrs | &above.data_egress_cidrs,
            dns_cidrs: &self.dns_cidrs | &above.dns_cidrs,
            api_server: self.api_server.or(above.api_server),
            platform_egress: self.platform_egress.or(above.platform_egress),
            pod_cidrs: self.pod_cidrs.clone().or_else(|| above.pod_cidrs.clone()),
            guardrails: self.guardrails.clone(),
        }
    }

    fn check(&self, decoder: &mut Decoder) {
        if self.allow_from.is_some() && self.isolation == Some(false) {
            decoder.error_at(
                "allow_from",
                "`isolation = false` admits everyone; remove one of the two",
            );
        }
        for (field, cidrs) in [
            ("allow_cidrs", &self.allow_cidrs),
            ("egress_cidrs", &self.egress_cidrs),
            ("data_egress_cidrs", &self.data_egress_cidrs),
            ("dns_cidrs", &self.dns_cidrs),
        ] {
            for error in cidrs.iter().filter_map(|cidr| not_ipv4_mapped(cidr).err()) {
                decoder.error_unless_stored_at(field, error);
            }
        }
        for error in self.pod_cidrs.iter().flatten().filter_map(|it| not_ipv4_mapped(it).err()) {
            decoder.error_at("pod_cidrs", error);
        }
        if let Some(everywhere) = self.data_egress_cidrs.iter().find(|cidr| cidr.ends_with("/0")) {
            decoder.error_at(
                "data_egress_cidrs",
                format!("{everywhere} has the API server too; list narrower blocks"),
            );
        }
    }

    pub fn isolates(&self) -> bool {
        self.isolation.unwrap_or(true)
    }

    /// Whether its pods have a way to the API server that the provider keeps open.
    pub fn opens_api_server(&self) -> bool {
        self.restricts_egress() && self.api_server == Some(true)
    }

    pub fn restricts_egress(&self) -> bool {
        self.restrict_egress.unwrap_or(false)
    }
}
