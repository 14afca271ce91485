//! Who reaches whom, on which port?

use std::collections::{BTreeMap, BTreeSet};

use super::connections::API_SERVER_REMEDY;
use super::namespace::NamespaceChange;
use super::running::running_in;
use super::{Effect, Finding};
use crate::boundary::Allowance;
use crate::diff::ended_grants;
use crate::error::Result;
use crate::k8s::{Ports, topmost_unfinished};
use crate::model::Direction;
use crate::object::{Kind, Object};
use crate::source::{Query, Source};
use crate::traffic::{GrantedPeer, Labels, Network, NetworkGrant, NewSite, OUTSIDE, TrafficChange};
use crate::{keys, words};

/// The traffic that is opened or cut. `pods` has the labels of those in each of the `namespaces`
/// whose traffic may change.
pub(super) async fn compare(
    source: &dyn Source,
    namespaces: &[NamespaceChange<'_>],
    mut pods: BTreeMap<String, BTreeSet<Labels>>,
) -> Result<Vec<Finding>> {
    if pods.values().all(BTreeSet::is_empty) {
        return Ok(Vec::new());
    }
    let network = source.network().await?;
    let mut sites = BTreeMap::new();
    for namespace in namespaces {
        let name = namespace.name();
        let (Some(mut site), Some(pods)) = (network.0.get(name).cloned(), pods.remove(name)) else {
            continue;
        };
        site.labels = namespace.after.labels();
        for id in namespace.written.iter().filter(|id| id.kind == Kind::NETWORK_POLICY) {
            match namespace.prospect.writes.applied_to(id, None) {
                Some(policy) => site.set(&policy),
                None => site.remove(&id.name),
            }
        }
        sites.insert(name.to_owned(), NewSite { site, pods });
    }

    let changing = |name: &str| namespaces.iter().find(|it| it.name() == name);
    let mut findings = Vec::new();
    for (change, mut peers) in network.changes(&sites).0 {
        if let Some(own) =
            changing(&change.namespace).filter(|it| change.is_opened && !it.changes_place())
        {
            let is_settled = |peer: &str| changing(peer).is_none_or(|it| !it.changes_place());
            peers.retain(|peer, _| {
                !(is_settled(peer) && is_newly_listed(own, change.direction, peer, &network))
            });
        }
        if peers.is_empty() {
            continue;
        }
        let has_workloads = sites.contains_key(&change.namespace)
            || topmost_unfinished(&running_in(source, &change.namespace).await?).next().is_some();
        if has_workloads {
            findings.push(finding(source, &network, &change, &peers).await?);
        }
    }
    Ok(findings)
}

/// Whether the configuration of `namespace` comes to name `peer` outright, or its tenant.
fn is_newly_listed(
    namespace: &NamespaceChange<'_>,
    direction: Direction,
    peer: &str,
    network: &Network,
) -> bool {
    let labels = network.0.get(peer).map(|site| &site.labels);
    let is_peer = |granted: &GrantedPeer| match labels {
        Some(labels) => granted.includes(labels),
        None => granted.block().is_some_and(|it| it.to_string() == peer),
    };
    let [before, after] = [&namespace.before, &namespace.after].map(NetworkGrant::all_on);
    let is_granted = after
        .iter()
        .any(|it| it.direction == direction && is_peer(&it.peer) && !it.is_covered_by(&before));
    let lists = |object: &Object| {
        let listed = object.annotation(NetworkGrant::annotation_of_listed(direction));
        listed.unwrap_or_default().split(',').any(|it| it.strip_prefix("namespace:") == Some(peer))
    };
    is_granted || (lists(&namespace.after) && !lists(&namespace.before))
}

/// Whether `namespace` stays with its tenant, and an `inbound` or `outbound` block gives it less.
pub(super) fn ends_a_connection(namespace: &NamespaceChange<'_>) -> bool {
    let NamespaceChange { before, after, .. } = namespace;
    let ends = |it: &NetworkGrant| {
        it.connection.is_some() && !Allowance::for_any(it.direction).is_noted_on(after)
    };
    !namespace.changes_label(keys::TENANT) && ended_grants(before, after).iter().any(ends)
}

async fn finding(
    source: &dyn Source,
    network: &Network,
    TrafficChange { namespace, direction, is_opened }: &TrafficChange,
    peers: &BTreeMap<String, Ports>,
) -> Result<Finding> {
    let is_of_the_platform = |name: &str| {
        network.0.get(name).is_some_and(|site| !site.labels.contains_key(keys::TENANT))
    };
    let (mut ingresses, mut entrances) = (Vec::new(), BTreeSet::new());
    if *direction == Direction::Ingress
        && !is_opened
        && peers.keys().any(|it| is_of_the_platform(it))
    {
        ingresses = source.list(&Query::all(&Kind::INGRESS).within(namespace)).await?;
    }
    if !ingresses.is_empty() {
        let services = source.list(&Query::all(&Kind::SERVICE)).await?.into_iter();
        let is_public =
            |it: &Object| it["spec"]["type"] == "LoadBalancer" || it["spec"]["type"] == "NodePort";
        entrances.extend(services.filter(is_public).filter_map(|it| it.id.namespace));
    }
    // An ingress controller takes traffic from outside, or has the word in its namespace's name.
    let may_serve_ingresses = |name: &str| {
        is_of_the_platform(name) && (entrances.contains(name) || name.contains("ingress"))
    };
    let mut peers: Vec<_> = peers.iter().collect();
    peers.sort_by_key(|(name, _)| {
        (!may_serve_ingresses(name), !is_of_the_platform(name), !network.0.contains_key(*name))
    });
    let describe = |(name, ports): (&String, &Ports)| {
        if ports.is_wide() { name.clone() } else { format!("{name} (port {ports})") }
    };

    let verb = if *is_opened { "opens" } else { "cuts" };
    let way = if *direction == Direction::Ingress { "from" } else { "to" };
    let served = match words::list(ingresses.iter().map(|it| &it.id)) {
        ingresses if ingresses.is_empty() => String::new(),
        ingresses => format!("it has {ingresses}, and "),
    };
    let detail = format!("{served}this {verb} traffic {way}");
    let finding =
        Finding::new(Effect::Traffic, namespace, namespace, &format!("{verb}-{way}"), detail);
    let may_lose_api_server = *direction == Direction::Egress
        && !is_opened
        && peers.iter().any(|(name, _)| *name == OUTSIDE);
    let finding = Finding { remedy: may_lose_api_server.then_some(API_SERVER_REMEDY), ..finding };
    Ok(finding.listing(peers.into_iter().map(describe).collect()))
}
