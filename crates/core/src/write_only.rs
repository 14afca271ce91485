//! Sensitive arguments that Terraform does not store.
//!
//! `X_wo` is another way to give `X`. The model and the record know only `X`, and `X_wo_version`, which
//! says that it came that way. While the version stays, so does the value in the record's Secret.

use serde_json::Value;

use crate::object::elements;
use crate::schema::{Block, Field};

/// Where a document has a sensitive argument that can be write-only.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The repeatable block that it is in, and the position there.
    pub list: Option<(&'static str, usize)>,
    pub name: &'static str,
}

/// Whether `field` of `block` can be given as write-only.
pub fn is_possible(block: &Block, field: &Field) -> bool {
    field.sensitive && block.field(&format!("{}_wo_version", field.name)).is_some()
}

impl Place {
    /// Each one in a `document` of `block`, whether it is set or not.
    pub fn all(block: &Block, document: &Value) -> Vec<Self> {
        let names = |block: &Block| -> Vec<_> {
            block.fields.iter().filter(|it| is_possible(block, it)).map(|it| it.name).collect()
        };
        let mut places: Vec<_> =
            names(block).into_iter().map(|name| Self { list: None, name }).collect();
        for field in &block.fields {
            for name in field.schema.block().map(names).unwrap_or_default() {
                let positions = 0..elements(&document[field.name]).len();
                places.extend(positions.map(|it| Self { list: Some((field.name, it)), name }));
            }
        }
        places
    }

    /// Those among them that are write-only.
    pub fn in_use(block: &Block, document: &Value) -> Vec<Self> {
        let mut places = Self::all(block, document);
        places.retain(|place| !place.version(document).is_null());
        places
    }

    pub fn version(self, document: &Value) -> &Value {
        &self.block_in(document)[format!("{}_wo_version", self.name)]
    }

    pub fn value(self, document: &Value) -> &Value {
        &self.block_in(document)[self.name]
    }

    pub fn set(self, document: &mut Value, value: Value) {
        match self.list {
            Some((list, position)) => document[list][position][self.name] = value,
            None => document[self.name] = value,
        }
    }

    /// The value for this place of `document` in a record's `stored` document, if that has the same
    /// version of it.
    pub fn stored_value<'a>(self, document: &Value, stored: &'a Value) -> Option<&'a Value> {
        let mut place = self;
        // A block is found by its template, because another may have been put before it.
        if let Some((list, position)) = self.list {
            let own = self.block_in(document);
            let is_alike =
                |other: &Value| ["name", "version"].iter().all(|it| other[it] == own[it]);
            let earlier =
                elements(&document[list])[..position].iter().filter(|it| is_alike(it)).count();
            let (found, _) = elements(&stored[list])
                .iter()
                .enumerate()
                .filter(|(_, it)| is_alike(it))
                .nth(earlier)?;
            place.list = Some((list, found));
        }
        Some(place.value(stored))
            .filter(|it| !it.is_null() && place.version(stored) == self.version(document))
    }

    fn block_in(self, document: &Value) -> &Value {
        self.list.map_or(document, |(list, position)| &document[list][position])
    }
}

/// Takes out of a record's `document` the values that must not get into a state, which has `in_state`
/// so far. Someone may have edited the versions out of the record, so a state with any write-only
/// argument takes no sensitive value that it does not have already.
pub fn hide(block: &Block, document: &mut Value, in_state: &Value) {
    let is_in_use = !Place::in_use(block, in_state).is_empty();
    for place in Place::all(block, document) {
        if !place.version(document).is_null()
            || (is_in_use && place.value(document) != place.value(in_state))
        {
            place.set(document, Value::Null);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Tenant;
    use crate::schema::Declared;

    fn tenant(blocks: &[(&str, Option<u32>, Option<&str>)]) -> Value {
        let block = |(name, version, value): &(&str, Option<u32>, Option<&str>)| json!({ "name": name, "sensitive_parameters_wo_version": version, "sensitive_parameters": value });
        json!({ "template": blocks.iter().map(block).collect::<Value>() })
    }

    #[test]
    fn a_block_keeps_its_own_value_for_as_long_as_its_version_stays() {
        let stored = tenant(&[
            ("a", Some(1), Some("first")),
            ("a", Some(1), Some("second")),
            ("b", Some(1), Some("b")),
        ]);
        let next = tenant(&[
            ("c", Some(1), None),
            ("b", Some(2), None),
            ("a", Some(1), None),
            ("a", Some(1), None),
        ]);
        let places = Place::in_use(Tenant::block(), &next);
        let found: Vec<_> = places.iter().map(|it| it.stored_value(&next, &stored)).collect();
        assert_eq!(json!(found), json!([null, null, "first", "second"]));
    }

    #[test]
    fn no_edit_of_a_record_brings_a_write_only_value_into_the_state() {
        let in_state = tenant(&[("a", Some(1), None), ("b", None, Some("known"))]);
        let mut edited = tenant(&[
            ("a", None, Some("secret")),
            ("b", None, Some("known")),
            ("c", None, Some("secret")),
        ]);
        hide(Tenant::block(), &mut edited, &in_state);
        assert_eq!(
            edited,
            tenant(&[("a", None, None), ("b", None, Some("known")), ("c", None, None)])
        );
    }
}
