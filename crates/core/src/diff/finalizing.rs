//! The service accounts of a template that have to outlast its other objects.
//!
//! An operator can act as an account while it finalizes an object, as Flux does to uninstall a
//! HelmRelease. So such an account keeps its roles until the object is gone. All others lose theirs first.

use std::collections::BTreeSet;

use super::{Action, Change, Reason, revocation};
use crate::model::Subject;
use crate::object::{Kind, Object, ObjectId};
use crate::rbac::subjects_of;

/// The accounts that keep their roles for now.
#[derive(Default)]
pub(super) struct FinalizingAccounts(BTreeSet<Subject>);

impl FinalizingAccounts {
    /// The accounts among the `dropped` objects that leave a namespace with one that has a finalizer.
    pub fn among(dropped: &[Object]) -> Self {
        let held = dropped.iter().filter(|it| is_finalized_by_an_operator(it));
        Self::beside(dropped.iter().map(|it| &it.id), held.map(|it| &it.id))
    }

    /// The accounts in a record's `inventory` that may be among those, for a caller that reads no
    /// object of a template.
    pub fn possible_in(inventory: &BTreeSet<ObjectId>) -> Self {
        Self::beside(inventory.iter(), inventory.iter().filter(|id| is_custom(&id.kind)))
    }

    fn beside<'a>(
        all: impl Iterator<Item = &'a ObjectId>,
        held: impl Iterator<Item = &'a ObjectId>,
    ) -> Self {
        let namespaces: BTreeSet<_> = held.map(|id| &id.namespace).collect();
        let accounts =
            all.filter(|id| id.kind == Kind::SERVICE_ACCOUNT && namespaces.contains(&id.namespace));
        let subject =
            |id: &ObjectId| format!("{}/{}", id.namespace.as_ref()?, id.name).parse().ok();
        Self(accounts.filter_map(subject).map(Subject::ServiceAccount).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `binding` names any of them.
    pub fn are_in(&self, binding: &Object) -> bool {
        !self.0.is_disjoint(&subjects_of(binding))
    }

    /// Takes everyone else out of a `binding` that no template wants, or deletes it if it names none of them.
    pub fn revoke_others(&self, binding: &Object) -> Option<Change> {
        if !self.are_in(binding) {
            return Some(Action::Revoke(binding.clone()).because(Reason::Unwanted));
        }
        revocation::trim(binding, |_, subject| !self.0.contains(subject))
    }
}

pub(super) fn is_finalized_by_an_operator(object: &Object) -> bool {
    is_custom(&object.id.kind) && object.finalizers().next().is_some()
}

fn is_custom(kind: &Kind) -> bool {
    kind.group().contains('.') && !kind.group().ends_with(".k8s.io")
}
