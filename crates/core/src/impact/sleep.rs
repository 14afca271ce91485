//! The workloads that a sleep would end for good, because their next pod would be refused.

use super::running::Running;
use super::workloads::{NextPods, RunningObjects};
use crate::admission::PROTECTION;
use crate::guardrail::{ClusterDefaults, Enforcement};
use crate::hibernation::Stranded;
use crate::model::Policy;
use crate::object::Object;

/// The stranded among the workloads of `contents`, which are the pods' own controllers.
pub fn stranded_by_sleep(
    namespace: &Object,
    contents: &RunningObjects,
    policies: Vec<Policy>,
    defaults: &ClusterDefaults,
) -> Vec<Stranded> {
    let running = Running::among(&contents.pods);
    let mut next_pods =
        NextPods::new(namespace, &contents.limits, policies, defaults, &running, &[]);
    let stranded = |controller: &Object| {
        let verdict = next_pods.judge(controller);
        let broken = verdict.violations.into_iter().map(|it| (it.rule, it.enforcement));
        let failing = verdict.not_judged.into_iter().filter(|it| it.is_error);
        // Kubernetes' controllers pass the protection policy, and so a cordon too.
        let (rule, _) = broken
            .chain(failing.map(|it| (it.rule, it.enforcement)))
            .find(|(rule, enforcement)| *enforcement == Enforcement::Deny && rule != PROTECTION)?;
        Some(Stranded { controller: controller.clone(), rule })
    };
    contents
        .workloads
        .iter()
        .filter(|it| running.pod_of(it).is_some())
        .filter_map(stranded)
        .collect()
}
