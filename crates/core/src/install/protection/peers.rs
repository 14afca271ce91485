//! Keeps members' own NetworkPolicies within their tenant's isolation.

use super::{list, may};
use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::install::protection_texts as texts;
use crate::keys;
use crate::model::layout::SANDBOX;
use crate::model::{AllowFrom, Direction};
use crate::traffic::NetworkGrant;

/// Refuses a NetworkPolicy that names peers which neither isolation nor a grant admits.
pub fn forbid_open_peers(program: &mut Program) {
    program.define(
        "environment",
        format!("namespaceObject.metadata.?labels[?'{}'].orValue('')", keys::ENVIRONMENT),
    );
    program.define(
        "sources",
        format!("{} + [string(request.namespace)]", list(keys::INGRESS_NAMESPACES, ",")),
    );
    for direction in Direction::BOTH {
        let lines = list(NetworkGrant::annotation(direction), r"\n");
        program
            .define(&grants(direction), format!("{lines}.filter(l, l != '').map(l, l.split(' '))"));
        program.forbid(&is_open(direction), &message(direction));
    }
}

/// CEL for the value of [`keys::ALLOW_FROM`], which is empty where the whole tenant is admitted.
fn allow_from(direction: Direction) -> String {
    if direction == Direction::Ingress {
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
    has_condition(key, "DoesNotExist")
}

fn has_condition(key: &str, operator: &str) -> String {
    format!(
        "p.namespaceSelector.?matchExpressions.orValue([])\
         .exists(e, e.key == '{key}' && e.operator == '{operator}')"
    )
}

/// CEL for whether that selector picks only namespaces of a tenant that once had one of the names in `words`.
fn requires_previous_name(words: &str) -> String {
    format!(
        "({} && {words}.exists(t, t.startsWith('tenant:') && \
         '{}' + t.substring(7) in p.namespaceSelector.?matchLabels.orValue({{}})))",
        has_condition(keys::TENANT, "Exists"),
        keys::WAS
    )
}

/// The name of the variable that has each [`NetworkGrant`] for `direction`, as a list of its words.
fn grants(direction: Direction) -> String {
    format!("{}Grants", direction.rules())
}

/// CEL for whether members may name any namespace of the platform in `direction`.
fn any_platform(direction: Direction) -> String {
    let is_allowed = may(Allowance::PlatformPeers);
    match direction {
        Direction::Ingress => is_allowed,
        Direction::Egress => {
            format!("({is_allowed} && !('{}' in variables.marks))", keys::PLATFORM_EGRESS)
        }
    }
}

fn is_open(direction: Direction) -> String {
    let (rules, peers, grants) = (direction.rules(), direction.peers(), grants(direction));
    let old_rules = format!(
        "(oldObject != null && '{}' in oldObject.spec.?policyTypes.orValue([]) ? \
         oldObject.spec.?{rules}.orValue([]) : [])",
        direction.policy_type()
    );
    let is_unchanged =
        format!("r in {old_rules} && object.spec.?podSelector == oldObject.spec.?podSelector");
    // An older policy may name the ingress controller in a way that a new one may not. Its pods and ports
    // are the members' to change, unless the peer is a tenant or a grant says which they are.
    let was_named = format!(
        "has(p.namespaceSelector) && {old_rules}.exists(o, p in o.?{peers}.orValue([])) && \
         (size(p.namespaceSelector.?matchLabels.orValue({{}})) > 0 || {}) && !{} && !{} && \
         !variables.{grants}.exists(g, {})",
        requires(keys::NAMESPACE_NAME, "v != '-'"),
        requires(keys::TENANT, "v != '-'"),
        has_condition(keys::TENANT, "Exists"),
        requires(
            keys::NAMESPACE_NAME,
            "g.exists(t, t == 'namespace:' + v || (t.startsWith('tenant:') && v.startsWith(t.substring(7) + '-')))"
        ),
    );
    format!(
        "request.resource.resource == 'networkpolicies' && object != null && !({}) && \
         (oldObject == null || object.spec != oldObject.spec) && \
         object.spec.?{rules}.orValue([]).exists(r, !({is_unchanged}) && \
         (size(r.?{peers}.orValue([])) == 0 || \
         !r.{peers}.all(p, ({}) || variables.{grants}.exists(g, {}) || ({was_named}))))",
        may(Allowance::for_any(direction)),
        is_admitted(direction),
        is_covered(),
    )
}

/// CEL for whether the grant `g` allows all that the peer `p` of the rule `r` does. It is the twin of
/// [`NetworkGrant::covers`].
fn is_covered() -> String {
    let requires_its = |word: &str, key| {
        let is_required = requires(key, &format!("'{word}:' + v in g"));
        format!("(!g.exists(t, t.startsWith('{word}:')) || {is_required})")
    };
    let no_sandbox = format!(
        "({} || p.namespaceSelector.?matchExpressions.orValue([])\
         .exists(e, e.key == '{}' && e.operator == 'NotIn' && '{SANDBOX}' in e.values))",
        requires(keys::KIND, &format!("v != '-' && v != '{SANDBOX}'")),
        keys::KIND
    );
    let has_same_holder = format!(
        "('platform' in g ? {} || {} : ({} || {}) && {} && {no_sandbox})",
        rules_out(keys::TENANT),
        requires(keys::NAMESPACE_NAME, "v.matches('^(default$|tenancy-system$|kube-|openshift)')"),
        requires(keys::TENANT, "'tenant:' + v in g"),
        requires_previous_name("g"),
        rules_out(keys::RELEASED),
    );
    let peer = format!(
        "(has(p.ipBlock) ? 'cidr:' + p.ipBlock.cidr in g && \
         g.all(t, !t.startsWith('except:') || t.substring(7) in p.ipBlock.?except.orValue([])) : \
         has(p.namespaceSelector) && {has_same_holder} && {} && {})",
        requires_its("environment", keys::ENVIRONMENT),
        requires_its("namespace", keys::NAMESPACE_NAME),
    );
    let ports = "('all-ports' in g || (size(r.?ports.orValue([])) > 0 && r.ports.all(q, \
        has(q.port) && type(q.port) == int && \
        g.exists(t, t.startsWith(q.?protocol.orValue('TCP') + ':') && [t.split(':')[1].split('-')].all(w, \
        int(w[0]) <= int(q.port) && int(q.?endPort.orValue(q.port)) <= int(w[1]))))))";
    let pods = "g.all(t, !t.startsWith('pod:') || [t.substring(4).split('=')].all(w, \
        object.spec.?podSelector.?matchLabels[?w[0]].orValue('=') == w[1]))";
    format!("{peer} && {ports} && {pods}")
}

/// CEL for whether isolation admits all of the peer `p`, on every port.
fn is_admitted(direction: Direction) -> String {
    let allow_from = allow_from(direction);
    let listed = list(NetworkGrant::annotation_of_listed(direction), ",");
    let of_a_tenant = requires(
        keys::TENANT,
        &format!("(v == variables.tenant && {allow_from} == '') || 'tenant:' + v in {listed}"),
    );
    let by_previous_name = requires_previous_name(&listed);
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
    let any_platform = any_platform(direction);
    let by_name = requires(
        keys::NAMESPACE_NAME,
        &format!(
            "v in ({allow_from} == '' ? variables.own : variables.sources) || \
             'namespace:' + v in {listed} || ({any_platform} && v != '-' && ({is_reserved}))"
        ),
    );
    let of_no_tenant = format!("{any_platform} && {}", rules_out(keys::TENANT));
    format!(
        "has(p.ipBlock) ? 'cidr:' + p.ipBlock.cidr in {listed} : \
         (!has(p.namespaceSelector) || {of_a_tenant} || ({of_its_environment}) || {by_name} || \
         ({of_no_tenant}) || {by_previous_name})"
    )
}

fn message(direction: Direction) -> String {
    let allow_from = allow_from(direction);
    let [tenant, environment, namespace] =
        [AllowFrom::Tenant, AllowFrom::Environment, AllowFrom::Namespace]
            .map(|it| literal(&texts::opens_beyond(direction, Some(it))));
    let if_noted = |key, advice| format!("('{key}' in variables.marks ? {} : '')", literal(advice));
    format!(
        "({allow_from} == '' ? {tenant} : {allow_from} == '{}' ? {environment} : {namespace}) + \
         ({} ? {} : '') + {} + {}",
        AllowFrom::Environment,
        any_platform(direction),
        literal(&texts::platform_advice()),
        if_noted(NetworkGrant::annotation_of_listed(direction), &texts::listed_advice(direction)),
        if_noted(NetworkGrant::annotation(direction), texts::GRANTED_ADVICE),
    )
}
