//! Finds a tenant's objects by their marks, for when its record has lost the list of them.
//!
//! That takes a LIST of every kind, so an apply does it only when it sees signs of such a loss.

use futures::future::join_all;
use tenancy_core::kinds::is_rendered;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::ownership::{NamespaceOwnership, released};
use tenancy_core::record::Status;
use tenancy_core::template::is_kept_in_sync;
use tenancy_core::{keys, words};

use super::ownership;
use crate::client::{Query, Served};
use crate::error::Result;
use crate::store::{Store, shared_records};

/// Adds to `status` the objects that templates keep in sync for `tenant`, and its own ClusterRoles.
pub async fn recover(store: &Store, tenant: &str, status: &mut Status) -> Result<()> {
    let objects =
        marked(store, tenant, |served| Some(Query::all(&served.kind).of_tenant(tenant))).await?;
    // What is in a namespace that the tenant has let go of keeps its marks, and is no longer the
    // tenant's to prune. Neither is a copy that someone has made elsewhere.
    let held = ownership::held(&store.fresh(), tenant, status).await?;
    let config = shared_records::config(&store.fresh()).await?.unwrap_or_default();
    let is_in_reach = |name: &str| {
        held.iter().any(|namespace| namespace.id.name == name)
            || config.templates.target_namespaces.contains(name)
    };
    let project = Kind::APP_PROJECT.within(config.argocd.namespace(), tenant);
    let is_own = |id: &ObjectId| *id == project || id.namespace.as_deref().is_none_or(is_in_reach);
    status.inventory.extend(objects.into_iter().filter(is_own));
    Ok(())
}

/// Adds to `ownership` what templates had made in the released namespaces that `tenant` takes, where
/// that could not be noted on the namespace.
pub async fn inherit(
    store: &Store,
    tenant: &str,
    ownership: &mut NamespaceOwnership,
) -> Result<()> {
    let unlisted =
        ownership.live_held().filter(|namespace| released::has_unlisted_inventory(namespace));
    for name in unlisted.map(|namespace| namespace.id.name.clone()).collect::<Vec<_>>() {
        let query = |served: &Served| {
            served
                .namespaced
                .then(|| Query::all(&served.kind).within(&name).labelled(keys::TEMPLATE))
        };
        ownership.inventory.extend(marked(store, tenant, query).await?);
    }
    Ok(())
}

/// The provider's objects among what `query` finds of each kind. It warns of what it cannot list.
async fn marked(
    store: &Store,
    tenant: &str,
    query: impl Fn(&Served) -> Option<Query>,
) -> Result<Vec<ObjectId>> {
    let client = &store.client;
    let mut failures = Vec::new();
    let groups = client.all_kinds().await?.into_iter();
    let kinds = groups.filter_map(|(_, kinds)| kinds.map_err(|error| failures.push(error)).ok());
    let queries: Vec<_> = Served::stored(kinds.flatten())
        .iter()
        .filter_map(query)
        .map(Query::metadata_only)
        .collect();
    let lists = join_all(queries.iter().map(|query| client.list(query))).await.into_iter();
    let lists = lists.filter_map(|objects| objects.map_err(|error| failures.push(error)).ok());
    let is_own = |object: &Object| {
        is_kept_in_sync(object)
            || (object.id.namespace.is_none()
                && object.id.kind != Kind::NAMESPACE
                && is_rendered(object))
    };
    let found = lists.flatten().filter(is_own).map(|object| object.id).collect();

    // Another try may get past anything else, and the record must not be written before that.
    if let Some(error) = failures.iter().find(|it| !it.is_of_an_add_on() && !it.is_forbidden()) {
        return Err(error.clone());
    }
    if !failures.is_empty() {
        store.warnings.add(
            format!("Tenant {tenant}: some of its objects may not be tracked"),
            format!(
                "Its record did not list them all, so they were looked up by their labels. Objects \
                 of these kinds stay when no template wants them any more: {}",
                words::list(failures)
            ),
        );
    }
    Ok(found)
}
