//! Deletes a shared record, or retires it while it is in use.
//!
//! To refuse the delete would deadlock, because Terraform and OpenTofu destroy an old quota before
//! they update the tenant that has left it.

use tenancy_core::object::ObjectId;
use tenancy_core::record::Phase;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Source;
use tenancy_core::words;

use super::apply::repair_reached_tenants;
use super::kinds::{OnDelete, SharedSpec};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::shared_records::references;
use crate::store::{Dependents, RecordEdit, Store, install, lock, reservations, retired};

/// Deletes the record `name`, or leaves it to go with its last user.
pub async fn delete<S: SharedSpec>(cluster: &Cluster, name: &str) -> Result<Outcome> {
    let store = &cluster.store;
    or_refuse!(install::ensure(store).await?);
    let id = S::KIND.named(name);
    let attempt = async || {
        let Some(stored) = store.fresh().record(&id).await? else { return Ok(Ok(())) };
        or_refuse!(stored.ensure_writable());
        let mut edit = RecordEdit::from_stored(stored);
        match S::ON_DELETE {
            OnDelete::RetireWhileInUse => {
                let document = edit.record.document::<S>();
                let retired = S::once_retired(&document);
                if retired != document {
                    edit.record.set_document::<S>(&retired);
                }
                retire_or_delete(store, &id, edit).await.map(Ok)
            }
            OnDelete::PruneFromTenants => prune_and_delete::<S>(cluster, &id, edit).await.map(Ok),
        }
    };
    reservations::renewing(store, &id, None, store.retry_locked(&id, attempt)).await
}

async fn retire_or_delete(store: &Store, id: &ObjectId, mut edit: RecordEdit) -> Result<()> {
    // It is marked before its users are counted, so that no new one can come in between.
    edit.record.status.phase = Phase::Retired;
    edit.save(store).await?;
    let users = words::list(Dependents::read(&store.fresh()).await?.users_of(id));
    if users.is_empty() {
        let is_a_user = !references(&edit.record).is_empty();
        edit.delete(store).await?;
        return if is_a_user { retired::delete_unused(store).await } else { Ok(()) };
    }
    let detail = format!(
        "It is in use by {users}. It goes on serving them, takes no new users, and is deleted with \
         the last of them. To create it again brings it back."
    );
    store.warnings.add(format!("{id} is retired, not deleted"), detail);
    Ok(())
}

async fn prune_and_delete<S: SharedSpec>(
    cluster: &Cluster,
    id: &ObjectId,
    mut edit: RecordEdit,
) -> Result<()> {
    let store = &cluster.store;
    edit.record.status.phase = Phase::Deleting;
    edit.save(store).await?;
    let templates = edit.record.spec::<S>().map(|spec| spec.names().into_keys().collect());
    repair_reached_tenants(cluster, id, &templates.unwrap_or_default()).await??;
    edit.delete(store).await?;
    retired::delete_unused(store).await
}

/// Removes the record `name` if its create or destroy never finished.
pub async fn clear_record<S: SharedSpec>(cluster: &Cluster, name: &str) -> Result<Outcome> {
    or_refuse!(begin_clearing(&cluster.store, &S::KIND.named(name)).await?);
    delete::<S>(cluster, name).await
}

/// Refuses unless the record `id` is unfinished and abandoned, and records who clears it.
pub(crate) async fn begin_clearing(store: &Store, id: &ObjectId) -> Result<Outcome> {
    let client = &store.client;
    let record = or_refuse!(store.fresh().existing(id).await?);
    let is_unfinished = [Phase::Creating, Phase::Deleting].contains(&record.status.phase);
    if !is_unfinished || lock::is_held(client, id).await? {
        let cause = "is finished or being worked on, or a state has it; apply or destroy it there";
        return Ok(Err(Refusal::inapplicable(id, cause).into()));
    }
    client.record_event(record.stored(), "Cleared", "cleared this unfinished record").await.map(Ok)
}
