//! What NetworkPolicies mean: who reaches whom on which port, and how that changes.
//!
//! A connection needs both of its ends. Where the pods of a namespace are not known, they are stood
//! for by one with no labels, and by one for each selector that could tell them apart.

mod grant;
mod links;
mod route;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

pub use self::grant::{GrantedPeer, NetworkGrant};
pub use self::links::{Link, Party};
pub use self::route::{Endpoint, Passage, Pods, Route, Verdict};
use crate::k8s::{NetworkPolicy, Peer, PolicyRule, Ports};
use crate::keys;
use crate::model::Direction;
use crate::model::Selector;
use crate::object::Object;

pub type Labels = BTreeMap<String, String>;

/// The peer that stands for every address that no policy names.
pub const OUTSIDE: &str = "addresses outside the cluster";

/// The namespaces of a cluster, by name.
#[derive(Clone, Debug, Default)]
pub struct Network(pub BTreeMap<String, Site>);

/// One namespace, with its NetworkPolicies by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub name: String,
    pub labels: Labels,
    policies: BTreeMap<String, NetworkPolicy>,
}

/// A namespace as a change will leave it, with the labels of the pods that it runs.
pub struct NewSite {
    pub site: Site,
    pub pods: BTreeSet<Labels>,
}

/// The other end of a connection.
#[derive(Clone, Copy)]
enum End<'a> {
    Pod(&'a Site, &'a Labels),
    Address(IpAddr),
}

/// The end at which some traffic becomes possible or impossible.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrafficChange {
    pub namespace: String,
    pub direction: Direction,
    pub is_opened: bool,
}

/// For each change, the ports by the other end: a namespace, an address block or [`OUTSIDE`].
#[derive(Default)]
pub struct TrafficChanges(pub BTreeMap<TrafficChange, BTreeMap<String, Ports>>);

impl TrafficChanges {
    fn add(&mut self, at: &Site, direction: Direction, peer: &str, before: &Ports, after: &Ports) {
        for (ports, is_opened) in [(after.without(before), true), (before.without(after), false)] {
            if !ports.is_empty() {
                let change = TrafficChange { namespace: at.name.clone(), direction, is_opened };
                self.0.entry(change).or_default().entry(peer.to_owned()).or_default().add(&ports);
            }
        }
    }
}

/// A namespace before a change and after it.
struct Transition<'a> {
    before: &'a Site,
    after: &'a Site,
    pods: Vec<Labels>,
    /// Whether `pods` are those that run, and no examples.
    is_known: bool,
}

impl Network {
    pub fn new<'a>(namespaces: &[Object], policies: impl IntoIterator<Item = &'a Object>) -> Self {
        let site = |it: &Object| Site::new(&it.id.name, it.labels(), []);
        let mut sites: BTreeMap<_, _> =
            namespaces.iter().map(|it| (it.id.name.clone(), site(it))).collect();
        for policy in policies {
            if let Some(site) = policy.id.namespace.as_ref().and_then(|name| sites.get_mut(name)) {
                site.set(policy);
            }
        }
        Self(sites)
    }

    /// What changes once some namespaces are as `new_sites` has them. One whose labels change can
    /// also be admitted or kept out by the policies of others.
    pub fn changes(&self, new_sites: &BTreeMap<String, NewSite>) -> TrafficChanges {
        let mut selectors = Vec::new();
        for site in self.0.values().chain(new_sites.values().map(|it| &it.site)) {
            for selector in site.own_selectors().chain(site.peer_selectors()) {
                if !selector.is_empty() && !selectors.contains(&selector) {
                    selectors.push(selector);
                }
            }
        }
        let transition = |(name, before)| match new_sites.get::<String>(name) {
            None => {
                let pods = examples(Site::own_selectors(before));
                Transition { before, after: before, pods, is_known: false }
            }
            Some(NewSite { site, pods }) => {
                let class = |pod| selectors.iter().map(|it| it.matches(pod)).collect::<Vec<_>>();
                let one_of_each: BTreeMap<_, _> = pods.iter().map(|it| (class(it), it)).collect();
                let pods = one_of_each.into_values().cloned().collect();
                Transition { before, after: site, pods, is_known: true }
            }
        };
        let all: Vec<_> = self.0.iter().map(transition).collect();

        let mut changes = TrafficChanges::default();
        for own in all.iter().filter(|it| it.is_changed()) {
            own.compare_addresses(&mut changes);
            for other in &all {
                own.compare_towards(other, &mut changes);
                if !other.is_changed() {
                    other.compare_towards(own, &mut changes);
                }
            }
        }
        changes
    }

    /// Whether `site` lets through just what the namespace of that name does now, whatever pods it
    /// runs and whatever the other end allows.
    pub fn is_equivalent(&self, site: &Site) -> bool {
        let Some(now) = self.0.get(&site.name) else { return false };
        let pods = examples(now.own_selectors().chain(site.own_selectors()));
        let peers = examples(now.peer_selectors().chain(site.peer_selectors()));
        let in_cluster =
            self.0.values().flat_map(|it| peers.iter().map(move |pod| End::Pod(it, pod)));
        let addresses =
            addresses([now, site]).into_iter().map(|(address, _)| End::Address(address));
        in_cluster.chain(addresses).all(|end| {
            let is_same = |way, pod| now.passage(way, pod, end) == site.passage(way, pod, end);
            pods.iter()
                .all(|pod| is_same(Direction::Ingress, pod) && is_same(Direction::Egress, pod))
        })
    }
}

