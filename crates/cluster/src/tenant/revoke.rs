//! Takes access away before the rest of an apply, so that no failure or delay there holds it up.

use std::collections::BTreeSet;

use futures::future::join_all;
use tenancy_core::diff::{self, ChangeSet, Observation, Operation};
use tenancy_core::model::Member;
use tenancy_core::object::{Kind, Object};
use tenancy_core::render::render;
use tenancy_core::resolve::resolve;

use super::assess::AssessmentInput;
use super::execute::execute;
use super::observe;
use crate::client::Query;
use crate::error::Result;
use crate::store::{Reader, Store};

/// Takes those who were members `before` out of the bindings that they should not have `now`.
///
/// It needs no install, no lock and no record, and goes on after any failure. It reports none: the
/// apply that follows makes the same changes under the lock, and fails if one of them does.
pub async fn former_members(
    store: &Store,
    tenant: &str,
    before: &BTreeSet<Member>,
    now: &BTreeSet<Member>,
) {
    let reader = store.fresh();
    let namespaces = reader.labelled_namespaces(tenant).await.unwrap_or_default();
    let within = |namespace: &Object| Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
    let mut queries: Vec<_> = namespaces.iter().map(within).collect();
    queries.push(Query::all(&Kind::CLUSTER_ROLE_BINDING).of_tenant(tenant));
    let lists = join_all(queries.iter().map(|query| reader.list(query))).await;
    let bindings: Vec<_> = lists.into_iter().flatten().flatten().collect();
    if let Err(error) = execute(store, &diff::of_former_members(before, now, &bindings)).await {
        tracing::warn!("tenant {tenant}: not every former member is out yet: {error}");
    }
}

/// The revocations of the assessment of `input` that need neither templates nor discovery.
///
/// There are none if nothing slow or fallible would come before them anyway. A namespace that may be
/// purged only when empty is left out, because its members may yet have to empty it.
pub async fn ahead_of_templates(
    reader: Reader<'_>,
    input: &AssessmentInput<'_>,
) -> Result<ChangeSet> {
    let AssessmentInput { tenant, shared, record, ownership, operation } = input;
    let is_needed = match operation {
        Operation::Create => false,
        Operation::Update(_) => true,
        Operation::Repair => !shared.templates.is_empty() || !ownership.refusals.is_empty(),
    };
    if !is_needed {
        return Ok(ChangeSet::default());
    }
    let kept = ownership.held_and_restored();
    let tenant = resolve(tenant, shared, &kept);
    let desired = render(&tenant).confined_to(&kept);
    let removals = operation.removals(&tenant, ownership).unconditional();
    let (objects, leaving_bindings) = tokio::try_join!(
        observe::bindings(reader, &desired, ownership),
        observe::leaving_bindings(reader, &removals)
    )?;
    let ownership = ownership.clone();
    let observed = Observation { ownership, objects, leaving_bindings, ..Observation::default() };
    Ok(diff::revocations(&tenant, &desired, &record.status, &observed))
}
