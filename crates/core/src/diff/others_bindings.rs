//! Takes whoever loses a role out of the RoleBindings that the provider did not make.
//!
//! Whoever has `admin` can bind any of its rights to themselves. So to take the provider's own
//! binding away is not enough.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::former_members::{FormerMembers, is_owner};
use super::revocation::trim;
use super::{Action, Change, Reason};
use crate::boundary::AllowedSubjects;
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::Subject;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::rbac::{RoleRef, rank, subjects_of, writes_role_bindings};
use crate::render::grant_in;
use crate::resolve::{Grant, Grantee, ResolvedTenant};
use crate::time::Timestamp;
use crate::traffic::NetworkGrant;

/// What has been taken away so far. A caller that looks again keeps this, because a member may have used a
/// role or a grant of traffic just before it went.
#[derive(Default)]
pub struct Losses {
    /// By the provider's binding.
    of_roles: BTreeMap<ObjectId, Loss>,
    /// By namespace.
    pub(super) of_traffic: BTreeMap<String, Vec<NetworkGrant>>,
}

impl Losses {
    /// Whether some traffic of `namespace` has lost its grant.
    pub fn has_traffic_of(&self, namespace: &str) -> bool {
        self.of_traffic.get(namespace).is_some_and(|it| !it.is_empty())
    }
}

struct Loss {
    /// The grant, with the subjects that lose it.
    grant: Grant,
    /// When the access began, if it was one that expires.
    temporary_since: Option<Timestamp>,
}

/// What tells who has to leave other people's bindings in the namespaces that a tenant keeps.
pub(super) struct OthersBindings<'a> {
    /// None if its record cannot be read.
    pub tenant: Option<&'a ResolvedTenant<'a>>,
    pub former: &'a FormerMembers,
    pub allowed: &'a AllowedSubjects,
    /// The namespaces that leave. Their next tenant could act as their service accounts.
    pub leaving: BTreeSet<&'a str>,
    /// The ClusterRoles that [`roles_to_observe`] names, as far as they could be read.
    pub cluster_roles: &'a [Object],
}

/// The ClusterRoles whose rules tell who has to leave other people's `bindings`: those in each
/// namespace where a `binding` or `operator` block may end. Kubernetes' own roles are known.
pub fn roles_to_observe<'a>(
    tenant: Option<&ResolvedTenant<'_>>,
    bindings: impl Iterator<Item = &'a Object>,
) -> BTreeSet<ObjectId> {
    let (own, others): (Vec<_>, Vec<_>) =
        bindings.filter(|it| it.id.kind == Kind::ROLE_BINDING).partition(|it| is_rendered(it));
    let with_others: BTreeSet<_> = others.iter().map(|it| &it.id.namespace).collect();
    let mut names = BTreeSet::new();
    for binding in own.into_iter().filter(|it| with_others.contains(&it.id.namespace)) {
        let is_of_a_block =
            binding.label(keys::BINDING).or(binding.label(keys::OPERATOR)).is_some();
        let Some(grant) = grant_in(binding).filter(|_| is_of_a_block) else { continue };
        let settings = tenant.and_then(|it| it.namespaces.get(binding.id.namespace.as_deref()?));
        let staying = settings.map_or(&[][..], |it| &it.grants);
        if !staying.contains(&grant) {
            let roles = staying.iter().chain([&grant]).filter_map(|it| it.role.as_cluster_role());
            names.extend(roles.map(String::from));
        }
    }
    let custom = names.iter().filter(|name| rank(name).is_none());
    custom.map(|name| Kind::CLUSTER_ROLE.named(name)).collect()
}

impl OthersBindings<'_> {
    /// The changes to other people's `bindings` that go with the `own` changes to the provider's, and
    /// then those. The second list has to wait for the first.
    pub fn along_with(
        &self,
        own: Vec<Change>,
        bindings: &[&Object],
        losses: &mut Losses,
    ) -> [Vec<Change>; 2] {
        let changed: BTreeMap<_, _> = own.iter().map(|it| (it.action.id(), &it.action)).collect();
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for &binding in bindings.iter().filter(|it| it.id.kind == Kind::ROLE_BINDING) {
            by_namespace.entry(binding.id.namespace.as_deref()).or_default().push(binding);
        }
        let mut first = Vec::new();
        let mut evidence = BTreeSet::new();
        for (name, bindings) in by_namespace {
            let (of_provider, of_others): (Vec<_>, Vec<_>) =
                bindings.into_iter().partition(|binding| is_rendered(binding));
            for binding in &of_provider {
                changed.get(&binding.id).inspect(|action| losses.note(binding, action));
            }
            if of_others.is_empty() {
                continue;
            }
            let name = name.unwrap_or_default();
            let staying = of_provider.iter().filter_map(|binding| match changed.get(&binding.id) {
                None => grant_in(binding),
                Some(Action::RemoveSubjects(after)) => grant_in(after),
                Some(_) => None,
            });
            let settings = self.tenant.and_then(|tenant| tenant.namespaces.get(name));
            let grants = settings.map_or_else(|| staying.collect(), |it| it.grants.clone());
            let namespace = Namespace { name, grants, losses, cluster_roles: self.cluster_roles };
            for binding in of_others {
                first.extend(self.change(binding, &namespace, &mut evidence));
            }
        }
        // If this run dies, the provider's binding is all that tells the next one who had its role.
        let (last, own): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|change| evidence.contains(change.action.id()));
        first.extend(own);
        [first, last]
    }

    /// The change to someone else's `binding`. The provider's bindings that explain it are added to
    /// `evidence`.
    fn change(
        &self,
        binding: &Object,
        namespace: &Namespace<'_>,
        evidence: &mut BTreeSet<ObjectId>,
    ) -> Option<Change> {
        let mut reason = Reason::NotDrift;
        let mut going = subjects_of(binding);
        going.retain(|subject| {
            if self.allowed.include(subject) {
                return false;
            }
            if self.former.include(subject, Some(namespace.name)) {
                return true;
            }
            if RoleRef::of_binding(binding).is_some_and(|role| namespace.gives(subject, &role)) {
                return false;
            }
            match subject.service_account_namespace() {
                // What runs in the namespace keeps the roles that it was given there.
                Some(home) if home == namespace.name => return false,
                Some(home) if self.leaving.contains(home) => return true,
                _ => {}
            }
            if self.is_lowered_owner(subject, namespace.name) {
                reason = Reason::FormerOwner(subject.clone());
                return true;
            }
            let causes: Vec<_> = namespace.losses_behind(subject, binding).cloned().collect();
            evidence.extend(causes.iter().cloned());
            !causes.is_empty()
        });
        let change = trim(binding, |_, subject| going.contains(subject))?;
        Some(change.action.because(reason))
    }

    fn is_lowered_owner(&self, subject: &Subject, namespace: &str) -> bool {
        let settings = self.tenant.and_then(|tenant| tenant.namespaces.get(namespace));
        subject.is_in(&self.former.owners)
            && settings.is_some_and(|it| !is_owner(&it.boundary.members, subject))
    }
}

