//! `tenancy reach`: whether one end can connect to another, which policy decides, and what to add.

mod lookup;
mod named_end;
mod remedy;

use std::cmp::Reverse;

use serde::Serialize;

use self::lookup::{Found, Lookup};
pub use self::named_end::{Destination, NamedEnd};
pub use self::remedy::Remedy;
use crate::error::Result;
use crate::k8s::Ports;
use crate::model::Direction;
use crate::problem::Invalid;
use crate::source::Source;
use crate::traffic::{Labels, Passage, Route, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reach {
    pub from: String,
    pub to: String,
    pub port: Option<String>,
    /// A namespace is reached if any pod in it would be.
    #[serde(rename = "result")]
    pub verdict: Verdict,
    /// What the NetworkPolicies let through.
    pub open: Vec<OpenPorts>,
    /// Whether that is so for every pod at both ends.
    pub for_all_pods: bool,
    pub egress: Side,
    pub ingress: Side,
    pub notes: Vec<String>,
    /// What the caller may not read.
    pub not_read: Vec<String>,
    pub remedies: Vec<Remedy>,
}

/// Some ports that are open between the pods with these labels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OpenPorts {
    pub from_pods: Labels,
    pub to_pods: Labels,
    /// As in a block's `ports`, or `all`.
    pub ports: Vec<String>,
}

/// What the NetworkPolicies at one end say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Side {
    /// None for an address.
    pub namespace: Option<String>,
    #[serde(rename = "result")]
    pub verdict: Verdict,
    /// The policies that allow it or may, or else those that isolate this end.
    pub policies: Vec<String>,
}

impl Reach {
    /// The answer, or why one of the ends does not exist.
    pub async fn ask(
        source: &dyn Source,
        from: &NamedEnd,
        to: &Destination,
    ) -> Result<Result<Self, Invalid>> {
        let (notes, not_read, doubts) = Default::default();
        let mut lookup =
            Lookup { source, ports: Ports::from_listed(&to.port), notes, not_read, doubts };
        let ends = (
            Box::pin(lookup.find(from, false)).await?,
            Box::pin(lookup.find(&to.place, true)).await?,
        );
        let (caller, mut target) = match ends {
            (Ok(caller), Ok(target)) => (caller, target),
            (Err(cause), _) | (_, Err(cause)) => return Ok(Err(cause)),
        };
        target.is_api_server = target.is_api_server && lookup.can_open_api_server(&caller).await?;
        let mut namespaces: Vec<_> = [&caller, &target]
            .iter()
            .filter_map(|it| Some(it.endpoint.pods()?.site.name.as_str()))
            .collect();
        namespaces.dedup();
        lookup.plugin_policies(&namespaces).await?;
        let Lookup { ports, mut notes, not_read, mut doubts, .. } = lookup;

        let mut routes = Route::all(&caller.endpoint, &target.endpoint, &ports);
        // The route that gets farthest comes first, and of those the one that asks least of its pods.
        routes.sort_by_key(|it| {
            let sides = (it.ingress.verdict(), it.egress.verdict());
            (Reverse((it.verdict(), sides)), it.from_pod.len() + it.to_pod.len())
        });
        let best = &routes[0];
        let for_all_pods = routes.iter().all(|it| it.verdict() == best.verdict());
        if !for_all_pods && (caller.is_any_of_its_pods || target.is_any_of_its_pods) {
            doubts.push("It depends on the labels of the workload's pods.".into());
        }
        if best.verdict() == Verdict::NotJudged
            && (best.egress.is_by_address || best.ingress.is_by_address)
        {
            notes.push("An address block has a pod's address. Most plugins then let it through; Cilium does not.".into());
        }
        let verdict = if doubts.is_empty() { best.verdict() } else { Verdict::NotJudged };
        notes.extend(doubts);
        Ok(Ok(Self {
            from: from.to_string(),
            to: to.place.to_string(),
            port: to.port.as_ref().map(ToString::to_string),
            verdict,
            open: open_ports(&routes, (&caller, &target)),
            for_all_pods,
            egress: Side::new(&caller, &best.egress),
            ingress: Side::new(&target, &best.ingress),
            notes,
            not_read,
            remedies: remedies(best, (&caller, &target), &ports),
        }))
    }
}

impl Side {
    fn new(end: &Found, passage: &Passage) -> Self {
        let namespace = end.endpoint.pods().map(|it| it.site.name.clone());
        Self { namespace, verdict: passage.verdict(), policies: passage.policies.clone() }
    }
}

/// The `routes` that are open, but for those that one with fewer labels implies.
fn open_ports(routes: &[Route], (caller, target): (&Found, &Found)) -> Vec<OpenPorts> {
    let has_all = |labels: &Labels, some: &Labels| {
        some.iter().all(|(key, value)| labels.get(key) == Some(value))
    };
    let mut kept: Vec<&Route> = Vec::new();
    for route in routes.iter().filter(|it| it.verdict() == Verdict::Allowed) {
        let implies_it = |it: &&Route| {
            has_all(&route.from_pod, &it.from_pod)
                && has_all(&route.to_pod, &it.to_pod)
                && it.open().includes(&route.open())
        };
        if !kept.iter().any(implies_it) {
            kept.push(route);
        }
    }
    // The labels of a workload are no condition.
    let condition = |end: &Found, labels: &Labels| match end.endpoint.pods() {
        Some(pods) if pods.labels.is_none() => labels.clone(),
        _ => Labels::new(),
    };
    let ports_of = |route: &Route| {
        let open = route.open();
        let named = (!open.can_be_listed() && !open.is_wide()).then(|| "a named port".to_owned());
        let ports = if open.is_all() {
            vec!["all".into()]
        } else {
            open.to_listed().into_iter().chain(named).collect()
        };
        OpenPorts {
            from_pods: condition(caller, &route.from_pod),
            to_pods: condition(target, &route.to_pod),
            ports,
        }
    };
    kept.into_iter().map(ports_of).collect()
}

fn remedies(route: &Route, (caller, target): (&Found, &Found), asked: &Ports) -> Vec<Remedy> {
    let sides = [
        (Direction::Egress, &route.egress, &route.ingress, (caller, target)),
        (Direction::Ingress, &route.ingress, &route.egress, (target, caller)),
    ];
    let remedy = |(direction, own, other, ends): (_, &Passage, &Passage, _)| {
        // With no port asked for, the other side may tell which are meant.
        let ports = if other.open.is_empty() { asked } else { &other.open };
        Remedy::for_side(direction, own, ends, ports).filter(|_| own.verdict() == Verdict::Blocked)
    };
    sides.into_iter().filter_map(remedy).collect()
}
