//! The messages for resource identities and for `terraform query`.

use std::collections::BTreeMap;

use super::messages::{Diagnostic, DynamicValue};
use super::type_bytes;
use crate::schema::{self, Presence};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Identity {
    #[prost(message, optional, tag = "1")]
    pub data: Option<DynamicValue>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct IdentitySchemasReply {
    #[prost(btree_map = "string, message", tag = "1")]
    pub schemas: BTreeMap<String, IdentitySchema>,
}

/// Its version is always 0.
#[derive(Clone, PartialEq, prost::Message)]
pub struct IdentitySchema {
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<IdentityAttribute>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub ty: Vec<u8>,
    #[prost(bool, tag = "3")]
    pub required: bool,
    #[prost(bool, tag = "4")]
    pub optional: bool,
    #[prost(string, tag = "5")]
    pub description: String,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct IdentityReply {
    #[prost(message, optional, tag = "1")]
    pub identity: Option<Identity>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ListRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(bool, tag = "3")]
    pub wants_values: bool,
    #[prost(int64, tag = "4")]
    pub limit: i64,
}

/// One instance, or only diagnostics.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ListEvent {
    #[prost(message, optional, tag = "1")]
    pub identity: Option<Identity>,
    #[prost(string, tag = "2")]
    pub display_name: String,
    #[prost(message, optional, tag = "3")]
    pub value: Option<DynamicValue>,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
}

impl From<schema::Block> for IdentitySchema {
    fn from(block: schema::Block) -> Self {
        let attribute = |it: schema::Attribute| IdentityAttribute {
            name: it.name,
            ty: type_bytes(&it.ty),
            required: it.presence == Presence::Required,
            optional: it.presence != Presence::Required,
            description: it.description,
        };
        Self { attributes: block.attributes.into_iter().map(attribute).collect() }
    }
}
