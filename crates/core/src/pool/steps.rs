//! The writes that take a pool towards its targets, without its budget ever being exceeded.
//!
//! Admission goes by a quota's `status.hard`, which a controller copies from the spec some time
//! later. Until then a namespace can still use its old share. So each namespace *holds* the
//! greatest of its spec, its status and its use, and only what nobody holds is given away. The
//! caller writes, waits for the statuses to follow, reads again, and asks for the next step.

use super::arithmetic::at_most;
use super::{LiveQuotas, Pool, Shares, with_hard};
use crate::keys;
use crate::model::Amounts;
use crate::names::NamespaceName;
use crate::object::Object;
use crate::quantity::Quantity;

impl Pool {
    /// The shares that are nearest to `targets` and safe to write now, in any order.
    pub fn step(&self, live: &LiveQuotas<'_>, targets: &Shares) -> Shares {
        let mut shares = Shares::new();
        for name in self.resources.keys() {
            let held = |namespace: &NamespaceName| live.read(namespace, name).held();
            let free = self.free(name, live);
            let wishes =
                targets.iter().map(|(it, hard)| hard[name].milli().saturating_sub(held(it)));
            let growths = at_most(free, name.granularity(), wishes.collect());
            for ((namespace, hard), growth) in targets.iter().zip(growths) {
                let allowed = Quantity::from_milli(held(namespace) + growth);
                let share = hard[name].clone().min(allowed);
                shares.entry(namespace.clone()).or_default().insert(name.clone(), share);
            }
        }
        shares
    }

    /// A namespace in which admission does not go by the spec yet.
    pub fn lagging(&self, live: &LiveQuotas<'_>) -> Option<&NamespaceName> {
        let lags = |name: &str| live.quotas.get(name).is_some_and(|(_, it)| it.hard != it.enforced);
        self.namespaces.keys().find(|name| lags(name))
    }

    /// The `live` quotas that the next [`step`](Self::step) changes, as they are to be stored. The
    /// move is over when there are none, and no namespace is [`lagging`](Self::lagging).
    pub fn writes(&self, live: &LiveQuotas<'_>, targets: &Shares) -> Vec<Object> {
        let current = self.shares(live);
        let mut next = self.step(live, targets);
        // A namespace grows once, after all others have shrunk. Kubernetes counts use afresh at
        // each write, and a second one would miss pods that are just filling the first one's room.
        let shrunk = without_growth(&next, &current);
        let shrinks = |(name, hard): (&NamespaceName, &Amounts)| {
            live.get(name).is_some() && *hard != current[name]
        };
        if shrunk.iter().any(shrinks) || self.lagging(live).is_some() {
            next = shrunk;
        }
        // If use has risen meanwhile, some target may be out of reach.
        let is_last = next == current && self.lagging(live).is_none();
        let write = |(name, hard)| {
            let quota = live.get(NamespaceName::as_str(name))?;
            let base = &self.namespaces[name].base;
            // A quota gets its base share last, so that the next apply finishes a move that dies.
            let is_done = is_last || hard == &targets[name];
            let needs_base = is_done && quota.annotation(keys::BASE_SHARE) != Some(base);
            let written = with_hard(quota, hard);
            if needs_base {
                Some(written.with_annotation(keys::BASE_SHARE, base))
            } else {
                (*hard != current[name]).then_some(written)
            }
        };
        next.iter().filter_map(write).collect()
    }
}

/// The `next` shares, with no amount above its `current` one.
fn without_growth(next: &Shares, current: &Shares) -> Shares {
    let mut shares = next.clone();
    for (namespace, hard) in &mut shares {
        for (resource, amount) in hard {
            if let Some(now) = current[namespace].get(resource).filter(|now| *now < amount) {
                amount.clone_from(now);
            }
        }
    }
    shares
}
