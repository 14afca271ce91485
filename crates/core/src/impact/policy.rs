//! What a new or changed policy would do to the workloads that run.

use crate::keys;
use crate::model::Policy;
use crate::object::Object;
use crate::policy::{Place, Policies, next_pod};
use crate::warning::Warning;
use crate::words;

const SHOWN: usize = 50;

/// Names each of the `running` workloads in `namespaces` whose next pod `policy` would refuse, and
/// each of which that cannot be told.
pub fn stranded_by(policy: &Policy, namespaces: Vec<Object>, running: &[Object]) -> Vec<Warning> {
    let policies = Policies::new(vec![policy.clone()], namespaces);
    let mut stranded = Vec::new();
    let mut not_judged = Vec::new();
    for workload in running {
        let namespace = workload.id.namespace.as_deref();
        let home = namespace.and_then(|name| policies.namespace(name));
        let (Some(tenant), Some(pod)) =
            (home.and_then(|it| it.label(keys::TENANT)), next_pod(workload.body()))
        else {
            continue;
        };
        let verdict = policies.judge(&pod, Place { tenant, environment: None, namespace });
        if let Some(violation) = verdict.violations.first() {
            stranded.push(format!("  {}: {}", workload.id, violation.message));
        } else if let Some(skipped) = verdict.not_judged.first() {
            not_judged.push(format!("  {}: {}", workload.id, skipped.cause));
        }
    }
    let warning = |lines: Vec<String>, title: &str, lead: &str| {
        let more = (lines.len() > SHOWN).then(|| format!("  and {} more", lines.len() - SHOWN));
        let shown = words::join(lines.iter().take(SHOWN).chain(&more), "\n");
        let count = words::count(lines.len(), "workload");
        (!lines.is_empty()).then(|| {
            Warning::new(
                format!("Policy {} {title} {count}", policy.name),
                format!("{lead}:\n{shown}\nTo try the policy first, set `enforcement = \"warn\"`."),
            )
        })
    };
    let warnings = [
        warning(stranded, "would strand", "They keep running, but their pods cannot be replaced"),
        warning(
            not_judged,
            "may strand",
            "These are not judged. If a rule fails in the API server too, their pods are refused",
        ),
    ];
    warnings.into_iter().flatten().collect()
}
