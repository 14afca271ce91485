//! Regular expressions that mean the same here and in the API server, whose engine is Go's.

use std::fmt;
use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ast::{
    AssertionKind, Ast, ClassSet, ClassSetItem, Flag, Flags, FlagsItemKind, GroupKind,
    HexLiteralKind, Literal, LiteralKind, RepetitionKind, RepetitionRange, Span,
};
use regex_syntax::hir::Look;

use crate::problem::{Invalid, invalid};

const MAX_LENGTH: usize = 1024;
/// Go's limit on a counted repetition, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;

/// A regular expression in the syntax that RE2 and Rust share. It matches anywhere in a text,
/// unless it is anchored.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }

    /// Whether every match covers the whole text.
    pub fn is_anchored(&self) -> bool {
        regex_syntax::parse(self.as_str()).is_ok_and(|it| {
            let properties = it.properties();
            properties.look_set_prefix().contains(Look::Start)
                && properties.look_set_suffix().contains(Look::End)
        })
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.is_empty()
            || text.len() > MAX_LENGTH
            || !text.bytes().all(|it| it.is_ascii_graphic())
        {
            invalid!(
                "a pattern has 1 to {MAX_LENGTH} printable ASCII characters; write a space as \
                 \\x20"
            );
        }
        let ast = match regex_syntax::ast::parse::Parser::new().parse(text) {
            Ok(ast) => ast,
            Err(error) => invalid!(
                "{text:?} is not a regular expression: {} at character {}",
                error.kind(),
                error.span().start.column
            ),
        };
        if let Err(span) = shared(&ast, text, 1) {
            invalid!(
                "{:?} is not RE2 syntax, or means something else there, and the API server uses \
                 RE2; write it with plain classes, groups and counts up to {MAX_REPEAT}",
                spelling(span, text)
            );
        }
        // In Go, \d, \w and \b are ASCII.
        let built = RegexBuilder::new(text).unicode(false).build();
        built
            .map(Self)
            .map_err(|_| Invalid(format!("{text:?} is too large, or is not about ASCII text")))
    }
}

crate::decode_by_parsing!(Pattern);

fn spelling(span: Span, text: &str) -> &str {
    text.get(span.start.offset..span.end.offset).unwrap_or(text)
}

/// Fails with the first part that Go refuses or reads otherwise. `ast` is repeated `times` over.
fn shared(ast: &Ast, text: &str, times: u32) -> Result<(), Span> {
    let is_shared = match ast {
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => true,
        Ast::ClassUnicode(_) => false,
        Ast::Flags(it) => are_shared(&it.flags),
        Ast::Literal(it) => is_shared_literal(it),
        Ast::Assertion(it) => matches!(
            it.kind,
            AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::StartText
                | AssertionKind::EndText
                | AssertionKind::WordBoundary
                | AssertionKind::NotWordBoundary
        ),
        Ast::ClassBracketed(it) => {
            let inner = spelling(it.span, text).trim_start_matches(['[', '^']);
            // Go reads a range into these, and Rust does not.
            let dashes = inner.contains("--") || inner.starts_with("]-");
            !dashes && matches!(&it.kind, ClassSet::Item(item) if is_shared_item(item))
        }
        Ast::Repetition(it) => {
            let count = match it.op.kind {
                RepetitionKind::Range(
                    RepetitionRange::Exactly(n)
                    | RepetitionRange::AtLeast(n)
                    | RepetitionRange::Bounded(_, n),
                ) => n.max(1),
                _ => 1,
            };
            let mut numbers = spelling(it.op.span, text).split(|it: char| !it.is_ascii_digit());
            let padded = numbers.any(|it| it.len() > 1 && it.starts_with('0'));
            let times = times.saturating_mul(count);
            shared(&it.ast, text, times.min(MAX_REPEAT))?;
            times <= MAX_REPEAT && !padded && !matches!(*it.ast, Ast::Repetition(_))
        }
        Ast::Group(it) => {
            shared(&it.ast, text, times)?;
            match &it.kind {
                GroupKind::CaptureIndex(_) => true,
                GroupKind::CaptureName { name, .. } => !name.name.contains(['.', '[', ']']),
                GroupKind::NonCapturing(flags) => are_shared(flags),
            }
        }
        Ast::Alternation(it) => return it.asts.iter().try_for_each(|it| shared(it, text, times)),
        Ast::Concat(it) => return it.asts.iter().try_for_each(|it| shared(it, text, times)),
    };
    if is_shared { Ok(()) } else { Err(*ast.span()) }
}

fn are_shared(flags: &Flags) -> bool {
    let own = [Flag::Unicode, Flag::CRLF, Flag::IgnoreWhitespace].map(FlagsItemKind::Flag);
    !flags.items.iter().any(|it| own.contains(&it.kind))
}

fn is_shared_literal(literal: &Literal) -> bool {
    match &literal.kind {
        LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind) => *kind == HexLiteralKind::X,
        _ => true,
    }
}

fn is_shared_item(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Empty(_) | ClassSetItem::Ascii(_) | ClassSetItem::Perl(_) => true,
        ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => false,
        ClassSetItem::Literal(it) => is_shared_literal(it),
        ClassSetItem::Range(it) => is_shared_literal(&it.start) && is_shared_literal(&it.end),
        ClassSetItem::Union(it) => it.items.iter().all(is_shared_item),
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Pattern {}
