//! `services`: the ways in which a tenant's Services may be reached, and what they may point to.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::guardrail::candidate::{Candidate, Found, Values};
use crate::guardrail::cursor::Unreadable;
use crate::guardrail::message::Phrase;
use crate::guardrail::rule::{
    Enforced, ExceptedBy, Guardrail, HoldsFor, Rule, Setting, SettingOf, check_size, lists_cel,
};
use crate::guardrail::target::Target;
use crate::names::{dns_subdomain, not_ipv4_mapped};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, choice, text};

const ALLOWED: &[Phrase] = &[Phrase::Text("allowed: "), Phrase::ListOrNone];

block! {
    /// What a tenant's Services may do.
    pub struct Services checked by Services::check {
        /// The types that Services may have: `ClusterIP`, `NodePort`, `LoadBalancer` or
        /// `ExternalName`. Without a list, all are allowed.
        allowed_types: Option<BTreeSet<ServiceType>>,
        /// With `false`, no Service may get a node port. A `LoadBalancer` must then set
        /// `allocateLoadBalancerNodePorts: false`.
        node_ports: Option<bool>,
        /// The addresses that a Service may have in `externalIPs`, compared as written; by default
        /// none. Any other is refused, whatever `enforcement` is.
        external_ips: BTreeSet<Address>,
        /// The hosts that a Service of type `ExternalName` may point to. Without a list, all are
        /// allowed.
        external_names: Option<BTreeSet<ExternalName>>,
    }
}

choice! {
    /// The `type` of a Service.
    pub enum ServiceType {
        ClusterIp = "ClusterIP",
        NodePort = "NodePort",
        LoadBalancer = "LoadBalancer",
        ExternalName = "ExternalName",
    }
}

text! {
    /// One IP address.
    pub struct Address checked by address;
    /// A host name without a final dot.
    pub struct ExternalName like DNS_NAME checked by dns_subdomain;
}

fn address(text: &str) -> Result<(), Invalid> {
    if text.parse::<IpAddr>().is_err() {
        invalid!("{text:?} is not an IP address such as \"192.0.2.10\"; list each one by itself");
    }
    Ok(())
}

impl Services {
    fn check(&self, decoder: &mut Decoder) {
        let lists_node_port =
            self.allowed_types.as_ref().is_some_and(|it| it.contains(&ServiceType::NodePort));
        if lists_node_port && self.node_ports == Some(false) {
            decoder.error_at(
                "node_ports",
                "`allowed_types` has NodePort, which needs node ports; remove one of the two",
            );
        }
        for error in self.external_ips.iter().filter_map(|it| not_ipv4_mapped(it).err()) {
            decoder.error_unless_stored_at("external_ips", error);
        }
        check_size("external_ips", &self.external_ips, decoder);
        if let Some(names) = &self.external_names {
            check_size("external_names", names, decoder);
        }
    }
}

impl Guardrail for Services {
    const RULES: &[(&Rule, SettingOf<Self>)] = &[
        (&TYPE_RULE, |block| Setting::only_if_given(block.allowed_types.as_ref())),
        (&NODE_PORT_RULE, |block| Setting::switch(block.node_ports == Some(false))),
        (&NAME_RULE, |block| Setting::only_if_given(block.external_names.as_ref())),
        (&EXTERNAL_IP_RULE, |block| Setting::only(&block.external_ips)),
    ];
}

static TYPE_RULE: Rule = Rule {
    id: "service-types",
    position: 12,
    targets: &[Target::Service],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: |service| Ok(vec![service_type(service)?]),
    values_cel: |_| "[$spec.type]".into(),
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "ServiceType",
    noun: "service type",
    allowed: ALLOWED,
    remedy: "use an allowed type, or have this one added to services.allowed_types",
};

