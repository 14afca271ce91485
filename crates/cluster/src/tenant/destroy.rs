//! Ends a tenant: its access first, then its namespaces, and its record last.

use serde_json::Value;
use tenancy_core::diff::destroy::{self, DestroyObservation};
use tenancy_core::diff::namespace_deletion::{DeletionPolicy, Removals};
use tenancy_core::model::Tenant;
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::Phase;
use tenancy_core::refusal::Outcome;
use tenancy_core::render;
use tenancy_core::resolve::ClusterAccess;

use super::execute::execute;
use super::{observe, ownership};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::inspect::contents;
use crate::or_refuse;
use crate::store::{RecordEdit, Store, install, retired, shared_records};

/// Releases the tenant's namespaces, or purges those that `private_state` lists if it says to.
///
/// `tenant` and its `document` are what the state says of it, for the case that its record is
/// missing.
pub async fn destroy(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
    private_state: &PrivateState,
) -> Result<Outcome> {
    let store = &cluster.store;
    or_refuse!(private_state.check_unprotected());
    or_refuse!(install::ensure(store).await?);
    let id = private_state.record_id();
    let attempt = async || {
        let mut edit = RecordEdit::open(store, &id).await?;
        if edit.stored().is_none() {
            edit.record.set_document::<Tenant>(document);
        }
        let status = &mut edit.record.status;
        private_state.restore(status);
        status.members.extend(tenant.members());
        let cluster_roles = render::cluster_access(&ClusterAccess::of(tenant, &status.namespaces));
        status.inventory.extend(cluster_roles.into_iter().map(|it| it.id));
        destroy_locked(store, edit, private_state).await
    };
    or_refuse!(store.retry_locked(&id, attempt).await?);
    retired::delete_unused(store).await.map(Ok)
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
    let (held, strays, config) = tokio::try_join!(
        ownership::held(reader, &private_state.tenant, status),
        ownership::strays(reader, &private_state.tenant, status),
        shared_records::config(reader)
    )?;
    status.namespaces.retain(|name, _| held.iter().any(|namespace| namespace.id.name == **name));
    let policy = DeletionPolicy::on_destroy(private_state, &or_refuse!(config).deletion);
    let removals = Removals::decide(policy, &held, &status.namespaces).releasing(&strays);
    let contents = contents::of_each(&store.client, removals.to_find_empty().collect()).await?;
    or_refuse!(removals.check_empty(&contents, status));

    // Once the phase is Deleting, the apply of a quota or a template no longer repairs this tenant.
    status.phase = Phase::Deleting;
    edit.save(store).await?;

    // Bindings are read last, so that a member has as little time as possible to make another.
    let status = &edit.record.status;
    let (bindings, cluster_roles) = tokio::try_join!(
        observe::leaving_bindings(reader, &removals),
        observe::get_each(reader, destroy::own_cluster_roles(status).collect())
    )?;
    let observed = DestroyObservation { bindings, contents, cluster_roles };
    let changes = destroy::destroy(private_state, status, &removals, &observed);
    edit.record.status.update_from(or_refuse!(execute(store, &changes).await?));
    if edit.record.status.queued().next().is_none() {
        return edit.delete(store).await.map(Ok);
    }
    edit.record.status.phase = Phase::Queued;
    edit.save(store).await.map(Ok)
}
