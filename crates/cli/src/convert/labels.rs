//! Translates the labels that MTO and Capsule put on namespaces to the provider's, wherever a selector uses
//! them.

use serde_json::Value;
use tenancy_core::keys;
use tenancy_core::object::{elements, entries};

pub const TENANT: &str = "stakater.com/tenant";
pub const CAPSULE_TENANT: &str = "capsule.clastix.io/tenant";
const EQUIVALENTS: [(&str, &str); 4] = [
    (TENANT, keys::TENANT),
    ("stakater.com/kind", keys::KIND),
    ("stakater.com/current-tenant", keys::TENANT),
    (CAPSULE_TENANT, keys::TENANT),
];

pub const BY_HAND: &str = "it has stakater.com/tenant or stakater.com/kind outside any namespace \
                           selector that could be rewritten; where it means a namespace's label, \
                           change it to tenancy.tf/tenant or tenancy.tf/kind";

/// The provider's label that is equivalent to MTO's `key`.
pub fn equivalent(key: &str) -> Option<&'static str> {
    EQUIVALENTS.iter().find(|(mto, _)| *mto == key).map(|(_, provider)| *provider)
}

pub fn are_mentioned(text: &str) -> bool {
    EQUIVALENTS.iter().any(|(mto, _)| text.contains(mto))
}

/// Rewrites a selector, whether its fields are in camel case (a manifest) or snake case (HCL).
fn rewrite(selector: &mut Value) {
    let renamed = |key: &str| equivalent(key).unwrap_or(key).to_owned();
    for (name, part) in selector.as_object_mut().into_iter().flatten() {
        match (name.as_str(), &mut *part) {
            ("matchLabels" | "match_labels", Value::Object(labels)) => {
                *part = labels.iter().map(|(key, value)| (renamed(key), value.clone())).collect();
            }
            ("matchExpressions" | "match_expressions", Value::Array(conditions)) => {
                for key in conditions.iter_mut().filter_map(|condition| condition.get_mut("key")) {
                    *key = key.as_str().map_or_else(|| key.clone(), |text| renamed(text).into());
                }
            }
            _ => {}
        }
    }
}

/// Rewrites every `namespaceSelector` in an object.
pub fn rewrite_manifest(value: &mut Value) {
    rewrite_under("namespaceSelector", value, &mut |_| {});
}

/// Rewrites every selector that is named `name` in `value`, and passes each to `visit`.
pub fn rewrite_under(name: &str, value: &mut Value, visit: &mut impl FnMut(&Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_under(name, item, visit)),
        Value::Object(fields) => {
            for (key, child) in fields {
                if key == name {
                    rewrite(child);
                    visit(child);
                } else {
                    rewrite_under(name, child, visit);
                }
            }
        }
        _ => {}
    }
}

/// The label keys that a `selector` block tests.
pub fn keys_of(selector: &Value) -> impl Iterator<Item = &str> {
    let conditions = elements(&selector["match_expressions"])
        .iter()
        .filter_map(|condition| condition["key"].as_str());
    entries(&selector["match_labels"]).map(|(key, _)| key.as_str()).chain(conditions)
}

/// The labels that the `arguments` of a tenant or an integration config set on namespaces.
pub fn given(arguments: &Value) -> Vec<(&str, &Value)> {
    let tenant = &arguments["namespaces"]["metadata"];
    let platform = &arguments["metadata"];
    let blocks =
        [&tenant["common"], &tenant["sandbox"], &platform["namespaces"], &platform["sandboxes"]];
    let labels = blocks
        .into_iter()
        .chain(elements(&tenant["specific"]))
        .flat_map(|block| entries(&block["labels"]));
    labels.map(|(key, value)| (key.as_str(), value)).collect()
}
