//! Derives Terraform's schemas from the model's.

use tenancy_core::schema::{Block as DeclaredBlock, Schema};
use tenancy_core::write_only;
use tenancy_plugin::{Attribute, Block, NestedBlock, Nesting, Presence, Type};

/// The configuration block for `declared`.
pub fn block(declared: &DeclaredBlock) -> Block {
    let mut block = Block { description: declared.doc.clone(), ..Block::default() };
    for field in &declared.fields {
        let name = field.name.to_owned();
        let description = field.doc.clone();
        if let Some((nesting, inner)) = nested(&field.schema) {
            let inner = Block { description, ..self::block(inner) };
            block.blocks.push(NestedBlock { name, nesting, block: inner });
        } else {
            let presence = if field.required { Presence::Required } else { Presence::Optional };
            let ty = value_type(&field.schema);
            let sensitive = field.sensitive;
            if write_only::is_possible(declared, field) {
                block.attributes.push(Attribute {
                    name: format!("{name}_wo"),
                    description: format!(
                        "Like `{name}`, but never in a plan or the state. It needs `{name}_wo_version`, \
                         and version 1.11 of either CLI."
                    ),
                    ty: ty.clone(),
                    presence: Presence::WriteOnly,
                    // It is never shown anyway. And OpenTofu takes a sensitive attribute that an older
                    // state lacks for a change, in a plan without a refresh.
                    sensitive: false,
                });
            }
            block.attributes.push(Attribute { name, description, ty, presence, sensitive });
        }
    }
    block
}

/// An attribute that the provider sets.
pub fn computed(name: &str, ty: Type, description: &str) -> Attribute {
    let name = name.to_owned();
    let description = description.to_owned();
    Attribute { name, description, ty, presence: Presence::Computed, sensitive: false }
}

pub fn set_of_strings() -> Type {
    Type::Set(Box::new(Type::String))
}

pub fn map_of_strings() -> Type {
    Type::Map(Box::new(Type::String))
}

pub fn value_type(schema: &Schema) -> Type {
    match schema {
        Schema::Bool => Type::Bool,
        Schema::Integer => Type::Number,
        Schema::Text(_) => Type::String,
        Schema::List(element) => Type::List(Box::new(value_type(element))),
        Schema::Set(element) => Type::Set(Box::new(value_type(element))),
        Schema::Map(element) => Type::Map(Box::new(value_type(element))),
        Schema::Block(declared) => Type::Object(
            declared.fields.iter().map(|it| (it.name.to_owned(), value_type(&it.schema))).collect(),
        ),
    }
}

fn nested(schema: &Schema) -> Option<(Nesting, &DeclaredBlock)> {
    match schema {
        Schema::Block(block) => Some((Nesting::Single, block)),
        Schema::List(element) => nested(element).map(|(_, block)| (Nesting::List, block)),
        _ => None,
    }
}
