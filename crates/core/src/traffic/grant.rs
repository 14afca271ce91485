//! Traffic that the provider allows for one peer, and the form in which a namespace notes it.
//!
//! The protection policy reads that note, to let members write NetworkPolicies for the same traffic. An
//! apply reads it to tell what a change takes away.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::Labels;
use crate::k8s::{Ports, Selection};
use crate::model::layout::SANDBOX;
use crate::model::{Direction, is_inside};
use crate::names::NamespaceName;
use crate::object::{Object, elements};
use crate::time::Deadline;
use crate::{keys, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkGrant {
    pub direction: Direction,
    /// The `inbound` or `outbound` block that gives it. Without one, the `network` block does.
    pub connection: Option<String>,
    pub peer: GrantedPeer,
    pub ports: Ports,
    /// The labels of the namespace's own pods that it is for.
    pub pods: Labels,
    pub expires: Option<Deadline>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GrantedPeer {
    /// The namespaces that meet each condition, but for sandboxes and released ones.
    Namespaces {
        /// None for those of no tenant.
        tenant: Option<String>,
        environment: Option<String>,
        /// With none, any name will do.
        names: BTreeSet<String>,
    },
    /// A tenant that `network` lists, with every namespace that has its label.
    WholeTenant(String),
    Addresses {
        block: IpNet,
        except: BTreeSet<IpNet>,
    },
}

impl NetworkGrant {
    /// All traffic with `peer`, by the `network` block.
    pub fn unlimited(direction: Direction, peer: GrantedPeer) -> Self {
        let (ports, pods) = (Ports::all(), Labels::new());
        Self { direction, connection: None, peer, ports, pods, expires: None }
    }

    /// All traffic with every namespace of the platform.
    pub fn any_platform(direction: Direction) -> Self {
        Self::unlimited(direction, GrantedPeer::platform([""; 0]))
    }

    /// The annotation that has a namespace's grants for `direction`.
    pub fn annotation(direction: Direction) -> &'static str {
        if direction == Direction::Ingress { keys::INGRESS_GRANTS } else { keys::EGRESS_GRANTS }
    }

    /// The annotation that has the peers which the `network` block lists for `direction`.
    pub fn annotation_of_listed(direction: Direction) -> &'static str {
        if direction == Direction::Ingress { keys::INGRESS_PEERS } else { keys::EGRESS_PEERS }
    }

    /// The grants that `namespace` notes.
    pub fn noted_on(namespace: &Object) -> Vec<Self> {
        let of_direction = |direction| {
            let lines =
                namespace.annotation(Self::annotation(direction)).unwrap_or_default().lines();
            lines.filter_map(move |line| Self::from_line(direction, line))
        };
        Direction::BOTH.into_iter().flat_map(of_direction).collect()
    }

    /// The grants that `namespace` notes, and one for each tenant and address block that it lists.
    pub fn all_on(namespace: &Object) -> Vec<Self> {
        let mut grants = Self::noted_on(namespace);
        for direction in Direction::BOTH {
            let listed = namespace.annotation(Self::annotation_of_listed(direction));
            let peers = listed.unwrap_or_default().split(',').filter_map(|entry| {
                match entry.split_once(':')? {
                    ("tenant", name) => Some(GrantedPeer::WholeTenant(name.to_owned())),
                    ("cidr", block) => Some(GrantedPeer::addresses(block.parse().ok()?, [])),
                    _ => None,
                }
            });
            grants.extend(peers.map(|peer| Self::unlimited(direction, peer)));
        }
        grants
    }

    /// The annotations that note `grants`.
    pub fn annotations(grants: &[Self]) -> impl Iterator<Item = (&'static str, String)> {
        let of_direction = move |direction| {
            let lines = grants.iter().filter(|it| it.direction == direction).map(Self::to_line);
            (Self::annotation(direction), words::join(lines, "\n"))
        };
        Direction::BOTH.into_iter().map(of_direction).filter(|(_, lines)| !lines.is_empty())
    }

    /// Words such as `name:checkout tenant:checkout TCP:8080-8080 pod:app=api`. No value has a space.
    fn to_line(&self) -> String {
        let mut line: Vec<_> = self.connection.iter().map(|it| format!("name:{it}")).collect();
        match &self.peer {
            GrantedPeer::Namespaces { tenant, environment, names } => {
                line.push(tenant.as_ref().map_or("platform".into(), |it| format!("tenant:{it}")));
                line.extend(environment.iter().map(|it| format!("environment:{it}")));
                line.extend(names.iter().map(|it| format!("namespace:{it}")));
            }
            GrantedPeer::WholeTenant(name) => line.push(format!("tenant:{name}")),
            GrantedPeer::Addresses { block, except } => {
                line.push(format!("cidr:{block}"));
                line.extend(except.iter().map(|it| format!("except:{it}")));
            }
        }
        if self.ports.is_all() {
            line.push("all-ports".into());
        } else {
            let ranges = self.ports.numbered();
            line.extend(ranges.map(|(protocol, first, last)| format!("{protocol}:{first}-{last}")));
        }
        line.extend(self.pods.iter().map(|(key, value)| format!("pod:{key}={value}")));
        line.extend(self.expires.map(|it| format!("expires:{it}")));
        line.join(" ")
    }

    fn from_line(direction: Direction, line: &str) -> Option<Self> {
        let pairs = || line.split(' ').filter_map(|word| word.split_once(':'));
        let all = |key: &'static str| pairs().filter(move |it| it.0 == key).map(|it| it.1);
        let one = |key| all(key).next().map(String::from);
        let peer = match all("cidr").next() {
            Some(block) => GrantedPeer::addresses(
                block.parse().ok()?,
                all("except").filter_map(|it| it.parse().ok()),
            ),
            None => GrantedPeer::Namespaces {
                tenant: one("tenant"),
                environment: one("environment"),
                names: all("namespace").map(String::from).collect(),
            },
        };
        let ranges: Vec<_> = pairs()
            .filter_map(|(protocol, range)| format!("{range}/{protocol}").parse().ok())
            .collect();
        let pods = all("pod").filter_map(|it| it.split_once('='));
        Some(Self {
            direction,
            connection: one("name"),
            peer,
            ports: Ports::from_listed(&ranges),
            pods: pods.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            expires: all("expires").next().and_then(|it| it.parse().ok()),
        })
    }

    /// Whether it is all traffic with a peer that the `network` block lists.
    pub fn is_listed(&self) -> bool {
        self.connection.is_none() && self.ports.is_all()
    }

    /// Whether `network.api_server` gives it.
    pub fn is_to_api_server(&self) -> bool {
        self.connection.is_none() && !self.ports.is_all() && self.peer.block().is_some()
    }

    /// The name of its NetworkPolicy, unless that is the one for isolation.
    pub fn policy_name(&self) -> Option<String> {
        match &self.connection {
            Some(name) => Some(format!("tenancy-{}-{name}", self.direction.block())),
            None => self.is_to_api_server().then(|| "tenancy-api-server".into()),
        }
    }

    /// What both this and `other` allow, under this one's name.
    pub fn within(&self, other: &Self) -> Option<Self> {
        let mut pods = self.pods.clone();
        let pods_agree = (other.pods.iter()).all(|(key, value)| {
            pods.insert(key.clone(), value.clone()).is_none_or(|it| it == *value)
        });
        let both = Self {
            peer: self.peer.within(&other.peer)?,
            ports: self.ports.within(&other.ports),
            pods,
            expires: self.expires.into_iter().chain(other.expires).min(),
            ..self.clone()
        };
        (self.direction == other.direction && pods_agree && !both.ports.is_empty()).then_some(both)
    }

    /// Whether one of the `others` allows all that this does, for as long.
    pub fn is_covered_by(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.includes(self))
    }

    /// Whether it allows all that `other` does, for as long.
    pub fn includes(&self, other: &Self) -> bool {
        other.within(self).as_ref() == Some(other)
    }

    /// Whether it allows all that one `peer` of a `rule` in the `spec` of a NetworkPolicy does.
    pub fn covers(&self, spec: &Value, rule: &Value, peer: &Value) -> bool {
        let labels = &spec["podSelector"]["matchLabels"];
        self.peer.covers(peer)
            && self.ports.includes(&Ports::from_rule(&rule["ports"]))
            && self.pods.iter().all(|(key, value)| labels[key] == **value)
    }
}

