//! How much of a quota one pod takes.

use serde_json::Value;

use crate::model::{Limit, ResourceName};
use crate::object::elements;
use crate::quantity::{Quantity, UNIT};

/// What a pod with this `spec` counts against `resource`, in thousandths. `defaults` are those that
/// a LimitRange gives its containers. What admission webhooks would add is not known here.
pub fn of_pod(spec: &Value, defaults: Option<&Limit>, resource: &ResourceName) -> u128 {
    if ["pods", "count/pods"].contains(&resource.as_str()) {
        return UNIT;
    }
    let name = resource.base();
    let is_limit = resource.starts_with("limits.");
    let milli = |amounts: &Value| Some(amounts[name].as_str()?.parse::<Quantity>().ok()?.milli());
    // Kubernetes takes a limit for the request, where there is none.
    let given = |resources: &Value| {
        let request = milli(&resources["requests"]).filter(|_| !is_limit);
        request.or_else(|| milli(&resources["limits"]))
    };
    let default =
        defaults.and_then(|it| if is_limit { &it.default } else { &it.default_request }.get(name));
    let of = |container: &Value| {
        given(&container["resources"]).or(default.map(Quantity::milli)).unwrap_or(0)
    };

    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| {
        elements(&spec[list]).iter().map(move |it| (ContainerRole::of(list, it), of(it)))
    });
    given(&spec["resources"]).unwrap_or(peak(containers)) + milli(&spec["overhead"]).unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContainerRole {
    /// It ends before the next one starts.
    Init,
    /// A main container or a sidecar.
    Running,
}

impl ContainerRole {
    /// The role of a `container` in the pod's `list`.
    pub fn of(list: &str, container: &Value) -> Self {
        let ends = list == "initContainers" && container["restartPolicy"] != "Always";
        if ends { Self::Init } else { Self::Running }
    }
}

/// The most that `containers`, in the order in which they start, have at any one time.
pub fn peak(containers: impl Iterator<Item = (ContainerRole, u128)>) -> u128 {
    let mut running = 0;
    let mut most = 0;
    for (role, amount) in containers {
        most = most.max(running + amount);
        if role == ContainerRole::Running {
            running += amount;
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::Decoder;

    #[test]
    fn it_counts_defaults_sidecars_and_the_largest_init_container() {
        let limit = json!({
            "type": "Container",
            "default": { "cpu": "2" },
            "default_request": { "cpu": "100m" },
        });
        let defaults: Limit = Decoder::read(&limit).unwrap();
        let cpu =
            |section: &str, amount: &str| json!({ "resources": { section: { "cpu": amount } } });
        let mut sidecar = cpu("requests", "200m");
        sidecar["restartPolicy"] = "Always".into();
        let mut spec =
            json!({ "initContainers": [sidecar], "containers": [{}, cpu("limits", "500m")] });
        let used = |spec: &Value, resource: &str| {
            of_pod(spec, Some(&defaults), &resource.parse().unwrap())
        };

        let resources = ["requests.cpu", "cpu", "limits.cpu", "pods", "services"];
        assert_eq!(resources.map(|resource| used(&spec, resource)), [800, 800, 4500, 1000, 0]);
        spec["initContainers"] = json!([sidecar, cpu("requests", "1")]);
        assert_eq!(used(&spec, "requests.cpu"), 1200);
    }
}
