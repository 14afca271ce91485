//! Reads a tenant's [`Surroundings`]. It asks only for what the tenant's arguments need.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use ipnet::IpNet;

use super::observe::get_each;
use crate::diff::withdrawal::Declarations;
use crate::error::Result;
use crate::k8s::{addresses_of, api_server_endpoints, api_server_slice, pod_cidrs_of};
use crate::keys;
use crate::model::{Connection, Direction, Network, Spec, Tenant};
use crate::names::{Cidr, NamespaceName};
use crate::object::Kind;
use crate::ownership::NamespaceOwnership;
use crate::record::{Holder, Surroundings};
use crate::refusal::{Outcome, Refusal, Refusals};
use crate::resolve::{Levels, ResolvedTenant};
use crate::source::{Mode, Query, Source, nodes_with_addresses};
use crate::traffic::NetworkGrant;

/// Brings what is `known` of the surroundings of a tenant up to date. What cannot be read stays.
pub(super) async fn update(
    source: &dyn Source,
    levels: Levels<'_>,
    known: &mut Surroundings,
) -> Result<()> {
    let tenant = levels.tenant;
    update_holders(source, tenant, known).await?;
    let networks: Vec<_> = levels.in_each_environment().map(Levels::network).collect();

    if networks.iter().any(Network::opens_api_server) {
        let title = "The API server's addresses are not known";
        let endpoints = unless_forbidden(source, title, api_server(source).await)?;
        if endpoints.as_ref().is_some_and(BTreeSet::is_empty) && known.api_server.is_empty() {
            let detail = format!(
                "{} has none, so `network.api_server` opens nothing. Name them in an `outbound` block.",
                api_server_slice()
            );
            source.warnings().add(title, detail);
        }
        if let Some(endpoints) = endpoints.filter(|it| !it.is_empty()) {
            known.api_server = endpoints;
        }
    } else {
        known.api_server.clear();
    }

    let needs_pod_cidrs = |network: &Network| {
        let listed = [&network.allow_cidrs, &network.egress_cidrs, &network.data_egress_cidrs];
        let mut blocks =
            listed.into_iter().flatten().chain(tenant.connections().filter_map(|it| it.cidr));
        network.pod_cidrs.is_none() && blocks.any(|it| could_hold_a_node(it.block()))
    };
    if networks.iter().any(needs_pod_cidrs) {
        let title = "The pods' address ranges are not known";
        let ranges = unless_forbidden(source, title, source.pod_ranges().await)?;
        // A range stays when its last node goes, because the next node will get it again.
        known.pod_cidrs.extend(ranges.iter().flat_map(|it| it.iter().copied().map(Cidr::from)));
    } else {
        known.pod_cidrs.clear();
    }
    Ok(())
}

/// The addresses at which pods reach the API server, once its Service has been translated.
async fn api_server(source: &dyn Source) -> Result<BTreeSet<SocketAddr>> {
    Ok(source.get_any(&api_server_slice()).await?.iter().flat_map(api_server_endpoints).collect())
}

/// The API server's endpoints, for advice that can do without them.
pub async fn api_server_if_readable(source: &dyn Source) -> Result<BTreeSet<SocketAddr>> {
    match api_server(source).await {
        Err(error) if error.is_forbidden() => Ok(BTreeSet::new()),
        endpoints => endpoints,
    }
}

/// Tells what is `declared` the API server's endpoints if `network.api_server` is new, so that the way there stays
/// open when that argument replaces an address block.
pub async fn find_api_server(source: &dyn Source, declared: &mut Declarations) {
    if let Some(endpoints) = declared.missing_api_server() {
        *endpoints = api_server(source).await.unwrap_or_default();
    }
}

/// Whether `block` is larger than the smallest range that a node gets for its pods.
fn could_hold_a_node(block: IpNet) -> bool {
    block.prefix_len() + 4 < block.max_prefix_len()
}

