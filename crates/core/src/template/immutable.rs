//! The fields that Kubernetes does not allow to change. A plan makes no dry run, so the provider
//! needs its own list to foresee a refusal.

use serde_json::Value;

use super::drift::{applied_fields, contains, is_key_of};
use crate::object::{Kind, Object, elements, entries};
use crate::quantity::Quantity;

/// An API group, some of its kinds, and the JSON pointers of their immutable fields.
const IMMUTABLE: &[(&str, &[&str], &[&str])] = &[
    ("apps", &["Deployment", "ReplicaSet", "DaemonSet", "StatefulSet"], &["/spec/selector"]),
    (
        "apps",
        &["StatefulSet"],
        &["/spec/serviceName", "/spec/podManagementPolicy", "/spec/volumeClaimTemplates"],
    ),
    (
        "batch",
        &["Job"],
        &["/spec/selector", "/spec/template", "/spec/completionMode", "/spec/completions"],
    ),
    ("rbac.authorization.k8s.io", &["RoleBinding", "ClusterRoleBinding"], &["/roleRef"]),
    ("", &["Service"], &["/spec/clusterIP"]),
    ("", &["Secret"], &["/type"]),
    ("", &["ResourceQuota"], &["/spec/scopes"]),
    (
        "",
        &["PersistentVolumeClaim"],
        &[
            "/spec/accessModes",
            "/spec/storageClassName",
            "/spec/volumeMode",
            "/spec/selector",
            "/spec/dataSource",
        ],
    ),
    (
        "storage.k8s.io",
        &["StorageClass"],
        &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"],
    ),
    ("scheduling.k8s.io", &["PriorityClass"], &["/value", "/preemptionPolicy"]),
];

/// The immutable field in which `desired` differs from `live`.
pub fn immutable_change(desired: &Object, live: &Object) -> Option<String> {
    let kind = &desired.id.kind;
    if *kind == Kind::POD {
        let [wanted, present] = [desired, live].map(|it| normalize_quantities(&it["spec"], false));
        return change_in_pod(&wanted, &present, &applied_fields(live)["f:spec"], "spec");
    }
    let known = IMMUTABLE
        .iter()
        .filter(|(group, kinds, _)| *group == kind.group() && kinds.contains(&&*kind.name));
    let if_marked_immutable =
        ["/data", "/binaryData", "/immutable"].iter().filter(|_| live["immutable"] == true);
    let differs =
        |pointer: &&&str| match (desired.body().pointer(pointer), live.body().pointer(pointer)) {
            // The API server adds no defaults to these fields, so compare them whole: a removed key
            // is a change too.
            (Some(desired), Some(live))
                if pointer.ends_with("/data")
                    || (**pointer == "/spec/selector" && kind.name != "Job") =>
            {
                desired != live
            }
            (Some(desired), live) => {
                let [live, wanted] = [live.unwrap_or_default(), desired]
                    .map(|value| normalize_quantities(value, false));
                *desired != "" && !contains(&live, &wanted)
            }
            (None, _) => false,
        };
    known
        .flat_map(|(.., pointers)| *pointers)
        .chain(if_marked_immutable)
        .find(differs)
        .map(|pointer| pointer[1..].replace('/', "."))
}

