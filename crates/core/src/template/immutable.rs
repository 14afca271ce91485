//! The fields that Kubernetes does not allow to change. A plan makes no dry run, so the provider
//! needs its own list to foresee a refusal.

use serde_json::Value;

use super::drift::contains;
use crate::object::{Kind, Object};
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
