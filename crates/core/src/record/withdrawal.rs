//! The note on a record that an apply is taking access away.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::words;

/// Some names of subjects for each template, by the template's name.
pub type NamesByTemplate = BTreeMap<String, BTreeSet<String>>;

/// What an apply stores first, if it takes any access away. Until the record has the apply's spec,
/// no writer grants more than both specs do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Withdrawal {
    /// What is withdrawn, in words. It is empty if that depends on other records.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// The spec that the apply is about to store, without its sensitive arguments. A resource that is
    /// being destroyed has none. Nor has a template, whose spec can be large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<Value>,
    /// The subjects that the resource gave to templates by name, and gives no more.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unnamed: NamesByTemplate,
}

impl Withdrawal {
    /// The first revision that honours a withdrawal. A record has it while it notes one, so that an
    /// older provider leaves the tenant alone.
    pub(super) const SINCE: u32 = 3;

    /// All that may be withdrawn, in words, for an error that has to name it.
    pub fn describe(&self) -> String {
        let by_template = (self.unnamed.iter()).map(|(template, names)| {
            format!("what the template {template} gave to {}", words::list(names))
        });
        words::join(
            Some(self.summary.clone()).filter(|it| !it.is_empty()).into_iter().chain(by_template),
            "; ",
        )
    }

    /// Whether the resource's own arguments show that someone loses access.
    pub fn is_certain(&self) -> bool {
        !self.summary.is_empty()
    }
}
