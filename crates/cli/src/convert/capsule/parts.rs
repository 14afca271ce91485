//! The parts of a Capsule Tenant that become resources of their own.

use serde_json::{Value, json};
use tenancy_core::keys;
use tenancy_core::model::{Policy, Quota, Template};
use tenancy_core::names::{MAX_LABEL, truncate_with_hash};
use tenancy_core::object::{elements, entries};
use tenancy_core::problem::Path;
use tenancy_core::quantity::Quantity;
use tenancy_core::schema::Declared;

use super::{Related, rules};
use crate::convert::platform::{Resource, ResourceType};
use crate::convert::source::{Source, is_blank, path, schema_at};
use crate::convert::{checked, labels};
use crate::output::to_yaml;

/// Whether the spec of a ResourceQuota counts every pod.
pub fn is_unscoped(spec: &Value) -> bool {
    is_blank(&spec["scopes"]) && is_blank(&spec["scopeSelector"])
}

/// Whether the one quota of `tenant` can be for all of its namespaces together.
pub fn may_be_pooled(tenant: &Value) -> bool {
    let quotas = &tenant["spec"]["resourceQuotas"];
    quotas["scope"] != "Namespace" || is_blank(&quotas["items"])
}

/// A Capsule tenant's ResourceQuotas and LimitRanges as one quota, with the lowest amount of each resource.
/// One with scopes is not taken, and so is reported.
pub fn quota(source: &mut Source<'_>, tenant: &str, known: &Related) -> Resource {
    let is_pooled = may_be_pooled(source.get(&Path::default()));
    source.take(&path("spec.resourceQuotas.scope"));
    let mut items = source.each(&path("spec.resourceQuotas.items"));
    for rule in rules::for_all(source).iter().filter(|_| is_pooled) {
        items.extend(source.each(&rule.fields("quota")));
    }
    items.retain(|it| is_unscoped(source.get(it)));
    let mut amounts: Vec<_> = known.quotas_of(tenant).cloned().collect();
    for item in &items {
        source.take(&item.fields("name"));
        amounts.push(source.take(&item.fields("hard")));
    }
    let mut arguments = json!({ "name": tenant, "hard": {} });
    // An amount that cannot be read counts as the lowest, so that it is reported.
    let size = |amount: &Value| amount.as_str()?.parse::<Quantity>().ok();
    for (name, amount) in amounts.iter().flat_map(entries) {
        let lowest = &mut arguments["hard"][name];
        if lowest.is_null() || size(amount) < size(lowest) {
            *lowest = amount.clone();
        }
    }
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
