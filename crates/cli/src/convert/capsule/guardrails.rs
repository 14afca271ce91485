//! The limits that a Capsule Tenant sets on what may be deployed.

use serde_json::{Value, json};
use tenancy_core::model::Tenant;
use tenancy_core::object::{elements, entries};
use tenancy_core::schema::Declared;

use super::take_switch;
use crate::convert::source::{Source, path};

/// Each field below `spec`, and the argument that it converts to as it is.
const PLAIN: [(&str, &str); 8] = [
    ("containerRegistries.allowed", "image_registries.allowed"),
    ("storageClasses.allowed", "storage_classes.allowed"),
    ("priorityClasses.allowed", "pod_priority_classes.allowed"),
    ("runtimeClasses.allowed", "runtime_classes.allowed"),
    ("gatewayOptions.allowedClasses.allowed", "gateways.allowed_classes"),
    ("ingressOptions.allowedClasses.allowed", "ingress_classes.allowed"),
    ("ingressOptions.allowedHostnames.allowed", "host_validation_config.allowed"),
    ("ingressOptions.allowedHostnames.allowedRegex", "host_validation_config.allowed_regex"),
];

pub fn convert(source: &mut Source<'_>) {
    for (from, to) in PLAIN {
        source.carry(Tenant::block(), &format!("spec.{from}"), to);
    }
    // Capsule admits a pod that names no class.
    for block in ["pod_priority_classes", "runtime_classes"] {
        if let Some(Value::Array(allowed)) =
            source.arguments.pointer_mut(&format!("/{block}/allowed"))
        {
            allowed.insert(0, "".into());
        }
    }
    if !source.arguments["gateways"].is_null() {
        let text = "routes can now attach only to the tenant's own Gateways; list others in `allowed_parents`";
        source.note(&path("spec.gatewayOptions"), text);
    }
    let wildcards = "spec.ingressOptions.allowWildcardHostnames";
    if take_switch(source, wildcards) != Some(true)
        && !source.arguments["host_validation_config"].is_null()
    {
        source.set("host_validation_config.deny_wildcards", true, &path(wildcards));
    }

    let from = path("spec.nodeSelector");
    if source.get(&from).is_object() {
        let selector: Value =
            entries(&source.take(&from)).map(|(key, value)| (key, json!([value]))).collect();
        source.set("scheduling.node_selector", selector, &from);
        source.note(
            &from,
            "pods can now tolerate only the taints that you list in `scheduling.tolerations`",
        );
    }
    services(source);
}

fn services(source: &mut Source<'_>) {
    let from = "spec.serviceOptions.allowedServices";
    let mut types = vec!["ClusterIP"];
    for (field, name) in [
        ("nodePort", "NodePort"),
        ("loadBalancer", "LoadBalancer"),
        ("externalName", "ExternalName"),
    ] {
        types.extend(
            (take_switch(source, &format!("{from}.{field}")) != Some(false)).then_some(name),
        );
    }
    source.set("services.allowed_types", (types.len() < 4).then_some(types), &path(from));

    // Capsule takes blocks of addresses. A block of more than one is reported as an error.
    let from = path("spec.serviceOptions.externalIPs.allowed");
    let address = |block: &Value| {
        let block = block.as_str().unwrap_or_default();
        let single = if block.contains(':') { "/128" } else { "/32" };
        block.strip_suffix(single).unwrap_or(block).to_owned()
    };
    let addresses: Vec<_> = elements(&source.take(&from)).iter().map(address).collect();
    source.set("services.external_ips", (!addresses.is_empty()).then_some(addresses), &from);
}
