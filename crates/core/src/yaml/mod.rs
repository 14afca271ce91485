//! Reads YAML and JSON, and remembers the line of every value for error messages.
//!
//! The reader accepts UTF-8, UTF-16 with a byte order mark, any line endings, several documents,
//! anchors and merge keys. Anything ambiguous, such as one key with two values, is an error.

mod build;
mod encoding;
mod scalar;
mod spaces;

use serde_json::Value;

use self::build::{Builder, Dialect};
pub use self::encoding::decode;
pub use self::scalar::{Scalars, boolean};
use crate::problem::{Path, PathStep};

/// The largest input, in bytes.
pub const MAX_SIZE: usize = 256 << 20;
/// The deepest nesting.
pub const MAX_DEPTH: usize = 100;
/// The most keys and values that are held at once. The size alone does not bound the memory: a
/// mapping of six bytes takes over a hundred times that.
pub const MAX_NODES: usize = 4_000_000;
/// How many bytes anchors and aliases may add to an input, beyond ten times its own size.
pub const MAX_EXPANSION: usize = 16 << 20;

/// Why an input cannot be read. The message never quotes the input, which may be a secret.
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
    stray_space: Option<Error>,
}

/// The line of a value, with the lines of its elements, or of its entries in key order.
#[derive(Clone, Debug, Default)]
struct Lines {
    line: usize,
    children: Vec<Lines>,
}

impl Document {
    /// The first no-break space, or the like, that has made a key part of a text or changed its
    /// name. Such a document is valid YAML, so it is up to the caller to refuse it.
    pub fn stray_space(&self) -> Option<&Error> {
        self.stray_space.as_ref()
    }

    /// The line of the value at `path` or, if there is none, of its nearest ancestor.
    pub fn line(&self, path: &Path) -> usize {
        let mut value = &self.value;
        let mut lines = &self.lines;
        for step in &path.0 {
            let child = match (step, value) {
                (PathStep::Index(index), Value::Array(elements)) => {
                    elements.get(*index).map(|element| (*index, element))
                }
                (PathStep::Field(key) | PathStep::Key(key), Value::Object(entries)) => {
                    entries.keys().position(|name| name == key).zip(entries.get(key))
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
pub fn for_each(text: &str, scalars: Scalars, each: impl FnMut(Document)) -> Result<(), Error> {
    read(text, Dialect { scalars, holds_all: false, last_key_wins: false }, each)
}

/// All documents of `text`.
pub fn parse(text: &str, scalars: Scalars) -> Result<Vec<Document>, Error> {
    collect(text, Dialect { scalars, holds_all: true, last_key_wins: false })
}

/// Like [`parse`], but a key that has two values takes the last, as in kubectl's own files.
pub fn parse_last_key_wins(text: &str, scalars: Scalars) -> Result<Vec<Document>, Error> {
    collect(text, Dialect { scalars, holds_all: true, last_key_wins: true })
}

fn collect(text: &str, dialect: Dialect) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    read(text, dialect, |document| documents.push(document)).map(|()| documents)
}

fn read(text: &str, dialect: Dialect, mut each: impl FnMut(Document)) -> Result<(), Error> {
    // Each document of a stream may begin with a byte order mark, as `helm template` passes them on.
    const MARKED_LINE: &str = "\n\u{feff}";
    let unmarked = text.contains(MARKED_LINE).then(|| text.replace(MARKED_LINE, "\n"));
    let text = unmarked.as_deref().unwrap_or(text);
    let mut builder = Builder::new(dialect, MAX_EXPANSION + 10 * text.len());
    let mut lines_before = 0;
    for part in json_stream(text).unwrap_or_else(|| vec![text]) {
        builder.read(part, lines_before, &mut each)?;
        lines_before += part.matches('\n').count();
    }
    Ok(())
}

/// Splits `text` if it is a stream of JSON objects, which kubectl accepts but is not valid YAML.
fn json_stream(text: &str) -> Option<Vec<&str>> {
    text.trim_start().starts_with(['{', '[']).then_some(())?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(part) = stream.next() {
        part.ok()?;
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(parts)
}
