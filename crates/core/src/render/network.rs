//! A namespace's NetworkPolicies: one for its isolation, and one for each connection.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use ipnet::IpNet;
use k8s_openapi::api::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
    NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use crate::k8s::Ports;
use crate::keys;
use crate::model::layout::SANDBOX;
use crate::model::{AllowFrom, Direction};
use crate::names::{Cidr, EnvironmentName, NamespaceName, TenantName};
use crate::object::{Kind, Object, without_nulls};
use crate::resolve::{Isolation, NamespaceSettings, Peers};
use crate::traffic::{GrantedPeer, Labels, NetworkGrant};

pub const ISOLATION_NAME: &str = "tenancy-isolation";

pub fn policies(settings: &NamespaceSettings<'_>) -> impl Iterator<Item = Object> {
    let NamespaceSettings { name, isolation, .. } = settings;
    let grants = isolation.connections_in_force().cloned().chain(isolation.to_api_server());
    isolating(settings).into_iter().chain(granting_policies(name, grants))
}

/// The NetworkPolicies in `namespace` for those of the `grants` that are not part of its isolation.
pub fn granting_policies(
    namespace: &str,
    grants: impl IntoIterator<Item = NetworkGrant>,
) -> Vec<Object> {
    let mut by_policy = BTreeMap::<_, Vec<_>>::new();
    for grant in grants {
        by_policy.entry(grant.policy_name()).or_default().push(grant);
    }
    by_policy.values().filter_map(|it| policy_for(namespace, it)).collect()
}

/// The NetworkPolicy in `namespace` for the `grants` of one connection, or for those to the API server.
fn policy_for(namespace: &str, grants: &[NetworkGrant]) -> Option<Object> {
    let first = grants.first()?;
    let direction = first.direction;
    let rule = |grant: &NetworkGrant| {
        let ports = (!grant.ports.is_all()).then(|| numbered(&grant.ports));
        let peers: Vec<_> = with_previous_name(granted_peer(&grant.peer)).collect();
        json!({ direction.peers(): peers, "ports": ports })
    };
    let pods: Labels = grants.iter().flat_map(|it| it.pods.clone()).collect();
    let spec = json!({
        "podSelector": { "matchLabels": Some(pods).filter(|it| !it.is_empty()) },
        "policyTypes": [direction.policy_type()],
        direction.rules(): grants.iter().map(rule).collect::<Vec<_>>(),
    });
    let id = Kind::NETWORK_POLICY.within(namespace, &first.policy_name()?);
    let mut policy = Object::from_json(id, json!({ "spec": without_nulls(&spec) }));
    if let Some(connection) = &first.connection {
        policy = policy.with_label(keys::CONNECTION, connection);
    }
    if let Some(deadline) = grants.iter().filter_map(|it| it.expires).min() {
        policy = policy.with_annotation(keys::EXPIRES, &deadline.to_string());
    }
    Some(policy)
}

/// `peer` as a NetworkPolicy names it.
pub fn granted_peer(peer: &GrantedPeer) -> NetworkPolicyPeer {
    let (tenant, environment, names) = match peer {
        GrantedPeer::Addresses { block, except } => return ip_block(block, except),
        GrantedPeer::WholeTenant(name) => return namespaces(of_tenant(name)),
        GrantedPeer::Namespaces { tenant, environment, names } => (tenant, environment, names),
    };
    let mut conditions =
        Vec::from_iter((!names.is_empty()).then(|| named(names.iter().map(String::as_str))));
    let Some(tenant) = tenant else {
        conditions.push(without(keys::TENANT));
        return namespaces(LabelSelector {
            match_labels: None,
            match_expressions: Some(conditions),
        });
    };
    let no_sandbox = LabelSelectorRequirement {
        key: keys::KIND.into(),
        operator: "NotIn".into(),
        values: Some(vec![SANDBOX.into()]),
    };
    conditions.extend([no_sandbox, without(keys::RELEASED)]);
    let mut selector = LabelSelector { match_expressions: Some(conditions), ..of_tenant(tenant) };
    let labels = selector.match_labels.get_or_insert_default();
    labels.extend(environment.clone().map(|it| (keys::ENVIRONMENT.to_owned(), it)));
    namespaces(selector)
}

