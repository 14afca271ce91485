//! The `inbound` and `outbound` blocks that cannot work, and the API server that pods are cut off from.

use std::collections::BTreeSet;

use super::{Effect, Finding};
use crate::assess::surroundings::api_server_if_readable;
use crate::assess::{Assessment, shared_records};
use crate::error::Result;
use crate::model::layout::SANDBOX;
use crate::model::{Connection, Direction, Spec, Tenant};
use crate::names::Cidr;
use crate::object::{Kind, Object};
use crate::record::Record;
use crate::resolve::{Grantee, NamespaceSettings, ResolvedTenant, SharedRecords, resolve};
use crate::source::{Query, Source};
use crate::time::Timestamp;
use crate::traffic::{GrantedPeer, NetworkGrant, Site};
use crate::{keys, words};

pub const API_SERVER_REMEDY: &str =
    "For pods that call the API server, set `network.api_server = true`.";

/// A block whose traffic does not flow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unconnected {
    /// Such as `inbound/checkout`.
    pub block: String,
    /// The tenant on the other side, if it is known.
    pub other_tenant: Option<String>,
    pub cause: String,
}

/// The blocks of the tenant with this `record` whose traffic does not flow.
pub async fn unconnected(
    source: &dyn Source,
    record: &Record,
    now: Timestamp,
) -> Result<Vec<Unconnected>> {
    let Some(tenant) = record.spec::<Tenant>().ok().filter(|it| it.connections().next().is_some())
    else {
        return Ok(Vec::new());
    };
    // A record that cannot be used is drift of its own.
    let inherited = shared_records::inherited(source, tenant.workspace.as_deref()).await?;
    let Ok(inherited) = inherited else { return Ok(Vec::new()) };
    let mut shared = SharedRecords::inheriting(&tenant, inherited);
    shared.surroundings.clone_from(&record.status.surroundings);
    among(source, &resolve(&tenant, &shared, &record.status.namespaces, now), |_| true).await
}

/// The findings of a plan: its new blocks that cannot work, and its operators without the API server.
pub(super) async fn findings(
    source: &dyn Source,
    assessment: &Assessment<'_>,
) -> Result<Vec<Finding>> {
    let Assessment { tenant, observed, .. } = assessment;
    let had: Vec<_> = observed.ownership.live_held().flat_map(NetworkGrant::noted_on).collect();
    let is_new = |grants: &[&NetworkGrant]| grants.iter().any(|it| !it.is_covered_by(&had));
    let finding = |Unconnected { block, other_tenant, cause }| {
        let subject = Tenant::KIND.named(other_tenant.as_deref().unwrap_or(&tenant.name));
        let aspect = format!("{}/{block}", tenant.name);
        Finding::about(Effect::Unconnected, &subject, &aspect, format!("for {block}, {cause}"))
    };
    let mut findings: Vec<_> =
        among(source, tenant, is_new).await?.into_iter().map(finding).collect();
    findings.extend(operators_cut_off(source, assessment).await?);
    Ok(findings)
}

/// Looks at each block of `tenant` whose grants `picks` accepts.
async fn among(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    picks: impl Fn(&[&NetworkGrant]) -> bool,
) -> Result<Vec<Unconnected>> {
    let mut found = Vec::new();
    for connection in &tenant.connections {
        let direction = connection.direction;
        let is_its = |it: &&NetworkGrant| {
            it.direction == direction && it.connection.as_deref() == Some(connection.name)
        };
        let mut own: Vec<_> = tenant
            .namespaces
            .values()
            .filter(|it| it.isolation.connections.iter().any(|it| is_its(&it)))
            .collect();
        let Some(first) = own.first().copied() else { continue };
        let grants: Vec<_> = first.isolation.connections.iter().filter(is_its).collect();
        if !picks(&grants) {
            continue;
        }
        own.retain(|it| it.isolation.peers(direction).is_some());
        let trouble = match direction {
            Direction::Ingress if own.is_empty() => {
                Some((None, "isolation is off, so everyone gets in anyway".into()))
            }
            Direction::Egress if own.is_empty() => Some((
                None,
                "`restrict_egress` is off, so pods get out to everywhere anyway".into(),
            )),
            _ if connection.cidr.is_some() => None,
            _ => Box::pin(other_side(source, tenant, connection, &grants, &own)).await?,
        };
        let block = format!("{}/{}", direction.block(), connection.name);
        found.extend(trouble.map(|(other_tenant, cause)| Unconnected {
            block,
            other_tenant,
            cause,
        }));
    }
    Ok(found)
}

