//! The requests and limits of a pod's containers.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::{elements, entries};
use crate::pod_usage::{ContainerRole, peak};
use crate::problem::{Path, Step};
use crate::quantity::Quantity;

/// Amounts by the names of their resources.
pub type Amounts = BTreeMap<String, Quantity>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Requests,
    Limits,
}

impl Section {
    pub fn field(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Limits => "limits",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodResources<'a> {
    /// The init containers first.
    pub containers: Vec<Container<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container<'a> {
    pub name: &'a str,
    role: ContainerRole,
    list: &'static str,
    index: usize,
    pub requests: Amounts,
    pub limits: Amounts,
}

impl<'a> PodResources<'a> {
    /// Those of the pod's `spec`. Fails with the path below `spec` of what is no quantity, and why.
    pub fn of(spec: &'a Value) -> Result<Self, (Path, String)> {
        let mut containers = Vec::new();
        for list in ["initContainers", "containers"] {
            for (index, body) in elements(&spec[list]).iter().enumerate() {
                let mut container = Container {
                    name: body["name"].as_str().unwrap_or_default(),
                    role: ContainerRole::of(list, body),
                    list,
                    index,
                    requests: Amounts::new(),
                    limits: Amounts::new(),
                };
                let [requests, limits] = [Section::Requests, Section::Limits].map(|section| {
                    try_amounts(&body["resources"][section.field()])
                        .map_err(|(name, cause)| (container.path(section, &name), cause))
                });
                container.limits = limits?;
                // Kubernetes takes a limit for the request, where there is none.
                container.requests = container.limits.clone();
                container.requests.extend(requests?);
                containers.push(container);
            }
        }
        Ok(Self { containers })
    }

    /// The most of `resource` that its containers have at any one time, if any has some.
    pub fn total(&self, section: Section, resource: &str) -> Option<u128> {
        let amounts = self.containers.iter().map(|it| (it.role, it.section(section).get(resource)));
        amounts
            .clone()
            .any(|(_, amount)| amount.is_some())
            .then(|| peak(amounts.map(|(role, amount)| (role, amount.map_or(0, Quantity::milli)))))
    }

    /// Puts the amounts into the `spec` that they were read from.
    pub fn write_into(&self, spec: &mut Value) {
        for container in &self.containers {
            let sections = [Section::Requests, Section::Limits].into_iter().filter_map(|section| {
                let amounts = container.section(section).iter();
                let amounts: Value = amounts.map(|(name, it)| (name, it.to_string())).collect();
                (!container.section(section).is_empty()).then_some((section.field(), amounts))
            });
            let body = spec.get_mut(container.list).and_then(|list| list.get_mut(container.index));
            if let Some(Value::Object(body)) = body {
                body.insert("resources".into(), sections.collect());
            }
        }
    }
}

impl Container<'_> {
    pub fn section(&self, section: Section) -> &Amounts {
        match section {
            Section::Requests => &self.requests,
            Section::Limits => &self.limits,
        }
    }

    /// The path of one of its amounts, below the pod's spec.
    pub fn path(&self, section: Section, resource: &str) -> Path {
        let container = Path::default().fields(self.list).join(Step::Index(self.index));
        container.fields("resources").fields(section.field()).join(Step::Key(resource.into()))
    }
}

/// The amounts in `mapping`, without any that is no quantity.
pub fn amounts(mapping: &Value) -> Amounts {
    entries(mapping).filter_map(|(name, it)| Some((name.clone(), quantity(it).ok()?))).collect()
}

fn try_amounts(mapping: &Value) -> Result<Amounts, (String, String)> {
    let set = entries(mapping).filter(|(_, value)| !value.is_null());
    set.map(|(name, it)| Ok((name.clone(), quantity(it).map_err(|cause| (name.clone(), cause))?)))
        .collect()
}

pub fn quantity(value: &Value) -> Result<Quantity, String> {
    let parsed = value.as_str().map_or_else(|| value.to_string().parse(), str::parse);
    parsed.map_err(|error| format!("{error}"))
}
