//! The values that an expression works with, and the names that it reads them from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::object::group_of;
use crate::quantity::Quantity;

/// The fields of Kubernetes' own kinds that hold a map. The API server keeps each entry of a map,
/// even an empty one.
const MAPS: &[&str] = &[
    "annotations",
    "binaryData",
    "data",
    "hard",
    "labels",
    "limits",
    "matchLabels",
    "nodeSelector",
    "overhead",
    "requests",
    "selector",
    "stringData",
];

/// The fields of Kubernetes' own kinds that the API server keeps when they are `false` or `0`.
const KEEP_ZERO: &[&str] = &[
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "backoffLimit",
    "enableServiceLinks",
    "fsGroup",
    "hostUsers",
    "priority",
    "privileged",
    "readOnlyRootFilesystem",
    "replicas",
    "runAsGroup",
    "runAsNonRoot",
    "runAsUser",
    "shareProcessNamespace",
    "terminationGracePeriodSeconds",
];

#[derive(Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Text(Arc<str>),
    List(Arc<[Value]>, Order),
    Map(Arc<BTreeMap<Arc<str>, Value>>),
    Optional(Option<Arc<Value>>),
    Quantity(Arc<Quantity>),
    /// An empty field, such as `value: ""`, which the API server may drop before a policy sees it.
    MaybeDropped(Arc<Value>),
    /// A number that is not whole. No operation takes one.
    Fraction,
}

/// Whether the API server would have a list's elements in the same order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Fixed,
    /// The list was made from the keys of a map, which the API server visits at random.
    Random,
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn list(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::List(elements.into_iter().collect(), Order::Fixed)
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    /// The steps that it takes to go through the value once, without what is nested in it.
    pub fn cost(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / 10,
            Self::List(elements, _) => 1 + elements.len(),
            _ => 1,
        }
    }

    /// Converts `json`, without the fields that are null. With `drops_empty`, it is a part of an
    /// object that the API server decodes into a Go type.
    fn from_json(json: &Json, drops_empty: bool) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or(Self::Fraction, Self::Int),
            Json::String(text) => Self::text(text),
            Json::Array(elements) => {
                Self::list(elements.iter().map(|it| Self::from_json(it, drops_empty)))
            }
            Json::Object(fields) => {
                let set = fields.iter().filter(|(_, field)| !field.is_null());
                let convert = |(name, field): (&String, &Json)| {
                    let is_map = field.is_object() && MAPS.contains(&name.as_str());
                    let mut value = Self::from_json(field, drops_empty && !is_map);
                    if drops_empty && may_be_dropped(name, field) {
                        value = Self::MaybeDropped(value.into());
                    }
                    (name.as_str().into(), value)
                };
                Self::Map(Arc::new(set.map(convert).collect()))
            }
        }
    }
}

fn may_be_dropped(name: &str, field: &Json) -> bool {
    match field {
        Json::String(text) => text.is_empty(),
        Json::Array(elements) => elements.is_empty(),
        Json::Object(entries) => entries.is_empty() && MAPS.contains(&name),
        _ => (*field == false || *field == 0) && !KEEP_ZERO.contains(&name),
    }
}

/// The values of the names that an expression reads.
pub struct Bindings(BTreeMap<String, Value>);

impl Bindings {
    pub fn new<'a>(values: impl IntoIterator<Item = (&'a str, &'a Json)>) -> Self {
        let convert = |(name, json): (&str, &Json)| {
            let group = group_of(json["apiVersion"].as_str().unwrap_or_default());
            let is_custom = group.contains('.')
                && ![".k8s.io", ".openshift.io"].iter().any(|own| group.ends_with(own));
            (name.to_owned(), Value::from_json(json, !is_custom))
        };
        Self(values.into_iter().map(convert).collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }
}