/// The tenant at the other side of `connection` and what is wrong there, if that is missing or closed.
async fn other_side(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    connection: &Connection<'_>,
    grants: &[&NetworkGrant],
    own: &[&NamespaceSettings<'_>],
) -> Result<Option<(Option<String>, String)>> {
    let site_of = |it: &NamespaceSettings<'_>| Site::new(&it.name, it.metadata.labels.clone(), []);
    let is_granted = |site: &Site| grants.iter().any(|it| it.peer.includes(&site.labels));
    let live_site =
        |it: Object| (!it.is_terminating()).then(|| Site::new(&it.id.name, it.labels(), []));
    let holder = connection.tenant.map(ToString::to_string);
    // The tenant's own namespaces are as this very change leaves them.
    let mut peers: Vec<_> = tenant.namespaces.values().map(site_of).filter(is_granted).collect();
    let has_own_peers = !peers.is_empty();
    if let Some(name) = holder.as_ref().filter(|it| ***it != *tenant.name) {
        let mut namespaces = source.labelled_namespaces(name).await?;
        if let Some(key) = keys::was(name).filter(|_| namespaces.is_empty()) {
            namespaces = source.list(&Query::all(&Kind::NAMESPACE).labelled(&key)).await?;
        }
        peers.extend(namespaces.into_iter().filter_map(live_site).filter(is_granted));
    }
    for name in connection.bare_names().filter(|it| !tenant.namespaces.contains_key(*it)) {
        match source.get(&Kind::NAMESPACE.named(name)).await?.and_then(live_site) {
            Some(site) if is_granted(&site) => peers.push(site),
            Some(site) => return Ok(Some((None, why_left_out(&site, connection.direction)))),
            None => {
                let likely = name.rsplit_once('-').map(|(prefix, _)| prefix.to_owned());
                return Ok(Some((likely, format!("there is no namespace {name}"))));
            }
        }
    }
    let Some(grant) = grants.first().filter(|_| !has_own_peers) else { return Ok(None) };
    if peers.is_empty() {
        return Ok(Some((
            holder,
            format!("there is no namespace that is {}", describe(&grant.peer)),
        )));
    }
    let way = connection.direction.opposite();
    for peer in &peers {
        let policies = source.list(&Query::all(&Kind::NETWORK_POLICY).within(&peer.name)).await?;
        let peer = Site::new(&peer.name, peer.labels.clone(), &policies);
        let passes = |it: &&NamespaceSettings<'_>| {
            !peer.most_passage(way, &site_of(it), &grant.pods).within(&grant.ports).is_empty()
        };
        if own.iter().any(passes) {
            return Ok(None);
        }
    }
    let holder = peers[0].labels.get(keys::TENANT).cloned();
    let remedy = holder.iter().map(|it| format!("; tenant {it} needs an `{}` block", way.block()));
    let names = words::list(peers.iter().map(|it| &it.name));
    let cause =
        format!("the {} of {names} is closed to it{}", way.rules(), words::join(remedy, ""));
    Ok(Some((holder, cause)))
}

fn describe(peer: &GrantedPeer) -> String {
    match peer {
        GrantedPeer::Namespaces { names, .. } if !names.is_empty() => peer.to_string(),
        _ => format!("in {peer}"),
    }
}

/// Why a namespace that a block names gets nothing by it.
fn why_left_out(site: &Site, direction: Direction) -> String {
    let Site { name, labels, .. } = site;
    match labels.get(keys::TENANT) {
        _ if labels.contains_key(keys::RELEASED) => format!("{name} has been released"),
        _ if labels.get(keys::KIND).is_some_and(|it| it == SANDBOX) => {
            format!("{name} is a sandbox")
        }
        Some(tenant) => format!(
            "{name} now belongs to tenant {tenant}; if that is meant, set `{}_tenant`",
            direction.peers()
        ),
        None => format!(
            "{name} now belongs to no tenant; if that is meant, apply once without the name"
        ),
    }
}

/// Each operator that runs in one of the tenant's namespaces, and that the change leaves no way to the API server.
async fn operators_cut_off(
    source: &dyn Source,
    assessment: &Assessment<'_>,
) -> Result<Vec<Finding>> {
    let Assessment { tenant, changes, .. } = assessment;
    let grants = tenant.namespaces.values().flat_map(|it| &it.grants);
    let operators: BTreeSet<_> = grants
        .filter_map(|grant| match &grant.grantee {
            Grantee::Operator(name) => {
                Some((name, grant.subjects.first()?.service_account_namespace()?))
            }
            _ => None,
        })
        .collect();
    let mut findings = Vec::new();
    for (operator, home) in operators {
        let Some(isolation) = tenant.namespaces.get(home).map(|it| &it.isolation) else { continue };
        let is_touched = changes.changes().any(|change| {
            let id = change.action.id();
            (id.kind == Kind::NETWORK_POLICY && id.namespace.as_deref() == Some(home))
                || change
                    .action
                    .desired()
                    .is_some_and(|it| it.label(keys::OPERATOR) == Some(operator))
        });
        if isolation.egress.is_none() || isolation.api_server.is_some() || !is_touched {
            continue;
        }
        let endpoints = api_server_if_readable(source).await?;
        let mut ways_out = isolation.connections.iter().cloned().chain(isolation.listed());
        let has_a_way = ways_out.any(|it| {
            it.direction == Direction::Egress
                && endpoints.iter().any(|end| it.peer.has_address(end.ip()))
        });
        if !has_a_way {
            let detail =
                format!("the operator {operator} runs here, and cannot reach the API server");
            let finding = Finding::new(Effect::Traffic, home, home, "api-server", detail);
            findings.push(Finding { remedy: Some(API_SERVER_REMEDY), ..finding });
        }
    }
    Ok(findings)
}

/// Warns of a single address in `egress_cidrs` that is the API server's, because all of its ports are open.
pub(super) async fn warn_of_whole_api_server(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
) -> Result<()> {
    let peers = tenant.namespaces.values().filter_map(|it| it.isolation.egress.as_ref());
    let blocks = peers.flat_map(|it| it.cidrs.keys().map(Cidr::block));
    let single: BTreeSet<_> = blocks.filter(|it| it.prefix_len() == it.max_prefix_len()).collect();
    if single.is_empty() {
        return Ok(());
    }
    let endpoints = api_server_if_readable(source).await?;
    if let Some(end) = endpoints.iter().find(|it| single.contains(&it.ip().into())) {
        let detail = format!(
            "Tenant {} may connect to every port of {}, which can include the kubelet's. Take it off the \
             list, and set `network.api_server = true`.",
            tenant.name,
            end.ip()
        );
        source.warnings().add("An egress block opens all of the API server's machine", detail);
    }
    Ok(())
}
