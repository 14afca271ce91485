//! Keeps members' own NetworkPolicies within their tenant's isolation.

use super::{list, may};
use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::keys;

/// Refuses a NetworkPolicy whose `rules` name `peers` that isolation does not admit. The annotation
/// `listed` has those that isolation lists.
pub fn forbid_open_peers(
    program: &mut Program,
    rules: &str,
    peers: &str,
    allowance: Allowance,
    listed: &str,
) {
    let listed_in_cel = list(listed, ",");
    // Whether the selector of the peer `p` picks only namespaces whose label `key` has a value `v`
    // that `is_admitted`.
    let requires = |key: &str, is_admitted: &str| {
        format!(
            "[p.namespaceSelector.?matchLabels[?'{key}'].orValue('-')].all(v, {is_admitted}) || \
             p.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == '{key}' && \
               e.operator == 'In' && e.values.all(v, {is_admitted}))"
        )
    };
    let of_a_tenant = requires(
        keys::TENANT,
        &format!("v == variables.tenant || 'tenant:' + v in {listed_in_cel}"),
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
            "v in variables.own || 'namespace:' + v in {listed_in_cel} || ({any_platform} && v != '-' && ({is_reserved}))"
        ),
    );
    let of_no_tenant = format!(
        "{any_platform} && p.namespaceSelector.?matchExpressions.orValue([])\
           .exists(e, e.key == '{}' && e.operator == 'DoesNotExist')",
        keys::TENANT
    );
    let is_admitted = format!(
        "has(p.ipBlock) ? 'cidr:' + p.ipBlock.cidr in {listed_in_cel} : \
         (!has(p.namespaceSelector) || {of_a_tenant} || {by_name} || ({of_no_tenant}))"
    );
    let start = literal(&format!(
        "this NetworkPolicy opens {rules} beyond the tenant; give each rule a `{peers}` of pod \
         selectors, or of namespace selectors that require the label {} with the tenant's name",
        keys::TENANT
    ));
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
    program.forbid(
        &format!(
            "request.resource.resource == 'networkpolicies' && object != null && !({}) && \
             (oldObject == null || object.spec != oldObject.spec) && \
             object.spec.?{rules}.orValue([])\
               .exists(r, size(r.?{peers}.orValue([])) == 0 || !r.{peers}.all(p, {is_admitted}))",
            may(allowance)
        ),
        &format!(
            "{start} + ({any_platform} ? {platform_advice} : '') + \
             ('{listed}' in variables.marks ? {listed_advice} : '')"
        ),
    );
}
