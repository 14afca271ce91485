//! The drift of a template's object, which can be of any kind.
//!
//! Without the kind's schema, a default cannot be told from an edit by comparing values. So this
//! goes by `managedFields`. A field that the provider still manages has not been touched, whatever
//! defaults or webhooks have done to it. A field that it has lost was changed or removed, and a
//! field that only another manager has was added.

use serde_json::Value;

use super::injected::is_controller;
use super::place::TemplatedObject;
use crate::compare::Difference;
use crate::disclosure::{Disclosure, Statement};
use crate::field_path::{at, remove};
use crate::object::{Kind, Object, elements, entries};
use crate::problem::{Path, PathStep};
use crate::{free_text, keys};

/// One field that is not as the template has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldDrift {
    /// In the live object.
    path: Path,
    /// Whether the template has no such field.
    added: bool,
    /// The field, with its values unless they are sensitive.
    pub statement: Statement,
}

/// How `live` differs from `templated`. Call [`TemplatedObject::keep_ignored_fields`] first.
pub fn drift(templated: &TemplatedObject, live: &Object) -> Vec<FieldDrift> {
    let managers = elements(&live["metadata"]["managedFields"]);
    let is_current = live.annotation(keys::DIGEST) == templated.object.annotation(keys::DIGEST);
    let owned = if is_current { applied_fields(live) } else { &Value::Null };

    let mut walk = Walk { templated, found: Vec::new() };
    walk.find_lost(templated.object.body(), Some(live.body()), owned, &Path::default());
    for manager in managers {
        if manager["subresource"].is_null() && !is_controller(manager) {
            // Labels, annotations and finalizers are anyone's to add.
            let fields = entries(&manager["fieldsV1"])
                .filter(|(key, _)| !["f:metadata", "f:status"].contains(&key.as_str()));
            let fields = fields.map(|(key, below)| (key, below.clone())).collect();
            walk.find_added(&fields, Some(templated.object.body()), live.body(), &Path::default());
        }
    }

    walk.find_stale_default(live);
    let mut found = walk.found;
    let ignored = templated.ignored_paths(live);
    found.retain(|field| {
        !field.added || !ignored.iter().any(|Path(prefix)| field.path.0.starts_with(prefix))
    });
    let digest =
        Path::default().fields("metadata.annotations").join(PathStep::Field(keys::DIGEST.into()));
    found.retain(|field| field.path != digest);
    if live.annotation(keys::SUSPENDED).is_some() {
        found.retain(|field| field.path != Path::default().fields("spec.suspend"));
    }
    if found.is_empty() && !is_current {
        found.push(FieldDrift {
            path: digest,
            added: false,
            statement: Statement::plain(&format!("not as {} makes it now", templated.origin)),
        });
    }
    found.sort_by(|one, other| one.path.cmp(&other.path));
    found.dedup();
    found
}

/// The fields of `live` that the provider manages, in the form of `managedFields`.
pub(super) fn applied_fields(live: &Object) -> &Value {
    let mut managers = elements(&live["metadata"]["managedFields"]).iter();
    let ours =
        managers.find(|entry| entry["manager"] == keys::MANAGER && entry["operation"] == "Apply");
    ours.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// `live` without what others have added, and with the template's fields. An apply alone would
/// leave those in place. `None` if nothing was added.
pub fn repaired(
    templated: &TemplatedObject,
    live: &Object,
    changes: &[FieldDrift],
) -> Option<Object> {
    fn overlay(live: &mut Value, desired: &Value) {
        match (live, desired) {
            (Value::Object(live), Value::Object(desired)) => {
                for (key, value) in desired {
                    overlay(live.entry(key).or_insert(Value::Null), value);
                }
            }
            (live, _) if contains(live, desired) => {}
            (live, _) => desired.clone_into(live),
        }
    }
    changes.iter().any(|it| it.added).then_some(())?;
    let mut body = live.body().clone();
    // Remove from the back, so that the indexes of the earlier elements stay valid.
    changes.iter().rev().filter(|it| it.added).for_each(|field| remove(&mut body, &field.path));
    overlay(&mut body, templated.object.body());
    Some(Object::from_json(live.id.clone(), body))
}

/// Whether `live` has all of `desired`. The API server leaves empty values out.
pub(super) fn contains(live: &Value, desired: &Value) -> bool {
    match (live, desired) {
        (Value::Object(_) | Value::Null, Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| contains(&live[key], value))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len()
                && live.iter().zip(wanted).all(|(live, value)| contains(live, value))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Null, _) => *desired == false || *desired == "",
        _ => live == desired,
    }
}

struct Walk<'a> {
    templated: &'a TemplatedObject,
    found: Vec<FieldDrift>,
}

