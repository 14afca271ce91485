//! Stores a tenant's record, and brings the cluster in line with it.

use serde_json::Value;
use tenancy_core::diff::{Action, Departures, Extent, Operation, departed};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::ObjectId;
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::resolve::SharedRecords;
use tenancy_core::time::Timestamp;

use super::assess::{Assessment, AssessmentInput, assess};
use super::execute::execute;
use super::{inventory, ownership, revoke};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::shared_records::{self, references};
use crate::store::{RecordEdit, Store, install, lock, retired};

/// Creates the tenant that `document` declares, or updates it from its `prior` state. Gives the new
/// private state.
pub async fn apply(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    prior: Option<&Prior>,
) -> Result<Outcome<PrivateState>> {
    let store = &cluster.store;
    if let Some(prior) = prior {
        revoke_departed(cluster, tenant, prior).await;
    }
    or_refuse!(install::ensure(store).await?);
    let attempt = || apply_locked(cluster, tenant, document, prior);
    store.retry_locked(&tenant.record_id(), attempt).await
}

/// The first thing that an update does, which nothing can hold up: it shuts out whoever leaves.
pub async fn revoke_departed(cluster: &Cluster, tenant: &Tenant, prior: &Prior) {
    let departures = Departures::of_update(prior, tenant, Timestamp::now());
    Box::pin(revoke::departures(&cluster.store, &prior.tenant, &departures)).await;
}

async fn apply_locked(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    prior: Option<&Prior>,
) -> Result<Outcome<PrivateState>> {
    let store = &cluster.store;
    let operation = prior.map_or(Operation::Create, |it| Operation::Update(&it.private_state));
    let mut edit = RecordEdit::open(store, &tenant.record_id()).await?;
    let status = &edit.record.status;
    // A create finds namespaces with their UIDs in the record only after `tenancy restore`, or where
    // it has failed twice.
    let has_lost_track = prior.map_or_else(
        || status.namespaces.values().any(|held| held.uid.is_some()),
        |prior| !prior.private_state.is_continued_by(status),
    );
    or_refuse!(begin(&mut edit.record, operation));
    if has_lost_track {
        Box::pin(inventory::recover(store, &tenant.name, &mut edit.record.status)).await?;
    }
    let used_before = edit.stored().map(references).unwrap_or_default();
    edit.record.set_document::<Tenant>(document);
    edit.record.status.members.extend(prior.iter().flat_map(|it| it.tenant.members()));

    let has_departures = prior
        .is_some_and(|prior| !Departures::of_update(prior, tenant, Timestamp::now()).is_empty());
    let shared = shared_records::read(store.fresh(), tenant, edit.stored()).await?;
    // The old record would make `tenancy reconcile` give back the access that is gone. But
    // one that names a retired record would count as its user from then on.
    if let Err(refusals) = &shared
        && has_departures
        && !refusals.iter().any(|refusal| matches!(refusal, Refusal::Retired(_)))
    {
        save(store, &mut edit, operation).await?;
    }
    let mut shared = or_refuse!(shared);
    loop {
        or_refuse!(converge(cluster, tenant, &shared, &mut edit, operation, has_departures).await?);

        // Whoever changed a shared record before this tenant's record named it could not know to
        // repair this tenant. So they are read again, now that it does.
        let mut naming = edit.record.clone();
        naming.status.phase = Phase::Updating;
        let latest = or_refuse!(shared_records::read(store.fresh(), tenant, Some(&naming)).await?);
        if latest == shared {
            break;
        }
        shared = latest;
    }

    if !used_before.is_subset(&references(&edit.record)) {
        retired::delete_unused(store).await?;
    }
    edit.record.status.phase = Phase::Ready;
    edit.save(store).await?;
    Ok(Ok(PrivateState::new(tenant, &edit.record.status)))
}

/// Makes `record` ready for `operation`, unless its phase forbids that.
fn begin(record: &mut Record, operation: Operation<'_>) -> Outcome {
    record.ensure_writable()?;
    let id = record.id().clone();
    match (operation, record.status.phase) {
        (_, Phase::Queued) => Err(Refusal::Queued(id).into()),
        (Operation::Update(private_state), _) => {
            private_state.restore(&mut record.status);
            record.status.phase = Phase::Updating;
            Ok(())
        }
        // There is no record yet, or an earlier create was cut short and is now resumed.
        (_, Phase::Creating) => Ok(()),
        (_, Phase::Deleting) => Err(Refusal::BeingDestroyed(id).into()),
        _ => Err(Refusal::AlreadyExists(id).into()),
    }
}

/// Brings the tenant `id` in line with its record, for `tenancy reconcile` or after a record that
/// it uses has changed. A tenant that is being created or destroyed is left alone. One that is
/// refused is skipped with a warning, so that it does not hold up the others.
pub(crate) async fn repair(cluster: &Cluster, id: &ObjectId) -> Result<()> {
    let client = cluster.client();
    let attempt = async || {
        if let Err(refusals) = lock::hold(client, id, || repair_locked(cluster, id)).await? {
            let detail = format!(
                "{refusals}\n\nIt keeps the objects that it has. Its own apply, which may come next \
                 in this run, brings it up to date."
            );
            cluster.warnings().add(format!("Tenant {} was skipped", id.name), detail);
        }
        Ok(())
    };
    client.retry_conflicts(attempt).await
}

