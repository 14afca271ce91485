//! The most access that anyone may have in a tenant, by its [`Declarations`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::Declarations;
use super::between::{earlier, stands_for};
use crate::diff::former_members::FormerMembers;
use crate::diff::revocation::keeping;
use crate::diff::{ObservedTemplated, ObservedTemplates};
use crate::keys;
use crate::model::layout::SELF_SERVICE;
use crate::model::{Member, Role, Subject};
use crate::object::Object;
use crate::ownership::unrecorded;
use crate::rbac::parse_subject;
use crate::record::HeldNamespaces;
use crate::resolve::{
    ClusterAccess, Grant, Grantee, ResolvedTenant, platform_grants, resolve, workspace_grants,
};
use crate::time::Timestamp;

type Labels = BTreeMap<String, String>;

/// The tenant, its workspace and the integration config each set their part of it alone, so that each
/// holds while the others cannot be read.
pub struct Ceiling<'a> {
    pub(super) declared: &'a Declarations,
    pub(super) tenant: Option<ResolvedTenant<'a>>,
    /// The namespaces that the tenant keeps.
    pub(super) held: HeldNamespaces,
    pub(super) former: FormerMembers,
    /// The labels that selectors see, for each namespace that stays.
    labels: BTreeMap<String, Labels>,
    pub(super) now: Timestamp,
}

impl Declarations {
    /// The ceiling for a tenant that has these live `namespaces`.
    pub fn ceiling(&self, namespaces: &BTreeMap<String, Object>, now: Timestamp) -> Ceiling<'_> {
        let mut held = self.status.namespaces.clone();
        let marked = || namespaces.values().filter(|it| unrecorded::is_marked(it, &self.name));
        // A namespace from a backup is in no record, and its members keep their access all the same.
        for namespace in marked().filter(|it| it.label(keys::KIND) == Some(SELF_SERVICE)) {
            if let Ok(name) = namespace.id.name.parse() {
                held.entry(name).or_insert_with(|| unrecorded::holding(namespace));
            }
        }
        let tenant = self.tenant.as_ref().map(|(it, shared)| resolve(it, shared, &held, now));

        let mut labels: BTreeMap<_, _> =
            marked().map(|it| (it.id.name.clone(), configured_labels(it))).collect();
        for (name, settings) in tenant.iter().flat_map(|it| &it.namespaces) {
            held.entry(name.clone()).or_default();
            let known = labels.entry(name.to_string()).or_default();
            // Without the levels above the tenant, only the namespace tells which labels those give it.
            known.retain(|_, _| !self.is_whole());
            known.extend(settings.metadata.labels.clone());
        }
        if let Some(tenant) = &tenant {
            held.retain(|name, _| tenant.namespaces.contains_key(name));
        }
        let former = tenant.as_ref().map(|it| FormerMembers::find(it, &self.status, namespaces));
        Ceiling { declared: self, tenant, held, former: former.unwrap_or_default(), labels, now }
    }
}

/// The labels that the provider has given the live `namespace`.
fn configured_labels(namespace: &Object) -> Labels {
    let listed: Vec<_> = namespace.annotation(keys::OWN_LABELS).unwrap_or("").split(',').collect();
    let mut labels = namespace.labels();
    labels.retain(|key, _| {
        key.starts_with(keys::PREFIX) || key == keys::NAMESPACE_NAME || listed.contains(&&**key)
    });
    labels
}

