//! What an apply does to the quotas of a pool.
//!
//! It leaves a settled pool alone. Any other it splits afresh. If a share can grow only once
//! another has shrunk, its quota is first written with what is free, and [`Action::MoveShares`]
//! does the rest.

use std::collections::BTreeMap;

use super::{Action, Change, Objects, Observation, OnConflict, Reason};
use crate::admission::Leftovers;
use crate::model::Amounts;
use crate::names::NamespaceName;
use crate::object::{Kind, Object};
use crate::pool::{LiveQuotas, Pool, PoolReach, Shares, fixed_at, with_hard};
use crate::resolve::ResolvedTenant;

/// The shares of all of a tenant's pools.
#[derive(Default)]
pub(super) struct PoolChanges {
    /// As the apply leaves them.
    pub targets: Shares,
    pub reach: BTreeMap<NamespaceName, PoolReach>,
    /// As they can be written at once.
    first: Shares,
    pub moves: Vec<Change>,
}

impl PoolChanges {
    pub fn new(tenant: &ResolvedTenant<'_>, observed: &Observation, live: &Objects) -> Self {
        let mut live = LiveQuotas::among(live.values());
        live.uncounted.clone_from(&observed.uncounted_use);
        let mut changes = Self::default();
        for mut pool in Pool::all(tenant, &observed.ownership.held) {
            Leftovers::set_aside(&observed.leftovers, &mut pool);
            let targets = pool.after_apply(&live);
            let first = pool.step(&live, &targets);
            changes.reach.extend(pool.reach(&live, &targets));
            changes.targets.extend(targets.clone());
            if first != targets {
                let action =
                    Action::MoveShares { pool, targets, on_conflict: OnConflict::Continue };
                changes.moves.push(action.because(Reason::NotDrift));
            }
            changes.first.extend(first);
        }
        changes
    }

    /// The `rendered` object as the apply is to leave it.
    pub fn at_target(&self, rendered: &Object) -> Object {
        share_of(rendered, &self.targets)
            .map_or_else(|| rendered.clone(), |hard| with_hard(rendered, hard))
    }

    /// `change`, held back to what is free if it writes a share that has to wait for others.
    pub fn held_back(&self, mut change: Change) -> Change {
        if let Action::Create(desired) | Action::Update { desired, .. } = &mut change.action
            && let Some(first) = share_of(desired, &self.first)
            && Some(first) != share_of(desired, &self.targets)
        {
            *desired = fixed_at(desired, first);
        }
        change
    }
}

fn share_of<'a>(object: &Object, shares: &'a Shares) -> Option<&'a Amounts> {
    shares.get(object.id.namespace.as_deref()?).filter(|_| object.id.kind == Kind::RESOURCE_QUOTA)
}
