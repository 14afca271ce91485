//! Who may do what in a namespace?

use std::collections::{BTreeMap, BTreeSet};

use super::namespace::{NamespaceChange, ObjectsChange};
use super::{Effect, Finding};
use crate::error::Result;
use crate::kinds::is_rendered;
use crate::model::Subject;
use crate::object::{Kind, Object};
use crate::rbac::{rank, subjects_of};
use crate::render::grant_in;
use crate::resolve::Grantee;
use crate::source::Source;
use crate::{keys, words};

/// The roles that some bindings give each subject.
struct Roles<'a>(BTreeMap<Subject, BTreeSet<&'a str>>);

impl<'a> Roles<'a> {
    fn given_by(bindings: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut roles = BTreeMap::<_, BTreeSet<_>>::new();
        for binding in bindings {
            for subject in subjects_of(binding) {
                roles.entry(subject).or_default().extend(binding["roleRef"]["name"].as_str());
            }
        }
        Self(roles)
    }

    /// Each of these that the subject does not have by `other`, nor a role that includes it.
    fn beyond<'r>(&'r self, other: &'r Self) -> impl Iterator<Item = (&'r Subject, &'a str)> {
        let each =
            self.0.iter().flat_map(|(subject, roles)| roles.iter().map(move |it| (subject, *it)));
        each.filter(|(subject, role)| {
            let includes =
                |held: &&str| held == role || rank(role).is_some_and(|it| rank(held) >= Some(it));
            !other.0.get(*subject).is_some_and(|held| held.iter().any(includes))
        })
    }
}

/// The findings in `namespace`, and whether anyone loses a role there or it is frozen.
pub(super) async fn compare(
    source: &dyn Source,
    namespace: &NamespaceChange<'_>,
) -> Result<(Vec<Finding>, bool)> {
    let deleted = namespace.written.iter().filter_map(|id| {
        let detail = format!("it is deleted, because it {}", namespace.prospect.exposures.get(id)?);
        Some(Finding::about(Effect::Access, id, "deleted", detail))
    });
    let mut findings: Vec<_> = deleted.collect();
    let is_frozen =
        namespace.changes_label(keys::CORDONED) && namespace.after.label(keys::CORDONED).is_some();
    if !namespace.writes(&Kind::ROLE_BINDING) {
        return Ok((findings, is_frozen));
    }
    let mut bindings = namespace.objects(source, &Kind::ROLE_BINDING).await?;
    bindings.before.retain(|it| !namespace.prospect.exposures.contains_key(&it.id));
    findings.extend(in_bindings_of_others(&bindings));
    if namespace.is_set_up() && namespace.is_relabelled() {
        findings.extend(by_relabelling(namespace, &bindings));
    }
    // To let go of a namespace is the disruption itself, and not a revocation that has to go ahead.
    let stays = !namespace.is_released() && !namespace.changes_label(keys::TENANT);
    let (before, after) = (Roles::given_by(&bindings.before), Roles::given_by(&bindings.after));
    Ok((findings, is_frozen || (stays && before.beyond(&after).next().is_some())))
}

/// Each binding that the provider did not make, and that loses a subject.
fn in_bindings_of_others(ObjectsChange { before, after }: &ObjectsChange) -> Vec<Finding> {
    let finding = |old: &Object| {
        let new = after.iter().find(|it| it.id == old.id).map(subjects_of).unwrap_or_default();
        let lost: Vec<_> = (&subjects_of(old) - &new).iter().map(ToString::to_string).collect();
        (!lost.is_empty())
            .then(|| Finding::about(Effect::Revoked, &old.id, "subjects", "it loses").listing(lost))
    };
    before.iter().filter(|it| is_of_others(it)).filter_map(finding).collect()
}

/// The roles that come or go when the namespace gets another workspace, tenant, environment or label.
fn by_relabelling(namespace: &NamespaceChange<'_>, bindings: &ObjectsChange) -> Vec<Finding> {
    let ObjectsChange { before, after } = bindings;
    let beyond = |own: &[Object], other: &[Object]| {
        let counts = |it: &&Object| {
            !is_of_others(it) && (namespace.changes_place() || is_by_selector(it, other))
        };
        let (own, other) = (Roles::given_by(own.iter().filter(counts)), Roles::given_by(other));
        own.beyond(&other)
            .map(|(subject, role)| (subject.clone(), role.to_owned()))
            .collect::<Vec<_>>()
    };
    // A member who has no role now has just lost it, by the release or by this apply's first step.
    let had = Roles::given_by(before);
    let noted = namespace.before.annotation(keys::MEMBERS).unwrap_or_default();
    let returns = |subject: &Subject| {
        !had.0.contains_key(subject)
            && noted.lines().filter_map(Subject::parse).any(|it| it == *subject)
    };
    let mut gained = beyond(after, before);
    gained.retain(|(subject, _)| !returns(subject));

    // Another edit in the plan may be why a role comes or goes, so this names no cause.
    let relabelling = match &namespace.changed_places()[..] {
        [] => "its labels change".to_owned(),
        [key] => format!("its label {key} changes"),
        keys => format!("its labels {} change", words::list(keys)),
    };
    let finding = |(effect, verb, roles): (Effect, &str, Vec<(Subject, String)>)| {
        let each: Vec<_> =
            roles.iter().map(|(subject, role)| format!("{role} for {subject}")).collect();
        (!each.is_empty()).then(|| {
            namespace
                .finding(effect, "roles", format!("{relabelling}, and it {verb}"))
                .listing(each)
        })
    };
    let both =
        [(Effect::Loosened, "gets", gained), (Effect::Revoked, "loses", beyond(before, after))];
    both.into_iter().filter_map(finding).collect()
}

/// Whether a selector may be why the `others` lack `binding`. Those of the platform, of workspaces and of
/// templates have selectors, and so have the ClusterRoles that members and Argo CD's deployer get for their role.
fn is_by_selector(binding: &Object, others: &[Object]) -> bool {
    let grantee = |it: &Object| grant_in(it).map(|grant| grant.grantee);
    let has_same_members = |it: &Object| {
        grantee(it) == grantee(binding) && !subjects_of(it).is_disjoint(&subjects_of(binding))
    };
    others.iter().all(|it| it.id != binding.id)
        && match grantee(binding) {
            Some(Grantee::Members(_) | Grantee::Deployer) => others.iter().any(has_same_members),
            other => other.is_none_or(|it| it.is_inherited()),
        }
}

/// Whether neither the provider nor one of its templates has made `object`.
pub(super) fn is_of_others(object: &Object) -> bool {
    !is_rendered(object) && object.label(keys::TEMPLATE).is_none()
}
