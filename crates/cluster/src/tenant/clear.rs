//! `tenancy clear`: removes what no state looks after, which is the namespaces that no record
//! holds, and the records of tenants whose create or destroy never finished.

use tenancy_core::diff::{destroy, emptiness};
use tenancy_core::keys;
use tenancy_core::kinds::is_rendered;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, entries};
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::{Phase, Status};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Source;

use super::destroy::destroy_locked;
use super::execute::execute;
use super::{observe, purge};
use crate::client::Query;
use crate::error::Result;
use crate::inspect::contents;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, install, retired, shared_records};
use crate::tasks::all;

const NOT_RELEASED: &str = "is not a released namespace; `tenancy status` lists those";

/// Every released namespace.
pub async fn released(store: &Store) -> Result<Vec<Object>> {
    store.client.list(&Query::all(&Kind::NAMESPACE).labelled(keys::RELEASED).metadata_only()).await
}

/// Makes a namespace that no record holds an ordinary one. Members' access goes, and so do the
/// provider's objects, labels and annotations. All else stays, its Pod Security labels too.
pub async fn clear_namespace(store: &Store, name: &str) -> Result<Outcome> {
    let client = &store.client;
    let clear = async |mut namespace: Object| {
        if or_refuse!(shared_records::config(&store.fresh()).await?).deletion.forbid_reuse {
            let cause = "could then go to another tenant, which `forbid_reuse` forbids; purge it";
            return Ok(Err(Refusal::inapplicable(&namespace.id, cause).into()));
        }
        client.record_event(&namespace, "Cleared", "made this namespace an ordinary one").await?;
        let objects = observe::in_namespaces(&store.fresh(), &[name]).await?;
        let (bindings, limits): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|object| object.id.kind.is_binding());
        or_refuse!(execute(store, &destroy::abandon(&namespace, &bindings)).await?);
        let limits = limits.iter().filter(|object| is_rendered(object));
        all(limits.map(|object| client.delete(object))).await?;
        let metadata = namespace["metadata"].clone();
        for section in ["labels", "annotations"] {
            for (key, _) in
                entries(&metadata[section]).filter(|(key, _)| key.starts_with(keys::PREFIX))
            {
                namespace.remove(&["metadata", section, key]);
            }
        }
        client.replace(&namespace).await.map(|_| Ok(()))
    };
    with_unheld(store, name, clear).await
}

/// Deletes a released namespace with all that it holds, unless the platform wants it empty first.
pub async fn purge_released(store: &Store, name: &str) -> Result<Outcome> {
    let client = &store.client;
    let purge = async |namespace: Object| {
        if namespace.label(keys::RELEASED).is_none() {
            let cause = "was not released, and may be a tenant's namespace from a backup; see \
                         `tenancy restore`, or delete it with kubectl";
            return Ok(Err(Refusal::inapplicable(&namespace.id, cause).into()));
        }
        let platform = or_refuse!(shared_records::config(&store.fresh()).await?).deletion;
        if platform.only_if_empty && !namespace.is_terminating() {
            let objects = contents::everything(client, name).await?;
            or_refuse!(emptiness::check(name, &objects, &Status::default(), &platform.ignore));
        }
        client.record_event(&namespace, "Purged", "purged this released namespace").await?;
        // Another tenant may be adopting it, so it must still be as it was just seen.
        client.delete_unchanged(&namespace).await?;
        purge::until_all_gone(client, vec![&namespace]).await.map(Ok)
    };
    with_unheld(store, name, purge).await
}

/// Runs `work` on the namespace `name` unless a record holds it. It takes the lock of the tenant
/// that its label names, which then cannot take it back meanwhile.
async fn with_unheld(
    store: &Store,
    name: &str,
    work: impl AsyncFn(Object) -> Result<Outcome>,
) -> Result<Outcome> {
    let namespace = or_refuse!(find_labelled(store, name).await?);
    // A namespace from a backup can be on a cluster that has no namespace for locks yet.
    if namespace.label(keys::RELEASED).is_none() {
        or_refuse!(install::ensure(store).await?);
    }
    let last_tenant = Tenant::KIND.named(namespace.label(keys::TENANT).unwrap_or("none"));
    let attempt = async || {
        let records = store.fresh().records(&Tenant::KIND).await?;
        let namespace = or_refuse!(find_labelled(store, name).await?);
        let holder = records.iter().find(|record| record.status.proves(record.name(), &namespace));
        if let Some(holder) = holder {
            let cause = match namespace.label(keys::RELEASED) {
                Some(_) => format!("is marked as released, but {} holds it", holder.id()),
                None => NOT_RELEASED.to_owned(),
            };
            return Ok(Err(Refusal::inapplicable(&namespace.id, cause).into()));
        }
        work(namespace).await
    };
    store.retry_locked(&last_tenant, attempt).await
}

async fn find_labelled(store: &Store, name: &str) -> Result<Outcome<Object>> {
    let id = Kind::NAMESPACE.named(name);
    let namespace = store.client.get(&id).await?.filter(|namespace| {
        [keys::RELEASED, keys::TENANT].iter().any(|key| namespace.label(key).is_some())
    });
    Ok(namespace.ok_or_else(|| Refusal::inapplicable(&id, NOT_RELEASED).into()))
}

/// Removes the record of a tenant whose create or destroy never finished. Its namespaces are
/// released, and never purged.
pub async fn clear_record(store: &Store, name: &str) -> Result<Outcome> {
    let id = Tenant::KIND.named(name);
    // A cluster without records may lack the namespace for locks too.
    or_refuse!(store.fresh().existing(&id).await?);
    let attempt = async || {
        let record = or_refuse!(store.fresh().existing(&id).await?);
        let is_unfinished = [Phase::Creating, Phase::Deleting].contains(&record.status.phase);
        let Some(tenant) = name.parse().ok().filter(|_| is_unfinished) else {
            let cause = "is finished, or a state has it; apply or destroy it there";
            return Ok(Err(Refusal::inapplicable(&id, cause).into()));
        };
        store
            .client
            .record_event(record.stored(), "Cleared", "cleared this unfinished record")
            .await?;
        destroy_locked(store, RecordEdit::of(record), &PrivateState::empty(tenant)).await
    };
    or_refuse!(store.retry_locked(&id, attempt).await?);
    retired::delete_unused(store).await.map(Ok)
}
