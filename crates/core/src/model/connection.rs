//! Connections: traffic that a tenant allows for one peer, on some ports.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use crate::names::{
    Cidr, EnvironmentName, LabelValue, NamespaceName, QualifiedName, TenantName, dns_label,
    not_ipv4_mapped,
};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, Inline, block, text};
use crate::time::Deadline;

block! {
    /// Traffic that may come in.
    pub struct Inbound checked by Inbound::check {
        /// A DNS label. The name of its NetworkPolicy ends with it.
        name: ConnectionName,
        /// The tenant whose pods may connect. Its sandboxes and released namespaces may not.
        from_tenant: Option<TenantName>,
        /// With `from_tenant`, only this environment of it.
        from_environment: Option<EnvironmentName>,
        /// The namespaces whose pods may connect, of a tenant or of the platform. A later holder of
        /// the name may not.
        from_namespaces: BTreeSet<NamespaceName>,
        /// The address block that may connect.
        from_cidr: Option<Cidr>,
        terms: Inline<ConnectionTerms>,
    }

    /// Traffic that may go out while egress is restricted.
    pub struct Outbound checked by Outbound::check {
        /// A DNS label. The name of its NetworkPolicy ends with it.
        name: ConnectionName,
        /// The tenant that pods may connect to, if it lets them in.
        to_tenant: Option<TenantName>,
        /// With `to_tenant`, only this environment of it.
        to_environment: Option<EnvironmentName>,
        /// The namespaces that pods may connect to, of a tenant or of the platform.
        to_namespaces: BTreeSet<NamespaceName>,
        /// The address block that pods may connect to.
        to_cidr: Option<Cidr>,
        terms: Inline<ConnectionTerms>,
    }

    /// What an `inbound` or `outbound` block says besides its name and its peer.
    pub struct ConnectionTerms {
        /// Smaller blocks to leave out of the address block.
        except: BTreeSet<Cidr>,
        /// The tenant's own namespaces, by full or listed name, `sandbox` or `self-service`. The
        /// default is all but the sandboxes, and for `outbound` all but the data namespaces too.
        namespaces: BTreeSet<NamespaceName>,
        /// The labels of the tenant's own pods that it is for. The default is all pods.
        pods: BTreeMap<QualifiedName, LabelValue>,
        /// The pods' ports, such as `8080`, `9000-9100` or `53/UDP`. The default is all ports.
        ports: BTreeSet<PortRange>,
        /// When it ends, with a time zone, such as `2027-01-31T18:00:00Z`. From then on its
        /// NetworkPolicies are drift, and `tenancy reconcile` deletes them.
        expires: Option<Deadline>,
    }
}

text! {
    /// The name of an `inbound` or `outbound` block.
    pub struct ConnectionName like DNS_LABEL checked by dns_label;
    /// A port or a range of ports, with its protocol unless that is TCP.
    pub struct PortRange checked by |text| parse_ports(text).map(drop);
}

/// The way that traffic goes, as seen from a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Ingress,
    Egress,
}

/// An `inbound` or an `outbound` block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection<'a> {
    pub direction: Direction,
    pub name: &'a ConnectionName,
    pub tenant: Option<&'a TenantName>,
    pub environment: Option<&'a EnvironmentName>,
    pub namespaces: &'a BTreeSet<NamespaceName>,
    pub cidr: Option<&'a Cidr>,
    pub terms: &'a ConnectionTerms,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Ingress, Self::Egress];

    /// The name of a tenant's blocks for this direction.
    pub fn block(self) -> &'static str {
        if self == Self::Ingress { "inbound" } else { "outbound" }
    }

    /// The field of a NetworkPolicy that has its rules for this direction.
    pub fn rules(self) -> &'static str {
        if self == Self::Ingress { "ingress" } else { "egress" }
    }

    /// The field of such a rule that has its peers. The arguments that name a peer start with it too.
    pub fn peers(self) -> &'static str {
        if self == Self::Ingress { "from" } else { "to" }
    }

    pub fn policy_type(self) -> &'static str {
        if self == Self::Ingress { "Ingress" } else { "Egress" }
    }

    pub fn opposite(self) -> Self {
        if self == Self::Ingress { Self::Egress } else { Self::Ingress }
    }
}

