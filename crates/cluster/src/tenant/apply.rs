//! Stores a tenant's record, and brings the cluster in line with it.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::assess::{previous_names, rename};
use tenancy_core::budget::Claim;
use tenancy_core::diff::withdrawal::GivesAccess;
use tenancy_core::diff::{Extent, Operation};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Object, ObjectId};
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::ownership::giver::check_rename;
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::resolve::{SharedRecords, check_operators};
use tenancy_core::source;
use tenancy_core::time::Timestamp;
use tokio::time::Instant;

use super::assess::{Assessment, AssessmentInput, assess};
use super::budget::Allocation;
use super::execute::execute;
use super::givers::{Givers, begin_rename};
use super::plan::refuse_disruption;
use super::{inventory, ownership, unrendered, withdraw};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::or_refuse;
use crate::store::shared_records::{self, references};
use crate::store::{Mode, RecordEdit, Store, install, lock, reservations, retired};

/// Creates the tenant that `document` declares, or updates it from its `prior` state. Returns the new
/// private state. A rename is a create that gets all namespaces of the old name. An update has called [`withdraw`](super::withdraw()) before.
pub async fn apply(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    prior: Option<&Prior>,
) -> Result<Outcome<PrivateState>> {
    let store = &cluster.store;
    let renamed = prior.map(|it| &it.tenant).filter(|it| it.name != tenant.name);
    let converged = async {
        or_refuse!(check_operators(tenant));
        or_refuse!(renamed.map_or(Ok(()), |old| check_rename(old, tenant)));
        or_refuse!(install::ensure(store).await?);
        let givers = Givers::new(renamed.map(|it| &it.name));
        let attempt = || {
            let records = givers.ids().into_iter().chain([tenant.record_id()]).collect();
            let work = apply_locked(cluster, tenant, document, prior, &givers);
            lock::hold_all(&store.client, records, Box::pin(work))
        };
        store.client.retry(attempt).await
    };
    let concluded = async |result: Result<Outcome<PrivateState>>| {
        if let Some(prior) = prior {
            let name = &prior.tenant.name;
            revoke_unless_done(store, name, &result).await?;
            let templates = prior.tenant.templates_changed_by(tenant);
            Box::pin(unrendered::ensure_applied(store, name, &templates, &result)).await?;
        }
        result
    };
    let refused = match Box::pin(refuse_disruption(cluster, tenant, document, renamed)).await {
        Ok(Ok(())) => {
            let applied = async { concluded(converged.await).await };
            return reservations::renewing(store, &tenant.record_id(), Some(document), applied)
                .await;
        }
        Ok(Err(refusals)) => Ok(Err(refusals)),
        Err(error) => Err(error),
    };
    concluded(refused).await
}

/// If `result` is a failure, takes away the access that the records do not give. A backup or an edit
/// by hand may have brought some, and the run may have stopped before it got to that.
async fn revoke_unless_done<T>(
    store: &Store,
    tenant: &str,
    result: &Result<Outcome<T>>,
) -> Result<()> {
    let failure = match result {
        Ok(Ok(_)) | Err(Error::Interrupted | Error::Timeout { .. }) => return Ok(()),
        Ok(Err(refusals)) => refusals.to_string(),
        Err(error) => error.to_string(),
    };
    withdraw::enforce(store, tenant, None).await.map_err(|mut error| {
        if let Error::AccessRemains { cause, .. } = &mut error
            && *cause != failure
        {
            cause.extend(["\nBefore that: ", &failure]);
        }
        error
    })
}

