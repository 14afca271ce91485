//! The machinery that lets the model declare each argument once.
//!
//! A struct written inside [`block!`] has a [`Schema`], and can be decoded from a document with all
//! of its errors reported at once. The Terraform schema, the reference pages, the CRD and the field
//! names of the stored record are all derived from that schema.

mod decode;
mod macros;
mod stored;
mod wrappers;

use serde_json::Value;

pub use crate::block;
use crate::revision::FIRST_REVISION;
pub use decode::{Decode, Decoder, type_of};
pub(crate) use macros::{choice, text, text_in_json};
pub use wrappers::{Distinct, Inline, Overrides, Sensitive};

/// The type of an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schema {
    Bool,
    Integer,
    Text(Format),
    List(Box<Schema>),
    Set(Box<Schema>),
    Map(Box<Schema>),
    Block(Block),
}

/// As much of what a text must be as an editor can check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Any,
    OneOf(&'static [&'static str]),
    /// It matches this regular expression.
    Pattern(&'static str),
}

impl Format {
    pub const DNS_LABEL: Self = Self::Pattern("^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$");
    pub const DNS_NAME: Self =
        Self::Pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$");
}

/// A group of named arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub doc: String,
    pub fields: Vec<Field>,
}

impl Block {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

/// One argument of a [`Block`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in a document.
    pub name: &'static str,
    /// Its dotted path in a record's spec.
    pub key: String,
    pub doc: String,
    pub schema: Schema,
    pub required: bool,
    pub sensitive: bool,
    /// Whether leaving it out differs from giving it empty.
    pub nullable: bool,
    /// The revision of the first provider that knew it.
    pub since: u32,
}

impl Field {
    /// Describes a field of type `T`. Without a `key`, a record spells the name in camel case.
    pub fn new<T: Decode>(name: &'static str, key: Option<&str>, doc: &[&str]) -> Self {
        Self {
            name,
            key: key.map_or_else(|| camel_case(name), str::to_owned),
            doc: paragraph(doc),
            schema: T::schema(),
            required: T::absent().is_none(),
            sensitive: T::SENSITIVE,
            nullable: T::NULLABLE,
            since: FIRST_REVISION,
        }
    }

    pub fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }
}

/// A type whose schema is a [`Block`].
pub trait Declared: Decode {
    fn block() -> &'static Block;

    /// Reads the block's arguments from the mapping `value`, and ignores any other keys.
    fn decode_fields(value: &Value, decoder: &mut Decoder) -> Option<Self>;
}

/// Joins the lines of a doc comment.
pub fn paragraph(lines: &[&str]) -> String {
    crate::words::join(lines.iter().map(|line| line.trim()), " ")
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
