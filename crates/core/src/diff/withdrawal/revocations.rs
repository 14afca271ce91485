//! Cuts what gives access in a tenant down to its [`Ceiling`].

use std::collections::{BTreeMap, BTreeSet};

use super::Ceiling;
use crate::boundary::AllowedSubjects;
use crate::diff::finalizing::FinalizingAccounts;
use crate::diff::others_bindings::{Losses, OthersBindings, roles_to_observe};
use crate::diff::revocation::{from_leaving, if_expired, keeping, without_effect};
use crate::diff::templated::is_templated_for;
use crate::diff::{Action, Change, ChangeSet, Objects, Reason, Stage, Step};
use crate::guardrail::Exceptions;
use crate::kinds::is_rendered;
use crate::model::Subject;
use crate::object::{Object, ObjectId};
use crate::ownership::unrecorded;
use crate::rbac::{parse_subject, subjects_of};
use crate::render::{grant_in, self_service_name};
use crate::template::is_kept_in_sync;
use crate::{argocd, keys, words};

/// What gives access in a tenant, as far as it could be read.
#[derive(Clone, Debug, Default)]
pub struct LiveAccess {
    /// The namespaces that have the tenant's label, or that its record names.
    pub namespaces: BTreeMap<String, Object>,
    /// All RoleBindings in those, the tenant's bindings elsewhere, and its AppProject. It also has the
    /// provider's NetworkPolicies, and all others in each namespace that has a connection or loses a peer.
    pub objects: Objects,
    /// The ClusterRoles of [`Ceiling::roles_to_observe`].
    pub cluster_roles: Vec<Object>,
    /// The namespaces whose NetworkPolicies could not be read.
    pub unread_policies: BTreeSet<String>,
}

impl Ceiling<'_> {
    /// The ClusterRoles whose rules tell who has to leave other people's bindings among `live`.
    pub fn roles_to_observe(&self, live: &LiveAccess) -> BTreeSet<ObjectId> {
        roles_to_observe(self.tenant.as_ref(), live.objects.values())
    }

    /// The changes that leave nothing of `live` above the ceiling.
    pub fn revocations(&self, live: &LiveAccess, losses: &mut Losses) -> ChangeSet {
        let name = self.declared.name.as_str();
        let own_namespaces = self.own_namespaces(live);
        let leaving: BTreeSet<_> =
            own_namespaces.iter().copied().filter(|name| self.leaves(name)).collect();

        let (mut in_leaving, mut staying, mut own, mut first) = (vec![], vec![], vec![], vec![]);
        let gives_access = |it: &&Object| {
            !is_spent(it) && (it.id.kind.is_binding() || argocd::is_project_of(it, name))
        };
        for object in live.objects.values().filter(gives_access) {
            let namespace = object.id.namespace.as_deref().unwrap_or_default();
            if !object.id.kind.is_binding() {
                first.extend(self.in_project(object));
            } else if is_rendered(object) && !self.has_made(object) {
                // Another tenant has taken the namespace since it was read.
            } else if leaving.contains(namespace) {
                in_leaving.push(object.clone());
            } else if is_kept_in_sync(object) {
                first.extend(self.in_templated(object));
            } else if self.has_made(object) {
                own.extend(self.in_own(object));
                staying.push(object);
            } else if own_namespaces.contains(namespace) {
                staying.push(object);
            }
        }

        let noted = AllowedSubjects::noted_on(live.namespaces.values());
        let configured = self.tenant.as_ref().filter(|_| self.declared.config.is_some());
        let allowed = configured.map_or(&noted, |tenant| &tenant.allowed_subjects);
        first.extend(from_leaving(&in_leaving, &self.former.all, &self.held, allowed));
        first.extend(
            own_namespaces.iter().filter_map(|it| self.restrict(live.namespaces.get(*it)?)),
        );
        let others = OthersBindings {
            tenant: self.tenant.as_ref(),
            former: &self.former,
            allowed,
            leaving,
            cluster_roles: &live.cluster_roles,
        };
        let [more, last] = others.along_with(own, &staying, losses);

        let [of_policies, of_namespaces] = self.traffic_revocations(live, losses);

        let mut changes = ChangeSet::default();
        changes.push(Step::new(Stage::Revoke, more.into_iter().chain(first).chain(of_policies)));
        changes.push(Step::new(Stage::Revoke, last.into_iter().chain(of_namespaces)));
        changes
    }

    /// The namespaces in which the tenant may have given access. A label is enough for that, because a
    /// restore from backup changes every UID.
    fn own_namespaces<'l>(&self, live: &'l LiveAccess) -> BTreeSet<&'l str> {
        let (name, status) = (&self.declared.name, &self.declared.status);
        let is_held = |namespace: &&Object| {
            let is_queued = status.queued().any(|(it, _)| **it == namespace.id.name);
            (unrecorded::is_marked(namespace, name) || status.proves(name, namespace))
                && namespace.label(keys::RELEASED).is_none()
                && namespace.label(keys::TENANT).is_none_or(|label| label == name)
                && !is_queued
        };
        let bindings = live.objects.values().filter(|it| it.id.kind.is_binding());
        let bound = bindings.filter(|it| self.has_made(it) && !is_spent(it));
        let held = live.namespaces.values().filter(is_held).map(|it| it.id.name.as_str());
        held.chain(bound.filter_map(|binding| binding.id.namespace.as_deref())).collect()
    }

    pub(super) fn has_made(&self, object: &Object) -> bool {
        is_rendered(object) && object.label(keys::TENANT) == Some(&self.declared.name)
    }

    fn in_own(&self, binding: &Object) -> Option<Change> {
        let Some(namespace) = &binding.id.namespace else { return self.in_cluster_wide(binding) };
        if let Some(expired) = if_expired(binding, self.now) {
            return Some(expired);
        }
        let Some(grant) = grant_in(binding) else {
            return cut(binding, |subject| !self.former.include(subject, Some(namespace)));
        };
        let limited = self.limit_grant(namespace, &grant);
        let change = cut(binding, |subject| limited.subjects.contains(subject));
        let Some(end) = limited.expires.filter(|end| grant.expires != Some(*end)) else {
            return change;
        };
        let shortened = match change {
            Some(Change { action: Action::RemoveSubjects(binding), .. }) => binding,
            None => binding.clone(),
            revoked => return revoked,
        };
        let shortened = shortened.with_annotation(keys::EXPIRES, &end.to_string());
        Some(Action::RemoveSubjects(shortened).because(Reason::NotDrift))
    }

    fn in_cluster_wide(&self, binding: &Object) -> Option<Change> {
        let access = &self.tenant.as_ref()?.cluster_access;
        if binding.id.name != self_service_name(&access.tenant) {
            return cut(binding, |subject| access.members.contains(subject));
        }
        cut(binding, |it| access.self_service.iter().any(|access| access.owners.contains(it)))
    }

    fn in_templated(&self, binding: &Object) -> Option<Change> {
        if !is_templated_for(binding, &self.declared.name) {
            return None;
        }
        if !self.may_be_applied(binding) {
            return FinalizingAccounts::possible_in(&self.declared.status.inventory)
                .revoke_others(binding);
        }
        Some(Action::RemoveSubjects(self.without_departed(binding)?).because(Reason::NotDrift))
    }

    fn in_project(&self, live: &Object) -> Option<Change> {
        Some(match argocd::project(self.tenant.as_ref()?, &self.held) {
            Some(most) => Action::RemoveSubjects(argocd::cut_down(live, &most.object)?)
                .because(Reason::NotDrift),
            None => Action::Revoke(live.clone()).because(Reason::Unwanted),
        })
    }

    /// Freezes `namespace`, cuts down its exceptions, and marks it as no longer active if it leaves.
    fn restrict(&self, namespace: &Object) -> Option<Change> {
        // One that waits to be set up is not open to anyone yet.
        if namespace.label(keys::KIND).is_none() || namespace.is_terminating() {
            return None;
        }
        let (name, mut restricted) = (&namespace.id.name, namespace.clone());
        if self.is_cordoned(name) && namespace.label(keys::CORDONED).is_none() {
            restricted = restricted.with_label(keys::CORDONED, "true");
        }
        if self.leaves(name) {
            restricted.remove(&["metadata", "labels", keys::ACTIVE]);
        }
        if let Some(Ok(had)) =
            namespace.annotation(keys::EXCEPTIONS).map(Exceptions::from_annotation)
        {
            let path = ["metadata", "annotations", keys::EXCEPTIONS];
            match self.exceptions_left(name, &had).annotation() {
                Some(left) => restricted.set(&path, left),
                None => drop(restricted.remove(&path)),
            }
        }
        (restricted != *namespace).then(|| Action::Restrict(restricted).because(Reason::NotDrift))
    }
}

