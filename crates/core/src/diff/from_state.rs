//! The revocations that follow from Terraform's state and configuration alone.
//!
//! They need no record, no other resource and no lock, so an apply makes them before anything else.

use std::collections::BTreeSet;

use super::revocation::{departed, from_leaving, trim};
use super::{Action, ChangeSet, Reason, Stage, Step};
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::layout::Layout;
use crate::model::{Member, Role, Subject, Tenant};
use crate::object::Object;
use crate::private_state::Prior;
use crate::record::{HeldNamespace, HeldNamespaces};
use crate::render::binding_name;
use crate::resolve::Grantee;
use crate::template::is_kept_in_sync;

/// Who and what leaves a tenant between its prior state and its next configuration.
pub struct Departures {
    before: BTreeSet<Member>,
    now: BTreeSet<Member>,
    namespaces: BTreeSet<String>,
    staying: HeldNamespaces,
    /// The namespace and the name of each RoleBinding of an operator that has to go.
    operators: BTreeSet<(String, String)>,
}

impl Departures {
    /// Those of an update to `next`. It leaves out a namespace that is to be purged, because that may
    /// depend on its being empty, and its members may yet have to empty it.
    pub fn of_update(prior: &Prior, next: &Tenant) -> Self {
        let held = prior.private_state.to_status().namespaces;
        let [old, new] = [&prior.tenant, next].map(|tenant| tenant.layout_with(&held));
        let dropped = old.0.keys().filter(|name| !new.0.contains_key(*name));
        let gone = &operator_grants(&prior.tenant, &old) - &operator_grants(next, &new);
        Self {
            before: prior.tenant.members(),
            now: next.members(),
            namespaces: dropped
                .filter(|_| !next.namespaces.purge_removed)
                .map(ToString::to_string)
                .collect(),
            staying: new.0.into_keys().map(|name| (name, HeldNamespace::default())).collect(),
            operators: gone.into_iter().map(|(namespace, name, _)| (namespace, name)).collect(),
        }
    }

    /// Those of a destroy, as far as they are members.
    pub fn of_destroy(prior: &Prior) -> Self {
        Self {
            before: prior.tenant.members(),
            now: BTreeSet::new(),
            namespaces: BTreeSet::new(),
            staying: HeldNamespaces::new(),
            operators: BTreeSet::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
            && self.operators.is_empty()
            && departed(&self.before, &self.now).is_empty()
    }

    /// The changes to the tenant's `bindings`, whoever has made them. It leaves those of templates
    /// alone.
    pub fn revocations(&self, mut bindings: Vec<Object>) -> ChangeSet {
        bindings.retain(|binding| !is_kept_in_sync(binding));
        let (leaving, staying): (Vec<_>, Vec<_>) = bindings.into_iter().partition(|binding| {
            binding.id.namespace.as_ref().is_some_and(|name| self.namespaces.contains(name))
        });
        let departed = departed(&self.before, &self.now);
        let in_staying = staying.iter().filter_map(|binding| {
            let place = (binding.id.namespace.clone().unwrap_or_default(), binding.id.name.clone());
            if binding.label(keys::OPERATOR).is_some() && is_rendered(binding) {
                let is_gone = self.operators.contains(&place);
                return is_gone.then(|| Action::Revoke(binding.clone()).because(Reason::Unwanted));
            }
            trim(binding, |_, subject| {
                departed.iter().any(|gone| gone.is_same_as(subject))
                    && !self.is_still_theirs(binding, subject)
            })
        });
        let in_leaving = from_leaving(&leaving, &self.before, &self.staying);
        let mut changes = ChangeSet::default();
        changes.push(Step::new(Stage::Revoke, in_staying.chain(in_leaving)));
        changes
    }

    /// A member whose role is only lowered keeps what the provider gives their new role, or any
    /// member.
    fn is_still_theirs(&self, binding: &Object, subject: &Subject) -> bool {
        let is_for = |role| binding.id.name.starts_with(&binding_name(&Grantee::Members(role), ""));
        let is_above = |role: Role| Role::ALL.iter().any(|&higher| higher < role && is_for(higher));
        is_rendered(binding)
            && self.now.iter().any(|it| it.subject == *subject && !is_above(it.role))
    }
}

/// The namespace, the name and the account of each RoleBinding of the tenant's operators.
fn operator_grants(tenant: &Tenant, layout: &Layout) -> BTreeSet<(String, String, String)> {
    let mut grants = BTreeSet::new();
    for operator in &tenant.operator {
        let grantee = Grantee::Operator(operator.name.clone());
        for namespace in layout.served_by(operator) {
            grants.extend(operator.cluster_roles.iter().map(|role| {
                (
                    namespace.to_string(),
                    binding_name(&grantee, role),
                    operator.service_account.to_string(),
                )
            }));
        }
    }
    grants
}
