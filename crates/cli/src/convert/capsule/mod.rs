//! Converts Capsule's Tenant, v1beta2. It has its quota and its NetworkPolicies inside, so one Tenant
//! gives several resources.

mod access;
mod guardrails;
mod parts;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::model::Tenant;
use tenancy_core::object::{elements, group_of};
use tenancy_core::schema::Declared;

use super::labels::CAPSULE_TENANT;
use super::platform::Resource;
use super::source::{Source, path};

pub const GROUP: &str = "capsule.clastix.io";

/// The ways in which the provider behaves differently from Capsule that the input does not show.
pub const DIFFERENCES: [&str; 3] = [
    "Capsule's Tenant owns its namespaces until the apply has adopted them. Delete no Tenant and \
     none of Capsule's CRDs before that, or Kubernetes deletes the namespaces too.",
    "Capsule isolates no namespace by itself, so each tenant has `isolation = false`, and its own \
     NetworkPolicies as a template. Adopted namespaces only warn of Pod Security `baseline`.",
    "Owners can create namespaces only with `self_service`, named `<tenant>-*`. That and a quota \
     of scope `pool` need `tenancy reconcile --watch`.",
];

/// The namespaces of each of Capsule's tenants, as Namespace objects tell them.
#[derive(Default)]
pub struct Namespaces(BTreeMap<String, BTreeSet<String>>);

impl Namespaces {
    /// Notes `object` if it is a tenant's Namespace.
    pub fn note(&mut self, object: &Value) {
        let metadata = &object["metadata"];
        let is_tenant = |owner: &&Value| {
            owner["kind"] == "Tenant" && owner["apiVersion"].as_str().map(group_of) == Some(GROUP)
        };
        let owner = elements(&metadata["ownerReferences"]).iter().find(is_tenant);
        let tenant = owner.map_or(&metadata["labels"][CAPSULE_TENANT], |owner| &owner["name"]);
        if let (Some(tenant), Some(name)) = (tenant.as_str(), metadata["name"].as_str())
            && object["kind"] == "Namespace"
        {
            self.0.entry(tenant.to_owned()).or_default().insert(name.to_owned());
        }
    }
}

/// Fills in the tenant's arguments, and gives the other resources. `typed` is the object as
/// Kubernetes reads it.
pub fn tenant(
    source: &mut Source<'_>,
    typed: &Value,
    known: &Namespaces,
    adopt: bool,
) -> Vec<Resource> {
    let block = Tenant::block();
    source.carry(block, "metadata.name", "name");
    source.carry(block, "spec.namespaceOptions.additionalMetadata", "namespaces.metadata.common");
    for (from, to) in
        [("spec.cordoned", "cordoned"), ("spec.preventDeletion", "deletion_protection")]
    {
        let is_on = take_switch(source, from) == Some(true);
        source.set(to, is_on.then_some(true), &path(from));
    }
    // The API server fills these in, and with these values they do nothing.
    for (field, default) in [
        ("spec.ingressOptions.hostnameCollisionScope", "Disabled"),
        ("spec.namespaceOptions.managedMetadataOnly", "false"),
        ("spec.permissions.allowOwnerPromotion", "true"),
    ] {
        if source.get(&path(field)) == default {
            source.take(&path(field));
        }
    }
    let name = source.arguments["name"].as_str().unwrap_or_default().to_owned();
    namespaces(source, &name, known, adopt);
    access::convert(source);
    guardrails::convert(source);
    source.set("network.isolation", false, &path("spec"));

    source.set("quota", name.as_str(), &path("spec.resourceQuotas"));
    let mut resources = vec![parts::quota(source, &name)];
    resources.extend(parts::pull_policy(source, &name));
    if let Some(template) = parts::network_policies(source, typed, &name) {
        source.set(
            "template",
            json!([{ "name": template.arguments["name"] }]),
            &path("spec.networkPolicies"),
        );
        resources.push(template);
    }
    resources
}

/// Takes the boolean at `from`. Anything else stays, and is reported in the end.
fn take_switch(source: &mut Source<'_>, from: &str) -> Option<bool> {
    let from = path(from);
    source.each(&from);
    let switch = source.get(&from).as_str().and_then(tenancy_core::yaml::boolean)?;
    source.take(&from);
    Some(switch)
}

fn namespaces(source: &mut Source<'_>, tenant: &str, known: &Namespaces, adopt: bool) {
    let in_status =
        elements(source.get(&path("status.namespaces"))).iter().filter_map(Value::as_str);
    let names: BTreeSet<_> =
        known.0.get(tenant).into_iter().flatten().map(String::as_str).chain(in_status).collect();
    let at = path("metadata.name");
    if names.is_empty() {
        source.note(
            &at,
            "the input has none of its namespaces; add their manifests, or pass --cluster",
        );
    }
    source.set("namespaces.without_tenant_prefix", names.iter().copied().collect::<Value>(), &at);
    source.set("namespaces.adopt", adopt.then(|| names.iter().copied().collect::<Value>()), &at);

    let from = path("spec.namespaceOptions.quota");
    let most = source.get(&from).as_str().and_then(|most| most.parse::<usize>().ok());
    source.each(&from);
    if let Some(most) = most {
        source.take(&from);
        let room = most.checked_sub(names.len()).filter(|room| *room > 0);
        source.set(
            "namespaces.self_service",
            room.map(|max| json!({ "max": max, "owners_may_delete": true })),
            &from,
        );
    }
}