impl Ceiling<'_> {
    /// Takes all that is above the ceiling out of what a writer is about to grant in `tenant`.
    pub fn limit(&self, tenant: &mut ResolvedTenant<'_>) {
        for (name, settings) in &mut tenant.namespaces {
            settings.grants = settings.grants.iter().map(|it| self.limit_grant(name, it)).collect();
            settings.grants.retain(|grant| !grant.subjects.is_empty());
            self.limit_traffic(settings);
            let exceptions = self.exceptions_left(name, &settings.rules.exceptions);
            if exceptions != settings.rules.exceptions {
                settings.rules = Arc::new(settings.rules.with_exceptions(exceptions));
            }
            if self.is_cordoned(name) {
                settings.metadata.labels.insert(keys::CORDONED.into(), "true".into());
            }
            if self.leaves(name) {
                settings.metadata.labels.remove(keys::ACTIVE);
            }
            let members = &mut settings.boundary.members;
            match self.tenant.as_ref().and_then(|it| it.namespaces.get(name)) {
                Some(most) if most.boundary.members == *members => {}
                Some(most) => *members = Arc::new(no_higher_than(members, &most.boundary.members)),
                None if self.leaves(name) => *members = Arc::default(),
                None => {}
            }
        }
        let Some(most) = &self.tenant else { return };
        tenant.members = no_higher_than(&tenant.members, &most.members);
        tenant.members_anywhere = no_higher_than(&tenant.members_anywhere, &most.members_anywhere);
        let ClusterAccess { members, self_service, .. } = &mut tenant.cluster_access;
        members.retain(|subject| most.cluster_access.members.contains(subject));
        *self_service = self_service.take().zip(most.cluster_access.self_service.as_ref()).map(
            |(mut access, most)| {
                access.owners = &access.owners & &most.owners;
                access.has_room &= most.has_room;
                access
            },
        );
        tenant.argocd = tenant.argocd.take().zip(most.argocd.as_ref()).map(|(mut argocd, most)| {
            argocd.source_repos = &argocd.source_repos & &most.source_repos;
            argocd.source_namespaces = &argocd.source_namespaces & &most.source_namespaces;
            argocd
        });
    }

    /// Takes all that is above the ceiling out of the bindings that a writer has rendered from
    /// `templates`.
    pub fn limit_templates(&self, templates: &mut ObservedTemplates) {
        let ObservedTemplates::Rendered(rendered) = templates else { return };
        rendered.objects.retain_mut(|ObservedTemplated { desired, .. }| {
            let binding = &mut desired.object;
            if !binding.id.kind.is_binding() {
                return true;
            }
            if let Some(limited) = self.without_departed(binding) {
                *binding = limited;
            }
            // The API server stores no empty list.
            if binding.subjects().next().is_none() {
                binding.remove(&["subjects"]);
            }
            self.may_be_applied(binding)
        });
    }

    /// As much of `grant` in `namespace` as the tenant, its workspace and the config still give.
    pub(super) fn limit_grant(&self, namespace: &str, grant: &Grant) -> Grant {
        let mut limited = grant.clone();
        let mut keep = |declared: &[Grant]| {
            let equal: Vec<_> = declared.iter().filter(|it| stands_for(it, grant)).collect();
            limited.subjects.retain(|subject| equal.iter().any(|it| it.subjects.contains(subject)));
            limited.expires = equal.iter().map(|it| it.expires).fold(limited.expires, earlier);
        };
        let platform = self.declared.config.as_ref().zip(self.labels.get(namespace));
        if let Some((config, labels)) = platform {
            let has_role = |role| {
                let name = grant.role.as_cluster_role();
                name.is_some_and(|it| config.tenant_roles.resolve(role, labels).contains(it))
            };
            match grant.grantee {
                Grantee::Members(role) if !has_role(role) => keep(&[]),
                Grantee::Deployer if !has_role(Role::Owner) => keep(&[]),
                Grantee::PlatformBinding(_) => keep(&platform_grants(config, labels, self.now)),
                _ => {}
            }
        }
        if let Grantee::WorkspaceBinding(name, _) = &grant.grantee {
            let workspace = self.declared.workspace.as_ref().filter(|it| it.name == *name);
            if self.declared.is_outside(name) {
                keep(&[]);
            } else if let Some((workspace, labels)) = workspace.zip(self.labels.get(namespace)) {
                keep(&workspace_grants(workspace, labels, self.now));
            }
        }
        match self.tenant.as_ref().and_then(|tenant| tenant.namespaces.get(namespace)) {
            None if self.leaves(namespace) => keep(&[]),
            _ if grant.grantee.is_inherited() => {}
            Some(settings) => keep(&settings.grants),
            None if matches!(grant.grantee, Grantee::Members(_) | Grantee::PreviewOwners) => {
                limited.subjects.retain(|it| !self.former.include(it, Some(namespace)));
            }
            None => {}
        }
        limited
    }

    /// Whether the tenant lets go of `namespace` whatever that holds. If it is to be purged only when
    /// empty, the members may yet have to empty it.
    pub(super) fn leaves(&self, namespace: &str) -> bool {
        self.tenant.as_ref().is_some_and(|ResolvedTenant { namespaces, deletion, .. }| {
            let must_be_empty = deletion.purge_removed
                && (deletion.only_if_empty || !self.declared.is_whole())
                && self.declared.status.namespaces.contains_key(namespace);
            !namespaces.contains_key(namespace) && !must_be_empty
        })
    }

    pub(super) fn is_cordoned(&self, namespace: &str) -> bool {
        let settings = self.tenant.as_ref().and_then(|tenant| tenant.namespaces.get(namespace));
        settings.is_some_and(|it| it.metadata.labels.contains_key(keys::CORDONED))
    }

    /// Whether the template that makes `binding` may still be applied where it would make it.
    pub(super) fn may_be_applied(&self, binding: &Object) -> bool {
        let Some(uses) = &self.declared.uses else { return true };
        let config = self.declared.config.as_ref();
        let is_target =
            |name: &str| config.is_some_and(|it| it.templates.target_namespaces.contains(name));
        let home = binding.id.namespace.as_deref().filter(|name| !is_target(name));
        let labels = match home.and_then(|name| self.labels.get(name)) {
            Some(labels) => vec![labels.clone()],
            None => self.labels.values().cloned().collect(),
        };
        let template = binding.label(keys::TEMPLATE);
        uses.iter().any(|it| it.template.as_str() == template && it.may_select(&labels))
    }

    /// A template's `binding` without the former members and the subjects that nothing names to the
    /// template any more, or `None` if it has none of them.
    pub(super) fn without_departed(&self, binding: &Object) -> Option<Object> {
        let namespace = binding.id.namespace.as_deref();
        let unnamed = binding.label(keys::TEMPLATE).and_then(|it| self.declared.unnamed.get(it));
        let is_unnamed = |entry: &Value| {
            unnamed.zip(entry["name"].as_str()).is_some_and(|(names, name)| names.contains(name))
        };
        // A template for a whole tenant gets the tenant's own groups, in any environment.
        let is_former = |subject: Subject| {
            self.former.include(&subject, namespace) || self.former.include(&subject, None)
        };
        keeping(binding, |entry| {
            !is_unnamed(entry)
                && !parse_subject(entry, namespace.unwrap_or_default()).is_some_and(is_former)
        })
    }
}

/// The `members` who are among the `most` too, each in the lower of their two roles.
fn no_higher_than(members: &BTreeSet<Member>, most: &BTreeSet<Member>) -> BTreeSet<Member> {
    // Members are ordered from the highest role down, and the last entry for a subject stays.
    let highest: BTreeMap<_, _> = most.iter().rev().map(|it| (&it.subject, it.role)).collect();
    let limited = |Member { role, subject }: &Member| {
        Some(Member { role: *role.max(highest.get(subject)?), subject: subject.clone() })
    };
    members.iter().filter_map(limited).collect()
}
