//! What a change does to the bindings of others, and the names that it relies on.

use std::collections::{BTreeMap, BTreeSet};

use super::{Effect, Finding};
use crate::diff::{Action, Change, ChangeSet, Observation, Reason, Stage};
use crate::guardrail::Rules;
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::{Role, Subject};
use crate::object::{Kind, Object, ObjectId};
use crate::rbac::{LADDER, rank, subjects_of};
use crate::resolve::{Grantee, ResolvedTenant};
use crate::words;

/// Each binding or NetworkPolicy that the provider did not make, and cuts down or deletes.
pub(super) fn in_foreign_objects<'a>(
    live: impl IntoIterator<Item = &'a Object>,
    changes: &ChangeSet,
) -> Vec<Finding> {
    let live: BTreeMap<_, _> = live.into_iter().map(|object| (&object.id, object)).collect();
    let finding = |Change { action, reason }: &Change| {
        let (effect, detail) = match (action, reason) {
            (Action::RemoveSubjects(after), _) if is_foreign(after) => {
                let before = live.get(&after.id)?;
                let lost = words::list(&subjects_of(before) - &subjects_of(after));
                (Effect::Revoked, format!("it loses {lost}"))
            }
            (_, Reason::Foreign(exposure)) => {
                (Effect::Access, format!("it is deleted, because it {exposure}"))
            }
            _ => return None,
        };
        Some(Finding::new(effect, action.id(), detail))
    };
    changes.stage(Stage::Revoke).filter_map(finding).collect()
}

/// Each binding of others that gives someone who becomes a member more than their role does.
pub(super) fn beyond_role(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> Vec<Finding> {
    let mut joining = BTreeSet::new();
    for action in changes.stage(Stage::Access).map(|change| &change.action) {
        let Some(desired) = action.desired() else { continue };
        let before = observed.objects.get(&desired.id).map(subjects_of).unwrap_or_default();
        joining.extend(
            (&subjects_of(desired) - &before).into_iter().map(|it| (&desired.id.namespace, it)),
        );
    }
    let is_revoked =
        |binding: &Object| changes.stage(Stage::Revoke).any(|it| *it.action.id() == binding.id);
    let finding = |binding: &Object| {
        let grants = &tenant.namespaces.get(binding.id.namespace.as_deref()?)?.grants;
        let role = &binding["roleRef"];
        let name = role["name"].as_str()?;
        let gets_more = |subject: &Subject| {
            let own = || grants.iter().filter(|grant| grant.subjects.contains(subject));
            let is_covered = match rank(name).filter(|_| role["kind"] == *Kind::CLUSTER_ROLE.name) {
                Some(bound) => own().any(|grant| rank(&grant.cluster_role) >= Some(bound)),
                // What another role grants is not known, but an owner may bind roles anyway.
                None => own().any(|it| {
                    it.cluster_role == name || it.grantee == Grantee::Members(Role::Owner)
                }),
            };
            !is_covered && joining.contains(&(&binding.id.namespace, subject.clone()))
        };
        let members = words::list(subjects_of(binding).into_iter().filter(gets_more));
        let detail = format!("it gives {name} to {members}, beyond their role in the tenant");
        (!members.is_empty() && !is_revoked(binding))
            .then(|| Finding::new(Effect::OldObject, &binding.id, detail))
    };
    let bindings =
        observed.objects.values().filter(|it| it.id.kind == Kind::ROLE_BINDING && is_foreign(it));
    bindings.filter_map(finding).collect()
}

fn is_foreign(object: &Object) -> bool {
    !is_rendered(object) && object.label(keys::TEMPLATE).is_none()
}

/// The ClusterRoles that the `changes` bind, and the classes that they list for the first time.
pub(super) fn newly_named(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
) -> BTreeSet<ObjectId> {
    let created = changes.stage(Stage::Access).filter_map(|change| match &change.action {
        Action::Create(binding) if binding.id.kind == Kind::ROLE_BINDING => {
            binding["roleRef"]["name"].as_str()
        }
        _ => None,
    });
    let roles = created.filter(|name| !LADDER.contains(name) && !name.starts_with("tenancy"));
    let mut names: BTreeSet<_> = roles.map(|name| Kind::CLUSTER_ROLE.named(name)).collect();

    let classes = |rules: &Rules| -> BTreeSet<ObjectId> {
        let lists = rules
            .iter()
            .filter_map(|(rule, setting)| Some((rule.classes.as_ref()?, &setting.list)));
        lists
            .flat_map(|(kind, list)| {
                list.iter().filter(|it| !it.is_empty()).map(|it| kind.named(it))
            })
            .collect()
    };
    let live = observed.ownership.live_held().filter_map(|it| Rules::of_namespace(it).ok()?);
    let before: BTreeSet<_> = live.flat_map(|rules| classes(&rules)).collect();
    let after = tenant.namespaces.values().flat_map(|settings| classes(&settings.rules));
    names.extend(after.filter(|id| !before.contains(id)));
    // A template may bring the object along.
    for change in changes.stage(Stage::Templates) {
        names.remove(change.action.id());
    }
    names
}
