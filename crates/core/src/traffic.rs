//! What NetworkPolicies mean: which namespaces can connect to which, and how that changes.
//!
//! Each end of a connection is judged by itself. The pods of a namespace are stood for by one with
//! no labels, and by one for each pod selector of its policies.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::Selector;
use crate::object::{Object, elements, entries};

type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ingress,
    Egress,
}

/// The namespaces of a cluster, by name.
#[derive(Clone, Debug, Default)]
pub struct Network(pub BTreeMap<String, Site>);

/// One namespace, with its NetworkPolicies by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub name: String,
    pub labels: Labels,
    policies: BTreeMap<String, Policy>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Policy {
    /// None if it is not valid.
    pods: Option<Selector>,
    /// For each [`Direction`], what it allows, if it isolates in that direction.
    allowed: [Option<Vec<Allowed>>; 2],
}

/// One peer of one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Allowed {
    peer: Peer,
    /// The pods, ports and addresses that it is confined to, if any.
    confined_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Peer {
    Anyone,
    Addresses,
    OwnNamespace,
    Namespaces(Option<Selector>),
}

/// How much gets through between some pods and one peer.
#[derive(PartialEq, Eq)]
enum Passage<'a> {
    All,
    Only(BTreeSet<&'a str>),
}

impl Passage<'_> {
    fn exceeds(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::All) => false,
            (Self::All, _) => true,
            (Self::Only(own), Self::Only(other)) => !own.is_subset(other),
        }
    }
}

/// Traffic that becomes possible or impossible at one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrafficChange {
    pub namespace: String,
    pub direction: Direction,
    pub is_opened: bool,
    /// The other ends: namespaces, or `None` for addresses outside the cluster.
    pub peers: Vec<Option<String>>,
}

impl Network {
    pub fn new<'a>(namespaces: &[Object], policies: impl IntoIterator<Item = &'a Object>) -> Self {
        let site =
            |it: &Object| Site { name: it.id.name.clone(), labels: it.labels(), ..Site::default() };
        let mut sites: BTreeMap<_, _> =
            namespaces.iter().map(|it| (it.id.name.clone(), site(it))).collect();
        for policy in policies {
            if let Some(site) = policy.id.namespace.as_ref().and_then(|name| sites.get_mut(name)) {
                site.set(policy);
            }
        }
        Self(sites)
    }

    /// What changes once the namespaces are as `new_sites` has them. A namespace whose labels change
    /// can also be admitted or kept out by the policies of others.
    pub fn changes(&self, new_sites: &BTreeMap<String, Site>) -> Vec<TrafficChange> {
        let all: Vec<_> =
            self.0.values().map(|it| [it, new_sites.get(&it.name).unwrap_or(it)]).collect();
        let relabelled: Vec<_> =
            all.iter().filter(|[before, after]| before.labels != after.labels).copied().collect();
        let mut changes = Vec::new();
        for &[before, after] in &all {
            let peers = if before.policies == after.policies { &relabelled } else { &all };
            if peers.is_empty() || (before.policies.is_empty() && after.policies.is_empty()) {
                continue;
            }
            let pods = &before.example_pods() | &after.example_pods();
            for direction in [Direction::Ingress, Direction::Egress] {
                let mut ends = [Vec::new(), Vec::new()];
                for peer in peers.iter().map(Some).chain([None]) {
                    let passages = pods.iter().map(|pod| {
                        [(before, 0), (after, 1)].map(|(site, time)| {
                            site.passage(direction, pod, peer.map(|it| it[time]))
                        })
                    });
                    let (mut is_opened, mut is_cut) = (false, false);
                    for [old, new] in passages {
                        is_opened |= new.exceeds(&old);
                        is_cut |= old.exceeds(&new);
                    }
                    let name = || peer.map(|[it, _]| it.name.clone());
                    ends[0].extend(is_opened.then(name));
                    ends[1].extend(is_cut.then(name));
                }
                for (peers, is_opened) in
                    ends.into_iter().zip([true, false]).filter(|(it, _)| !it.is_empty())
                {
                    changes.push(TrafficChange {
                        namespace: before.name.clone(),
                        direction,
                        is_opened,
                        peers,
                    });
                }
            }
        }
        changes
    }
}

