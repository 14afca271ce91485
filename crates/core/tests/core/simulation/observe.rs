//! Reads the simulated cluster, as `tenancy-cluster` reads a real one.

use std::collections::BTreeSet;

use tenancy_core::diff::namespace_deletion::Removals;
use tenancy_core::diff::{
    Contents, Grants, Observation, ObservedTemplated, ObservedTemplates, Operation,
    RenderedTemplates, roles_to_observe, templated,
};
use tenancy_core::kinds::{ManagedKind, is_rendered};
use tenancy_core::manifest::Manifest;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::ownership::self_service::{self, Request};
use tenancy_core::ownership::{NamespaceOwnership, ObservedNamespace, names_to_observe};
use tenancy_core::refusal::{Outcome, Refusals, TemplateOrigin};
use tenancy_core::resolve::{Placement, ResolvedTenant};
use tenancy_core::template::{Rendering, TemplatedObject, Wanted, place};
use tenancy_core::{argocd, keys};

use super::{Cluster, Config, TEAM, kind};

impl Cluster {
    pub fn ownership(&self, config: &Config) -> NamespaceOwnership {
        let status = self.restored_status();
        let names = names_to_observe(&config.tenant.layout(), &status);
        let listed = self.of_kind(&Kind::NAMESPACE).filter(|namespace| {
            names.contains(namespace.id.name.as_str())
                || namespace.label(keys::TENANT) == Some(TEAM)
        });
        let observed = listed.map(|namespace| ObservedNamespace {
            object: namespace.clone(),
            is_held: status.proves(TEAM, namespace),
            other_holder: None,
            has_stale_access: namespace.label(keys::RELEASED).is_some()
                && self
                    .inside(namespace)
                    .iter()
                    .any(|it| it.id.kind.is_binding() && is_rendered(it)),
        });
        let requests = (self.of_kind(&Kind::NAMESPACE))
            .filter(|namespace| self_service::is_request(&config.tenant, namespace))
            .map(|namespace| Request {
                namespace: namespace.clone(),
                other_holder: None,
                reserved_by: config.shared.config.reservation(&namespace.id.name).cloned(),
            });
        NamespaceOwnership::decide(&config.tenant, &status, observed.collect(), requests.collect())
    }

    pub fn observe(
        &self,
        tenant: &ResolvedTenant<'_>,
        ownership: NamespaceOwnership,
        operation: Operation<'_>,
    ) -> Observation {
        let mut objects = self.objects.clone();
        objects.retain(|id, _| {
            let is_own_cluster_role = id.namespace.is_none() && id.name.ends_with(TEAM);
            (ManagedKind::of(&id.kind).is_some()
                && (ownership.is_inside(id) || is_own_cluster_role))
                || id.kind == Kind::APP_PROJECT
        });
        let removals = operation.removals(tenant, &ownership);
        Observation {
            cluster_roles: self.each(&roles_to_observe(Some(tenant), objects.values())),
            objects,
            leaving_bindings: self.leaving_bindings(&removals),
            former_tenants_bindings: (self.of_kind(&Kind::ROLE_BINDING))
                .filter(|it| !ownership.is_inside(&it.id))
                .cloned()
                .collect(),
            contents: self.contents(&removals),
            peer_namespaces: self.of_kind(&Kind::NAMESPACE).cloned().collect(),
            templates: self.templates(tenant, &ownership).map_or_else(
                |refusals| ObservedTemplates::Refused(refusals, grants(tenant)),
                ObservedTemplates::Rendered,
            ),
            ownership,
        }
    }

    pub(super) fn each(&self, ids: &BTreeSet<ObjectId>) -> Vec<Object> {
        ids.iter().filter_map(|id| self.objects.get(id)).cloned().collect()
    }

    pub(super) fn leaving_bindings(&self, removals: &Removals) -> Vec<Object> {
        let objects = removals.to_revoke().flat_map(|namespace| self.inside(namespace));
        objects.filter(|object| object.id.kind == Kind::ROLE_BINDING).collect()
    }

    pub(super) fn contents(&self, removals: &Removals) -> Contents {
        let entry = |namespace: &Object| (namespace.id.name.clone(), self.inside(namespace));
        removals.to_find_empty().map(entry).collect()
    }

    fn inside(&self, namespace: &Object) -> Vec<Object> {
        let is_inside = |object: &&Object| object.id.namespace.as_ref() == Some(&namespace.id.name);
        self.objects.values().filter(is_inside).cloned().collect()
    }

    fn templates(
        &self,
        tenant: &ResolvedTenant<'_>,
        ownership: &NamespaceOwnership,
    ) -> Outcome<RenderedTemplates> {
        let placements = tenant.placements(|name| ownership.held.contains_key(name));
        let mut renderings = Refusals::gather(placements.iter().map(|it| render(tenant, it)))?;
        let objects = argocd::project(tenant, &ownership.held).into_iter().collect();
        renderings.push(Rendering { objects, ..Rendering::default() });
        let wanted = Wanted::merge(&tenant.name, &mut renderings, &ownership.inventory)?;

        let with_live = |desired: TemplatedObject| {
            let live = self.objects.get(&desired.object.id);
            let live = live.filter(|_| templated::needs_live(&desired, ownership)).cloned();
            ObservedTemplated { desired, live }
        };
        let objects = renderings.into_iter().flat_map(|it| it.objects).map(with_live).collect();
        let dropped = (wanted.dropped_from(&ownership.inventory).into_iter())
            .filter(|id| !ownership.is_leaving(id))
            .filter_map(|id| self.objects.get(id).cloned())
            .collect();
        Ok(RenderedTemplates { wanted, objects, dropped, ..RenderedTemplates::default() })
    }
}

fn grants(tenant: &ResolvedTenant<'_>) -> Grants {
    let renderings: Vec<_> = (tenant.placements(|_| true).iter())
        .map(|it| (it.template.usage.template.name.as_str(), render(tenant, it).ok()))
        .collect();
    Grants::of(renderings.iter().map(|(name, rendering)| (*name, rendering.as_ref())))
}

/// The manifests of one template, as objects.
fn render(tenant: &ResolvedTenant<'_>, placement: &Placement<'_>) -> Outcome<Rendering> {
    let usage = &placement.template.usage;
    let parameters = placement.parameters(tenant).unwrap();
    let objects = usage.template.manifests.iter().flat_map(Manifest::objects).map(|body| {
        let kind = kind(body["kind"].as_str().unwrap());
        place(&parameters.fill(body), kind, *usage, &parameters, tenant.template_permissions)
            .map_err(|(cause, outlook)| {
                TemplateOrigin::from(*usage).refusal(&tenant.name, cause, outlook)
            })
    });
    Ok(Rendering {
        namespace: Some(placement.namespace.name.clone()),
        objects: objects.collect::<Result<_, _>>()?,
        awaited: Vec::new(),
        copied: Vec::new(),
    })
}
