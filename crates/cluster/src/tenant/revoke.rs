//! Takes access away before the rest of an apply, so that no failure or delay there holds it up.

use std::collections::BTreeMap;

use futures::future::join_all;
use tenancy_core::boundary::AllowedSubjects;
use tenancy_core::diff::{self, Action, ChangeSet, Departures, Observation, Operation};
use tenancy_core::drift::Drift;
use tenancy_core::keys;
use tenancy_core::model::Tenant;
use tenancy_core::object::{Kind, Object};
use tenancy_core::render::render;
use tenancy_core::resolve::resolve;
use tenancy_core::time::Timestamp;

use super::assess::AssessmentInput;
use super::execute::execute;
use super::observe;
use crate::client::Query;
use crate::error::Result;
use crate::store::{Reader, Store};

/// Takes away the access of the `departures` from the `prior` tenant.
///
/// It needs no install, no lock and no record, and goes on after any failure. It reports none: the
/// apply that follows makes the same changes under the lock, and fails if one of them does.
pub async fn departures(store: &Store, prior: &Tenant, departures: &Departures) {
    let tenant = prior.name.as_str();
    if departures.is_empty() {
        return;
    }
    let reader = store.fresh();
    let namespaces = reader.labelled_namespaces(tenant).await.unwrap_or_default();
    let within = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    let mut queries: Vec<_> = namespaces.iter().map(within).collect();
    queries.push(Query::all(&Kind::CLUSTER_ROLE_BINDING).of_tenant(tenant));
    let lists = join_all(queries.iter().map(|query| reader.list(query))).await;
    let bindings: Vec<_> = lists.into_iter().flatten().flatten().collect();
    let changes = departures.revocations(bindings, &AllowedSubjects::noted_on(&namespaces));
    let in_argocd = async {
        if prior.argocd.is_none() {
            return Ok(());
        }
        let projects = reader.list(&Query::all(&Kind::APP_PROJECT).of_tenant(tenant)).await?;
        execute(store, &departures.from_projects(tenant, &projects)).await.map(drop)
    };
    let (of_bindings, of_projects) = tokio::join!(execute(store, &changes), in_argocd);
    if let Err(error) = of_bindings.and(of_projects) {
        tracing::warn!("tenant {tenant}: some access is not revoked yet: {error}");
    }
}

/// Deletes the RoleBindings of any tenant that have expired, and gives those as each tenant's
/// drift.
pub(crate) async fn expired_bindings(store: &Store) -> Result<BTreeMap<String, Drift>> {
    let query = Query::all(&Kind::ROLE_BINDING).labelled(keys::BINDING);
    let mut bindings = store.client.list(&query).await?;
    // One that a finalizer keeps has been emptied already.
    bindings.retain(|binding| !binding.is_terminating() || !binding["subjects"].is_null());
    let changes = diff::expirations(&bindings, Timestamp::now());
    // A revocation can fail, but is never refused.
    let _ = execute(store, &changes).await?;
    let mut by_tenant = BTreeMap::<_, Drift>::new();
    for change in changes.changes() {
        if let Action::Revoke(binding) = &change.action {
            let tenant = binding.label(keys::TENANT).unwrap_or_default();
            by_tenant.entry(tenant.to_owned()).or_default().add_change(change);
        }
    }
    Ok(by_tenant)
}

/// The revocations of the assessment of `input` that need neither templates nor discovery.
///
/// A namespace that may be purged only when empty is left out, because its members may yet have to
/// empty it. So is one that the tenant has yet to take, because it may be refused that one.
pub async fn ahead_of_templates(
    reader: Reader<'_>,
    input: &AssessmentInput<'_>,
) -> Result<ChangeSet> {
    let AssessmentInput { tenant, shared, record, ownership, operation } = input;
    if matches!(operation, Operation::Create) {
        return Ok(ChangeSet::default());
    }
    let mut kept = ownership.held_and_restored();
    let tenant = resolve(tenant, shared, &kept, Timestamp::now());
    kept.retain(|_, held| held.uid.is_some());
    let desired = render(&tenant).confined_to(&kept);
    let removals = operation.removals(&tenant, ownership).unconditional();
    let (mut objects, leaving_bindings) = tokio::try_join!(
        observe::bindings(reader, &desired, ownership, &kept),
        observe::leaving_bindings(reader, &removals)
    )?;
    // A project that cannot be read must not keep the bindings in place. The assessment fails on it.
    let projects = observe::projects(reader, &tenant.name, &ownership.inventory).await;
    objects.extend(projects.into_iter().flatten().map(|it| (it.id.clone(), it)));
    let ownership = ownership.clone();
    let observed = Observation { ownership, objects, leaving_bindings, ..Observation::default() };
    Ok(diff::revocations(&tenant, &desired, &record.status, &observed))
}
