//! Tells users' free text from amounts and from the provider's own values.
//!
//! Terraform does not tell a provider which values are sensitive. So whatever a user may fill with
//! any text, such as a label or a field of a manifest, is taken to be a secret.

use serde_json::Value;

use crate::keys;
use crate::object::Kind;
use crate::quantity::Quantity;

/// Whether the value of the label or annotation `key` is free text.
pub fn is_in_metadata(key: &str) -> bool {
    let own = [keys::PREFIX, keys::POD_SECURITY, keys::AGGREGATE_TO];
    key != keys::NAMESPACE_NAME && !own.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether `field`, outside the metadata of an object that the provider renders, has free text.
/// Only the rules and the selector of a `tenancy_policy` do.
pub fn is_in_rendered(kind: &Kind, field: &str) -> bool {
    kind.is_same_as(&Kind::POLICY) && field != "spec.failurePolicy"
}

/// Whether `value`, at `field` of a template's object, may be free text.
pub fn is_in_templated(kind: &Kind, field: &str, value: &Value) -> bool {
    let metadata = ["metadata.labels.", "metadata.annotations."];
    if let Some(key) = metadata.iter().find_map(|section| field.strip_prefix(section)) {
        return is_in_metadata(key);
    }
    // A number in a custom resource can be anything, such as a PIN.
    let is_built_in = !kind.group().contains('.') || kind.group().ends_with(".k8s.io");
    let has_amounts = kind.is_same_as(&Kind::RESOURCE_QUOTA)
        || kind.is_same_as(&Kind::LIMIT_RANGE)
        || [".resources.requests.", ".resources.limits."].iter().any(|part| field.contains(part));
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Number(_) => !(is_built_in || has_amounts || field == "spec.replicas"),
        Value::String(text) => !(has_amounts && text.parse::<Quantity>().is_ok()),
        Value::Array(elements) => !elements.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_amounts_and_own_values_of_a_template_are_no_free_text() {
        let widget = Kind::new("example.org/v1", "Widget", "widgets");
        let container = |field| format!("spec.template.spec.containers[0].{field}");
        for (kind, field, value, is_free) in [
            (Kind::DEPLOYMENT, "spec.replicas".into(), json!(3), false),
            (Kind::DEPLOYMENT, container("resources.limits.cpu"), json!("500m"), false),
            (Kind::DEPLOYMENT, container("env[0].value"), json!("1234"), true),
            (Kind::DEPLOYMENT, container("env[0]"), json!({ "value": "x" }), true),
            (Kind::DEPLOYMENT, container("args"), json!(["x"]), true),
            (Kind::RESOURCE_QUOTA, "spec.hard.pods".into(), json!("5"), false),
            (Kind::RESOURCE_QUOTA, "metadata.labels.pin".into(), json!("5"), true),
            (Kind::SERVICE, "metadata.labels.tenancy.tf/tenant".into(), json!("a"), false),
            (widget.clone(), "spec.replicas".into(), json!(3), false),
            (widget, "spec.pin".into(), json!(1234), true),
        ] {
            assert_eq!(is_in_templated(&kind, &field, &value), is_free, "{field}");
        }
    }
}
