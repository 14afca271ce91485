//! The changes by which `tenancy reconcile` has the shares of a tenant's pools follow use.

use super::{Action, ChangeSet, OnConflict, Stage};
use crate::pool::{Demand, LiveQuotas, Pool};
use crate::words;

/// Moves the unused part of each pool to where it is needed. A pool that is not as its
/// configuration has it is left to a repair.
pub fn moves(pools: &[Pool], live: &LiveQuotas<'_>, demands: &[Demand]) -> ChangeSet {
    let actions = pools.iter().filter(|pool| pool.is_settled(live)).filter_map(|pool| {
        let targets = pool.rebalanced(live, demands)?;
        Some(Action::MoveShares { pool: pool.clone(), targets, on_conflict: OnConflict::Stop })
    });
    ChangeSet::from_actions(Stage::Limits, actions)
}

/// One line for each pool in which `moves` give a namespace more than its `live` quota has.
pub fn describe(moves: &ChangeSet, live: &LiveQuotas<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for change in moves.changes() {
        let Action::MoveShares { pool, targets, .. } = &change.action else { continue };
        let before = pool.shares(live);
        let growing = targets.iter().filter(|(name, hard)| {
            hard.iter().any(|(resource, amount)| Some(amount) > before[*name].get(resource))
        });
        let names = words::list(growing.map(|(name, _)| name));
        if !names.is_empty() {
            lines.push(format!("moved shares of {} to {names}", pool.quota));
        }
    }
    lines
}

/// Has each controller among `demands` that has room for a pod now try again.
pub fn retries(pools: &[Pool], live: &LiveQuotas<'_>, demands: &[Demand]) -> ChangeSet {
    let waiting = pools.iter().flat_map(|pool| pool.to_retry(live, demands));
    let actions = waiting.map(|(controller, version)| Action::RetryPods {
        controller: controller.clone(),
        quota_version: version.to_owned(),
    });
    ChangeSet::from_actions(Stage::Limits, actions)
}
