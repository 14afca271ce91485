//! What a refresh reports: each way in which the cluster differs from the configuration.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::compare;
use crate::diff::{Change, ChangeSet, Reason};
use crate::object::Object;
use crate::record::{Phase, Record};
use crate::refusal::Refusal;
use crate::words;

/// For each object that is not as declared, by `Kind/namespace/name`, how it differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drift(pub BTreeMap<String, String>);

impl Drift {
    pub fn add(&mut self, subject: impl Display, difference: impl Display) {
        let entry = self.0.entry(subject.to_string()).or_default();
        let separator = if entry.is_empty() { "" } else { "; " };
        *entry = format!("{entry}{separator}{difference}");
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
            Reason::Differs(fields) => words::join(fields, "; "),
            Reason::DiffersFromTemplate(fields) => fields.join("; "),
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
            self.add(refusal.subject(), refusal);
        }
    }

    /// Adds how `live` differs from `desired`, which is a part of the install.
    pub fn add_comparison(&mut self, desired: &Object, live: Option<&Object>) {
        let Some(live) = live else { return self.add(&desired.id, "missing") };
        for difference in compare::differences(desired, live) {
            self.add(&desired.id, difference);
        }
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
