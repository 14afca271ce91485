//! The `spec.rules` of a Capsule Tenant. What is not taken here is reported as lost.

use serde_json::{Value, json};
use tenancy_core::object::elements;
use tenancy_core::problem::Path;

use crate::convert::source::{Source, is_blank, path};

/// The paths of the rules that hold for every user in every namespace of the tenant.
pub fn for_all(source: &mut Source<'_>) -> Vec<Path> {
    let mut rules = source.each(&path("spec.rules"));
    rules.retain(|rule| {
        ["namespaceSelector", "audience"].iter().all(|it| is_blank(source.get(&rule.fields(it))))
    });
    rules
}

/// Converts the lists of allowed registries and types of Service.
pub fn guardrails(source: &mut Source<'_>) {
    let (mut registries, mut types) = (Vec::new(), Vec::new());
    // An older field that limits the same would have to hold too.
    let has_registries = !source.arguments["image_registries"].is_null();
    let has_types = !source.arguments["services"]["allowed_types"].is_null();
    for enforce in for_all(source).iter().map(|it| it.fields("enforce")) {
        if source.get(&enforce.fields("action")) != "allow" {
            continue;
        }
        source.take(&enforce.fields("action"));
        let list = enforce.fields("workloads.registries");
        let prefixes: Option<Vec<_>> = elements(source.get(&list)).iter().map(prefix_of).collect();
        if let Some(prefixes) = prefixes.filter(|_| !has_registries) {
            source.take(&list);
            registries.extend(prefixes);
        }
        if !has_types {
            types.extend(elements(&source.take(&enforce.fields("services.types"))).iter().cloned());
        }
    }
    for (argument, values) in
        [("image_registries.allowed", json!(registries)), ("services.allowed_types", json!(types))]
    {
        source.set(argument, (!is_blank(&values)).then_some(values), &path("spec.rules"));
    }
}

/// The registry or the path in one that `entry` allows all of, as `ghcr.io/.*` does.
fn prefix_of(entry: &Value) -> Option<String> {
    let is_plain =
        ["exact", "policy"].iter().all(|it| is_blank(&entry[it])) && entry["negate"] != "true";
    let expression = entry["exp"].as_str().filter(|_| is_plain)?;
    let prefix = expression
        .trim_start_matches('^')
        .trim_end_matches('$')
        .strip_suffix("/.*")?
        .replace("\\.", ".");
    prefix.chars().all(|it| it.is_ascii_alphanumeric() || "./:_-".contains(it)).then_some(prefix)
}
