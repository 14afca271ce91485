//! The traffic of running workloads that a change opens or cuts.

use std::collections::BTreeMap;

use super::outcome::Outcome;
use super::{ClusterFacts, Effect, Finding};
use crate::object::Kind;
use crate::traffic::{Direction, TrafficChange};
use crate::words;

/// So many namespaces are named in one finding.
const SHOWN: usize = 4;

pub(super) fn changes(outcome: &Outcome<'_>, facts: &ClusterFacts<'_>) -> Vec<Finding> {
    let Some(network) = facts.network else { return Vec::new() };
    let mut sites = BTreeMap::new();
    for (name, namespace) in &outcome.namespaces {
        let has_workloads = facts.contents.get(*name).is_some_and(|it| !it.workloads.is_empty());
        let Some(mut site) = network.0.get(*name).filter(|_| has_workloads).cloned() else {
            continue;
        };
        site.labels = namespace.after.labels();
        for (id, written) in
            namespace.writes.iter().filter(|(id, _)| id.kind == Kind::NETWORK_POLICY)
        {
            match written {
                Some(policy) => site.set(policy),
                None => site.remove(&id.name),
            }
        }
        sites.insert((*name).to_owned(), site);
    }
    // The tenant's other namespaces get their labels too, but have no traffic to lose.
    let is_idle =
        |name: &String| outcome.namespaces.contains_key(name.as_str()) && !sites.contains_key(name);
    let mut changes = network.changes(&sites);
    for change in &mut changes {
        change.peers.retain(|peer| !peer.as_ref().is_some_and(is_idle));
    }
    changes
        .iter()
        .filter(|it| !it.peers.is_empty() && !is_idle(&it.namespace))
        .map(finding)
        .collect()
}

fn finding(TrafficChange { namespace, direction, is_opened, peers }: &TrafficChange) -> Finding {
    let names: Vec<_> = peers.iter().flatten().collect();
    let more = names.len().checked_sub(SHOWN).filter(|more| *more > 0);
    let more = more.map(|more| words::count(more, "more namespace"));
    let outside = peers.contains(&None).then(|| "addresses outside the cluster".to_owned());
    let peers = words::join(names.into_iter().take(SHOWN).chain(&more).chain(&outside), ", ");
    let verb = if *is_opened { "opens" } else { "cuts" };
    let way = if *direction == Direction::Ingress { "from" } else { "to" };
    Finding::new(Effect::Traffic, namespace, format!("this {verb} traffic {way} {peers}"))
}
