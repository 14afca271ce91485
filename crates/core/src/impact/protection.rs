//! What protects a namespace, is it awake, and will it be deleted?

use super::namespace::NamespaceChange;
use super::{Effect, Finding, PolicyChange};
use crate::diff::previews::deadline_of;
use crate::error::Result;
use crate::guardrail::{Enforcement, Excepted, Rules};
use crate::k8s::{NetworkPolicy, ResourceQuota};
use crate::keys;
use crate::model::Direction;
use crate::model::{PodSecurityLevel, Policy, Selector, Spec, Tenant, rule_named};
use crate::object::{Kind, Object};
use crate::policy::RULE_PREFIX;
use crate::source::Source;
use crate::time::Timestamp;
use crate::{hibernation, words};

pub(super) async fn compare(
    source: &dyn Source,
    namespace: &NamespaceChange<'_>,
    policies: &PolicyChange,
    now: Timestamp,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let is_overdue = |it: &Object| deadline_of(it).is_some_and(|end| end.has_passed(now));
    if is_overdue(&namespace.after) && !is_overdue(&namespace.before) && !namespace.is_released() {
        let detail = "this preview is past its deadline, and only the freeze has kept it";
        findings.push(namespace.finding(Effect::Deleted, "preview", detail));
    }
    if !namespace.changed_places().is_empty()
        && namespace.prospect.sleepers.contains(namespace.name())
        && !has_schedule(source, &namespace.before).await?
    {
        let detail = "it comes under a schedule of `hibernation`";
        findings.push(namespace.finding(Effect::Asleep, "schedule", detail));
    }
    let mut lost = Vec::new();
    if namespace.is_set_up() && namespace.is_relabelled() {
        lost.extend(in_policies(namespace, policies));
    }
    if namespace.changes_place() {
        lost.extend(in_rules(namespace, now));
        lost.extend(in_objects(source, namespace).await?);
    }
    findings.extend(
        lost.into_iter()
            .map(|(aspect, detail)| namespace.finding(Effect::Loosened, &aspect, detail)),
    );
    Ok(findings)
}

/// Whether the tenant that holds the live `namespace` puts it to sleep at times.
async fn has_schedule(source: &dyn Source, namespace: &Object) -> Result<bool> {
    let (Some(holder), None) = (namespace.label(keys::TENANT), namespace.label(keys::RELEASED))
    else {
        return Ok(false);
    };
    // A namespace that is just being set up has nothing to lose.
    if namespace.label(keys::KIND).is_none() {
        return Ok(true);
    }
    let record = source.record(&Tenant::KIND.named(holder)).await?;
    Ok(record.and_then(|it| it.spec::<Tenant>().ok()).is_some_and(|tenant| {
        let name = namespace.label(keys::ENVIRONMENT);
        let environment = tenant.environment.iter().find(|it| Some(it.name.as_str()) == name);
        tenant.hibernation_in(environment).is_some()
    }))
}

/// Each rule that admits more afterwards, with what happens to it.
fn in_rules(namespace: &NamespaceChange<'_>, now: Timestamp) -> Vec<(String, String)> {
    let NamespaceChange { before, after, .. } = namespace;
    let mut lost = Vec::new();
    let level = |it: &Object| {
        let label = it.label(&format!("{}enforce", keys::POD_SECURITY));
        label.and_then(|it| it.parse().ok()).unwrap_or(PodSecurityLevel::Privileged)
    };
    if level(after) < level(before) {
        let detail = format!("Pod Security goes from {} to {}", level(before), level(after));
        lost.push(("pod-security".into(), detail));
    }
    if let [Ok(Some(old)), Ok(Some(new))] = [before, after].map(Rules::of_namespace) {
        let describe = |id: &str| (id.to_owned(), format!("the guardrail {id} admits more"));
        lost.extend(new.looser_than(&old).into_iter().map(|rule| describe(rule.id)));
        let is_new = |it: &&Excepted| {
            let mut had = old.exceptions.0.iter().filter(|had| had.expires >= it.expires);
            !had.any(|had| had.includes(it, rule_named(&it.rule)))
        };
        lost.extend(new.exceptions.in_force(Some(now)).filter(is_new).map(
            |Excepted { name, .. }| {
                (format!("exception/{name}"), format!("it comes under the exception {name}"))
            },
        ));
    }
    if namespace.changes_label(keys::CORDONED) && after.label(keys::CORDONED).is_none() {
        lost.push(("freeze".into(), "its freeze ends".into()));
    }
    lost
}

/// Each policy that no longer selects it.
fn in_policies(namespace: &NamespaceChange<'_>, policies: &PolicyChange) -> Vec<(String, String)> {
    let [old, new] = [&namespace.before, &namespace.after].map(Object::labels);
    let is_lost = |policy: &&Policy| {
        let next = policies.after.iter().find(|it| it.name == policy.name).unwrap_or(policy);
        policy.enforcement == Enforcement::Deny
            && policy.selector.matches(&old)
            && !next.selector.matches(&new)
    };
    let describe = |Policy { name, .. }: &Policy| {
        (format!("{RULE_PREFIX}{name}"), format!("the policy {name} no longer selects it"))
    };
    policies.before.iter().filter(is_lost).map(describe).collect()
}

/// The isolation and the caps that go.
async fn in_objects(
    source: &dyn Source,
    namespace: &NamespaceChange<'_>,
) -> Result<Vec<(String, String)>> {
    let mut lost = Vec::new();
    let policies = namespace.objects(source, &Kind::NETWORK_POLICY).await?;
    for (direction, name) in [(Direction::Ingress, "ingress"), (Direction::Egress, "egress")] {
        let is_isolated = |policies: &[Object]| {
            let mut policies = policies.iter().map(NetworkPolicy::from);
            policies.any(|it| {
                it.rules(direction).is_some() && it.pods.as_ref().is_some_and(Selector::is_empty)
            })
        };
        if is_isolated(&policies.before) && !is_isolated(&policies.after) {
            lost.push((name.into(), format!("its {name} is no longer isolated")));
        }
    }
    let quotas = namespace.objects(source, &Kind::RESOURCE_QUOTA).await?;
    let capped = |quotas: &[Object]| -> Vec<_> {
        let caps = quotas.iter().filter(|it| !hibernation::is_quota(&it.id));
        caps.flat_map(|it| ResourceQuota::from(it).hard.into_keys()).collect()
    };
    let still_capped = capped(&quotas.after);
    let uncapped =
        words::list(capped(&quotas.before).into_iter().filter(|it| !still_capped.contains(it)));
    if !uncapped.is_empty() {
        lost.push(("quota".into(), format!("no quota caps its {uncapped} any more")));
    }
    Ok(lost)
}
