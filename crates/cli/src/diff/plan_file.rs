//! The changes of the provider's resources in the `show -json` output of a plan.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use tenancy_core::model::Spec;
use tenancy_core::object::{elements, entries};
use tenancy_core::yaml::Scalars;

use super::secrets::Secrets;
use crate::input::Input;
use crate::show_json::{Targets, has_unknown};

pub struct PlanFile {
    /// Those of its `resource_changes` that change something.
    changes: Vec<Value>,
    pub secrets: Secrets,
}

/// The change of one resource. A replacement is one of each.
pub enum Planned<S> {
    Write {
        spec: S,
        document: Value,
    },
    /// A write with values that are not known until apply. The name may be one of those.
    Undecided {
        name: Option<String>,
        address: String,
    },
    Destroy(S),
}

impl PlanFile {
    pub fn read(input: &Input, targets: &Targets) -> Result<Self> {
        let documents = input.documents(Scalars::Kubernetes)?;
        let plan = documents.iter().map(|it| &it.value).find(|it| it["planned_values"].is_object());
        let plan = plan.ok_or_else(|| {
            input.unusable(None, "this is not the output of `show -json` for a plan")
        })?;
        ensure!(
            plan["errored"] != true,
            input.unusable(None, "this plan has failed, and is incomplete")
        );
        let text =
            |change: &Value, field: &str| change[field].as_str().unwrap_or_default().to_owned();
        let own: Vec<_> = (elements(&plan["resource_changes"]).iter())
            .filter(|it| it["mode"] == "managed" && text(it, "type").starts_with("tenancy_"))
            .collect();
        let targeted: Vec<_> =
            own.iter().filter(|it| targets.include(&text(it, "address"))).collect();
        ensure!(
            own.is_empty() || !targeted.is_empty(),
            input.unusable(None, "it has nothing at --target")
        );
        let changes = targeted
            .into_iter()
            .filter(|it| ["create", "update", "delete"].iter().any(|verb| does(it, verb)));
        Ok(Self {
            changes: changes.map(|it| (*it).clone()).collect(),
            secrets: Secrets::in_changes(&own),
        })
    }

    /// The ids of the clusters that its resources were applied to.
    pub fn cluster_ids(&self) -> BTreeSet<&str> {
        self.changes.iter().filter_map(|it| it["change"]["before"]["cluster_id"].as_str()).collect()
    }

    /// The changes of the resources of the type `name`.
    pub fn of_type<S: Spec>(&self, name: &str) -> Result<Vec<Planned<S>>> {
        let is_argument = |(name, _): &(&String, &Value)| S::block().field(name).is_some();
        let mut planned = Vec::new();
        for resource in self.changes.iter().filter(|it| it["type"] == name) {
            let address = resource["address"].as_str().unwrap_or_default();
            let change = &resource["change"];
            let arguments = |side: &str| -> Value {
                entries(&change[side])
                    .filter(is_argument)
                    .map(|(name, it)| (name, it.clone()))
                    .collect()
            };
            let read = |document: &Value| {
                S::read(document).map_err(|problems| anyhow!("{address}: {problems}"))
            };
            if does(resource, "delete") {
                planned.push(Planned::Destroy(read(&arguments("before"))?));
            }
            if does(resource, "create") || does(resource, "update") {
                let document = arguments("after");
                planned.push(if has_unknown(&arguments("after_unknown")) {
                    Planned::Undecided { name: S::name_of(&document), address: address.to_owned() }
                } else {
                    Planned::Write { spec: read(&document)?, document }
                });
            }
        }
        Ok(planned)
    }
}

fn does(resource: &Value, verb: &str) -> bool {
    elements(&resource["change"]["actions"]).iter().any(|action| action == verb)
}