impl GrantedPeer {
    /// The namespaces of no tenant that have these `names`, or all of them if there is no name.
    pub fn platform(names: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        let names = names.into_iter().map(|it| it.to_string()).collect();
        Self::Namespaces { tenant: None, environment: None, names }
    }

    /// `block` without those of the `holes` that lie inside it.
    pub fn addresses(block: IpNet, holes: impl IntoIterator<Item = IpNet>) -> Self {
        Self::Addresses {
            block,
            except: holes.into_iter().filter(|it| is_inside(*it, block)).collect(),
        }
    }

    /// Whether it has the namespace with these `labels`.
    pub fn includes(&self, labels: &Labels) -> bool {
        let label = |key| labels.get(key);
        let is_of = |tenant: &String| {
            let was = || keys::was(tenant).is_some_and(|key| labels.contains_key(&key));
            label(keys::TENANT).is_some_and(|it| it == tenant || was())
        };
        match self {
            Self::Namespaces { tenant, environment, names } => {
                tenant.as_ref().map_or_else(|| label(keys::TENANT).is_none(), is_of)
                    && (environment.is_none() || label(keys::ENVIRONMENT) == environment.as_ref())
                    && (names.is_empty()
                        || label(keys::NAMESPACE_NAME).is_some_and(|it| names.contains(it)))
                    && (tenant.is_none()
                        || (label(keys::RELEASED).is_none()
                            && label(keys::KIND).is_none_or(|it| it != SANDBOX)))
            }
            Self::WholeTenant(name) => is_of(name),
            Self::Addresses { .. } => false,
        }
    }

    /// Whether it is an address block that has `address`.
    pub fn has_address(&self, address: IpAddr) -> bool {
        matches!(self, Self::Addresses { block, except }
            if block.contains(&address) && !except.iter().any(|it| it.contains(&address)))
    }

