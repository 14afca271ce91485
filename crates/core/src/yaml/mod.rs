//! Reads YAML and JSON as people have them, and remembers the line of every value.
//!
//! It takes UTF-8 and UTF-16, any line ends, many documents, anchors and merge keys. What is
//! ambiguous, such as one key with two values, is an error.

mod build;
mod encoding;
mod scalar;

use serde_json::Value;

pub use self::encoding::decode;
pub use self::scalar::{Scalars, boolean};
use crate::problem::{Path, Step};

/// The largest input, in bytes.
pub const MAX_SIZE: usize = 256 << 20;
/// The deepest nesting.
pub const MAX_DEPTH: usize = 100;
/// How many bytes anchors and aliases may add to an input, beyond ten times its own size.
pub const MAX_EXPANSION: usize = 16 << 20;

/// Why an input cannot be read. It never quotes the input, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    pub line: usize,
    pub cause: String,
}

/// One document that is not empty.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    lines: Lines,
}

/// The line of a value, and those of its elements or of its entries in the order of their keys.
#[derive(Clone, Debug, Default)]
struct Lines {
    line: usize,
    children: Vec<Lines>,
}

impl Document {
    /// The line of the value at `path`, or of the nearest thing around it that is there.
    pub fn line(&self, path: &Path) -> usize {
        let (mut value, mut lines) = (&self.value, &self.lines);
        for step in &path.0 {
            let child = match (step, value) {
                (Step::Index(index), Value::Array(elements)) => {
                    elements.get(*index).map(|it| (*index, it))
                }
                (Step::Field(key) | Step::Key(key), Value::Object(entries)) => {
                    entries.keys().position(|it| it == key).zip(entries.get(key))
                }
                _ => None,
            };
            match child.and_then(|(position, value)| Some((value, lines.children.get(position)?))) {
                Some(child) => (value, lines) = child,
                None => break,
            }
        }
        lines.line
    }
}

/// Gives each document of `text` to `each`, so that they need not all be held at once.
pub fn for_each(text: &str, scalars: Scalars, mut each: impl FnMut(Document)) -> Result<(), Error> {
    let mut builder = build::Builder::new(scalars, MAX_EXPANSION + 10 * text.len());
    let mut lines_before = 0;
    for part in json_stream(text).unwrap_or_else(|| vec![text]) {
        builder.read(part, lines_before, &mut each)?;
        lines_before += part.matches('\n').count();
    }
    Ok(())
}

/// All documents of `text`.
pub fn parse(text: &str, scalars: Scalars) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for_each(text, scalars, |it| documents.push(it)).map(|()| documents)
}

/// The parts of `text`, if it is JSON objects one after another. kubectl takes that; YAML does not.
fn json_stream(text: &str) -> Option<Vec<&str>> {
    text.trim_start().starts_with(['{', '[']).then_some(())?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(part) = stream.next() {
        part.ok()?;
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(parts)
}
