//! A budget of scope `pool`: its shares follow use, and never add up to more than the whole.
//!
//! Kubernetes has no quota across namespaces, so a pool is one ResourceQuota in each, and admission
//! never has to ask anyone.
//!
//! | File | Decides |
//! |---|---|
//! | `targets` | What each namespace should have after an apply |
//! | `rebalance` | The same for `tenancy reconcile`, from use and from each `demand` that is `waiting` |
//! | `steps` | How far towards that each quota may be written now |
//!
//! All start from live objects alone, so a run can die at any write.

mod arithmetic;
mod demand;
mod rebalance;
mod steps;
mod targets;
mod waiting;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use self::demand::Demand;
pub use self::waiting::Waiting;
use crate::k8s::{ResourceList, ResourceQuota};
use crate::model::{Amounts, Limit, LimitType, Quota, ResourceName, Spec};
use crate::names::{NamespaceName, TenantName};
use crate::object::{Kind, Object, ObjectId};
use crate::quantity::{Milli, Quantity};
use crate::record::HeldNamespaces;
use crate::render::LIMITS_NAME;
use crate::resolve::ResolvedTenant;
use crate::{hibernation, keys};

/// The `hard` of each namespace of a pool.
pub type Shares = BTreeMap<NamespaceName, Amounts>;

/// The most that a namespace can get from its pool, by all that the others do not use.
#[derive(Clone, Debug)]
pub struct PoolReach {
    pub before: Amounts,
    pub after: Amounts,
}

/// One pooled budget of one tenant.
#[derive(Clone, Debug)]
pub struct Pool {
    pub tenant: TenantName,
    /// The address of its quota's record.
    pub quota: ObjectId,
    /// The environments whose namespaces share it. `None` stands for the namespaces in none.
    environments: BTreeSet<Option<String>>,
    resources: BTreeMap<ResourceName, Resource>,
    /// What its LimitRange gives a container that sets no resources.
    defaults: Option<Limit>,
    namespaces: BTreeMap<NamespaceName, Participant>,
}

/// How much a pool has of one resource, in thousandths.
#[derive(Clone, Copy, Debug)]
struct Resource {
    whole: Milli,
    /// What is left after `quota_amounts`. Only this much moves.
    movable: Milli,
    /// What its namespaces that are being deleted still take.
    set_aside: Milli,
}

/// One namespace of a pool.
#[derive(Clone, Debug)]
struct Participant {
    weight: u32,
    /// Its `quota_amounts`, which never move.
    fixed: Amounts,
    /// Its share if the budget were split.
    split: Amounts,
    /// The split, as the annotation [`keys::BASE_SHARE`] has it.
    base: String,
}

/// The provider's live ResourceQuotas, by namespace.
#[derive(Clone, Debug, Default)]
pub struct LiveQuotas<'a> {
    quotas: BTreeMap<&'a str, (&'a Object, ResourceQuota)>,
    asleep: BTreeSet<&'a str>,
    pub uncounted: UncountedUse,
}

/// What each namespace uses, where no live quota has counted that yet.
pub type UncountedUse = BTreeMap<String, ResourceList>;

/// What a live quota says of one resource, in thousandths. What it does not say is zero.
#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    spec: Milli,
    status: Milli,
    used: Milli,
}

impl Reading {
    /// The most that the namespace can come to use until its quota is written again.
    fn held(self) -> Milli {
        self.spec.max(self.status).max(self.used)
    }
}

