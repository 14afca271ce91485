//! Decides which random values of a chart keep what they are in the cluster.
//!
//! A field is random if two renderings of the same inputs differ in it. It keeps its live value, or
//! every apply would change each generated password. But such a field can have a fixed part too, as
//! the user name in `user:$2a$10$…` is. If the inputs have changed and the live value lacks the fixed
//! part, the field is made afresh. A change that only a hash or a certificate reflects cannot be
//! seen that way, so the plan names each field that is kept.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::TemplatedObject;
use crate::field_path::{at, at_mut, differing};
use crate::keys;
use crate::object::{Kind, Object};
use crate::problem::{Path, Step};

/// Two random values can agree in a few characters by chance, so the last few of what they have in
/// common do not count as fixed.
const CHANCE: usize = 3;
/// A shorter value could be found inside another by chance.
const SHORTEST_REUSED: usize = 8;

/// The body of a certificate or a key. Its dates make it differ from run to run in lines that two
/// renderings have in common.
static PEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----").expect("a constant pattern")
});

/// One object of a chart, as rendered twice and as the cluster has it.
pub struct Renderings<'a> {
    pub first: &'a mut TemplatedObject,
    pub second: TemplatedObject,
    pub live: Option<&'a Object>,
}

/// What becomes of the random fields of an object whose inputs have changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RandomFields {
    pub kept: Vec<Path>,
    pub renewed: Vec<Path>,
}

/// Gives the first rendering of each of a chart's `objects` the live values that it is to keep.
pub fn keep_random_fields(objects: &mut [Renderings<'_>]) {
    let mut reused = Vec::new();
    let afresh: Vec<_> = objects.iter_mut().map(|object| object.keep(&mut reused)).collect();
    // A chart can use one random value twice, such as a password by itself and in a URL. A URL that
    // is made afresh must have the password that is kept.
    for (object, paths) in objects.iter_mut().zip(afresh) {
        for path in paths {
            let object = &mut object.first.object;
            let Some(text) = text_at(object, &path) else { continue };
            let text = reused.iter().fold(text, |text, (new, kept)| text.replace(new, kept));
            set_text(object, &path, text);
        }
    }
}

impl Renderings<'_> {
    /// Keeps what is to be kept, and adds each such text to `reused` beside the one that it replaces.
    /// Gives the random fields that are left as they were rendered.
    fn keep(&mut self, reused: &mut Vec<(String, String)>) -> Vec<Path> {
        let Self { first, second, live } = self;
        let Some(live) = live else { return differing(first.object.body(), second.object.body()) };
        first.keep_ignored_fields(live, &[]);
        second.keep_ignored_fields(live, &[]);
        let is_new =
            |key| first.object.annotation(key).is_some_and(|it| live.annotation(key) != Some(it));
        let [has_new_inputs, must_renew] = [keys::DIGEST, keys::RENEWAL].map(is_new);

        let random = differing(first.object.body(), second.object.body()).into_iter();
        let (present, absent): (Vec<_>, Vec<_>) =
            random.partition(|path| at(live.body(), &path.0).is_some());
        let (kept, renewed): (Vec<_>, Vec<_>) = present.into_iter().partition(|path| {
            match [&first.object, &second.object, live].map(|object| text_at(object, path)) {
                _ if must_renew => false,
                [Some(first), Some(second), Some(live)] if has_new_inputs => {
                    has_fixed_parts(&live, &first, &second)
                }
                _ => true,
            }
        });
        let texts =
            kept.iter().filter_map(|path| text_at(&first.object, path).zip(text_at(live, path)));
        reused.extend(texts.filter(|(new, _)| new.len() >= SHORTEST_REUSED));
        first.keep_ignored_fields(live, &kept);
        if has_new_inputs {
            first.random_fields = RandomFields { kept, renewed: renewed.clone() };
        }
        [renewed, absent].concat()
    }
}

/// Whether `live` has all that two renderings have in common.
fn has_fixed_parts(live: &str, first: &str, second: &str) -> bool {
    let texts = [live, first, second].map(|text| PEM.replace_all(text, "PEM"));
    let [live, first, second] = texts.each_ref().map(|text| text.lines().collect::<Vec<_>>());
    if first.len() != second.len() {
        // The line breaks are random too.
        return true;
    }
    let fits = |((live, first), second): ((&&str, &&str), &&str)| {
        if first == second {
            return live == first;
        }
        let start = fixed_part(first.chars(), second.chars());
        let end: String =
            fixed_part(first.chars().rev(), second.chars().rev()).chars().rev().collect();
        live.starts_with(&start) && live.ends_with(&end)
    };
    live.len() == first.len() && live.iter().zip(&first).zip(&second).all(fits)
}

/// What both texts start with, without the word in which they begin to differ.
fn fixed_part(first: impl Iterator<Item = char>, second: impl Iterator<Item = char>) -> String {
    let common: Vec<_> =
        first.zip(second).map_while(|(one, other)| (one == other).then_some(one)).collect();
    let is_in_word = |letter: &char| letter.is_alphanumeric() || "+/-_".contains(*letter);
    let whole_words =
        common.iter().rposition(|letter| !is_in_word(letter)).map_or(0, |last| last + 1);
    common[..whole_words.min(common.len().saturating_sub(CHANCE))].iter().collect()
}

fn is_encoded(object: &Object, path: &Path) -> bool {
    object.id.kind == Kind::SECRET && path.0.first() == Some(&Step::Field("data".into()))
}

fn text_at(object: &Object, path: &Path) -> Option<String> {
    let text = at(object.body(), &path.0)?.as_str()?;
    if is_encoded(object, path) {
        String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
    } else {
        Some(text.to_owned())
    }
}

fn set_text(object: &mut Object, path: &Path, text: String) {
    let value = if is_encoded(object, path) { BASE64_STANDARD.encode(text) } else { text };
    let mut body = object.body().clone();
    if let Some(field) = at_mut(&mut body, &path.0) {
        *field = Value::String(value);
    }
    *object = Object::from_json(object.id.clone(), body);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_whose_fixed_part_has_changed_is_stale() {
        for (live, first, second) in [
            ("bob:$2a$10$Qx1", "eve:$2a$10$a7b", "eve:$2a$10$Zk9"),
            ("user=bob salt=Qx1", "user=eve salt=a7b", "user=eve salt=Zk9"),
            (
                "db://app:Qx1@old.example.org",
                "db://app:a7b@new.example.org",
                "db://app:Zk9@new.example.org",
            ),
            ("a: Qx1\nsize: 1\nb: Qx2", "a: a7b\nsize: 2\nb: a7c", "a: Zk9\nsize: 2\nb: Zk8"),
            ("a: Qx1", "a: a7b\nsize: 2", "a: Zk9\nsize: 2"),
        ] {
            assert!(!has_fixed_parts(live, first, second), "{live}");
            assert!(has_fixed_parts(first, first, second), "{first}");
        }
    }

    #[test]
    fn what_two_random_values_share_by_chance_is_not_fixed() {
        let pem =
            |body| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        for (live, first, second) in [
            ("Qx1Qx1Qx1", "a7ba7b111", "a7ba7b222"),
            ("pass: Q%x!", "pass: #$a?", "pass: #$b?"),
            ("LS0tLS1CRUdJ+old", "LS0tLS1CRUdX+one", "LS0tLS1CRUdX+two"),
            (&pem("MIID\nlastyear\nQx1\nQ"), &pem("MIID\ntoday\na7b"), &pem("MIID\ntoday\nZk9")),
        ] {
            assert!(has_fixed_parts(live, first, second), "{live}");
        }
    }
}
