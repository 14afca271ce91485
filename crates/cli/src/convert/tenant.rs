//! Converts MTO's Tenant and Quota.
//!
//! A Tenant is read by its fields and not by its `apiVersion`, because real files mix the fields of
//! several versions.

use serde_json::{Value, json};
use tenancy_core::model::layout::SANDBOX;
use tenancy_core::model::{Quota, Tenant};
use tenancy_core::object::elements;
use tenancy_core::problem::Path;
use tenancy_core::schema::Declared;

use super::source::{Source, is_blank, path, schema_at};
use super::template::take_template_use;

/// Each field below `spec`, and the argument that it converts to. Where two fields give one
/// argument, the newer field comes first and wins.
const TENANT: &[(&str, &str)] = &[
    ("quota", "quota"),
    ("desc", "description"),
    ("accessControl.owners", "access_control.owners"),
    ("accessControl.editors", "access_control.editors"),
    ("accessControl.viewers", "access_control.viewers"),
    ("owners", "access_control.owners"),
    ("editors", "access_control.editors"),
    ("viewers", "access_control.viewers"),
    ("users.owner", "access_control.owners.users"),
    ("users.editor", "access_control.editors.users"),
    ("users.viewer", "access_control.viewers.users"),
    ("namespaces.withTenantPrefix", "namespaces.with_tenant_prefix"),
    ("namespaces.withoutTenantPrefix", "namespaces.without_tenant_prefix"),
    ("namespaces.onDeletePurgeNamespaces", "namespaces.on_delete_purge_namespaces"),
    ("onDelete.cleanNamespaces", "namespaces.on_delete_purge_namespaces"),
    ("namespaces.sandboxes.enabled", "namespaces.sandboxes.enabled"),
    ("namespaces.sandboxes.private", "namespaces.sandboxes.private"),
    ("sandboxConfig.enabled", "namespaces.sandboxes.enabled"),
    ("sandboxConfig.private", "namespaces.sandboxes.private"),
    ("sandbox", "namespaces.sandboxes.enabled"),
    ("namespaces.metadata.common", "namespaces.metadata.common"),
    ("namespaces.metadata.sandbox", "namespaces.metadata.sandbox"),
    ("namespaces.metadata.specific", "namespaces.metadata.specific"),
    ("commonMetadata", "namespaces.metadata.common"),
    ("sandboxMetadata", "namespaces.metadata.sandbox"),
    ("specificMetadata", "namespaces.metadata.specific"),
    ("storageClasses", "storage_classes"),
    ("ingressClasses", "ingress_classes"),
    ("podPriorityClasses", "pod_priority_classes"),
    ("imageRegistries", "image_registries"),
    ("serviceAccounts", "service_accounts"),
    ("hostValidationConfig", "host_validation_config"),
    ("hibernation.sleepSchedule", "hibernation.sleep"),
    ("hibernation.wakeSchedule", "hibernation.wake"),
    ("argocd.sourceRepos", "argocd.source_repos"),
];

pub fn tenant(source: &mut Source<'_>, adopt: bool) {
    let block = Tenant::block();
    source.carry(block, "metadata.name", "name");
    if source.get(&path("spec.namespaces")).is_array() {
        source.carry(block, "spec.namespaces", "namespaces.with_tenant_prefix");
    }
    for (from, to) in TENANT {
        source.carry(block, &format!("spec.{from}"), to);
    }
    for name in ["storage_classes", "ingress_classes", "pod_priority_classes"] {
        // An empty block means the same as an empty list, and does not cause a warning.
        if source.arguments[name]["allowed"] == json!([]) {
            source.arguments[name] = json!({});
        }
    }
    if source.arguments["image_registries"].is_object()
        && is_blank(&source.arguments["image_registries"])
    {
        source.arguments["image_registries"].take();
        source.note(
            &path("spec.imageRegistries"),
            "it lists no registry, and is left out, so all are allowed",
        );
    }

    let instances = path("spec.templateInstances");
    let places = source.each(&instances);
    let template = |at: Path| {
        let mut template = take_template_use(source, &at, "name");
        template["selector"] =
            source.take_as(&at.fields("selector"), schema_at(block, "template.selector"));
        template
    };
    let templates: Value = places.into_iter().map(template).collect();
    source.set("template", templates, &instances);

    let namespaces = &source.arguments["namespaces"];
    let [with_prefix, without_prefix] =
        ["with_tenant_prefix", "without_tenant_prefix"].map(|list| elements(&namespaces[list]));
    let has_sandboxes =
        namespaces["sandboxes"]["enabled"].as_str().and_then(tenancy_core::yaml::boolean)
            == Some(true);
    let prefixed = with_prefix.iter().filter_map(|listed| {
        Some(format!("{}-{}", source.arguments["name"].as_str()?, listed.as_str()?).into())
    });
    let adopted: Value = prefixed
        .chain(without_prefix.iter().cloned())
        .chain(has_sandboxes.then(|| SANDBOX.into()))
        .collect();
    if adopt {
        source.set("namespaces.adopt", adopted, &path("spec.namespaces"));
    }
}

pub fn quota(source: &mut Source<'_>) {
    let block = Quota::block();
    source.carry(block, "metadata.name", "name");
    // MTO's quota is one budget for all of a tenant's namespaces.
    source.set("scope", "pool", &path("spec"));
    for field in block.fields.iter().filter(|field| field.key.contains('.')) {
        source.carry(block, &format!("spec.{}", field.key), field.name);
    }
}
