//! Sensitive arguments that Terraform does not store.
//!
//! `X_wo` is another way to give `X`. The model and the record know only `X`, and `X_wo_version`, which
//! says that it came that way. While the version stays, so does the value in the record's Secret.

use serde_json::Value;

use crate::model::Selector;
use crate::object::{elements, entries};
use crate::schema::{Block, Decoder, Field};

/// Where a document has a sensitive argument that can be write-only.
#[derive(Clone, Copy, Debug)]
pub struct SecretPlace {
    /// The repeatable block that it is in, and the position there.
    pub list: Option<(&'static str, usize)>,
    pub name: &'static str,
}

/// Whether `field` of `block` can be given as write-only.
pub fn is_possible(block: &Block, field: &Field) -> bool {
    field.sensitive && block.field(&format!("{}_wo_version", field.name)).is_some()
}

impl SecretPlace {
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

    /// The places in `document` that are write-only.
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
    /// version of it. A block or an instance gets only a value for the same template and namespaces.
    pub fn stored_value<'a>(self, document: &Value, stored: &'a Value) -> Option<&'a Value> {
        let own = self.block_in(document);
        let mut found = self.same_version_in(document, stored);
        found.retain(|block| self.aim_of(block) == self.aim_of(own));
        if found.len() > 1 {
            found.retain(|block| parameters_of(block) == parameters_of(own));
        }
        let value = &found.first()?[self.name];
        found.iter().all(|block| block[self.name] == *value).then_some(value)
    }

    /// Whether this place of `document` may be one of the `stored` document for other namespaces,
    /// whose value is not the `given` one. Its version then says to keep a value that it must not get.
    pub fn is_ambiguous(self, document: &Value, stored: &Value, given: &Value) -> bool {
        let is_continued = |block: &&Value| {
            self.blocks_in(document).iter().any(|it| self.aim_of(it) == self.aim_of(block))
        };
        let mut gone = self.same_version_in(document, stored);
        gone.retain(|block| !is_continued(block));
        !gone.is_empty() && gone.iter().all(|block| block[self.name] != *given)
    }

    /// The blocks of the `stored` document that are for the same template as this place of `document`,
    /// and have a value of the same version.
    fn same_version_in<'a>(self, document: &Value, stored: &'a Value) -> Vec<&'a Value> {
        let own = self.block_in(document);
        let mut blocks: Vec<_> = self.blocks_in(stored).iter().collect();
        let version = format!("{}_wo_version", self.name);
        blocks.retain(|block| {
            let is_same_template = ["name", "version"].iter().all(|it| block[it] == own[it]);
            (self.list.is_none() || is_same_template)
                && block[&version] == own[&version]
                && !block[self.name].is_null()
        });
        blocks
    }

    fn block_in(self, document: &Value) -> &Value {
        self.list.map_or(document, |(list, position)| &document[list][position])
    }

    /// All blocks of `document` that are of the same sort as this place's.
    fn blocks_in(self, document: &Value) -> &[Value] {
        self.list.map_or(std::slice::from_ref(document), |(list, _)| elements(&document[list]))
    }

    /// Which template a `template` block or an instance applies, and where.
    fn aim_of(self, block: &Value) -> ([&Value; 2], Option<Selector>) {
        let fields =
            if self.list.is_some() { ["name", "version"] } else { ["template", "namespace"] };
        (fields.map(|field| &block[field]), Decoder::default().field(block, "selector"))
    }
}

fn parameters_of(block: &Value) -> Vec<(&String, &Value)> {
    entries(&block["parameters"]).collect()
}

/// Takes out of a record's `document` the values that must not get into a state, which has `in_state`
/// so far. Someone may have edited the versions out of the record, so a state with any write-only
/// argument takes no sensitive value that it does not have already.
pub fn hide(block: &Block, document: &mut Value, in_state: &Value) {
    let is_in_use = !SecretPlace::in_use(block, in_state).is_empty();
    for place in SecretPlace::all(block, document) {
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
    use crate::model::{TemplateInstance, Tenant};
    use crate::schema::Declared;

    fn tenant(blocks: &[(&str, Option<u32>, Option<&str>)]) -> Value {
        let block = |(name, version, value): &(&str, Option<u32>, Option<&str>)| json!({ "name": name, "sensitive_parameters_wo_version": version, "sensitive_parameters": value });
        json!({ "template": blocks.iter().map(block).collect::<Value>() })
    }

    /// A tenant with a block for each template, `tenancy.tf/kind`, version and value.
    fn aimed(blocks: &[(&str, &str, u32, Option<&str>)]) -> Value {
        let block = |(name, kind, version, value): &(&str, &str, u32, Option<&str>)| {
            let mut block = tenant(&[(name, Some(*version), *value)])["template"][0].take();
            block["selector"] = json!({ "match_labels": { "tenancy.tf/kind": kind } });
            block
        };
        json!({ "template": blocks.iter().map(block).collect::<Value>() })
    }

    fn stored() -> Value {
        aimed(&[
            ("a", "prod", 1, Some("p")),
            ("a", "dev", 1, Some("d")),
            ("b", "dev", 1, Some("b")),
        ])
    }

    #[test]
    fn a_block_keeps_its_own_value_for_as_long_as_its_version_and_its_selector_stay() {
        let next = aimed(&[("b", "dev", 2, None), ("a", "dev", 1, None), ("a", "qa", 1, None)]);
        let (places, stored) = (SecretPlace::in_use(Tenant::block(), &next), stored());
        let found: Vec<_> = places.iter().map(|it| it.stored_value(&next, &stored)).collect();
        assert_eq!(json!(found), json!([null, "d", null]));
    }

    #[test]
    fn a_new_selector_needs_the_same_value_or_a_new_version() {
        let is_ambiguous = |blocks: &[_], given: &str| {
            let next = aimed(blocks);
            SecretPlace::in_use(Tenant::block(), &next)[0].is_ambiguous(
                &next,
                &stored(),
                &json!(given),
            )
        };
        assert!(is_ambiguous(&[("b", "qa", 1, None)], "new"));
        assert!(!is_ambiguous(&[("b", "qa", 1, None)], "b"));
        assert!(!is_ambiguous(&[("b", "qa", 2, None)], "new"));
        assert!(!is_ambiguous(&[("b", "qa", 1, None), ("b", "dev", 1, None)], "new"));
    }

    #[test]
    fn an_instance_keeps_its_value_only_for_the_same_template_and_namespace() {
        let stored = json!({
            "template": "login",
            "namespace": "prod",
            "sensitive_parameters_wo_version": 1,
            "sensitive_parameters": "for-prod",
        });
        for (field, value, is_kept) in
            [("version", "2", true), ("namespace", "dev", false), ("template", "other", false)]
        {
            let mut next = stored.clone();
            next[field] = value.into();
            let place = SecretPlace::in_use(TemplateInstance::block(), &next)[0];
            assert_eq!(place.stored_value(&next, &stored).is_some(), is_kept, "{field}");
            assert_eq!(place.is_ambiguous(&next, &stored, &json!("for-dev")), !is_kept, "{field}");
        }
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
