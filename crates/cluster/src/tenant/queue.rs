//! The deletion queue: purges that wait for the platform's approval.

use tenancy_core::diff::{Extent, destroy};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Object, ObjectId};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Source;
use tenancy_core::words;

use super::apply::converge_as_recorded;
use super::execute::execute;
use super::{observe, ownership};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::inspect::contents;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, retired, shared_records};

/// One namespace in the queue.
#[derive(Clone, Debug)]
pub struct Entry {
    pub tenant: String,
    /// Whether the whole tenant was destroyed, and not just this namespace removed from it.
    pub destroyed: bool,
    pub namespace: String,
    pub contents: String,
}

#[derive(Clone, Copy)]
pub enum Verdict {
    /// Purges the queued namespaces.
    Approve,
    /// Keeps them. A tenant whose destroy queued them comes back with all its access, and
    /// namespaces that were removed from a tenant are released.
    Reject,
}

/// All that waits, by tenant.
pub async fn list(cluster: &Cluster) -> Result<Vec<Entry>> {
    let reader = cluster.store.fresh();
    let mut entries = Vec::new();
    for record in reader.records(&Tenant::KIND).await? {
        for (namespace, _) in record.status.queued() {
            entries.push(Entry {
                tenant: record.name().to_owned(),
                destroyed: record.status.phase == Phase::Queued,
                namespace: namespace.to_string(),
                contents: contents::summary(reader, namespace).await?,
            });
        }
    }
    Ok(entries)
}

/// Carries out `verdict` on the queued namespaces of `tenant`, and returns their names.
pub async fn decide(
    cluster: &Cluster,
    tenant: &str,
    verdict: Verdict,
) -> Result<Outcome<Vec<String>>> {
    let store = &cluster.store;
    let id = Tenant::KIND.named(tenant);
    // A cluster without records may lack the namespace for locks too, and a mistyped name should
    // be refused at once.
    or_refuse!(store.fresh().existing(&id).await?);
    let names = or_refuse!(store.retry_locked(&id, || decide_locked(cluster, &id, verdict)).await?);
    retired::delete_unused(store).await?;
    Ok(Ok(names))
}

async fn decide_locked(
    cluster: &Cluster,
    id: &ObjectId,
    verdict: Verdict,
) -> Result<Outcome<Vec<String>>> {
    let store = &cluster.store;
    let record = or_refuse!(store.fresh().existing(id).await?);
    or_refuse!(record.ensure_writable());
    let mut queued = record.status.clone();
    queued.namespaces.retain(|_, held| held.queued.is_some());
    if queued.namespaces.is_empty() {
        return Ok(Err(Refusal::inapplicable(id, "has nothing in the deletion queue").into()));
    }
    let namespaces = ownership::held(&store.fresh(), &id.name, &queued).await?;
    let outcome = match verdict {
        Verdict::Approve => approve(store, record, &namespaces).await?,
        Verdict::Reject => reject(cluster, record, &namespaces).await?,
    };
    Ok(outcome.map(|()| queued.namespaces.keys().map(ToString::to_string).collect()))
}

async fn approve(store: &Store, record: Record, namespaces: &[Object]) -> Result<Outcome> {
    let platform =
        or_refuse!(shared_records::deletion(&store.fresh(), record.name(), namespaces).await?);
    let removals = destroy::approved(&record, namespaces, &platform);
    let contents = observe::contents(&store.fresh(), removals.to_find_empty().collect()).await?;
    let changes = destroy::approve(&record, &removals, &contents);
    if changes.extent != Extent::Nothing {
        leave_event(store, &record, "DeletionApproved", "approved").await?;
    }
    let mut edit = RecordEdit::from_stored(record);
    edit.record.status.update_from(or_refuse!(execute(store, &changes).await?));
    if edit.record.status.phase == Phase::Queued {
        edit.delete(store).await.map(Ok)
    } else {
        edit.save(store).await.map(Ok)
    }
}

async fn reject(cluster: &Cluster, record: Record, namespaces: &[Object]) -> Result<Outcome> {
    let store = &cluster.store;
    let changes = destroy::reject(&record, namespaces);
    leave_event(store, &record, "DeletionRejected", "rejected").await?;
    let mut edit = RecordEdit::from_stored(record);
    edit.record.status.update_from(or_refuse!(execute(store, &changes).await?));
    if edit.record.status.phase != Phase::Queued {
        return edit.save(store).await.map(Ok);
    }
    // The destroy itself had asked for no purge, so there is nothing about it to take back.
    if edit.record.status.queued().next().is_none() {
        return edit.delete(store).await.map(Ok);
    }
    edit.save(store).await?;
    edit.record.status.phase = Phase::Updating;
    or_refuse!(converge_as_recorded(cluster, &mut edit).await?);
    edit.record.status.phase = Phase::Ready;
    edit.save(store).await.map(Ok)
}

async fn leave_event(store: &Store, record: &Record, reason: &str, verb: &str) -> Result<()> {
    let names = words::list(record.status.queued().map(|(name, _)| name));
    store
        .client
        .record_event(record.stored(), reason, &format!("{verb} the purge of {names}"))
        .await
}
