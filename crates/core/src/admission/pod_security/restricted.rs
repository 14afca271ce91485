//! The checks that the level `restricted` adds.

use serde_json::Value;

use super::baseline::PROFILES;
use super::{Inspection, is_outside};
use crate::object::{elements, entries};

/// The fields that a volume may have. One with only a name is an `emptyDir`.
const VOLUME_FIELDS: &[&str] = &[
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

pub fn check(pod: &mut Inspection<'_>) {
    for volume in pod.each("volumes") {
        let mut set = entries(volume.body).filter(|(_, source)| !source.is_null());
        if let Some((field, _)) = set.find(|(field, _)| !VOLUME_FIELDS.contains(&field.as_str())) {
            pod.report(
                "restricted volume types",
                volume,
                field,
                "use an emptyDir or a PersistentVolumeClaim",
            );
        }
    }
    if !pod.spares_user_namespace() {
        let remedy = "set it to true, here or in the pod's securityContext";
        require(pod, "runAsNonRoot != true", "runAsNonRoot", |it| *it == true, remedy);
        for part in pod.spec_and_containers() {
            if part.context()["runAsUser"] == 0 && pod.is_since(23) {
                pod.report("runAsUser=0", part, "securityContext.runAsUser", "run as another user");
            }
        }
    }
    if pod.spec().body["os"]["name"] == "windows" && pod.is_since(25) {
        return;
    }
    let remedy = "set it to RuntimeDefault, here or in the pod's securityContext";
    require(pod, "seccompProfile", "seccompProfile.type", |it| !is_outside(it, PROFILES), remedy);
    for container in pod.containers() {
        let context = container.context();
        if context["allowPrivilegeEscalation"] != false {
            let field = "securityContext.allowPrivilegeEscalation";
            pod.report("allowPrivilegeEscalation != false", container, field, "set it to false");
        }
        let [added, dropped] = ["add", "drop"].map(|it| elements(&context["capabilities"][it]));
        let is_unrestricted = !dropped.iter().any(|it| it == "ALL")
            || added.iter().any(|it| it != "NET_BIND_SERVICE");
        if is_unrestricted && pod.is_since(22) {
            let remedy = "set drop: [ALL], and add none but NET_BIND_SERVICE";
            pod.report(
                "unrestricted capabilities",
                container,
                "securityContext.capabilities",
                remedy,
            );
        }
    }
}

/// Requires a good value at the dotted `fields` of each container's security context, or of the
/// pod's. A bad one is refused in either place.
fn require(
    pod: &mut Inspection<'_>,
    reason: &'static str,
    fields: &str,
    is_good: impl Fn(&Value) -> bool,
    remedy: &'static str,
) {
    let value_in =
        |context| fields.split('.').fold(context, |parent: &Value, field| &parent[field]);
    let is_inherited = !value_in(pod.spec().context()).is_null();
    for part in pod.spec_and_containers() {
        let is_bad = match value_in(part.context()) {
            Value::Null => part.element.is_some() && !is_inherited,
            value => !is_good(value),
        };
        if is_bad {
            pod.report(reason, part, &format!("securityContext.{fields}"), remedy);
        }
    }
}
