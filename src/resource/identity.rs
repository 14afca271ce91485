//! A resource's identity: the arguments that its record's name is made of.

use tenancy_core::model::Spec;
use tenancy_plugin::{Attribute, Block, Presence, Type, Value};

use super::record_name;
use crate::document::plain_json;

/// The schema of a resource's identity. The integration config has no name argument, so it uses that of its record.
pub fn schema<S: Spec>() -> Block {
    let attribute = |name: &&str| {
        let is_required = S::block().field(name).is_some_and(|it| it.required);
        Attribute {
            name: (*name).to_owned(),
            description: format!("Its {name}."),
            ty: Type::String,
            presence: if is_required { Presence::Required } else { Presence::Optional },
            sensitive: false,
        }
    };
    Block { attributes: names::<S>().iter().map(attribute).collect(), ..Block::default() }
}

pub fn from_value<S: Spec>(value: &Value) -> Option<Value> {
    let name = record_name::<S>(value).filter(|_| !value.is_null())?;
    // A record's name has the parts with a dot between any two.
    let parts = name.splitn(names::<S>().len(), '.').map(Value::from);
    Some(Value::Map(names::<S>().iter().map(ToString::to_string).zip(parts).collect()))
}

pub fn record_of<S: Spec>(identity: &Value) -> String {
    S::name_of(&plain_json(identity)).unwrap_or_default()
}

fn names<S: Spec>() -> &'static [&'static str] {
    if S::IDENTITY.is_empty() { &["name"] } else { S::IDENTITY }
}
