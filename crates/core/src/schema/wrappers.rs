//! Types that change how the value inside them is declared, read or shown.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::Deref;

use serde_json::Value;

use super::{Declared, Decode, Decoder, Field, Schema, paragraph};

/// A list in which a duplicate is an error. In a set, Terraform would silently drop the duplicate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Distinct<T>(BTreeSet<T>);

impl<T> Deref for Distinct<T> {
    type Target = BTreeSet<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: Decode + Ord + Display> Decode for Distinct<T> {
    fn schema() -> Schema {
        Vec::<T>::schema()
    }

    fn absent() -> Option<Self> {
        Some(Self(BTreeSet::new()))
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        let mut seen = BTreeSet::new();
        decoder.elements(value, |element, decoder| {
            let duplicate = seen.replace(T::decode(element, decoder)?)?;
            decoder.error(format!("\"{duplicate}\" is listed twice; list each name once"));
            Some(())
        })?;
        Some(Self(seen))
    }
}

/// A value that stays out of plans, logs and records. The errors of `T` must not quote the value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Sensitive<T>(pub T);

impl<T> fmt::Debug for Sensitive<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(sensitive)")
    }
}

impl<T: Decode> Decode for Sensitive<T> {
    const SENSITIVE: bool = true;

    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        T::absent().map(Self)
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        T::decode(value, decoder).map(Self)
    }
}

/// A block whose arguments users write directly in the block around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inline<T>(pub T);

impl<T> Deref for Inline<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Declared> Decode for Inline<T> {
    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        T::absent().map(Self)
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        T::decode_fields(value, decoder).map(Self)
    }

    fn fields(_name: &'static str, _key: Option<&str>, _doc: &[&str]) -> Vec<Field> {
        T::block().fields.clone()
    }

    fn decode_field(block: &Value, _name: &str, decoder: &mut Decoder) -> Option<Self> {
        Self::decode(block, decoder)
    }
}

/// As [`Inline`], for a block whose arguments replace those of another. An argument that is left
/// out replaces nothing, so that differs from giving it empty. Each argument gets the doc comment of
/// the field, with its own name in place of `BLOCK`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overrides<T> {
    values: T,
    given: BTreeSet<&'static str>,
}

impl<T> Overrides<T> {
    /// `given` has the names of the arguments that the user has written.
    pub fn new(values: T, given: BTreeSet<&'static str>) -> Self {
        Self { values, given }
    }

    /// The block, if the user has written its argument `name`.
    pub fn having(&self, name: &str) -> Option<&T> {
        self.given.contains(name).then_some(&self.values)
    }
}

impl<T: Declared> Decode for Overrides<T> {
    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(Self { values: T::absent()?, given: BTreeSet::new() })
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        let names = T::block().fields.iter().map(|field| field.name);
        let given = names.filter(|name| !value[name].is_null()).collect();
        Some(Self { values: T::decode_fields(value, decoder)?, given })
    }

    fn fields(_name: &'static str, _key: Option<&str>, doc: &[&str]) -> Vec<Field> {
        let overriding = |field: &Field| Field {
            doc: paragraph(doc).replace("BLOCK", field.name),
            nullable: true,
            ..field.clone()
        };
        T::block().fields.iter().map(overriding).collect()
    }

    fn decode_field(block: &Value, _name: &str, decoder: &mut Decoder) -> Option<Self> {
        Self::decode(block, decoder)
    }
}