    /// The tenant whose namespaces it has.
    pub fn tenant(&self) -> Option<&str> {
        match self {
            Self::WholeTenant(name) | Self::Namespaces { tenant: Some(name), .. } => Some(name),
            _ => None,
        }
    }

    pub fn block(&self) -> Option<IpNet> {
        if let Self::Addresses { block, .. } = self { Some(*block) } else { None }
    }

    /// Whether the `peer` of a NetworkPolicy can never pick more than this.
    fn covers(&self, peer: &Value) -> bool {
        let selection = Selection::of_namespaces(peer);
        let is = |key, value: &String| selection.requires(key, |it| it == value);
        let is_of = |tenant: &String| {
            is(keys::TENANT, tenant) || selection.previous_names().any(|it| it == tenant)
        };
        match self {
            Self::Addresses { block, except } => {
                let holes = elements(&peer["ipBlock"]["except"]);
                peer["ipBlock"]["cidr"] == block.to_string()
                    && except.iter().all(|it| holes.contains(&it.to_string().into()))
            }
            Self::WholeTenant(name) => is_of(name),
            Self::Namespaces { tenant, environment, names } => {
                let is_reserved =
                    |it: &str| it.parse().is_ok_and(|it: NamespaceName| it.is_always_reserved());
                let has_same_holder = match tenant {
                    Some(tenant) => {
                        is_of(tenant)
                            && selection.rules_out(keys::RELEASED)
                            && selection.rules_out_value(keys::KIND, SANDBOX)
                    }
                    None => {
                        selection.rules_out(keys::TENANT)
                            || selection.requires(keys::NAMESPACE_NAME, is_reserved)
                    }
                };
                has_same_holder
                    && environment.iter().all(|it| is(keys::ENVIRONMENT, it))
                    && (names.is_empty()
                        || selection.requires(keys::NAMESPACE_NAME, |it| names.contains(it)))
            }
        }
    }

    /// Whether the `peer` of a NetworkPolicy has this one's holder, address block or one of its names.
    pub fn is_named_by(&self, peer: &Value) -> bool {
        let selection = Selection::of_namespaces(peer);
        let names_tenant = |tenant: &String| {
            selection.asks_for(keys::TENANT, tenant)
                || selection.previous_names().any(|it| it == tenant)
        };
        match self {
            Self::Addresses { block, .. } => {
                peer["ipBlock"]["cidr"].as_str().and_then(|it| it.parse().ok()) == Some(*block)
            }
            Self::WholeTenant(name) => names_tenant(name),
            Self::Namespaces { tenant: None, names, .. } if names.is_empty() => self.covers(peer),
            Self::Namespaces { tenant, names, .. } => {
                tenant.iter().any(names_tenant)
                    || names.iter().any(|it| selection.asks_for(keys::NAMESPACE_NAME, it))
            }
        }
    }

    /// What this and `other` have in common.
    fn within(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Addresses { block, except }, Self::Addresses { block: most, except: more }) => {
                let smaller = [(block, most), (most, block)]
                    .into_iter()
                    .find(|(it, outer)| outer.contains(*it))?
                    .0;
                let is_new = |hole: &&IpNet| !except.iter().any(|it| it.contains(*hole));
                let holes: Vec<_> =
                    except.iter().chain(more.iter().filter(is_new)).copied().collect();
                (!holes.iter().any(|it| it.contains(smaller)))
                    .then(|| Self::addresses(*smaller, holes))
            }
            (
                Self::WholeTenant(name) | Self::Namespaces { tenant: Some(name), .. },
                Self::WholeTenant(other),
            ) => (name == other).then(|| self.clone()),
            (Self::WholeTenant(_), Self::Namespaces { .. }) => other.within(self),
            (
                Self::Namespaces { tenant, environment, names },
                Self::Namespaces { tenant: holder, environment: part, names: listed },
            ) => {
                let is_open = names.is_empty() || listed.is_empty();
                let names = if is_open { names | listed } else { names & listed };
                let agree = tenant == holder
                    && environment.iter().zip(part).all(|(one, other)| one == other)
                    && (is_open || !names.is_empty());
                let environment = environment.clone().or_else(|| part.clone());
                agree.then(|| Self::Namespaces { tenant: tenant.clone(), environment, names })
            }
            _ => None,
        }
    }
}

/// Such as `environment prod of tenant checkout`.
impl fmt::Display for GrantedPeer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Addresses { block, except } if except.is_empty() => write!(f, "{block}"),
            Self::Addresses { block, except } => {
                write!(f, "{block} except {}", words::list(except))
            }
            Self::WholeTenant(name) => write!(f, "tenant {name}"),
            Self::Namespaces { tenant, environment, names } => {
                let names = (!names.is_empty()).then(|| words::list(names));
                let environment = environment.as_ref().map(|it| format!("environment {it}"));
                let holder =
                    tenant.as_ref().map_or("the platform".into(), |it| format!("tenant {it}"));
                f.write_str(&words::join(
                    names.into_iter().chain(environment).chain([holder]),
                    " of ",
                ))
            }
        }
    }
}
