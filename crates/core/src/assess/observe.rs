//! Reads the live objects that a tenant's diff needs.

use std::collections::BTreeSet;

use super::terminating;
use crate::admission::Leftovers;
use crate::admission::use_by;
use crate::diff::Observation;
use crate::diff::namespace_deletion::Removals;
use crate::diff::{self, Contents, Objects, foreign};
use crate::error::Result;
use crate::k8s::{ResourceQuota, has_finished};
use crate::kinds::{ManagedKind, PRICED, Selection};
use crate::object::{Kind, Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::pool::UncountedUse;
use crate::render::Desired;
use crate::resolve::ResolvedTenant;
use crate::source::Query;
use crate::source::{Mode, Source};
use crate::tasks::all;
use crate::{argocd, keys, pool};

/// The objects of the managed kinds in the tenant's namespaces, and its own ClusterRoles.
pub async fn managed_objects(
    source: &dyn Source,
    desired: &Desired,
    ownership: &NamespaceOwnership,
) -> Result<Objects> {
    let existing: Vec<_> = ownership.live_held().map(|it| it.id.name.as_str()).collect();
    let mut objects = by_id(in_namespaces(source, &existing).await?);

    // Shares that are read one by one while reconcile moves them could add up to more than the
    // pool.
    let pooled = desired.limits.iter().find(|object| pool::is_pooled(object));
    if let Some(tenant) = pooled.and_then(|quota| quota.label(keys::TENANT))
        && !source.reads_at_once()
    {
        let quotas = source.list(&Query::all(&Kind::RESOURCE_QUOTA).of_tenant(tenant)).await?;
        objects.extend(by_id(quotas).into_iter().filter(|(id, _)| ownership.is_inside(id)));
    }

    // Someone may have taken the label off an object, and then a LIST by label has missed it.
    let in_existing =
        desired.limits.iter().map(|it| &it.id).filter(|id| !ownership.is_in_new_namespace(id));
    let mut by_name: BTreeSet<_> = in_existing.filter(|id| is_listed_by_label(&id.kind)).collect();
    // A new tenant has no ClusterRoles yet. If one is there all the same, its creation finds out.
    let is_new = existing.is_empty() && ownership.inventory.is_empty();
    if !is_new || source.mode() == Mode::Refresh {
        let recorded = ownership
            .inventory
            .iter()
            .filter(|id| id.namespace.is_none() && keys::is_own_name(&id.name));
        by_name.extend(diff::cluster_scoped(desired).chain(recorded));
    }
    by_name.retain(|id| !objects.contains_key(id));
    objects.extend(by_id(get_each(source, by_name.into_iter().collect()).await?));
    Ok(objects)
}

/// The tenant's bindings outside its own namespaces.
pub async fn bindings_elsewhere(
    source: &dyn Source,
    desired: &Desired,
    ownership: &NamespaceOwnership,
) -> Result<Objects> {
    let is_outside = |id: &&ObjectId| {
        id.kind.is_binding() && !ownership.is_leaving(id) && !ownership.is_inside(id)
    };
    let outside: BTreeSet<_> =
        diff::cluster_scoped(desired).chain(&ownership.inventory).filter(is_outside).collect();
    get_each(source, outside.into_iter().collect()).await.map(by_id)
}

/// The RoleBindings in the namespaces that a tenant still holds, if it has released or hands over one that
/// `tenant` is about to take.
pub async fn former_tenants_bindings(
    source: &dyn Source,
    tenant: &str,
    ownership: &NamespaceOwnership,
) -> Result<Vec<Object>> {
    let former: BTreeSet<_> = ownership.taken_over(tenant).map(|(_, former)| former).collect();
    let namespaces = all(former.into_iter().map(|name| source.labelled_namespaces(name))).await?;
    let kept = (namespaces.iter().flatten()).filter(|it| {
        it.label(keys::RELEASED).is_none() && !ownership.held.contains_key(&*it.id.name)
    });
    let query = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    list_each(source, &kept.map(query).collect::<Vec<_>>()).await
}

/// The AppProjects in `inventory` that may be the one which the provider has made for `tenant`.
pub async fn projects(
    source: &dyn Source,
    tenant: &str,
    inventory: &BTreeSet<ObjectId>,
) -> Result<Vec<Object>> {
    let reads: Vec<_> = argocd::recorded(tenant, inventory).map(|id| source.get_any(id)).collect();
    Ok(all(reads).await?.into_iter().flatten().collect())
}

/// The objects of the managed kinds in `namespaces`.
pub async fn in_namespaces(source: &dyn Source, namespaces: &[&str]) -> Result<Vec<Object>> {
    let mut queries = Vec::new();
    for ManagedKind { kind, selection, .. } in ManagedKind::namespaced() {
        let query = match selection {
            Selection::All => Query::all(kind),
            Selection::Labelled => Query::all(kind).labelled(keys::TENANT),
        };
        queries.extend(namespaces.iter().map(|name| query.clone().within(name)));
    }
    list_each(source, &queries).await
}

/// The RoleBindings in the namespaces that leave.
pub async fn leaving_bindings(source: &dyn Source, removals: &Removals) -> Result<Vec<Object>> {
    let query = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    let queries: Vec<_> = removals.to_revoke().map(query).collect();
    list_each(source, &queries).await
}

/// The namespaces that other people's NetworkPolicies among `objects` may admit.
pub async fn peer_namespaces(
    source: &dyn Source,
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
        Some(ids) => get_each(source, ids.iter().collect()).await,
        None => {
            source.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT).metadata_only()).await
        }
    }
}

