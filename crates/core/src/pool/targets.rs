//! What each namespace of a pool should have. A namespace keeps what it uses, so only the unused
//! part of a budget ever moves.

use super::arithmetic::{at_most, sums};
use super::{LiveQuotas, Pool, Shares};
use crate::model::ResourceName;
use crate::quantity::Quantity;

impl Pool {
    /// The shares that an apply leaves. Those are the `live` ones if the pool is settled. If not,
    /// they are the split, but for namespaces that use more than the split gives them.
    pub fn after_apply(&self, live: &LiveQuotas<'_>) -> Shares {
        if self.is_settled(live) {
            return self.shares(live);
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

    /// What each namespace that shares `resource` keeps because it uses it, and what that leaves.
    /// If the budget was cut below what is used, each keeps the same fraction.
    pub(super) fn in_use(
        &self,
        resource: &ResourceName,
        live: &LiveQuotas<'_>,
    ) -> (Vec<u128>, u128) {
        let step = resource.granularity();
        let movable = self.resources[resource].movable;
        let used = self.sharing(resource).map(|(name, _)| live.read(name, resource).used);
        let kept = at_most(movable, step, used.map(|used| used.next_multiple_of(step)).collect());
        let unused = movable - kept.iter().sum::<u128>();
        (kept, unused)
    }

    /// Puts `amounts` into `shares`, one for each namespace that shares `resource`.
    pub(super) fn set(&self, shares: &mut Shares, resource: &ResourceName, amounts: Vec<u128>) {
        for ((name, _), milli) in self.sharing(resource).zip(amounts) {
            shares
                .entry(name.clone())
                .or_default()
                .insert(resource.clone(), Quantity::from_milli(milli));
        }
    }
}
