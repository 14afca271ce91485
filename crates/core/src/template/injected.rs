//! What a cluster's own controllers add to a template's objects. It is no drift, and it stays.

use serde_json::Value;

use crate::keys;
use crate::object::{Object, elements};
use crate::problem::{Path, PathStep};

/// The field managers whose additions are Kubernetes or its distribution at work.
const CONTROLLERS: &[&str] = &[
    keys::MANAGER,
    "clusterrole-aggregation-controller",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "k3s",
    "openshift-controller-manager",
    "service-ca-operator",
    "kubectl-rollout",
];

/// The annotation or label by which a ConfigMap asks OpenShift for certificates, and their key.
const CA_BUNDLES: [(&str, &str); 2] = [
    ("service.beta.openshift.io/inject-cabundle", "service-ca.crt"),
    ("config.openshift.io/inject-trusted-cabundle", "ca-bundle.crt"),
];

/// Whether an `entry` of `managedFields` is the provider's, or that of one of the cluster's own
/// controllers.
pub fn is_controller(entry: &Value) -> bool {
    let manager = entry["manager"].as_str().unwrap_or_default();
    CONTROLLERS.contains(&manager) || manager.starts_with("openshift.io/")
}

/// The fields of `desired` that it asks OpenShift to fill in.
pub(super) fn requested_fields(desired: &Object) -> impl Iterator<Item = Path> {
    let is_asked_for = |mark| desired.annotation(mark).or(desired.label(mark)) == Some("true");
    let bundles = CA_BUNDLES
        .iter()
        .filter(move |(mark, _)| desired.id.kind.name == "ConfigMap" && is_asked_for(mark));
    bundles.map(|(_, key)| Path::default().fields("data").join(PathStep::Field((*key).to_owned())))
}

/// Adds to the ServiceAccount `desired` the pull secret for OpenShift's own registry, where `live`
/// has it. The list belongs to one manager as a whole, so an apply would otherwise take it out.
pub(super) fn keep_pull_secret(desired: &mut Object, live: &Object) {
    const FIELD: &str = "imagePullSecrets";
    if desired.id.kind.name != "ServiceAccount" || desired[FIELD].is_null() {
        return;
    }
    let noted = live.annotation("openshift.io/internal-registry-pull-secret-ref");
    let prefix = format!("{}-dockercfg-", live.id.name);
    let mut wanted = elements(&desired[FIELD]).to_vec();
    for (position, entry) in elements(&live[FIELD]).iter().enumerate() {
        let name = entry["name"].as_str().unwrap_or_default();
        if (noted == Some(name) || name.starts_with(&prefix)) && !wanted.contains(entry) {
            wanted.insert(position.min(wanted.len()), entry.clone());
        }
    }
    desired.set(&[FIELD], wanted);
}