impl Walk<'_> {
    fn note(&mut self, path: &Path, live: Option<&Value>, desired: Option<&Value>) {
        let field = path.to_string();
        let templated = self.templated;
        let is_free = |value| free_text::is_in_templated(&templated.object.id.kind, &field, value);
        let has_free_text = templated.sensitive || live.into_iter().chain(desired).any(is_free);
        let difference = Difference::new(&field, live, desired).with_free_text(has_free_text);
        let statement = Statement::new(|disclosure| {
            let disclosure = match disclosure {
                Disclosure::FreeText if templated.sensitive => Disclosure::NoFreeText,
                other => other,
            };
            templated.redact(&difference.describe(disclosure))
        });
        self.found.push(FieldDrift { path: path.clone(), added: desired.is_none(), statement });
    }

    /// Finds the settings for rolling updates that Kubernetes has filled in, where the template now
    /// has another strategy. No manager owns them, so an apply would keep them and be rejected.
    fn find_stale_default(&mut self, live: &Object) {
        for field in
            ["strategy", "updateStrategy"].iter().filter(|_| live.id.kind.group() == "apps")
        {
            let desired = &self.templated.object["spec"][field];
            let is_rolling = desired["type"].as_str().is_none_or(|name| name == "RollingUpdate");
            let settings = live["spec"][field].get("rollingUpdate");
            // Only a DaemonSet may have both.
            if !is_rolling
                && settings.is_some()
                && desired["rollingUpdate"].is_null()
                && live.id.kind.name != "DaemonSet"
            {
                let path = Path::default().fields(&format!("spec.{field}.rollingUpdate"));
                self.note(&path, settings, None);
            }
        }
    }

    /// Finds the fields of `desired` that differ and are not among the `owned`.
    fn find_lost(&mut self, desired: &Value, live: Option<&Value>, owned: &Value, path: &Path) {
        let parts: Vec<_> = entries(owned).filter(|(key, _)| *key != ".").collect();
        let present = live.unwrap_or(&Value::Null);
        match desired {
            // A value that is owned whole. A keyed element that is left with no parts is not one.
            _ if owned.is_object() && entries(owned).next().is_none() => {}
            _ if contains(present, desired) => {}
            Value::Object(entries) if live.is_none_or(Value::is_object) => {
                for (key, value) in entries {
                    let place = path.join(PathStep::Field(key.clone()));
                    self.find_lost(value, present.get(key), &owned[format!("f:{key}")], &place);
                }
            }
            Value::Array(wanted) if !parts.is_empty() => {
                for (index, element) in wanted.iter().enumerate() {
                    let part = parts.iter().find(|(key, _)| is_key_of(key, element));
                    let is_same_element = |candidate: &Value| match part {
                        Some((key, _)) => is_key_of(key, candidate),
                        None => contains(candidate, element),
                    };
                    let position = elements(present).iter().position(is_same_element);
                    let place = path.join(PathStep::Index(position.unwrap_or(index)));
                    match position {
                        Some(at) => self.find_lost(
                            element,
                            present.get(at),
                            part.map_or(&Value::Null, |(_, below)| below),
                            &place,
                        ),
                        None if part.is_some() => {}
                        None => self.note(&place, None, Some(element)),
                    }
                }
            }
            Value::Array(wanted)
                if !wanted.is_empty() && elements(present).len() >= wanted.len() =>
            {
                for (index, live) in elements(present).iter().enumerate() {
                    let place = path.join(PathStep::Index(index));
                    match wanted.get(index) {
                        Some(element) => self.find_lost(element, Some(live), &Value::Null, &place),
                        // Admission has added this, and a pod could not lose it.
                        None if self.templated.object.id.kind == Kind::POD && live.is_object() => {}
                        None => self.note(&place, Some(live), None),
                    }
                }
            }
            _ => self.note(path, live, Some(desired)),
        }
    }

    /// Finds the `fields` of another manager that `desired` does not have.
    fn find_added(&mut self, fields: &Value, desired: Option<&Value>, live: &Value, path: &Path) {
        if entries(fields).next().is_none() {
            return self.find_surplus(desired, live, path);
        }
        for (key, below) in entries(fields).filter(|(key, _)| *key != ".") {
            let (step, wanted) = match key.strip_prefix("f:") {
                Some(name) => (
                    Some(PathStep::Field(name.to_owned())),
                    desired.and_then(|parent| parent.get(name)),
                ),
                None => (
                    elements(live)
                        .iter()
                        .position(|element| is_key_of(key, element))
                        .map(PathStep::Index),
                    desired.and_then(|list| {
                        elements(list).iter().find(|element| is_key_of(key, element))
                    }),
                ),
            };
            let Some((step, live)) = step.and_then(|step| Some((step.clone(), at(live, &[step])?)))
            else {
                continue;
            };
            if wanted.is_none() && below.get(".").is_some() && matches!(step, PathStep::Index(_)) {
                self.note(&path.join(step), Some(live), None);
            } else {
                self.find_added(below, wanted, live, &path.join(step));
            }
        }
    }

    /// Finds what `live` has beyond `desired`, in a value that another manager holds whole.
    fn find_surplus(&mut self, desired: Option<&Value>, live: &Value, path: &Path) {
        match (desired, live) {
            _ if path.0.is_empty() => {}
            (None, _) => self.note(path, Some(live), None),
            (Some(desired), Value::Object(entries)) => {
                // `protocol: TCP` is skipped, because it is the one default that is common inside
                // such values.
                for (key, value) in
                    entries.iter().filter(|(key, value)| *key != "protocol" || *value != "TCP")
                {
                    self.find_surplus(
                        desired.get(key),
                        value,
                        &path.join(PathStep::Field(key.clone())),
                    );
                }
            }
            (Some(desired), Value::Array(elements)) => {
                for (index, value) in elements.iter().enumerate() {
                    self.find_surplus(
                        desired.get(index),
                        value,
                        &path.join(PathStep::Index(index)),
                    );
                }
            }
            _ => {}
        }
    }
}

/// Whether `key`, a `k:` or `v:` of `managedFields`, names `element`. A part of the key that the
/// element leaves out, such as a port's protocol, has its default.
pub(super) fn is_key_of(key: &str, element: &Value) -> bool {
    let Some((sort, Ok(key))) =
        key.split_once(':').map(|(sort, json)| (sort, json.parse::<Value>()))
    else {
        return false;
    };
    match sort {
        "v" => key == *element,
        "k" => entries(&key).all(|(name, value)| match element.get(name) {
            Some(present) => present == value,
            None => name != "protocol" || value == "TCP",
        }),
        _ => false,
    }
}
