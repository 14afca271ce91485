//! Pods, and the objects that make them.

use std::collections::BTreeSet;

use crate::object::{Kind, Object, elements};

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

/// How many pods a controller wants now, and how many it has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodCount {
    pub wanted: u64,
    pub present: u64,
}

impl PodCount {
    /// The count of a Job, a DaemonSet, or a controller with `replicas`.
    pub fn from_controller(controller: &Object) -> Self {
        let (spec, status) = (&controller["spec"], &controller["status"]);
        let number = |value: &serde_json::Value| value.as_u64().unwrap_or(0);
        let (wanted, present) = if controller.id.kind == Kind::JOB {
            (pods_wanted_by_job(controller), &status["active"])
        } else if controller.id.kind == Kind::DAEMON_SET {
            (number(&status["desiredNumberScheduled"]), &status["currentNumberScheduled"])
        } else {
            (number(&spec["replicas"]), &status["replicas"])
        };
        Self {
            wanted: if controller.is_terminating() { 0 } else { wanted },
            present: number(present),
        }
    }

    pub fn missing(self) -> u64 {
        self.wanted.saturating_sub(self.present)
    }
}

fn pods_wanted_by_job(job: &Object) -> u64 {
    let (spec, status) = (&job["spec"], &job["status"]);
    // Each condition of a Job, once it is true, says that it is suspended, ending or over.
    let has_stopped = elements(&status["conditions"]).iter().any(|it| it["status"] == "True");
    let succeeded = status["succeeded"].as_u64().unwrap_or(0);
    let left = match spec["completions"].as_u64() {
        _ if has_stopped || spec["suspend"] == true => 0,
        Some(completions) => completions.saturating_sub(succeeded),
        // The first success ends such a Job.
        None if succeeded > 0 => 0,
        None => u64::MAX,
    };
    left.min(spec["parallelism"].as_u64().unwrap_or(1))
}
