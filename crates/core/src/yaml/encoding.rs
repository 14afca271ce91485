//! Decodes a file's bytes as text.

use std::borrow::Cow;

use super::{Error, MAX_SIZE};

/// Decodes UTF-8, or the UTF-16 that a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > MAX_SIZE {
        let cause = format!("it is larger than {} MiB; split it", MAX_SIZE >> 20);
        return Err(Error { line: 1, cause });
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // YAML allows no NUL, and the parser would take one for the end of the input.
    let is_bad = |it| it == '\0' || (is_malformed && it == char::REPLACEMENT_CHARACTER);
    if let Some(offset) = text.find(is_bad) {
        let line = text[..offset].split('\n').count();
        return Err(Error { line, cause: "this is not UTF-8 text; save the file as UTF-8".into() });
    }
    Ok(text)
}
