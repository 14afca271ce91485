//! Splits each of a tenant's budgets among the namespaces that share it.
//!
//! An environment that names a quota has a budget of its own. All other namespaces share the
//! tenant's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{NamespaceInLayout, SharedRecords};
use crate::model::layout::{Layout, Origin, SELF_SERVICE};
use crate::model::{
    Amounts, Environment, Quota, QuotaScope, ResourceName, Spec, Tenant, lowest_by_counted_name,
};
use crate::names::{EnvironmentName, NamespaceName, ObjectName};
use crate::quantity::{Milli, Quantity};
use crate::record::HeldNamespaces;
use crate::refusal::Refusal;
use crate::words;

/// One quota, as some of a tenant's namespaces share it. It also counts the namespaces that owners
/// may still make. If shares shrank only when one is made, an owner could fill the old shares
/// first, and so overrun the budget.
#[derive(Clone, Debug)]
pub struct Budget<'a> {
    pub quota: &'a Quota,
    /// None for the tenant's own budget.
    pub environment: Option<&'a EnvironmentName>,
    /// The environments whose namespaces share it. `None` stands for the namespaces in none.
    pub environments: BTreeSet<Option<String>>,
    /// How many namespaces share it.
    count: u128,
    total_weight: u128,
    fixed: BTreeMap<ResourceName, Fixed>,
}

/// What `quota_amounts` take of one resource.
#[derive(Clone, Copy, Debug, Default)]
struct Fixed {
    /// In thousandths. It is the largest amount if each namespace has the whole quota, or else
    /// their sum.
    milli: Milli,
    /// The weight of the namespaces with an amount, which get nothing of the rest.
    weight: u128,
    /// How many namespaces have an amount, and the sum of their amounts in thousandths.
    count: u128,
    sum: Milli,
}

/// All that the quotas of one tenant can admit: the caps of each quota, over the namespaces that have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaTotals(Vec<(ObjectName, Amounts)>);

/// What one namespace has of its budget.
#[derive(Clone, Debug)]
pub struct Share<'a> {
    pub budget: Arc<Budget<'a>>,
    pub weight: u32,
    /// Its `quota_amounts`.
    pub fixed: Amounts,
    /// The fixed amounts, and its part of each other resource.
    pub hard: Amounts,
}

/// A tenant's budgets.
pub(super) struct Budgets<'a> {
    tenant: &'a Tenant,
    own: Arc<Budget<'a>>,
    of_environments: BTreeMap<&'a EnvironmentName, Arc<Budget<'a>>>,
}

impl<'a> Budget<'a> {
    fn new(quota: &'a Quota, environment: Option<&'a EnvironmentName>) -> Arc<Self> {
        Arc::new(Self {
            quota,
            environment,
            environments: BTreeSet::new(),
            count: 0,
            total_weight: 0,
            fixed: BTreeMap::new(),
        })
    }

    /// Counts `count` namespaces that each have this `weight` and these `amounts`.
    fn add(&mut self, count: u128, weight: u32, amounts: &Amounts) {
        let weight = count * u128::from(weight);
        self.count += count;
        self.total_weight += weight;
        for (resource, amount) in amounts {
            let fixed = self.fixed.entry(resource.clone()).or_default();
            fixed.weight += weight;
            fixed.count += count;
            fixed.sum += count * amount.milli();
            fixed.milli = match self.quota.scope {
                QuotaScope::Namespace => fixed.milli.max(amount.milli()),
                QuotaScope::Tenant | QuotaScope::Pool => fixed.milli + count * amount.milli(),
            };
        }
    }

    /// How much of `resource` is left after `quota_amounts`, in thousandths.
    pub fn rest_of(&self, resource: &str) -> Milli {
        let whole = self.quota.hard.get(resource).map_or(0, Quantity::milli);
        whole.saturating_sub(self.fixed.get(resource).map_or(0, |fixed| fixed.milli))
    }

    /// The part of `resource` for a namespace of `weight`. Parts are rounded down, so they never
    /// add up to more than the whole.
    fn part_of(&self, resource: &ResourceName, weight: u32) -> Quantity {
        let total = self.total_weight - self.fixed.get(resource).map_or(0, |fixed| fixed.weight);
        let milli = (self.rest_of(resource) * u128::from(weight)).checked_div(total).unwrap_or(0);
        Quantity::from_milli(milli - milli % resource.granularity())
    }

    /// The most that its namespaces can have together of each resource that it caps for all of their objects.
    fn totals(&self) -> Amounts {
        let total = |(resource, whole): (&ResourceName, &Quantity)| {
            let Fixed { count, sum, .. } = self.fixed.get(resource).copied().unwrap_or_default();
            let milli = match (self.count - count, self.quota.scope) {
                (0, _) => sum,
                (others, QuotaScope::Namespace) => sum + others * whole.milli(),
                (_, QuotaScope::Tenant | QuotaScope::Pool) => whole.milli(),
            };
            (resource.clone(), Quantity::saturating(milli))
        };
        let caps = self.quota.hard.iter().filter(|_| !self.quota.is_scoped());
        lowest_by_counted_name(&caps.map(total).collect())
    }

    /// In words, each way in which `quota_amounts` do not fit.
    fn excesses(&self) -> impl Iterator<Item = String> {
        self.fixed.iter().filter_map(|(resource, fixed)| {
            let taken = Quantity::from_milli(fixed.milli);
            match self.quota.hard.get(resource) {
                None => Some(format!("they name {resource}, which it does not cap")),
                Some(whole) if taken > *whole => {
                    Some(format!("they take {taken} of {resource}, and it has {whole}"))
                }
                Some(_) => None,
            }
        })
    }
}

