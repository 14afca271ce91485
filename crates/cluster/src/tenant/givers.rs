//! What a tenant's apply does to the tenants from which it gets namespaces, by a rename or by `hand_over`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::TenantName;
use tenancy_core::object::ObjectId;
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::ownership::giver::named_after_it;
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusal};

use super::apply::{conclude_repair, repair_locked};
use super::destroy::destroy_locked;
use super::ownership;
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::memo::lock;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, reservations};

/// The givers that one apply has come across. It holds their locks beside its own, or else a repair of one
/// could give a namespace's bindings back to that one's members.
#[derive(Default)]
pub(super) struct Givers(Mutex<BTreeSet<TenantName>>);

impl Givers {
    /// Starts with the name from which the tenant is being renamed.
    pub fn new(old_name: Option<&TenantName>) -> Self {
        Self(Mutex::new(old_name.into_iter().cloned().collect()))
    }

    /// The records of the givers.
    pub fn ids(&self) -> Vec<ObjectId> {
        lock(&self.0).iter().map(|it| Tenant::KIND.named(it)).collect()
    }

    /// Starts the attempt over with more locks, if `ownership` has a giver that is new.
    pub fn ensure_locked(&self, ownership: &NamespaceOwnership) -> Result<()> {
        let mut known = lock(&self.0);
        let count = known.len();
        known.extend(ownership.givers.iter().map(|it| it.name.clone()));
        if known.len() == count {
            return Ok(());
        }
        Err(Error::Outdated("the list of tenants that give it namespaces".into()))
    }

    /// Has each giver let go of what `taker` has got from its `hand_over` so far. Its AppProject and its
    /// ClusterRoles still name those namespaces.
    pub async fn let_go(&self, cluster: &Cluster, taker: &Tenant) -> Result<()> {
        let store = &cluster.store;
        for id in self.ids() {
            let mut edit = RecordEdit::open(store, &id).await?;
            let Ok(tenant) = edit.record.spec::<Tenant>() else { continue };
            let mut given = tenant.hand_overs();
            let held = ownership::held(&store.fresh(), &id.name, &edit.record.status).await?;
            given.retain(|name, to| {
                taker.is_called(to) && !held.iter().any(|it| it.id.name == **name)
            });
            if given.is_empty() {
                continue;
            }
            edit.record.status.keep_only(|name| !given.contains_key(name));
            edit.save(store).await?;
            let repaired = Box::pin(repair_locked(cluster, &id)).await;
            drop(conclude_repair(cluster, &id, repaired).await?);
        }
        Ok(())
    }

    /// Ends the record under the name from which `taker` was renamed, once that has all it held.
    pub async fn end_old_name(&self, store: &Store, taker: &Record) -> Result<Outcome> {
        let names = lock(&self.0).clone();
        for name in names {
            let mut edit = RecordEdit::open(store, &Tenant::KIND.named(&name)).await?;
            if edit.stored().is_none() || !edit.record.is_renamed_to(taker.name(), &taker.status) {
                continue;
            }
            let inventory = named_after_it(&edit.record);
            edit.record.status.keep_only(|_| false);
            edit.record.status.inventory = inventory;
            reservations::note_end(store, edit.record.id());
            or_refuse!(Box::pin(destroy_locked(store, edit, &PrivateState::empty(name))).await?);
        }
        Ok(Ok(()))
    }
}

/// Notes on the record of the tenant `old` that it is now called `new`. Returns that record, if there is one.
pub(super) async fn begin_rename(
    store: &Store,
    old: &TenantName,
    new: &TenantName,
) -> Result<Outcome<Option<Record>>> {
    let mut edit = RecordEdit::open(store, &Tenant::KIND.named(old)).await?;
    if edit.stored().is_none() {
        return Ok(Ok(None));
    }
    or_refuse!(edit.record.ensure_writable());
    if edit.record.status.renamed_to.as_ref() != Some(new) {
        or_refuse!(check_renamable(store, &edit.record, new).await?);
        edit.record.status.renamed_to = Some(new.clone());
        edit.save(store).await?;
    }
    Ok(Ok(Some(edit.record)))
}

/// Refuses to call the tenant of `record` by a `new` name while something else of it is under way.
pub(super) async fn check_renamable(
    store: &Store,
    record: &Record,
    new: &TenantName,
) -> Result<Outcome> {
    if record.status.renamed_to.as_ref() == Some(new) {
        return Ok(Ok(()));
    }
    let cause = if let Some(other) = unfinished_rename(store, record).await? {
        format!("is half renamed to {}; apply that name, or {}, first", other.name(), record.name())
    } else if record.status.phase.is_being_destroyed() {
        "is being destroyed, and cannot be renamed".to_owned()
    } else {
        return Ok(Ok(()));
    };
    Ok(Err(Refusal::inapplicable(record.id(), cause).into()))
}

/// The record that an unfinished rename of the tenant of `record` has made. It may hold some namespaces.
pub(super) async fn unfinished_rename(store: &Store, record: &Record) -> Result<Option<Record>> {
    let Some(name) = &record.status.renamed_to else { return Ok(None) };
    let new = store.fresh().get(&Tenant::KIND.named(name)).await?.map(Record::salvage);
    Ok(new.filter(|it| it.is_renamed_to(record.name(), &record.status)))
}