impl Pool {
    /// The pools of `tenant`, with those of its namespaces that are `held`.
    pub fn all(tenant: &ResolvedTenant<'_>, held: &HeldNamespaces) -> Vec<Self> {
        let mut pools = BTreeMap::new();
        for settings in held.keys().filter_map(|name| tenant.namespaces.get(name)) {
            let share = &settings.share;
            let Some(base) = share.base() else { continue };
            let budget = &share.budget;
            let resource = |(name, whole): (&ResourceName, &Quantity)| {
                (
                    name.clone(),
                    Resource { whole: whole.milli(), movable: budget.rest_of(name), set_aside: 0 },
                )
            };
            let pool = pools.entry(budget.environment).or_insert_with(|| Self {
                tenant: tenant.name.clone(),
                quota: Quota::record_id(budget.quota),
                environments: budget.environments.clone(),
                resources: budget.quota.hard.iter().map(resource).collect(),
                defaults: (budget.quota.limit.iter())
                    .find(|limit| limit.r#type == LimitType::Container)
                    .map(Limit::with_defaults),
                namespaces: BTreeMap::new(),
            });
            let participant = Participant {
                weight: share.weight,
                fixed: share.fixed.clone(),
                split: share.hard.clone(),
                base,
            };
            pool.namespaces.insert(settings.name.clone(), participant);
        }
        pools.into_values().collect()
    }

    /// Whether a `namespace` of its tenant is in one of its environments.
    pub fn spans(&self, namespace: &Object) -> bool {
        self.environments.contains(&namespace.label(keys::ENVIRONMENT).map(String::from))
    }

    /// Keeps so many thousandths of each resource from being lent.
    pub fn set_aside(&mut self, amount_of: impl Fn(&str) -> Milli) {
        for (name, resource) in &mut self.resources {
            resource.set_aside = amount_of(name).next_multiple_of(name.granularity());
        }
    }

    /// Whether the `live` shares were made from the present configuration, and are within the
    /// budget. Any such shares are right, and no drift.
    pub fn is_settled(&self, live: &LiveQuotas<'_>) -> bool {
        self.namespaces.keys().all(|name| live.get(name).is_some())
            && self.has_only_right_quotas(live)
    }

    /// Whether it is settled, but for the namespaces that have no quota yet.
    fn has_only_right_quotas(&self, live: &LiveQuotas<'_>) -> bool {
        // While the other namespaces still use what an amount is to be, it gets as much as is free.
        let is_due = |namespace: &str, (resource, amount): (&ResourceName, &Quantity)| match live
            .read(namespace, resource)
            .spec
            .cmp(&amount.milli())
        {
            Ordering::Less => self.free(resource, live) < resource.granularity(),
            ordering => ordering.is_eq(),
        };
        let is_current = |(name, participant): (&NamespaceName, &Participant)| {
            live.get(name).is_none_or(|quota| {
                let hard = live.hard(name);
                quota.annotation(keys::BASE_SHARE) == Some(&participant.base)
                    && hard.keys().eq(self.resources.keys())
                    && participant.fixed.iter().all(|amount| is_due(name, amount))
            })
        };
        let fits = |(name, resource): (&ResourceName, &Resource)| {
            let shares = self.sharing(name).map(|(namespace, _)| live.read(namespace, name).spec);
            shares.sum::<Milli>() <= resource.movable
        };
        self.namespaces.iter().all(is_current) && self.resources.iter().all(fits)
    }

    /// The shares that the `live` quotas have in their specs.
    pub fn shares(&self, live: &LiveQuotas<'_>) -> Shares {
        self.namespaces.keys().map(|name| (name.clone(), live.hard(name))).collect()
    }

    /// How much of `resource` no namespace [holds](Reading::held).
    fn free(&self, resource: &ResourceName, live: &LiveQuotas<'_>) -> Milli {
        let held = self.namespaces.keys().map(|name| live.read(name, resource).held());
        let Some(Resource { whole, set_aside, .. }) = self.resources.get(resource) else {
            return 0;
        };
        whole.saturating_sub(set_aside + held.sum::<Milli>())
    }

    /// The namespaces whose share of `resource` can move.
    fn sharing(
        &self,
        resource: &ResourceName,
    ) -> impl Iterator<Item = (&NamespaceName, &Participant)> + Clone {
        self.namespaces.iter().filter(move |(_, it)| !it.fixed.contains_key(resource))
    }
}

impl<'a> LiveQuotas<'a> {
    /// Picks them out of `objects`.
    pub fn among(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut live = Self::default();
        for object in objects {
            let namespace = object.id.namespace.as_deref().unwrap_or_default();
            if is_limiting_quota(object) {
                live.quotas.insert(namespace, (object, object.into()));
            } else if hibernation::is_quota(&object.id) {
                live.asleep.insert(namespace);
            }
        }
        live
    }

    pub fn get(&self, namespace: &str) -> Option<&'a Object> {
        self.quotas.get(namespace).map(|(object, _)| *object)
    }

    fn read(&self, namespace: &str, resource: &str) -> Reading {
        let milli = |amounts: &ResourceList| amounts.get(resource).map(Quantity::milli);
        let quota = self.quotas.get(namespace).map(|(_, quota)| quota);
        let of_quota =
            |field: fn(&ResourceQuota) -> &ResourceList| quota.map(field).and_then(milli);
        let used = self.uncounted.get(namespace).and_then(milli).or(of_quota(|it| &it.used));
        Reading {
            spec: of_quota(|it| &it.hard).unwrap_or(0),
            status: of_quota(|it| &it.enforced).unwrap_or(0),
            used: used.unwrap_or(0),
        }
    }

    /// The `hard` in the spec of the quota of `namespace`.
    fn hard(&self, namespace: &str) -> Amounts {
        let hard = self.quotas.get(namespace).into_iter().flat_map(|(_, quota)| &quota.hard);
        hard.filter_map(|(name, amount)| Some((name.parse().ok()?, amount.clone()))).collect()
    }
}

/// Whether `object` is the ResourceQuota of a namespace in a pool.
pub fn is_pooled(object: &Object) -> bool {
    is_limiting_quota(object) && object.annotation(keys::BASE_SHARE).is_some()
}

/// The pooled `quota` of a namespace that is released, as it is to stay. The namespace gets back what it
/// has lent, and keeps of what it has borrowed only what it uses.
pub fn once_released(quota: &Object) -> Option<Object> {
    let ResourceQuota { used, .. } = quota.into();
    let share = |entry: &str| {
        let (resource, base) = entry.split_once('=')?;
        let amount = base.parse::<Quantity>().ok().max(used.get(resource).cloned())?;
        Some((resource.parse().ok()?, amount))
    };
    let base = quota.annotation(keys::BASE_SHARE).filter(|_| is_limiting_quota(quota))?;
    Some(fixed_at(quota, &base.split(',').map(share).collect::<Option<_>>()?))
}

/// The share of a pool in `quota` as if it were fixed at `amounts`.
pub(crate) fn fixed_at(quota: &Object, amounts: &Amounts) -> Object {
    let mut fixed = with_hard(quota, amounts);
    fixed.remove(&["metadata", "annotations", keys::BASE_SHARE]);
    fixed
}

/// Whether `object` is the ResourceQuota that holds a namespace's share of its tenant's quota.
pub(crate) fn is_limiting_quota(object: &Object) -> bool {
    object.id.kind == Kind::RESOURCE_QUOTA && object.id.name == LIMITS_NAME
}

/// `quota` with `hard` in its spec.
pub(crate) fn with_hard(quota: &Object, hard: &Amounts) -> Object {
    let entries = hard.iter().map(|(resource, amount)| (resource.as_str(), amount.to_string()));
    let mut quota = quota.clone();
    quota.set(&["spec", "hard"], entries.collect::<Value>());
    quota
}
