//! The workloads that a sleep would end for good, because their next pod would be refused.

use super::Contents;
use crate::admission::{Admission, NamespaceState, PROTECTION};
use crate::guardrail::{ClusterDefaults, Enforcement, Rules};
use crate::model::Policy;
use crate::object::Object;
use crate::policy::{Place, Policies};
use crate::{hibernation, keys};

/// A controller that could not replace its pods.
#[derive(Clone, Debug)]
pub struct Stranded {
    pub controller: Object,
    /// The rule that would refuse them, as `tenancy check` names it.
    pub rule: String,
}

/// The stranded among the workloads of `contents`, which are the pods' own controllers.
pub fn stranded_by_sleep(
    namespace: &Object,
    contents: &Contents,
    policies: Vec<Policy>,
    defaults: &ClusterDefaults,
) -> Vec<Stranded> {
    let rules = Rules::of_namespace(namespace).ok().flatten();
    let policies = Policies::new(policies, [namespace.clone()]);
    let tenant = namespace.label(keys::TENANT).unwrap_or_default();
    let empty = NamespaceState::new(namespace.clone(), &contents.limits);
    let stranded = |controller: &Object| {
        // The next pod takes the place of one that runs, so a quota that is just full admits it.
        let replaced = contents.pods.iter().find(|pod| hibernation::controls(controller, pod))?;
        let state = empty.clone().with_pods(contents.pods.iter().filter(|it| it.id != replaced.id));
        let admission = Admission {
            rules: rules.as_ref(),
            policies: &policies,
            defaults,
            place: Place { tenant, environment: None, namespace: Some(&namespace.id.name) },
            namespace: Some(&state),
        };
        let verdict = admission.judge_next_pod(controller);
        let broken = verdict.violations.into_iter().map(|it| (it.rule, it.enforcement));
        let failing = verdict.not_judged.into_iter().filter(|it| it.is_error);
        // Kubernetes' controllers pass the protection policy, and so a cordon too.
        let (rule, _) = broken
            .chain(failing.map(|it| (it.rule, it.enforcement)))
            .find(|(rule, enforcement)| *enforcement == Enforcement::Deny && rule != PROTECTION)?;
        Some(Stranded { controller: controller.clone(), rule })
    };
    contents.workloads.iter().filter_map(stranded).collect()
}
