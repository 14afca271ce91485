//! Converts between a document, which has Terraform's argument names, and a record's spec, which
//! has the CRD's field names.
//!
//! Values are copied as they were written, so an import gives back the user's own spelling.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Block, Field, Schema};
use crate::object::without_nulls;
use crate::problem::{Path, PathStep};
use crate::revision::FIRST_REVISION;

impl Block {
    /// The spec that stores `document`.
    pub fn to_spec(&self, document: &Value) -> Value {
        let mut spec = json!({});
        for field in &self.fields {
            let value = match (&field.schema, &document[field.name]) {
                (_, Value::Null) => continue,
                // Terraform sends an empty list for a repeatable block that is not there.
                (Schema::List(element), Value::Array(blocks))
                    if blocks.is_empty() && element.is_block() =>
                {
                    continue;
                }
                (Schema::Map(_), entries) => without_nulls(entries),
                (schema, value) => schema.map_blocks(value, &mut Self::to_spec),
            };
            *field.key.split('.').fold(&mut spec, |parent, key| &mut parent[key]) = value;
        }
        spec
    }

    /// The revision of the oldest provider that knows every argument that `document` uses.
    pub fn revision_for(&self, document: &Value) -> u32 {
        let needed = |field: &Field| {
            let value = &document[field.name];
            // An empty block or list can mean something, but only where it differs from none.
            let is_used = if field.nullable { !value.is_null() } else { !is_unset(value) };
            let blocks = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let inner = blocks.iter().filter_map(|it| Some(field.schema.block()?.revision_for(it)));
            inner.chain(is_used.then_some(field.since)).max()
        };
        self.fields.iter().filter_map(needed).max().unwrap_or(FIRST_REVISION)
    }

    /// Removes the non-empty sensitive arguments from `spec`, and returns them by JSON pointer.
    pub fn take_secrets(&self, spec: &mut Value) -> BTreeMap<String, Value> {
        let mut secrets = BTreeMap::new();
        for field in &self.fields {
            let pointer = format!("/{}", field.key.replace('.', "/"));
            let Some((parent, key)) = pointer.rsplit_once('/') else { continue };
            let Some(Value::Object(parent)) = spec.pointer_mut(parent) else { continue };
            let blocks: Vec<_> = match (parent.get_mut(key), field.schema.block()) {
                (Some(value), _) if field.sensitive && !is_blank(value) => {
                    secrets.extend(parent.remove(key).map(|secret| (pointer, secret)));
                    continue;
                }
                (Some(Value::Array(elements)), Some(_)) => (0..)
                    .zip(elements)
                    .map(|(index, element)| (format!("{pointer}/{index}"), element))
                    .collect(),
                (Some(value), Some(_)) => vec![(pointer, value)],
                _ => continue,
            };
            let Some(block) = field.schema.block() else { continue };
            for (outer, value) in blocks {
                for (inner, secret) in block.take_secrets(value) {
                    secrets.insert(format!("{outer}{inner}"), secret);
                }
            }
        }
        secrets
    }

    /// The document that `spec` stores. What this release does not know is left out.
    pub fn to_document(&self, spec: &Value) -> Value {
        if !spec.is_object() {
            // Pass the value on unchanged, so that the decoder reports its wrong type.
            return spec.clone();
        }
        let argument = |field: &Field| {
            let value = field.stored_in(spec)?;
            Some((field.name, field.schema.map_blocks(value, &mut Self::to_document)))
        };
        self.fields.iter().filter_map(argument).collect()
    }

