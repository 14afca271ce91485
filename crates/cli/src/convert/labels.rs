//! MTO's labels on namespaces, and ours that mean the same.

use serde_json::Value;
use tenancy_core::keys;
use tenancy_core::object::{elements, entries};

pub const TENANT: &str = "stakater.com/tenant";
const SAME: [(&str, &str); 2] = [(TENANT, keys::TENANT), ("stakater.com/kind", keys::KIND)];

pub const BY_HAND: &str = "it has stakater.com/tenant or stakater.com/kind outside any namespace \
                           selector that could be rewritten; where it means a namespace's label, \
                           change it to tenancy.tf/tenant or tenancy.tf/kind";

/// Our label for MTO's `key`.
pub fn ours(key: &str) -> Option<&'static str> {
    SAME.iter().find(|(theirs, _)| *theirs == key).map(|(_, ours)| *ours)
}

pub fn are_mentioned(text: &str) -> bool {
    SAME.iter().any(|(theirs, _)| text.contains(theirs))
}

/// Rewrites a selector, under the names of either a manifest or a document.
fn rewrite(selector: &mut Value) {
    let renamed = |key: &str| ours(key).unwrap_or(key).to_owned();
    for (name, part) in selector.as_object_mut().into_iter().flatten() {
        match (name.as_str(), &mut *part) {
            ("matchLabels" | "match_labels", Value::Object(labels)) => {
                *part = labels.iter().map(|(key, it)| (renamed(key), it.clone())).collect();
            }
            ("matchExpressions" | "match_expressions", Value::Array(conditions)) => {
                for key in conditions.iter_mut().filter_map(|it| it.get_mut("key")) {
                    *key = key.as_str().map_or_else(|| key.clone(), |it| renamed(it).into());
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

/// Rewrites every selector that is named `name` in `value`, and gives each to `then`.
pub fn rewrite_under(name: &str, value: &mut Value, then: &mut impl FnMut(&Value)) {
    match value {
        Value::Array(all) => all.iter_mut().for_each(|it| rewrite_under(name, it, then)),
        Value::Object(all) => {
            for (key, it) in all {
                if key == name {
                    rewrite(it);
                    then(it);
                } else {
                    rewrite_under(name, it, then);
                }
            }
        }
        _ => {}
    }
}

/// The keys that a document's `selector` looks at.
pub fn keys_of(selector: &Value) -> impl Iterator<Item = &str> {
    let conditions =
        elements(&selector["match_expressions"]).iter().filter_map(|it| it["key"].as_str());
    entries(&selector["match_labels"]).map(|(key, _)| key.as_str()).chain(conditions)
}

/// The labels that a document gives to namespaces.
pub fn given(arguments: &Value) -> Vec<(&str, &Value)> {
    let (tenant, platform) = (&arguments["namespaces"]["metadata"], &arguments["metadata"]);
    let blocks =
        [&tenant["common"], &tenant["sandbox"], &platform["namespaces"], &platform["sandboxes"]];
    let labels = blocks
        .into_iter()
        .chain(elements(&tenant["specific"]))
        .flat_map(|it| entries(&it["labels"]));
    labels.map(|(key, value)| (key.as_str(), value)).collect()
}
