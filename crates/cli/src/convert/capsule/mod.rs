//! Converts Capsule's Tenant, v1beta2. It has its quota and its NetworkPolicies inside, so one Tenant
//! gives several resources.

mod access;
mod guardrails;
mod parts;
mod related;
mod rules;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenancy_core::model::Tenant;
use tenancy_core::object::elements;
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::schema::Declared;

pub use self::related::Related;
use super::platform::Resource;
use super::source::{Source, path};

pub const GROUP: &str = "capsule.clastix.io";

/// The ways in which the provider behaves differently from Capsule that the input does not show.
pub const DIFFERENCES: [&str; 3] = [
    "Capsule's Tenant owns its namespaces until the apply has adopted them. Delete no Tenant and \
     none of Capsule's CRDs before that, or Kubernetes deletes the namespaces too.",
    "Capsule isolates no namespace by itself, so each tenant has `isolation = false`, and its own \
     NetworkPolicies as a template. Adopted namespaces only warn of Pod Security `baseline`.",
    "Owners can create and delete namespaces only with `self_service`, named `<tenant>-*`. That \
     and a quota of scope `pool` need `tenancy reconcile --watch`.",
];

/// The kinds beside Tenant that limit what a tenant may use.
pub const QUOTA_KINDS: [&str; 4] =
    ["GlobalResourceQuota", "GlobalCustomQuota", "CustomQuota", "ResourcePool"];

/// The fields of a Tenant that neither limit the team nor name an owner. To lose any other is an error.
const HARMLESS: [&str; 9] = [
    "additionalMetadata",
    "additionalMetadataList",
    "annotations",
    "data",
    "default",
    "labels",
    "podOptions",
    "promotions",
    "proxySettings",
];

/// Whether the tenant is less limited, or has lost an owner, without the field at `place`.
fn is_a_loss(Path(place): &Path) -> bool {
    let is = |step: &PathStep, names: &[&str]| matches!(step, PathStep::Field(name) if names.contains(&name.as_str()));
    place.first().is_some_and(|it| is(it, &["spec"])) && !place.iter().any(|it| is(it, &HARMLESS))
}

/// Fills in the tenant's arguments, and gives the other resources. `typed` is the object as
/// Kubernetes reads it.
pub fn tenant(
    source: &mut Source<'_>,
    typed: &Value,
    known: &Related,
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
    ] {
        if source.get(&path(field)) == default {
            source.take(&path(field));
        }
    }
    // Here no owner can promote anyone, and what an owner creates always has the prefix.
    for field in ["spec.permissions.allowOwnerPromotion", "spec.forceTenantPrefix"] {
        take_switch(source, field);
    }
    source.is_a_loss = is_a_loss;
    let name = source.arguments["name"].as_str().unwrap_or_default().to_owned();
    namespaces(source, &name, known, adopt);
    access::convert(source, known);
    guardrails::convert(source);
    rules::guardrails(source);
    source.set("network.isolation", false, &path("spec"));

    source.set("quota", name.as_str(), &path("spec.resourceQuotas"));
    let mut resources = vec![parts::quota(source, &name, known)];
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

fn namespaces(source: &mut Source<'_>, tenant: &str, known: &Related, adopt: bool) {
    let in_status =
        elements(source.get(&path("status.namespaces"))).iter().filter_map(Value::as_str);
    let names: BTreeSet<_> = known.namespaces_of(tenant).chain(in_status).collect();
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
