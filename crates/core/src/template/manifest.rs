//! The YAML that a template holds, parsed once.

use std::str::FromStr;

use serde_json::Value;

use crate::guardrail::flatten;
use crate::problem::{Invalid, invalid};
use crate::yaml::{self, Document, Scalars};

/// Objects, with their parameters not yet filled in. Its errors never quote a value.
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
            for (place, object) in flatten(&document.value) {
                let required = ["/apiVersion", "/kind", "/metadata/name"];
                if let Some(lacking) =
                    required.iter().find(|it| !object.pointer(it).is_some_and(Value::is_string))
                {
                    let (line, field) = (document.line(&place), lacking[1..].replace('/', "."));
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
