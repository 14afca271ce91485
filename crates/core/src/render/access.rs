//! A namespace's RoleBindings, and the ClusterRoles that a tenant has of its own.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::PolicyRule;

use crate::model::{BindingName, Policy, Role, Spec, Subject, Tenant};
use crate::names::MetadataKey;
use crate::object::{Kind, Object};
use crate::rbac::self_service::{CONFINED, LABEL, OWNER, RESOURCE, ROOM};
use crate::rbac::{
    READ, RoleRef, binding, binding_to, cluster_role, read_reservations, rule, subjects_of,
};
use crate::resolve::{
    ClassAccess, ClusterAccess, Grant, Grantee, NamespaceSettings, SelfServiceAccess,
};
use crate::time::Deadline;
use crate::{keys, ledger, names};

/// The name of the RoleBinding that gives `role` to `grantee`. The role is part of the
/// name, because Kubernetes does not let a binding's role change.
pub fn binding_name(grantee: &Grantee, role: &RoleRef) -> String {
    let role = match role {
        RoleRef::ClusterRole(name) => name.clone(),
        RoleRef::Role(name) => format!("role:{name}"),
    };
    let name = match grantee {
        Grantee::Members(members) => format!("tenancy-{members}-{role}"),
        // It starts as the owners' other bindings do, so whoever is no longer an owner leaves it
        // too.
        Grantee::PreviewOwners => format!("tenancy-{}-previews.delete", Role::Owner),
        Grantee::Deployer => format!("tenancy-deployer.{role}"),
        Grantee::Operator(operator) => format!("tenancy-operator-{operator}.{role}"),
        Grantee::Binding(binding) => format!("tenancy-binding-{binding}.{role}"),
        Grantee::PlatformBinding(binding) => format!("tenancy-platform-{binding}.{role}"),
        Grantee::WorkspaceBinding(workspace, binding) => {
            format!("tenancy-workspace-{workspace}.{binding}.{role}")
        }
    };
    names::truncate_with_hash(&name, "", 253)
}

/// What a live RoleBinding that the provider has made grants. It is `None` if its name and its role
/// do not fit together, or if a later release has made it.
pub fn grant_in(binding: &Object) -> Option<Grant> {
    let role = RoleRef::of_binding(binding)?;
    let block = binding.label(keys::BINDING).and_then(|name| name.parse::<BindingName>().ok());
    let operator = binding.label(keys::OPERATOR).and_then(|name| name.parse().ok());
    let workspace = binding.label(keys::WORKSPACE).and_then(|name| name.parse().ok());
    let mut grantees = (Role::ALL.iter().copied().map(Grantee::Members))
        .chain([Grantee::PreviewOwners, Grantee::Deployer])
        .chain(operator.map(Grantee::Operator))
        .chain(block.clone().map(Grantee::Binding))
        .chain(workspace.zip(block.clone()).map(|(it, name)| Grantee::WorkspaceBinding(it, name)))
        .chain(block.map(Grantee::PlatformBinding));
    Some(Grant {
        grantee: grantees.find(|it| binding_name(it, &role) == binding.id.name)?,
        role,
        subjects: subjects_of(binding),
        expires: Deadline::from_annotation(binding),
    })
}

/// The name of the ClusterRole that lets the owners of `tenant` create namespaces, and of its binding.
pub fn self_service_name(tenant: &str) -> String {
    format!("tenancy-self-service-{tenant}")
}

pub fn role_bindings(settings: &NamespaceSettings<'_>) -> impl Iterator<Item = Object> {
    settings.grants.iter().map(|grant| {
        let name = binding_name(&grant.grantee, &grant.role);
        let id = Kind::ROLE_BINDING.within(&settings.name, &name);
        let mut binding = binding_to(id, &grant.role, &grant.subjects);
        if let Some(deadline) = grant.expires {
            binding = binding.with_annotation(keys::EXPIRES, &deadline.to_string());
        }
        match &grant.grantee {
            Grantee::Members(_) | Grantee::PreviewOwners | Grantee::Deployer => binding,
            Grantee::Operator(operator) => binding.with_label(keys::OPERATOR, operator),
            Grantee::Binding(name) | Grantee::PlatformBinding(name) => {
                binding.with_label(keys::BINDING, name)
            }
            Grantee::WorkspaceBinding(workspace, name) => {
                binding.with_label(keys::BINDING, name).with_label(keys::WORKSPACE, workspace)
            }
        }
    })
}

