//! Splits each of a tenant's budgets among the namespaces that share it.
//!
//! An environment that names a quota has a budget of its own. All other namespaces share the
//! tenant's.

use std::collections::BTreeMap;

use super::{NamespaceInLayout, SharedRecords};
use crate::model::layout::{Layout, Origin, SELF_SERVICE};
use crate::model::{Amounts, Environment, Quota, Tenant};
use crate::names::{EnvironmentName, NamespaceName};

/// One quota, as some of a tenant's namespaces share it.
#[derive(Clone, Debug)]
pub struct Budget<'a> {
    pub quota: &'a Quota,
    /// None for the tenant's own budget.
    pub environment: Option<&'a EnvironmentName>,
    /// The weight of all its namespaces, and of those that owners may still make. If shares shrank
    /// only when a namespace is made, an owner could fill the old shares first, and so overrun the
    /// budget.
    total_weight: u64,
}

/// A tenant's budgets.
pub(super) struct Budgets<'a> {
    tenant: &'a Tenant,
    own: Budget<'a>,
    of_environments: BTreeMap<&'a EnvironmentName, Budget<'a>>,
}

impl<'a> Budgets<'a> {
    pub fn new(tenant: &'a Tenant, shared: &'a SharedRecords, layout: &Layout) -> Self {
        let empty = |environment, quota| Budget { quota, environment, total_weight: 0 };
        let of_environments = (shared.environment_quotas.iter())
            .map(|(name, quota)| (name, empty(Some(name), quota)));
        let mut budgets = Self {
            tenant,
            own: empty(None, &shared.quota),
            of_environments: of_environments.collect(),
        };
        for entry in NamespaceInLayout::each(tenant, layout) {
            budgets.add(entry.environment, weight(tenant, entry).into());
        }
        let made = layout.0.values().filter(|origin| **origin == Origin::SelfService).count();
        let max = tenant.namespaces.self_service.as_ref().map_or(0, |block| u64::from(block.max));
        let each = tenant.namespaces.quota_weights.get(SELF_SERVICE).copied().unwrap_or(1);
        budgets.add(
            layout.environment_of_self_service(&tenant.environment),
            max.saturating_sub(made as u64) * u64::from(each),
        );
        budgets
    }

    fn add(&mut self, environment: Option<&Environment>, weight: u64) {
        let own = environment.and_then(|it| self.of_environments.get_mut(&it.name));
        let budget = own.unwrap_or(&mut self.own);
        budget.total_weight = budget.total_weight.saturating_add(weight);
    }

    /// The budget of the namespace `entry`, and its share of that.
    pub fn share_of(&self, entry: NamespaceInLayout<'_>) -> (&Budget<'a>, Amounts) {
        let own = entry.environment.and_then(|it| self.of_environments.get(&it.name));
        let budget = own.unwrap_or(&self.own);
        (budget, budget.quota.share(weight(self.tenant, entry), budget.total_weight))
    }
}

fn weight(tenant: &Tenant, entry: NamespaceInLayout<'_>) -> u32 {
    values_for(&tenant.namespaces.quota_weights, entry).next().copied().unwrap_or(1)
}

/// The values of `map` whose keys mean the namespace `entry`. The one for its full name comes before
/// the one for its listed name, or for all sandboxes or all self-service namespaces.
fn values_for<'m, T>(
    map: &'m BTreeMap<NamespaceName, T>,
    entry: NamespaceInLayout<'_>,
) -> impl Iterator<Item = &'m T> {
    let names = [entry.name.as_str(), entry.origin.kind()].into_iter();
    let found = names.filter_map(|name| map.get_key_value(name));
    found.filter(move |(key, _)| entry.layout.refers(key, entry.name)).map(|(_, value)| value)
}
