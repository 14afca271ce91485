//! Gives a resource the values of its write-only arguments, and notices when its Secret was swapped.
//!
//! The private state notes the UID of the record's Secret. A digest would do too, but would let
//! whoever reads the state guess a weak password.

use serde_json::{Map, Value as Json};
use tenancy_cluster::store::Reader;
use tenancy_core::model::Spec;
use tenancy_core::write_only::SecretPlace;
use tenancy_plugin::{Diagnostic, ResourceChange, State, Value};

use super::record_name;
use crate::diagnostics::CallError;
use crate::document::{PartialDocument, to_value};

/// The key in the private state.
const SECRET_UID: &str = "writeOnlySecret";

/// `config` with each write-only value under its ordinary name, and what is wrong with how they are
/// given.
pub fn merged<S: Spec>(config: &Value) -> (Value, Vec<Diagnostic>) {
    let mut merged = config.clone();
    let mut errors = Vec::new();
    for place in SecretPlace::all(S::block(), &PartialDocument::new::<S>(config).document) {
        let name = place.name;
        let [ordinary, given, version] =
            ["", "_wo", "_wo_version"].map(|it| get(config, place, it));
        // A module may pass on a variable that is not known yet, and will be null.
        let is_set = |value: &Value| !matches!(value, Value::Null | Value::Unknown);
        if is_set(ordinary) && (is_set(given) || is_set(version)) {
            errors.push(format!(
                "`{name}` is given both ways; keep it, or `{name}_wo` with its version."
            ));
        } else if is_set(given) && version.is_null() {
            errors.push(format!("`{name}_wo` needs `{name}_wo_version`; start with 1, and raise it with each new value."));
        } else if is_set(given) {
            set(&mut merged, place, given.clone());
        }
    }
    (
        merged,
        errors.into_iter().map(|it| Diagnostic::error("Invalid write-only argument", it)).collect(),
    )
}

/// `change` with the write-only values: the stored ones, unless a version has changed or they cannot
/// be trusted, or there is no `reader` for them. A value that the configuration lacks is unknown, and its argument is named.
pub async fn completed<S: Spec>(
    reader: Option<Reader<'_>>,
    change: &ResourceChange,
) -> Result<(ResourceChange, Vec<String>), CallError> {
    let mut completed = change.clone();
    let mut missing = Vec::new();
    let document = PartialDocument::new::<S>(&change.next).document;
    let places = SecretPlace::in_use(S::block(), &document);
    let stored = match reader.zip(record_name::<S>(&change.prior.value)) {
        Some((reader, name)) if !places.is_empty() => reader.with_secret::<S>(&name).await?,
        _ => None,
    };
    let stored = stored.filter(|(_, uid)| is_trusted(&change.prior, uid));
    for place in places {
        let kept = stored.as_ref().and_then(|(stored, _)| place.stored_value(&document, stored));
        let value = match (kept, get(&change.config, place, "_wo")) {
            (Some(kept), _) => {
                let mut with_it = document.clone();
                place.set(&mut with_it, kept.clone());
                get(&to_value(S::block(), &with_it), place, "").clone()
            }
            (None, Value::Null) => {
                missing.push(format!("`{}_wo`", place.name));
                set(&mut completed.next, place, Value::Unknown);
                continue;
            }
            (None, given) => given.clone(),
        };
        set(&mut completed.next, place, value);
        if let Some((stored, _)) = stored.as_ref().filter(|_| kept.is_none()) {
            let with_it = PartialDocument::new::<S>(&completed.next).document;
            if place.is_ambiguous(&document, stored, place.value(&with_it)) {
                missing.push(format!("`{0}_wo` and a higher `{0}_wo_version`", place.name));
            }
        }
    }
    Ok((completed, missing))
}

/// Whether the record's Secret is another than the last apply of `state` has left.
pub async fn was_swapped<S: Spec>(reader: Reader<'_>, state: &State) -> Result<bool, CallError> {
    Ok(secret_uid::<S>(reader, &state.value).await?.is_some_and(|uid| !is_trusted(state, &uid)))
}

/// Notes the record's present Secret in `state`.
pub async fn note_secret<S: Spec>(reader: Reader<'_>, state: &mut State) -> Result<(), CallError> {
    if let Some(uid) = secret_uid::<S>(reader, &state.value).await? {
        let mut private = private_of(state);
        private.insert(SECRET_UID.into(), uid.into());
        state.private = Json::Object(private).to_string().into_bytes();
    }
    Ok(())
}

/// Gives `state` the `private` part, and keeps the note of its Secret.
pub fn replace_private(state: &mut State, private: Vec<u8>) {
    let noted = private_of(state).remove_entry(SECRET_UID);
    state.private = private;
    let mut private = private_of(state);
    private.extend(noted);
    state.private = Json::Object(private).to_string().into_bytes();
}

/// `None` for a resource with no write-only argument.
async fn secret_uid<S: Spec>(
    reader: Reader<'_>,
    value: &Value,
) -> Result<Option<String>, CallError> {
    let is_in_use =
        !SecretPlace::in_use(S::block(), &PartialDocument::new::<S>(value).document).is_empty();
    let Some(name) = record_name::<S>(value).filter(|_| is_in_use) else { return Ok(None) };
    Ok(reader.with_secret::<S>(&name).await?.map(|(_, uid)| uid))
}

fn is_trusted(state: &State, secret_uid: &str) -> bool {
    private_of(state).get(SECRET_UID).is_none_or(|noted| noted == secret_uid)
}

fn private_of(state: &State) -> Map<String, Json> {
    serde_json::from_slice(&state.private).unwrap_or_default()
}

/// The argument at `place` whose name ends in `suffix`.
fn get<'a>(value: &'a Value, place: SecretPlace, suffix: &str) -> &'a Value {
    let block = match place.list.map(|(list, position)| (value.get(list), position)) {
        Some((Value::List(blocks), position)) => blocks.get(position).unwrap_or(&Value::Null),
        Some((other, _)) => other,
        None => value,
    };
    block.get(&format!("{}{suffix}", place.name))
}

fn set(value: &mut Value, place: SecretPlace, argument: Value) {
    match (place.list, value) {
        (None, value) => value.set(place.name, argument),
        (Some((list, position)), Value::Map(fields)) => {
            if let Some(Value::List(blocks)) = fields.get_mut(list) {
                blocks[position].set(place.name, argument);
            }
        }
        _ => {}
    }
}
