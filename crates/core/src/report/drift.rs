//! What a refresh reports: each way in which the cluster differs from the configuration.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::compare::{self, Difference};
use crate::diff::{Change, ChangeSet, Reason};
use crate::disclosure::{Disclosure, Statement};
use crate::object::Object;
use crate::record::{Phase, Record};
use crate::refusal::Refusal;
use crate::template::{self, TemplatedObject};
use crate::words;

/// For each object that is not as declared, by `Kind/namespace/name`, how it differs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drift(BTreeMap<String, Vec<Statement>>);

impl Drift {
    /// Adds a `difference` that quotes no value of an argument or of an object.
    pub fn add(&mut self, subject: impl Display, difference: impl Display) {
        self.add_statements(subject, [Statement::plain(&difference.to_string())]);
    }

    fn add_statements(
        &mut self,
        subject: impl Display,
        statements: impl IntoIterator<Item = Statement>,
    ) {
        for statement in statements {
            self.0.entry(subject.to_string()).or_default().push(statement);
        }
    }

    fn add_fields(&mut self, subject: impl Display, fields: &[Difference]) {
        let statement = |field: &Difference| Statement::new(|it| field.describe(it));
        self.add_statements(subject, fields.iter().map(statement));
    }

    /// Takes over the objects of `other`.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// This drift without the objects that `other` has too.
    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|subject, _| !other.0.contains_key(subject));
        self
    }

    /// Puts `instead` in the place of each statement and each object's name that `is_secret`.
    pub fn withhold(&mut self, is_secret: impl Fn(&str) -> bool, instead: &str) {
        for (subject, statements) in std::mem::take(&mut self.0) {
            for statement in statements {
                let texts =
                    [Disclosure::NoFreeText, Disclosure::FreeText].map(|it| statement.text(it));
                if is_secret(&subject) {
                    self.add("An object", instead);
                } else if texts.into_iter().any(&is_secret) {
                    self.add(&subject, instead);
                } else {
                    self.add_statements(&subject, [statement]);
                }
            }
        }
    }

    /// How each object differs, in words.
    pub fn describe(&self, disclosure: Disclosure) -> BTreeMap<String, String> {
        let text = |all: &[Statement]| words::join(all.iter().map(|it| it.text(disclosure)), "; ");
        self.0.iter().map(|(subject, all)| (subject.clone(), text(all))).collect()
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
            Reason::DiffersFromTemplate(fields) => {
                return self.add_statements(action.id(), fields.clone());
            }
            Reason::Unwanted => "no longer wanted".to_owned(),
            Reason::Expired(deadline) => format!("expired at {deadline}"),
            Reason::EndedGrant => {
                "not the provider's, and has a peer whose grant has ended".to_owned()
            }
            Reason::Foreign(exposure) => format!("not the provider's, and {exposure}"),
            Reason::FormerOwner(subject) => {
                format!(
                    "not the provider's, and gives the former owner {subject} more than their role"
                )
            }
            Reason::RequestedByOwner => "made by an owner, and not yet set up".to_owned(),
            Reason::Renewal => "an owner has asked to renew this preview".to_owned(),
            Reason::NoLongerListed => {
                "held by the tenant, whose record no longer lists it".to_owned()
            }
            Reason::Unrecorded => {
                "not held by the tenant, but its members may have access there".to_owned()
            }
            Reason::NotDrift => return,
        };
        self.add(action.id(), difference);
    }

    /// Adds what keeps an apply from going through.
    pub fn add_refusals<'a>(&mut self, refusals: impl IntoIterator<Item = &'a Refusal>) {
        for refusal in refusals {
            self.add_statements(refusal.subject(), [Statement::new(|it| refusal.describe(it))]);
        }
    }

    /// Adds how `live` differs from `desired`, which is a part of the install.
    pub fn add_comparison(&mut self, desired: &Object, live: Option<&Object>) {
        let Some(live) = live else { return self.add(&desired.id, "missing") };
        self.add_fields(&desired.id, &compare::differences(desired, live));
    }

    /// As [`Self::add_comparison`], for an object that the API server fills with defaults.
    pub fn add_templated(&mut self, desired: &TemplatedObject, live: Option<&Object>) {
        let id = &desired.object.id;
        let Some(live) = live else { return self.add(id, "missing") };
        self.add_statements(id, template::drift(desired, live).into_iter().map(|it| it.statement));
    }

    /// Adds that the last write of `record` stopped half-way, if it did.
    pub fn add_unfinished(&mut self, record: &Record) {
        if record.status.withdrawal.is_some() {
            return self.add(record.id(), "an apply has taken access away, and has not finished");
        }
        match record.status.phase {
            Phase::Ready | Phase::Queued | Phase::Retired => {}
            Phase::Creating | Phase::Updating => self.add(record.id(), "an apply has not finished"),
            Phase::Deleting => self.add(record.id(), "a destroy has not finished"),
        }
    }

    /// The objects that differ.
    pub fn subjects(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The number of objects that differ.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
