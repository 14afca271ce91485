//! The fields that Kubernetes does not let change. A plan makes no dry run, so it has to know them.

use super::drift::contains;
use crate::object::{Kind, Object};

/// By group and kind, as JSON pointers.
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
    let frozen =
        ["/data", "/binaryData", "/immutable"].iter().filter(|_| live.body()["immutable"] == true);
    let differs =
        |pointer: &&&str| match (desired.body().pointer(pointer), live.body().pointer(pointer)) {
            // These get no defaults, so a key that has gone is a change too.
            (Some(desired), Some(live))
                if pointer.ends_with("/data")
                    || (**pointer == "/spec/selector" && kind.name != "Job") =>
            {
                desired != live
            }
            (Some(desired), live) => {
                *desired != "" && !contains(live.unwrap_or_default(), &as_stored(desired))
            }
            (None, _) => false,
        };
    known
        .flat_map(|(.., pointers)| *pointers)
        .chain(frozen)
        .find(differs)
        .map(|it| it[1..].replace('/', "."))
}

/// `value` without its amounts, which the API server respells, so that none looks changed.
fn as_stored(value: &serde_json::Value) -> serde_json::Value {
    use serde_json::Value;
    match value {
        Value::Object(entries) => entries
            .iter()
            .filter(|(key, _)| !["resources", "status"].contains(&key.as_str()))
            .map(|(key, it)| (key, as_stored(it)))
            .collect(),
        Value::Array(elements) => elements.iter().map(as_stored).collect(),
        _ => value.clone(),
    }
}

/// Whether deleting an object of `kind` loses data: a claim, a volume, or a CRD with its objects.
pub fn holds_data(kind: &Kind) -> bool {
    kind.is_same_as(&Kind::CRD)
        || (kind.group().is_empty() && kind.name.starts_with("PersistentVolume"))
}
