//! The defaults that the API server fills in before a policy sees an object.
//!
//! These are the ones of pods and Services that rules commonly read.

use serde_json::{Value, json};

use super::{is_of, workload_kind};

pub fn fill_in(object: &mut Value, namespace: Option<&str>) {
    if let Some(namespace) = namespace {
        default(object, "metadata", json!({}));
        object.get_mut("metadata").into_iter().for_each(|it| default(it, "namespace", namespace));
    }
    if is_of(object, "Service", "") {
        object.get_mut("spec").into_iter().for_each(service);
    } else if let Some(kind) = workload_kind(object) {
        let template =
            kind.template_fields().try_fold(object, |parent, field| parent.get_mut(field));
        if let Some(template) = template {
            default(template, "metadata", json!({}));
            template.get_mut("spec").into_iter().for_each(pod);
        }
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
            default(container, "resources", json!({}));
            ports(container);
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