    /// The JSON pointers of the parts of `spec` that this release does not know.
    pub fn unknown_in(&self, spec: &Value) -> Vec<String> {
        fn find_lost(before: &Value, after: &Value, pointer: &str, found: &mut Vec<String>) {
            let mut visit = |step: &str, before: &Value, after: Option<&Value>| {
                let pointer = format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1"));
                match after {
                    Some(after) => find_lost(before, after, &pointer, found),
                    None if is_blank(before) => {}
                    None => found.push(pointer),
                }
            };
            match before {
                Value::Object(entries) => {
                    entries.iter().for_each(|(key, value)| visit(key, value, after.get(key)));
                }
                Value::Array(elements) => {
                    for (index, element) in elements.iter().enumerate() {
                        visit(&index.to_string(), element, after.get(index));
                    }
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        find_lost(spec, &self.to_spec(&self.to_document(spec)), "", &mut found);
        found
    }

    /// Where in the spec the argument at `path` is stored.
    pub fn path_in_spec(&self, path: &Path) -> Path {
        let mut block = Some(self);
        let mut stored = Path::default();
        for step in &path.0 {
            let field = match (block, step) {
                (Some(block), PathStep::Field(name)) => block.field(name),
                _ => None,
            };
            if let Some(field) = field {
                stored = stored.fields(&field.key);
                block = field.schema.block();
            } else {
                stored = stored.join(step.clone());
            }
        }
        stored
    }

    /// Converts the booleans and integers of a `document` whose scalars were all read as text.
    pub fn typed(&self, document: &Value) -> Value {
        let Value::Object(arguments) = document else { return document.clone() };
        let typed = |(name, value): (&String, &Value)| {
            let field = self.field(name);
            (name.clone(), field.map_or_else(|| value.clone(), |field| field.schema.typed(value)))
        };
        arguments.iter().map(typed).collect()
    }

    /// The `OpenAPI` schema of the spec. It keeps unknown fields, which may be a newer release's.
    pub fn openapi(&self) -> Value {
        let open = || json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let mut schema = open();
        for field in &self.fields {
            let property = field.key.split('.').fold(&mut schema, |parent, key| {
                let property = &mut parent["properties"][key];
                if property.is_null() {
                    *property = open();
                }
                property
            });
            *property = field.schema.openapi();
        }
        schema
    }
}

impl Field {
    fn stored_in<'a>(&self, spec: &'a Value) -> Option<&'a Value> {
        self.key
            .split('.')
            .try_fold(spec, |parent, key| parent.get(key))
            .filter(|value| !value.is_null())
    }
}

impl Schema {
    pub fn is_block(&self) -> bool {
        matches!(self, Self::Block(_))
    }

    /// The block, if this is a block or a list of blocks.
    pub fn block(&self) -> Option<&Block> {
        match self {
            Self::Block(block) => Some(block),
            Self::List(element) => element.block(),
            _ => None,
        }
    }

    fn typed(&self, value: &Value) -> Value {
        let converted = match (self, value) {
            (Self::Bool, Value::String(text)) => crate::yaml::boolean(text).map(Value::from),
            (Self::Integer, Value::String(text)) => text.parse::<i64>().ok().map(Value::from),
            (Self::Block(block), _) => Some(block.typed(value)),
            (Self::List(schema) | Self::Set(schema), Value::Array(elements)) => {
                Some(elements.iter().map(|element| schema.typed(element)).collect())
            }
            (Self::Map(schema), Value::Object(entries)) => {
                Some(entries.iter().map(|(key, entry)| (key, schema.typed(entry))).collect())
            }
            _ => None,
        };
        converted.unwrap_or_else(|| value.clone())
    }

    /// `value`, with each block in it put through `convert`.
    fn map_blocks(
        &self,
        value: &Value,
        convert: &mut impl FnMut(&Block, &Value) -> Value,
    ) -> Value {
        match (self, value) {
            (Self::Block(block), _) => convert(block, value),
            (Self::List(schema), Value::Array(elements)) => {
                elements.iter().map(|element| schema.map_blocks(element, convert)).collect()
            }
            _ => value.clone(),
        }
    }

    fn openapi(&self) -> Value {
        match self {
            Self::Bool => json!({ "type": "boolean" }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Text(_) => json!({ "type": "string" }),
            Self::List(element) | Self::Set(element) => {
                json!({ "type": "array", "items": element.openapi() })
            }
            Self::Map(element) => {
                json!({ "type": "object", "additionalProperties": element.openapi() })
            }
            Self::Block(block) => block.openapi(),
        }
    }
}

/// A map, and the maps in it, without the null entries by which a Terraform module leaves one out.
fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

fn is_unset(value: &Value) -> bool {
    is_blank(value) || *value == false
}
