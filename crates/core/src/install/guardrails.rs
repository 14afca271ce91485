//! The policies that enforce every tenant's guardrails.
//!
//! Their number does not grow with the tenants. With a policy for each of 1,000 tenants, the API
//! server went from 260 MB to 1,150 MB, and pods outside any tenant were admitted more slowly.

use serde_json::{Value, json};

use super::policy::{Scope, binding, denying, policy, rule};
use super::protection;
use crate::guardrail::{Enforced, JudgedKind, Rule, Target, cel};
use crate::keys;
use crate::model::all_rules;
use crate::object::{Kind, Object};

pub fn objects(fills_node_selector: bool) -> Vec<Object> {
    let rules = all_rules();
    let configurable =
        Target::ALL.iter().flat_map(|&target| configurable(target, &rules, fills_node_selector));
    configurable.chain(rules.iter().flat_map(|rule| always_denying(rule))).collect()
}

/// The policy of those `rules` for `target` that follow a tenant's `enforcement`, with a binding
/// for each value of that.
fn configurable(target: Target, rules: &[&Rule], fills_node_selector: bool) -> Vec<Object> {
    let applies =
        |rule: &&Rule| rule.targets.contains(&target) && rule.enforced == Enforced::AsConfigured;
    let rules: Vec<_> = rules.iter().copied().filter(applies).collect();
    if rules.is_empty() {
        return Vec::new();
    }
    let name = format!("tenancy-{target}");
    let program = cel::program(target, &rules, fills_node_selector);
    let mut objects = vec![policy(&name, &scope(target), &program)];
    // Deny is whatever is not one of the others, so that a namespace without the label enforces.
    for (action, operator, values) in [
        ("Deny", "NotIn", &["warn", "audit"][..]),
        ("Warn", "In", &["warn"]),
        ("Audit", "In", &["audit"]),
    ] {
        let condition = json!({ "key": keys::ENFORCEMENT, "operator": operator, "values": values });
        objects.push(binding(&name, action, &json!({ "matchExpressions": [condition] })));
    }
    objects
}

/// The policies and bindings of `rule`, if it always denies.
fn always_denying(rule: &Rule) -> Vec<Object> {
    let (Enforced::Always { policy } | Enforced::ByDefault { policy }) = rule.enforced else {
        return Vec::new();
    };
    let for_target = |&target: &Target| {
        let name =
            if rule.targets.len() == 1 { policy.to_owned() } else { format!("{policy}-{target}") };
        let mut program = cel::program(target, &[rule], false);
        if matches!(rule.enforced, Enforced::ByDefault { .. }) {
            program = protection::sparing_the_platform(program, &cel::is_set(rule));
        }
        denying(&name, &scope(target), &program)
    };
    rule.targets.iter().flat_map(for_target).collect()
}

fn scope(target: Target) -> Scope {
    let requests = |JudgedKind { kind, .. }: &JudgedKind| -> Value {
        // `kubectl debug` adds its container through a subresource.
        let debug = (*kind == Kind::POD).then_some("pods/ephemeralcontainers");
        let resources: Vec<_> = [&*kind.plural].into_iter().chain(debug).collect();
        rule(kind.group(), &resources, &["CREATE", "UPDATE"])
    };
    let kinds = JudgedKind::ALL.iter().filter(|judged| judged.target == target);
    Scope::in_tenants(kinds.map(requests).collect())
}
