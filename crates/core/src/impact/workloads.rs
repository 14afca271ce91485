//! What a change does to the workloads that run. A tighter rule leaves their pods alone, but refuses
//! the ones that would replace them.

use std::collections::BTreeMap;

use super::outcome::{Outcome, without_freeze};
use super::{ClusterFacts, Contents, Effect, Finding, Impact};
use crate::admission::{Admission, LIMIT_RANGE, NamespaceState, QUOTA};
use crate::guardrail::{ClusterDefaults, Enforcement, Rules};
use crate::kinds::is_rendered;
use crate::model::Policy;
use crate::object::{Kind, Object};
use crate::policy::{NotJudged, Place, Policies, Verdict};
use crate::{hibernation, keys, words};

pub(super) fn stranded(outcome: &Outcome<'_>, facts: &ClusterFacts<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, namespace) in outcome.namespaces.iter().filter(|(_, it)| it.changes_admission()) {
        let Some(contents) = facts.contents.get(*name) else { continue };
        let [old_policies, new_policies] = &facts.policies;
        let before =
            verdicts(namespace.before, &contents.limits, old_policies, contents, &facts.defaults);
        let limits = namespace.applied_to(&contents.limits);
        let after = verdicts(&namespace.after, limits, new_policies, contents, &facts.defaults);
        findings.extend(newly_refused(contents, &before, &after, namespace.changes_limits()));
    }
    findings
}

/// The impact in `namespaces` of the policy `name`, whose change is in the `facts`.
pub fn of_policy(name: &str, namespaces: &[Object], facts: &ClusterFacts<'_>) -> Impact {
    let mut findings = Vec::from_iter(facts.unreadable.as_deref().map(Finding::unreadable));
    for namespace in namespaces {
        let Some(contents) = facts.contents.get(&namespace.id.name) else { continue };
        let [before, after] = (facts.policies.each_ref()).map(|policies| {
            verdicts(namespace, &contents.limits, policies, contents, &facts.defaults)
        });
        findings.extend(newly_refused(contents, &before, &after, false));
    }
    Impact::new(format!("Policy {name}"), findings)
}

/// The verdict on the next pod of each workload in `contents`.
fn verdicts<'a>(
    namespace: &Object,
    limits: impl IntoIterator<Item = &'a Object>,
    policies: &[Policy],
    contents: &Contents,
    defaults: &ClusterDefaults,
) -> Vec<Verdict> {
    let rules = Rules::of_namespace(namespace).ok().flatten();
    let tenant = namespace.label(keys::TENANT).unwrap_or_default();
    let mut state =
        NamespaceState::new(without_freeze(namespace), limits).with_pods(&contents.pods);
    let without_state = Admission {
        rules: rules.as_ref(),
        policies: &Policies::new(policies.to_vec(), [namespace.clone()]),
        defaults,
        place: Place { tenant, environment: None, namespace: Some(&namespace.id.name) },
        namespace: None,
    };
    // In a namespace that sleeps, the pods that will come back take their room too.
    if contents.limits.iter().any(|it| hibernation::is_quota(&it.id)) {
        for workload in contents.workloads.iter().filter(|it| it.id.kind != Kind::POD) {
            let judged =
                Admission { namespace: Some(&state), ..without_state }.judge(workload.body());
            state.count(&judged.map(|(_, used)| used).unwrap_or_default());
        }
    }
    let admission = Admission { namespace: Some(&state), ..without_state };
    contents.workloads.iter().map(|workload| admission.judge_next_pod(workload)).collect()
}

/// A workload whose next pod is refused already comes to no harm.
fn newly_refused(
    contents: &Contents,
    before: &[Verdict],
    after: &[Verdict],
    changes_limits: bool,
) -> Vec<Finding> {
    let finding = |(workload, (before, after)): (&Object, (&Verdict, &Verdict))| {
        if let Some(denial) = after.denial() {
            return Some(Finding::new(Effect::Stranded, &workload.id, &denial.message));
        }
        // With all pods counted, a quota leaves open only whether a pool will lend more.
        let is_new = |it: &&NotJudged| match it.rule.as_str() {
            QUOTA => false,
            LIMIT_RANGE => changes_limits,
            _ => it.enforcement == Enforcement::Deny && !before.not_judged.contains(it),
        };
        let NotJudged { rule, cause, .. } = after.not_judged.iter().find(is_new)?;
        Some(Finding::new(Effect::Unknown, &workload.id, format!("{rule}: {cause}")))
    };
    let all = contents.workloads.iter().zip(before.iter().zip(after));
    all.filter(|(_, (before, _))| before.denial().is_none()).filter_map(finding).collect()
}

/// The quotas and LimitRanges of others, in the namespaces whose limits the provider changes.
pub(super) fn old_limits(outcome: &Outcome<'_>, facts: &ClusterFacts<'_>) -> Vec<Finding> {
    let changing = outcome.namespaces.iter().filter(|(_, it)| it.changes_limits());
    let limits =
        changing.filter_map(|(name, _)| facts.contents.get(*name)).flat_map(|it| &it.limits);
    let of_others = limits.filter(|it| !is_rendered(it) && it.label(keys::TEMPLATE).is_none());
    of_others
        .map(|it| Finding::new(Effect::OldObject, &it.id, "it applies besides the tenant's quota"))
        .collect()
}

/// Each released namespace among `names` that has workloads.
pub(super) fn released<'a>(
    names: impl Iterator<Item = &'a str>,
    contents: &BTreeMap<String, Contents>,
) -> Vec<Finding> {
    let finding = |name: &str| {
        let count = Some(contents.get(name)?.workloads.len()).filter(|count| *count > 0)?;
        let detail = format!("it is released with {}", words::count(count, "workload"));
        Some(Finding::new(Effect::Released, name, detail))
    };
    names.filter_map(finding).collect()
}