impl Transition<'_> {
    fn is_changed(&self) -> bool {
        self.is_known && !self.pods.is_empty() && self.before != self.after
    }

    /// Its pods, as far as the policies of `other` can tell them apart.
    fn pods_seen_by(&self, other: &Self) -> Vec<Labels> {
        let selectors = other.before.peer_selectors().chain(other.after.peer_selectors());
        let more = selectors.filter(|it| !self.is_known && !it.is_empty()).map(Selector::example);
        self.pods.iter().cloned().chain(more).collect()
    }

    /// Compares the connections that its pods open to those of `target`.
    fn compare_towards(&self, target: &Self, changes: &mut TrafficChanges) {
        let targets = target.pods_seen_by(self);
        for from in &self.pods_seen_by(target) {
            for to in &targets {
                let ends = |source: &Site, target: &Site| {
                    let out = source.passage(Direction::Egress, from, End::Pod(target, to));
                    let admitted = target.passage(Direction::Ingress, to, End::Pod(source, from));
                    (out.within(&admitted), admitted)
                };
                let (before, was_admitted) = ends(self.before, target.before);
                let (after, is_admitted) = ends(self.after, target.after);
                if was_admitted != is_admitted {
                    changes.add(
                        target.after,
                        Direction::Ingress,
                        &self.after.name,
                        &before,
                        &after,
                    );
                } else if before != after {
                    changes.add(self.after, Direction::Egress, &target.after.name, &before, &after);
                }
            }
        }
    }

    fn compare_addresses(&self, changes: &mut TrafficChanges) {
        for direction in [Direction::Ingress, Direction::Egress] {
            for pod in &self.pods {
                let mut of_the_rest = None;
                for (address, name) in addresses([self.before, self.after]) {
                    let ports = [self.before, self.after]
                        .map(|site| site.passage(direction, pod, End::Address(address)));
                    // A block that fares like all other addresses needs no mention.
                    if of_the_rest.as_ref() != Some(&ports) {
                        changes.add(self.after, direction, &name, &ports[0], &ports[1]);
                    }
                    of_the_rest.get_or_insert(ports);
                }
            }
        }
    }
}

