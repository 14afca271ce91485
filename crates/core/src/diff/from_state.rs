//! The revocations that follow from Terraform's state and configuration alone.
//!
//! They need no record, no other resource and no lock, so an apply makes them before anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::former_members::{departed, without_a_role};
use super::revocation::{from_leaving, trim};
use super::{Action, ChangeSet, Reason, Stage, Step};
use crate::boundary::AllowedSubjects;
use crate::kinds::is_rendered;
use crate::model::layout::{Layout, Origin};
use crate::model::{Environment, Member, Role, Subject, Tenant};
use crate::object::{Kind, Object, ObjectId};
use crate::private_state::Prior;
use crate::record::{HeldNamespace, HeldNamespaces};
use crate::render::binding_name;
use crate::resolve::{Grant, Grantee};
use crate::template::is_kept_in_sync;
use crate::time::Timestamp;
use crate::{argocd, keys};

/// Who and what leaves a tenant between its prior state and its next configuration.
#[derive(Default)]
pub struct Departures {
    /// All who were members anywhere.
    before: BTreeSet<Member>,
    /// Those among them who have no role left.
    left_the_tenant: BTreeSet<Subject>,
    /// The change of members in each namespace that the tenant keeps.
    by_namespace: BTreeMap<String, Arc<MemberChange>>,
    /// That in any other namespace, which is most likely one that an owner has made.
    unlisted: MemberChange,
    /// That in cluster-wide bindings.
    cluster_wide: MemberChange,
    /// The namespaces that leave.
    namespaces: BTreeSet<String>,
    staying: HeldNamespaces,
    /// The RoleBindings of `operator` and `binding` blocks that lose a subject, each with the
    /// subjects that stay.
    reduced: BlockBindings,
}

/// The subjects of some RoleBindings.
type BlockBindings = BTreeMap<ObjectId, BTreeSet<Subject>>;

/// How the members change in one place.
#[derive(Default)]
struct MemberChange {
    departed: BTreeSet<Subject>,
    now: BTreeSet<Member>,
}

