//! Takes access away. Every [`ChangeSet`] starts with this.
//!
//! An owner can bind roles to themselves. So whoever loses a role in a namespace is also taken
//! out of the RoleBindings there that the provider did not make.
//!
//! Nothing may hold a revocation up. So nearly all of it is one step, in which a binding that cannot
//! be changed keeps no other in place. And an apply does not wait for the whole diff:
//!
//! | When | What | Needs |
//! |---|---|---|
//! | Before anything else | [`Departures`](super::Departures) | Terraform's state and configuration |
//! | Before the templates are rendered | [`revocations`](super::revocations) | The lock and the records |
//! | With all other changes | The same again, and what the templates no longer grant | Everything |

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::former_members::FormerMembers;
use super::{Action, Change, ChangeSet, LiveObjects, Objects, Reason, Stage, Step};
use crate::boundary::AllowedSubjects;
use crate::compare::differences;
use crate::kinds::is_rendered;
use crate::model::{Member, Subject};
use crate::object::{Kind, Object};
use crate::ownership::NamespaceOwnership;
use crate::rbac::parse_subject;
use crate::record::HeldNamespaces;
use crate::render::{Desired, binding_name};
use crate::resolve::{Grantee, ResolvedTenant};
use crate::time::{Deadline, Timestamp};
use crate::{argocd, keys};

/// A binding without its subjects, a NetworkPolicy without its rules, or an AppProject that allows
/// nothing.
pub fn without_effect(object: &Object) -> Object {
    let mut emptied = object.clone();
    emptied.remove(&["subjects"]);
    for list in ["ingress", "egress", "roles", "destinations"] {
        emptied.remove(&["spec", list]);
    }
    emptied
}

/// Deletes those of the provider's `bindings` that say that they have expired by `now`. That takes
/// no record and no lock, so nothing else that is broken or busy can hold it up.
pub fn expirations<'a>(
    bindings: impl IntoIterator<Item = &'a Object>,
    now: Timestamp,
) -> ChangeSet {
    let mut changes = ChangeSet::default();
    let expired = bindings.into_iter().filter_map(|binding| if_expired(binding, now));
    changes.push(Step::new(Stage::Revoke, expired));
    changes
}

/// The time at which `object` ends, if it is the RoleBinding of a `binding` block that has one.
pub fn expiry_of(object: &Object) -> Option<Deadline> {
    Deadline::of(object).filter(|_| object.id.kind == Kind::ROLE_BINDING && is_rendered(object))
}

fn if_expired(binding: &Object, now: Timestamp) -> Option<Change> {
    let deadline = expiry_of(binding).filter(|deadline| deadline.has_passed(now))?;
    Some(Action::Revoke(binding.clone()).because(Reason::Expired(deadline)))
}

/// Freezes each namespace that is to be cordoned, and changes nothing else on it.
pub(super) fn cordons(tenant: &ResolvedTenant<'_>, ownership: &NamespaceOwnership) -> Vec<Change> {
    let cordon = |live: &Object| {
        let labels = &tenant.namespaces.get(live.id.name.as_str())?.metadata.labels;
        let value = labels.get(keys::CORDONED).filter(|_| live.label(keys::CORDONED).is_none())?;
        Some(
            Action::Cordon(live.clone().with_label(keys::CORDONED, value))
                .because(Reason::NotDrift),
        )
    };
    // One that waits to be set up is not open to anyone yet.
    ownership.live_held().filter(|it| it.label(keys::KIND).is_some()).filter_map(cordon).collect()
}

/// Cuts down the tenant's AppProject among `objects`, or deletes it if it is not wanted there.
pub(super) fn from_project(
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    held: &HeldNamespaces,
) -> Vec<Change> {
    let change = |live: &Object| {
        let desired = argocd::project(tenant, held).filter(|it| it.object.id == live.id);
        Some(match desired {
            Some(desired) => Action::RemoveSubjects(argocd::cut_down(live, &desired.object)?)
                .because(Reason::NotDrift),
            None => Action::Revoke(live.clone()).because(Reason::Unwanted),
        })
    };
    objects
        .values()
        .filter(|it| argocd::is_project_of(it, &tenant.name))
        .filter_map(change)
        .collect()
}

/// Takes away all access that `members` have by the `bindings` of namespaces that leave. The
/// service accounts of the namespaces that are `staying` lose theirs too, because members can still
/// use those accounts' tokens.
pub(super) fn from_leaving(
    bindings: &[Object],
    members: &BTreeSet<Member>,
    staying: &HeldNamespaces,
    allowed: &AllowedSubjects,
) -> Vec<Change> {
    let (own, others): (Vec<_>, Vec<_>) = bindings.iter().partition(|binding| is_rendered(binding));
    // Bindings from a backup can name members whom nothing else remembers.
    let of_members = own.iter().filter(|binding| binding.label(keys::BINDING).is_none());
    let mut former: BTreeSet<_> = of_members.flat_map(|binding| subjects_of(binding)).collect();
    former.extend(members.iter().map(|member| member.subject.clone()));
    let must_go = |namespace: &str, subject: &Subject| match subject.service_account_namespace() {
        _ if allowed.include(subject) => false,
        // What runs in the namespace keeps the roles that it was given there.
        Some(home) if home == namespace => false,
        Some(home) if staying.contains_key(home) => true,
        _ => former.iter().any(|former| former.is_same_as(subject)),
    };
    let trimmed = others.into_iter().filter_map(|binding| trim(binding, must_go));
    let revoked =
        own.into_iter().map(|binding| Action::Revoke(binding.clone()).because(Reason::NotDrift));
    trimmed.chain(revoked).collect()
}