/// The first field at or below `path` that a pod cannot get as it is `wanted`. Admission adds to a pod, so
/// what is only `present` counts if it is among the fields that the provider has `applied`.
fn change_in_pod(wanted: &Value, present: &Value, applied: &Value, path: &str) -> Option<String> {
    const MUTABLE: [&str; 3] = ["activeDeadlineSeconds", "image", "tolerations"];
    match wanted {
        Value::Object(fields) => {
            let earlier = entries(applied).filter_map(|(key, _)| key.strip_prefix("f:"));
            let keys = fields.keys().map(String::as_str).chain(earlier);
            keys.filter(|key| !MUTABLE.contains(key)).find_map(|key| {
                let path = format!("{path}.{key}");
                let Some(wanted) = fields.get(key) else { return Some(path) };
                change_in_pod(wanted, &present[key], &applied[format!("f:{key}")], &path)
            })
        }
        // The elements of such a list are told apart by a key, such as their name.
        Value::Array(list) if entries(applied).next().is_some() => {
            let keyed: Vec<_> = entries(applied).filter(|(key, _)| *key != ".").collect();
            if keyed.len() != list.len() {
                return Some(path.to_owned());
            }
            list.iter().enumerate().find_map(|(index, wanted)| {
                let path = format!("{path}[{index}]");
                let Some((key, applied)) = keyed.iter().find(|(key, _)| is_key_of(key, wanted))
                else {
                    return Some(path);
                };
                let present = elements(present).iter().find(|it| is_key_of(key, it));
                change_in_pod(wanted, present.unwrap_or_default(), applied, &path)
            })
        }
        _ => (!contains(present, wanted)).then(|| path.to_owned()),
    }
}

/// `value` without `status` and with every quantity in one spelling, because the API server
/// rewrites quantities.
fn normalize_quantities(value: &Value, is_quantity: bool) -> Value {
    let holds_quantities = |key: &str| ["resources", "sizeLimit", "overhead"].contains(&key);
    match value {
        Value::Object(entries) => entries
            .iter()
            .filter(|(key, _)| *key != "status")
            .map(|(key, entry)| {
                (key, normalize_quantities(entry, is_quantity || holds_quantities(key)))
            })
            .collect(),
        Value::Array(elements) => {
            elements.iter().map(|element| normalize_quantities(element, is_quantity)).collect()
        }
        _ if is_quantity => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            text.parse().map_or_else(
                |_| value.clone(),
                |quantity: Quantity| quantity.milli().to_string().into(),
            )
        }
        _ => value.clone(),
    }
}

/// Whether deleting an object of `kind` loses data: a PersistentVolumeClaim, a PersistentVolume, or
/// a CRD with its objects.
pub fn holds_data(kind: &Kind) -> bool {
    kind.is_same_as(&Kind::CRD)
        || (kind.group().is_empty() && kind.name.starts_with("PersistentVolume"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::keys;

    #[test]
    fn a_pod_can_get_another_image_and_no_other_environment() {
        let pod = |containers: Value| {
            Object::new(
                Kind::POD.within("dev", "toolbox"),
                json!({ "spec": { "containers": containers } }),
            )
        };
        let env = |value: &str| json!([{ "name": "MODE", "value": value }]);
        let token = json!([{ "name": "token", "mountPath": "/token" }]);
        let mut live = pod(json!([
            { "name": "injected" },
            { "name": "c", "image": "a", "env": env("slow"), "volumeMounts": token },
        ]));
        let of_env = json!({ r#"k:{"name":"MODE"}"#: { ".": {}, "f:name": {}, "f:value": {} } });
        let of_container = json!({ ".": {}, "f:name": {}, "f:image": {}, "f:env": of_env });
        let fields = json!({ "f:spec": { "f:containers": { r#"k:{"name":"c"}"#: of_container } } });
        let manager = json!({ "manager": keys::MANAGER, "operation": "Apply", "fieldsV1": fields });
        live.set(&["metadata", "managedFields"], [manager]);

        let change = |container: Value| immutable_change(&pod(json!([container])), &live);
        assert_eq!(change(json!({ "name": "c", "image": "b", "env": env("slow") })), None);
        for (container, field) in [
            (json!({ "name": "c", "env": env("fast") }), "spec.containers[0].env[0].value"),
            (json!({ "name": "c" }), "spec.containers[0].env"),
            (json!({ "name": "d", "env": env("slow") }), "spec.containers[0]"),
        ] {
            assert_eq!(change(container).as_deref(), Some(field));
        }
    }
}
