//! `tenancy clear`: removes what no state looks after, which is the namespaces that no record
//! holds, and the records of tenants whose create or destroy never finished.

use std::collections::BTreeMap;

use tenancy_core::diff::clear;
use tenancy_core::keys;
use tenancy_core::model::{Deletion, Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::refusal::Outcome;
use tenancy_core::source::{Projection, Query, Source};

use super::destroy::destroy_locked;
use super::execute::{execute_or_fail, rehearse_removal};
use super::observe;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Reader, RecordEdit, Store, install, retired, shared_records};

/// Each released namespace, with the tenant that it came from.
pub async fn released(reader: Reader<'_>) -> Result<BTreeMap<String, String>> {
    let query = Query::all(&Kind::NAMESPACE)
        .labelled(keys::RELEASED)
        .keeping(Projection::LABELS_AND_ANNOTATIONS);
    let with_tenant =
        |it: Object| (it.id.name.clone(), it.label(keys::TENANT).unwrap_or_default().to_owned());
    Ok(reader.each(query).await?.map(with_tenant).collect())
}

/// Makes a namespace that no record holds an ordinary one, as [`clear::make_ordinary`] decides.
pub async fn clear_namespace(store: &Store, name: &str) -> Result<Outcome> {
    let work = async |namespace: Object, platform: Deletion| {
        let objects = observe::in_namespaces(&store.fresh(), &[name]).await?;
        let changes = or_refuse!(clear::make_ordinary(&namespace, objects, &platform));
        let note = "made this namespace an ordinary one";
        store.client.record_event(&namespace, "Cleared", note).await?;
        Ok(execute_or_fail(store, &changes).await?.map(drop))
    };
    with_unheld(store, name, work).await
}

/// Deletes a released namespace with all that it holds, as [`clear::purge`] decides.
pub async fn purge_released(store: &Store, name: &str) -> Result<Outcome> {
    let work = async |namespace: Object, platform: Deletion| {
        let changes = or_refuse!(clear::purge(&namespace, &platform));
        // No Event must tell of a purge that is then refused.
        or_refuse!(rehearse_removal(store, &changes).await?);
        store.client.record_event(&namespace, "Purged", "purged this released namespace").await?;
        Ok(execute_or_fail(store, &changes).await?.map(drop))
    };
    with_unheld(store, name, work).await
}

/// Runs `work` on the namespace `name`, with the platform's rules for deletion, unless a record
/// holds it. It takes the lock of the tenant that its label names, which then cannot take it back
/// meanwhile.
async fn with_unheld(
    store: &Store,
    name: &str,
    work: impl AsyncFn(Object, Deletion) -> Result<Outcome>,
) -> Result<Outcome> {
    let id = Kind::NAMESPACE.named(name);
    let namespace = or_refuse!(clear::ensure_marked(&id, store.client.get(&id).await?));
    // A namespace from a backup can be on a cluster that has no namespace for locks yet.
    if namespace.label(keys::RELEASED).is_none() {
        or_refuse!(install::ensure(store).await?);
    }
    let last_tenant = Tenant::KIND.named(namespace.label(keys::TENANT).unwrap_or("none"));
    let attempt = async || {
        let records = store.fresh().records(&Tenant::KIND).await?;
        let namespace = or_refuse!(clear::ensure_marked(&id, store.client.get(&id).await?));
        or_refuse!(clear::ensure_unheld(&namespace, &records));
        let namespaces = std::slice::from_ref(&namespace);
        let platform = or_refuse!(
            shared_records::deletion(&store.fresh(), &last_tenant.name, namespaces).await?
        );
        work(namespace, platform).await
    };
    store.retry_locked(&last_tenant, attempt).await
}

/// Removes the record of a tenant whose create or destroy never finished. Its namespaces are
/// released, and never purged.
pub async fn clear_record(store: &Store, name: &str) -> Result<Outcome> {
    let id = Tenant::KIND.named(name);
    // A cluster without records may lack the namespace for locks too.
    or_refuse!(store.fresh().existing(&id).await?);
    let attempt = async || {
        let record = or_refuse!(store.fresh().existing(&id).await?);
        let private_state = or_refuse!(clear::unfinished(&record));
        store
            .client
            .record_event(record.stored(), "Cleared", "cleared this unfinished record")
            .await?;
        destroy_locked(store, RecordEdit::from_stored(record), &private_state).await
    };
    or_refuse!(store.retry_locked(&id, attempt).await?);
    retired::delete_unused(store).await.map(Ok)
}
