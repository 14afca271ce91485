//! What `tenancy clear` does to the things that no state looks after: a namespace that no record
//! holds, and the record of a tenant whose create or destroy never finished.

use super::{Action, ChangeSet, Stage, Step, revocation};
use crate::boundary::AllowedSubjects;
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::Deletion;
use crate::object::{Object, ObjectId, entries};
use crate::ownership::unrecorded;
use crate::private_state::PrivateState;
use crate::record::{HeldNamespaces, Phase, Record};
use crate::refusal::{Outcome, Refusal};

const NOT_RELEASED: &str = "is not a released namespace; `tenancy status` lists those";

/// The `live` namespace `id`, if it exists and is or was a tenant's.
pub fn ensure_marked(id: &ObjectId, live: Option<Object>) -> Outcome<Object> {
    live.filter(|it| it.label(keys::RELEASED).or(it.label(keys::TENANT)).is_some())
        .ok_or_else(|| Refusal::inapplicable(id, NOT_RELEASED).into())
}

/// Refuses a `namespace` that one of the `records` of tenants holds.
pub fn ensure_unheld(namespace: &Object, records: &[Record]) -> Outcome {
    let Some(holder) = records.iter().find(|it| it.status.proves(it.name(), namespace)) else {
        return Ok(());
    };
    let cause = match namespace.label(keys::RELEASED) {
        Some(_) => format!("is marked as released, but {} holds it", holder.id()),
        None => NOT_RELEASED.to_owned(),
    };
    Err(Refusal::inapplicable(&namespace.id, cause).into())
}

/// Makes an unheld `namespace` an ordinary one. `objects` are those of the managed kinds in it.
///
/// Members' access goes, then the provider's objects, and then its labels and annotations. All else
/// stays, the Pod Security labels too.
pub fn make_ordinary(
    namespace: &Object,
    objects: Vec<Object>,
    platform: &Deletion,
) -> Outcome<ChangeSet> {
    if platform.forbid_reuse {
        let cause = "could then go to another tenant, which `forbid_reuse` forbids; purge it";
        return Err(Refusal::inapplicable(&namespace.id, cause).into());
    }
    let (bindings, limits): (Vec<_>, Vec<_>) =
        objects.into_iter().partition(|object| object.id.kind.is_binding());
    let tenant = namespace.label(keys::TENANT).unwrap_or_default();
    let members = unrecorded::noted_members(tenant, [namespace]);
    let allowed = AllowedSubjects::noted_on([namespace]);
    let mut changes = ChangeSet::default();
    changes.push(Step::new(
        Stage::Revoke,
        revocation::from_leaving(&bindings, &members, &HeldNamespaces::new(), &allowed),
    ));
    changes.push_actions(Stage::Limits, limits.into_iter().filter(is_rendered).map(Action::Delete));

    let mut ordinary = namespace.clone();
    for section in ["labels", "annotations"] {
        for (key, _) in entries(&namespace["metadata"][section]) {
            if key.starts_with(keys::PREFIX) {
                ordinary.remove(&["metadata", section, key]);
            }
        }
    }
    changes.push_actions(Stage::Removal, [Action::Release(ordinary)]);
    Ok(changes)
}

/// Deletes an unheld, released `namespace` with all that it holds, unless the `platform` wants it
/// empty first.
pub fn purge(namespace: &Object, platform: &Deletion) -> Outcome<ChangeSet> {
    if namespace.label(keys::RELEASED).is_none() {
        let cause = "was not released, and may be a tenant's namespace from a backup; see \
                     `tenancy restore`, or delete it with kubectl";
        return Err(Refusal::inapplicable(&namespace.id, cause).into());
    }
    let mut changes = ChangeSet::default();
    if platform.only_if_empty && !namespace.is_terminating() {
        let ignored = platform.ignore.clone();
        let check = Action::RequireEmpty { namespace: namespace.clone(), ignored };
        changes.push_actions(Stage::Removal, [check]);
    }
    changes.push_actions(Stage::Removal, [Action::Purge(namespace.clone())]);
    Ok(changes)
}

/// The private state with which to destroy the tenant of an unfinished `record`. It allows no purge.
pub fn unfinished(record: &Record) -> Outcome<PrivateState> {
    if let (Phase::Creating | Phase::Deleting, Ok(tenant)) =
        (record.status.phase, record.name().parse())
    {
        return Ok(PrivateState::empty(tenant));
    }
    let cause = "is finished, or a state has it; apply or destroy it there";
    Err(Refusal::inapplicable(record.id(), cause).into())
}
