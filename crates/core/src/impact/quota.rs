//! What the changes of a plan would do to each namespace's share of a quota.

use super::{Effect, Finding};
use crate::diff::{ChangeSet, Observation};
use crate::k8s::ResourceQuota;
use crate::model::{Amounts, QuotaScope, Spec};
use crate::object::{Kind, ObjectId};
use crate::quantity::Quantity;
use crate::render::LIMITS_NAME;
use crate::resolve::{NamespaceSettings, ResolvedTenant};
use crate::words;

/// Each share that is below what its namespace uses, or that has rounded down to nothing.
pub(super) fn tight_quotas(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for settings in observed.ownership.held.keys().filter_map(|name| tenant.namespaces.get(name)) {
        let namespace = &settings.name;
        let quota = settings.share.budget.quota;
        let live = live_quota(observed, namespace);
        for (resource, share) in share_after(settings, changes) {
            let used = live.used.get(resource.as_str());
            // Where amounts have taken it all, that the others get none is what was meant.
            let has_budget = settings.share.budget.rest_of(resource) > 0
                && !settings.share.fixed.contains_key(resource);
            // A pool may have lent a namespace's share out, so it is the split that tells.
            let is_rounded_away = has_budget && settings.share.hard[resource].milli() == 0;
            let shortfall = match used {
                Some(used) if used > share => {
                    format!("it gets {share} of {resource}, and uses {used}")
                }
                _ if share.milli() == 0 && is_rounded_away => {
                    format!("it gets no {resource}")
                }
                _ => continue,
            };
            let effect = Effect::TightQuota(quota.name.to_string());
            findings.push(Finding::new(effect, namespace, namespace, resource, shortfall));
        }
    }
    findings
}

/// One namespace's share of a budget that it splits or pools with others, where that changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewShare {
    pub quota: ObjectId,
    /// Such as `team-dev: pods 10 -> 16, secrets none -> 5`.
    pub text: String,
}

/// The shares that the `changes` alter.
pub fn new_shares(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> Vec<NewShare> {
    let new_share = |settings: &NamespaceSettings<'_>| {
        let quota = settings.share.budget.quota;
        let live = live_quota(observed, &settings.name);
        let altered = share_after(settings, changes).iter().filter_map(|(resource, after)| {
            let before = live.hard.get(resource.as_str());
            let shown = before.map_or_else(|| "none".into(), Quantity::to_string);
            (before != Some(after)).then(|| format!("{resource} {shown} -> {after}"))
        });
        let altered = words::join(altered, ", ");
        (quota.scope != QuotaScope::Namespace && !altered.is_empty()).then(|| NewShare {
            quota: quota.record_id(),
            text: format!("{}: {altered}", settings.name),
        })
    };
    observed
        .ownership
        .held
        .keys()
        .filter_map(|name| new_share(tenant.namespaces.get(name)?))
        .collect()
}

/// The `hard` that a namespace has once the `changes` are made.
fn share_after<'a>(settings: &'a NamespaceSettings<'_>, changes: &'a ChangeSet) -> &'a Amounts {
    changes.pooled_shares.get(&settings.name).unwrap_or(&settings.share.hard)
}

fn live_quota(observed: &Observation, namespace: &str) -> ResourceQuota {
    let live = observed.objects.get(&Kind::RESOURCE_QUOTA.within(namespace, LIMITS_NAME));
    live.map(ResourceQuota::from).unwrap_or_default()
}
