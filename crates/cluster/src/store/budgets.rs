//! Writes what tenants hold of a workspace's budget to the workspace's record.

use tenancy_core::budget::{Claim, WorkspaceBudget};
use tenancy_core::model::Workspace;
use tenancy_core::object::ObjectId;
use tenancy_core::refusal::Outcome;

use super::{RecordEdit, Store};
use crate::error::Result;
use crate::or_refuse;

/// A change of a workspace's allocations.
#[derive(Clone, Copy)]
pub(crate) enum Allocate<'a> {
    /// Makes room for some tenants of the workspace.
    Reserve(&'a [&'a Claim]),
    /// Makes room for a tenant whose record is not in the workspace yet.
    Join(&'a Claim),
    /// Notes that a tenant's ResourceQuotas have been written.
    Settle(&'a Claim),
}

impl Allocate<'_> {
    /// Makes this change of the workspace `id`, and returns whether that has a budget. A `planned` spec stands
    /// in for the stored one.
    pub async fn run(
        self,
        store: &Store,
        id: &ObjectId,
        planned: Option<&Workspace>,
    ) -> Result<Outcome<bool>> {
        let mut wait = store.client.wait();
        let mut turn = None;
        loop {
            let mut edit = RecordEdit::open(store, id).await?;
            if edit.stored().is_none() {
                return Ok(Ok(false));
            }
            let workspace = or_refuse!(planned.cloned().map_or_else(|| edit.record.spec(), Ok));
            if workspace.budget.is_empty() {
                return Ok(Ok(false));
            }
            let mut budget =
                WorkspaceBudget::read(&store.fresh(), &workspace, edit.stored()).await?;
            or_refuse!(self.apply(store, &mut budget).await?);
            if budget.allocations == edit.record.status.allocations {
                return Ok(Ok(true));
            }
            if turn.is_none() {
                turn = Some(store.allocating.lock().await);
                continue;
            }
            or_refuse!(edit.record.ensure_writable());
            edit.record.status.allocations = budget.allocations;
            match edit.save(store).await {
                // Each conflict means that another writer has got through, so they come to an end.
                Err(error) if error.is_conflict() => wait.pause(error.to_string()).await?,
                result => return result.map(|()| Ok(true)),
            }
        }
    }

    /// Makes this change of `budget`, which is not stored.
    pub async fn apply(self, store: &Store, budget: &mut WorkspaceBudget) -> Result<Outcome> {
        let claims = match &self {
            Self::Reserve(claims) => *claims,
            Self::Join(claim) => {
                // An earlier tenant of that name may have left its amounts behind.
                budget.allocations.tenants.remove(&claim.tenant);
                std::slice::from_ref(claim)
            }
            Self::Settle(claim) => {
                budget.settle(claim);
                return Ok(Ok(()));
            }
        };
        if budget.reserve(claims).is_err() {
            budget.drop_departed(&store.fresh()).await?;
            or_refuse!(budget.reserve(claims));
        }
        if let Self::Join(claim) = self {
            budget.count_live(&store.fresh(), &claim.tenant).await?;
        }
        Ok(Ok(()))
    }
}
