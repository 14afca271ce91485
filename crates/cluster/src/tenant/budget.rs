//! Keeps a tenant within its workspace's budget, in an apply and in a plan.

use std::time::Duration;

use tenancy_core::budget::{self, Claim, Claims, WorkspaceBudget};
use tenancy_core::diff::Operation;
use tenancy_core::model::Tenant;
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::report::drift::Drift;
use tenancy_core::resolve::SharedRecords;
use tenancy_core::source::Source;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::memo::lock;
use crate::or_refuse;
use crate::plan_notes::Claimant;
use crate::store::budgets::Allocate;
use crate::store::shared_records::workspace_of;
use crate::store::{Mode, Store};

/// How long a plan that does not fit waits for another resource to make room, once no other is being planned.
const OTHER_RESOURCE: Duration = Duration::from_secs(2);

/// One tenant's part of its workspace's budget, while it is applied.
pub(super) struct Allocation<'a> {
    store: &'a Store,
    /// `None` if it is in no workspace, or that is known to have no budget.
    claim: Option<Claim>,
}

impl<'a> Allocation<'a> {
    /// Makes room for the tenant's `claim`, before its record is stored in place of the `stored` one.
    pub async fn reserve(
        store: &'a Store,
        claim: Option<Claim>,
        shared: &SharedRecords,
        stored: Option<&Record>,
        operation: Operation<'_>,
    ) -> Result<Outcome<Self>> {
        let workspace = shared.inherited.workspace.as_ref().filter(|it| !it.budget.is_empty());
        if let Some((claim, workspace)) = claim.as_ref().zip(workspace) {
            if !matches!(operation, Operation::Repair) {
                or_refuse!(claim.check_capped(workspace));
            }
            let is_member = stored.and_then(workspace_of).as_ref() == Some(&claim.workspace);
            let change =
                if is_member { Allocate::Reserve(&[claim]) } else { Allocate::Join(claim) };
            or_refuse!(change.run(store, &claim.workspace, None).await?);
        }
        Ok(Ok(Self { store, claim }))
    }

    /// Reserves once more, now that the tenant's record is stored. Whoever has set a budget in the meantime
    /// has either counted that record, or is seen here.
    pub async fn confirm(&mut self) -> Result<Outcome> {
        if let Some(claim) = &self.claim {
            let reserved =
                Allocate::Reserve(&[claim]).run(self.store, &claim.workspace, None).await;
            let has_budget = or_refuse!(reserved?);
            self.claim.take_if(|_| !has_budget);
        }
        Ok(Ok(()))
    }

    /// Gives back what the tenant no longer needs, once its ResourceQuotas are written.
    pub async fn settle(self) -> Result<Outcome> {
        let Some(claim) = &self.claim else { return Ok(Ok(())) };
        Ok(Allocate::Settle(claim).run(self.store, &claim.workspace, None).await?.map(drop))
    }
}

/// Adds to `drift` if the tenant of `record` does not cap what its workspace has a budget for, or holds another
/// amount than its quotas admit.
pub(super) async fn add_drift(
    source: &dyn Source,
    tenant: &Tenant,
    shared: &SharedRecords,
    record: &Record,
    drift: &mut Drift,
) -> Result<()> {
    let Some(workspace) = shared.inherited.workspace.as_ref().filter(|it| !it.budget.is_empty())
    else {
        return Ok(());
    };
    let Some(claim) = Claim::new(tenant, shared, &record.status.namespaces) else { return Ok(()) };
    if let Err(refusals) = claim.check_capped(workspace) {
        drift.add_refusals(refusals.iter());
    } else if !WorkspaceBudget::on_record(source, workspace).await?.is_settled(&claim) {
        drift.add(&claim.workspace, "its budget does not count what the tenant's quotas admit");
    }
    Ok(())
}

/// Refuses a plan by which the `tenants` with these records will not fit into their workspaces' budgets. It first
/// waits for the other resources of the plan, any of which may make room. `planned` has the records as the plan will
/// leave them.
pub(crate) async fn forecast(
    cluster: &Cluster,
    planned: &dyn Source,
    tenants: &[&Record],
    claimant: Claimant,
) -> Result<Outcome> {
    let stored = cluster.store.reader(Mode::Refresh);
    let notes = &cluster.plan_notes.claims;
    let mut claims: Claims = budget::claims(planned, tenants.iter().copied()).await?;
    lock(notes).add(claimant, claims.clone());
    while claims.values().any(Option::is_some) {
        let (others, count) = {
            let notes = lock(notes);
            (notes.all(), notes.count)
        };
        if claimant == Claimant::SharedRecord {
            // A tenant's own plan knows better what it will need.
            claims.retain(|name, _| !lock(notes).is_planned(name));
        }
        let mut outcomes = vec![budget::forecast(&stored, planned, &claims, &others).await?];
        for claim in claims.values().flatten().filter(|_| claimant == Claimant::Tenant) {
            outcomes.push(budget::check_capped(planned, claim).await?);
        }
        let Err(refusals) = Refusals::gather(outcomes) else { break };
        let has_news = || lock(notes).count != count || cluster.is_applying();
        if !cluster.client().activity().wait_for(OTHER_RESOURCE, has_news).await {
            return Ok(Err(refusals));
        }
        // Once an apply writes, what this plan has read is out of date, and the apply checks again.
        if cluster.is_applying() {
            break;
        }
        claims = budget::claims(planned, tenants.iter().copied()).await?;
    }
    Ok(Ok(()))
}
