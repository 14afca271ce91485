//! What each namespace of a pool should have. A namespace keeps what it uses, so only the unused
//! part of a budget ever moves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::arithmetic::{at_most, sums};
use super::{LiveQuotas, Pool, PoolReach, Resource, Shares};
use crate::model::{Amounts, ResourceName};
use crate::names::NamespaceName;
use crate::quantity::{Milli, Quantity};

impl Pool {
    /// The shares that an apply leaves. Those are the `live` ones if the pool is settled and goes on
    /// counting the same. If not, they are the split, but for namespaces that use more than that.
    pub fn after_apply(&self, live: &LiveQuotas<'_>) -> Shares {
        let is_counted = |name: &NamespaceName| {
            live.get(name).is_none() || !live.uncounted.contains_key(name.as_str())
        };
        let is_new = self.namespaces.keys().all(|name| live.get(name).is_none());
        if !is_new && self.has_only_right_quotas(live) && self.namespaces.keys().all(is_counted) {
            return self.with_newcomers(live);
        }
        let mut shares: Shares =
            self.namespaces.iter().map(|(name, it)| (name.clone(), it.split.clone())).collect();
        for resource in self.resources.keys() {
            let (kept, unused) = self.in_use(resource, live);
            let splits = self.sharing(resource).map(|(_, it)| it.split[resource].milli());
            let wishes = splits.zip(&kept).map(|(split, kept)| split.saturating_sub(*kept));
            let room = at_most(unused, resource.granularity(), wishes.collect());
            self.set(&mut shares, resource, sums(&kept, &room));
        }
        shares
    }

    /// The `live` shares, and the split for each namespace that has no quota yet. As few others as possible
    /// make room for those, so that a new preview does not cause a write in every namespace.
    fn with_newcomers(&self, live: &LiveQuotas<'_>) -> Shares {
        let mut shares = self.shares(live);
        let is_new = |name: &NamespaceName| live.get(name).is_none();
        if !self.namespaces.keys().any(is_new) {
            return shares;
        }
        let newcomers = self.namespaces.iter().filter(|(name, _)| is_new(name));
        shares.extend(newcomers.map(|(name, it)| (name.clone(), it.split.clone())));
        for resource in self.resources.keys() {
            let (kept, unused) = self.in_use(resource, live);
            let names: Vec<_> = self.sharing(resource).map(|(name, _)| name).collect();
            let room = |(name, kept): (&&NamespaceName, &Milli)| {
                shares[*name][resource].milli().saturating_sub(*kept)
            };
            let mut rooms: Vec<_> = names.iter().zip(&kept).map(room).collect();
            let mut excess = rooms.iter().sum::<Milli>().saturating_sub(unused);
            let mut givers: Vec<_> = (0..names.len()).collect();
            givers.sort_by_key(|&index| (is_new(names[index]), Reverse(rooms[index])));
            for index in givers {
                let given = excess.min(rooms[index]);
                (rooms[index], excess) = (rooms[index] - given, excess - given);
            }
            self.set(&mut shares, resource, sums(&kept, &rooms));
        }
        shares
    }

    /// The most that each namespace can get now, and once the pool has these `targets`.
    pub fn reach(
        &self,
        live: &LiveQuotas<'_>,
        targets: &Shares,
    ) -> BTreeMap<NamespaceName, PoolReach> {
        let [mut before, mut after] = [self.shares(live), targets.clone()];
        for (resource, amounts) in &self.resources {
            let readings: Vec<_> =
                self.sharing(resource).map(|(name, _)| (name, live.read(name, resource))).collect();
            let used: Milli = readings.iter().map(|(_, it)| it.used).sum();
            let budget_before = readings.iter().map(|(_, it)| it.spec).sum();
            for (shares, budget) in [(&mut before, budget_before), (&mut after, amounts.movable)] {
                for (name, own) in &readings {
                    let share = shares.get_mut(*name).and_then(|it| it.get_mut(resource));
                    let free = Quantity::from_milli((budget + own.used).saturating_sub(used));
                    if let Some(share) = share.filter(|share| **share < free) {
                        *share = free;
                    }
                }
            }
        }
        let reach = |(name, after): (NamespaceName, Amounts)| {
            let before = before.remove(&name).unwrap_or_default();
            (name, PoolReach { before, after })
        };
        after.into_iter().map(reach).collect()
    }

    /// What each namespace that shares `resource` keeps because it uses it, and what that leaves.
    /// If the budget was cut below what is used, each keeps the same fraction.
    pub(super) fn in_use(
        &self,
        resource: &ResourceName,
        live: &LiveQuotas<'_>,
    ) -> (Vec<Milli>, Milli) {
        let step = resource.granularity();
        let Resource { movable, set_aside, .. } = self.resources[resource];
        let movable = movable.saturating_sub(set_aside);
        let used = self.sharing(resource).map(|(name, _)| live.read(name, resource).used);
        let kept = at_most(movable, step, used.map(|used| used.next_multiple_of(step)).collect());
        let unused = movable - kept.iter().sum::<Milli>();
        (kept, unused)
    }

    /// Puts `amounts` into `shares`, one for each namespace that shares `resource`.
    pub(super) fn set(&self, shares: &mut Shares, resource: &ResourceName, amounts: Vec<Milli>) {
        for ((name, _), milli) in self.sharing(resource).zip(amounts) {
            shares
                .entry(name.clone())
                .or_default()
                .insert(resource.clone(), Quantity::from_milli(milli));
        }
    }
}
