//! Converts between Terraform's values and the JSON documents that the model reads.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use tenancy_core::object::{elements, entries};
use tenancy_core::problem::{Path, PathStep, Problem, Problems};
use tenancy_core::schema::{Block, Declared, Decoder, Schema};
use tenancy_plugin::{Diagnostics, Number, Value};

use crate::diagnostics;

/// A document in which some values may not be known until apply.
pub struct PartialDocument {
    /// It has null in place of each unknown value.
    pub document: Json,
    unknown: BTreeSet<Path>,
}

impl PartialDocument {
    /// The arguments of `T` in `value`. Any other attribute is left out.
    pub fn new<T: Declared>(value: &Value) -> Self {
        let mut unknown = BTreeSet::new();
        let document = block_to_json(T::block(), value, &Path::default(), &mut unknown);
        Self { document, unknown }
    }

    pub fn is_known(&self) -> bool {
        self.unknown.is_empty()
    }

    /// A decoder that skips the unknown values.
    pub fn decoder(&self) -> Decoder {
        Decoder::skipping(self.unknown.clone())
    }

    /// All that `check` finds wrong with the known parts.
    pub fn problems<T>(&self, check: impl FnOnce(&Json, &mut Decoder) -> T) -> Vec<Problem> {
        let mut decoder = self.decoder();
        check(&self.document, &mut decoder);
        decoder.into_problems()
    }

    /// The model of a document whose values are all known.
    pub fn read<T: Declared>(
        &self,
        read: fn(&Json) -> Result<T, Problems>,
    ) -> Result<T, Diagnostics> {
        read(&self.document)
            .map_err(|problems| Diagnostics(diagnostics::of_problems::<T>("", problems.0)))
    }
}

fn block_to_json(block: &Block, value: &Value, path: &Path, unknown: &mut BTreeSet<Path>) -> Json {
    let fields = block.fields.iter().map(|field| {
        (
            field.name,
            to_json(&field.schema, value.get(field.name), &path.fields(field.name), unknown),
        )
    });
    fields.collect()
}

fn to_json(schema: &Schema, value: &Value, path: &Path, unknown: &mut BTreeSet<Path>) -> Json {
    match (value, schema) {
        (Value::Unknown, _) => {
            unknown.insert(path.clone());
            Json::Null
        }
        (Value::Map(_), Schema::Block(block)) => block_to_json(block, value, path, unknown),
        (Value::Map(entries), Schema::Map(element)) => (entries.iter())
            .map(|(key, value)| {
                (key, to_json(element, value, &path.join(PathStep::Key(key.clone())), unknown))
            })
            .collect(),
        (Value::List(elements), Schema::List(element) | Schema::Set(element)) => (0..)
            .zip(elements)
            .map(|(index, value)| {
                to_json(element, value, &path.join(PathStep::Index(index)), unknown)
            })
            .collect(),
        _ => plain_json(value),
    }
}

/// A value of any type as JSON.
pub fn plain_json(value: &Value) -> Json {
    match value {
        Value::Null | Value::Unknown => Json::Null,
        Value::Bool(boolean) => (*boolean).into(),
        Value::String(text) => text.as_str().into(),
        Value::Number(Number::Integer(number)) => (*number).into(),
        Value::Number(Number::Float(number)) => (*number).into(),
        Value::Number(Number::Decimal(text)) => {
            text.parse().unwrap_or_else(|_| text.as_str().into())
        }
        Value::List(elements) => elements.iter().map(plain_json).collect(),
        Value::Map(entries) => {
            entries.iter().map(|(key, value)| (key, plain_json(value))).collect()
        }
        Value::Dynamic(_, value) => plain_json(value),
    }
}

/// The value of a valid `document`.
pub fn to_value(block: &Block, document: &Json) -> Value {
    let fields = block.fields.iter();
    Value::Map(
        fields
            .map(|field| (field.name.to_owned(), from_json(&field.schema, &document[field.name])))
            .collect(),
    )
}

fn from_json(schema: &Schema, json: &Json) -> Value {
    match (schema, json) {
        (Schema::List(element), Json::Null) if element.is_block() => Value::List(Vec::new()),
        (_, Json::Null) => Value::Null,
        (Schema::Block(block), _) => to_value(block, json),
        (Schema::List(element) | Schema::Set(element), _) => {
            Value::List(elements(json).iter().map(|json| from_json(element, json)).collect())
        }
        (Schema::Map(element), _) => Value::Map(
            entries(json).map(|(key, json)| (key.clone(), from_json(element, json))).collect(),
        ),
        (Schema::Bool, _) => json.as_bool().map_or(Value::Null, Value::Bool),
        (Schema::Integer, _) => {
            json.as_i64().map_or(Value::Null, |number| Value::Number(Number::Integer(number)))
        }
        (Schema::Text(_), Json::String(text)) => text.as_str().into(),
        (Schema::Text(_), _) => Value::String(json.to_string()),
    }
}

/// Copies into `state` each argument that has another value in a record's `document`. The other
/// arguments stay exactly as the user wrote them.
pub fn refresh<T: Declared>(state: &mut Value, document: &Json) {
    let block = T::block();
    let as_stored = |document: &Json| block.to_document(&block.to_spec(document));
    let in_state = as_stored(&PartialDocument::new::<T>(state).document);
    let in_record = as_stored(document);
    for field in block.fields.iter().filter(|field| in_state[field.name] != in_record[field.name]) {
        state.set(field.name, from_json(&field.schema, &in_record[field.name]));
    }
}

/// A list or set of strings.
pub fn strings<T: ToString>(items: impl IntoIterator<Item = T>) -> Value {
    Value::List(items.into_iter().map(|item| Value::String(item.to_string())).collect())
}

/// A map of strings.
pub fn string_map<K: ToString, V: ToString>(entries: impl IntoIterator<Item = (K, V)>) -> Value {
    let entry = |(key, value): (K, V)| (key.to_string(), Value::String(value.to_string()));
    Value::Map(entries.into_iter().map(entry).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::model::{Quota, Spec};

    use super::*;

    fn quota(hard: &str) -> Json {
        json!({ "name": "small", "hard": { "requests.memory": hard } })
    }

    #[test]
    fn an_unknown_value_is_no_problem_but_a_wrong_one_beside_it_is() {
        let mut value = to_value(Quota::block(), &quota("lots"));
        value.set("name", Value::Unknown);
        let partial = PartialDocument::new::<Quota>(&value);
        assert!(!partial.is_known());
        let places =
            partial.problems(Quota::check).into_iter().map(|problem| problem.path.to_string());
        assert_eq!(places.collect::<Vec<_>>(), [r#"hard["requests.memory"]"#]);
    }

    #[test]
    fn a_refresh_takes_the_records_arguments_and_keeps_what_is_not_in_a_record() {
        let mut state = to_value(Quota::block(), &quota("1Gi"));
        state.set("cluster_id", "uid");
        refresh::<Quota>(&mut state, &quota("2Gi"));
        assert_eq!(state.get("hard").get("requests.memory").as_str(), Some("2Gi"));
        assert_eq!(state.get("cluster_id").as_str(), Some("uid"));
    }
}
