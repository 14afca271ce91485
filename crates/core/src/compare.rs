//! How a live object differs from the one that the provider rendered.
//!
//! Everything outside `metadata` and `status` is compared whole, because a field that someone has
//! added can undo the others: one `ingress: [{}]` opens a namespace. Labels and annotations are
//! compared key by key, since other tools keep theirs beside the provider's.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::disclosure::Disclosure;
use crate::kinds::{Comparison, ManagedKind};
use crate::object::{Kind, Object, elements, entries, group_of};
use crate::quantity::Quantity;
use crate::warning::Warning;
use crate::{free_text, keys, words};

/// One field that is not as it should be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub field: String,
    live: Option<String>,
    desired: Option<String>,
    /// Whether either value may be [free text](free_text).
    has_free_text: bool,
}

impl Difference {
    pub fn new(field: &str, live: Option<&Value>, desired: Option<&Value>) -> Self {
        let [live, desired] = [live, desired].map(|value| value.map(show));
        Self { field: field.to_owned(), live, desired, has_free_text: true }
    }

    pub fn with_free_text(self, has_free_text: bool) -> Self {
        Self { has_free_text, ..self }
    }

    /// The live and the desired value, if `disclosure` allows them.
    pub fn values(&self, disclosure: Disclosure) -> Option<[&str; 2]> {
        let shown = [&self.live, &self.desired].map(|value| value.as_deref().unwrap_or("absent"));
        match disclosure {
            Disclosure::FieldsOnly => None,
            Disclosure::NoFreeText if self.has_free_text => None,
            Disclosure::NoFreeText | Disclosure::FreeText => Some(shown),
        }
    }

    /// The field, and how it differs.
    pub fn describe(&self, disclosure: Disclosure) -> String {
        let field = &self.field;
        match self.values(disclosure) {
            Some([live, desired]) => format!("{field}: {live}, want {desired}"),
            None if disclosure == Disclosure::FieldsOnly => format!("{field}: differs"),
            None if self.live.is_none() => format!("{field}: removed"),
            None if self.desired.is_none() => format!("{field}: added"),
            None => format!("{field}: changed"),
        }
    }
}

/// Every difference between two objects of one of the provider's own kinds.
pub fn differences(desired: &Object, live: &Object) -> Vec<Difference> {
    let mut found = Vec::new();
    for (section, key) in own_metadata(desired, live) {
        let [desired, live] = [desired, live].map(|object| object["metadata"][section].get(key));
        if live != desired {
            let difference = Difference::new(&format!("metadata.{section}.{key}"), live, desired);
            found.push(difference.with_free_text(free_text::is_in_metadata(key)));
        }
    }
    for owner in owners(live).iter().filter(|owner| is_former_tenant(live, owner)) {
        let difference = Difference::new("metadata.ownerReferences[]", Some(owner), None);
        found.push(difference.with_free_text(false));
    }
    let amounts = comparison(desired) == Comparison::Quantities;
    let mut in_content = Vec::new();
    for key in content_keys(desired, live) {
        let [desired, live] = [desired, live].map(|object| object.get(key));
        compare(key, desired.as_deref(), live.as_deref(), amounts, &mut in_content);
    }
    found.extend(in_content.into_iter().map(|difference| {
        let has_free_text = free_text::is_in_rendered(&desired.id.kind, &difference.field);
        difference.with_free_text(has_free_text)
    }));
    found
}

/// A warning if the API server has `stored` something other than the `desired` object that it was
/// sent. Only admission can have done that, and it will do so again at every apply.
pub fn changed_by_admission(desired: &Object, stored: &Object) -> Option<Warning> {
    let changes = differences(desired, stored);
    let changes = words::join(changes.iter().map(|it| it.describe(Disclosure::NoFreeText)), "; ");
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
    if owners(live).iter().any(|owner| is_former_tenant(live, owner)) {
        let others = owners(live).iter().filter(|owner| !is_former_tenant(live, owner));
        repaired.set(&["metadata", "ownerReferences"], others.cloned().collect::<Value>());
    }
    repaired
}

fn owners(object: &Object) -> &[Value] {
    elements(&object["metadata"]["ownerReferences"])
}

/// Whether `owner` is the Tenant of another multi-tenancy tool, and `object` its namespace.
/// Kubernetes would delete the namespace when that Tenant or its CRD goes.
fn is_former_tenant(object: &Object, owner: &Value) -> bool {
    let group = owner["apiVersion"].as_str().map(group_of);
    object.id.kind == Kind::NAMESPACE && owner["kind"] == "Tenant" && group != Some(keys::GROUP)
}

fn comparison(object: &Object) -> Comparison {
    ManagedKind::find(&object.id.kind).map_or(Comparison::Exact, |managed| managed.comparison)
}

/// The labels and annotations that are the provider's: those that it wants, and those that it has
/// set earlier.
fn own_metadata<'a>(desired: &'a Object, live: &'a Object) -> BTreeSet<(&'static str, &'a str)> {
    let mut own = BTreeSet::new();
    for (section, list) in [("labels", keys::OWN_LABELS), ("annotations", keys::OWN_ANNOTATIONS)] {
        let keys =
            |object: &'a Object| entries(&object["metadata"][section]).map(|(key, _)| key.as_str());
        let listed: Vec<_> = live.annotation(list).unwrap_or_default().split(',').collect();
        // An aggregating label would hand a tenant's ClusterRole to all who have `view` or `edit`.
        let set_earlier = keys(live).filter(|key| {
            key.starts_with(keys::PREFIX)
                || key.starts_with(keys::AGGREGATE_TO)
                || listed.contains(key)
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
fn show(value: &Value) -> String {
    const MAX: usize = 200;
    let text = match value {
        Value::String(value) if !value.is_empty() && !value.contains(char::is_whitespace) => {
            value.clone()
        }
        value => match (value["kind"].as_str(), value["name"].as_str()) {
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

    #[test]
    fn a_namespace_loses_its_former_tenant_and_keeps_other_owners() {
        let namespace = |kinds: &[&str]| {
            let owners: Value =
                kinds.iter().map(|kind| json!({ "kind": kind, "name": "a" })).collect();
            Object::new(
                Kind::NAMESPACE.named("a"),
                json!({ "metadata": { "ownerReferences": owners } }),
            )
        };
        let [desired, live] = [namespace(&[]), namespace(&["Tenant", "Widget"])];
        let found = differences(&desired, &live);
        let found: Vec<_> = found.iter().map(|it| it.describe(Disclosure::default())).collect();
        assert_eq!(found, ["metadata.ownerReferences[]: Tenant a, want absent"]);
        assert_eq!(repaired(&desired, &live), namespace(&["Widget"]));
    }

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