impl Site {
    pub fn new<'a>(
        name: &str,
        mut labels: Labels,
        policies: impl IntoIterator<Item = &'a Object>,
    ) -> Self {
        // A namespace that is only planned lacks this label.
        labels.insert(keys::NAMESPACE_NAME.to_owned(), name.to_owned());
        let policies = policies.into_iter().map(|it| (it.id.name.clone(), it.into())).collect();
        Self { name: name.to_owned(), labels, policies }
    }

    /// The ports on which its policies let some pod of its own connect in `direction`, with the pods of
    /// `other` that have at least these `labels`.
    pub fn most_passage(&self, direction: Direction, other: &Self, labels: &Labels) -> Ports {
        let mut ports = Ports::default();
        for own in &examples(self.own_selectors()) {
            for mut pod in examples(self.peer_selectors()) {
                pod.extend(labels.clone());
                ports.add(&self.passage(direction, own, End::Pod(other, &pod)));
            }
        }
        ports
    }

    /// Adds or replaces a NetworkPolicy.
    pub fn set(&mut self, policy: &Object) {
        self.policies.insert(policy.id.name.clone(), policy.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.policies.remove(name);
    }

    /// Whether a policy limits the traffic of every one of its pods in `direction`.
    pub fn isolates_all_pods(&self, direction: Direction) -> bool {
        self.policies.values().any(|it| {
            it.rules(direction).is_some() && it.pods.as_ref().is_some_and(Selector::is_empty)
        })
    }

    /// Whether its policies admit every pod of `peer` to every port of every pod here.
    pub fn admits_all_of(&self, peer: &Self) -> bool {
        let any_pod = End::Pod(peer, &Labels::new());
        let pods = examples(self.own_selectors());
        pods.iter().all(|pod| self.passage(Direction::Ingress, pod, any_pod) == Ports::all())
    }

    fn own_selectors(&self) -> impl Iterator<Item = &Selector> {
        self.policies.values().filter_map(|policy| policy.pods.as_ref())
    }

    fn peer_selectors(&self) -> impl Iterator<Item = &Selector> {
        self.policies.values().flat_map(NetworkPolicy::peers).filter_map(|peer| match peer {
            Peer::Pods { pods, .. } => Some(pods),
            Peer::Anyone | Peer::Addresses { .. } | Peer::Invalid => None,
        })
    }

    /// The ports that its policies leave open between one of its pods and `end`.
    fn passage(&self, direction: Direction, pod: &Labels, end: End<'_>) -> Ports {
        let mut lists = self.rules_for(direction, pod).map(|(_, rules)| rules).peekable();
        if lists.peek().is_none() {
            return Ports::all();
        }
        let mut ports = Ports::default();
        for rule in lists.flatten().filter(|rule| self.is_peer(&rule.peer, end)) {
            ports.add(&rule.ports);
        }
        ports
    }

    /// The name and the rules of each policy that isolates one of its pods in `direction`.
    fn rules_for(
        &self,
        direction: Direction,
        pod: &Labels,
    ) -> impl Iterator<Item = (&str, &[PolicyRule])> {
        let selecting = self
            .policies
            .iter()
            .filter(|(_, it)| it.pods.as_ref().is_some_and(|it| it.matches(pod)));
        selecting.filter_map(move |(name, it)| Some((name.as_str(), it.rules(direction)?)))
    }

    /// Whether the `peer` of one of its policies has `end`.
    fn is_peer(&self, peer: &Peer, end: End<'_>) -> bool {
        match (peer, end) {
            (Peer::Anyone, _) => true,
            (Peer::Addresses { block, except }, End::Address(address)) => {
                block.contains(&address) && !except.iter().any(|it| it.contains(&address))
            }
            (Peer::Pods { namespaces, pods }, End::Pod(site, labels)) => {
                let is_own = site.name == self.name;
                namespaces.as_ref().map_or(is_own, |it| it.matches(&site.labels))
                    && pods.matches(labels)
            }
            _ => false,
        }
    }
}

/// A pod with no labels, and one for each of the `selectors`.
fn examples<'a>(selectors: impl Iterator<Item = &'a Selector>) -> Vec<Labels> {
    let distinct: BTreeSet<_> = selectors.map(Selector::example).chain([Labels::new()]).collect();
    distinct.into_iter().collect()
}

/// An address for [`OUTSIDE`], and then both ends of each block that the `sites` name.
fn addresses(sites: [&Site; 2]) -> Vec<(IpAddr, String)> {
    let mut addresses = vec![(IpAddr::from([240, 0, 0, 1]), OUTSIDE.to_owned())];
    for peer in sites.iter().flat_map(|it| it.policies.values()).flat_map(NetworkPolicy::peers) {
        if let Peer::Addresses { block, except } = peer {
            for block in except.iter().chain([block]) {
                addresses
                    .extend([block.network(), block.broadcast()].map(|it| (it, block.to_string())));
            }
        }
    }
    addresses
}
