//! Deletes the namespaces whose `ttl` has run out. Only `tenancy reconcile` does that.

use std::collections::BTreeSet;

use tenancy_core::diff::namespace_deletion::{Fate, fate_of_preview};
use tenancy_core::diff::previews;
use tenancy_core::keys;
use tenancy_core::model::layout::SELF_SERVICE;
use tenancy_core::model::{Deletion, Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::time::Timestamp;

use super::repair::Repair;
use crate::client::Query;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, lock, shared_records};
use crate::tenant::{execute, rehearse_removal};

/// The tenants that have a preview whose deadline has passed.
pub async fn tenants_with_expired(store: &Store) -> Result<BTreeSet<String>> {
    let query = Query::all(&Kind::NAMESPACE).labelled(&format!("{}={SELF_SERVICE}", keys::KIND));
    let now = Timestamp::now();
    let mut namespaces = store.client.list(&query.metadata_only()).await?;
    namespaces
        .retain(|it| previews::deadline_of(it).is_some_and(|deadline| deadline.has_passed(now)));
    Ok(namespaces.iter().filter_map(|it| it.label(keys::TENANT)).map(String::from).collect())
}

/// Deletes the expired previews of `tenant`, or queues them for approval.
pub async fn expire(store: &Store, tenant: &str) -> Result<Repair> {
    let id = Tenant::KIND.named(tenant);
    let attempt = async || {
        let mut expired = Repair::default();
        let Some(record) = store.fresh().record(&id).await?.filter(|it| it.status.phase.is_live())
        else {
            return Ok(expired);
        };
        if let Err(refusals) = expire_locked(store, record, &mut expired).await? {
            expired.left.add_refusals(refusals.iter());
        }
        Ok(expired)
    };
    lock::hold(&store.client, &id, attempt).await
}

/// Ends the expired previews of `record`, and is refused if a record cannot be used.
/// A namespace that has to stay holds up no other.
async fn expire_locked(store: &Store, record: Record, expired: &mut Repair) -> Result<Outcome> {
    or_refuse!(record.ensure_writable());
    let tenant: Tenant = or_refuse!(record.spec());
    let namespaces = store.fresh().labelled_namespaces(&tenant.name).await?;
    let platform =
        or_refuse!(shared_records::deletion(&store.fresh(), &tenant.name, &namespaces).await?);
    let mut edit = RecordEdit::from_stored(record);
    for namespace in namespaces {
        let status = &edit.record.status;
        let Some(fate) = fate_of_preview(&tenant, status, &platform, &namespace, Timestamp::now())
        else {
            continue;
        };
        let query = Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
        let bindings = store.client.list(&query).await?;
        // The next repair moves its deadline.
        if bindings.iter().any(previews::is_renewal) {
            continue;
        }
        let outcome =
            if matches!(fate, Fate::Queue(_)) { "waits for approval" } else { "is deleted" };
        match end(store, &mut edit, &platform, (&namespace, fate), &bindings).await? {
            Ok(()) => {
                expired.done.push(format!("{} has reached its ttl, and {outcome}", namespace.id));
            }
            Err(refusals) => expired.left.add_refusals(refusals.iter()),
        }
    }
    Ok(Ok(()))
}

async fn end(
    store: &Store,
    edit: &mut RecordEdit,
    platform: &Deletion,
    (namespace, fate): (&Object, Fate),
    bindings: &[Object],
) -> Result<Outcome> {
    let (tenant, status) = (edit.record.name(), &edit.record.status);
    let changes = previews::expire(tenant, status, platform, (namespace, fate), bindings);
    // Access goes first. So find out beforehand whether the rest would fail, or each repair would
    // give the access back, and each retry would take it away again.
    or_refuse!(match rehearse_removal(store, &changes).await {
        Err(error) if error.is_forbidden() || error.is_rejection() || error.is_of_an_add_on() => {
            Err(Refusal::Rejected { id: namespace.id.clone(), cause: error.to_string() }.into())
        }
        result => result?,
    });
    edit.record.status.update_from(or_refuse!(execute(store, &changes).await?));
    edit.save(store).await.map(Ok)
}