/// The tenant's ClusterRoles, each with its binding.
pub fn cluster_access(access: &ClusterAccess) -> Vec<Object> {
    let tenant = &access.tenant;
    let mut rules: Vec<_> = access.classes.iter().map(class_rule).collect();
    // `tenancy check` must know that it has missed no policy, and RBAC cannot filter a list.
    rules.push(rule(keys::GROUP, &[&Policy::KIND.plural], &["list"]));
    rules.push(read_reservations());
    // RBAC looks at every ClusterRoleBinding for each request, so these get none of their own.
    if let Some(namespaces) = &access.discoverable {
        rules.push(get_by_name(&Tenant::KIND, vec![tenant.to_string()]));
        let names = [tenant].into_iter().chain(&access.previous_names);
        rules.push(get_by_name(
            &ledger::KIND,
            names.flat_map(|it| ledger::sheet_names(it)).collect(),
        ));
        // RBAC takes a rule without names to mean every name.
        rules.extend(
            (!namespaces.is_empty()).then(|| get_by_name(&Kind::NAMESPACE, namespaces.clone())),
        );
    }
    let mut objects = bound_role(&format!("tenancy-classes-{tenant}"), rules, &access.members);
    if let Some(self_service) = &access.self_service {
        let rules = self_service_rules(tenant, self_service);
        objects.extend(bound_role(&self_service_name(tenant), rules, &self_service.owners));
    }
    objects
}

/// A ClusterRole and its binding, or nothing if there is nobody to have it.
fn bound_role(name: &str, rules: Vec<PolicyRule>, subjects: &BTreeSet<Subject>) -> Vec<Object> {
    if subjects.is_empty() {
        return Vec::new();
    }
    vec![cluster_role(name, rules), binding(Kind::CLUSTER_ROLE_BINDING.named(name), name, subjects)]
}

fn get_by_name(kind: &Kind, names: Vec<String>) -> PolicyRule {
    PolicyRule { resource_names: Some(names), ..rule(kind.group(), &[&kind.plural], &["get"]) }
}

fn class_rule(ClassAccess { kind, names }: &ClassAccess) -> PolicyRule {
    // RBAC cannot filter a list by name, so members who may see only some classes can only `get`.
    let verbs = if names.is_some() { &["get"] } else { READ };
    PolicyRule { resource_names: names.clone(), ..rule(kind.group(), &[&kind.plural], verbs) }
}

fn self_service_rules(tenant: &str, access: &SelfServiceAccess) -> Vec<PolicyRule> {
    let verbs: &[&str] = if access.has_room { &[OWNER, ROOM] } else { &[OWNER] };
    let mut rules = vec![
        rule("", &["namespaces"], &["create"]),
        rule(keys::GROUP, &[RESOURCE], &[CONFINED]),
        PolicyRule {
            resource_names: Some(vec![tenant.to_owned()]),
            ..rule(keys::GROUP, &[RESOURCE], verbs)
        },
    ];
    let labels = access.allowed_labels.iter().map(MetadataKey::as_str);
    let labels = labels.chain(access.makes_previews.then_some(keys::PREVIEW));
    let names: Vec<_> = labels.map(|key| format!("{tenant}:{key}")).collect();
    // RBAC takes a rule without names to mean every name.
    if !names.is_empty() {
        rules.push(PolicyRule {
            resource_names: Some(names),
            ..rule(keys::GROUP, &[RESOURCE], &[LABEL])
        });
    }
    rules
}