static NODE_PORT_RULE: Rule = Rule {
    id: "deny-service-node-ports",
    position: 13,
    targets: &[Target::Service],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: ports_on_nodes,
    values_cel: |_| {
        "$spec.?ports.orValue([]).filter(p, $spec.type == 'NodePort' || \
         ($spec.type == 'LoadBalancer' && (p.?nodePort.orValue(0) != 0 || \
         $spec.?allocateLoadBalancerNodePorts.orValue(true)))).map(p, string(p.port))"
            .into()
    },
    admits: |_, _| false,
    admits_cel: || "false".into(),
    excepted_by: ExceptedBy::Value,
    cel_name: "ServiceNodePort",
    noun: "node port that would serve the port",
    allowed: &[Phrase::Text(
        "use the type ClusterIP, or a LoadBalancer with allocateLoadBalancerNodePorts: false",
    )],
    remedy: "use the type ClusterIP, or a LoadBalancer that sends traffic straight to pods",
};

static NAME_RULE: Rule = Rule {
    id: "external-names",
    position: 14,
    targets: &[Target::Service],
    enforced: Enforced::AsConfigured,
    pattern_annotation: None,
    classes: None,
    values: external_name,
    values_cel: |_| {
        "$spec.type != 'ExternalName' ? [] : [string($spec.externalName)]\
         .map(n, n.endsWith('.') ? n.substring(0, size(n) - 1) : n)"
            .into()
    },
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "ExternalName",
    noun: "external name",
    allowed: ALLOWED,
    remedy: "point it to an allowed host, or have this one added to services.external_names",
};

/// Every node sends the traffic for such an address to the Service, whoever it was meant for
/// (CVE-2020-8554). No isolation holds against that, so this rule needs no block.
pub(super) static EXTERNAL_IP_RULE: Rule = Rule {
    id: "external-ips",
    position: 17,
    targets: &[Target::Service],
    enforced: Enforced::ByDefault {
        policy: "tenancy-external-ips",
        holds_for: HoldsFor::MembersOrAllWith(&EXTERNAL_IP_RULE),
    },
    pattern_annotation: None,
    classes: None,
    values: |service| service.spec.each("externalIPs")?.into_iter().map(Found::text).collect(),
    values_cel: |_| "$spec.?externalIPs.orValue([])".into(),
    admits: Setting::lists,
    admits_cel: lists_cel,
    excepted_by: ExceptedBy::Value,
    cel_name: "ExternalIp",
    noun: "external IP",
    allowed: ALLOWED,
    remedy: "use a LoadBalancer or an Ingress, or have the address added to services.external_ips",
};

fn service_type(service: &Candidate<'_>) -> Result<Found, Unreadable> {
    Found::text_or(service.spec.get("type")?, Some(ServiceType::ClusterIp.as_str()))
}

/// The Service's own ports that have or will get a node port. The API server chooses the node ports
/// before a policy sees them, so the evaluator could not predict a message with their numbers.
fn ports_on_nodes(service: &Candidate<'_>) -> Values {
    let allocates = service.spec.get("allocateLoadBalancerNodePorts")?;
    let is_on_all = match service_type(service)?.value.parse() {
        Ok(ServiceType::NodePort) => true,
        Ok(ServiceType::LoadBalancer) => !allocates.is_set() || allocates.is_true()?,
        _ => return Ok(Vec::new()),
    };
    let mut ports = Vec::new();
    for port in service.spec.each("ports")? {
        if is_on_all || port.get("nodePort")?.number()?.is_some_and(|number| number != 0) {
            let number = port.get("port")?.number()?.unwrap_or_default();
            ports.push(Found::new(number.to_string(), port));
        }
    }
    Ok(ports)
}

/// A final dot makes no difference to where the name points.
fn external_name(service: &Candidate<'_>) -> Values {
    if service_type(service)?.value != ServiceType::ExternalName.as_str() {
        return Ok(Vec::new());
    }
    let place = service.spec.get("externalName")?;
    let name = place.text()?.unwrap_or_default();
    Ok(vec![Found::new(name.strip_suffix('.').unwrap_or(name), place)])
}
