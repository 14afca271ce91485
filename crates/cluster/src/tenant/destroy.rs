//! Ends a tenant: its access first, then its namespaces, and its record last.

use serde_json::Value;
use tenancy_core::assess::Destroy;
use tenancy_core::model::{IntegrationConfig, Tenant};
use tenancy_core::private_state::{Prior, PrivateState};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::render;
use tenancy_core::resolve::{ClusterAccess, Levels};

use super::execute::execute;
use super::givers::unfinished_rename;
use super::inventory;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, install, lock, reservations, retired};

/// Releases the tenant's namespaces, or purges those that its private state lists if that says to.
///
/// The caller has called [`withdraw`](super::withdraw()) before. `document` has the arguments in the state, for the case that the record is missing.
pub async fn destroy(cluster: &Cluster, prior: &Prior, document: &Value) -> Result<Outcome> {
    let store = &cluster.store;
    let tenant = &prior.tenant;
    let private_state = &prior.for_destroy();
    or_refuse!(private_state.check_unprotected());
    // A destroy needs only a part of the install, so it is tried even if that cannot be repaired.
    let installed = install::ensure(store).await;
    let id = private_state.record_id();
    let attempt = async || {
        let mut edit = RecordEdit::open(store, &id).await?;
        if edit.stored().is_none() {
            edit.record.set_document::<Tenant>(document);
        }
        let private_state = &private_state.clone().no_looser_than_record(&edit.record);
        or_refuse!(private_state.check_unprotected());
        or_refuse!(Box::pin(end_unfinished_rename(store, &edit.record)).await?);
        let status = &mut edit.record.status;
        let has_lost_track = !private_state.is_continued_by(status);
        private_state.restore(status);
        if has_lost_track && !status.phase.is_being_destroyed() {
            Box::pin(inventory::recover(store, &tenant.name, status)).await?;
        }
        status.members.extend(tenant.members_anywhere());
        // A record that has lost track does not tell whether `member_discovery` was on.
        let config = IntegrationConfig { member_discovery: has_lost_track, ..Default::default() };
        let access =
            ClusterAccess::resolve(Levels::new(&config.into(), tenant), &status.namespaces);
        let cluster_roles = render::cluster_access(&access);
        status.inventory.extend(cluster_roles.into_iter().map(|it| it.id));
        destroy_locked(store, edit, private_state).await
    };
    let destroyed =
        reservations::renewing(store, &id, None, store.retry_locked(&id, attempt)).await;
    if destroyed.is_err() {
        or_refuse!(installed?);
    }
    or_refuse!(destroyed?);
    retired::delete_unused(store).await.map(Ok)
}

/// Releases the namespaces that an unfinished rename has taken from the tenant of `record`.
async fn end_unfinished_rename(store: &Store, record: &Record) -> Result<Outcome> {
    let Some((new, name)) =
        unfinished_rename(store, record).await?.zip(record.status.renamed_to.clone())
    else {
        return Ok(Ok(()));
    };
    reservations::note_end(store, new.id());
    let work = async || {
        let edit = RecordEdit::open(store, new.id()).await?;
        destroy_locked(store, edit, &PrivateState::empty(name)).await
    };
    lock::hold(&store.client, new.id(), work).await
}

/// The work of a destroy, inside the tenant's lock.
pub(super) async fn destroy_locked(
    store: &Store,
    mut edit: RecordEdit,
    private_state: &PrivateState,
) -> Result<Outcome> {
    or_refuse!(edit.record.ensure_writable());
    let status = &mut edit.record.status;
    if status.phase == Phase::Queued {
        return Ok(Ok(()));
    }
    let reader = store.fresh();
    let mut destroy = or_refuse!(Destroy::assess(&reader, private_state, status).await?);

    // Once the phase is Deleting, the apply of a quota or a template no longer repairs this tenant.
    status.phase = Phase::Deleting;
    status.withdrawal = None;
    destroy.or_default(edit.save(store).await.map(Ok));

    let changes = destroy.changes(&reader, private_state, &edit.record.status).await;
    if let Some(failure) = destroy.failure {
        or_refuse!(execute(store, &changes.into_revocation()).await?);
        return failure;
    }
    edit.record.status.update_from(or_refuse!(execute(store, &changes).await?));
    if edit.record.status.queued().next().is_none() {
        return edit.delete(store).await.map(Ok);
    }
    edit.record.status.phase = Phase::Queued;
    edit.save(store).await.map(Ok)
}
