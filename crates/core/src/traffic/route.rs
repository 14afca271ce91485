//! One connection, and what the policies at each of its ends say to it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::Serialize;

use super::{End, Labels, Site, examples};
use crate::k8s::{Peer, PolicyRule, Ports};
use crate::keys;
use crate::model::Direction;

/// One end of a connection.
#[derive(Clone, Debug)]
pub enum Endpoint {
    Pods(Pods),
    Address(IpAddr),
}

/// Some pods of one namespace, as far as the caller may know them.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    pub site: Site,
    pub are_labels_hidden: bool,
    pub are_policies_hidden: bool,
    /// The labels of one workload's pods. Without them, it is any pod in the namespace.
    pub labels: Option<Labels>,
    /// The addresses of such pods.
    pub addresses: Vec<IpAddr>,
    /// Each port that their containers have a name for: by that name, and by its number.
    pub named_ports: Vec<(Ports, Ports)>,
}

/// From the worst for the connection to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Blocked,
    NotJudged,
    Allowed,
}

/// What the policies at one end say.
#[derive(Clone, Debug)]
pub struct Passage {
    /// The ports that are asked for, and that the policies let through.
    pub open: Ports,
    /// The `open` ports, and the ports that may be open, depending on what the caller cannot know.
    pub possible: Ports,
    /// The policies that allow the connection or may, or else all that isolate this end. Empty if it is not isolated.
    pub policies: Vec<String>,
    /// Whether the connection may pass by an address block that has a pod's address, which not all plugins honour.
    pub is_by_address: bool,
}

/// The way from a pod or an address to another.
#[derive(Clone, Debug)]
pub struct Route {
    pub from_pod: Labels,
    pub to_pod: Labels,
    pub egress: Passage,
    pub ingress: Passage,
}

impl Passage {
    pub fn verdict(&self) -> Verdict {
        verdict(&self.open, &self.possible)
    }
}

fn verdict(open: &Ports, possible: &Ports) -> Verdict {
    match (open.is_empty(), possible.is_empty()) {
        (false, _) => Verdict::Allowed,
        (true, false) => Verdict::NotJudged,
        (true, true) => Verdict::Blocked,
    }
}

impl Route {
    /// One route for each sort of pod at either end that the policies tell apart, for the `asked` ports.
    pub fn all(from: &Endpoint, to: &Endpoint, asked: &Ports) -> Vec<Self> {
        let named_ports = to.pods().map_or(&[][..], |it| &it.named_ports);
        let mut routes = Vec::new();
        for from_pod in from.sorts_seen_by(to) {
            for to_pod in to.sorts_seen_by(from) {
                let question = Question { asked, named_ports };
                routes.push(Self {
                    egress: question.at(Direction::Egress, (from, &from_pod), (to, &to_pod)),
                    ingress: question.at(Direction::Ingress, (to, &to_pod), (from, &from_pod)),
                    from_pod: from_pod.clone(),
                    to_pod,
                });
            }
        }
        routes
    }

    /// The ports that both ends let through.
    pub fn open(&self) -> Ports {
        self.egress.open.within(&self.ingress.open)
    }

    pub fn verdict(&self) -> Verdict {
        verdict(&self.open(), &self.egress.possible.within(&self.ingress.possible))
    }
}

impl Endpoint {
    pub fn pods(&self) -> Option<&Pods> {
        if let Self::Pods(pods) = self { Some(pods) } else { None }
    }

    /// The labels of its pods, or of one pod for each way to meet its own policies and those of `other`.
    fn sorts_seen_by(&self, other: &Self) -> BTreeSet<Labels> {
        let Some(Pods { site, labels: None, .. }) = self.pods() else {
            return [self.pods().and_then(|it| it.labels.clone()).unwrap_or_default()].into();
        };
        let as_peer = examples(other.pods().into_iter().flat_map(|it| it.site.peer_selectors()));
        let own = examples(site.own_selectors());
        let both =
            |own: &Labels, peer: &Labels| own.clone().into_iter().chain(peer.clone()).collect();
        own.iter().flat_map(|own| as_peer.iter().map(move |peer| both(own, peer))).collect()
    }
}