impl Site {
    /// Adds or replaces a NetworkPolicy.
    pub fn set(&mut self, policy: &Object) {
        self.policies.insert(policy.id.name.clone(), Policy::of(&policy["spec"]));
    }

    pub fn remove(&mut self, name: &str) {
        self.policies.remove(name);
    }

    /// Whether a policy limits what can connect to every one of its pods.
    pub fn isolates_all_pods(&self) -> bool {
        self.policies
            .values()
            .any(|it| it.allowed[0].is_some() && it.pods.as_ref().is_some_and(Selector::is_empty))
    }

    /// Whether every pod of `peer` can connect to every port of every pod here.
    pub fn admits_all_of(&self, peer: &Self) -> bool {
        self.example_pods()
            .iter()
            .all(|pod| self.passage(Direction::Ingress, pod, Some(peer)) == Passage::All)
    }

    fn example_pods(&self) -> BTreeSet<Labels> {
        let selectors = self.policies.values().filter_map(|policy| policy.pods.as_ref());
        selectors.map(Selector::example).chain([Labels::new()]).collect()
    }

    /// Without a `peer`, it is about addresses outside the cluster.
    fn passage(&self, direction: Direction, pod: &Labels, peer: Option<&Self>) -> Passage<'_> {
        let selects = |selector: &Option<Selector>, labels| {
            selector.as_ref().is_some_and(|it| it.matches(labels))
        };
        let selecting = self.policies.values().filter(|policy| selects(&policy.pods, pod));
        let mut lists =
            selecting.filter_map(|it| it.allowed[direction as usize].as_ref()).peekable();
        if lists.peek().is_none() {
            return Passage::All;
        }
        let for_peer = lists.flatten().filter(|allowed| match (&allowed.peer, peer) {
            (Peer::Anyone, _) | (Peer::Addresses, None) => true,
            (Peer::OwnNamespace, Some(peer)) => peer.name == self.name,
            (Peer::Namespaces(selector), Some(peer)) => selects(selector, &peer.labels),
            _ => false,
        });
        for_peer
            .map(|it| it.confined_to.as_deref())
            .collect::<Option<_>>()
            .map_or(Passage::All, Passage::Only)
    }
}

impl Policy {
    fn of(spec: &Value) -> Self {
        let types = elements(&spec["policyTypes"]);
        // Without `policyTypes`, a policy is for ingress, and for egress if it has such rules.
        let isolates = |name: &str, by_default| {
            if types.is_empty() { by_default } else { types.iter().any(|it| it == name) }
        };
        let allowed = |rules: &str, peers: &str| {
            elements(&spec[rules]).iter().flat_map(|rule| Allowed::by_rule(rule, peers)).collect()
        };
        let pods = if spec["podSelector"].is_null() { &json!({}) } else { &spec["podSelector"] };
        Self {
            pods: Selector::of_kubernetes(pods),
            allowed: [
                isolates("Ingress", true).then(|| allowed("ingress", "from")),
                isolates("Egress", !elements(&spec["egress"]).is_empty())
                    .then(|| allowed("egress", "to")),
            ],
        }
    }
}

impl Allowed {
    fn by_rule(rule: &Value, peers: &str) -> Vec<Self> {
        let is_set = |part: &&Value| {
            !elements(part).is_empty() || entries(part).any(|(_, it)| has_content(it))
        };
        let allowed = |peer: Peer, entry: &Value| {
            let parts = [&rule["ports"], &entry["podSelector"], &entry["ipBlock"]];
            let limits: Vec<_> = parts.into_iter().filter(is_set).collect();
            Self { peer, confined_to: (!limits.is_empty()).then(|| json!(limits).to_string()) }
        };
        let of_entry = |entry: &Value| {
            let peer = match &entry["namespaceSelector"] {
                _ if !entry["ipBlock"].is_null() => Peer::Addresses,
                Value::Null => Peer::OwnNamespace,
                selector => Peer::Namespaces(Selector::of_kubernetes(selector)),
            };
            allowed(peer, entry)
        };
        match elements(&rule[peers]) {
            [] => vec![allowed(Peer::Anyone, &Value::Null)],
            entries => entries.iter().map(of_entry).collect(),
        }
    }
}

fn has_content(value: &Value) -> bool {
    value.is_string() || !elements(value).is_empty() || entries(value).next().is_some()
}
