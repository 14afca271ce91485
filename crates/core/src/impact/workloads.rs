//! Is each workload's next pod admitted?
//!
//! A tighter rule leaves the pods that run alone, but refuses the ones that would replace them. Each is
//! judged rule by rule, as its controller makes it, once the old pod is gone.

use std::collections::{BTreeMap, BTreeSet};

use super::access::is_of_others;
use super::namespace::{NamespaceChange, without_freeze};
use super::running::{Running, running_in};
use super::{Effect, Finding, PolicyChange};
use crate::admission::{
    Admission, LIMIT_RANGE, NamespaceState, POD_SECURITY, QUOTA, before_defaults, lacks_room,
    next_pod,
};
use crate::assess::defaults;
use crate::error::Result;
use crate::guardrail::blocks::scheduling::before_scheduling;
use crate::guardrail::{ClusterDefaults, Enforced, Enforcement, Rules, Violation};
use crate::k8s::topmost_unfinished;
use crate::model::{Policy, all_rules};
use crate::object::{Kind, Object, entries};
use crate::policy::{NotJudged, Place, Policies, Verdict};
use crate::source::Source;
use crate::time::Timestamp;
use crate::traffic::Labels;
use crate::{hibernation, keys, pool, words};

/// What is in one namespace.
#[derive(Clone, Debug, Default)]
pub struct RunningObjects {
    /// The workloads to judge.
    pub workloads: Vec<Object>,
    /// All of its pods that have not finished.
    pub pods: Vec<Object>,
    /// All of its LimitRanges and ResourceQuotas.
    pub limits: Vec<Object>,
}

/// The findings in `namespace`. If its traffic may change, the labels of its pods are added to `labels`.
pub(super) async fn compare(
    source: &dyn Source,
    namespace: &NamespaceChange<'_>,
    policies: &PolicyChange,
    now: Timestamp,
    labels: &mut BTreeMap<String, BTreeSet<Labels>>,
) -> Result<Vec<Finding>> {
    if !namespace.changes_admission() && !namespace.changes_network() {
        return Ok(Vec::new());
    }
    let (range, quota) = (Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA);
    let (ranges, mut quotas, defaults) = futures::try_join!(
        namespace.objects(source, &range),
        namespace.objects(source, &quota),
        defaults::for_pods(source)
    )?;
    let defaults = ClusterDefaults { now: Some(now), ..defaults };
    let objects = running_in(source, namespace.name()).await?;
    let workloads = as_written(&objects);
    if namespace.changes_network() {
        let pods = workloads
            .iter()
            .filter_map(|it| next_pod(it.body(), None, &ClusterDefaults::default()));
        let of_pod = |pod: serde_json::Value| {
            let each = entries(&pod["metadata"]["labels"]);
            each.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect()
        };
        labels.insert(namespace.name().to_owned(), pods.map(of_pod).collect());
    }
    if namespace.is_released() {
        let detail = format!("it is released with {}", words::count(workloads.len(), "workload"));
        return Ok(workloads
            .first()
            .map(|_| namespace.finding(Effect::Released, "workloads", detail))
            .into_iter()
            .collect());
    }
    if !namespace.changes_admission() {
        return Ok(Vec::new());
    }

    // A pool lends whatever its other namespaces do not use, so that is what a pod must fit in.
    if let Some(reach) = namespace.prospect.pool_reach.get(namespace.name()) {
        for quota in quotas.before.iter_mut().filter(|it| pool::is_pooled(it)) {
            *quota = pool::fixed_at(quota, &reach.before);
        }
        for quota in quotas.after.iter_mut().filter(|it| pool::is_limiting_quota(it)) {
            *quota = pool::fixed_at(quota, &reach.after);
        }
    }
    let before = [ranges.before, quotas.before].concat();
    let of_others = before.iter().filter(|it| namespace.changes_limits() && is_of_others(it));
    let advise = |it: &Object| {
        Finding::about(Effect::OldObject, &it.id, "limits", "it applies besides the tenant's quota")
    };
    let mut findings: Vec<_> = of_others.map(advise).collect();

    let running = Running::among(&objects);
    let mut later_defaults = defaults.clone();
    for (tenant, own) in &namespace.prospect.reservations {
        later_defaults.reservations.replace(tenant, own);
    }
    let judge = |namespace, limits: &[Object], policies: &[Policy], defaults| {
        NextPods::new(namespace, limits, policies.to_vec(), defaults, &running, &workloads)
    };
    let limits = [ranges.after, quotas.after].concat();
    let mut after = judge(&namespace.after, &limits, &policies.after, &later_defaults);
    let mut earlier = None;
    for workload in &workloads {
        let verdict = after.judge(workload);
        if verdict != Verdict::default() {
            let earlier = earlier.get_or_insert_with(|| {
                judge(&namespace.before, &before, &policies.before, &defaults)
            });
            findings.extend(newly_refused(
                workload,
                &earlier.judge(workload),
                &verdict,
                namespace.writes(&range),
            ));
        }
    }
    Ok(findings)
}

/// The workloads in `namespace` that have not finished, as they were written.
pub async fn workloads_in(source: &dyn Source, namespace: &str) -> Result<Vec<Object>> {
    Ok(as_written(&running_in(source, namespace).await?))
}

/// The workloads among the live `objects`, without what the cluster has filled in since they were written.
pub(super) fn as_written(objects: &[Object]) -> Vec<Object> {
    topmost_unfinished(objects).cloned().map(before_scheduling).map(before_defaults).collect()
}