#[derive(Clone, Copy)]
struct Question<'a> {
    asked: &'a Ports,
    named_ports: &'a [(Ports, Ports)],
}

impl Question<'_> {
    /// What the policies at the `own` end say in `direction`. Each end comes with the labels of its pod.
    fn at(
        self,
        direction: Direction,
        own: (&Endpoint, &Labels),
        other: (&Endpoint, &Labels),
    ) -> Passage {
        let all = self.asked.clone();
        let unhindered = Passage {
            open: all.clone(),
            possible: all,
            policies: Vec::new(),
            is_by_address: false,
        };
        let Some(pods) = own.0.pods() else { return unhindered };
        if pods.are_policies_hidden {
            return Passage { open: Ports::default(), ..unhindered };
        }
        let isolating: Vec<_> = pods.site.rules_for(direction, own.1).collect();
        if isolating.is_empty() {
            return unhindered;
        }
        let mut passage =
            Passage { open: Ports::default(), possible: Ports::default(), ..unhindered };
        let mut unsure = Vec::new();
        for (name, rules) in &isolating {
            for rule in *rules {
                let ports = self.ports_of(rule);
                let found = matches(&pods.site, &rule.peer, other).filter(|_| !ports.is_empty());
                let Some(found) = found else { continue };
                passage.possible.add(&ports);
                passage.is_by_address |= found == Match::ByAddress;
                if found == Match::Sure {
                    passage.open.add(&ports);
                    passage.policies.push((*name).to_owned());
                } else {
                    unsure.push((*name).to_owned());
                }
            }
        }
        match passage.verdict() {
            Verdict::Allowed => {}
            Verdict::NotJudged => passage.policies = unsure,
            Verdict::Blocked => passage.policies.extend(isolating.iter().map(|it| it.0.to_owned())),
        }
        passage.policies.dedup();
        passage
    }

    /// The asked ports that `rule` has, by their numbers or their names.
    fn ports_of(self, rule: &PolicyRule) -> Ports {
        let mut ports = rule.ports.clone();
        for (name, number) in self.named_ports {
            if rule.ports.includes(name) {
                ports.add(number);
            }
        }
        ports.within(self.asked)
    }
}

/// How the peer of a rule has the other end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Match {
    Sure,
    /// It depends on labels that the caller may not read, or on how a plugin takes an invalid peer.
    Unsure,
    ByAddress,
}

fn matches(site: &Site, peer: &Peer, (other, labels): (&Endpoint, &Labels)) -> Option<Match> {
    let other = match other {
        Endpoint::Address(address) => {
            return site.is_peer(peer, End::Address(*address)).then_some(Match::Sure);
        }
        Endpoint::Pods(pods) => pods,
    };
    match peer {
        Peer::Invalid => Some(Match::Unsure),
        Peer::Addresses { .. } => other
            .addresses
            .iter()
            .any(|it| site.is_peer(peer, End::Address(*it)))
            .then_some(Match::ByAddress),
        Peer::Pods { namespaces: Some(selector), pods } if other.are_labels_hidden => {
            // The name is the one label that is known.
            let mut by_name = selector.clone();
            by_name.match_labels.retain(|key, _| **key == *keys::NAMESPACE_NAME);
            by_name.match_expressions.retain(|it| *it.key == *keys::NAMESPACE_NAME);
            let found = if by_name == *selector { Match::Sure } else { Match::Unsure };
            (by_name.matches(&other.site.labels) && pods.matches(labels)).then_some(found)
        }
        _ => site.is_peer(peer, End::Pod(&other.site, labels)).then_some(Match::Sure),
    }
}
