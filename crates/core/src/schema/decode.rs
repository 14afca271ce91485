//! Decodes a JSON document into the model. Decoding goes on after an error, so that all errors are
//! reported at once, and skips the values that Terraform does not know until apply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde_json::Value;

use super::{Block, Field, Schema};
use crate::problem::{Path, PathStep, Problem, Problems, Severity};
use crate::words::did_you_mean;

/// A type that can be read from a document.
pub trait Decode: Sized {
    /// Whether the value must stay out of plans, logs and records.
    const SENSITIVE: bool = false;
    /// Whether omitting the argument differs from giving any value, even an empty one.
    const NULLABLE: bool = false;

    fn schema() -> Schema;

    /// What an omitted argument means, or `None` if it is required.
    fn absent() -> Option<Self> {
        None
    }

    /// Reads as much of `value` as is valid and known, and reports the rest to `decoder`.
    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self>;

    /// The arguments that a struct's field of this type declares. Most types declare one.
    fn fields(name: &'static str, key: Option<&str>, doc: &[&str]) -> Vec<Field> {
        vec![Field::new::<Self>(name, key, doc)]
    }

    /// Reads those arguments from `block`.
    fn decode_field(block: &Value, name: &str, decoder: &mut Decoder) -> Option<Self> {
        decoder.field(block, name)
    }
}

/// Tracks the current path in a document, and the problems found so far.
#[derive(Debug, Default)]
pub struct Decoder {
    path: Path,
    unknown: BTreeSet<Path>,
    problems: Vec<Problem>,
    gaps: usize,
}

impl Decoder {
    /// Reads all of `document`, or gives all of its errors.
    pub fn read<T: Decode>(document: &Value) -> Result<T, Problems> {
        let mut decoder = Self::default();
        let value = T::decode(document, &mut decoder);
        decoder.finish(value)
    }

    /// A decoder that skips the paths whose values are not known yet.
    pub fn skipping(unknown: BTreeSet<Path>) -> Self {
        Self { unknown, ..Self::default() }
    }

    /// A decoder with the same unknown paths and no problems, to read the same document again.
    pub fn fresh(&self) -> Self {
        Self::skipping(self.unknown.clone())
    }

