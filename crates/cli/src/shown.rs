//! The resources in what `show -json` prints, of a plan or of a state.

use serde_json::Value;
use tenancy_core::object::{elements, entries};

/// One resource instance, as it is or as it will be.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    pub type_name: &'a str,
    pub address: &'a str,
    pub values: &'a Value,
    /// Whether it is no data source.
    pub is_managed: bool,
    unknown: &'a Value,
}

/// The part of a root module that counts, for one with several clusters.
#[derive(clap::Args)]
pub struct Targets {
    /// Of `show -json`, only this module or resource, such as module.east; repeatable
    #[arg(long = "target", value_name = "ADDRESS")]
    addresses: Vec<String>,
}

impl Targets {
    pub const ADVICE: &str = "keep to one cluster's with --target";

    /// Those in `document`, or `None` if it is not the output of `show -json`.
    pub fn resources<'a>(&self, document: &'a Value) -> Option<Result<Vec<Shown<'a>>, String>> {
        let mut all = Shown::all(document)?;
        if let Some(idle) = self.addresses.iter().find(|it| !all.iter().any(|one| one.is_in(it))) {
            return Some(Err(format!("it has nothing at --target {idle}")));
        }
        all.retain(|one| {
            self.addresses.is_empty() || self.addresses.iter().any(|it| one.is_in(it))
        });
        Some(Ok(all))
    }
}

impl<'a> Shown<'a> {
    fn all(document: &'a Value) -> Option<Vec<Self>> {
        document["format_version"].as_str()?;
        let shown = |resource: &'a Value, values, unknown| {
            let [type_name, address] =
                ["type", "address"].map(|it| resource[it].as_str().unwrap_or_default());
            Self { type_name, address, values, is_managed: resource["mode"] != "data", unknown }
        };
        let staying = elements(&document["resource_changes"])
            .iter()
            .filter(|it| it["change"]["after"].is_object());
        let mut all: Vec<_> = staying
            .map(|it| shown(it, &it["change"]["after"], &it["change"]["after_unknown"]))
            .collect();
        let mut modules = vec![&document["values"]["root_module"]];
        while let Some(module) = modules.pop() {
            all.extend(
                elements(&module["resources"])
                    .iter()
                    .map(|it| shown(it, &it["values"], &Value::Null)),
            );
            modules.extend(elements(&module["child_modules"]));
        }
        Some(all)
    }

    /// Its `name`, or its address while that is not known.
    pub fn name(&self) -> &'a str {
        self.values["name"].as_str().unwrap_or(self.address)
    }

    fn is_in(&self, address: &str) -> bool {
        self.address
            .strip_prefix(address)
            .is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
    }

    /// Fails unless all of `arguments` are known.
    pub fn settled(&self, arguments: &[&str]) -> Result<(), String> {
        let open = arguments.iter().find(|it| has_unknown(&self.unknown[it]));
        open.map_or(Ok(()), |it| {
            Err(format!("`{it}` of {} is not known until apply", self.address))
        })
    }
}

fn has_unknown(marks: &Value) -> bool {
    // It is text if all scalars were read so.
    *marks == true
        || *marks == "true"
        || elements(marks).iter().chain(entries(marks).map(|(_, it)| it)).any(has_unknown)
}
