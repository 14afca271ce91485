//! What depends on an exception, and so what its end will strand.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::running::{Running, running_in};
use super::workloads::{NextPods, as_written, denials};
use super::{Effect, Finding, PolicyChange, or_unreadable};
use crate::admission::Admission;
use crate::assess::{defaults, rename, shared_records};
use crate::error::Result;
use crate::guardrail::{ClusterDefaults, Exceptions, Rules};
use crate::model::{Exception, Policy, Spec, Tenant, rule_named};
use crate::object::{Kind, Object, ObjectId};
use crate::policy::{Place, Policies};
use crate::render::render;
use crate::resolve::resolve;
use crate::source::Source;
use crate::time::Timestamp;
use crate::{keys, words};

/// How long before an exception ends a plan warns of that.
const NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The [`endings`] in the namespaces of `tenant`, as its apply will leave them.
pub async fn endings_of_tenant(
    source: &dyn Source,
    tenant: &Tenant,
    now: Timestamp,
) -> Result<Vec<Finding>> {
    if !tenant.exception.iter().any(|it| it.expires.has_passed(horizon(now))) {
        return Ok(Vec::new());
    }
    let stored = source.record(&tenant.record_id()).await?;
    let old = rename::old_record(source, tenant, stored.as_ref()).await?;
    let Some(record) = rename::record_in_effect(stored.as_ref(), old.as_ref()) else {
        return Ok(Vec::new());
    };
    // What keeps the records from being used is reported by the plan itself.
    let Ok(shared) = shared_records::without_templates(source, tenant, Some(&record)).await? else {
        return Ok(Vec::new());
    };
    let held = &record.status.namespaces;
    let desired = render(&resolve(tenant, &shared, held, now)).confined_to(held);
    let policies = PolicyChange::in_force(source).await?;
    let mut findings = Vec::new();
    for mut namespace in desired.namespaces {
        let Some(live) = source.get(&Kind::NAMESPACE.named(&namespace.id.name)).await? else {
            continue;
        };
        // A policy may select it by a label that someone else has set.
        for (key, value) in live.labels() {
            if namespace.label(&key).is_none() && !key.starts_with(keys::PREFIX) {
                namespace = namespace.with_label(&key, &value);
            }
        }
        findings.extend(endings(source, &namespace, &policies, now).await?);
    }
    Ok(findings)
}

/// The workloads in `namespace` whose next pods are refused within a week, or are already, because an
/// exception ends.
pub async fn endings(
    source: &dyn Source,
    namespace: &Object,
    policies: &[Policy],
    now: Timestamp,
) -> Result<Vec<Finding>> {
    if namespace.annotation(keys::EXCEPTIONS).is_none() {
        return Ok(Vec::new());
    }
    let Ok(Some(rules)) = Rules::of_namespace(namespace) else { return Ok(Vec::new()) };
    let ending = rules.exceptions.0.iter().filter(|it| it.expires.has_passed(horizon(now)));
    let ends: BTreeSet<_> = ending.map(|it| it.expires).collect();
    if ends.is_empty() {
        return Ok(Vec::new());
    }
    let name = &namespace.id.name;
    let (objects, defaults) =
        match futures::try_join!(running_in(source, name), defaults::for_pods(source)) {
            Ok(both) => both,
            Err(error) => return or_unreadable(name, Err(error)),
        };
    let (workloads, running) = (as_written(&objects), Running::among(&objects));
    let refusals_at = |time| {
        let defaults = ClusterDefaults { now: Some(time), ..defaults.clone() };
        let mut next_pods =
            NextPods::new(namespace, &[], policies.to_vec(), &defaults, &running, &[]);
        let mut refusals = BTreeSet::new();
        for workload in &workloads {
            let verdict = next_pods.judge(workload);
            refusals.extend(denials(&verdict).map(|it| (&workload.id, it.rule.clone())));
        }
        refusals
    };
    let (mut refused, mut findings) = (refusals_at(Timestamp::MIN), Vec::new());
    for end in ends {
        for (workload, rule) in refusals_at(end.0) {
            if !refused.insert((workload, rule.clone())) {
                continue;
            }
            let family = rule_named(&rule).map_or(rule.as_str(), |it| it.family());
            let own = rules.exceptions.0.iter().filter(|it| it.expires == end && it.rule == family);
            let names: BTreeSet<_> = own.map(|it| &it.name).collect();
            let verb = if end.has_passed(now) { "ended" } else { "ends" };
            let detail = format!("its exception {} to {rule} {verb} at {end}", words::list(names));
            findings.push(Finding::about(Effect::Ending, workload, &rule, detail));
        }
    }
    Ok(findings)
}

/// The `objects` in `namespace` that `exception` lets past its rule, or did before it ended.
pub fn users_of_exception<'a>(
    exception: &Exception,
    namespace: &Object,
    objects: &'a [Object],
    policies: &Policies,
    defaults: &ClusterDefaults,
) -> Vec<&'a ObjectId> {
    let Ok(Some(rules)) = Rules::of_namespace(namespace) else { return Vec::new() };
    let defaults = &ClusterDefaults { now: Some(Timestamp::MIN), ..defaults.clone() };
    let place =
        Place { tenant: &rules.tenant, environment: None, namespace: Some(&namespace.id.name) };
    let faults = |rules: &Rules, object: &Object| {
        let admission =
            Admission { rules: Some(rules), policies, defaults, place, namespace: None };
        let (verdict, _) = admission.judge(object.body()).unwrap_or_default();
        verdict.violations.len() + verdict.not_judged.len()
    };
    let with = rules.with_exceptions(Exceptions(exception.excepted().collect()));
    let without = rules.with_exceptions(Exceptions::default());
    objects.iter().filter(|it| faults(&with, it) < faults(&without, it)).map(|it| &it.id).collect()
}

fn horizon(now: Timestamp) -> Timestamp {
    now.checked_add(NOTICE).unwrap_or(Timestamp::MAX)
}
