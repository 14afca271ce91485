//! Parses Kubernetes manifests and Helm values, and flattens lists into their objects.

use std::borrow::Cow;
use std::str::FromStr;

use serde_json::Value;

use crate::problem::{Invalid, Path, PathStep, invalid};
use crate::words;
use crate::yaml::{self, Document, Scalars};

/// Objects whose template parameters are not yet filled in. A parse error never quotes a value,
/// which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest(Vec<Value>);

/// A chart's values, with their parameters not yet filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values(pub Value);

fn documents(text: &str) -> Result<Vec<Document>, Invalid> {
    let parsed =
        yaml::decode(text.as_bytes()).and_then(|text| yaml::parse(&text, Scalars::Kubernetes));
    parsed.map_err(|error| Invalid(error.to_string()))
}

impl Manifest {
    pub fn objects(&self) -> &[Value] {
        &self.0
    }
}

impl FromStr for Manifest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut objects = Vec::new();
        for document in documents(text)? {
            for (path, object) in flatten(&document.value) {
                let required = ["/apiVersion", "/kind", "/metadata/name"];
                let is_missing =
                    |pointer: &str| !object.pointer(pointer).is_some_and(Value::is_string);
                if let Some(missing) = required.into_iter().find(|pointer| is_missing(pointer)) {
                    let line = document.line(&path);
                    let field = missing[1..].replace('/', ".");
                    invalid!(
                        "line {line}: this is not a Kubernetes object, for it has no text for \
                         {field}"
                    );
                }
                objects.push(object.into_owned());
            }
        }
        Ok(Self(objects))
    }
}

impl FromStr for Values {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match &mut documents(text)?[..] {
            [] => Ok(Self(serde_json::json!({}))),
            [only] if only.value.is_object() => Ok(Self(only.value.take())),
            _ => invalid!("a chart's values are one YAML mapping"),
        }
    }
}

crate::decode_by_parsing!(Manifest);
crate::decode_by_parsing!(Values);

/// The objects in `document`, each with its path: the document itself or, if it is a list, the
/// items at any depth. They come one at a time, because an item without a kind has to be copied.
pub fn flatten(document: &Value) -> Box<dyn Iterator<Item = (Path, Cow<'_, Value>)> + '_> {
    let kind = document["kind"].as_str().unwrap_or_default();
    // As in kubectl, any object with `items` is a list.
    let (items_path, items) = match (document, document.get("items")) {
        (Value::Array(items), _) => (Path::default(), items.as_slice()),
        (_, Some(Value::Array(items))) => (Path::default().fields("items"), items.as_slice()),
        (_, Some(Value::Null)) if kind.ends_with("List") => return Box::new(std::iter::empty()),
        _ => return Box::new(std::iter::once((Path::default(), Cow::Borrowed(document)))),
    };
    let item_kind = kind.strip_suffix("List").filter(|stem| !stem.is_empty());
    Box::new(items.iter().enumerate().flat_map(move |(index, item)| {
        let place = items_path.join(PathStep::Index(index));
        flatten(item).map(move |(inner, mut object)| {
            // The API server omits `kind` and `apiVersion` from the items of a list such as a
            // PodList.
            if let Some(item_kind) = item_kind
                && object.is_object()
                && object["kind"].is_null()
            {
                object.to_mut()["kind"] = item_kind.into();
                object.to_mut()["apiVersion"] = document["apiVersion"].clone();
            }
            (place.clone().concat(&inner), object)
        })
    }))
}

/// `Kind/namespace/name`, as far as `object` has them.
pub fn describe(object: &Value) -> String {
    let metadata = &object["metadata"];
    let name = metadata["name"].as_str().or_else(|| metadata["generateName"].as_str());
    words::join(
        [object["kind"].as_str(), metadata["namespace"].as_str(), name].into_iter().flatten(),
        "/",
    )
}
