//! Pods, and the objects that make them.

use std::collections::BTreeSet;

use crate::object::{Object, elements};

/// The UID of the object that has made `object`, and keeps it.
pub fn controller_uid(object: &Object) -> Option<&str> {
    let mut owners = elements(&object["metadata"]["ownerReferences"]).iter();
    owners.find(|owner| owner["controller"] == true)?["uid"].as_str()
}

/// Whether `object` is a pod or a Job that has ended, well or badly.
pub fn has_finished(object: &Object) -> bool {
    let status = &object["status"];
    let has_failed = elements(&status["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Failed" && condition["status"] == "True");
    status["phase"] == "Succeeded"
        || status["phase"] == "Failed"
        || !status["completionTime"].is_null()
        || has_failed
}

/// The `objects` that have not finished, and that no other of them has made.
pub fn topmost_unfinished(objects: &[Object]) -> impl Iterator<Item = &Object> {
    let uids: BTreeSet<_> = objects.iter().map(Object::uid).collect();
    objects.iter().filter(move |object| {
        !controller_uid(object).is_some_and(|uid| uids.contains(uid)) && !has_finished(object)
    })
}