/// Leaves in one of the provider's bindings only those who `stay`, and deletes it if none does.
fn cut(binding: &Object, stay: impl Fn(&Subject) -> bool) -> Option<Change> {
    let namespace = binding.id.namespace.as_deref().unwrap_or_default();
    let trimmed =
        keeping(binding, |entry| parse_subject(entry, namespace).is_some_and(|it| stay(&it)))?;
    Some(match trimmed.subjects().next() {
        Some(_) => Action::RemoveSubjects(trimmed.clone()).because(Reason::NotDrift),
        None => Action::Revoke(binding.clone()).because(Reason::Unwanted),
    })
}

/// Whether `object` has been emptied and deleted, and only a finalizer keeps it.
pub(super) fn is_spent(object: &Object) -> bool {
    object.is_terminating() && without_effect(object) == *object
}

/// Whose access the `changes` would take out of `live`, and where. Each object has a line.
pub fn what_remains(changes: &ChangeSet, live: &LiveAccess) -> Vec<String> {
    let describe = |action: &Action| {
        let id = action.id();
        let subjects = live.objects.get(id).map(subjects_of).unwrap_or_default();
        let subjects = match action {
            Action::RemoveSubjects(after) => &subjects - &subjects_of(after),
            _ => subjects,
        };
        if let Action::Restrict(after) = action {
            let before = live.namespaces.get(&id.name);
            let differs = |key| before.and_then(|it| it.label(key)) != after.label(key);
            if differs(keys::CORDONED) {
                format!("{id} is not frozen")
            } else if differs(keys::ACTIVE) {
                format!("{id} still has the label {}", keys::ACTIVE)
            } else {
                format!("{id} still has an exception")
            }
        } else if subjects.is_empty() {
            format!("{id} still gives more than it should")
        } else {
            format!("{id} still has {}", words::list(subjects))
        }
    };
    changes.changes().map(|change| describe(&change.action)).collect()
}