impl QuotaTotals {
    /// The totals of `tenant`, with the namespaces that its owners have made or may still make.
    pub fn resolve(tenant: &Tenant, shared: &SharedRecords, held: &HeldNamespaces) -> Self {
        let Budgets { own, of_environments, .. } =
            Budgets::new(tenant, shared, &tenant.layout_with(held));
        let in_use =
            [own].into_iter().chain(of_environments.into_values()).filter(|it| it.count > 0);
        Self(in_use.map(|it| (it.quota.name.clone(), it.totals())).collect())
    }

    /// The total of `resource`, by the name under which a quota counts it, or else a quota that does not
    /// cap it.
    pub fn total(&self, resource: &ResourceName) -> Result<Quantity, &ObjectName> {
        let parts =
            self.0.iter().map(|(quota, caps)| caps.get(resource).map(Quantity::milli).ok_or(quota));
        parts.sum::<Result<_, _>>().map(Quantity::saturating)
    }
}

impl Share<'_> {
    /// For a share of a pool, what the annotation `tenancy.tf/base-share` says.
    pub fn base(&self) -> Option<String> {
        // Amounts are respelt, so that another spelling in the configuration is no change.
        let entries = (self.hard.iter()).map(|(resource, amount)| {
            format!("{resource}={}", Quantity::from_milli(amount.milli()))
        });
        let is_pooled = self.budget.quota.scope == QuotaScope::Pool && !self.hard.is_empty();
        is_pooled.then(|| words::join(entries, ","))
    }
}

impl<'a> Budgets<'a> {
    pub fn new(tenant: &'a Tenant, shared: &'a SharedRecords, layout: &Layout) -> Self {
        let of_environments = (shared.environment_quotas.iter())
            .map(|(name, quota)| (name, Budget::new(quota, Some(name))));
        let own = Budget::new(&shared.quota, None);
        let mut budgets = Self { tenant, own, of_environments: of_environments.collect() };
        for environment in tenant.environments_and_rest() {
            budgets
                .of_mut(environment)
                .environments
                .insert(environment.map(|it| it.name.to_string()));
        }
        for entry in NamespaceInLayout::each(tenant, layout) {
            budgets.of_mut(entry.environment).add(
                1,
                weight(tenant, entry),
                &amounts(tenant, entry),
            );
        }
        let namespaces = &tenant.namespaces;
        if let Some(self_service) = &namespaces.self_service {
            let made = layout.0.values().filter(|origin| **origin == Origin::SelfService).count();
            budgets.of_mut(layout.environment_of_self_service(&tenant.environment)).add(
                u128::from(self_service.max).saturating_sub(made as u128),
                namespaces.quota_weights.get(SELF_SERVICE).copied().unwrap_or(1),
                namespaces.quota_amounts.get(SELF_SERVICE).unwrap_or(&Amounts::new()),
            );
        }
        budgets
    }

    fn of_mut(&mut self, environment: Option<&Environment>) -> &mut Budget<'a> {
        let own = environment.and_then(|it| self.of_environments.get_mut(&it.name));
        Arc::make_mut(own.unwrap_or(&mut self.own))
    }

    pub fn share_of(&self, entry: NamespaceInLayout<'_>) -> Share<'a> {
        let own = entry.environment.and_then(|it| self.of_environments.get(&it.name));
        let budget = own.unwrap_or(&self.own).clone();
        let weight = weight(self.tenant, entry);
        let fixed = amounts(self.tenant, entry);
        let part = |(resource, whole): (&ResourceName, &Quantity)| {
            let amount = match fixed.get(resource) {
                Some(amount) => amount.clone(),
                None if budget.quota.scope == QuotaScope::Namespace => whole.clone(),
                None => budget.part_of(resource, weight),
            };
            (resource.clone(), amount)
        };
        Share { hard: budget.quota.hard.iter().map(part).collect(), budget, weight, fixed }
    }

    /// A refusal for each budget that `quota_amounts` do not fit in.
    pub fn refusals(&self) -> Vec<Refusal> {
        let refusal = |budget: &Arc<Budget<'_>>| {
            let cause = words::join(budget.excesses(), "; ");
            let quota = budget.quota.record_id();
            (!cause.is_empty()).then(|| Refusal::AboveBudget {
                tenant: self.tenant.name.clone(),
                quota,
                cause,
            })
        };
        [&self.own].into_iter().chain(self.of_environments.values()).filter_map(refusal).collect()
    }
}

fn weight(tenant: &Tenant, entry: NamespaceInLayout<'_>) -> u32 {
    values_for(&tenant.namespaces.quota_weights, entry).next().copied().unwrap_or(1)
}

fn amounts(tenant: &Tenant, entry: NamespaceInLayout<'_>) -> Amounts {
    // In reverse, those for the full name are collected last, and so stay in the map.
    values_for(&tenant.namespaces.quota_amounts, entry).rev().flat_map(Amounts::clone).collect()
}

/// The values of `map` whose keys mean the namespace `entry`. The one for its full name comes
/// before the one for its listed name, or for all sandboxes or all self-service namespaces.
fn values_for<'m, T>(
    map: &'m BTreeMap<NamespaceName, T>,
    entry: NamespaceInLayout<'_>,
) -> impl DoubleEndedIterator<Item = &'m T> {
    let names = [entry.name.as_str(), entry.origin.kind()].into_iter();
    let found = names.filter_map(|name| map.get_key_value(name));
    found.filter(move |(key, _)| entry.layout.refers(key, entry.name)).map(|(_, value)| value)
}
