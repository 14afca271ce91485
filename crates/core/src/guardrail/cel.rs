//! Puts the CEL of some rules together into one admission policy, for Kubernetes 1.30 and later.

use super::blocks::scheduling::DEFAULT_RULE;
pub use super::message::literal;
use super::rule::{HoldsFor, Rule};
use super::target::JudgedKind;
use super::target::{CRON_JOB_POD_SPEC, POD_TEMPLATE_SPEC, Target};
use super::{exceptions, message};
use crate::{keys, words};

/// The CEL of one policy.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Names and expressions. Each is evaluated only when it is needed.
    pub variables: Vec<(String, String)>,
    /// What must hold, and the expression for the message if it does not.
    pub validations: Vec<(String, String)>,
}

impl Program {
    pub fn define(&mut self, name: &str, expression: impl Into<String>) {
        self.variables.push((name.to_owned(), expression.into()));
    }
}

/// The program that holds the objects of `targets` to `rules`, on a cluster that can give pods a
/// node selector or not. It has one validation for each rule, in their order.
pub fn program(targets: &[Target], rules: &[&Rule], fills_node_selector: bool) -> Program {
    let mut program = Program::default();
    if rules.contains(&&DEFAULT_RULE) {
        program.define("fillsNodeSelector", fills_node_selector.to_string());
    }
    program.define("rules", "namespaceObject.metadata.?annotations.orValue({})");
    program.variables.extend(exceptions::variables());
    program.define("spec", by_target(targets, targets, |it| spec_of("object", it)));
    program.define("oldSpec", by_target(targets, targets, |it| spec_of("oldObject", it)));
    for rule in rules {
        add_rule(&mut program, targets, rule);
    }
    program
}

/// CEL that picks the `expression` of the request's target, in a policy that covers `targets`. It
/// gives an empty list unless that target is among the `wanted`.
fn by_target(
    targets: &[Target],
    wanted: &[Target],
    expression: impl Fn(Target) -> String,
) -> String {
    if let [only] = targets {
        return expression(*only);
    }
    let case = |&target: &Target| {
        let kinds: Vec<_> = JudgedKind::of_target(target).map(|it| &it.kind.name).collect();
        format!("request.kind.kind in {kinds:?} ? dyn({}) : ", expression(target))
    };
    wanted.iter().map(case).chain(["dyn([])".to_owned()]).collect()
}

fn spec_of(object: &str, target: Target) -> String {
    if target != Target::Workload {
        return format!("{object}.?spec.orValue({{}})");
    }
    format!(
        "request.resource.resource == 'pods' ? {object}.spec : \
         request.resource.resource == 'cronjobs' ? {object}.{CRON_JOB_POD_SPEC} : \
         {object}.{POD_TEMPLATE_SPEC}"
    )
}

fn add_rule(program: &mut Program, targets: &[Target], rule: &Rule) {
    let name = rule.cel_name;
    let annotation = rule.annotation();
    let list = format!("variables.list{name}");
    let values = by_target(targets, rule.targets, rule.values_cel).replace("$list", &list);
    let values = |object, spec| values.replace("$object", object).replace("$spec", spec);
    let new = values("object", "variables.spec");
    let old = values("oldObject", "variables.oldSpec");
    let admits = (rule.admits_cel)().replace("$list", &list);

    // A lookup in the split list stays within the cost limit, where one large regular expression
    // for the whole list would not.
    program.define(
        &format!("list{name}"),
        format!(
            "'{annotation}' in variables.rules ? variables.rules['{annotation}'].split(',') : []"
        ),
    );
    program.define(&format!("old{name}"), format!("oldObject == null ? [] : ({old})"));
    let is_on = match rule.holds_for() {
        None => is_set(rule),
        Some(HoldsFor::MembersInPlaceOf(stricter)) => format!(
            "!({}) || namespaceObject.metadata.labels[?'{}'].orValue('') in ['warn', 'audit']{}",
            is_set(stricter),
            keys::ENFORCEMENT,
            stricter.pattern_annotation.map_or_else(String::new, |_| {
                format!(" || '{}' in variables.rules", keys::INHERITS_HOST_PATTERN)
            }),
        ),
        Some(_) => "true".to_owned(),
    };
    let is_bad =
        format!("!({admits}) && !(v in variables.old{name}) && !{}", exceptions::admit_cel(rule));
    program.define(&format!("bad{name}"), format!("({is_on}) ? ({new}).filter(v, {is_bad}) : []"));
    // The API server works out every message even for a request that passes.
    let (holds, value) =
        (format!("size(variables.bad{name}) == 0"), format!("string(variables.bad{name}[0])"));
    let message = format!(
        "{holds} ? '' : {} + {}",
        message::cel(rule, &value),
        exceptions::hint_cel(rule, &value)
    );
    program.validations.push((holds, message));
}

/// CEL for whether the namespace has a setting for `rule`.
pub fn is_set(rule: &Rule) -> String {
    let annotation = rule.annotation();
    let annotations = [annotation.as_str()].into_iter().chain(rule.pattern_annotation);
    words::join(annotations.map(|key| format!("'{key}' in variables.rules")), " || ")
}
