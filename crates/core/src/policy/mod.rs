//! The verdict of the platform's own policies, without a cluster.

mod defaults;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::expression::{Bindings, NoVerdict};
pub use crate::guardrail::exceptions::POLICY_PREFIX as RULE_PREFIX;
use crate::guardrail::{Enforcement, Excepted, JudgedKind, Violation};
use crate::model::Policy;
use crate::object::{Object, group_of};
use crate::problem::Path;
use crate::{keys, words};

/// Some policies, and what is known of the namespaces that they may cover.
#[derive(Default)]
pub struct Policies {
    policies: Vec<Policy>,
    namespaces: BTreeMap<String, Object>,
}

/// Where an object is to be created.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub tenant: &'a str,
    /// If this is set, it counts and the namespace does not.
    pub environment: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub violations: Vec<Violation<String>>,
    pub not_judged: Vec<NotJudged>,
}

impl Verdict {
    /// Adds what `other` has that is new.
    pub fn add(&mut self, other: Self) {
        for violation in other.violations {
            if !self.violations.contains(&violation) {
                self.violations.push(violation);
            }
        }
        self.not_judged.extend(other.not_judged);
        self.not_judged.sort();
        self.not_judged.dedup();
    }

    /// The first violation for which the API server refuses the object.
    pub fn denial(&self) -> Option<&Violation<String>> {
        self.violations.iter().find(|violation| violation.enforcement == Enforcement::Deny)
    }
}

/// A rule of which it cannot be told whether an object meets it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotJudged {
    /// Such as `policy/pull-always`.
    pub rule: String,
    pub enforcement: Enforcement,
    pub cause: String,
    /// Whether the rule fails on the object, or lacks an input. If not, only the API server could
    /// ever tell.
    pub is_error: bool,
}

impl Policies {
    pub fn new(policies: Vec<Policy>, namespaces: impl IntoIterator<Item = Object>) -> Self {
        let namespaces = namespaces.into_iter().take_while(|_| !policies.is_empty());
        Self { namespaces: namespaces.map(|it| (it.id.name.clone(), it)).collect(), policies }
    }

    pub fn namespace(&self, name: &str) -> Option<&Object> {
        self.namespaces.get(name)
    }

    /// The name of each policy in a [`Verdict`].
    pub fn rule_ids(&self) -> impl Iterator<Item = String> {
        self.policies.iter().map(rule_id)
    }

    /// Whether any of them judges the kind of `object`.
    pub fn concern(&self, object: &Value) -> bool {
        self.policies.iter().any(|policy| covers(policy, object))
    }

    /// Judges the creation of `object` at `place`, where these values are `excepted`.
    pub fn judge(&self, object: &Value, place: Place<'_>, excepted: &[&Excepted]) -> Verdict {
        let mut verdict = Verdict::default();
        let mut bindings = None;
        for policy in self.policies.iter().filter(|policy| covers(policy, object)) {
            let rule = rule_id(policy);
            let own = excepted.iter().filter(|it| it.rule == rule);
            let Some(values) = own.map(|it| it.value.as_deref()).collect::<Option<Vec<_>>>() else {
                // An exception without values lifts the whole policy.
                continue;
            };
            bindings.take_if(|_| policy.takes_values());
            let enforcement = policy.enforcement;
            let mut skip = |cause, is_error| {
                verdict.not_judged.push(NotJudged {
                    rule: rule.clone(),
                    enforcement,
                    cause,
                    is_error,
                });
            };
            let Some(is_selected) = self.selects(policy, place) else {
                skip(
                    "it has a selector, and the labels of the namespace are not known".into(),
                    true,
                );
                continue;
            };
            for (index, it) in policy.rule.iter().enumerate().filter(|_| is_selected) {
                if let Some(cause) = unknown_class(object, it.expression.as_str()) {
                    skip(format!("in rule[{index}], {cause}"), false);
                    continue;
                }
                match it
                    .expression
                    .holds(bindings.get_or_insert_with(|| self.bind(object, place, &values)))
                {
                    Ok(true) => {}
                    Ok(false) => verdict.violations.push(Violation {
                        rule: rule.clone(),
                        enforcement,
                        field: Path::default(),
                        value: String::new(),
                        message: it.message.trim().to_owned(),
                        remedy: format!(
                            "do as the message says; the rule is {}",
                            words::join(it.expression.as_str().split_whitespace(), " ")
                        ),
                    }),
                    Err(cause) => skip(
                        format!("in rule[{index}], {cause}"),
                        matches!(cause, NoVerdict::Fails(_)),
                    ),
                }
            }
        }
        verdict
    }

