//! Where `tenancy reconcile` moves the unused part of a pool. In this order, it goes:
//!
//! 1. To what waits, a pod at a time, and first in the namespace that uses least for its weight.
//!    Ahead of all is what a sleep has stopped, up to its namespace's base share.
//! 2. To each namespace, enough to double its use. That takes at most half of what is left.
//! 3. To each namespace, by weight.

use std::collections::BTreeMap;

use super::arithmetic::{apportion, at_most, sums};
use super::{Demand, LiveQuotas, Participant, Pool, Shares};
use crate::model::ResourceName;
use crate::quantity::Milli;

/// So many pods are granted in one go. It bounds the work that a huge number of replicas can cause.
const MOST_GRANTS: usize = 20_000;

/// An amount of each resource, in thousandths.
type Millis<'a> = BTreeMap<&'a ResourceName, Milli>;

/// A [`Demand`] while it is being served.
struct PendingDemand<'a> {
    namespace: &'a str,
    participant: &'a Participant,
    /// Only the resources that can move.
    each: Millis<'a>,
    left: u64,
    has_slept: bool,
}

impl PendingDemand<'_> {
    /// Whether one more of it fits in what a split gives its namespace, beside what that was `granted`.
    fn fits_in_base_share(&self, live: &LiveQuotas<'_>, granted: Option<&Millis<'_>>) -> bool {
        self.each.iter().all(|(resource, each)| {
            let granted = granted.and_then(|it| it.get(resource)).unwrap_or(&0);
            let used = live.read(self.namespace, resource).used;
            used + granted + each <= self.participant.split[*resource].milli()
        })
    }
}

impl Pool {
    /// The shares that a settled pool should move to, or `None` if the `live` ones will do. They do
    /// as long as each namespace has what waits in it, and half of the room that it would get.
    pub fn rebalanced(&self, live: &LiveQuotas<'_>, demands: &[Demand]) -> Option<Shares> {
        let current = self.shares(live);
        let mut shares = current.clone();
        let granted = self.grants(live, demands);
        for resource in self.resources.keys() {
            let step = resource.granularity();
            let (kept, unused) = self.in_use(resource, live);
            let grants: Vec<_> = (self.sharing(resource))
                .map(|(name, _)| {
                    granted.get(name.as_str()).and_then(|it| it.get(resource)).copied().unwrap_or(0)
                })
                .collect();
            let unused = unused - grants.iter().sum::<Milli>();
            let weights: Vec<_> =
                self.sharing(resource).map(|(_, it)| u128::from(it.weight)).collect();
            let to_double =
                kept.iter().zip(&weights).map(|(kept, weight)| if *weight > 0 { *kept } else { 0 });
            let by_use = at_most(unused / 2, step, to_double.collect());
            let by_weight = apportion(unused - by_use.iter().sum::<u128>(), step, &weights);

            let needs = sums(&kept, &grants);
            let rooms = sums(&by_use, &by_weight);
            let specs = self.sharing(resource).map(|(name, _)| live.read(name, resource).spec);
            if specs.zip(&needs).zip(&rooms).any(|((spec, need), room)| 2 * spec < 2 * need + room)
            {
                self.set(&mut shares, resource, sums(&needs, &rooms));
            }
        }
        (shares != current).then_some(shares)
    }

    /// What each namespace gets for the `demands` in it. A pod is granted whole or not at all, or
    /// many namespaces could each hold a part of one that none can start.
    fn grants<'a>(
        &'a self,
        live: &LiveQuotas<'_>,
        demands: &'a [Demand],
    ) -> BTreeMap<&'a str, Millis<'a>> {
        let mut unused: Millis<'_> =
            self.resources.keys().map(|it| (it, self.in_use(it, live).1)).collect();
        let mut pending: Vec<_> = demands.iter().filter_map(|it| self.pending(it, live)).collect();
        let mut granted = BTreeMap::<_, Millis<'_>>::new();
        let mut dominant_shares: BTreeMap<_, _> = pending
            .iter()
            .map(|it| (it.namespace, self.dominant_share(it, live, &Millis::new())))
            .collect();
        for _ in 0..MOST_GRANTS {
            pending.retain(|it| {
                it.left > 0 && it.each.iter().all(|(resource, each)| *each <= unused[resource])
            });
            let place_in_line = |it: &&mut PendingDemand<'_>| {
                let is_first =
                    it.has_slept && it.fits_in_base_share(live, granted.get(it.namespace));
                (!is_first, dominant_shares[it.namespace])
            };
            let Some(demand) = pending.iter_mut().min_by_key(place_in_line) else { break };
            demand.left -= 1;
            let of_namespace = granted.entry(demand.namespace).or_default();
            for (resource, each) in &demand.each {
                *of_namespace.entry(resource).or_default() += each;
                unused.entry(resource).and_modify(|unused| *unused -= each);
            }
            dominant_shares
                .insert(demand.namespace, self.dominant_share(demand, live, of_namespace));
        }
        granted
    }

    /// `demand` as it is to be served, unless nothing that moves can serve it.
    fn pending<'a>(
        &'a self,
        demand: &'a Demand,
        live: &LiveQuotas<'_>,
    ) -> Option<PendingDemand<'a>> {
        let namespace = demand.namespace();
        let participant = self.namespaces.get(namespace).filter(|it| it.weight > 0)?;
        let mut left = demand.count(live);
        let mut each = Millis::new();
        for resource in self.resources.keys() {
            match (demand.each(self, resource), participant.fixed.get(resource)) {
                (0, _) => {}
                (milli, None) => drop(each.insert(resource, milli)),
                (milli, Some(fixed)) => {
                    let room = fixed.milli().saturating_sub(live.read(namespace, resource).used);
                    left = left.min(u64::try_from(room / milli).unwrap_or(u64::MAX));
                }
            }
        }
        (!each.is_empty()).then_some(PendingDemand {
            namespace,
            participant,
            each,
            left,
            has_slept: demand.has_slept,
        })
    }

    /// The largest part of any resource that the namespace of `demand` has with what it was
    /// `granted`, for each unit of its weight.
    fn dominant_share(
        &self,
        demand: &PendingDemand<'_>,
        live: &LiveQuotas<'_>,
        granted: &Millis<'_>,
    ) -> u128 {
        const PRECISION: u128 = 1 << 40;
        let movable =
            self.resources.iter().filter(|(name, _)| !demand.participant.fixed.contains_key(*name));
        let parts = movable.filter_map(|(name, resource)| {
            let has = live.read(demand.namespace, name).used + granted.get(name).unwrap_or(&0);
            (has * PRECISION).checked_div(resource.movable)
        });
        parts.max().unwrap_or(0) / u128::from(demand.participant.weight)
    }
}
