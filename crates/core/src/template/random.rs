//! Decides which random values of a chart keep what they are in the cluster.
//!
//! A field is random if two renderings of the same inputs differ in it. It keeps its live value, or
//! every apply would change each generated password. But such a field can have a fixed part too, as
//! the user name in `user:$2a$10$…` is. If the inputs have changed, each line whose fixed part the
//! live value lacks is made afresh. A change that only a hash or a certificate reflects cannot be
//! seen that way, so the plan names each field that is kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::TemplatedObject;
use super::random_text::{self, Reused};
use crate::field_path::{at, at_mut, differing};
use crate::keys;
use crate::object::{Kind, Object};
use crate::problem::{Path, PathStep};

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
    let mut reused = Reused::new();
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
    /// Keeps what is to be kept, and notes that in `reused`. Returns the fields that have a new random
    /// value in them.
    fn keep(&mut self, reused: &mut Reused) -> Vec<Path> {
        let Self { first, second, live } = self;
        let Some(live) = live else { return differing(first.object.body(), second.object.body()) };
        first.keep_ignored_fields(live, &[]);
        second.keep_ignored_fields(live, &[]);
        let is_new =
            |key| first.object.annotation(key).is_some_and(|it| live.annotation(key) != Some(it));
        let [has_new_inputs, must_renew] = [keys::DIGEST, keys::RENEWAL].map(is_new);

        let mut fields = RandomFields::default();
        let mut absent = Vec::new();
        let mut whole = Vec::new();
        for path in differing(first.object.body(), second.object.body()) {
            match [&first.object, &second.object, live].map(|object| text_at(object, &path)) {
                _ if at(live.body(), &path.0).is_none() => absent.push(path),
                _ if must_renew => fields.renewed.push(path),
                [Some(new), Some(again), Some(old)] => {
                    let merged = random_text::merge(&old, &new, &again, reused);
                    if !has_new_inputs {
                        whole.push(path);
                        continue;
                    }
                    set_text(&mut first.object, &path, merged.text);
                    fields.kept.extend(merged.keeps_any.then(|| path.clone()));
                    fields.renewed.extend(merged.renews_any.then_some(path));
                }
                _ => whole.push(path),
            }
        }
        first.keep_ignored_fields(live, &whole);
        absent.extend(fields.renewed.iter().cloned());
        if has_new_inputs {
            fields.kept.extend(whole);
            first.random_fields = fields;
        }
        absent
    }
}

fn is_encoded(object: &Object, path: &Path) -> bool {
    object.id.kind == Kind::SECRET && path.0.first() == Some(&PathStep::Field("data".into()))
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
