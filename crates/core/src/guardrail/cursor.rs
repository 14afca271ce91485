//! Reads the fields of an object that nothing has validated, and keeps track of their paths.
//!
//! A field of the wrong type is an error. If it counted as absent, a malformed object would pass
//! the guardrails.

use serde_json::Value;

use crate::object::entries;
use crate::problem::{Path, PathStep};

/// Why the guardrails cannot be evaluated for an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{cause}", .field, if .field.0.is_empty() { "" } else { ": " })]
pub struct Unreadable {
    pub field: Path,
    pub cause: String,
}

#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    value: &'a Value,
    pub path: Path,
}

impl<'a> Cursor<'a> {
    pub fn new(value: &'a Value) -> Self {
        Self { value, path: Path::default() }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Whether this mapping and `other` are equal in all their fields but `ignored`.
    pub fn equals_apart_from(&self, other: &Self, ignored: &str) -> bool {
        let mut keys = entries(self.value).chain(entries(other.value)).map(|(key, _)| key);
        keys.all(|key| key == ignored || self.value[key] == other.value[key])
    }

    pub fn expected(&self, wanted: &str) -> Unreadable {
        let cause = format!("expected {wanted}, found {}", crate::schema::type_of(self.value));
        Unreadable { field: self.path.clone(), cause }
    }

    /// The field at dotted `fields`, which need not be there.
    pub fn get(&self, fields: &str) -> Result<Self, Unreadable> {
        fields.split('.').try_fold(self.clone(), |cursor, name| {
            cursor.step(name, PathStep::Field(name.to_owned()))
        })
    }

    pub fn annotation(&self, key: &str) -> Result<Self, Unreadable> {
        self.get("metadata.annotations")?.entry(key)
    }

    /// The entry `key` of a mapping such as labels, which need not be there.
    pub fn entry(&self, key: &str) -> Result<Self, Unreadable> {
        self.clone().step(key, PathStep::Key(key.to_owned()))
    }

    fn step(mut self, key: &str, step: PathStep) -> Result<Self, Unreadable> {
        if self.is_set() && !self.value.is_object() {
            return Err(self.expected("a mapping"));
        }
        self.path.0.push(step);
        Ok(Self { value: &self.value[key], path: self.path })
    }

    /// The elements of the list at dotted `fields`; none if it is not there.
    pub fn each(&self, fields: &str) -> Result<Vec<Self>, Unreadable> {
        let list = self.get(fields)?;
        let element = |(index, value)| Self { value, path: list.path.join(PathStep::Index(index)) };
        let elements = list.typed(Value::as_array, "a list")?;
        Ok(elements.into_iter().flatten().enumerate().map(element).collect())
    }

    pub fn text(&self) -> Result<Option<&'a str>, Unreadable> {
        self.typed(Value::as_str, "a string (put it in quotes)")
    }

    pub fn number(&self) -> Result<Option<i64>, Unreadable> {
        self.typed(Value::as_i64, "a whole number")
    }

    pub fn is_true(&self) -> Result<bool, Unreadable> {
        Ok(self.typed(Value::as_bool, "true or false")? == Some(true))
    }

    fn typed<T>(
        &self,
        read: fn(&'a Value) -> Option<T>,
        wanted: &str,
    ) -> Result<Option<T>, Unreadable> {
        match read(self.value) {
            None if self.is_set() => Err(self.expected(wanted)),
            value => Ok(value),
        }
    }
}
