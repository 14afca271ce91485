//! The API server's verdict, without a cluster.

use std::collections::BTreeSet;

use serde_json::Value;

use super::candidate::{Candidate, ClusterDefaults};
use super::cursor::{Cursor, Unreadable};
use super::message;
use super::rule::{Enforcement, Rule};
use super::rules::{Rules, Writer};
use super::target::{JudgedKind, Target};
use crate::object::Kind;
use crate::problem::Path;

/// One value that a rule refuses. Where guardrails and policies are reported together, the rule is
/// only its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation<R = &'static Rule> {
    pub rule: R,
    pub enforcement: Enforcement,
    pub field: Path,
    pub value: String,
    /// What the API server says. It says it of the first violation only.
    pub message: String,
    pub remedy: String,
}

impl Violation {
    pub fn by_name(self) -> Violation<String> {
        let Self { rule, enforcement, field, value, message, remedy } = self;
        Violation { rule: rule.id.to_owned(), enforcement, field, value, message, remedy }
    }
}

/// Judges a member's creation of `object`, or their update of it from `old`.
pub fn evaluate(
    rules: &Rules,
    object: &Value,
    old: Option<&Value>,
    defaults: &ClusterDefaults,
) -> Result<Vec<Violation>, Unreadable> {
    evaluate_as(Writer::Member, rules, object, old, defaults)
}

/// Judges the creation of `object` by `writer`, or its update from `old`.
pub fn evaluate_as(
    writer: Writer,
    rules: &Rules,
    object: &Value,
    old: Option<&Value>,
    defaults: &ClusterDefaults,
) -> Result<Vec<Violation>, Unreadable> {
    let Some(kind) = JudgedKind::from_object(object)? else { return Ok(Vec::new()) };
    // A pod gets its selector only as it is created, and only where the rules are enforced.
    let gets_node_selector = defaults.fills_node_selector
        && (kind.kind != Kind::POD || (old.is_none() && rules.fills_node_selector()));
    let new = Cursor::new(object);
    if kind.target == Target::Workload {
        check_pod_counts(&new)?;
    }
    let mut violations = Vec::new();
    for (rule, setting) in rules.for_target(kind.target, writer) {
        let values_of = |object| {
            let object = Cursor::new(object);
            let namespace = object.get("metadata.namespace")?.text()?.filter(|it| !it.is_empty());
            (rule.values)(&Candidate {
                kind,
                namespace: namespace.or(defaults.namespace.as_deref()).unwrap_or_default(),
                spec: object.get(kind.spec)?,
                new_spec: new.get(kind.spec)?,
                object,
                defaults: old.is_none().then_some(defaults),
                volumes: &defaults.volumes,
                reservations: &defaults.reservations,
                rules,
                gets_node_selector,
                list: &setting.list,
            })
        };
        let old_values = old.map(values_of).transpose()?.unwrap_or_default();
        let old_values: BTreeSet<_> = old_values.into_iter().map(|it| it.value).collect();
        for found in values_of(object)? {
            if !(rule.admits)(setting, &found.value)
                && !old_values.contains(&found.value)
                && !rules.exceptions.admit(rule, &found.value, defaults.now)
            {
                let hint = rules.exceptions.hint(rule, &found.value, defaults.now);
                violations.push(Violation {
                    rule,
                    enforcement: rules.enforcement_of(rule),
                    message: message::text(rule, rules, &found.value) + &hint,
                    remedy: found.remedy.unwrap_or_else(|| rule.remedy.to_owned()),
                    field: found.field,
                    value: found.value,
                });
            }
        }
    }
    Ok(violations)
}

/// Fails on a count such as `replicas: "2"`, which the API server refuses, and which would otherwise
/// count as one pod against a quota.
fn check_pod_counts(workload: &Cursor<'_>) -> Result<(), Unreadable> {
    for spec in [workload.get("spec")?, workload.get("spec.jobTemplate.spec")?] {
        for count in ["replicas", "parallelism", "completions"] {
            spec.get(count)?.number()?;
        }
    }
    Ok(())
}
