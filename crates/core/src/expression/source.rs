//! Works on the text of an expression, token by token.

use std::sync::LazyLock;

use regex::Regex;

/// A comment, a raw string, another string, a quoted field name, a word, or an operator.
const TOKEN: &str = r#"(?sx) //[^\n]*
    | [bB]?[rR] (?: '''.*?''' | """.*?""" | '[^'\n]*' | "[^"\n]*" )
    | [bB]? (?: '''(?:\\.|[^\\])*?''' | """(?:\\.|[^\\])*?"""
              | '(?:\\.|[^\\'\n])*' | "(?:\\.|[^\\"\n])*" )
    | `[^`]*` | [0-9A-Za-z_]+ | && | \|\| | != | ."#;

/// The width in bytes past which [`wrapped`] breaks a line.
const LINE: usize = 120;

fn tokens(source: &str) -> impl Iterator<Item = &str> {
    static TOKENS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(TOKEN).expect("the pattern is valid"));
    TOKENS.find_iter(source).map(|token| token.as_str())
}

/// `source` with the same meaning, in short lines.
pub fn wrapped(source: &str) -> String {
    let mut text = String::new();
    let mut width = 0;
    for token in tokens(source) {
        text.push_str(token);
        width = if token == "\n" { 0 } else { width + token.len() };
        if width > LINE && ["&&", "||", ",", "(", "+", ":", " "].contains(&token) {
            text.push('\n');
            width = 0;
        }
    }
    text
}

/// The most brackets that are open at once in `source`.
pub fn nesting(source: &str) -> usize {
    let mut open = 0_usize;
    let depths = tokens(source).map(|token| {
        match token {
            "(" | "[" | "{" => open += 1,
            ")" | "]" | "}" => open = open.saturating_sub(1),
            _ => {}
        }
        open
    });
    depths.max().unwrap_or_default()
}

/// The text to give to the parser in place of an expression. Each token keeps its position.
pub struct ForParser {
    pub text: String,
    /// Whether `text` means what the expression does. If not, it only has the same structure.
    pub is_equivalent: bool,
}

impl ForParser {
    /// Takes out what the parser of `cel` 0.13 gets wrong. It reads `!!x` as `!x` and `--x` as
    /// `-x`, in a time that doubles with each one that is nested, and misreads some literals.
    pub fn new(source: &str) -> Self {
        let mut text = String::new();
        let mut is_equivalent = true;
        // The last token that is neither a space nor a comment, and its offset in `text`.
        let mut last = ("", 0);
        for token in tokens(source) {
            let blank = || token.chars().map(|it| if it == '\n' { it } else { ' ' });
            let offset = text.len();
            if token.trim().is_empty() || token.starts_with("//") {
                text.push_str(token);
                continue;
            }
            if token == "!" && last.0 == "!" {
                text.replace_range(last.1..=last.1, " ");
                text.push(' ');
                last = ("", offset);
                continue;
            }
            if token == "-" && last.0 == "-" {
                is_equivalent = false;
                text.push(' ');
            } else if is_misread_literal(token) {
                is_equivalent = false;
                text.extend("''".chars().chain(blank().skip(2)));
            } else {
                is_equivalent &= !token.starts_with('`');
                text.push_str(token);
            }
            last = (token, offset);
        }
        Self { text, is_equivalent }
    }
}

/// Whether `token` is bytes, is in triple quotes, or has an escape that the parser misreads.
fn is_misread_literal(token: &str) -> bool {
    let Some((prefix, quoted)) = token.find(['\'', '"']).map(|it| token.split_at(it)) else {
        return false;
    };
    let (own, other) = if quoted.starts_with('"') { ("\"", "'") } else { ("'", "\"") };
    let escapes = |letter| quoted.contains(&format!("\\{letter}"));
    prefix.contains(['b', 'B'])
        || quoted.starts_with(&own.repeat(3))
        || escapes(other)
        || escapes("X")
        || (!prefix.is_empty() && escapes(own))
}
