//! The pod that a workload will make, as the API server's validating admission will see it.

use serde_json::{Map, Value, json};

use super::PodTemplate;
use crate::guardrail::blocks::scheduling::{ANY_TAINT, DEFAULT_RULE, TOLERATION_RULE};
use crate::guardrail::{ClusterDefaults, Rule, Rules};
use crate::object::{Kind, elements, entries};

/// Stand-ins for what a controller makes up.
const HASH: &str = "5d8f7c9b6d";
const SUFFIX: &str = "x7k2p";
const UID: &str = "00000000-0000-4000-8000-000000000000";

/// The taints of `node.kubernetes.io/` that the pods of a DaemonSet tolerate, with their effects.
const OF_DAEMONS: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];

/// The next pod of `workload`, or the pod that it is, in a namespace with these `rules`.
pub fn next_pod(
    workload: &Value,
    rules: Option<&Rules>,
    defaults: &ClusterDefaults,
) -> Option<Value> {
    let PodTemplate { body, kind } = PodTemplate::in_workload(workload)?;
    let mut pod: Value =
        ["metadata", "spec"].map(|it| (it, object(&body[it]))).into_iter().collect();
    pod["apiVersion"] = Kind::POD.api_version.into();
    pod["kind"] = Kind::POD.name.into();
    if kind.kind != Kind::POD {
        add_what_the_controller_does(&mut pod, &kind.kind, workload);
    }
    add_what_classes_give(&mut pod["spec"], defaults);
    if let Some(rules) = rules.filter(|it| defaults.fills_node_selector && it.fills_node_selector())
    {
        add_default_node_selector(&mut pod["spec"], rules);
    }
    Some(pod)
}

fn add_what_the_controller_does(pod: &mut Value, kind: &Kind, workload: &Value) {
    let name = workload["metadata"]["name"].as_str().unwrap_or_default();
    let (owner_kind, owner) = match &*kind.name {
        "Deployment" => (&Kind::REPLICA_SET, format!("{name}-{HASH}")),
        "CronJob" => (&Kind::JOB, format!("{name}-29000000")),
        _ => (kind, name.to_owned()),
    };
    let own_name = format!("{owner}-{}", if *kind == Kind::STATEFUL_SET { "0" } else { SUFFIX });
    let labels: Vec<(&str, &str)> = match &*kind.name {
        "Deployment" => vec![("pod-template-hash", HASH)],
        "StatefulSet" => vec![
            ("controller-revision-hash", HASH),
            ("statefulset.kubernetes.io/pod-name", &own_name),
            ("apps.kubernetes.io/pod-index", "0"),
        ],
        "DaemonSet" => vec![("controller-revision-hash", HASH), ("pod-template-generation", "1")],
        "Job" | "CronJob" => vec![
            ("batch.kubernetes.io/job-name", &owner),
            ("batch.kubernetes.io/controller-uid", UID),
            ("job-name", &owner),
            ("controller-uid", UID),
        ],
        _ => Vec::new(),
    };
    let mut all_labels = object(&pod["metadata"]["labels"]);
    for (key, value) in labels {
        all_labels.entry(key).or_insert_with(|| value.into());
    }
    let reference = json!({
        "apiVersion": owner_kind.api_version,
        "kind": owner_kind.name,
        "name": owner,
        "uid": UID,
        "controller": true,
        "blockOwnerDeletion": true,
    });
    pod["metadata"] = json!({
        "name": own_name,
        "generateName": format!("{owner}-"),
        "namespace": workload["metadata"]["namespace"],
        "labels": Some(all_labels).filter(|it| !it.is_empty()),
        "annotations": pod["metadata"]["annotations"],
        "ownerReferences": [reference],
    });

    let spec = &mut pod["spec"];
    if *kind == Kind::STATEFUL_SET {
        spec["hostname"] = own_name.as_str().into();
        spec["subdomain"] = workload["spec"]["serviceName"].clone();
        for claim in elements(&workload["spec"]["volumeClaimTemplates"]) {
            let volume = claim["metadata"]["name"].as_str().unwrap_or_default();
            let source = json!({ "claimName": format!("{volume}-{own_name}") });
            add_unless(
                spec,
                "volumes",
                "name",
                json!({ "name": volume, "persistentVolumeClaim": source }),
            );
        }
    } else if *kind == Kind::DAEMON_SET {
        for (taint, effect) in OF_DAEMONS {
            let key = format!("node.kubernetes.io/{taint}");
            let toleration = json!({ "key": key, "operator": "Exists", "effect": effect });
            add_unless(spec, "tolerations", "key", toleration);
        }
    }
}

fn add_what_classes_give(spec: &mut Value, defaults: &ClusterDefaults) {
    let named = |field: &str| spec[field].as_str().filter(|it| !it.is_empty()).map(String::from);
    let priority = named("priorityClassName").or_else(|| defaults.priority_class.clone());
    let runtime = named("runtimeClassName").and_then(|it| defaults.runtime_classes.get(&it));
    if let Some(name) = priority {
        if let Some(class) = defaults.priority_classes.get(&name) {
            spec["priority"] = class["value"].clone();
            spec["preemptionPolicy"] = class["preemptionPolicy"].clone();
        }
        spec["priorityClassName"] = name.into();
    }
    let Some(class) = runtime else { return };
    spec["overhead"] = class["overhead"]["podFixed"].clone();
    for (key, value) in entries(&class["scheduling"]["nodeSelector"]) {
        select_node(spec, key, value.clone());
    }
    for toleration in elements(&class["scheduling"]["tolerations"]) {
        add_unless(spec, "tolerations", "key", toleration.clone());
    }
}

/// Does what the install's MutatingAdmissionPolicy does.
fn add_default_node_selector(spec: &mut Value, rules: &Rules) {
    let list = |rule: &Rule| {
        let setting = rules.iter().find(|(set, _)| set.id == rule.id);
        setting.into_iter().flat_map(|(_, setting)| &setting.list)
    };
    let mut is_changed = false;
    for (key, value) in list(&DEFAULT_RULE).filter_map(|entry| entry.split_once('=')) {
        is_changed |= select_node(spec, key, value.into());
    }
    if is_changed {
        for key in list(&TOLERATION_RULE).filter(|key| !["", ANY_TAINT].contains(&key.as_str())) {
            add_unless(spec, "tolerations", "key", json!({ "key": key, "operator": "Exists" }));
        }
    }
}

/// Adds the label `key` to the node selector. Returns false if that has it already.
fn select_node(spec: &mut Value, key: &str, value: Value) -> bool {
    let mut selector = object(&spec["nodeSelector"]);
    let is_new = !selector.contains_key(key);
    selector.entry(key).or_insert(value);
    spec["nodeSelector"] = selector.into();
    is_new
}

/// Adds `element` to the `list` of `spec`, unless that has one with the same `key`.
fn add_unless(spec: &mut Value, list: &str, key: &str, element: Value) {
    let mut all = elements(&spec[list]).to_vec();
    if all.iter().all(|it| it[key] != element[key]) {
        all.push(element);
    }
    spec[list] = all.into();
}

/// The entries of `value`, which a manifest may have as anything else.
fn object(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}