/// Admission in one namespace, for the pods that will replace those that run.
pub(super) struct NextPods<'a> {
    state: NamespaceState,
    rules: Option<Rules>,
    policies: Policies,
    defaults: &'a ClusterDefaults,
    running: &'a Running<'a>,
    /// Whether the pods of its workloads are counted although they do not run.
    is_asleep: bool,
}

impl<'a> NextPods<'a> {
    /// If the namespace sleeps, the pods that its `sleepers` will make take their room too.
    pub fn new(
        namespace: &Object,
        limits: &[Object],
        policies: Vec<Policy>,
        defaults: &'a ClusterDefaults,
        running: &'a Running<'a>,
        sleepers: &[Object],
    ) -> Self {
        let mut judge = Self {
            state: NamespaceState::new(without_freeze(namespace), limits)
                .with_pods(running.pods.iter().copied()),
            rules: Rules::of_namespace(namespace).ok().flatten(),
            policies: Policies::new(policies, [namespace.clone()]),
            defaults,
            running,
            is_asleep: limits.iter().any(|it| hibernation::is_quota(&it.id)),
        };
        if judge.is_asleep {
            for workload in sleepers.iter().filter(|it| running.pod_of(it).is_none()) {
                let (_, used) = judge.admission().judge(workload.body()).unwrap_or_default();
                judge.state.count(&used);
            }
        }
        judge
    }

    fn admission(&self) -> Admission<'_> {
        let namespace = &self.state.object;
        let tenant = namespace.label(keys::TENANT).unwrap_or_default();
        Admission {
            rules: self.rules.as_ref(),
            policies: &self.policies,
            defaults: self.defaults,
            place: Place { tenant, environment: None, namespace: Some(&namespace.id.name) },
            namespace: Some(&self.state),
        }
    }

    /// The verdict on the next pod of `workload`, once one of its own is gone.
    pub fn judge(&mut self, workload: &Object) -> Verdict {
        let freed = match self.running.pod_of(workload) {
            Some(pod) => self.state.use_of(pod),
            None if self.is_asleep && is_counted_asleep(workload) => {
                self.admission().judge_next_pod(workload).1
            }
            None => return self.admission().judge_next_pod(workload).0,
        };
        self.state.take_back(&freed);
        let (verdict, _) = self.admission().judge_next_pod(workload);
        self.state.count(&freed);
        verdict
    }
}

/// Whether `workload` will have pods again as soon as its namespace wakes.
fn is_counted_asleep(workload: &Object) -> bool {
    ![Kind::JOB, Kind::CRON_JOB].contains(&workload.id.kind) && workload["spec"]["replicas"] != 0
}

/// A finding for each rule that refuses the next pod of `workload` and did not, or that may.
fn newly_refused(
    workload: &Object,
    before: &Verdict,
    after: &Verdict,
    changes_ranges: bool,
) -> Vec<Finding> {
    let old: BTreeSet<_> = denials(before).map(|it| it.rule.as_str()).collect();
    // Room can come free. So a pod that has only lacked room is newly refused if it can never be admitted.
    let was_refused = |new: &Violation<String>| {
        denials(before).any(|old| old.rule == new.rule && (!lacks_room(old) || lacks_room(new)))
    };
    let new = denials(after).rev().filter(|it| !was_refused(it));
    let new: BTreeMap<_, _> = new.map(|it| (it.rule.clone(), it.message.clone())).collect();
    let stranded = |(rule, message): (String, String)| Finding {
        remedy: Some(remedy_for(&rule)),
        ..Finding::about(Effect::Stranded, &workload.id, &rule, message)
    };
    if !new.is_empty() {
        return new.into_iter().map(stranded).collect();
    }
    // With all pods counted, a quota leaves open only whether a pool will lend more.
    let is_new = |it: &&NotJudged| match it.rule.as_str() {
        QUOTA => false,
        LIMIT_RANGE => changes_ranges,
        rule => {
            it.enforcement == Enforcement::Deny
                && !before.not_judged.contains(it)
                && !old.contains(rule)
        }
    };
    let unknown = |NotJudged { rule, cause, .. }: &NotJudged| {
        Finding::about(Effect::Unknown, &workload.id, rule, format!("{rule}: {cause}"))
    };
    after.not_judged.iter().filter(is_new).map(unknown).collect()
}

pub(super) fn denials(verdict: &Verdict) -> impl DoubleEndedIterator<Item = &Violation<String>> {
    verdict.violations.iter().filter(|it| it.enforcement == Enforcement::Deny)
}

/// What lets the next pod past `rule`, besides a change of the workload.
fn remedy_for(rule: &str) -> &'static str {
    let always_denies =
        all_rules().iter().any(|it| it.id == rule && it.enforced != Enforced::AsConfigured);
    match rule {
        POD_SECURITY => {
            "A namespace gets a lower Pod Security level by its label in `namespaces.metadata`."
        }
        QUOTA => "Raise the quota, or the namespace's share of it.",
        LIMIT_RANGE => "The quota's `limit` blocks have the defaults and the bounds.",
        _ if always_denies => {
            "That rule denies whatever `enforcement` is, so allow the value or add an `exception`."
        }
        _ => {
            "A guardrail or a policy can start with `enforcement = \"warn\"`, or have an `exception`."
        }
    }
}
