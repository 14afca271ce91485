//! The changes that end a tenant, and those that follow the verdict on a queued purge.

use std::collections::BTreeSet;

use super::namespace_deletion::{Fate, Removals};
use super::{Action, Change, ChangeSet, Contents, Extent, Reason, Stage, Step, revocation};
use crate::argocd;
use crate::boundary::AllowedSubjects;
use crate::kinds::is_rendered;
use crate::model::{Deletion, Tenant};
use crate::object::{Object, ObjectId};
use crate::ownership::unrecorded;
use crate::private_state::PrivateState;
use crate::record::{HeldNamespaces, Phase, Purge, Record, Status};
use crate::template::holds_data;

/// What has been read from the cluster for a destroy.
#[derive(Clone, Debug, Default)]
pub struct DestroyObservation {
    /// The RoleBindings in the namespaces that [`Removals::to_revoke`] gives.
    pub bindings: Vec<Object>,
    /// What is in the namespaces that [`Removals::to_find_empty`] gives.
    pub contents: Contents,
    /// The live objects that [`Status::own_cluster_roles`] names.
    pub cluster_roles: Vec<Object>,
    /// The live objects that [`argocd::recorded`] names.
    pub projects: Vec<Object>,
}

/// Takes all access away, and then releases, purges or queues the namespaces as `removals` has it.
/// `status` has only the namespaces that exist and are the tenant's.
pub fn destroy(
    private_state: &PrivateState,
    status: &Status,
    removals: &Removals,
    observed: &DestroyObservation,
) -> ChangeSet {
    let tenant = private_state.tenant.as_str();
    let mut changes = starting_from(status, removals, &observed.contents);
    let members = &status.members | &unrecorded::noted_members(tenant, removals.to_revoke());
    let allowed = AllowedSubjects::noted_on(removals.to_revoke());
    let inside =
        revocation::from_leaving(&observed.bindings, &members, &HeldNamespaces::new(), &allowed);
    let projects = observed.projects.iter().filter(|it| argocd::is_project_of(it, tenant));
    let cluster_roles = (observed.cluster_roles.iter().filter(|object| is_rendered(object)))
        .chain(projects)
        .map(|object| Action::Revoke(object.clone()).because(Reason::Unwanted));
    let outside = delete_outside(tenant, status, |id| id.kind.is_binding());
    changes.push(Step::new(Stage::Revoke, inside.into_iter().chain(cluster_roles).chain(outside)));

    removals.add_to(tenant, &mut changes);
    if private_state.purge_on_delete && !changes.leaves_a_queue() {
        let should_delete = |id: &ObjectId| !id.kind.is_binding() && !holds_data(&id.kind);
        changes.push(Step::new(Stage::Removal, delete_outside(tenant, status, should_delete)));
    }
    changes
}

/// What the platform's approval does to the live `queued` namespaces of `record`. If any of them
/// has to be empty, all must be, so that the approval succeeds or fails as a whole.
pub fn approved(record: &Record, queued: &[Object], platform: &Deletion) -> Removals {
    let is_conditional =
        record.status.queued().any(|(_, condition)| condition == Purge::OnlyIfEmpty);
    let condition =
        if platform.only_if_empty || is_conditional { Purge::OnlyIfEmpty } else { Purge::Always };
    let fates = queued.iter().map(|namespace| (namespace.clone(), Fate::Purge(condition)));
    Removals { fates: fates.collect(), ignored: platform.ignore.clone() }
}

/// Purges the namespaces that were [`approved`]. If the tenant's destroy has queued them, what its
/// templates made elsewhere goes too.
pub fn approve(record: &Record, removals: &Removals, contents: &Contents) -> ChangeSet {
    let status = &record.status;
    let mut changes = starting_from(status, removals, contents);
    removals.add_to(record.name(), &mut changes);
    status.queued().for_each(|(name, _)| changes.status_after.forget(name));
    if status.phase == Phase::Queued {
        let is_purged = !queued_by_destroy(record).is_empty();
        let should_delete =
            |id: &ObjectId| id.kind.is_binding() || (is_purged && !holds_data(&id.kind));
        changes
            .push(Step::new(Stage::Removal, delete_outside(record.name(), status, should_delete)));
    }
    changes
}

/// Releases those of the live `queued` namespaces that an update had removed from the tenant. Those
/// that its destroy has queued stay in the status, because the tenant comes back with them.
pub fn reject(record: &Record, queued: &[Object]) -> ChangeSet {
    let returning = queued_by_destroy(record);
    let removed = queued.iter().filter(|namespace| !returning.contains(namespace.id.name.as_str()));
    let removals = Removals::default().releasing(&removed.cloned().collect::<Vec<_>>());
    let mut changes = starting_from(&record.status, &removals, &Contents::new());
    removals.add_to(record.name(), &mut changes);
    for (name, _) in record.status.queued().filter(|(name, _)| !returning.contains(name.as_str())) {
        changes.status_after.forget(name);
    }
    changes
}

/// The namespaces that the tenant's destroy has queued, as against an earlier update.
fn queued_by_destroy(record: &Record) -> BTreeSet<&str> {
    if record.status.phase != Phase::Queued {
        return BTreeSet::new();
    }
    let layout =
        record.spec::<Tenant>().ok().map(|tenant| tenant.layout_with(&record.status.namespaces));
    let queued = record.status.queued().map(|(name, _)| name.as_str());
    queued
        .filter(|name| layout.as_ref().is_none_or(|layout| layout.0.contains_key(*name)))
        .collect()
}

/// No changes yet. They are all refused if a namespace that must be empty is not.
fn starting_from(status: &Status, removals: &Removals, contents: &Contents) -> ChangeSet {
    let not_empty = removals.check_empty(contents, status).err();
    ChangeSet {
        extent: if not_empty.is_some() { Extent::Nothing } else { Extent::Everything },
        namespace_refusals: not_empty.into_iter().flatten().collect(),
        status_before: status.clone(),
        status_after: status.clone(),
        ..ChangeSet::default()
    }
}

/// Deletes what `should_delete` picks among the objects that templates made outside the tenant's
/// namespaces.
fn delete_outside(
    tenant: &str,
    status: &Status,
    should_delete: impl Fn(&ObjectId) -> bool,
) -> Vec<Change> {
    let own: BTreeSet<_> = status.own_cluster_roles().collect();
    let is_outside = |id: &ObjectId| {
        id.namespace.as_deref().is_none_or(|name| !status.namespaces.contains_key(name))
    };
    let ids = status
        .inventory
        .iter()
        .filter(|id| is_outside(id) && !own.contains(id) && should_delete(id));
    let deletion = |id: &ObjectId| {
        Action::DeleteTemplated { id: id.clone(), tenant: tenant.to_owned() }
            .because(Reason::Unwanted)
    };
    ids.map(deletion).collect()
}
