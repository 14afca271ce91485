//! Finds characters that look like a space, or like nothing, in a place where they change what a
//! line means. They come with text that was copied from a web page or a chat.

use super::Error;

fn is_odd(character: char) -> bool {
    let is_invisible = matches!(character, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}');
    is_invisible || (character.is_whitespace() && !character.is_ascii())
}

pub fn has_odd(text: &str) -> bool {
    !text.is_ascii() && text.contains(is_odd)
}

/// The error for the line `number`, if its `text` has such a character in its indentation, after a
/// list's dash, or on either side of the colon of its key. One within a value is left alone.
pub fn stray_in(number: usize, text: &str) -> Option<Error> {
    let rest = text.trim_start_matches([' ', '\t', '-']);
    let after_key = rest.trim_start_matches(|character: char| {
        character.is_ascii_alphanumeric() || "._/-\"'".contains(character)
    });
    let suspect = match after_key.strip_prefix(':') {
        Some(after_colon) => after_colon,
        None if after_key.trim_start_matches(is_odd).starts_with(':') => after_key,
        None => rest,
    };
    let character = suspect.chars().next().filter(|character| is_odd(*character))?;
    let name = if character == '\u{a0}' { "a no-break space" } else { "an invisible character" };
    let cause = format!(
        "there is {name} (U+{:04X}), which YAML does not take for a space; type an ordinary space \
         in its place, or put the text in quotes",
        u32::from(character)
    );
    Some(Error { line: number, cause })
}
