//! The parts of a Capsule Tenant that become resources of their own.

use serde_json::{Value, json};
use tenancy_core::keys;
use tenancy_core::model::{Policy, Quota, Template};
use tenancy_core::names::{MAX_LABEL, truncate_with_hash};
use tenancy_core::object::{elements, entries};
use tenancy_core::schema::Declared;

use crate::convert::platform::{Resource, ResourceType};
use crate::convert::source::{Source, is_blank, path, schema_at};
use crate::convert::{checked, labels};
use crate::output::to_yaml;

/// Its ResourceQuotas and LimitRanges as one quota. A quota with scopes, or with a resource that an
/// earlier one has, is not taken, and so is reported.
pub fn quota(source: &mut Source<'_>, tenant: &str) -> Resource {
    let mut arguments = json!({ "name": tenant, "hard": {} });
    for item in source.each(&path("spec.resourceQuotas.items")) {
        let body = source.get(&item);
        let is_new = entries(&body["hard"]).all(|(name, _)| arguments["hard"][name].is_null());
        if is_new && is_blank(&body["scopes"]) && is_blank(&body["scopeSelector"]) {
            for (name, amount) in entries(&source.take(&item.fields("hard"))) {
                arguments["hard"][name] = amount.clone();
            }
        }
    }
    let is_pooled = source.take(&path("spec.resourceQuotas.scope")) != "Namespace";
    arguments["scope"] = json!((is_pooled && !is_blank(&arguments["hard"])).then_some("pool"));

    let mut limits = Vec::new();
    for item in source.each(&path("spec.limitRanges.items")) {
        let taken = source.take_as(&item.fields("limits"), schema_at(Quota::block(), "limit"));
        limits.extend(elements(&taken).iter().cloned());
    }
    arguments["limit"] = limits.into();
    checked::<Quota>(ResourceType::Quota, source, &arguments)
}

pub fn pull_policy(source: &mut Source<'_>, tenant: &str) -> Option<Resource> {
    let from = path("spec.imagePullPolicies");
    source.each(&from);
    let allowed = elements(source.get(&from));
    let is_known =
        |policy: &Value| ["Always", "IfNotPresent", "Never"].iter().any(|it| policy == it);
    if allowed.is_empty() || !allowed.iter().all(is_known) {
        return None;
    }
    source.take(&from);
    let names = tenancy_core::words::join(allowed.iter().filter_map(Value::as_str), "', '");
    let rule = json!({
        "expression": format!(
            "(variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([]))\
             .all(c, c.imagePullPolicy in ['{names}'])"
        ),
        "message": format!("imagePullPolicy must be one of '{names}'"),
    });
    let arguments = json!({
        "name": truncate_with_hash(tenant, "-pull-policy", MAX_LABEL),
        "kinds": ["Pod"],
        "rule": [rule],
        "selector": { "match_labels": { keys::TENANT: tenant } },
    });
    Some(checked::<Policy>(ResourceType::Policy, source, &arguments))
}

pub fn network_policies(source: &mut Source<'_>, typed: &Value, tenant: &str) -> Option<Resource> {
    let specs = typed["spec"]["networkPolicies"]["items"].as_array();
    let from = path("spec.networkPolicies.items");
    source.each(&from);
    let specs = specs.filter(|specs| !specs.is_empty())?;
    source.take(&from);
    let manifest = |(index, spec): (usize, &Value)| {
        let mut policy = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": { "name": format!("tenant-{index}") },
            "spec": spec,
        });
        labels::rewrite_manifest(&mut policy);
        // A template would take this for a parameter.
        to_yaml(&policy).replace("${", "$${")
    };
    let manifests: Vec<_> = specs.iter().enumerate().map(manifest).collect();
    let arguments = json!({ "name": truncate_with_hash(tenant, "-network", MAX_LABEL), "manifests": manifests });
    Some(checked::<Template>(ResourceType::Template, source, &arguments))
}
