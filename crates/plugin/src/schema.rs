//! The schemas that a provider declares for its configuration, resources and functions.

use crate::value::{Type, Value};

/// A configuration block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Markdown.
    pub description: String,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<NestedBlock>,
}

impl Block {
    /// The object type of the block's values.
    pub fn value_type(&self) -> Type {
        let attributes =
            self.attributes.iter().map(|attribute| (attribute.name.clone(), attribute.ty.clone()));
        let blocks = self.blocks.iter().map(|nested| {
            let ty = match nested.nesting {
                Nesting::Single => nested.block.value_type(),
                Nesting::List => Type::List(Box::new(nested.block.value_type())),
            };
            (nested.name.clone(), ty)
        });
        Type::Object(attributes.chain(blocks).collect())
    }

    /// Sets each write-only argument in `value` to null, and returns the names of those that were set.
    pub(crate) fn clear_write_only(&self, value: &mut Value) -> Vec<&str> {
        let Value::Map(fields) = value else { return Vec::new() };
        let mut cleared = Vec::new();
        for attribute in self.attributes.iter().filter(|it| it.presence == Presence::WriteOnly) {
            if fields.get_mut(&attribute.name).is_some_and(|it| !std::mem::take(it).is_null()) {
                cleared.push(attribute.name.as_str());
            }
        }
        for NestedBlock { name, block, .. } in &self.blocks {
            match fields.get_mut(name) {
                Some(Value::List(elements)) => {
                    cleared.extend(elements.iter_mut().flat_map(|it| block.clear_write_only(it)));
                }
                Some(single) => cleared.extend(block.clear_write_only(single)),
                None => {}
            }
        }
        cleared
    }

    /// Adds an empty list for each repeatable block that `state` lacks because it is older. That is
    /// what a configuration without the block has, and a null would plan an update.
    pub(crate) fn add_missing_lists(&self, state: &mut serde_json::Value) {
        let Some(fields) = state.as_object_mut() else { return };
        for NestedBlock { name, nesting, block } in &self.blocks {
            let value = fields.entry(name).or_insert(serde_json::Value::Null);
            match (nesting, value) {
                (Nesting::Single, value) => block.add_missing_lists(value),
                (Nesting::List, serde_json::Value::Array(elements)) => {
                    for element in elements {
                        block.add_missing_lists(element);
                    }
                }
                (Nesting::List, value) if value.is_null() => *value = serde_json::json!([]),
                (Nesting::List, _) => {}
            }
        }
    }
}

/// An argument or a computed value of a [`Block`].
#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    /// Markdown.
    pub description: String,
    pub ty: Type,
    pub presence: Presence,
    pub sensitive: bool,
}

/// Who sets an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// Optional, and in neither a plan nor the state.
    WriteOnly,
    Computed,
}

/// A block inside a block.
///
/// This crate has no nested attributes, on purpose: both CLIs silently drop a misspelt key in a
/// nested attribute, whereas in a block it is an error.
#[derive(Clone, Debug)]
pub struct NestedBlock {
    pub name: String,
    pub nesting: Nesting,
    pub block: Block,
}

/// How often a nested block may appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// At most once; null when absent.
    Single,
    List,
}

/// How a provider function is called.
#[derive(Clone, Debug)]
pub struct Signature {
    pub summary: String,
    /// Markdown.
    pub description: String,
    pub parameters: Vec<Parameter>,
    /// Takes any further arguments.
    pub variadic: Option<Parameter>,
    pub returns: Type,
}

/// A function's parameter. The CLI never passes null for it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// Markdown.
    pub description: String,
    pub ty: Type,
    /// Without this, the CLI skips the call while any part of the argument is unknown.
    pub takes_unknown: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_older_state_gets_an_empty_list_for_each_newer_block_at_any_depth() {
        let with = |name: &str, nesting, block| Block {
            blocks: vec![NestedBlock { name: name.into(), nesting, block }],
            ..Block::default()
        };
        let inner = with("new", Nesting::List, Block::default());
        let schema = with("many", Nesting::List, with("one", Nesting::Single, inner));
        let mut state = json!({ "many": [{ "one": {} }, { "one": { "new": [{}] } }, {}] });
        schema.add_missing_lists(&mut state);
        let expected =
            json!([{ "one": { "new": [] } }, { "one": { "new": [{}] } }, { "one": null }]);
        assert_eq!(state["many"], expected);
    }
}
