//! Reads the resources in the output of `terraform show -json`, for a plan or a state.

use std::collections::HashSet;

use serde_json::Value;
use tenancy_core::model::Spec;
use tenancy_core::object::{elements, entries};
use tenancy_core::team_file::with_spec;

/// One resource instance, as it is or as it will be.
#[derive(Clone, Copy)]
pub struct ResourceInstance<'a> {
    pub type_name: &'a str,
    pub address: &'a str,
    pub values: &'a Value,
    /// Whether it is a managed resource, and not a data source.
    pub is_managed: bool,
    unknown: &'a Value,
}

/// The part of a root module that counts, for one with several clusters.
#[derive(clap::Args)]
pub struct Targets {
    /// Take only this module or resource from `show -json`, such as module.east; repeatable
    #[arg(long = "target", value_name = "ADDRESS")]
    addresses: Vec<String>,
}

impl Targets {
    /// The remedy for an input that mixes the resources of several clusters.
    pub const ADVICE: &str = "keep to one cluster's with --target";

    /// The targeted resources in `document`, or `None` if it is not the output of `show -json`.
    pub fn resources<'a>(
        &self,
        document: &'a Value,
    ) -> Option<Result<Vec<ResourceInstance<'a>>, String>> {
        let mut resources = ResourceInstance::all(document)?;
        let matches_any =
            |address: &str| resources.iter().any(|resource| is_in(resource.address, address));
        if let Some(unmatched) = self.addresses.iter().find(|address| !matches_any(address)) {
            return Some(Err(format!("it has nothing at --target {unmatched}")));
        }
        resources.retain(|resource| self.include(resource.address));
        Some(Ok(resources))
    }

    pub fn include(&self, resource: &str) -> bool {
        self.addresses.is_empty() || self.addresses.iter().any(|address| is_in(resource, address))
    }
}

impl<'a> ResourceInstance<'a> {
    fn all(document: &'a Value) -> Option<Vec<Self>> {
        document["format_version"].as_str()?;
        let shown = |resource: &'a Value, values, unknown| {
            let [type_name, address] =
                ["type", "address"].map(|field| resource[field].as_str().unwrap_or_default());
            Self { type_name, address, values, is_managed: resource["mode"] != "data", unknown }
        };
        // A deposed object is the old half of a replacement, and shares the new one's address.
        let changes =
            || elements(&document["resource_changes"]).iter().filter(|it| it["deposed"].is_null());
        let not_destroyed = changes().filter(|resource| resource["change"]["after"].is_object());
        let mut resources: Vec<_> = not_destroyed
            .map(|resource| {
                shown(resource, &resource["change"]["after"], &resource["change"]["after_unknown"])
            })
            .collect();
        // A plan made with -target or -refresh-only has no change for what it leaves as it is.
        let planned: HashSet<_> = changes()
            .flat_map(|change| [&change["address"], &change["previous_address"]])
            .collect();
        let untouched = resources_in(&document["prior_state"]).into_iter().filter(|resource| {
            resource["mode"] != "data" && !planned.contains(&resource["address"])
        });
        let as_they_are = resources_in(document).into_iter().chain(untouched);
        resources
            .extend(as_they_are.map(|resource| shown(resource, &resource["values"], &Value::Null)));
        Some(resources)
    }

    /// The resource's `name` argument, or its address while the name is not known.
    pub fn name(&self) -> &'a str {
        self.values["name"].as_str().unwrap_or(self.address)
    }

    /// Fails unless all of `arguments` are known.
    pub fn ensure_known(&self, arguments: &[&str]) -> Result<(), String> {
        let unknown_argument = arguments.iter().find(|argument| is_unknown(self.unknown, argument));
        unknown_argument.map_or(Ok(()), |argument| {
            Err(format!("`{argument}` of {} is not known until apply", self.address))
        })
    }
}

/// Whether the address of a `resource` is at or below `address`.
fn is_in(resource: &str, address: &str) -> bool {
    resource
        .strip_prefix(address)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The current resources in all modules of a state.
fn resources_in(state: &Value) -> Vec<&Value> {
    let mut resources = Vec::new();
    let mut modules = vec![&state["values"]["root_module"]];
    while let Some(module) = modules.pop() {
        let all = elements(&module["resources"]).iter();
        resources.extend(all.filter(|resource| resource["deposed_key"].is_null()));
        modules.extend(elements(&module["child_modules"]));
    }
    resources
}

/// The arguments among the `values` of a resource of type `S`, with those in a tenant's `spec`.
pub fn arguments<S: Spec>(values: &Value) -> Value {
    let given = entries(values).filter(|(name, _)| S::block().field(name).is_some());
    let own = S::block().typed(&given.map(|(name, it)| (name, it.clone())).collect());
    if values["spec"].is_null() { own } else { with_spec(own, &values["spec"]).0 }
}

/// Whether a part of `argument` is not known until apply, by the `marks` of its resource.
pub fn is_unknown(marks: &Value, argument: &str) -> bool {
    let spec = &marks["spec"];
    has_unknown(&marks[argument])
        || has_unknown(if spec.is_object() { &spec[argument] } else { spec })
}

fn has_unknown(marks: &Value) -> bool {
    // The mark is the string "true" if the document was read with every scalar as text.
    *marks == true
        || *marks == "true"
        || elements(marks).iter().chain(entries(marks).map(|(_, mark)| mark)).any(has_unknown)
}
