//! Guardrails: what the API server enforces, and what the evaluator predicts of it.

mod admission;
mod cases;
mod check;
pub mod defaults;
pub mod dice;
mod differential;
mod fixture;
mod flux;
mod gateways;
mod generator;
mod in_terraform;
mod reservations;
mod scale;
mod scheduling;
mod services;
mod shared_hosts;
mod volumes;

use acceptance::Kube;
use serde_json::{Value, json};
use tenancy_core::guardrail::{ClusterDefaults, Rules, Violation, evaluate};
use tenancy_core::object::{Kind, Object};
use xtask::api::Reply;

const WORKLOADS: [&str; 8] = [
    "Pod",
    "ReplicationController",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "Job",
    "CronJob",
];

const CUSTOM_KINDS: [&str; 10] = [
    "Route",
    "HTTPRoute",
    "GRPCRoute",
    "TLSRoute",
    "TCPRoute",
    "UDPRoute",
    "Gateway",
    "ListenerSet",
    "Kustomization",
    "HelmRelease",
];

/// A valid object of `kind` whose pods have `spec`.
pub fn workload(kind: &str, mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([{ "name": "app", "image": "ghcr.io/app" }]);
    }
    if kind.ends_with("Job") {
        spec["restartPolicy"] = "Never".into();
    }
    let labels = json!({ "app": "x" });
    let template = json!({ "metadata": { "labels": labels }, "spec": spec });
    json!({ "spec": match kind {
        "Pod" => spec,
        "Job" => json!({ "template": template, "suspend": true }),
        "CronJob" => json!({
            "schedule": "@yearly",
            "jobTemplate": { "spec": { "template": template } },
        }),
        "ReplicationController" => json!({
            "replicas": 0,
            "selector": labels,
            "template": template,
        }),
        "DaemonSet" => json!({ "selector": { "matchLabels": labels }, "template": template }),
        _ => json!({ "replicas": 0, "selector": { "matchLabels": labels }, "template": template }),
    } })
}

/// A valid claim with `more` in its spec.
pub fn claim(mut more: Value) -> Value {
    more["accessModes"] = json!(["ReadWriteOnce"]);
    more["resources"] = json!({ "requests": { "storage": "1Gi" } });
    json!({ "spec": more })
}

pub fn backend() -> Value {
    json!({ "service": { "name": "app", "port": { "number": 80 } } })
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn define_routes(kube: &Kube) {
    for kind in CUSTOM_KINDS {
        kube.define(kind, "Namespaced");
    }
}

/// The evaluator's verdict on `object`, by the rules in the annotations of `namespace`.
fn predict(
    namespace: &Value,
    object: &Value,
    old: Option<&Value>,
    defaults: &ClusterDefaults,
) -> Vec<Violation> {
    let rules = Rules::of_namespace(&Object::new(Kind::NAMESPACE.named("any"), namespace)).unwrap();
    rules.map(|rules| evaluate(&rules, object, old, defaults).unwrap()).unwrap_or_default()
}

/// Whether the API server's `reply` is what the evaluator `predicted`, to the letter.
fn agrees(reply: &Reply, predicted: &[Violation]) -> bool {
    // Each policy reports only its first violation, and the API server reports only one policy.
    let is_first_of_its_policy = |violation: &&Violation| {
        predicted.iter().find(|it| it.rule.policy() == violation.rule.policy()) == Some(violation)
    };
    let is_reported = |violation: &Violation| {
        reply.message().ends_with(&format!("denied request: {}", violation.message))
    };
    if predicted.is_empty() {
        reply.is_ok()
    } else {
        predicted.iter().filter(is_first_of_its_policy).any(is_reported)
    }
}
