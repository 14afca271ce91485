//! Reads the change of a resource, as the CLI sends it.

use serde_json::Value as Json;
use tenancy_core::diff::withdrawal::{GivesAccess, between};
use tenancy_core::model::Spec;
use tenancy_core::record::Withdrawal;
use tenancy_core::time::Timestamp;
use tenancy_plugin::{Diagnostics, ResourceChange, Value};

use super::timeouts::Verb;
use crate::document::{PartialDocument, plain_json};

/// The name of the record that `value` declares, if it is known.
pub fn record_name<S: Spec>(value: &Value) -> Option<String> {
    S::IDENTITY.iter().all(|name| value.get(name).is_known()).then_some(())?;
    S::name_of(&S::IDENTITY.iter().map(|name| (*name, plain_json(value.get(name)))).collect())
}

pub fn verb(change: &ResourceChange) -> Verb {
    match (&change.prior.value, &change.next) {
        (_, Value::Null) => Verb::Delete,
        (Value::Null, _) => Verb::Create,
        _ => Verb::Update,
    }
}

/// The spec and the document that a change leads to, without write-only values. A delete has none.
pub fn next_spec<S: Spec>(change: &ResourceChange) -> Result<Option<(S, Json)>, Diagnostics> {
    if verb(change) == Verb::Delete {
        return Ok(None);
    }
    let partial = PartialDocument::new::<S>(&change.next);
    Ok(Some((partial.read(S::read)?, partial.document)))
}

/// What `change` withdraws by the state alone, if all of its arguments are known.
pub fn withdrawal_by<S: GivesAccess>(change: &ResourceChange) -> Option<Withdrawal> {
    if verb(change) == Verb::Create {
        return None;
    }
    let prior = PartialDocument::new::<S>(&change.prior.value).read(S::read).ok()?;
    let next = next_spec::<S>(change).ok()?;
    between(&prior, None, next.as_ref().map(|(spec, document)| (spec, document)), Timestamp::now())
}

/// The arguments that a change is about: the new ones, or the last ones for a delete.
pub fn arguments(change: &ResourceChange) -> &Value {
    if change.next.is_null() { &change.prior.value } else { &change.next }
}