fn numbered(ports: &Ports) -> Vec<Value> {
    let entry = |(protocol, first, last)| json!({ "protocol": protocol, "port": first, "endPort": (last > first).then_some(last) });
    ports.numbered().map(entry).collect()
}

fn isolating(settings: &NamespaceSettings<'_>) -> Option<Object> {
    let Isolation { ingress, egress, dns_cidrs, .. } = &settings.isolation;
    let types = [ingress.as_ref().map(|_| "Ingress"), egress.as_ref().map(|_| "Egress")];
    // With nobody to admit there is no rule, because a rule without peers admits everyone.
    let from = ingress.as_ref().map(|from| peers(from, settings)).filter(|from| !from.is_empty());
    let ingress = from.map(|from| vec![NetworkPolicyIngressRule { from: Some(from), ports: None }]);
    let egress = egress.as_ref().map(|to| {
        let to_peers = NetworkPolicyEgressRule { to: Some(peers(to, settings)), ports: None };
        [to_peers, dns_pods()].into_iter().chain(dns_servers(dns_cidrs)).collect()
    });

    let types: Vec<_> = types.into_iter().flatten().map(String::from).collect();
    if types.is_empty() {
        return None;
    }
    let spec = NetworkPolicySpec {
        pod_selector: LabelSelector::default().into(),
        policy_types: Some(types),
        ingress,
        egress,
    };
    let body = NetworkPolicy { spec: Some(spec), ..NetworkPolicy::default() };
    Some(Object::new(Kind::NETWORK_POLICY.within(&settings.name, ISOLATION_NAME), body))
}

/// The annotations that let members admit, pod by pod, what the provider's policies admit anyway. A data
/// namespace lists no peer for egress, because only what names that namespace may let its pods out.
pub fn annotations(settings: &NamespaceSettings<'_>) -> impl Iterator<Item = (String, String)> {
    let Isolation { ingress, egress, has_platform_egress, .. } = &settings.isolation;
    let is_data = settings.boundary.is_data;
    let listed = [
        (keys::INGRESS_PEERS, ingress.as_ref()),
        (keys::EGRESS_PEERS, egress.as_ref().filter(|_| !is_data)),
    ]
    .into_iter()
    .filter_map(|(key, peers)| Some((key, peers?.listed())))
    .filter(|(_, listed)| !listed.is_empty());
    let mut grants = settings.isolation.grants();
    grants.retain(|it| !is_data || it.direction == Direction::Ingress || it.connection.is_some());
    let is_platform_closed = egress.is_some() && !has_platform_egress;
    let mut all: Vec<_> = listed.chain(NetworkGrant::annotations(&grants)).collect();
    all.extend(is_platform_closed.then(|| (keys::PLATFORM_EGRESS, "false".to_owned())));
    all.into_iter().map(|(key, value)| (key.to_owned(), value))
}

fn peers(peers: &Peers, settings: &NamespaceSettings<'_>) -> Vec<NetworkPolicyPeer> {
    let own = match peers.own_namespaces {
        AllowFrom::Tenant => Some(namespaces(of_tenant(&peers.own_tenant))),
        AllowFrom::Environment => {
            Some(namespaces(of_environment(&peers.own_tenant, settings.environment)))
        }
        AllowFrom::Namespace => Some(NetworkPolicyPeer {
            pod_selector: Some(LabelSelector::default()),
            ..NetworkPolicyPeer::default()
        }),
        AllowFrom::Nothing => None,
    };
    let others =
        peers.other_tenants.iter().flat_map(|it| with_previous_name(namespaces(of_tenant(it))));
    let platform = platform(peers).filter(|_| peers.own_namespaces != AllowFrom::Nothing);
    let blocks = peers.cidrs.iter().map(|(block, holes)| ip_block(block, holes));
    own.into_iter().chain(others).chain(platform).chain(blocks).collect()
}

