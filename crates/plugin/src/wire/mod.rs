//! The protocol's messages, and conversions to them from this crate's types.

mod identity;
mod messages;

pub use identity::*;
pub use messages::*;

use crate::diagnostic::{self, Severity, Step};
use crate::schema::{self, Nesting, Presence};
use crate::value::Type;

impl From<diagnostic::Diagnostic> for Diagnostic {
    fn from(diagnostic: diagnostic::Diagnostic) -> Self {
        Self {
            severity: match diagnostic.severity {
                Severity::Error => SEVERITY_ERROR,
                Severity::Warning => SEVERITY_WARNING,
            },
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            attribute: (!diagnostic.path.is_empty()).then(|| diagnostic.path.into_iter().collect()),
        }
    }
}

impl FromIterator<Step> for AttributePath {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        let step = |step| match step {
            Step::Attribute(name) => PathStep { attribute: Some(name), ..PathStep::default() },
            Step::Key(key) => PathStep { key: Some(key), ..PathStep::default() },
            Step::Index(index) => PathStep { index: index.try_into().ok(), ..PathStep::default() },
        };
        Self { steps: steps.into_iter().map(step).collect() }
    }
}

impl Schema {
    pub fn new(version: i64, block: schema::Block) -> Self {
        Self { version, block: Some(block.into()) }
    }
}

impl From<schema::Block> for Block {
    fn from(block: schema::Block) -> Self {
        let attribute = |attribute: schema::Attribute| Attribute {
            name: attribute.name,
            ty: type_bytes(&attribute.ty),
            description: attribute.description,
            required: attribute.presence == Presence::Required,
            optional: matches!(attribute.presence, Presence::Optional | Presence::WriteOnly),
            write_only: attribute.presence == Presence::WriteOnly,
            computed: attribute.presence == Presence::Computed,
            sensitive: attribute.sensitive,
            description_kind: MARKDOWN,
        };
        let nested = |nested: schema::NestedBlock| NestedBlock {
            name: nested.name,
            block: Some(nested.block.into()),
            nesting: match nested.nesting {
                Nesting::Single => NESTING_SINGLE,
                Nesting::List => NESTING_LIST,
            },
        };
        Self {
            attributes: block.attributes.into_iter().map(attribute).collect(),
            blocks: block.blocks.into_iter().map(nested).collect(),
            description: block.description,
            description_kind: MARKDOWN,
        }
    }
}

impl From<schema::Signature> for Function {
    fn from(signature: schema::Signature) -> Self {
        let parameter = |parameter: schema::Parameter| Parameter {
            name: parameter.name,
            ty: type_bytes(&parameter.ty),
            takes_unknown: parameter.takes_unknown,
            description: parameter.description,
            description_kind: MARKDOWN,
        };
        Self {
            parameters: signature.parameters.into_iter().map(parameter).collect(),
            variadic: signature.variadic.map(parameter),
            returns: Some(Return { ty: type_bytes(&signature.returns) }),
            summary: signature.summary,
            description: signature.description,
            description_kind: MARKDOWN,
        }
    }
}

fn type_bytes(ty: &Type) -> Vec<u8> {
    ty.to_json().to_string().into_bytes()
}
