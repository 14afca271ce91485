//! The words in which a rule refuses. They are put together twice from the same phrases, here for
//! the evaluator and in CEL for the API server, and the two must agree to the letter.

use super::rule::Rule;
use super::rules::Rules;
use crate::{keys, words};

/// So many characters of a value and of a list go into a message. The API server drops a message
/// of more than 5 KB.
const SHOWN_OF_VALUE: usize = 300;
const SHOWN_OF_LIST: usize = 600;

/// A piece of a message.
#[derive(Clone, Copy)]
pub enum Phrase {
    Text(&'static str),
    Tenant,
    Value,
    /// The setting's list, each entry in quotes.
    List,
    /// The setting's list, or `none` for a setting that admits nothing.
    ListOrNone,
    /// The setting's list, its regular expression, or both.
    ListOrPattern,
    /// A hint that is shown only for some values.
    When(Condition, &'static str),
    Own(Wording),
}

/// Text that a rule makes from the settings by itself.
#[derive(Clone, Copy)]
pub struct Wording {
    pub text: fn(&Rules) -> String,
    pub cel: fn() -> String,
}

/// A test of the refused value.
#[derive(Clone, Copy)]
pub struct Condition {
    pub holds: fn(&str) -> bool,
    /// The condition in CEL, for the CEL expression of a value.
    pub cel: fn(&str) -> String,
}

pub const IS_EMPTY: Condition =
    Condition { holds: str::is_empty, cel: |value| format!("{value} == ''") };

fn phrases(rule: &Rule) -> impl Iterator<Item = Phrase> {
    use Phrase::{Tenant, Text, Value};
    let start = [Text("tenant "), Tenant, Text(" does not allow the "), Text(rule.noun)];
    start.into_iter().chain([Text(" \""), Value, Text("\"; ")]).chain(rule.allowed.iter().copied())
}

fn cut(text: &str, max: usize) -> String {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

fn cut_cel(text: &str, max: usize) -> String {
    format!("(size({text}) > {max} ? {text}.substring(0, {max}) + '...' : {text})")
}

/// As much of a `list` as goes into a message.
pub fn shortened(list: &str) -> String {
    cut(list, SHOWN_OF_LIST)
}

pub fn shortened_cel(list: &str) -> String {
    cut_cel(list, SHOWN_OF_LIST)
}

/// What the API server says when `rule`, as `rules` set it, refuses `value`.
pub fn text(rule: &Rule, rules: &Rules, value: &str) -> String {
    let setting = rules.setting_of(rule);
    let list = (!setting.list.is_empty()).then(|| {
        let entries = shortened(&words::join(&setting.list, ","));
        format!("\"{}\"", entries.replace(',', "\", \""))
    });
    let spell = |phrase| match phrase {
        Phrase::Text(text) => text.to_owned(),
        Phrase::Tenant => rules.tenant.clone(),
        Phrase::Value => cut(value, SHOWN_OF_VALUE).replace(['\n', '\r'], " "),
        Phrase::ListOrNone if setting.list.iter().all(String::is_empty) => "none".to_owned(),
        Phrase::List | Phrase::ListOrNone => list.clone().unwrap_or_default(),
        Phrase::ListOrPattern => {
            let pattern = setting.pattern.as_ref().map(|pattern| format!("what matches {pattern}"));
            words::join(list.iter().chain(&pattern), " or ")
        }
        Phrase::When(condition, hint) if (condition.holds)(value) => hint.to_owned(),
        Phrase::When(..) => String::new(),
        Phrase::Own(wording) => (wording.text)(rules),
    };
    phrases(rule).map(spell).collect()
}

/// CEL for the same text. `value` is the CEL for the refused value.
pub fn cel(rule: &Rule, value: &str) -> String {
    let annotation = rule.annotation();
    let entries = shortened_cel(&format!("variables.rules['{annotation}']"));
    let list = format!(r#"'"' + {entries}.replace(',', '", "') + '"'"#);
    let spell = |phrase| match (phrase, rule.pattern_annotation) {
        (Phrase::Text(text), _) => literal(text),
        (Phrase::Tenant, _) => format!("namespaceObject.metadata.labels['{}']", keys::TENANT),
        (Phrase::Value, _) => {
            format!(r"{}.replace('\n', ' ').replace('\r', ' ')", cut_cel(value, SHOWN_OF_VALUE))
        }
        (Phrase::List, _) | (Phrase::ListOrPattern, None) => list.clone(),
        (Phrase::ListOrNone, _) => {
            format!("variables.rules[?'{annotation}'].orValue('') == '' ? 'none' : {list}")
        }
        (Phrase::ListOrPattern, Some(pattern)) => format!(
            "(('{annotation}' in variables.rules ? [{list}] : []) + \
             ('{pattern}' in variables.rules ? \
             ['what matches ' + variables.rules['{pattern}']] : [])).join(' or ')"
        ),
        (Phrase::When(condition, hint), _) => {
            format!("{} ? {} : ''", (condition.cel)(value), literal(hint))
        }
        (Phrase::Own(wording), _) => (wording.cel)(),
    };
    words::join(phrases(rule).map(|phrase| format!("({})", spell(phrase))), " + ")
}

/// One of the provider's own texts as a CEL string. It is not for users' text.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"\'"))
}