/// The provider's access in one namespace.
struct Namespace<'a> {
    name: &'a str,
    /// What is left once the changes are made.
    grants: Vec<Grant>,
    losses: &'a Losses,
    cluster_roles: &'a [Object],
}

impl Namespace<'_> {
    /// Whether `role` lets its holders write RoleBindings, if that is known.
    fn can_bind(&self, role: &RoleRef) -> Option<bool> {
        let name = role.as_cluster_role()?;
        let read = || self.cluster_roles.iter().find(|it| it.id.name == name);
        let is_admin = role.rank().map(|it| Some(it) >= rank("admin"));
        is_admin.or_else(|| read().map(writes_role_bindings))
    }

    fn grants_of(&self, subject: &Subject) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(|grant| subject.is_in(&grant.subjects))
    }

    /// Whether `subject` keeps `role`, or one that includes it.
    fn keeps(&self, subject: &Subject, role: &RoleRef) -> bool {
        self.grants_of(subject).any(|grant| grant.role.includes(role))
    }

    /// Whether the provider gives `subject` this `role` too, or the right to bind it.
    fn gives(&self, subject: &Subject, role: &RoleRef) -> bool {
        self.keeps(subject, role)
            || (role.rank().is_none() && self.keeps(subject, &RoleRef::cluster_role("admin")))
    }

    /// The provider's bindings whose lost role may have been used to put `subject` into `binding`.
    fn losses_behind(
        &self,
        subject: &Subject,
        binding: &Object,
    ) -> impl Iterator<Item = &ObjectId> {
        let member_roles = || {
            self.grants_of(subject).filter_map(|grant| match grant.grantee {
                Grantee::Members(role) => Some(role),
                _ => None,
            })
        };
        let explains = move |Loss { grant, temporary_since }: &Loss| {
            let is_own_loss = subject.is_in(&grant.subjects) && !self.keeps(subject, &grant.role);
            if let Grantee::Members(lost) = grant.grantee {
                return is_own_loss && member_roles().all(|role| role >= lost);
            }
            // Who is in a group is not known. So whoever had the role for a while may be any member.
            let may_be_the_same_person = subject.service_account_namespace().is_none()
                && member_roles().next().is_some()
                && temporary_since.is_some_and(|since| may_be_written_since(binding, since));
            // An operator's next version has another role, and needs the bindings of its chart.
            let can_still_bind = self.grants_of(subject).any(|kept| {
                kept.grantee == grant.grantee && self.can_bind(&kept.role) == Some(true)
            });
            self.can_bind(&grant.role) != Some(false)
                && !can_still_bind
                && (is_own_loss || may_be_the_same_person)
        };
        let here = self
            .losses
            .of_roles
            .iter()
            .filter(|(id, _)| id.namespace.as_deref() == Some(self.name));
        here.filter(move |(_, loss)| explains(loss)).map(|(id, _)| id)
    }
}

impl Losses {
    /// Notes who loses the role of the provider's `binding` by `action`.
    fn note(&mut self, binding: &Object, action: &Action) {
        let Some(mut grant) = grant_in(binding) else { return };
        if let Action::RemoveSubjects(after) = action {
            grant.subjects = &grant.subjects - &subjects_of(after);
        }
        if grant.subjects.is_empty() || grant.grantee == Grantee::PreviewOwners {
            return;
        }
        let created = binding.created();
        let temporary_since = grant.expires.and(created);
        self.of_roles.insert(binding.id.clone(), Loss { grant, temporary_since });
    }
}

/// Whoever writes an object can clear its `managedFields`, and then it may have been at any time.
fn may_be_written_since(object: &Object, since: Timestamp) -> bool {
    let metadata = &object["metadata"];
    let writes = elements(&metadata["managedFields"]);
    let times = writes.iter().map(|entry| &entry["time"]).chain([&metadata["creationTimestamp"]]);
    writes.is_empty() || times.map(time).any(|at| at.is_none_or(|at| at >= since))
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