/// Refuses a new address block that would let pods in, because their ranges could not be left out of it.
/// One that the tenant has already gets a warning.
pub(super) async fn check_blocks(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
) -> Result<Outcome> {
    let mut peers = Vec::new();
    for isolation in tenant.namespaces.values().map(|it| &it.isolation) {
        for grant in isolation.connections_in_force().cloned().chain(isolation.listed()) {
            let is_wide = grant.peer.block().is_some_and(could_hold_a_node);
            let entry = (grant.peer, isolation.declared_pod_cidrs.as_ref());
            if grant.direction == Direction::Ingress && is_wide && !peers.contains(&entry) {
                peers.push(entry);
            }
        }
    }
    let mut seen = Vec::new();
    if peers.iter().any(|(_, declared)| declared.is_none()) {
        // The DNS pods show the addresses of pods also where the nodes do not, as on EKS.
        let dns = Query::all(&Kind::POD).within("kube-system").labelled("k8s-app=kube-dns");
        let (nodes, pods) = futures::try_join!(nodes_with_addresses(source), source.list(&dns))?;
        seen.extend(nodes.iter().flat_map(pod_cidrs_of));
        seen.extend(pods.iter().flat_map(addresses_of).map(IpNet::from));
    }
    let live = ownership.live_held().flat_map(NetworkGrant::all_on);
    let had: BTreeSet<_> = live
        .filter(|it| it.direction == Direction::Ingress)
        .filter_map(|it| it.peer.block())
        .collect();
    let mut refusals = Vec::new();
    for (peer, declared) in &peers {
        let Some(block) = peer.block() else { continue };
        let ranges =
            declared.map_or_else(|| seen.clone(), |it| it.iter().map(Cidr::block).collect());
        let mut samples =
            ranges.iter().map(|it| if it.contains(&block) { &block } else { it }.network());
        let Some(address) = samples.find(|it| peer.has_address(*it)) else { continue };
        // Kubernetes can leave a range out of a block only if the block is larger.
        let other_way = if ranges.iter().any(|it| it.contains(&block)) {
            ""
        } else {
            ", or set `network.pod_cidrs` to the pods' ranges, which are left out of a larger block"
        };
        let cause = format!(
            "lets in {block}, where pods have addresses such as {address}, so most network plugins let in \
             other tenants too. List a block without pods{other_way}. With `pod_cidrs = []`, the block holds \
             as it is written"
        );
        if had.contains(&block) {
            let detail = format!("Tenant {} {cause}.", tenant.name);
            source.warnings().add("An address block opens a tenant to other tenants", detail);
        } else {
            refusals.push(Refusal::inapplicable(&Tenant::KIND.named(&tenant.name), cause));
        }
    }
    Ok(Refusals::check(refusals))
}

async fn update_holders(
    source: &dyn Source,
    tenant: &Tenant,
    known: &mut Surroundings,
) -> Result<()> {
    let connections: Vec<_> = tenant.connections().collect();
    let names: BTreeSet<_> = connections.iter().flat_map(Connection::bare_names).collect();
    known.holders.retain(|name, _| names.contains(name));
    // The tenant's own namespaces may not have its label yet.
    if !names.is_empty() && source.mode() != Mode::Refresh {
        for name in tenant.layout().names(false).filter(|it| names.contains(it)) {
            known
                .holders
                .entry(name.clone())
                .or_insert_with(|| Holder { tenant: Some(tenant.name.clone()), uid: None });
        }
    }
    let is_settled = |name: &NamespaceName| {
        let has_holder = known.holders.get(name).is_some_and(|it| it.tenant.is_some());
        name.is_always_reserved() || (has_holder && source.mode() == Mode::Refresh)
    };
    let unsettled = names.iter().filter(|it| !is_settled(it));
    let ids: Vec<_> = unsettled.map(|it| Kind::NAMESPACE.named(it)).collect();
    for namespace in get_each(source, ids.iter().collect()).await? {
        let Ok(name) = namespace.id.name.parse() else { continue };
        let tenant = namespace.label(keys::TENANT).and_then(|it| it.parse().ok());
        if let Some(holder) = known.holders.get(&name).and_then(|it| it.tenant.as_ref()) {
            // It has another holder only if that is the same tenant under a new name.
            if keys::was(holder).is_some_and(|key| namespace.label(&key).is_some())
                && tenant.is_some()
            {
                known.holders.insert(name, Holder { tenant, uid: None });
            }
            continue;
        }
        let is_gone = namespace.is_terminating() || namespace.label(keys::RELEASED).is_some();
        let is_a_later_one = tenant.is_some()
            && known
                .holders
                .get(&name)
                .is_some_and(|it| it.uid.as_deref() != Some(namespace.uid()));
        // The connection works as it is, so the other side's apply has caused no drift.
        let can_wait = source.mode() == Mode::Refresh && known.holders_of(&name).contains(&tenant);
        if !is_gone && !is_a_later_one && !can_wait {
            let uid = tenant.is_none().then(|| namespace.uid().to_owned());
            known.holders.insert(name, Holder { tenant, uid });
        }
    }
    Ok(())
}

/// `None` with a warning if the caller may not read it, as under the roles of an older install.
fn unless_forbidden<T>(source: &dyn Source, title: &str, read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_forbidden() => {
            source.warnings().add(title, format!("{error}. Those of the last apply stand in."));
            Ok(None)
        }
        read => read.map(Some),
    }
}
