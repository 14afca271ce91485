//! The trial of a `tenancy_policy`: a copy that is never bound, whose expressions Kubernetes checks
//! against the schemas of its kinds.

use std::ops::Range;

use serde_json::json;

use super::custom_policy::{covered_kinds, requests, template_in, with_rules};
use super::type_warning::{self, TypeError};
use crate::expression::{self, Expression};
use crate::guardrail::JudgedKind;
use crate::guardrail::cel::Program;
use crate::model::{Policy, PolicyKind};
use crate::object::{Kind, Object, ObjectId, elements};
use crate::words;

const POD: &str = "variables.pod";

/// The most bytes of CEL in one trial, unless it has only one rule. Kubernetes reports each error
/// for each kind in the trial's status, and reports nothing if that is too large to store.
const MAX_BYTES: usize = 4 << 10;
/// The most errors that are shown for one rule.
const MAX_SHOWN: usize = 3;

/// The fields that hold quantities, which the checker's schemas lack, each after its parent.
const QUANTITIES: [(&str, &str); 6] = [
    ("resources", "limits"),
    ("resources", "requests"),
    ("spec", "overhead"),
    ("emptyDir", "sizeLimit"),
    ("spec", "hard"),
    ("status", "capacity"),
];

pub fn id(name: &str) -> ObjectId {
    Kind::POLICY.named(&format!("tenancy-trial-{name}"))
}

/// The trials of `custom`, whose kinds the cluster serves as `kinds`. Each has some of the rules,
/// and `true` in place of the others. They have one name, so they run in turn.
///
/// Kubernetes checks only exact versions, and nothing that is read through a variable. It quotes
/// the line of each error, so long lines are broken.
pub fn objects(custom: &Policy, kinds: &[Kind]) -> Vec<Object> {
    let exactly = |kind: &Kind| {
        let mut requests = requests(kind);
        requests["apiVersions"] = json!([kind.api_version.rsplit('/').next()]);
        requests
    };
    let pod = kind_with_pods(kinds).map_or(POD.to_owned(), template_in);
    let trial = |batch: Range<usize>| {
        let rules = custom.rule[batch.clone()].iter();
        let mut checked: Vec<_> =
            rules.flat_map(|rule| kinds_to_fit(custom, kinds, &rule.expression)).collect();
        checked.sort();
        checked.dedup();
        let requests = checked.iter().map(exactly).collect();
        let mut program = Program::default();
        program.define("excepted", "['']");
        with_rules(&id(&custom.name), custom, requests, program, |index, source| {
            let source = if batch.contains(&index) { source } else { "true" };
            expression::wrapped(&source.replace(POD, &pod))
        })
    };
    batches(custom).into_iter().map(trial).collect()
}

/// The indexes of the rules of each trial.
fn batches(custom: &Policy) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut bytes = 0;
    for (index, rule) in custom.rule.iter().enumerate() {
        let size = rule.expression.as_str().len();
        bytes += size;
        if let Some(last) = batches.last_mut().filter(|_| bytes <= MAX_BYTES) {
            last.end += 1;
        } else {
            batches.push(index..index + 1);
            bytes = size;
        }
    }
    batches
}

/// The kinds that `expression` is checked against. If it tests the kind, it may have a branch for
/// any workload, and for any kind that it names.
fn kinds_to_fit(custom: &Policy, kinds: &[Kind], expression: &Expression) -> Vec<Kind> {
    if !expression.tests_the_kind() {
        let pod = kind_with_pods(kinds).filter(|_| expression.reads(POD));
        return pod.map_or_else(|| kinds.to_vec(), |kind| vec![kind.clone()]);
    }
    let quoted = expression.as_str().split(['\'', '"']);
    let named = quoted.filter_map(|name| name.parse::<PolicyKind>().ok()?.built_in());
    covered_kinds(custom, kinds).into_iter().chain(named.cloned()).collect()
}

/// What Kubernetes has found wrong with the live `trial`, or `None` if it has not looked yet.
pub fn type_errors(custom: &Policy, kinds: &[Kind], trial: &Object) -> Option<Vec<String>> {
    let status = &trial["status"];
    if status["observedGeneration"] != trial["metadata"]["generation"] {
        return None;
    }
    let warnings = elements(&status.get("typeChecking")?["expressionWarnings"]);
    let errors = custom.rule.iter().enumerate().filter_map(|(index, rule)| {
        let expression = &rule.expression;
        let field = format!("spec.validations[{index}].expression");
        let warning = warnings.iter().find(|it| it["fieldRef"] == field)?["warning"].as_str()?;
        let source = trial["spec"]["validations"][index]["expression"].as_str()?;
        let kinds_to_fit = kinds_to_fit(custom, kinds, expression);
        let mut errors = type_warning::parse(warning, source);
        errors.retain(|error| {
            kinds_to_fit.iter().any(|kind| kind.name == error.kind)
                && !works_anyway(error.message, expression)
        });
        // A part of a rule that tests the kind need fit only one kind.
        let fits_some_kind = |error: &TypeError<'_>| {
            let fits =
                |kind: &Kind| !errors.iter().any(|it| it.kind == kind.name && it.hides(error));
            expression.tests_the_kind() && kinds_to_fit.iter().any(fits)
        };
        let wrong = errors.iter().filter(|error| !fits_some_kind(error));
        let shown = words::join(wrong.take(MAX_SHOWN), "\n");
        let pod = kind_with_pods(kinds).filter(|_| expression.reads(POD));
        let shown_as = pod.map(|kind| format!(", with {} for {POD}", template_in(kind)));
        (!shown.is_empty())
            .then(|| format!("rule[{index}]{}: {shown}", shown_as.unwrap_or_default()))
    });
    Some(errors.collect())
}

/// Whether `error` is one that only the checker has. At run time an object is plain maps and lists,
/// so `containers + initContainers` and `orValue({})` work.
fn works_anyway(error: &str, expression: &Expression) -> bool {
    let source = || {
        let compact: String = expression.as_str().split_whitespace().collect();
        compact.replace(".?", ".").replace(".orValue({})", "")
    };
    let is_a_quantity = |(parent, field): &(&str, &str)| {
        let count = |path: String| source().matches(&path).count();
        error.ends_with(&format!("undefined field '{field}'"))
            && count(format!(".{field}")) == count(format!("{parent}.{field}"))
    };
    QUANTITIES.iter().any(is_a_quantity)
        || (error.contains("overload for '_+_'") && error.matches(".@idx").count() > 1)
        || (error.contains("overload for 'orValue'") && error.contains(".(map("))
}

/// The kind that `variables.pod` has its type from.
fn kind_with_pods(kinds: &[Kind]) -> Option<&Kind> {
    JudgedKind::workloads().find_map(|workload| kinds.iter().find(|kind| **kind == workload.kind))
}