/// Cuts the `live` bindings down to the `desired` ones, and takes the `former` members out of other
/// people's. The second list of changes has to wait for the first.
pub(super) fn from_staying(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    former: &FormerMembers,
    live: &mut LiveObjects,
) -> (Vec<Change>, Vec<Change>) {
    let lowered: Vec<_> = (live.unwanted(desired))
        .filter_map(|object| {
            Some((object, tenant.namespaces.get(object.id.namespace.as_deref()?)?))
        })
        .filter(|(object, _)| object.id.kind == Kind::ROLE_BINDING)
        .flat_map(|(binding, settings)| members_losing(binding, &settings.boundary.members))
        .collect();
    let must_go = |namespace: &str, subject: &Subject| {
        let lowered_here =
            lowered.iter().filter(|(name, _)| *name == namespace).map(|(_, member)| *member);
        former.in_namespace(namespace).chain(lowered_here).any(|gone| gone.is_same_as(subject))
            && !tenant.allowed_subjects.include(subject)
    };

    let wanted: BTreeMap<_, _> = desired.access.iter().map(|object| (&object.id, object)).collect();
    let mut of_others = Vec::new();
    let mut of_provider = Vec::new();
    for binding in live.objects.values().filter(|object| object.id.kind.is_binding()) {
        match wanted.get(&binding.id) {
            Some(wanted) => of_provider.extend(cut_down(binding, wanted)),
            None if is_rendered(binding) => {
                let unwanted = || Action::Revoke(binding.clone()).because(Reason::Unwanted);
                of_provider.push(if_expired(binding, tenant.time).unwrap_or_else(unwanted));
            }
            None => of_others.extend(trim(binding, must_go)),
        }
    }
    let lowered_in: BTreeSet<_> = lowered.iter().map(|(name, _)| (*name).to_owned()).collect();

    for Change { action, .. } in &of_provider {
        live.changed.insert(action.id().clone());
        match action {
            Action::RemoveSubjects(binding) => {
                live.objects.insert(binding.id.clone(), binding.clone())
            }
            _ => live.objects.remove(action.id()),
        };
    }
    // Where the platform has lowered a role, the provider's own bindings go last. If this run dies,
    // they are all that tells the next one who has to leave the other bindings there.
    let (last, first): (Vec<_>, Vec<_>) = of_provider.into_iter().partition(|change| {
        let namespace = change.action.id().namespace.as_deref();
        let is_there = |other: &Change| other.action.id().namespace.as_deref() == namespace;
        lowered_in.contains(namespace.unwrap_or_default()) && of_others.iter().any(is_there)
    });
    ([of_others, first].concat(), last)
}

/// The `members` whose role loses a ClusterRole when the provider's `binding` is deleted, each with
/// the namespace. They may have used that ClusterRole to bind it to themselves.
fn members_losing<'a>(
    binding: &'a Object,
    members: &'a BTreeSet<Member>,
) -> Vec<(&'a str, &'a Subject)> {
    let namespace = binding.id.namespace.as_deref().unwrap_or_default();
    let cluster_role = binding["roleRef"]["name"].as_str().unwrap_or_default();
    let bound = subjects_of(binding);
    let had_it = |member: &&Member| {
        bound.contains(&member.subject)
            && binding.id.name == binding_name(&Grantee::Members(member.role), cluster_role)
            && member.subject.service_account_namespace() != Some(namespace)
    };
    members.iter().filter(had_it).map(|member| (namespace, &member.subject)).collect()
}

pub fn subjects_of(binding: &Object) -> BTreeSet<Subject> {
    let namespace = binding.id.namespace.as_deref().unwrap_or_default();
    binding.subjects().filter_map(|entry| parse_subject(entry, namespace)).collect()
}

/// Takes out of one of the provider's bindings whatever the `wanted` one does not grant.
fn cut_down(binding: &Object, wanted: &Object) -> Option<Change> {
    let action = if binding["roleRef"] == wanted["roleRef"] {
        let subjects: HashSet<_> = wanted.subjects().collect();
        Action::RemoveSubjects(keeping(binding, |entry| subjects.contains(entry))?)
    } else {
        // Kubernetes does not let a binding's role change, so the binding is made again later.
        Action::Revoke(binding.clone())
    };
    Some(action.because(Reason::Differs(differences(wanted, binding))))
}

/// Takes those who `must_go` from a namespace out of a binding there.
pub(super) fn trim(binding: &Object, must_go: impl Fn(&str, &Subject) -> bool) -> Option<Change> {
    let namespace = binding.id.namespace.as_deref().unwrap_or_default();
    let stays = |entry: &Value| {
        parse_subject(entry, namespace).is_none_or(|subject| !must_go(namespace, &subject))
    };
    Some(Action::RemoveSubjects(keeping(binding, stays)?).because(Reason::NotDrift))
}

/// `binding` with only the subjects that `stays` picks, or `None` if that is all of them.
fn keeping(binding: &Object, stays: impl Fn(&Value) -> bool) -> Option<Object> {
    if binding.subjects().all(&stays) {
        return None;
    }
    let mut trimmed = binding.clone();
    trimmed.set(
        &["subjects"],
        binding.subjects().filter(|entry| stays(entry)).cloned().collect::<Value>(),
    );
    Some(trimmed)
}
