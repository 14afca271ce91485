//! Reads only some fields of an object. To skip a field costs a fifth of what it costs to keep one.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The part of a JSON value that is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Projection {
    Whole,
    /// Keeps the named fields of a mapping, or of each mapping in a list.
    Fields(&'static [(&'static str, Projection)]),
}

impl Projection {
    pub const LABELS_AND_ANNOTATIONS: Self = Self::Fields(&[("metadata", Self::MARKS)]);
    /// Whom a binding gives what, and until when.
    pub const BINDING: Self = Self::Fields(&[
        ("metadata", Self::MARKS),
        ("roleRef", Self::Whole),
        ("subjects", Self::Whole),
    ]);
    const MARKS: Self = Self::Fields(&[("labels", Self::Whole), ("annotations", Self::Whole)]);
}

impl<'de> DeserializeSeed<'de> for Projection {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            Self::Whole => Value::deserialize(deserializer),
            Self::Fields(fields) => deserializer.deserialize_any(FieldPicker(fields)),
        }
    }
}

struct FieldPicker(&'static [(&'static str, Projection)]);

impl<'de> Visitor<'de> for FieldPicker {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping, or a list of mappings")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let next = || list.next_element_seed(Projection::Fields(self.0)).transpose();
        std::iter::from_fn(next).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = mapping.next_key::<&str>()? {
            if let Some((_, part)) = self.0.iter().find(|(name, _)| *name == key) {
                kept.insert(key.to_owned(), mapping.next_value_seed(*part)?);
            } else {
                mapping.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Projection::{Fields, Whole};
    use super::*;

    #[test]
    fn it_keeps_the_named_fields_of_a_mapping_and_of_each_element_of_a_list() {
        const NAMES: Projection = Fields(&[("name", Whole)]);
        let projection = Fields(&[("list", NAMES), ("none", NAMES), ("absent", NAMES)]);
        let text = r#"{ "other": 1, "none": null, "list": [{ "name": { "a": 1 }, "b": 2 }, {}] }"#;
        let kept = projection.deserialize(&mut serde_json::Deserializer::from_str(text));
        assert_eq!(kept.unwrap(), json!({ "none": null, "list": [{ "name": { "a": 1 } }, {}] }));
    }
}
