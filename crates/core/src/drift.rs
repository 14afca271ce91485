//! What a refresh reports: each way in which the cluster differs from the configuration.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::compare;
use crate::diff::{Change, ChangeSet, Reason};
use crate::object::Object;
use crate::record::{Phase, Record};
use crate::refusal::Refusal;

/// For each object that is not as declared, by `Kind/namespace/name`, how it differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drift(
    pub BTreeMap<String, String>,
    /// The same, in words that quote no value.
    BTreeMap<String, String>,
);

impl Drift {
    /// Adds a `difference` that quotes no value of an argument or of an object.
    pub fn add(&mut self, subject: impl Display, difference: impl Display) {
        self.add_with_values(subject, &difference, &difference);
    }

    fn add_with_values(
        &mut self,
        subject: impl Display,
        full: impl Display,
        without: impl Display,
    ) {
        for (all, text) in [(&mut self.0, full.to_string()), (&mut self.1, without.to_string())] {
            let entry = all.entry(subject.to_string()).or_default();
            let separator = if entry.is_empty() { "" } else { "; " };
            entry.extend([separator, &text]);
        }
    }

    /// Adds `fields` that each start with their name and a colon.
    fn add_fields(&mut self, subject: impl Display, fields: &[impl Display]) {
        for field in fields.iter().map(ToString::to_string) {
            let without = field.split_once(": ").map(|(name, _)| format!("{name}: differs"));
            self.add_with_values(&subject, &field, without.as_ref().unwrap_or(&field));
        }
    }

    /// What differs, without the values.
    pub fn without_values(mut self) -> BTreeMap<String, String> {
        let text = |subject: String| {
            let text = self.1.remove(&subject).unwrap_or_else(|| "differs".to_owned());
            (subject, text)
        };
        self.0.into_keys().map(text).collect()
    }

    /// Adds the reason for each of the `changes` that an apply would make, and what it would
    /// refuse.
    pub fn add_changes(&mut self, changes: &ChangeSet) {
        self.add_refusals(changes.refusals());
        changes.changes().for_each(|change| self.add_change(change));
    }

    /// Adds the reason for a change, unless that is no drift.
    pub fn add_change(&mut self, Change { action, reason }: &Change) {
        let difference = match reason {
            Reason::Missing => "missing".to_owned(),
            Reason::Differs(fields) => return self.add_fields(action.id(), fields),
            Reason::DiffersFromTemplate(fields) => return self.add_fields(action.id(), fields),
            Reason::Unwanted => "no longer wanted".to_owned(),
            Reason::Expired(deadline) => format!("expired at {deadline}"),
            Reason::Foreign(exposure) => format!("not the provider's, and {exposure}"),
            Reason::RequestedByOwner => "made by an owner, and not yet set up".to_owned(),
            Reason::NoLongerListed => {
                "held by the tenant, whose record no longer lists it".to_owned()
            }
            Reason::Unrecorded => {
                "not held by the tenant, but its members may have access there".to_owned()
            }
            Reason::Outdated | Reason::NotDrift => return,
        };
        self.add(action.id(), difference);
    }

    /// Adds each namespace among `changes` that is only [`Reason::Outdated`].
    pub fn add_outdated(&mut self, changes: &ChangeSet) {
        for change in changes.changes().filter(|change| change.reason == Reason::Outdated) {
            self.add(change.action.id(), "lacks annotations that this release adds");
        }
    }

    /// Adds what keeps an apply from going through.
    pub fn add_refusals<'a>(&mut self, refusals: impl IntoIterator<Item = &'a Refusal>) {
        for refusal in refusals {
            // A refusal can quote what a guardrail, Helm or the API server has found wrong.
            self.add_with_values(
                refusal.subject(),
                refusal,
                "cannot be applied; `tenancy status` says why",
            );
        }
    }

    /// Adds how `live` differs from `desired`, which is a part of the install.
    pub fn add_comparison(&mut self, desired: &Object, live: Option<&Object>) {
        let Some(live) = live else { return self.add(&desired.id, "missing") };
        self.add_fields(&desired.id, &compare::differences(desired, live));
    }

    /// Adds that the last write of `record` stopped half-way, if it did.
    pub fn add_unfinished(&mut self, record: &Record) {
        match record.status.phase {
            Phase::Ready | Phase::Queued | Phase::Retired => {}
            Phase::Creating | Phase::Updating => self.add(record.id(), "an apply has not finished"),
            Phase::Deleting => self.add(record.id(), "a destroy has not finished"),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
