//! Takes access away. Every [`ChangeSet`](super::ChangeSet) starts with this.
//!
//! Nearly all of it is one step, in which a binding that cannot be changed keeps no other in place.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::connections::{ended_grants, from_policy_of_others};
use super::others_bindings::{Losses, OthersBindings};
use super::{Action, Change, LiveObjects, Objects, Reason};
use crate::boundary::AllowedSubjects;
use crate::compare::differences;
use crate::kinds::is_rendered;
use crate::model::{Direction, Member, Subject};
use crate::names::TenantName;
use crate::object::{Kind, Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::rbac::{parse_subject, subjects_of};
use crate::record::HeldNamespaces;
use crate::refusal::Refusal;
use crate::render::Desired;
use crate::resolve::ResolvedTenant;
use crate::template::is_kept_in_sync;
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

/// The time at which `object` ends, if it is the RoleBinding or the NetworkPolicy of a block that has one.
pub fn expiry_of(object: &Object) -> Option<Deadline> {
    Deadline::from_annotation(object).filter(|_| {
        [Kind::ROLE_BINDING, Kind::NETWORK_POLICY].contains(&object.id.kind) && is_rendered(object)
    })
}

pub(super) fn if_expired(binding: &Object, now: Timestamp) -> Option<Change> {
    let deadline = expiry_of(binding).filter(|deadline| deadline.has_passed(now))?;
    Some(Action::Revoke(binding.clone()).because(Reason::Expired(deadline)))
}

/// Deletes the `live` NetworkPolicies that have expired, and takes the peers that the `desired` namespaces
/// no longer admit out of the members' own.
pub(super) fn from_policies(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    ownership: &NamespaceOwnership,
    live: &mut LiveObjects,
) -> Vec<Change> {
    let with_ended = |after: &'_ Object| {
        let mut ended = ended_grants(ownership.live(&after.id.name)?, after);
        // Members of a new data namespace may name the platform no longer, but it is still let in.
        let settings = tenant.namespaces.get(after.id.name.as_str());
        let admitted = settings.and_then(|it| it.isolation.platform(Direction::Ingress));
        ended.retain(|grant| !grant.is_covered_by(admitted.as_slice()));
        (!ended.is_empty()).then(|| (after.id.name.clone(), (ended, after.clone())))
    };
    let ended: BTreeMap<_, _> = desired.namespaces.iter().filter_map(with_ended).collect();
    let desired_ids: BTreeSet<_> = desired.limits.iter().map(|it| &it.id).collect();
    let change = |policy: &Object| {
        if desired_ids.contains(&policy.id) {
            return None;
        }
        if_expired(policy, tenant.time).or_else(|| {
            let (ended, namespace) = ended.get(policy.id.namespace.as_ref()?)?;
            from_policy_of_others(policy, ended, namespace)
        })
    };
    let policies = live.objects.values().filter(|it| it.id.kind == Kind::NETWORK_POLICY);
    let changes: Vec<_> = policies.filter_map(change).collect();
    for change in &changes {
        live.objects.remove(change.action.id());
    }
    changes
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
        _ => subject.is_in(&former),
    };
    let trimmed = others.into_iter().filter_map(|binding| {
        // No later change of a template reaches the namespace, so nothing could take its people out.
        let is_from_template = is_kept_in_sync(binding);
        trim(binding, |namespace, subject| {
            must_go(namespace, subject)
                || (is_from_template && subject.service_account_namespace().is_none())
        })
    });
    let revoked =
        own.into_iter().map(|binding| Action::Revoke(binding.clone()).because(Reason::NotDrift));
    trimmed.chain(revoked).collect()
}

/// Takes the service accounts of the namespaces that a tenant is `taking` out of the `bindings` of
/// the tenants that had those before. The new tenant's editors can act as those accounts.
pub(super) fn from_former_tenants(bindings: &[Object], taking: &BTreeSet<&str>) -> Vec<Change> {
    let is_taken = |_: &str, subject: &Subject| {
        subject.service_account_namespace().is_some_and(|home| taking.contains(home))
    };
    let of_others = bindings.iter().filter(|it| !is_configured(it));
    of_others.filter_map(|binding| trim(binding, is_taken)).collect()
}

/// Refuses the namespaces that `tenant` is `taking` whose accounts a former tenant's configuration
/// names in `bindings`. That tenant's next repair would give such a role back.
pub(super) fn refusals_for_former_tenants(
    bindings: &[Object],
    taking: &BTreeSet<&str>,
    tenant: &TenantName,
) -> Vec<Refusal> {
    let mut first_binding = BTreeMap::new();
    for binding in bindings.iter().filter(|it| is_configured(it)) {
        for subject in subjects_of(binding) {
            first_binding.entry(subject).or_insert(&binding.id);
        }
    }
    let refusal = |(subject, binding): (Subject, &ObjectId)| {
        Some(Refusal::AccountHasRole {
            namespace: subject.service_account_namespace().filter(|it| taking.contains(it))?.into(),
            tenant: tenant.clone(),
            account: subject.to_string(),
            binding: binding.clone(),
        })
    };
    first_binding.into_iter().filter_map(refusal).collect()
}

fn is_configured(binding: &Object) -> bool {
    is_rendered(binding) || is_kept_in_sync(binding)
}

/// Cuts the `live` bindings down to the `desired` ones, and takes whoever loses a role out of other
/// people's. The second list of changes has to wait for the first.
pub(super) fn from_staying(
    desired: &Desired,
    others: &OthersBindings<'_>,
    now: Timestamp,
    live: &mut LiveObjects,
) -> [Vec<Change>; 2] {
    let wanted: BTreeMap<_, _> = desired.access.iter().map(|object| (&object.id, object)).collect();
    let mut bindings: Vec<_> = live.objects.values().filter(|it| it.id.kind.is_binding()).collect();
    let change = |binding: &&Object| match wanted.get(&binding.id) {
        Some(wanted) => cut_down(binding, wanted),
        None if is_rendered(binding) => if_expired(binding, now)
            .or_else(|| Some(Action::Revoke((*binding).clone()).because(Reason::Unwanted))),
        None => None,
    };
    let own: Vec<_> = bindings.iter().filter_map(change).collect();
    // One of the provider's that has lost its label must not pass for someone else's.
    bindings.retain(|binding| is_rendered(binding) || !wanted.contains_key(&binding.id));
    let steps = others.along_with(own.clone(), &bindings, &mut Losses::default());

    for Change { action, .. } in own {
        live.changed.insert(action.id().clone());
        match action {
            Action::RemoveSubjects(binding) => live.objects.insert(binding.id.clone(), binding),
            action => live.objects.remove(action.id()),
        };
    }
    steps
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
pub(super) fn keeping(binding: &Object, stays: impl Fn(&Value) -> bool) -> Option<Object> {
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
