//! Keeps the change of a quota, a workspace or the integration config within every workspace's budget.

use serde_json::Value;
use tenancy_core::budget::{self, Claim, WorkspaceBudget};
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Workspace};
use tenancy_core::object::ObjectId;
use tenancy_core::record::{Declaration, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::source::Source;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::memo::lock;
use crate::or_refuse;
use crate::plan_notes::Claimant;
use crate::store::budgets::Allocate;
use crate::store::{Dependents, Mode, Store, shared_records};
use crate::tenant;

/// Makes room for all that tenants will need once the record `id` has this `document`. That comes before the
/// record is stored, so that a change which does not fit reaches no tenant.
pub(super) async fn reserve<S: Spec>(
    store: &Store,
    id: &ObjectId,
    document: &Value,
) -> Result<Outcome> {
    if !can_change_quotas(id) {
        return Ok(Ok(()));
    }
    let reader = store.fresh();
    let mut planned = shared_records::listed(&reader).await?;
    planned.records.insert(Declaration::planned::<S>(&id.name, document));
    let workspaces = planned.records.of_kind(&Workspace::KIND);
    let mut workspaces: Vec<Workspace> =
        workspaces.filter_map(|it| it.record.spec().ok()).collect();
    workspaces.retain(|it| !it.budget.is_empty());
    if workspaces.is_empty() {
        return Ok(Ok(()));
    }
    let dependents = Dependents::read(&planned).await?;
    let claims = budget::claims(&planned, live_tenants(&dependents, id)).await?;
    let claims = Claim::by_workspace(&claims);
    let changes: Vec<_> = (workspaces.iter())
        .filter_map(|it| Some((it, Allocate::Reserve(claims.get(&it.record_id())?))))
        .collect();
    // None is written until all are known to fit.
    for (workspace, change) in &changes {
        let mut budget = WorkspaceBudget::on_record(&reader, workspace).await?;
        or_refuse!(change.apply(store, &mut budget).await?);
    }
    for (workspace, change) in changes {
        let is_new_spec = workspace.record_id() == *id;
        or_refuse!(
            change.run(store, &workspace.record_id(), is_new_spec.then_some(workspace)).await?
        );
    }
    Ok(Ok(()))
}

/// Refuses the announced write of the record `id` if it will not fit. If it is a workspace whose tenants hold
/// more than its budget, that is a warning.
pub(super) async fn forecast(cluster: &Cluster, id: &ObjectId) -> Result<Outcome> {
    let planned = cluster.store.reader(Mode::Plan);
    if !can_change_quotas(id) || planned.is_undecided(id) {
        return Ok(Ok(()));
    }
    let dependents = Dependents::read(&planned).await?;
    let tenants = live_tenants(&dependents, id);
    or_refuse!(
        tenant::budget::forecast(cluster, &planned, &tenants, Claimant::SharedRecord).await?
    );
    if id.kind == Workspace::KIND
        && let Some(workspace) = Source::record(&planned, id).await?
    {
        let stored = planned.as_stored();
        let mut budget = WorkspaceBudget::on_record(&stored, &or_refuse!(workspace.spec())).await?;
        budget.drop_departed(&stored).await?;
        budget.expect(&lock(&cluster.plan_notes.claims).all());
        cluster.warnings().extend(budget.warnings());
    }
    Ok(Ok(()))
}

fn can_change_quotas(id: &ObjectId) -> bool {
    [Quota::KIND, Workspace::KIND, IntegrationConfig::KIND].contains(&id.kind)
}

fn live_tenants<'a>(dependents: &'a Dependents, id: &'a ObjectId) -> Vec<&'a Record> {
    dependents.tenants_reached_by(id).filter(|it| it.status.phase.is_live()).collect()
}