    /// The known namespaces that `place` can stand for.
    fn namespaces_at(&self, place: Place<'_>) -> Vec<&Object> {
        let all = self.namespaces.values();
        let mut found: Vec<_> = match (place.environment, place.namespace) {
            (Some(name), _) => all.filter(|it| it.label(keys::ENVIRONMENT) == Some(name)).collect(),
            (None, Some(name)) => Vec::from_iter(self.namespace(name)),
            (None, None) => all.collect(),
        };
        found.retain(|namespace| namespace.label(keys::TENANT) == Some(place.tenant));
        found
    }

    /// Whether `policy` holds at `place`, unless that depends on what is not known.
    fn selects(&self, policy: &Policy, place: Place<'_>) -> Option<bool> {
        if policy.selector.is_empty() {
            return Some(true);
        }
        let mut answers =
            self.namespaces_at(place).into_iter().map(|it| policy.selector.matches(&it.labels()));
        let first = answers.next()?;
        answers.all(|answer| answer == first).then_some(first)
    }

    fn bind(&self, object: &Value, place: Place<'_>, excepted: &[&str]) -> Bindings {
        let mut object = object.clone();
        defaults::fill_in(&mut object, place.namespace);
        let pod = pod_template(&object).unwrap_or(&object["spec"]["template"]);
        let variables = json!({ "tenant": place.tenant, "pod": pod, "excepted": excepted });
        let namespace =
            self.namespaces_at(place).into_iter().find(|it| place.namespace == Some(&it.id.name));
        let known = [("object", &object), ("oldObject", &Value::Null), ("variables", &variables)];
        let all = known.into_iter().chain(namespace.map(|it| ("namespaceObject", it.body())));
        let rules = || self.policies.iter().flat_map(|it| &it.rule);
        Bindings::new(
            all.filter(|(name, _)| rules().any(|it| it.expression.as_str().contains(name))),
        )
    }
}

/// Why a rule with this `source` has no verdict on `object`, if that is a pod and the rule may read
/// the priority that its unknown class gives it.
fn unknown_class(object: &Value, source: &str) -> Option<String> {
    let spec = &object["spec"];
    let class = spec["priorityClassName"].as_str().filter(|it| !it.is_empty())?;
    let reads_it = source.replace("priorityClassName", "").contains("priority");
    (reads_it && spec["priority"].is_null())
        .then(|| format!("the priority of the class {class} is not known"))
}

fn rule_id(policy: &Policy) -> String {
    format!("{RULE_PREFIX}{}", policy.name)
}

fn covers(policy: &Policy, object: &Value) -> bool {
    policy.kinds.iter().any(|kind| is_of(object, &kind.name, &kind.group))
        || (policy.covers_pods() && workload_kind(object).is_some())
}

fn is_of(object: &Value, kind: &str, group: &str) -> bool {
    object["kind"] == kind && object["apiVersion"].as_str().map(group_of) == Some(group)
}

fn workload_kind(object: &Value) -> Option<&'static JudgedKind> {
    JudgedKind::workloads().find(|it| is_of(object, &it.kind.name, it.kind.group()))
}

fn pod_template(object: &Value) -> Option<&Value> {
    workload_kind(object)?.template_fields().try_fold(object, |parent, field| parent.get(field))
}
