//! The policies that enforce every tenant's guardrails.
//!
//! Their number does not grow with the tenants. With a policy for each of 1,000 tenants, the API
//! server went from 260 MB to 1,150 MB, and pods outside any tenant were admitted more slowly.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::policy::{Scope, binding, denying, policy, rule};
use super::{protection, reservations};
use crate::guardrail::{
    Enforced, HoldsFor, JudgedKind, RESERVATIONS, Reservations, Rule, Target, cel,
};
use crate::keys;
use crate::model::all_rules;
use crate::object::{Kind, Object};

pub fn objects(fills_node_selector: bool, reserved: &Reservations) -> Vec<Object> {
    let rules = all_rules();
    let configurable =
        Target::ALL.iter().flat_map(|&target| configurable(target, &rules, fills_node_selector));
    let mut by_policy = BTreeMap::<_, Vec<_>>::new();
    for rule in &rules {
        if let Some(name) = rule.policy() {
            by_policy.entry(name).or_default().push(*rule);
        }
    }
    let always = by_policy.iter().flat_map(|(name, rules)| always_denying(name, rules, reserved));
    configurable.chain(always).collect()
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
    let program = cel::program(&[target], &rules, fills_node_selector);
    let mut objects = vec![policy(&name, &scope(&[target]), &program)];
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

/// The policy `name` and its binding, for `rules` that deny whatever a tenant's `enforcement` is.
fn always_denying(name: &str, rules: &[&Rule], reserved: &Reservations) -> [Object; 2] {
    let targets: BTreeSet<_> = rules.iter().flat_map(|rule| rule.targets).copied().collect();
    let targets = Vec::from_iter(targets);
    let mut program = cel::program(&targets, rules, false);
    if name == RESERVATIONS {
        program.variables.splice(..0, reservations::variables(reserved));
    }
    let spared: Vec<_> = rules.iter().map(|rule| where_the_platform_is_spared(rule)).collect();
    protection::spare_the_platform(&mut program, &spared);
    // Controllers make nearly all pods, so it saves time to skip them.
    let is_for_members = |it: &&Rule| matches!(it.holds_for(), Some(HoldsFor::MembersInPlaceOf(_)));
    let except = rules.iter().all(is_for_members).then(|| protection::IS_CONTROLLER.to_owned());
    denying(name, &Scope { except, ..scope(&targets) }, &program)
}

/// CEL for whether `rule` holds only for members in a namespace, unless it holds for all in each.
fn where_the_platform_is_spared(rule: &Rule) -> Option<String> {
    match rule.holds_for()? {
        HoldsFor::MembersOrAllWith(other) => Some(format!("!({})", cel::is_set(other))),
        HoldsFor::Everyone => None,
        HoldsFor::Members | HoldsFor::MembersInPlaceOf(_) => Some("true".to_owned()),
    }
}

fn scope(targets: &[Target]) -> Scope {
    let requests = |JudgedKind { kind, .. }: &JudgedKind| -> Value {
        // `kubectl debug` adds its container through a subresource.
        let debug = (*kind == Kind::POD).then_some("pods/ephemeralcontainers");
        let resources: Vec<_> = [&*kind.plural].into_iter().chain(debug).collect();
        rule(kind.group(), &resources, &["CREATE", "UPDATE"])
    };
    let kinds = targets.iter().flat_map(|&target| JudgedKind::of_target(target));
    Scope::in_tenants(kinds.map(requests).collect())
}
