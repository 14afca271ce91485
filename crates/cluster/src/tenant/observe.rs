//! Reads the live objects that a tenant's diff needs.

use std::collections::BTreeSet;

use tenancy_core::diff::namespace_deletion::Removals;
use tenancy_core::diff::{self, Objects, foreign};
use tenancy_core::kinds::{ManagedKind, Selection};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::render::Desired;
use tenancy_core::resolve::ResolvedTenant;
use tenancy_core::{argocd, keys, pool};

use crate::client::Query;
use crate::error::Result;
use crate::store::{Mode, Reader};
use crate::tasks::all;

/// The objects of the managed kinds in the tenant's namespaces, and its own ClusterRoles.
pub async fn managed_objects(
    reader: Reader<'_>,
    desired: &Desired,
    ownership: &NamespaceOwnership,
) -> Result<Objects> {
    let existing: Vec<_> = ownership.live_held().map(|it| it.id.name.as_str()).collect();
    let mut objects = by_id(in_namespaces(reader, &existing).await?);

    // Shares that are read one by one while reconcile moves them could add up to more than the
    // pool.
    let pooled = desired.limits.iter().find(|object| pool::is_pooled(object));
    if let Some(tenant) = pooled.and_then(|quota| quota.label(keys::TENANT))
        && !reader.reads_at_once()
    {
        let quotas = reader.list(&Query::all(&Kind::RESOURCE_QUOTA).of_tenant(tenant)).await?;
        objects.extend(by_id(quotas).into_iter().filter(|(id, _)| ownership.is_inside(id)));
    }

    // Someone may have taken the label off an object, and then a LIST by label has missed it.
    let in_existing =
        desired.limits.iter().map(|it| &it.id).filter(|id| !ownership.is_in_new_namespace(id));
    let mut by_name: BTreeSet<_> = in_existing.filter(|id| is_listed_by_label(&id.kind)).collect();
    // A new tenant has no ClusterRoles yet. If one is there all the same, its creation finds out.
    let is_new = existing.is_empty() && ownership.inventory.is_empty();
    if !is_new || reader.mode == Mode::Refresh {
        let recorded = ownership
            .inventory
            .iter()
            .filter(|id| id.namespace.is_none() && keys::is_own_name(&id.name));
        by_name.extend(diff::cluster_scoped(desired).chain(recorded));
    }
    by_name.retain(|id| !objects.contains_key(id));
    objects.extend(by_id(get_each(reader, by_name.into_iter().collect()).await?));
    Ok(objects)
}

/// The tenant's bindings outside its own namespaces.
pub async fn bindings_elsewhere(
    reader: Reader<'_>,
    desired: &Desired,
    ownership: &NamespaceOwnership,
) -> Result<Objects> {
    let is_outside = |id: &&ObjectId| {
        id.kind.is_binding() && !ownership.is_leaving(id) && !ownership.is_inside(id)
    };
    let outside: BTreeSet<_> =
        diff::cluster_scoped(desired).chain(&ownership.inventory).filter(is_outside).collect();
    get_each(reader, outside.into_iter().collect()).await.map(by_id)
}

/// The RoleBindings in the namespaces that a tenant still holds, if it has released one that `tenant`
/// is about to take.
pub async fn former_tenants_bindings(
    reader: Reader<'_>,
    tenant: &str,
    ownership: &NamespaceOwnership,
) -> Result<Vec<Object>> {
    let former: BTreeSet<_> = ownership.taken_over(tenant).map(|(_, former)| former).collect();
    let namespaces = all(former.into_iter().map(|name| reader.labelled_namespaces(name))).await?;
    let kept = namespaces.iter().flatten().filter(|it| it.label(keys::RELEASED).is_none());
    let query = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    list_each(reader, &kept.map(query).collect::<Vec<_>>()).await
}

/// The AppProjects in `inventory` that may be the one which the provider has made for `tenant`.
pub async fn projects(
    reader: Reader<'_>,
    tenant: &str,
    inventory: &BTreeSet<ObjectId>,
) -> Result<Vec<Object>> {
    let reads: Vec<_> = argocd::recorded(tenant, inventory).map(|id| reader.get_any(id)).collect();
    Ok(all(reads).await?.into_iter().flatten().collect())
}

/// The objects of the managed kinds in `namespaces`.
pub async fn in_namespaces(reader: Reader<'_>, namespaces: &[&str]) -> Result<Vec<Object>> {
    let mut queries = Vec::new();
    for ManagedKind { kind, selection, .. } in ManagedKind::namespaced() {
        let query = match selection {
            Selection::All => Query::all(kind),
            Selection::Labelled => Query::all(kind).labelled(keys::TENANT),
        };
        queries.extend(namespaces.iter().map(|name| query.clone().within(name)));
    }
    list_each(reader, &queries).await
}

/// The RoleBindings in the namespaces that leave.
pub async fn leaving_bindings(reader: Reader<'_>, removals: &Removals) -> Result<Vec<Object>> {
    let query = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    let queries: Vec<_> = removals.to_revoke().map(query).collect();
    list_each(reader, &queries).await
}

/// The namespaces that other people's NetworkPolicies among `objects` may admit.
pub async fn peer_namespaces(
    reader: Reader<'_>,
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    ownership: &NamespaceOwnership,
) -> Result<Vec<Object>> {
    let selectors = foreign::selectors_to_observe(tenant, objects, ownership);
    let by_name: Option<BTreeSet<_>> = (selectors.iter())
        .map(|selector| {
            Some(Kind::NAMESPACE.named(selector.match_labels.get(keys::NAMESPACE_NAME)?))
        })
        .collect();
    match by_name {
        Some(ids) => get_each(reader, ids.iter().collect()).await,
        None => {
            reader.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT).metadata_only()).await
        }
    }
}

/// Those of `ids` that exist.
pub async fn get_each(reader: Reader<'_>, ids: Vec<&ObjectId>) -> Result<Vec<Object>> {
    Ok(all(ids.into_iter().map(|id| reader.get(id))).await?.into_iter().flatten().collect())
}

async fn list_each(reader: Reader<'_>, queries: &[Query]) -> Result<Vec<Object>> {
    Ok(all(queries.iter().map(|query| reader.list(query))).await?.into_iter().flatten().collect())
}

fn is_listed_by_label(kind: &Kind) -> bool {
    ManagedKind::of(kind).is_some_and(|managed| managed.selection == Selection::Labelled)
}

fn by_id(objects: Vec<Object>) -> Objects {
    objects.into_iter().map(|object| (object.id.clone(), object)).collect()
}