impl Inbound {
    pub fn connection(&self) -> Connection<'_> {
        Connection {
            direction: Direction::Ingress,
            tenant: self.from_tenant.as_ref(),
            environment: self.from_environment.as_ref(),
            namespaces: &self.from_namespaces,
            cidr: self.from_cidr.as_ref(),
            name: &self.name,
            terms: &self.terms,
        }
    }

    fn check(&self, decoder: &mut Decoder) {
        self.connection().check(decoder);
    }
}

impl Outbound {
    pub fn connection(&self) -> Connection<'_> {
        Connection {
            direction: Direction::Egress,
            tenant: self.to_tenant.as_ref(),
            environment: self.to_environment.as_ref(),
            namespaces: &self.to_namespaces,
            cidr: self.to_cidr.as_ref(),
            name: &self.name,
            terms: &self.terms,
        }
    }

    fn check(&self, decoder: &mut Decoder) {
        self.connection().check(decoder);
    }
}

impl Connection<'_> {
    /// The namespaces that it names without their tenant.
    pub fn bare_names(&self) -> impl Iterator<Item = &NamespaceName> {
        self.namespaces.iter().filter(|_| self.tenant.is_none())
    }

    fn check(&self, decoder: &mut Decoder) {
        let [tenant, environment, namespaces, cidr] =
            ["tenant", "environment", "namespaces", "cidr"]
                .map(|it| format!("{}_{it}", self.direction.peers()));
        let names_pods = self.tenant.is_some() || !self.namespaces.is_empty();
        if self.environment.is_some() && self.tenant.is_none() {
            decoder.error_at(&environment, format!("say whose environment it is, with `{tenant}`"));
        } else if !names_pods && self.cidr.is_none() {
            decoder.error(format!("it names no peer; set `{tenant}`, `{namespaces}` or `{cidr}`"));
        }
        let Some(block) = self.cidr else {
            if !self.terms.except.is_empty() {
                decoder.error_at("except", format!("it needs the address block `{cidr}`"));
            }
            return;
        };
        if names_pods {
            let other = if self.tenant.is_some() { tenant } else { namespaces };
            let message =
                format!("`{other}` is another sort of peer; give each a block of its own");
            decoder.error_at(&cidr, message);
        }
        if let Err(error) = not_ipv4_mapped(block) {
            decoder.error_at(&cidr, error);
        }
        for hole in self.terms.except.iter().filter(|it| !is_inside(it.block(), block.block())) {
            let message =
                format!("{hole} is not a smaller block inside {block}; remove or correct it");
            decoder.error_at("except", message);
        }
    }
}

/// Whether Kubernetes takes `hole` as an `except` of `block`.
pub fn is_inside(hole: IpNet, block: IpNet) -> bool {
    hole != block && block.contains(&hole)
}

impl PortRange {
    pub const PROTOCOLS: [&str; 3] = ["TCP", "UDP", "SCTP"];

    /// Its protocol, its first port and its last.
    pub fn parts(&self) -> (&'static str, u16, u16) {
        parse_ports(self).expect("it was checked when it was read")
    }
}

fn parse_ports(text: &str) -> Result<(&'static str, u16, u16), Invalid> {
    const FORMS: &str = r#"such as "8080", "9000-9100" or "53/UDP""#;
    let (range, protocol) = text.split_once('/').unwrap_or((text, "TCP"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let number = |part: &str| {
        if part.is_empty() || !part.bytes().all(|it| it.is_ascii_digit()) {
            invalid!("{text:?} is not a port's number or a range; write one {FORMS}");
        }
        match part.parse() {
            Ok(port @ 1..) => Ok(port),
            _ => invalid!("{text:?} is out of range; ports go from 1 to 65535"),
        }
    };
    let (first, last) = (number(first)?, number(last)?);
    let Some(protocol) = PortRange::PROTOCOLS.iter().find(|it| it.eq_ignore_ascii_case(protocol))
    else {
        invalid!("{text:?} has no protocol that a NetworkPolicy knows; use TCP, UDP or SCTP");
    };
    if first > last {
        invalid!("{text:?} ends before it starts; write \"{last}-{first}\"");
    }
    Ok((protocol, first, last))
}