/// `peer`, and if it names a tenant, the same for the tenant that has this among its `previous_names`. So a
/// rename changes no other tenant's policies.
fn with_previous_name(peer: NetworkPolicyPeer) -> impl Iterator<Item = NetworkPolicyPeer> {
    let renamed = peer.namespace_selector.clone().and_then(|mut selector| {
        let labels = selector.match_labels.as_mut()?;
        let key = keys::was(&labels.remove(keys::TENANT)?)?;
        labels.insert(key, "true".into());
        // Only the labels of a tenant's namespace are protected.
        let in_a_tenant =
            LabelSelectorRequirement { operator: "Exists".into(), ..without(keys::TENANT) };
        selector.match_expressions.get_or_insert_default().push(in_a_tenant);
        Some(namespaces(selector))
    });
    [peer].into_iter().chain(renamed)
}

fn of_tenant(tenant: &str) -> LabelSelector {
    let match_labels = Some([(keys::TENANT.to_owned(), tenant.to_owned())].into());
    LabelSelector { match_labels, match_expressions: None }
}

/// The namespaces of `tenant` that are in `environment`, or those that are in none.
fn of_environment(tenant: &TenantName, environment: Option<&EnvironmentName>) -> LabelSelector {
    let mut selector = of_tenant(tenant);
    match environment {
        Some(name) => {
            let labels = selector.match_labels.get_or_insert_default();
            labels.insert(keys::ENVIRONMENT.to_owned(), name.to_string());
        }
        None => selector.match_expressions = Some(vec![without(keys::ENVIRONMENT)]),
    }
    selector
}

fn without(label: &str) -> LabelSelectorRequirement {
    LabelSelectorRequirement { key: label.into(), operator: "DoesNotExist".into(), values: None }
}

/// The namespaces of no tenant, or the listed ones among them, `except` some.
fn platform(Peers { platform_namespaces, except, .. }: &Peers) -> Option<NetworkPolicyPeer> {
    let mut conditions = vec![without(keys::TENANT)];
    match platform_namespaces {
        Some(listed) if listed.is_empty() => return None,
        Some(listed) => conditions.push(named(listed.iter().map(NamespaceName::as_str))),
        None => {}
    }
    if !except.is_empty() {
        conditions.push(LabelSelectorRequirement {
            operator: "NotIn".into(),
            ..named(except.iter().copied())
        });
    }
    Some(namespaces(LabelSelector { match_labels: None, match_expressions: Some(conditions) }))
}

/// The cluster's DNS pods, which listen on 5353 on OpenShift.
fn dns_pods() -> NetworkPolicyEgressRule {
    let match_expressions = Some(vec![named(Isolation::DNS_NAMESPACES)]);
    NetworkPolicyEgressRule {
        to: Some(vec![namespaces(LabelSelector { match_labels: None, match_expressions })]),
        ports: Some([53, 5353].into_iter().flat_map(udp_and_tcp).collect()),
    }
}

/// Without any block there is no rule, because a rule without peers allows every address.
fn dns_servers(cidrs: &BTreeSet<Cidr>) -> Option<NetworkPolicyEgressRule> {
    (!cidrs.is_empty()).then(|| NetworkPolicyEgressRule {
        to: Some(cidrs.iter().map(|it| ip_block(it, [])).collect()),
        ports: Some(udp_and_tcp(53).into()),
    })
}

fn udp_and_tcp(port: i32) -> [NetworkPolicyPort; 2] {
    ["UDP", "TCP"].map(|protocol| NetworkPolicyPort {
        port: Some(IntOrString::Int(port)),
        protocol: Some(protocol.into()),
        end_port: None,
    })
}

fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> LabelSelectorRequirement {
    LabelSelectorRequirement {
        key: keys::NAMESPACE_NAME.into(),
        operator: "In".into(),
        values: Some(names.into_iter().map(String::from).collect()),
    }
}

fn namespaces(selector: LabelSelector) -> NetworkPolicyPeer {
    NetworkPolicyPeer { namespace_selector: Some(selector), ..NetworkPolicyPeer::default() }
}

fn ip_block<'a>(
    block: impl Display,
    holes: impl IntoIterator<Item = &'a IpNet>,
) -> NetworkPolicyPeer {
    let except: Vec<_> = holes.into_iter().map(ToString::to_string).collect();
    let except = Some(except).filter(|it| !it.is_empty());
    let ip_block = Some(IPBlock { cidr: block.to_string(), except });
    NetworkPolicyPeer { ip_block, ..NetworkPolicyPeer::default() }
}
