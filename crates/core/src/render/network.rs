//! A namespace's NetworkPolicy.

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
    NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::keys;
use crate::model::AllowFrom;
use crate::names::{Cidr, EnvironmentName, NamespaceName, TenantName};
use crate::object::{Kind, Object};
use crate::resolve::{Isolation, NamespaceSettings, Peers};

const NAME: &str = "tenancy-isolation";

pub fn policy(settings: &NamespaceSettings<'_>) -> Option<Object> {
    let Isolation { ingress, egress, dns_cidrs } = &settings.isolation;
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
    Some(Object::new(Kind::NETWORK_POLICY.within(&settings.name, NAME), body))
}

/// The annotations that let members admit, pod by pod, what isolation admits anyway. A data namespace
/// gets none for egress, because no policy but the provider's may let its pods out.
pub fn annotations(settings: &NamespaceSettings<'_>) -> impl Iterator<Item = (String, String)> {
    let Isolation { ingress, egress, .. } = &settings.isolation;
    let egress = egress.as_ref().filter(|_| !settings.boundary.is_data);
    [(keys::INGRESS_PEERS, ingress.as_ref()), (keys::EGRESS_PEERS, egress)]
        .into_iter()
        .filter_map(|(key, peers)| Some((key.to_owned(), peers?.listed())))
        .filter(|(_, listed)| !listed.is_empty())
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
    let others = peers.other_tenants.iter().map(of_tenant).map(namespaces);
    let platform = platform(peers).filter(|_| peers.own_namespaces != AllowFrom::Nothing);
    own.into_iter().chain(others).chain(platform).chain(peers.cidrs.iter().map(ip_block)).collect()
}

fn of_tenant(tenant: &TenantName) -> LabelSelector {
    let match_labels = Some([(keys::TENANT.to_owned(), tenant.to_string())].into());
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
    let match_expressions = Some(vec![named(["kube-system", "openshift-dns"])]);
    NetworkPolicyEgressRule {
        to: Some(vec![namespaces(LabelSelector { match_labels: None, match_expressions })]),
        ports: Some([53, 5353].into_iter().flat_map(udp_and_tcp).collect()),
    }
}

/// Without any block there is no rule, because a rule without peers allows every address.
fn dns_servers(cidrs: &BTreeSet<Cidr>) -> Option<NetworkPolicyEgressRule> {
    (!cidrs.is_empty()).then(|| NetworkPolicyEgressRule {
        to: Some(cidrs.iter().map(ip_block).collect()),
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

fn ip_block(cidr: &Cidr) -> NetworkPolicyPeer {
    let ip_block = Some(IPBlock { cidr: cidr.to_string(), except: None });
    NetworkPolicyPeer { ip_block, ..NetworkPolicyPeer::default() }
}