    /// `value`, if nothing was invalid or unknown.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Problems> {
        match value {
            Some(value) if self.gaps == 0 => Ok(value),
            _ => Err(Problems(self.problems.into_iter().filter(Problem::is_error).collect())),
        }
    }

    /// Whether all of the value at dotted `fields` below the current path is known.
    pub fn is_known(&self, fields: &str) -> bool {
        self.is_known_at(&self.path.fields(fields))
    }

    /// Whether all of the value at `path` is known.
    pub fn is_known_at(&self, Path(path): &Path) -> bool {
        let overlaps =
            |Path(unknown): &Path| unknown.starts_with(path) || path.starts_with(unknown);
        !self.unknown.iter().any(overlaps)
    }

    pub fn into_problems(self) -> Vec<Problem> {
        self.problems
    }

    /// How many values were invalid or unknown so far.
    pub fn missing_count(&self) -> usize {
        self.gaps
    }

    /// Reports an error at the current path.
    pub fn error(&mut self, message: impl Display) {
        self.gaps += 1;
        self.report(Severity::Error, self.path.clone(), message);
    }

    /// Reports an error at dotted `fields` below the current path.
    pub fn error_at(&mut self, fields: &str, message: impl Display) {
        self.gaps += 1;
        self.report(Severity::Error, self.path.fields(fields), message);
    }

    /// Reports an error for a value that earlier releases accepted. It fails a validation, and so a
    /// plan, but a record or a state that has the value can still be read.
    pub fn error_unless_stored_at(&mut self, fields: &str, message: impl Display) {
        self.report(Severity::Error, self.path.fields(fields), message);
    }

    /// Reports a warning at dotted `fields` below the current path.
    pub fn warn_at(&mut self, fields: &str, message: impl Display) {
        self.report(Severity::Warning, self.path.fields(fields), message);
    }

    fn report(&mut self, severity: Severity, path: Path, message: impl Display) {
        self.problems.push(Problem { severity, path, message: message.to_string() });
    }

    /// Runs `read` with `step` added to the current path, unless the value there is unknown.
    pub fn within<T>(
        &mut self,
        step: PathStep,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.path.0.push(step);
        let value = if self.unknown.contains(&self.path) {
            self.gaps += 1;
            None
        } else {
            read(self)
        };
        self.path.0.pop();
        value
    }

    /// Runs `check` on each of the repeatable blocks `name` in `parent`, with that block as the
    /// current path.
    pub fn each_block(
        &mut self,
        parent: &Value,
        name: &str,
        mut check: impl FnMut(&Value, &mut Self),
    ) {
        let outer = self.path.clone();
        for (index, block) in parent[name].as_array().into_iter().flatten().enumerate() {
            self.path = outer.fields(name).join(PathStep::Index(index));
            check(block, self);
        }
        self.path = outer;
    }

    /// Reads the argument `name` of `block`. An invalid optional one counts as omitted.
    pub fn field<T: Decode>(&mut self, block: &Value, name: &str) -> Option<T> {
        let read = |decoder: &mut Self| match &block[name] {
            Value::Null if T::absent().is_none() => {
                decoder.error("this argument is required");
                None
            }
            Value::Null => None,
            value => T::decode(value, decoder),
        };
        self.within(PathStep::Field(name.to_owned()), read).or_else(T::absent)
    }

    /// Checks that `value` is a mapping whose keys are all arguments of `block`.
    pub fn expect_block(&mut self, value: &Value, block: &Block) -> Option<()> {
        let entries = self.expect(value, value.as_object(), "a block of arguments")?;
        // Terraform's own values and plans have each write-only argument, as null.
        let is_write_only = |key: &str| {
            value[key].is_null()
                && key.ends_with("_wo")
                && block.field(&format!("{key}_version")).is_some()
        };
        for key in entries.keys().filter(|key| block.field(key).is_none() && !is_write_only(key)) {
            let hint = did_you_mean(key, block.fields.iter().map(|field| field.name));
            let path = self.path.join(PathStep::Field(key.clone()));
            self.gaps += 1;
            self.report(Severity::Error, path, format!("there is no such argument{hint}"));
        }
        Some(())
    }

    fn expect<T>(&mut self, value: &Value, found: Option<T>, wanted: &str) -> Option<T> {
        if found.is_none() {
            self.error(format!("expected {wanted}, found {}", type_of(value)));
        }
        found
    }

    /// Reads each element of a list with `read`, and keeps those that are valid.
    pub(super) fn elements<T>(
        &mut self,
        value: &Value,
        mut read: impl FnMut(&Value, &mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let elements = self.expect(value, value.as_array(), "a list")?.iter().enumerate();
        let read = |(index, element)| {
            self.within(PathStep::Index(index), |decoder| read(element, decoder))
        };
        Some(elements.filter_map(read).collect())
    }
}

/// The type of `value` in words, such as `a list`, for a message that must not quote the value.
pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

impl Decode for String {
    fn schema() -> Schema {
        Schema::Text(super::Format::Any)
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        match value {
            // Terraform too converts a number or a boolean where a string is expected.
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => decoder.expect(value, value.as_str(), "a string").map(str::to_owned),
        }
    }
}

impl Decode for bool {
    fn schema() -> Schema {
        Schema::Bool
    }

    fn absent() -> Option<Self> {
        Some(false)
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        decoder.expect(value, value.as_bool(), "true or false")
    }
}

impl Decode for u32 {
    fn schema() -> Schema {
        Schema::Integer
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        decoder.expect(value, value.as_number(), "a number")?;
        let number = value.as_u64().and_then(|number| number.try_into().ok());
        if number.is_none() {
            decoder.error(format!("{value} is not a whole number from 0 to {}", Self::MAX));
        }
        number
    }
}

impl<T: Decode> Decode for Option<T> {
    const SENSITIVE: bool = T::SENSITIVE;
    const NULLABLE: bool = true;

    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        T::decode(value, decoder).map(Some)
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn schema() -> Schema {
        Schema::List(Box::new(T::schema()))
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        decoder.elements(value, T::decode)
    }
}

impl<T: Decode + Ord> Decode for BTreeSet<T> {
    fn schema() -> Schema {
        Schema::Set(Box::new(T::schema()))
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        decoder.elements(value, T::decode).map(Self::from_iter)
    }
}

impl<K: Decode + Ord, V: Decode> Decode for BTreeMap<K, V> {
    fn schema() -> Schema {
        Schema::Map(Box::new(V::schema()))
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        let entries = decoder.expect(value, value.as_object(), "a mapping")?;
        let entry = |(key, value): (&String, &Value)| {
            decoder.within(PathStep::Key(key.clone()), |decoder| {
                let key = K::decode(&key.as_str().into(), decoder);
                // Skip a null entry: that is how a Terraform module leaves one out.
                let value = if value.is_null() { None } else { V::decode(value, decoder) };
                key.zip(value)
            })
        };
        Some(entries.iter().filter_map(entry).collect())
    }
}
