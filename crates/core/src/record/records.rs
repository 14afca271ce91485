//! All declarations of one cluster, whether they come from its records, from files or from a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Phase, Record};
use crate::model::Spec;
use crate::object::{Kind, ObjectId};

#[derive(Clone, Debug, Default)]
pub struct Records(BTreeMap<ObjectId, Declaration>);

/// One resource, as far as it is known.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// It lacks the `unknown` arguments.
    pub record: Record,
    /// The top-level arguments that are not known until apply.
    pub unknown: BTreeSet<&'static str>,
}

impl Declaration {
    /// The resource `name` with this `document`, once it has been applied.
    pub fn planned<S: Spec>(name: &str, document: &Value) -> Self {
        let mut record = Record::new(S::KIND.named(name));
        record.set_document::<S>(document);
        record.status.phase = Phase::Ready;
        record.into()
    }

    /// The resource `name`, of which nothing else is known yet.
    pub fn undecided<S: Spec>(name: &str) -> Self {
        let unknown = S::block().fields.iter().map(|field| field.name).collect();
        Self { record: Record::new(S::KIND.named(name)), unknown }
    }

    /// Its record, if all of that is known.
    pub fn known(&self) -> Option<&Record> {
        Some(&self.record).filter(|_| self.unknown.is_empty())
    }
}

impl From<Record> for Declaration {
    fn from(record: Record) -> Self {
        Self { record, unknown: BTreeSet::new() }
    }
}

impl Records {
    /// Adds `declaration`, in place of any other of its kind and name.
    pub fn insert(&mut self, declaration: impl Into<Declaration>) {
        let declaration = declaration.into();
        self.0.insert(declaration.record.id().clone(), declaration);
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Declaration> {
        self.0.get(id)
    }

    /// The record `id`, if it is here and all of it is known.
    pub fn known(&self, id: &ObjectId) -> Option<&Record> {
        self.get(id)?.known()
    }

    pub fn is_undecided(&self, id: &ObjectId) -> bool {
        self.get(id).is_some_and(|it| it.known().is_none())
    }

    pub fn all(&self) -> impl Iterator<Item = &Declaration> {
        self.0.values()
    }

    pub fn of_kind<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = &'a Declaration> + use<'a> {
        let first = kind.named("");
        let from_there = self.0.range(first.clone()..);
        from_there.take_while(move |(id, _)| id.kind == first.kind).map(|(_, it)| it)
    }

    /// The `stored` records of `kind`, with those that are declared here in their place.
    pub fn over(&self, kind: &Kind, mut stored: Vec<Record>) -> Vec<Record> {
        stored.retain(|record| !self.0.contains_key(record.id()));
        stored.extend(self.of_kind(kind).filter_map(Declaration::known).cloned());
        stored.sort_by(|left, right| left.name().cmp(right.name()));
        stored
    }
}
