//! Each of `examples/policies` admits and refuses, and `tenancy check` says the same.

use std::collections::BTreeSet;

use acceptance::{Kube, Scene, User};
use serde_json::{Value, json};

use crate::fixtures::{DEV_AND_PROD, tenant};
use crate::guardrails::{backend, workload};

/// A kind, an object, and the policy that refuses it, if any does.
type Case = (&'static str, Value, Option<&'static str>);

/// A workload that meets every policy until `change` has changed its pod.
fn changed(kind: &str, change: impl Fn(&mut Value)) -> Value {
    let image = format!("ghcr.io/app@sha256:{}", "0".repeat(64));
    let container = json!({ "name": "app", "image": image, "imagePullPolicy": "Always" });
    let mut object = workload(kind, json!({ "containers": [container] }));
    let pod = if kind == "Pod" { &mut object } else { &mut object["spec"]["template"] };
    pod["metadata"]["labels"]["app.kubernetes.io/name"] = "web".into();
    change(pod);
    object
}

fn pods(kind: &'static str) -> [Case; 5] {
    let first = |field: &'static str, value: Value| {
        changed(kind, |pod| pod["spec"]["containers"][0][field] = value.clone())
    };
    let unnamed = changed(kind, |pod| pod["metadata"]["labels"] = json!({ "app": "x" }));
    [
        (kind, changed(kind, |_| {}), None),
        (kind, first("imagePullPolicy", Value::Null), Some("pull-always")),
        (kind, first("image", "ghcr.io/app:1".into()), Some("image-digests")),
        (kind, unnamed, Some("required-labels")),
        (
            kind,
            changed(kind, |pod| pod["spec"]["schedulerName"] = "own".into()),
            Some("schedulers"),
        ),
    ]
}

fn hosts() -> [Case; 4] {
    let service = |hosts: &str| {
        json!({
            "metadata": { "annotations": { "external-dns.alpha.kubernetes.io/hostname": hosts } },
            "spec": { "ports": [{ "port": 80 }] },
        })
    };
    let plain = json!({ "spec": { "defaultBackend": backend() } });
    let mut aliased = plain.clone();
    aliased["metadata"]["annotations"]["nginx.ingress.kubernetes.io/server-alias"] = "a.org".into();
    [
        ("Service", service("a.TEAM.example.org, b.TEAM.example.org"), None),
        ("Service", service("a.TEAM.example.org,a.other.example.org"), Some("host-annotations")),
        ("Ingress", plain, None),
        ("Ingress", aliased, Some("host-annotations")),
    ]
}

fn grants() -> [Case; 2] {
    let grant = |namespace| json!({ "spec": { "from": [{ "namespace": namespace }] } });
    [
        ("ReferenceGrant", grant("TEAM-prod"), None),
        ("ReferenceGrant", grant("TEAM-of-another"), Some("reference-grants")),
    ]
}

fn devices() -> [Case; 3] {
    let claim = |request: Value| json!({ "spec": { "devices": { "requests": [request] } } });
    let exactly = |class| claim(json!({ "name": "a", "exactly": { "deviceClassName": class } }));
    let choice = json!({ "name": "b", "deviceClassName": "fpga.example.org" });
    let any = claim(json!({ "name": "a", "firstAvailable": [choice] }));
    [
        ("ResourceClaim", exactly("gpu.example.org"), None),
        ("ResourceClaim", exactly("fpga.example.org"), Some("device-classes")),
        ("ResourceClaimTemplate", json!({ "spec": any }), Some("device-classes")),
    ]
}

pub fn run(scene: &Scene) {
    scene.kube.define("ReferenceGrant", "Namespaced");
    let root = scene.root();
    root.example("policies", &[]).env("TF_VAR_has_gateway_api", "true");
    root.file("tenant.tf", &tenant(DEV_AND_PROD, ""));
    root.apply();

    let mut cases =
        [&pods("Pod")[..], &pods("Deployment"), &hosts(), &grants(), &devices()].concat();
    let tried: BTreeSet<_> = cases.iter().filter_map(|(_, _, policy)| *policy).collect();
    assert!(scene.kube.names("Policy", "").iter().eq(tried), "an example has no case");
    // Kubernetes has devices from 1.34.
    cases.retain(|(kind, ..)| scene.kube.send("GET", kind, "", &Value::Null).is_ok());

    let mut manifests = Vec::new();
    let mut refusals = Vec::new();
    for (number, (kind, body, policy)) in cases.into_iter().enumerate() {
        let id = format!("{kind}/TEAM-dev/case-{number}");
        let reply = scene.kube.dry_run(&id, &body);
        assert_eq!(reply.is_ok(), policy.is_none(), "{id}: {}", reply.message());
        if let Some(policy) = policy {
            let (lead, message) = reply.message().split_once("denied request: ").unwrap();
            assert!(lead.contains(&format!("'tenancy-policy-{policy}'")), "{id}: {lead}");
            refusals.push(json!([id, format!("policy/{policy}"), message]));
        }
        manifests.push(Kube::object(&id, body).to_string());
    }

    root.file("cases.yaml", &manifests.join("\n---\n"));
    let checked = scene.tenancy(&root, User::Planner, "check --cluster -o json cases.yaml");
    let report: Value = checked.exits(1).stdout.parse().unwrap();
    let summary = |it: &Value| json!([it["object"], it["rule"], it["message"]]);
    let predicted: Vec<_> = report["violations"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!((predicted, &report["unjudged_rules"]), (refusals, &json!([])));
    root.destroy();
}
