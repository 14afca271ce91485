//! How a live object differs from the one that the provider rendered.
//!
//! Everything outside `metadata` and `status` is compared whole, because a field that someone has
//! added can undo the others: one `ingress: [{}]` opens a namespace. Labels and annotations are
//! compared key by key, since other tools keep theirs beside the provider's.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use crate::kinds::{Comparison, ManagedKind};
use crate::object::{Object, entries};
use crate::quantity::Quantity;
use crate::warning::Warning;
use crate::{keys, words};

/// One field that is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub field: String,
    pub live: String,
    pub desired: String,
}

impl Difference {
    pub fn new(field: &str, live: Option<&Value>, desired: Option<&Value>) -> Self {
        Self { field: field.to_owned(), live: show(live), desired: show(desired) }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}, want {}", self.field, self.live, self.desired)
    }
}

/// Every difference between two objects of one of the provider's own kinds.
pub fn differences(desired: &Object, live: &Object) -> Vec<Difference> {
    let mut found = Vec::new();
    for (section, key) in own_metadata(desired, live) {
        let [desired, live] = [desired, live].map(|object| object["metadata"][section].get(key));
        if live != desired {
            found.push(Difference::new(&format!("metadata.{section}.{key}"), live, desired));
        }
    }
    let amounts = comparison(desired) == Comparison::Quantities;
    for key in content_keys(desired, live) {
        compare(key, desired.get(key).as_deref(), live.get(key).as_deref(), amounts, &mut found);
    }
    found
}

/// A warning if the API server has `stored` something other than the `desired` object that it was
/// sent. Only admission can have done that, and it will do so again at every apply.
pub fn changed_by_admission(desired: &Object, stored: &Object) -> Option<Warning> {
    let changes = words::join(differences(desired, stored), "; ");
    let detail = format!(
        "The API server stored it with {changes}. A mutating webhook or admission policy does \
         that, so every plan will show it as drift. Configure the value that admission sets, or \
         exempt the provider's objects from it."
    );
    (!changes.is_empty()).then(|| Warning::new(format!("Admission changed {}", desired.id), detail))
}

/// `live`, with every difference from `desired` undone and all else kept.
pub fn repaired(desired: &Object, live: &Object) -> Object {
    let metadata = own_metadata(desired, live)
        .into_iter()
        .map(|(section, key)| vec!["metadata", section, key]);
    let mut repaired = live.clone();
    for path in metadata.chain(content_keys(desired, live).into_iter().map(|key| vec![key])) {
        let field = desired.get(path[0]);
        match path[1..].iter().fold(field.as_deref(), |parent, key| parent?.get(key)) {
            Some(value) => repaired.set(&path, value.clone()),
            None => drop(repaired.remove(&path)),
        }
    }
    repaired
}

fn comparison(object: &Object) -> Comparison {
    ManagedKind::of(&object.id.kind).map_or(Comparison::Exact, |managed| managed.comparison)
}

/// The labels and annotations that are the provider's: those that it wants, and those that it has
/// set earlier.
fn own_metadata<'a>(desired: &'a Object, live: &'a Object) -> BTreeSet<(&'static str, &'a str)> {
    // Such a label would hand a tenant's ClusterRole to everyone who has `view` or `edit`.
    const AGGREGATES: &str = "rbac.authorization.k8s.io/aggregate-to-";
    let mut own = BTreeSet::new();
    for (section, list) in [("labels", keys::OWN_LABELS), ("annotations", keys::OWN_ANNOTATIONS)] {
        let keys =
            |object: &'a Object| entries(&object["metadata"][section]).map(|(key, _)| key.as_str());
        let listed: Vec<_> = live.annotation(list).unwrap_or_default().split(',').collect();
        let set_earlier = keys(live).filter(|key| {
            key.starts_with(keys::PREFIX) || key.starts_with(AGGREGATES) || listed.contains(key)
        });
        own.extend(keys(desired).chain(set_earlier).map(|key| (section, key)));
    }
    own
}

