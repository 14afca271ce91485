//! The requests and limits of a pod, and the one sum of them that Kubernetes counts.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::{elements, entries};
use crate::problem::{Path, PathStep};
use crate::quantity::{Milli, Quantity, UNIT};

/// ResourceList by the names of their resources.
pub type ResourceList = BTreeMap<String, Quantity>;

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

    /// The section and the resource that a quota means by `name`, such as `limits.cpu`.
    pub fn in_quota(name: &str) -> (Self, &str) {
        match name.strip_prefix("limits.") {
            Some(name) => (Self::Limits, name),
            None => (Self::Requests, name.trim_start_matches("requests.")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodResources<'a> {
    /// The init containers first.
    pub containers: Vec<Container<'a>>,
    /// The pod-level `resources`, which count in place of the containers'.
    requests: ResourceList,
    limits: ResourceList,
    /// What its RuntimeClass adds.
    pub overhead: ResourceList,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container<'a> {
    pub name: &'a str,
    /// Whether it ends before the next one starts, as an init container does that is no sidecar.
    ends_first: bool,
    list: &'static str,
    index: usize,
    pub requests: ResourceList,
    pub limits: ResourceList,
}

impl<'a> PodResources<'a> {
    /// Reads a pod's `spec`. Fails with the path below `spec` of what is no quantity, and why.
    pub fn from_spec(spec: &'a Value) -> Result<Self, (Path, String)> {
        let mut containers = Vec::new();
        for list in ["initContainers", "containers"] {
            for (index, body) in elements(&spec[list]).iter().enumerate() {
                let mut container = Container {
                    name: body["name"].as_str().unwrap_or_default(),
                    ends_first: list == "initContainers" && body["restartPolicy"] != "Always",
                    list,
                    index,
                    requests: ResourceList::new(),
                    limits: ResourceList::new(),
                };
                let [requests, limits] = [Section::Requests, Section::Limits].map(|section| {
                    try_resource_list(&body["resources"][section.field()])
                        .map_err(|(name, cause)| (container.path(section, &name), cause))
                });
                container.limits = limits?;
                // Kubernetes takes a limit for the request, where there is none.
                container.requests = container.limits.clone();
                container.requests.extend(requests?);
                containers.push(container);
            }
        }
        let [requests, limits] = [Section::Requests, Section::Limits].map(|section| {
            let path = Path::default().fields("resources").fields(section.field());
            try_resource_list(&spec["resources"][section.field()])
                .map_err(|(name, cause)| (path.join(PathStep::Key(name)), cause))
        });
        let overhead = resource_list(&spec["overhead"]);
        let mut pod = Self { containers, requests: requests?, limits: limits?, overhead };
        // A pod-level limit is the request too, unless the containers request that resource.
        for (name, limit) in pod.limits.clone() {
            let of_containers = pod.peak(Section::Requests, &name).map(Quantity::from_milli);
            pod.requests.entry(name).or_insert(of_containers.unwrap_or(limit));
        }
        Ok(pod)
    }

    /// Gives each container the amounts of a LimitRange that it does not set itself.
    pub fn give_defaults(&mut self, requests: &ResourceList, limits: &ResourceList) {
        for container in &mut self.containers {
            let sections = [(&mut container.limits, limits), (&mut container.requests, requests)];
            for (given, defaults) in sections {
                for (name, amount) in defaults {
                    given.entry(name.clone()).or_insert_with(|| amount.clone());
                }
            }
        }
    }

    pub fn has_pod_level(&self) -> bool {
        !self.requests.is_empty()
    }

    /// What the whole pod has of `resource` in thousandths, without its overhead, if it has any.
    pub fn total(&self, section: Section, resource: &str) -> Option<Milli> {
        let pod_level = if section == Section::Requests { &self.requests } else { &self.limits };
        pod_level.get(resource).map(Quantity::milli).or_else(|| self.peak(section, resource))
    }

    /// What it counts against a quota on `resource`, in thousandths.
    pub fn counted(&self, resource: &str) -> Milli {
        if ["pods", "count/pods"].contains(&resource) {
            return UNIT;
        }
        let (section, name) = Section::in_quota(resource);
        // Kubernetes counts an extended resource only as `requests.<name>`.
        if name.contains('/') && !resource.starts_with("requests.") {
            return 0;
        }
        match self.total(section, name).unwrap_or(0) {
            // A pod without a limit gets none by its overhead.
            0 if section == Section::Limits => 0,
            total => total.saturating_add(self.overhead.get(name).map_or(0, Quantity::milli)),
        }
    }

    /// The most of `resource` that its containers have at any one time, if any has some.
    fn peak(&self, section: Section, resource: &str) -> Option<Milli> {
        let (mut running, mut most) = (0_u128, None);
        for container in &self.containers {
            let Some(amount) = container.section(section).get(resource) else { continue };
            let now = running.saturating_add(amount.milli());
            most = most.max(Some(now));
            if !container.ends_first {
                running = now;
            }
        }
        most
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
    pub fn section(&self, section: Section) -> &ResourceList {
        match section {
            Section::Requests => &self.requests,
            Section::Limits => &self.limits,
        }
    }

    /// The path of one of its amounts, below the pod's spec.
    pub fn path(&self, section: Section, resource: &str) -> Path {
        let container = Path::default().fields(self.list).join(PathStep::Index(self.index));
        container.fields("resources").fields(section.field()).join(PathStep::Key(resource.into()))
    }
}

/// The amounts in `mapping`, without any that is no quantity.
pub fn resource_list(mapping: &Value) -> ResourceList {
    entries(mapping).filter_map(|(name, it)| Some((name.clone(), quantity(it).ok()?))).collect()
}

fn try_resource_list(mapping: &Value) -> Result<ResourceList, (String, String)> {
    let set = entries(mapping).filter(|(_, value)| !value.is_null());
    set.map(|(name, it)| Ok((name.clone(), quantity(it).map_err(|cause| (name.clone(), cause))?)))
        .collect()
}

pub fn quantity(value: &Value) -> Result<Quantity, String> {
    let parsed = value.as_str().map_or_else(|| value.to_string().parse(), str::parse);
    parsed.map_err(|error| format!("{error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu(section: &str, amount: &str) -> Value {
        json!({ "resources": { section: { "cpu": amount } } })
    }

    #[test]
    fn it_counts_defaults_sidecars_and_the_largest_init_container() {
        let mut sidecar = cpu("requests", "200m");
        sidecar["restartPolicy"] = "Always".into();
        let mut spec =
            json!({ "initContainers": [sidecar], "containers": [{}, cpu("limits", "500m")] });
        let used = |spec: &Value, resource: &str| {
            let mut pod = PodResources::from_spec(spec).unwrap();
            let [requests, limits] = ["100m", "2"].map(|it| resource_list(&json!({ "cpu": it })));
            pod.give_defaults(&requests, &limits);
            pod.counted(resource)
        };

        let resources = ["requests.cpu", "cpu", "limits.cpu", "pods", "services"];
        assert_eq!(resources.map(|resource| used(&spec, resource)), [800, 800, 4500, 1000, 0]);
        spec["initContainers"] = json!([sidecar, cpu("requests", "1")]);
        assert_eq!(used(&spec, "requests.cpu"), 1200);
    }

    #[test]
    fn it_counts_overhead_and_pod_level_resources() {
        for (mut spec, container, expected) in [
            (json!({ "overhead": { "cpu": "250m" } }), cpu("requests", "100m"), [350, 0]),
            (json!({ "overhead": { "cpu": "250m" } }), cpu("limits", "100m"), [350, 350]),
            (cpu("requests", "600m"), cpu("requests", "100m"), [600, 0]),
            (cpu("limits", "1"), json!({}), [1000, 1000]),
            (cpu("limits", "1"), cpu("requests", "100m"), [100, 1000]),
            (json!({ "resources": {} }), cpu("requests", "100m"), [100, 0]),
        ] {
            spec["containers"] = json!([container]);
            let pod = PodResources::from_spec(&spec).unwrap();
            assert_eq!(["cpu", "limits.cpu"].map(|it| pod.counted(it)), expected, "{spec}");
        }
    }
}
