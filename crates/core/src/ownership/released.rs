//! The marks on a namespace that its tenant has let go of without deleting it.

use serde_json::json;

use crate::object::{Object, ObjectId};
use crate::record::Status;
use crate::{keys, size};

/// What the annotation says in place of a list that does not fit, or that no record has.
const UNLISTED: &str = "unlisted";

/// `namespace`, marked as released. Its quota, isolation and guardrails stay, so that what runs in
/// it neither breaks nor opens up. It notes what templates have made there, from `status`.
pub fn marked(namespace: &Object, status: &Status) -> Object {
    let mut released = namespace.clone().with_label(keys::RELEASED, "true");
    // The protection policy lets a service account there bind roles to whoever is on this list, so
    // the former members could be let back in.
    for key in [keys::MEMBERS, keys::ROLES] {
        released.remove(&["metadata", "annotations", key]);
    }
    // If the tenant takes it back, an old deadline must not delete it at once.
    released.remove(&["metadata", "annotations", keys::EXPIRES]);
    for key in [keys::ACTIVE, keys::ASLEEP] {
        released.remove(&["metadata", "labels", key]);
    }
    let templated: Vec<_> = status.inventory.iter().filter(|id| is_in(id, namespace)).collect();
    let is_recorded = status.namespaces.contains_key(namespace.id.name.as_str());
    if is_recorded && templated.is_empty() {
        return released;
    }
    let with_list =
        released.clone().with_annotation(keys::INVENTORY, &json!(templated).to_string());
    let with_note = released.clone().with_annotation(keys::INVENTORY, UNLISTED);
    let fits = |namespace: &Object| size::of_annotations(namespace) <= size::MAX_ANNOTATIONS;
    is_recorded.then_some(with_list).into_iter().chain([with_note]).find(fits).unwrap_or(released)
}

/// Whether what templates had made in `namespace` could not be noted when it was released. Its next
/// tenant has to find those objects by their labels.
pub fn has_unlisted_inventory(namespace: &Object) -> bool {
    namespace.annotation(keys::INVENTORY) == Some(UNLISTED)
}

/// What templates had made in `namespace` when it was released, for its next tenant to prune.
pub fn inventory(namespace: &Object) -> Vec<ObjectId> {
    let noted = namespace.label(keys::RELEASED).and(namespace.annotation(keys::INVENTORY));
    let mut templated: Vec<_> =
        noted.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    // The annotation can be edited, and must not lead to the pruning of objects elsewhere.
    templated.retain(|id| is_in(id, namespace));
    templated
}

fn is_in(id: &ObjectId, namespace: &Object) -> bool {
    id.namespace.as_ref() == Some(&namespace.id.name)
}
