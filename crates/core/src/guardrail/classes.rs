//! What the guardrails on classes, such as StorageClasses, have in common.

use std::collections::BTreeSet;

use super::message::{IS_EMPTY, Phrase};
use super::rule::{Setting, check_size};
use crate::names::dns_subdomain;
use crate::schema::{Decoder, text};

text! {
    /// The name of a class; empty for none.
    pub struct ClassName
        checked by |name| if name.is_empty() { Ok(()) } else { dns_subdomain(name) };
}

/// The `allowed` of a block. Without any entry, every class is allowed.
pub type AllowedClasses = Option<BTreeSet<ClassName>>;

pub const ALLOWED: &[Phrase] = &[
    Phrase::Text("allowed: "),
    Phrase::List,
    Phrase::When(IS_EMPTY, r#" ("" means that none is set)"#),
];

pub fn admits(setting: &Setting, class: &str) -> bool {
    setting.list.contains(class)
}

pub fn admits_cel() -> String {
    "v in $list".into()
}

pub fn check(allowed: Option<&BTreeSet<ClassName>>, decoder: &mut Decoder) {
    let Some(allowed) = allowed else { return };
    if allowed.is_empty() {
        let advice = "an empty list allows every class; if you mean that, leave it out";
        decoder.warn_at("allowed", advice);
    }
    check_size("allowed", allowed, decoder);
}