async fn repair_locked(cluster: &Cluster, id: &ObjectId) -> Result<Outcome> {
    let stored = cluster.store.fresh().get(id).await?.map(Record::salvage);
    let Some(stored) = stored.filter(|record| record.status.phase.is_live()) else {
        return Ok(Ok(()));
    };
    let mut edit = RecordEdit::of(stored);
    or_refuse!(converge_as_recorded(cluster, &mut edit).await?);
    edit.save(&cluster.store).await.map(Ok)
}

/// Brings a tenant in line with what its record says, and leaves it to the caller to save that.
pub(super) async fn converge_as_recorded(
    cluster: &Cluster,
    edit: &mut RecordEdit,
) -> Result<Outcome> {
    let reader = cluster.store.fresh();
    or_refuse!(edit.record.ensure_writable());
    let (record, tenant) = or_refuse!(reader.load::<Tenant>(edit.record.clone()).await?);
    edit.record = record;
    let shared = or_refuse!(shared_records::read(reader, &tenant, edit.stored()).await?);
    converge(cluster, &tenant, &shared, edit, Operation::Repair, false).await
}

/// Works out the tenant's changes and makes them, with its record kept up to date in `edit`.
/// `has_departures` says that some access is gone already, which the stored record would give back.
async fn converge(
    cluster: &Cluster,
    tenant: &Tenant,
    shared: &SharedRecords,
    edit: &mut RecordEdit,
    operation: Operation<'_>,
    has_departures: bool,
) -> Result<Outcome> {
    let store = &cluster.store;
    let record = &edit.record.clone();
    let status = &record.status;
    let ownership = ownership::observe(store.fresh(), tenant, status, operation).await?;
    let mut input = AssessmentInput { tenant, shared, record, ownership, operation };

    let revocations = Box::pin(revoke::ahead_of_templates(store.fresh(), &input)).await?;
    let has_lost_members = !departed(&status.members, &tenant.members()).is_empty();
    if !revocations.steps.is_empty() || has_lost_members || has_departures {
        // The record goes first, or a repair from the old one would undo the revocation. But if it
        // cannot be written, access is taken away all the same.
        let saved = save(store, edit, operation).await;
        or_refuse!(execute(store, &revocations).await?);
        saved?;
    }
    if revocations.changes().any(|change| matches!(change.action, Action::Cordon(_))) {
        // Those namespaces have new resource versions now.
        input.ownership = ownership::observe(store.fresh(), tenant, status, operation).await?;
    }
    if operation.is_blocked_by(&input.ownership.refusals) {
        return Ok(Refusals::check(input.ownership.refusals));
    }

    Box::pin(inventory::inherit(store, &tenant.name, &mut input.ownership)).await?;
    let Assessment { changes, forbidden, .. } =
        or_refuse!(Box::pin(assess(store.fresh(), &cluster.helm, input)).await?);
    if changes.extent != Extent::Nothing {
        edit.record.status.update_from(changes.status_before.clone());
        save(store, edit, operation).await?;
    }
    let outcome = execute(store, &changes).await?;
    // The error points to `tenancy rbac`, which is of use only if the record was stored.
    if let Some(error) = forbidden.filter(|_| changes.extent != Extent::Nothing) {
        return Err(error);
    }
    edit.record.status.update_from(or_refuse!(outcome));

    // All that could be done is done, so the record learns of it though the apply is refused.
    let left_out = Refusals::check(changes.namespace_refusals);
    if left_out.is_err() {
        edit.save(store).await?;
    }
    Ok(left_out)
}

async fn save(store: &Store, edit: &mut RecordEdit, operation: Operation<'_>) -> Result<()> {
    // A repair has read the sensitive arguments from their Secret, and cannot have changed them.
    if !matches!(operation, Operation::Repair) {
        edit.store_secrets(&store.client).await?;
    }
    edit.save(store).await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The phase in which `operation` goes on from `phase`.
    fn begun(phase: Phase, operation: Operation<'_>) -> Result<Phase, Refusals> {
        let mut record = Record::new(Tenant::KIND.named("team"));
        record.status.phase = phase;
        begin(&mut record, operation).map(|()| record.status.phase)
    }

    #[test]
    fn a_create_resumes_only_another_create() {
        let id = || Tenant::KIND.named("team");
        for (phase, expected) in [
            (Phase::Creating, Ok(Phase::Creating)),
            (Phase::Ready, Err(Refusal::AlreadyExists(id()))),
            (Phase::Updating, Err(Refusal::AlreadyExists(id()))),
            (Phase::Deleting, Err(Refusal::BeingDestroyed(id()))),
            (Phase::Queued, Err(Refusal::Queued(id()))),
        ] {
            assert_eq!(begun(phase, Operation::Create), expected.map_err(Refusals::from));
        }
    }

    #[test]
    fn an_update_takes_over_from_any_run_but_a_destroy_that_waits_for_approval() {
        let private_state = PrivateState::empty("team".parse().unwrap());
        let update = Operation::Update(&private_state);
        for phase in [Phase::Creating, Phase::Ready, Phase::Updating, Phase::Deleting] {
            assert_eq!(begun(phase, update), Ok(Phase::Updating));
        }
        assert_eq!(
            begun(Phase::Queued, update),
            Err(Refusal::Queued(private_state.record_id()).into())
        );
    }
}
