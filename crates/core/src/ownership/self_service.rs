//! The namespaces that a tenant's owners have made, and that wait to be set up.
//!
//! Their labels are the proof. The admission policies let nobody but an owner or the platform give
//! a namespace the label of a tenant.

use serde_json::Value;

use super::NamespaceOwnership;
use crate::keys;
use crate::model::Tenant;
use crate::model::layout::SELF_SERVICE;
use crate::names::NamespaceName;
use crate::object::{Object, elements, entries};
use crate::pattern::Pattern;
use crate::record::HeldNamespace;
use crate::time::Timestamp;
use crate::warning::Warning;

/// A namespace that is set up later than this after its creation is not taken for a preview.
const NEW_FOR_HOURS: i64 = 24;

/// A namespace that [`is_request`] picks, with what other records say of it.
#[derive(Clone, Debug)]
pub struct Request {
    pub namespace: Object,
    pub other_holder: Option<String>,
    /// The expression by which the integration config reserves its name.
    pub reserved_by: Option<Pattern>,
}

/// Whether `namespace` has the labels of one that an owner of `tenant` has just made.
pub fn is_just_made(tenant: &Tenant, namespace: &Object) -> bool {
    let suffix = namespace.id.name.strip_prefix(tenant.name.as_str());
    tenant.namespaces.self_service.is_some()
        && namespace.label(keys::TENANT) == Some(&tenant.name)
        && [keys::KIND, keys::RELEASED].iter().all(|key| namespace.label(key).is_none())
        && suffix.is_some_and(|suffix| suffix.starts_with('-'))
}

/// Whether `namespace` carries the proof that an owner created it. Unlike a label or a record, that
/// cannot be made up later: admission lets it be added only to a namespace that was never set up.
pub fn is_made_by_owner(namespace: &Object) -> bool {
    namespace.annotation(keys::MADE_BY_OWNER).is_some_and(|uid| uid == namespace.uid())
}

/// Whether `namespace` asks to be a preview. Kubernetes does not note who has created an object, so
/// this label tells an owner's request from a namespace of the platform's: admission demands it of
/// owners, wherever their tenant has previews.
pub fn asks_to_be_a_preview(namespace: &Object) -> bool {
    namespace.label(keys::PREVIEW) == Some("true")
}

/// Whether `namespace` was created lately with its tenant's label, and has never been set up. Only
/// such a namespace is given the proof that an owner created it.
pub fn is_new(namespace: &Object, now: Timestamp) -> bool {
    let metadata = &namespace["metadata"];
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    let created = namespace.created();
    let has_a_history = elements(&metadata["managedFields"]).iter().any(|entry| {
        let labels = &entry["fieldsV1"]["f:metadata"]["f:labels"];
        let has_labelled = labels.get(format!("f:{}", keys::TENANT)).is_some();
        entry["manager"] == keys::MANAGER || (has_labelled && time(&entry["time"]) > created)
    });
    created.is_some_and(|created| now.duration_since(created).as_hours() < NEW_FOR_HOURS)
        && namespace.label(keys::KIND).is_none()
        && !entries(&metadata["annotations"]).any(|(key, _)| key.starts_with(keys::PREFIX))
        && !has_a_history
}

/// Whether `tenant` should take `namespace` as a self-service one. That holds for one that an
/// owner has just made, and, as with listed namespaces, for one that the tenant had released.
pub fn is_request(tenant: &Tenant, namespace: &Object) -> bool {
    let was_own = tenant.namespaces.self_service.is_some()
        && namespace.label(keys::TENANT) == Some(&tenant.name)
        && namespace.label(keys::KIND) == Some(SELF_SERVICE)
        && namespace.label(keys::RELEASED).is_some();
    (was_own || is_just_made(tenant, namespace)) && !namespace.is_terminating()
}

/// Adds the oldest `requests` to the held namespaces, as far as the tenant's `max` allows, and gives their
/// namespaces. One that cannot be granted is only a warning. If it were a refusal, an owner could
/// block the tenant's applies by creating a namespace.
pub(super) fn grant(
    tenant: &Tenant,
    mut requests: Vec<Request>,
    ownership: &mut NamespaceOwnership,
) -> Vec<Object> {
    let listed = tenant.layout();
    requests.sort_by_key(|it| it.namespace["metadata"]["creationTimestamp"].to_string());
    let mut granted = Vec::new();
    for Request { namespace, other_holder, reserved_by } in requests {
        let Ok(name) = namespace.id.name.parse::<NamespaceName>() else { continue };
        if listed.0.contains_key(&name) || ownership.held.contains_key(&name) {
            continue;
        }
        let cause = if ownership.self_service_slots_left(tenant) == 0 {
            "The tenant has as many self-service namespaces as it may, with any that are being deleted".to_owned()
        } else if let Some(pattern) = reserved_by {
            format!("The integration config keeps its name for the platform, by {pattern}")
        } else if let Some(other) = other_holder {
            format!("It belongs to tenant {other}")
        } else {
            let uid = Some(namespace.uid().to_owned());
            ownership
                .held
                .insert(name, HeldNamespace { uid, self_served: true, ..HeldNamespace::default() });
            granted.push(namespace);
            continue;
        };
        ownership.warnings.push(Warning::new(
            format!("Tenant {}: {} is not set up", tenant.name, namespace.id),
            format!("{cause}. Nobody gets access to it. Delete it, or make room for it."),
        ));
    }
    granted
}
