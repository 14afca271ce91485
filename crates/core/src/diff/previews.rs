//! *Previews*: the namespaces that owners make, and that they or a `ttl` may delete again.

use std::collections::BTreeSet;

use super::namespace_deletion::{Fate, Removals};
use super::{Action, ChangeSet, Observation, Reason, Stage, Step, revocation};
use crate::boundary::AllowedSubjects;
use crate::keys;
use crate::model::Deletion;
use crate::model::layout::{Origin, SELF_SERVICE};
use crate::object::{Kind, Object};
use crate::ownership::self_service::{asks_to_be_a_preview, is_made_by_owner, is_new};
use crate::ownership::unrecorded;
use crate::rbac::binding;
use crate::record::{Purge, Status};
use crate::resolve::ResolvedTenant;
use crate::template::is_kept_in_sync;
use crate::time::Deadline;
use crate::warning::Warning;

const RENEWAL: &str = "renew-preview";

/// Whether an owner has made `namespace`, and its tenant neither lists it nor has let go of it.
pub fn is_preview(namespace: &Object) -> bool {
    is_made_by_owner(namespace)
        && namespace.label(keys::KIND) == Some(SELF_SERVICE)
        && namespace.label(keys::RELEASED).is_none()
}

/// The time at which `namespace` ends, if it is a preview that has one and is not going already.
/// A cordon puts that off, because whoever freezes a namespace wants it to stay as it is.
pub fn deadline_of(namespace: &Object) -> Option<Deadline> {
    let stays = namespace.is_terminating() || namespace.label(keys::CORDONED).is_some();
    Deadline::from_annotation(namespace).filter(|_| is_preview(namespace) && !stays)
}

/// The RoleBinding by which an owner asks for a new `ttl` for the preview `namespace`. It names nobody.
///
/// An owner cannot write the Namespace. A RoleBinding takes no further right: owners can create one, and
/// reconcile watches them all.
pub fn renewal(namespace: &str) -> Object {
    binding(Kind::ROLE_BINDING.within(namespace, RENEWAL), "view", &BTreeSet::new())
}

pub fn is_renewal(object: &Object) -> bool {
    object.id.kind == Kind::ROLE_BINDING
        && object.id.name == RENEWAL
        && object.subjects().next().is_none()
}

/// Deletes each [`renewal`], once its namespace has the new deadline.
pub(super) fn finish_renewals(observed: &Observation) -> Step {
    let requests = observed.objects.values().filter(|it| is_renewal(it));
    Step::new(Stage::Limits, requests.map(|it| Action::Delete(it.clone()).because(Reason::Renewal)))
}

/// A warning if `namespace` is a preview whose deadline someone has edited into what is no time.
pub fn unreadable_deadline(namespace: &Object) -> Option<Warning> {
    let cause = namespace.annotation(keys::EXPIRES)?.parse::<Deadline>().err()?;
    let detail = format!("In its annotation {}, {cause}.", keys::EXPIRES);
    is_preview(namespace).then(|| Warning::new(format!("{} never expires", namespace.id), detail))
}

/// The `desired` namespace with the proof that an owner made it, and with its deadline. It gets
/// both when it is first set up, if it asks for that, and keeps them from then on, so no later edit
/// of a record can add either. A [`renewal`] only moves the deadline further away.
pub(super) fn marked(
    desired: Object,
    tenant: &ResolvedTenant<'_>,
    Observation { ownership, objects, .. }: &Observation,
) -> Object {
    let name = &*desired.id.name.clone();
    let is_self_service =
        tenant.namespaces.get(name).is_some_and(|it| it.origin == Origin::SelfService);
    let Some(live) = ownership.live(name).filter(|_| is_self_service) else { return desired };
    // The label stays, so that the manifest which has it can be applied again.
    let is_asked_for = asks_to_be_a_preview(live);
    let desired = if is_asked_for { desired.with_label(keys::PREVIEW, "true") } else { desired };
    let ttl = tenant.previews.ttl;
    let deadline = if is_asked_for && is_new(live, tenant.time) {
        ttl.map(|ttl| ttl.ends(tenant.time).to_string())
    } else if is_made_by_owner(live) {
        let request = objects.get(&renewal(name).id).filter(|it| is_renewal(it));
        let asked_at = request.and_then(Object::created);
        let renewed = ttl.zip(asked_at).map(|(ttl, time)| ttl.ends(time));
        match renewed.filter(|new| Deadline::from_annotation(live).is_some_and(|old| old < *new)) {
            Some(renewed) => Some(renewed.to_string()),
            None => ttl.and(live.annotation(keys::EXPIRES)).map(String::from),
        }
    } else {
        return desired;
    };
    let marked = desired.with_annotation(keys::MADE_BY_OWNER, live.uid());
    deadline.into_iter().fold(marked, |it, deadline| it.with_annotation(keys::EXPIRES, &deadline))
}

/// The changes that give one expired `namespace` of `tenant` its `fate`. `bindings` are the
/// RoleBindings in that namespace.
pub fn expire(
    tenant: &str,
    status: &Status,
    platform: &Deletion,
    (namespace, fate): (&Object, Fate),
    bindings: &[Object],
) -> ChangeSet {
    let name = namespace.id.name.as_str();
    let mut changes = ChangeSet {
        status_before: status.clone(),
        status_after: status.clone(),
        ..ChangeSet::default()
    };
    let mut staying = status.namespaces.clone();
    staying.remove(name);
    let members = unrecorded::noted_members(tenant, [namespace]);
    // While it waits for approval its templates still apply, and would make theirs again.
    let bindings: Vec<_> = bindings.iter().filter(|it| !is_kept_in_sync(it)).cloned().collect();
    let allowed = AllowedSubjects::noted_on([namespace]);
    changes.push(Step::new(
        Stage::Revoke,
        revocation::from_leaving(&bindings, &members, &staying, &allowed),
    ));

    let ignored = platform.ignore.clone();
    let Fate::Purge(condition) = fate else {
        Removals { fates: vec![(namespace.clone(), fate)], ignored }.add_to(tenant, &mut changes);
        if let Some(held) = changes.status_after.namespaces.get_mut(name) {
            held.expired = true;
        }
        return changes;
    };
    if condition == Purge::OnlyIfEmpty {
        let check = Action::RequireEmpty { namespace: namespace.clone(), ignored };
        changes.push_actions(Stage::Removal, [check]);
    }
    // The deletion is not waited for, because that would hold the tenant's lock for as long as a
    // finalizer likes.
    changes.push_actions(Stage::Removal, [Action::Delete(namespace.clone())]);
    changes.status_after.forget(name);
    changes
}
