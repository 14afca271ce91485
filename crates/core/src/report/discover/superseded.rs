//! The objects from before an adoption that the provider's own have made needless.

use crate::diff::expiry_of;
use crate::keys;
use crate::kinds::is_rendered;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::rbac::subjects_of;
use crate::traffic::Network;
use crate::{compare, pool};

/// Other people's `objects` in one namespace that can all be deleted, without a change to
/// anyone's rights, to a limit or to a connection.
pub fn superseded<'a>(objects: &'a [Object], network: &Network) -> Vec<&'a ObjectId> {
    let (own, others): (Vec<_>, Vec<_>) = objects.iter().partition(|it| is_rendered(it));
    let is_old = |object: &&Object| {
        object.label(keys::TEMPLATE).is_none()
            && elements(&object["metadata"]["ownerReferences"]).is_empty()
    };
    let namespace = objects.first().and_then(|it| it.id.namespace.as_ref());
    let mut site = namespace.and_then(|name| network.0.get(name)).cloned();
    let is_needless = |old: &&Object| {
        let mut alike = own.iter().filter(|it| it.id.kind == old.id.kind);
        if old.id.kind == Kind::ROLE_BINDING {
            let same_role =
                alike.filter(|it| it["roleRef"] == old["roleRef"] && expiry_of(it).is_none());
            let granted = same_role.flat_map(|it| subjects_of(it)).collect();
            let subjects = subjects_of(old);
            return !subjects.is_empty()
                && subjects.len() == old.subjects().count()
                && subjects.is_subset(&granted);
        }
        if old.id.kind != Kind::NETWORK_POLICY {
            let is_in_spec =
                |difference: &compare::Difference| difference.field.starts_with("spec");
            return alike.any(|it| {
                !pool::is_pooled(it) && !compare::differences(it, old).iter().any(is_in_spec)
            });
        }
        // Each is judged without those before it, so that two which cover each other do not both go.
        let Some(mut without) = site.clone().filter(|_| alike.next().is_some()) else {
            return false;
        };
        without.remove(&old.id.name);
        let changes_nothing = network.is_equivalent(&without);
        if changes_nothing {
            site = Some(without);
        }
        changes_nothing
    };
    others.into_iter().filter(is_old).filter(is_needless).map(|it| &it.id).collect()
}
