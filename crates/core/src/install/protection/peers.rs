//! Keeps members' own NetworkPolicies within their tenant's isolation.

use super::{list, may};
use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::install::protection_texts::{Direction, platform_advice};
use crate::keys;
use crate::model::AllowFrom;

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
    for direction in &Direction::BOTH {
        program.forbid(&is_open(direction), &message(direction));
    }
}

/// CEL for the value of [`keys::ALLOW_FROM`], which is empty where the whole tenant is admitted.
fn allow_from(direction: &Direction) -> String {
    if direction.is_ingress {
        format!("variables.marks[?'{}'].orValue('')", keys::ALLOW_FROM)
    } else {
        "''".into()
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

fn is_open(direction: &Direction) -> String {
    let Direction { rules, peers, allowance, listed, .. } = direction;
    let allow_from = allow_from(direction);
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

fn message(direction: &Direction) -> String {
    let allow_from = allow_from(direction);
    let [tenant, environment, namespace] =
        [AllowFrom::Tenant, AllowFrom::Environment, AllowFrom::Namespace]
            .map(|it| literal(&direction.opens_beyond(Some(it))));
    format!(
        "({allow_from} == '' ? {tenant} : {allow_from} == '{}' ? {environment} : {namespace}) + \
         ({} ? {} : '') + ('{}' in variables.marks ? {} : '')",
        AllowFrom::Environment,
        may(Allowance::PlatformPeers),
        literal(&platform_advice()),
        direction.listed,
        literal(&direction.listed_advice()),
    )
}
