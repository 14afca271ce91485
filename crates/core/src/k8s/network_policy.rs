//! A NetworkPolicy.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::Ports;
use crate::model::{Direction, Selector};
use crate::object::{Object, elements};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkPolicy {
    /// None if its selector is not valid.
    pub pods: Option<Selector>,
    /// None unless it isolates its pods in that direction.
    ingress: Option<Vec<PolicyRule>>,
    egress: Option<Vec<PolicyRule>>,
}

/// One peer of one rule, with that rule's ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyRule {
    pub peer: Peer,
    pub ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    Anyone,
    /// Without `namespaces`, they are in the policy's own.
    Pods {
        namespaces: Option<Selector>,
        pods: Selector,
    },
    Addresses {
        block: IpNet,
        except: Vec<IpNet>,
    },
    /// A selector or a block that is not valid, which older API servers have stored. Network plugins differ
    /// in whom it admits.
    Invalid,
}

impl NetworkPolicy {
    /// What it allows in `direction`, if it isolates that way.
    pub fn rules(&self, direction: Direction) -> Option<&[PolicyRule]> {
        match direction {
            Direction::Ingress => self.ingress.as_deref(),
            Direction::Egress => self.egress.as_deref(),
        }
    }

    pub fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.ingress.iter().chain(&self.egress).flatten().map(|rule| &rule.peer)
    }
}

impl From<&Object> for NetworkPolicy {
    fn from(policy: &Object) -> Self {
        let spec = &policy["spec"];
        let types = elements(&spec["policyTypes"]);
        // Without `policyTypes`, a policy is for ingress, and for egress if it has such rules.
        let isolates = |name: &str, by_default| {
            if types.is_empty() { by_default } else { types.iter().any(|it| it == name) }
        };
        let rules = |list: &str, field: &str| {
            let of_rule = |rule: &Value| {
                let peers = match elements(&rule[field]) {
                    [] => vec![Peer::Anyone],
                    entries => entries
                        .iter()
                        .map(|it| Peer::from_entry(it).unwrap_or(Peer::Invalid))
                        .collect(),
                };
                let ports = Ports::from_rule(&rule["ports"]);
                peers.into_iter().map(move |peer| PolicyRule { peer, ports: ports.clone() })
            };
            elements(&spec[list]).iter().flat_map(of_rule).collect()
        };
        Self {
            pods: selector(&spec["podSelector"]),
            ingress: isolates("Ingress", true).then(|| rules("ingress", "from")),
            egress: isolates("Egress", !elements(&spec["egress"]).is_empty())
                .then(|| rules("egress", "to")),
        }
    }
}

impl Peer {
    /// Reads an entry of `from` or `to`, if it is valid.
    fn from_entry(entry: &Value) -> Option<Self> {
        let network = |text: &Value| text.as_str()?.parse::<IpNet>().ok();
        if let Some(block) = entry.get("ipBlock").filter(|it| !it.is_null()) {
            let except = elements(&block["except"]).iter().filter_map(network).collect();
            return Some(Self::Addresses { block: network(&block["cidr"])?, except });
        }
        let namespaces = match &entry["namespaceSelector"] {
            Value::Null => None,
            given => Some(selector(given)?),
        };
        Some(Self::Pods { namespaces, pods: selector(&entry["podSelector"])? })
    }
}

/// A selector that is left out selects everything.
fn selector(value: &Value) -> Option<Selector> {
    let all = json!({});
    Selector::of_kubernetes(if value.is_null() { &all } else { value })
}