async fn apply_locked(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    prior: Option<&Prior>,
    givers: &Givers,
) -> Result<Outcome<PrivateState>> {
    let store = &cluster.store;
    let reader = store.fresh_since(Instant::now());
    let old_name = prior.map(|it| &it.tenant.name).filter(|it| **it != tenant.name);
    let members: Vec<_> = prior.iter().flat_map(|it| it.tenant.members()).collect();
    let prior = prior.filter(|_| old_name.is_none());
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
    let renamed = match old_name {
        Some(old) => or_refuse!(Box::pin(begin_rename(store, old, &tenant.name)).await?),
        None => None,
    };
    let used_before: BTreeSet<_> =
        edit.stored().into_iter().chain(&renamed).flat_map(references).collect();
    edit.record.set_document::<Tenant>(document);
    edit.record.status.members.extend(members);
    let in_effect = rename::record_in_effect(edit.stored(), renamed.as_ref());
    let mut shared = or_refuse!(shared_records::read(&reader, tenant, in_effect.as_deref()).await?);
    loop {
        let converged = converge(cluster, tenant, &shared, &mut edit, operation, givers).await;
        let let_go = Box::pin(givers.let_go(cluster, tenant)).await;
        // A removal of access that began before this tenant had a record has not reached it, and
        // no repair will while its create is unfinished.
        if matches!(operation, Operation::Create)
            && !matches!(converged, Ok(Ok(())))
            && edit.stored().is_some()
            && let Err(Error::Outdated(_)) =
                Box::pin(ensure_current(store, tenant, &shared, &edit)).await
        {
            Box::pin(revoke_unless_done(store, &tenant.name, &converged)).await?;
        }
        or_refuse!(converged?);
        let_go?;
        // Whoever changed a shared record before this tenant's record named it could not know to
        // repair this tenant. So they are read again, now that it does.
        let mut naming = edit.record.clone();
        naming.status.phase = Phase::Updating;
        let reader = store.fresh_since(Instant::now());
        let latest = or_refuse!(shared_records::read(&reader, tenant, Some(&naming)).await?);
        if latest == shared {
            break;
        }
        shared = latest;
    }

    or_refuse!(Box::pin(givers.end_old_name(store, &edit.record)).await?);
    edit.record.status.renamed_to = None;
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
/// refused is skipped with a warning, so that it does not hold up the others, but loses access all
/// the same.
pub(crate) async fn repair(cluster: &Cluster, id: &ObjectId) -> Result<Outcome> {
    let result = cluster.store.run_locked(id, || repair_locked(cluster, id)).await;
    conclude_repair(cluster, id, result).await
}

/// Takes access away and warns, unless the repair of the tenant `id` has succeeded.
pub(crate) async fn conclude_repair<T>(
    cluster: &Cluster,
    id: &ObjectId,
    result: Result<Outcome<T>>,
) -> Result<Outcome<T>> {
    revoke_unless_done(&cluster.store, &id.name, &result).await?;
    if let Ok(Err(refusals)) = &result {
        let detail = format!(
            "{refusals}\n\nIt keeps the objects that it has, but for access that has ended. Its own \
             apply, which may come next in this run, brings it up to date."
        );
        cluster.warnings().add(format!("Tenant {} was skipped", id.name), detail);
    }
    result
}

pub(crate) async fn repair_locked(cluster: &Cluster, id: &ObjectId) -> Result<Outcome> {
    let stored = cluster.store.fresh().get(id).await?.map(Record::salvage);
    let Some(stored) = stored.filter(|record| record.status.phase.is_live()) else {
        return Ok(Ok(()));
    };
    let mut edit = RecordEdit::from_stored(stored);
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
    let (record, tenant) = or_refuse!(source::load::<Tenant>(&reader, edit.record.clone()).await?);
    edit.record = record;
    let shared = or_refuse!(shared_records::read(&reader, &tenant, edit.stored()).await?);
    converge(cluster, &tenant, &shared, edit, Operation::Repair, &Givers::default()).await
}

/// Works out the tenant's changes and makes them, with its record kept up to date in `edit`.
async fn converge(
    cluster: &Cluster,
    tenant: &Tenant,
    shared: &SharedRecords,
    edit: &mut RecordEdit,
    operation: Operation<'_>,
    givers: &Givers,
) -> Result<Outcome> {
    let store = &cluster.store;
    let record = &edit.record.clone();
    let status = &record.status;
    let ownership = ownership::observe(&store.fresh(), tenant, status, operation).await?;
    let mut input =
        AssessmentInput { tenant, shared, record, ownership, operation, now: Timestamp::now() };
    if operation.is_blocked_by(&input.ownership.refusals) {
        return Ok(Refusals::check(input.ownership.refusals));
    }

    givers.ensure_locked(&input.ownership)?;
    or_refuse!(Box::pin(check_names(store, tenant, edit.stored(), &input.ownership)).await?);
    Box::pin(inventory::inherit(store, &tenant.name, &mut input.ownership)).await?;
    let is_given_any = input.ownership.given().next().is_some();
    let renamed_from = input.ownership.renamed_from().map(|it| it.name.to_string());
    let claim =
        Claim::new(tenant, shared, &input.ownership.held).map(|it| it.renamed_from(renamed_from));
    let Assessment { changes, forbidden, .. } =
        or_refuse!(Box::pin(assess(&store.fresh(), input)).await?);
    // A withdrawal is noted before it is carried out. So if the live objects were read after it, the
    // records have it by now, and if they were read before, a write of them conflicts.
    let may_undo_withdrawal = changes.may_give_access() && !matches!(operation, Operation::Create);
    if may_undo_withdrawal {
        Box::pin(ensure_current(store, tenant, shared, edit)).await?;
    }
    let claim = claim.filter(|_| changes.extent != Extent::Nothing);
    let allocation = Allocation::reserve(store, claim, shared, edit.stored(), operation);
    let mut allocation = or_refuse!(Box::pin(allocation).await?);
    if changes.extent != Extent::Nothing {
        edit.record.status.update_from(changes.status_before.clone());
        save(store, edit, operation).await?;
        if is_given_any {
            let document = edit.record.document::<Tenant>();
            or_refuse!(reservations::renew_now(store, record.id(), &document).await?);
        }
    }
    or_refuse!(Box::pin(allocation.confirm()).await?);
    let outcome = execute(store, &changes).await?;
    // A binding that was missing is created with no conflict, even after a withdrawal has looked.
    if may_undo_withdrawal && matches!(operation, Operation::Repair) {
        Box::pin(ensure_current(store, tenant, shared, edit)).await?;
    }
    // The error points to `tenancy rbac`, which is of use only if the record was stored.
    if let Some(error) = forbidden.filter(|_| changes.extent != Extent::Nothing) {
        return Err(error);
    }
    edit.record.status.update_from(or_refuse!(outcome));
    or_refuse!(Box::pin(allocation.settle()).await?);

    // All that could be done is done, so the record learns of it though the apply is refused.
    let left_out = Refusals::check(changes.namespace_refusals);
    if left_out.is_err() {
        edit.save(store).await?;
    }
    Ok(left_out)
}

/// Refuses a name of `tenant` that is another tenant's. Most tenants have one name, and share one LIST for it.
async fn check_names(
    store: &Store,
    tenant: &Tenant,
    stored: Option<&Record>,
    ownership: &NamespaceOwnership,
) -> Result<Outcome> {
    let check =
        async |mode| previous_names::check(&store.reader(mode), tenant, stored, ownership).await;
    if tenant.previous_names.is_empty() && check(Mode::Refresh).await?.is_ok() {
        return Ok(Ok(()));
    }
    check(Mode::Apply).await
}

/// Starts the attempt over if the tenant's record, or one of the `shared` ones, has changed.
async fn ensure_current(
    store: &Store,
    tenant: &Tenant,
    shared: &SharedRecords,
    edit: &RecordEdit,
) -> Result<()> {
    let id = tenant.record_id();
    let reader = store.fresh();
    let (record, latest) =
        tokio::try_join!(reader.get(&id), shared_records::read(&reader, tenant, edit.stored()))?;
    let version = edit.stored().map(|it| it.stored().resource_version());
    if record.as_ref().map(Object::resource_version) == version && latest.as_ref() == Ok(shared) {
        return Ok(());
    }
    Err(Error::Outdated(format!("a record that tenant {} uses", tenant.name)))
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
