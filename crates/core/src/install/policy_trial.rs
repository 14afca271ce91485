//! The trial of a `tenancy_policy`: a copy that is never bound, whose expressions Kubernetes checks
//! against the schemas of its kinds.

use serde_json::json;

use super::custom_policy::{POD, covered_kinds, requests, template_in, with_rules};
use crate::expression::Expression;
use crate::guardrail::JudgedKind;
use crate::model::Policy;
use crate::object::{Kind, Object, ObjectId, elements};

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

/// The trial of `custom`, whose kinds the cluster serves as `kinds`. Kubernetes checks only exact
/// versions, and nothing that is read through a variable.
pub fn object(custom: &Policy, kinds: &[Kind]) -> Object {
    let exactly = |kind: &Kind| {
        let mut requests = requests(kind);
        requests["apiVersions"] = json!([kind.api_version.rsplit('/').next()]);
        requests
    };
    let tests_the_kind = custom.rule.iter().any(|rule| rule.expression.tests_the_kind());
    let checked = if tests_the_kind { covered_kinds(custom, kinds) } else { kinds.to_vec() };
    let pod = kind_with_pods(kinds).map(template_in);
    with_rules(&id(&custom.name), custom, checked.iter().map(exactly).collect(), pod.as_deref())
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
        let misfits = |kind: &Kind| has_error_for(kind, expression, warning);
        let pod = kind_with_pods(kinds).filter(|_| expression.reads(POD));
        // Each expression is checked against each kind. One that tests the kind need fit only one.
        let is_wrong = match (pod, expression.tests_the_kind()) {
            (Some(_), true) if expression.reads("object.spec") => false,
            (Some(kind), _) => misfits(kind),
            (None, true) => covered_kinds(custom, kinds).iter().all(misfits),
            (None, false) => kinds.iter().any(misfits),
        };
        let shown_as = pod.map(|kind| format!(", with {} for {POD}", template_in(kind)));
        is_wrong
            .then(|| format!("rule[{index}]{}: {}", shown_as.unwrap_or_default(), warning.trim()))
    });
    Some(errors.collect())
}

/// Whether the type checker's `warning` of `expression` has a true error for `kind`.
fn has_error_for(kind: &Kind, expression: &Expression, warning: &str) -> bool {
    // The first error for each kind has the kind before it, and the lines between quote the rule.
    let mut current = "";
    warning.lines().filter(|line| !line.starts_with(" | ")).any(|line| {
        if let Some((_, rest)) = line.split_once(", Kind=") {
            current = rest.split(':').next().unwrap_or_default();
        }
        current == kind.name && line.contains("ERROR:") && !works_anyway(line, expression)
    })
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
