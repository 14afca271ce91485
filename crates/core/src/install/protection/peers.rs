//! Keeps members' own NetworkPolicies within their tenant's isolation.

use super::{list, may};
use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::keys;
use crate::model::AllowFrom;

/// One direction of traffic.
struct Direction {
    /// The fields of a NetworkPolicy that have its rules, and each rule's peers.
    rules: &'static str,
    peers: &'static str,
    allowance: Allowance,
    /// The annotation with the peers that isolation lists.
    listed: &'static str,
    /// CEL for the value of [`keys::ALLOW_FROM`], which is empty where the whole tenant is
    /// admitted.
    allow_from: String,
}

/// Refuses a NetworkPolicy that names peers which isolation does not admit.
pub fn forbid_open_peers(program: &mut Program) {
    program.define(
        "environment",
        format!("namespaceObject.metadata.?labels[?'{}'].orValue('')", keys::ENVIRONMENT),
    );
    program.define(
        "sources",
        format!("{} + [string(request.namespace)]", list(keys::INGRESS_NAMESPACES, ",")),
    );
    let ingress = Direction {
        rules: "ingress",
        peers: "from",
        allowance: Allowance::AnyIngress,
        listed: keys::INGRESS_PEERS,
        allow_from: format!("variables.marks[?'{}'].orValue('')", keys::ALLOW_FROM),
    };
    let egress = Direction {
        rules: "egress",
        peers: "to",
        allowance: Allowance::AnyEgress,
        listed: keys::EGRESS_PEERS,
        allow_from: "''".into(),
    };
    for direction in [ingress, egress] {
        program.forbid(&is_open(&direction), &message(&direction));
    }
}

/// CEL for whether the selector of the peer `p` picks only namespaces whose label `key` has a value
/// `v` that `is_admitted`.
fn requires(key: &str, is_admitted: &str) -> String {
    format!(
        "([p.namespaceSelector.?matchLabels[?'{key}'].orValue('-')].all(v, {is_admitted}) || \
         p.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == '{key}' && \
         e.operator == 'In' && e.values.all(v, {is_admitted})))"
    )
}

/// CEL for whether that selector picks only namespaces without the label `key`.
fn rules_out(key: &str) -> String {
    format!(
        "p.namespaceSelector.?matchExpressions.orValue([])\
         .exists(e, e.key == '{key}' && e.operator == 'DoesNotExist')"
    )
}

fn is_open(Direction { rules, peers, allowance, listed, allow_from }: &Direction) -> String {
    let listed = list(listed, ",");
    let of_a_tenant = requires(
        keys::TENANT,
        &format!("(v == variables.tenant && {allow_from} == '') || 'tenant:' + v in {listed}"),
    );
    let of_its_environment = format!(
        "{allow_from} == '{}' && {} && (variables.environment == '' ? {} : {})",
        AllowFrom::Environment,
        requires(keys::TENANT, "v == variables.tenant"),
        rules_out(keys::ENVIRONMENT),
        requires(keys::ENVIRONMENT, "v == variables.environment")
    );
    // A policy cannot look a namespace up. So a name alone will do only if no tenant can have it.
    let is_reserved = format!(
        "v.matches('^(default$|kube-|openshift)') || {}.exists(m, m != '' && v.matches(m))",
        list(keys::PRIVILEGED_NAMESPACES, r"\n")
    );
    let any_platform = may(Allowance::PlatformPeers);
    let by_name = requires(
        keys::NAMESPACE_NAME,
        &format!(
            "v in ({allow_from} == '' ? variables.own : variables.sources) || \
             'namespace:' + v in {listed} || ({any_platform} && v != '-' && ({is_reserved}))"
        ),
    );
    let of_no_tenant = format!("{any_platform} && {}", rules_out(keys::TENANT));
    let is_admitted = format!(
        "has(p.ipBlock) ? 'cidr:' + p.ipBlock.cidr in {listed} : \
         (!has(p.namespaceSelector) || {of_a_tenant} || ({of_its_environment}) || {by_name} || \
         ({of_no_tenant}))"
    );
    format!(
        "request.resource.resource == 'networkpolicies' && object != null && !({}) && \
         (oldObject == null || object.spec != oldObject.spec) && \
         object.spec.?{rules}.orValue([])\
         .exists(r, size(r.?{peers}.orValue([])) == 0 || !r.{peers}.all(p, {is_admitted}))",
        may(*allowance)
    )
}

fn message(Direction { rules, peers, listed, allow_from, .. }: &Direction) -> String {
    let beyond = |what: &str, selectors: &str| {
        literal(&format!(
            "this NetworkPolicy opens {rules} beyond the {what}; give each rule a `{peers}` of pod \
             selectors{selectors}"
        ))
    };
    let by_tenant = format!(
        ", or of namespace selectors that require the label {} with the tenant's name",
        keys::TENANT
    );
    let by_environment =
        format!("{by_tenant}, and the label {} as this namespace has it", keys::ENVIRONMENT);
    let platform_advice = literal(&format!(
        ". For a namespace of the platform, such as the ingress controller's, add this to its \
         selector: matchExpressions: [{{key: {}, operator: DoesNotExist}}]",
        keys::TENANT
    ));
    let listed_advice = literal(&format!(
        ". It may also name what the annotation {listed} of this namespace lists: a tenant by that \
         label, a namespace by the label {}, or the same cidr",
        keys::NAMESPACE_NAME
    ));
    format!(
        "({allow_from} == '' ? {} : {allow_from} == '{}' ? {} : {}) + \
         ({} ? {platform_advice} : '') + ('{listed}' in variables.marks ? {listed_advice} : '')",
        beyond("tenant", &by_tenant),
        AllowFrom::Environment,
        beyond("environment", &by_environment),
        beyond("namespace", ""),
        may(Allowance::PlatformPeers)
    )
}
