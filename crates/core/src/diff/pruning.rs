//! Decides what becomes of an object that a template has made, and that none wants any more.
//! Bindings are not decided here, because they always go: see `templated_bindings` and `finalizing`.

use super::namespace_deletion::Removals;
use super::{Action, Operation, Reason, Stage, Step};
use crate::keys;
use crate::object::{Kind, Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::resolve::ResolvedTenant;
use crate::template::holds_data;
use crate::warning::Warning;

/// The circumstances in which objects are pruned.
#[derive(Clone, Copy)]
pub(super) struct Pruning<'a> {
    ownership: &'a NamespaceOwnership,
    /// The tenant's name, if it has `prune_data`. That does not reach what was made under another name.
    prunes_data_of: Option<&'a str>,
    /// A repair puts off all that could lose data until the tenant's own apply.
    is_repair: bool,
    /// Whether a namespace leaves without being deleted. An object that was made for it elsewhere
    /// cannot be told from one that a template has dropped, so neither is deleted.
    keeps_a_leaving_namespace: bool,
}

impl<'a> Pruning<'a> {
    pub fn new(
        tenant: &'a ResolvedTenant<'_>,
        ownership: &'a NamespaceOwnership,
        removals: &Removals,
        operation: Operation<'_>,
    ) -> Self {
        let is_repair = matches!(operation, Operation::Repair);
        let keeps_a_leaving_namespace = if is_repair {
            ownership.leaving.values().any(|held| held.queued.is_none())
        } else {
            removals.keeps_any()
        };
        Self {
            ownership,
            prunes_data_of: tenant.deletion.prune_data.then_some(tenant.name.as_str()),
            is_repair,
            keeps_a_leaving_namespace,
        }
    }

    /// The step that deletes `object` or lets go of it, or `None` if that is put off.
    pub fn step_for(self, object: &Object) -> Option<Step> {
        let id = &object.id;
        let is_outside = !self.ownership.is_inside(id);
        let may_be_in_use = is_outside && self.keeps_a_leaving_namespace;
        let may_prune_data =
            self.prunes_data_of.is_some_and(|it| object.label(keys::TENANT) == Some(it));
        let is_kept_as_data = holds_data(&id.kind) && !may_prune_data;
        let would_lose_data = holds_data(&id.kind) && may_prune_data;
        if self.is_repair && (may_be_in_use || would_lose_data) {
            return None;
        }

        let why_kept = if may_be_in_use || (is_outside && !self.ownership.handed_over.is_empty()) {
            Some("it may serve a namespace that the tenant has let go of. Delete it by hand")
        } else if is_kept_as_data && self.prunes_data_of.is_some() {
            Some("it may hold another tenant's data. Delete it by hand")
        } else if is_kept_as_data {
            Some(
                "it may hold data. Delete it by hand, or set `prune_data` on the tenant before the \
                 next one leaves",
            )
        } else {
            None
        };
        let action = match why_kept {
            Some(_) => Action::Unprotect(object.clone()),
            None if is_default_account(id) => Action::ResetDefaultAccount(id.clone()),
            None => Action::Delete(object.clone()),
        };
        // To keep data is what the tenant has asked for, so that is no drift.
        let reason = if is_kept_as_data { Reason::NotDrift } else { Reason::Unwanted };
        let warning = why_kept.map(|why| {
            Warning::new(
                format!("{id} was kept"),
                format!("No template wants it any more, but {why}."),
            )
        });
        Some(Step { warning, ..Step::new(Stage::Templates, [action.because(reason)]) })
    }
}

/// Whether `id` is the account that Kubernetes puts into every namespace.
pub(super) fn is_default_account(id: &ObjectId) -> bool {
    id.kind == Kind::SERVICE_ACCOUNT && id.name == "default"
}