/// All that is in each of `namespaces`, for a first look at whether they are empty. It leaves out
/// one in which an add-on keeps some kind from being listed. Access is then revoked all the same,
/// and the look that comes just before the purge fails with the cause.
pub async fn contents(source: &dyn Source, namespaces: Vec<&Object>) -> Result<Contents> {
    let mut contents = Contents::new();
    for namespace in namespaces {
        let name = &namespace.id.name;
        match source.everything_in(name).await {
            Err(error) if error.is_of_an_add_on() => {}
            objects => drop(contents.insert(name.clone(), objects?)),
        }
    }
    Ok(contents)
}

/// The objects among `ids` that exist.
pub async fn get_each(source: &dyn Source, ids: Vec<&ObjectId>) -> Result<Vec<Object>> {
    Ok(all(ids.into_iter().map(|id| source.get(id))).await?.into_iter().flatten().collect())
}

async fn list_each(source: &dyn Source, queries: &[Query]) -> Result<Vec<Object>> {
    Ok(all(queries.iter().map(|query| source.list(query))).await?.into_iter().flatten().collect())
}

fn is_listed_by_label(kind: &Kind) -> bool {
    ManagedKind::find(kind).is_some_and(|managed| managed.selection == Selection::Labelled)
}

fn by_id(objects: Vec<Object>) -> Objects {
    objects.into_iter().map(|object| (object.id.clone(), object)).collect()
}

/// The pods, claims and Services in `namespace` that a quota would count.
pub(super) async fn counted_objects(source: &dyn Source, namespace: &str) -> Result<Vec<Object>> {
    let queries: Vec<_> = PRICED.iter().map(|it| Query::all(it).within(namespace)).collect();
    let mut objects = list_each(source, &queries).await?;
    objects.retain(|it| !has_finished(it));
    Ok(objects)
}

/// What the namespaces that `tenant` is losing still take of its pools.
pub async fn leftovers(
    source: &dyn Source,
    tenant: &str,
    desired: &Desired,
) -> Result<Vec<Leftovers>> {
    if !desired.limits.iter().any(pool::is_pooled) {
        return Ok(Vec::new());
    }
    match terminating::leftovers(source, tenant).await {
        // That must not keep a member from being removed.
        Err(error) if error.is_forbidden() => {
            let title =
                format!("Tenant {tenant}: its pool may lend what a deleted namespace still uses");
            source.warnings().add(title, error.to_string());
            Ok(Vec::new())
        }
        leftovers => leftovers,
    }
}

/// What is used in the namespaces that join a pool, or whose pool comes to count something else. A pool
/// leaves each namespace what it uses, and no quota can tell that yet.
pub async fn uncounted_use(
    source: &dyn Source,
    desired: &Desired,
    observed: &Observation,
) -> Result<UncountedUse> {
    let count = async |(name, quota): (&str, &Object)| {
        let wanted = ResourceQuota::from(quota);
        let live = observed.objects.get(&quota.id).map(ResourceQuota::from);
        let counted = live.filter(|it| it.scopes == wanted.scopes).unwrap_or_default().hard;
        if wanted.hard.keys().all(|it| counted.contains_key(it)) {
            return Ok(None);
        }
        let objects = match counted_objects(source, name).await {
            // That must not keep a member from being removed.
            Err(error) if error.is_forbidden() => {
                let title = format!("The share of {name} in its pool may be below its use");
                source.warnings().add(title, error.to_string());
                return Ok(None);
            }
            objects => objects?,
        };
        let mut used = use_by(quota, &objects);
        used.retain(|resource, _| !counted.contains_key(resource));
        Ok(Some((name.to_owned(), used)))
    };
    let existing = desired.limits.iter().filter(|it| pool::is_pooled(it)).filter_map(|quota| {
        let name = quota.id.namespace.as_deref()?;
        observed.ownership.live(name).and(Some((name, quota)))
    });
    Ok(all(existing.map(count).collect::<Vec<_>>()).await?.into_iter().flatten().collect())
}