impl MemberChange {
    fn new(before: &BTreeSet<Member>, now: BTreeSet<Member>) -> Self {
        Self { departed: departed(before, &now), now }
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

impl Departures {
    /// Those of an update to `next`. It leaves out a namespace that is to be purged, because that may
    /// depend on its being empty, and its members may yet have to empty it.
    pub fn of_update(prior: &Prior, next: &Tenant, time: Timestamp) -> Self {
        let held = prior.private_state.to_status().namespaces;
        let [old, new] = [&prior.tenant, next].map(|tenant| tenant.layout_with(&held));
        let dropped = old.0.keys().filter(|name| !new.0.contains_key(*name));
        let mut wanted = block_bindings(next, &new, time);
        let reduced =
            block_bindings(&prior.tenant, &old, time).into_iter().filter_map(|(id, had)| {
                let staying = &had & &wanted.remove(&id).unwrap_or_default();
                (staying != had).then_some((id, staying))
            });
        let of_self_service = |tenant: &Tenant, layout: &Layout| {
            let environment = layout.environment_of_self_service(&tenant.environment);
            tenant.members_in(environment, &Origin::SelfService)
        };
        let [before, now] = [&prior.tenant, next].map(Tenant::members_anywhere);
        Self {
            left_the_tenant: without_a_role(&before, &now),
            by_namespace: member_changes((&prior.tenant, &old), (next, &new)),
            unlisted: MemberChange::new(
                &of_self_service(&prior.tenant, &old),
                of_self_service(next, &new),
            ),
            cluster_wide: MemberChange::new(&before, now),
            before,
            namespaces: dropped
                .filter(|_| !next.namespaces.purge_removed)
                .map(ToString::to_string)
                .collect(),
            staying: new.0.into_keys().map(|name| (name, HeldNamespace::default())).collect(),
            reduced: reduced.collect(),
        }
    }

    /// Those of a destroy, as far as they are members.
    pub fn of_destroy(prior: &Prior) -> Self {
        let before = prior.tenant.members_anywhere();
        Self {
            left_the_tenant: without_a_role(&before, &BTreeSet::new()),
            before,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
            && self.reduced.is_empty()
            && self.left_the_tenant.is_empty()
            && self.by_namespace.values().all(|change| change.departed.is_empty())
            && self.unlisted.departed.is_empty()
    }

    /// The changes to the tenant's `bindings`, whoever has made them. It leaves those of templates
    /// alone.
    pub fn revocations(&self, mut bindings: Vec<Object>, allowed: &AllowedSubjects) -> ChangeSet {
        bindings.retain(|binding| !is_kept_in_sync(binding));
        let (leaving, staying): (Vec<_>, Vec<_>) = bindings.into_iter().partition(|binding| {
            binding.id.namespace.as_ref().is_some_and(|name| self.namespaces.contains(name))
        });

        let in_staying = staying.iter().filter_map(|binding| {
            let is_of_a_block =
                [keys::OPERATOR, keys::BINDING].iter().any(|key| binding.label(key).is_some());
            if is_of_a_block && is_rendered(binding) {
                let staying = self.reduced.get(&binding.id)?;
                if staying.is_empty() {
                    return Some(Action::Revoke(binding.clone()).because(Reason::Unwanted));
                }
                return trim(binding, |_, subject| !staying.contains(subject));
            }
            let change = self.member_change(binding);
            trim(binding, |_, subject| {
                let mut departed = change.departed.union(&self.left_the_tenant);
                departed.any(|gone| gone.is_same_as(subject))
                    && !change.is_still_theirs(binding, subject)
                    && (is_rendered(binding) || !allowed.include(subject))
            })
        });
        let in_leaving = from_leaving(&leaving, &self.before, &self.staying, allowed);
        let mut changes = ChangeSet::default();
        changes.push(Step::new(Stage::Revoke, in_staying.chain(in_leaving)));
        changes
    }

    /// Takes whoever loses a role anywhere out of the tenant's `projects` in Argo CD. The apply that
    /// follows gives back the roles that they keep.
    pub fn from_projects(&self, tenant: &str, projects: &[Object]) -> ChangeSet {
        let departed = || {
            let changes = self.by_namespace.values().map(Arc::as_ref).chain([&self.unlisted]);
            changes.flat_map(|it| &it.departed).chain(&self.left_the_tenant)
        };
        let own = projects.iter().filter(|it| argocd::is_project_of(it, tenant));
        let cut = own.filter_map(|it| argocd::without(it, departed()));
        let mut changes = ChangeSet::default();
        changes.push(Step::new(
            Stage::Revoke,
            cut.map(|it| Action::RemoveSubjects(it).because(Reason::NotDrift)),
        ));
        changes
    }

    fn member_change(&self, binding: &Object) -> &MemberChange {
        let Some(namespace) = &binding.id.namespace else { return &self.cluster_wide };
        self.by_namespace.get(namespace).map_or(&self.unlisted, Arc::as_ref)
    }
}

/// The change of members in each namespace that the `old` and the `new` tenant both have.
fn member_changes(
    (old, old_layout): (&Tenant, &Layout),
    (new, new_layout): (&Tenant, &Layout),
) -> BTreeMap<String, Arc<MemberChange>> {
    // A tenant can have hundreds of namespaces and thousands of members, so this one is shared.
    let by_default = Arc::new(MemberChange::new(&old.members(), new.members()));
    let mut changes = BTreeMap::new();
    for (name, origin) in &new_layout.0 {
        let Some(old_origin) = old_layout.0.get(name) else { continue };
        let was_in = old_layout.environment_of(&old.environment, name);
        let is_in = new_layout.environment_of(&new.environment, name);
        let change = if was_in.into_iter().chain(is_in).any(Environment::has_own_members) {
            let before = old.members_in(was_in, old_origin);
            Arc::new(MemberChange::new(&before, new.members_in(is_in, origin)))
        } else {
            by_default.clone()
        };
        changes.insert(name.to_string(), change);
    }
    changes
}

/// The RoleBindings that the tenant's `operator` and `binding` blocks make at `time`.
fn block_bindings(tenant: &Tenant, layout: &Layout, time: Timestamp) -> BlockBindings {
    let mut bindings = BlockBindings::new();
    let mut add = |namespace: &str, grants: &[Grant]| {
        bindings.extend(grants.iter().map(|grant| {
            let name = binding_name(&grant.grantee, &grant.cluster_role);
            (Kind::ROLE_BINDING.within(namespace, &name), grant.subjects.clone())
        }));
    };
    for operator in &tenant.operator {
        let grants = Grant::of_operator(operator);
        layout.served_by(operator).for_each(|namespace| add(namespace, &grants));
    }
    for block in &tenant.access_control.binding {
        let grants = Grant::of_binding(&block.binding, Grantee::Binding, time);
        layout.bound_by(block).for_each(|namespace| add(namespace, &grants));
    }
    bindings
}
