//! The changes that an owner makes with `tenancy namespace`, and their own credentials.

use std::collections::BTreeMap;

use serde_json::json;

use super::previews::{self, is_preview};
use super::{Action, ChangeSet, Stage};
use crate::boundary::Allowance;
use crate::k8s::ResourceQuota;
use crate::model::layout::SELF_SERVICE;
use crate::object::{Kind, Object};
use crate::refusal::{Outcome, Refusal};
use crate::warning::Warning;
use crate::{hibernation, keys, pool, words};

/// How far a namespace has come that exists under the name that an owner asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// An earlier namespace of that name has yet to go.
    Terminating,
    Requested,
    SetUp,
}

/// The namespace `name`, as an owner of `tenant` asks for it.
pub fn requested(tenant: &str, name: &str, labels: &BTreeMap<String, String>) -> Object {
    Object::new(Kind::NAMESPACE.named(name), json!({ "metadata": { "labels": labels } }))
        .with_label(keys::TENANT, tenant)
        .with_label(keys::PREVIEW, "true")
}

/// Creates the [`requested`] `namespace`.
pub fn create(namespace: Object) -> ChangeSet {
    ChangeSet::from_actions(Stage::Namespaces, [Action::RequestNamespace(namespace)])
}

/// Asks for a new `ttl` for the `live` namespace, if that has a deadline.
pub fn renew(live: &Object) -> Option<ChangeSet> {
    let request = Action::Create(previews::renewal(&live.id.name));
    previews::deadline_of(live).map(|_| ChangeSet::from_actions(Stage::Access, [request]))
}

/// Why no pod can start in `namespace` now, by its `quotas`.
pub fn obstacle(namespace: &str, quotas: &[Object]) -> Option<Warning> {
    if quotas.iter().any(|it| hibernation::is_quota(&it.id)) {
        return Some(Warning::new(
            format!("{namespace} is asleep"),
            "No pod starts until it wakes.",
        ));
    }
    let ResourceQuota { hard, used, .. } = quotas.iter().find(|it| pool::is_pooled(it))?.into();
    let full = hard.iter().filter(|(resource, hard)| used.get(*resource) >= Some(hard));
    let resources =
        Some(words::list(full.map(|(resource, _)| resource))).filter(|it| !it.is_empty())?;
    Some(Warning::new(
        format!("{namespace} has no room for more {resources}"),
        "Its workloads wait until the tenant's pool has some to lend.",
    ))
}

/// How far the `live` namespace has come. It is refused if an owner of `tenant` cannot have it.
pub fn progress(tenant: &str, live: &Object) -> Outcome<Progress> {
    let is_theirs = live.label(keys::TENANT) == Some(tenant);
    match live.label(keys::KIND) {
        _ if live.is_terminating() => Ok(Progress::Terminating),
        None if is_theirs => Ok(Progress::Requested),
        Some(SELF_SERVICE) if is_theirs => Ok(Progress::SetUp),
        _ => {
            let cause = format!(
                "exists, and is not a self-service namespace of tenant {tenant}; choose another \
                 name"
            );
            Err(Refusal::inapplicable(&live.id, cause).into())
        }
    }
}

/// Deletes the `live` namespace, if owners may. Admission checks that too, but would let an
/// administrator delete any namespace.
pub fn delete(live: &Object) -> Outcome<ChangeSet> {
    let refuse = |cause| Err(Refusal::inapplicable(&live.id, cause).into());
    if !is_preview(live) {
        return refuse(
            "is not a preview: its tenant lists it, or it lacks the proof that an owner made it. \
             Only the platform can remove it",
        );
    }
    if !Allowance::Deletion.is_noted_on(live) {
        return refuse(
            "is for the platform to delete: its tenant has no `owners_may_delete`, or the \
             platform's rules for deletion ask for approval or an empty namespace",
        );
    }
    if live.is_terminating() {
        return Ok(ChangeSet::default());
    }
    Ok(ChangeSet::from_actions(Stage::Removal, [Action::Delete(live.clone())]))
}