fn content_keys<'a>(desired: &'a Object, live: &'a Object) -> BTreeSet<&'a str> {
    if comparison(desired) == Comparison::MetadataOnly {
        return BTreeSet::new();
    }
    (desired.keys().chain(live.keys()))
        .filter(|key| !["apiVersion", "kind", "metadata", "status"].contains(key))
        .collect()
}

/// Compares two values. With `amounts`, the spelling of a quantity does not count.
fn compare(
    field: &str,
    desired: Option<&Value>,
    live: Option<&Value>,
    amounts: bool,
    found: &mut Vec<Difference>,
) {
    match (desired, live) {
        _ if desired == live => {}
        (Some(Value::Object(desired)), Some(Value::Object(live))) => {
            for key in desired.keys().chain(live.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{field}.{key}"), desired.get(key), live.get(key), amounts, found);
            }
        }
        (Some(Value::Array(desired)), Some(Value::Array(live))) => {
            compare_lists(field, desired, live, amounts, found);
        }
        (Some(Value::String(desired)), Some(Value::String(live)))
            if amounts
                && desired.parse::<Quantity>().is_ok_and(|amount| live.parse() == Ok(amount)) => {}
        _ => found.push(Difference::new(field, live, desired)),
    }
}

/// Order means nothing in the lists of the managed kinds, so equal elements cancel wherever they
/// stand.
fn compare_lists(
    field: &str,
    desired: &[Value],
    live: &[Value],
    amounts: bool,
    found: &mut Vec<Difference>,
) {
    let same = |desired, live| {
        let mut found = Vec::new();
        compare("", Some(desired), Some(live), amounts, &mut found);
        found.is_empty()
    };
    let mut extra: Vec<_> = live.iter().enumerate().collect();
    let mut lacking = Vec::new();
    for wanted in desired {
        match extra.iter().position(|(_, element)| same(wanted, element)) {
            Some(position) => drop(extra.remove(position)),
            None => lacking.push(wanted),
        }
    }
    if extra.len() == lacking.len() {
        for ((index, live), desired) in extra.into_iter().zip(lacking) {
            compare(&format!("{field}[{index}]"), Some(desired), Some(live), amounts, found);
        }
    } else {
        let at = |index| format!("{field}[{index}]");
        found.extend(
            extra.iter().map(|(index, element)| Difference::new(&at(index), Some(element), None)),
        );
        found.extend(
            lacking
                .iter()
                .map(|element| Difference::new(&format!("{field}[]"), None, Some(element))),
        );
    }
}

/// A value on one short line.
fn show(value: Option<&Value>) -> String {
    const MAX: usize = 200;
    let text = match value {
        None => return "absent".to_owned(),
        Some(Value::String(value)) if !value.is_empty() && !value.contains(char::is_whitespace) => {
            value.clone()
        }
        Some(value) => match (value["kind"].as_str(), value["name"].as_str()) {
            (Some(kind), Some(name)) => format!("{kind} {}", name.escape_debug()),
            _ => value.to_string(),
        },
    };
    if text.len() > MAX { format!("{}…", &text[..text.floor_char_boundary(MAX)]) } else { text }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Kind;

    #[test]
    fn short_and_long_lists_of_subjects_are_compared_and_repaired_alike() {
        let binding = |count: usize| {
            let user = |number| json!({ "kind": "User", "name": format!("user-{number}") });
            let subjects: Value = (0..count).map(user).collect();
            Object::new(Kind::ROLE_BINDING.within("dev", "a"), json!({ "subjects": subjects }))
        };
        for (before, after) in [(1, 2), (1, 100), (100, 1), (100, 100), (100, 101)] {
            let [live, desired] = [before, after].map(binding);
            assert_eq!(differences(&desired, &live).len(), before.abs_diff(after));
            assert_eq!(repaired(&desired, &live), desired);
        }
    }
}
