//! The fields that Kubernetes does not let change. A plan makes no dry run, so it has to know them.

use serde_json::Value;

use super::drift::contains;
use crate::object::{Kind, Object};
use crate::quantity::Quantity;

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
                let [live, wanted] = [live.unwrap_or_default(), desired].map(|it| plain(it, false));
                *desired != "" && !contains(&live, &wanted)
            }
            (None, _) => false,
        };
    known
        .flat_map(|(.., pointers)| *pointers)
        .chain(frozen)
        .find(differs)
        .map(|it| it[1..].replace('/', "."))
}

/// `value` with its amounts in one spelling, for the API server respells them.
fn plain(value: &Value, is_amount: bool) -> Value {
    let is_of_amounts = |key: &str| ["resources", "sizeLimit", "overhead"].contains(&key);
    match value {
        Value::Object(entries) => entries
            .iter()
            .filter(|(key, _)| *key != "status")
            .map(|(key, it)| (key, plain(it, is_amount || is_of_amounts(key))))
            .collect(),
        Value::Array(elements) => elements.iter().map(|it| plain(it, is_amount)).collect(),
        _ if is_amount => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            text.parse()
                .map_or_else(|_| value.clone(), |it: Quantity| it.milli().to_string().into())
        }
        _ => value.clone(),
    }
}

/// Whether deleting an object of `kind` loses data: a claim, a volume, or a CRD with its objects.
pub fn holds_data(kind: &Kind) -> bool {
    kind.is_same_as(&Kind::CRD)
        || (kind.group().is_empty() && kind.name.starts_with("PersistentVolume"))
}
