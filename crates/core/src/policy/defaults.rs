//! The defaults that the API server fills in before a policy sees an object.
//!
//! These are the ones of workloads and Services that rules commonly read.

use serde_json::{Value, json};

use super::{is_of, workload_kind};
use crate::k8s::quantity;
use crate::object::{Kind, elements, entries};

const TOKEN: &str = "kube-api-access-xxxxx";

pub fn fill_in(object: &mut Value, namespace: Option<&str>) {
    if let Some(namespace) = namespace {
        default(object, "metadata", json!({}));
        object.get_mut("metadata").into_iter().for_each(|it| default(it, "namespace", namespace));
    }
    if is_of(object, "Service", "") {
        drop_zero_values(object);
        object.get_mut("spec").into_iter().for_each(service);
    } else if let Some(workload) = workload_kind(object) {
        drop_zero_values(object);
        if let Some(spec) = object.get_mut("spec") {
            controller(&workload.kind, spec);
        }
        let template =
            workload.template_fields().try_fold(object, |parent, field| parent.get_mut(field));
        let Some(template) = template else { return };
        default(template, "metadata", json!({}));
        if let Some(spec) = template.get_mut("spec").filter(|spec| spec.is_object()) {
            pod(spec);
            if workload.kind == Kind::POD {
                admitted_pod(spec);
            }
        }
    }
}

/// The API server keeps no empty list, and cannot tell some switches that are off from absent ones.
fn drop_zero_values(value: &mut Value) {
    const OFF_IS_ABSENT: [&str; 9] = [
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "hostPort",
        "nodePort",
        "readOnly",
        "stdin",
        "tty",
        "paused",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_values),
        Value::Object(fields) => fields.retain(|name, field| {
            drop_zero_values(field);
            let is_off = *field == false || *field == 0;
            !(field.as_array().is_some_and(Vec::is_empty)
                || (is_off && OFF_IS_ABSENT.contains(&name.as_str())))
        }),
        _ => {}
    }
}

fn controller(kind: &Kind, spec: &mut Value) {
    if [Kind::DEPLOYMENT, Kind::STATEFUL_SET, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER]
        .contains(kind)
    {
        default(spec, "replicas", 1);
    }
    if *kind == Kind::DEPLOYMENT {
        default(spec, "strategy", json!({}));
        spec.get_mut("strategy").into_iter().for_each(|it| default(it, "type", "RollingUpdate"));
    }
}

/// What a pod gets, and a template does not. A service account can also turn its token off, which
/// is not known here.
fn admitted_pod(spec: &mut Value) {
    let account =
        spec["serviceAccount"].as_str().filter(|it| !it.is_empty()).unwrap_or("default").to_owned();
    default(spec, "serviceAccountName", account);
    default(spec, "enableServiceLinks", true);
    if spec["priorityClassName"].is_null() {
        default(spec, "priority", 0);
    }
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        if !elements(&spec["tolerations"]).iter().any(|it| it["key"] == key || it["key"].is_null())
        {
            let toleration = json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
            push(spec, "tolerations", toleration);
        }
    }
    let has_token = elements(&spec["volumes"])
        .iter()
        .filter_map(|it| it["name"].as_str())
        .any(|it| it.starts_with("kube-api-access-"));
    let gets_token = !has_token && spec["automountServiceAccountToken"] != false;
    if gets_token {
        let sources = json!([{ "serviceAccountToken": { "path": "token" } }]);
        push(spec, "volumes", json!({ "name": TOKEN, "projected": { "sources": sources } }));
    }
    for list in ["containers", "initContainers"] {
        for container in each(spec, list) {
            if gets_token {
                let path = "/var/run/secrets/kubernetes.io/serviceaccount";
                push(
                    container,
                    "volumeMounts",
                    json!({ "name": TOKEN, "mountPath": path, "readOnly": true }),
                );
            }
            let limits = container["resources"]["limits"].clone();
            for (name, limit) in entries(&limits) {
                default(&mut container["resources"], "requests", json!({}));
                default(&mut container["resources"]["requests"], name, limit.clone());
            }
        }
    }
}

fn push(parent: &mut Value, list: &str, element: Value) {
    default(parent, list, json!([]));
    if let Some(Value::Array(elements)) = parent.get_mut(list) {
        elements.push(element);
    }
}

fn service(spec: &mut Value) {
    default(spec, "type", "ClusterIP");
    default(spec, "sessionAffinity", "None");
    ports(spec);
}

fn pod(spec: &mut Value) {
    default(spec, "restartPolicy", "Always");
    default(spec, "dnsPolicy", "ClusterFirst");
    default(spec, "schedulerName", "default-scheduler");
    default(spec, "terminationGracePeriodSeconds", 30);
    default(spec, "securityContext", json!({}));
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in each(spec, list) {
            let pull_policy = pull_policy(container["image"].as_str().unwrap_or_default());
            default(container, "imagePullPolicy", pull_policy);
            default(container, "terminationMessagePath", "/dev/termination-log");
            default(container, "terminationMessagePolicy", "File");
            default(container, "resources", json!({}));
            ports(container);
            respell_quantities(container);
            for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
                let Some(probe) = container.get_mut(name) else { continue };
                for (field, value) in [
                    ("timeoutSeconds", 1),
                    ("periodSeconds", 10),
                    ("successThreshold", 1),
                    ("failureThreshold", 3),
                ] {
                    default(probe, field, value);
                }
            }
        }
    }
}

fn respell_quantities(container: &mut Value) {
    for section in ["/resources/requests", "/resources/limits"] {
        let amounts = container.pointer_mut(section).and_then(Value::as_object_mut);
        for amount in amounts.into_iter().flat_map(|it| it.values_mut()) {
            if let Ok(quantity) = quantity(amount) {
                *amount = quantity.canonical().into();
            }
        }
    }
}

fn ports(parent: &mut Value) {
    each(parent, "ports").for_each(|port| default(port, "protocol", "TCP"));
}

/// An image with neither a tag nor a digest counts as `latest`.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn each<'a>(parent: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> {
    parent.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Sets `field` unless it has a value. What is no mapping stays as it is.
fn default(parent: &mut Value, field: &str, value: impl Into<Value>) {
    if parent.is_object() && (parent[field].is_null() || parent[field] == "") {
        parent[field] = value.into();
    }
}
