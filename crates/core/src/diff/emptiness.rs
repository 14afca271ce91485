//! Decides whether a namespace is empty enough for a purge that asks for that.

use std::collections::BTreeSet;

use crate::kinds::is_rendered;
use crate::model::IgnoredObject;
use crate::object::{Object, ObjectId, elements};
use crate::record::Status;
use crate::refusal::{Outcome, Refusal};
use crate::template::holds_data;
use crate::{keys, words};

/// What Kubernetes, OpenShift, GKE, Istio and `tenancy rbac` put into a namespace, by kind and name.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("ServiceAccount", &["default", "builder", "deployer"]),
    (
        "ConfigMap",
        &["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"],
    ),
    ("ResourceQuota", &["gke-resource-quotas"]),
    ("Role", &[keys::PLAN_TEMPLATES]),
    (
        "RoleBinding",
        &[
            "system:image-pullers",
            "system:image-builders",
            "system:deployers",
            keys::PLAN_TEMPLATES,
        ],
    ),
];

/// The objects that the platform has listed in `deletion.ignore`.
pub type Ignored = BTreeSet<IgnoredObject>;

/// Refuses unless `objects`, which are all that `namespace` holds, are `ignored`, or were put there
/// by Kubernetes or by the provider for the tenant of `status`. A claim always counts, whoever made
/// it.
pub fn check(namespace: &str, objects: &[Object], status: &Status, ignored: &Ignored) -> Outcome {
    let short_name = |object: &Object| format!("{}/{}", object.id.kind.name, object.id.name);
    let is_expendable = |object: &Object| {
        is_rendered(object)
            || ignored.contains(short_name(object).as_str())
            || is_built_in(&object.id)
            || is_from_template(object, status)
            || has_owner_among(object, objects)
    };
    let left =
        objects.iter().filter(|object| holds_data(&object.id.kind) || !is_expendable(object));
    let contents = words::list(left.map(short_name));
    if contents.is_empty() {
        return Ok(());
    }
    Err(Refusal::NotEmpty { namespace: namespace.to_owned(), contents }.into())
}

fn is_built_in(id: &ObjectId) -> bool {
    BUILT_IN.iter().any(|(kind, names)| id.kind.name == *kind && names.contains(&id.name.as_str()))
}

fn is_from_template(object: &Object, status: &Status) -> bool {
    let ObjectId { kind, namespace, name } = &object.id;
    // The Endpoints of a Service have its name, but no owner reference to it.
    let is_endpoints = kind.name == "Endpoints";
    let made_as = if is_endpoints { "Service" } else { &kind.name };
    let is_it =
        |id: &ObjectId| id.kind.name == made_as && id.namespace == *namespace && id.name == *name;
    // An object that was created only once is the tenant's as soon as anyone has written to it.
    let entries = elements(&object["metadata"]["managedFields"]).iter();
    let writers = entries.filter(|entry| entry["subresource"].is_null()).map(|it| &it["manager"]);
    let is_untouched = is_endpoints || writers.eq([keys::MANAGER]);
    // A released namespace is in no record, so there the annotation has to do.
    let is_marked = object.annotation(keys::PROTECTED) == Some(&format!("{}/{name}", kind.name));
    is_marked
        || status.inventory.iter().any(is_it)
        || (is_untouched && status.seeded.iter().any(is_it))
}

/// An object with an owner in the same namespace counts if its owner does, and not by itself.
fn has_owner_among(object: &Object, objects: &[Object]) -> bool {
    let owners = elements(&object["metadata"]["ownerReferences"]);
    owners.iter().any(|owner| objects.iter().any(|other| owner["uid"] == other.uid()))
}
