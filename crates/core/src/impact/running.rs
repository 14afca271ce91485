//! Reads what runs in a namespace.
//!
//! Most objects are pods and ReplicaSets that a controller has made. Only the controller is judged, so
//! little of those is read.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::guardrail::JudgedKind;
use crate::k8s::{controller_uid, has_finished, topmost_unfinished};
use crate::object::{Kind, Object};
use crate::source::Projection::{self, Fields, Whole};
use crate::source::{Query, Source};
use crate::tasks::all;

const OWNERSHIP: Projection = Fields(&[
    ("uid", Whole),
    ("ownerReferences", Fields(&[("uid", Whole), ("controller", Whole)])),
]);

/// What tells the next pod of a controller, and whether there will be one.
const CONTROLLER: Projection = Fields(&[
    ("metadata", OWNERSHIP),
    ("spec", Whole),
    (
        "status",
        Fields(&[
            ("completionTime", Whole),
            ("conditions", Fields(&[("type", Whole), ("status", Whole)])),
        ]),
    ),
]);

/// What tells how much a pod takes of each quota.
const COUNTED_POD: Projection = Fields(&[
    ("metadata", OWNERSHIP),
    (
        "spec",
        Fields(&[
            ("activeDeadlineSeconds", Whole),
            ("affinity", Whole),
            ("containers", COUNTED_CONTAINER),
            ("initContainers", COUNTED_CONTAINER),
            ("overhead", Whole),
            ("priorityClassName", Whole),
            ("resources", Whole),
        ]),
    ),
    ("status", Fields(&[("phase", Whole)])),
]);
const COUNTED_CONTAINER: Projection = Fields(&[("resources", Whole), ("restartPolicy", Whole)]);

/// The workloads in `namespace`, with the objects that their controllers have made.
pub(super) async fn running_in(source: &dyn Source, namespace: &str) -> Result<Vec<Object>> {
    let whole = |kind: &Kind| Query::all(kind).within(namespace).without_managed_fields();
    let brief = |kind: &Kind| match &*kind.name {
        "Pod" => Query { projection: COUNTED_POD, ..whole(kind) },
        "ReplicaSet" => Query { projection: CONTROLLER, ..whole(kind).metadata_only() },
        _ => Query { projection: CONTROLLER, ..whole(kind) },
    };
    let queries: Vec<_> = JudgedKind::workloads().map(|it| brief(&it.kind)).collect();
    let mut objects =
        all(queries.iter().map(|it| source.list(it)).collect::<Vec<_>>()).await?.concat();
    for kind in [Kind::REPLICA_SET, Kind::POD] {
        if topmost_unfinished(&objects).any(|it| it.id.kind == kind) {
            objects.retain(|it| it.id.kind != kind);
            objects.extend(source.list(&whole(&kind)).await?);
        }
    }
    Ok(objects)
}

/// The pods that run in a namespace.
pub(super) struct Running<'a> {
    pub pods: Vec<&'a Object>,
    /// One pod of each workload, by the workload's UID.
    one_of: BTreeMap<&'a str, &'a Object>,
}

impl<'a> Running<'a> {
    /// Picks them out of `objects`, which also has the controllers between them and their workloads.
    pub fn among(objects: &'a [Object]) -> Self {
        let made_by: BTreeMap<_, _> =
            objects.iter().filter_map(|it| Some((it.uid(), controller_uid(it)?))).collect();
        let pods: Vec<_> =
            objects.iter().filter(|it| it.id.kind == Kind::POD && !has_finished(it)).collect();
        let mut one_of = BTreeMap::new();
        for pod in &pods {
            let parent = controller_uid(pod);
            let grandparent = parent.and_then(|uid| made_by.get(uid).copied());
            one_of.extend(
                [Some(pod.uid()), parent, grandparent].into_iter().flatten().map(|uid| (uid, *pod)),
            );
        }
        Self { pods, one_of }
    }

    /// One of the pods that `workload` runs.
    pub fn pod_of(&self, workload: &Object) -> Option<&'a Object> {
        self.one_of.get(workload.uid()).copied()
    }
}
