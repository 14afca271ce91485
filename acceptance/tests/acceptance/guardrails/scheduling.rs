//! `scheduling`, on clusters that can fill in a pod's node selector and on those that cannot.

use acceptance::{Kube, Program, Scene, User, eventually, on_one_cli};
use serde_json::{Value, json};
use xtask::control_plane::ControlPlane;

use super::defaults::tolerating;
use super::fixture::Fixture;
use super::workload;
use crate::fixtures::{DEV, owner, pod, tenant};

const POOL: &str = r#"scheduling {
    node_selector = { "example.org/pool" = ["payments", "general"] }
    tolerations   = ["payments-only"]
  }"#;
const LINES: &str = r#"add to the pod's spec: nodeSelector: {"example.org/pool": "payments"} and tolerations: [{key: "payments-only", operator: Exists}]"#;

/// A workload of `kind` that selects `pool`, with `more` in the spec of its pods.
fn in_pool(kind: &str, pool: &str, mut more: Value) -> Value {
    more["nodeSelector"] = json!({ "example.org/pool": pool });
    workload(kind, more)
}

fn no_way_leads_out_of_the_pool(scene: &Scene) {
    let root = scene.applied(&tenant(DEV, ""));
    scene.kube.create("Deployment/TEAM-dev/old", workload("Deployment", json!({})));
    root.write(&tenant(DEV, POOL));
    root.plan().warns(&["would strand workloads", "Deployment/TEAM-dev/old", LINES]);
    root.apply();
    let fixture = Fixture::of(scene, root);
    let scaled = json!({ "spec": { "replicas": 2 } });
    assert_eq!(fixture.verdict("Deployment/TEAM-dev/old", &scaled, true), None);

    for kind in ["Pod", "Deployment"] {
        fixture.denies(kind, &workload(kind, json!({})), LINES);
        fixture.admits(kind, &in_pool(kind, "general", tolerating("payments-only")));
    }
    let denies = |more, reason| fixture.denies("Pod", &in_pool("Pod", "general", more), reason);
    fixture.denies("Pod", &in_pool("Pod", "search", json!({})), r#""example.org/pool=search""#);
    denies(json!({ "nodeName": "n1" }), r#"the nodeName "n1""#);
    denies(tolerating("search-only"), r#"the toleration "search-only""#);
    denies(tolerating(""), "which tolerates every taint");
    let on_cordoned_nodes = tolerating("node.kubernetes.io/unschedulable");
    fixture.admits("DaemonSet", &in_pool("DaemonSet", "general", on_cordoned_nodes.clone()));
    denies(on_cordoned_nodes, "the toleration");

    let repelling = |mut term: Value| {
        term["topologyKey"] = "kubernetes.io/hostname".into();
        let terms = json!({ "requiredDuringSchedulingIgnoredDuringExecution": [term] });
        json!({ "affinity": { "podAntiAffinity": terms } })
    };
    denies(repelling(json!({ "namespaceSelector": {} })), r#"against the namespace "*""#);
    denies(repelling(json!({ "namespaces": ["search"] })), "{tenancy.tf/tenant: TEAM}");
    let own = json!({
        "namespaces": ["TEAM-dev"],
        "namespaceSelector": { "matchLabels": { "tenancy.tf/tenant": "TEAM" } },
    });
    fixture.admits("Pod", &in_pool("Pod", "general", repelling(own)));
}

fn add_node(kube: &Kube, pool: &str, is_tainted: bool) {
    let taint = json!({ "key": format!("{pool}-only"), "effect": "NoSchedule" });
    let room = json!({ "pods": "50", "cpu": "8", "memory": "8Gi" });
    let node = json!({
        "metadata": { "labels": { "example.org/pool": pool } },
        "spec": { "taints": Vec::from_iter(is_tainted.then_some(taint)) },
        "status": { "capacity": room, "conditions": [{ "type": "Ready", "status": "True" }] },
    });
    kube.create(&format!("Node/{pool}"), node);
}

#[track_caller]
fn assert_placed(kube: &Kube, app: &str, nodes: &[&str]) {
    eventually(&format!("the pods of {app} were on {nodes:?}"), || {
        let pods = kube.list("Pod", &format!("app={app}"));
        pods.iter().map(|pod| &pod["spec"]["nodeName"]).eq(nodes)
    });
}

/// `object` with the label `app=<app>` in place of `app=x`.
fn of_app(app: &str, object: &Value) -> Value {
    object.to_string().replace(r#""app":"x""#, &format!(r#""app":"{app}""#)).parse().unwrap()
}

#[test]
fn the_scheduler_keeps_a_tenant_in_its_pool_and_others_out() {
    let scene = &Scene::with_mutating_policies(Program::Tofu);
    let fills_in = ControlPlane::flags_for_mutating_policies().is_some();
    let kube = &scene.kube;
    let mut fixture = Fixture::of(scene, scene.applied_by_admin(&tenant(DEV, POOL)));
    fixture.defaults.fills_node_selector = fills_in;
    let mut web = in_pool("Deployment", "payments", tolerating("payments-only"));
    if fills_in {
        eventually("pods got their selector", || kube.dry_run("Pod/TEAM-dev/x", &pod("a")).is_ok());
        web = workload("Deployment", json!({}));
        fixture.admits("Pod", &workload("Pod", json!({ "nodeSelector": { "disk": "ssd" } })));
        fixture.admits("Deployment", &web);
        fixture.denies("DaemonSet", &workload("DaemonSet", json!({})), LINES);
        fixture.denies("Pod", &in_pool("Pod", "search", json!({})), "the node selector");
    }

    let _scheduler = scene.plane().start_scheduler().unwrap();
    for pool in ["payments", "search", "general", "unlisted"] {
        add_node(kube, pool, ["payments", "search"].contains(&pool));
    }
    web["spec"]["replicas"] = 3.into();
    let owner = owner(scene);
    owner.create("Deployment/TEAM-dev/web", of_app("web", &web));
    let agent = in_pool("DaemonSet", "general", json!({}));
    owner.create("DaemonSet/TEAM-dev/agent", of_app("agent", &agent));
    let mut bare = in_pool("Pod", "general", json!({}));
    bare["metadata"] = json!({ "labels": { "app": "bare" } });
    owner.create("Pod/TEAM-dev/bare", bare);
    kube.create("Pod/default/outsider", in_pool("Pod", "payments", json!({})));
    assert_placed(kube, "web", &["payments"; 3]);
    assert_placed(kube, "agent", &["general"]);
    assert_placed(kube, "bare", &["general"]);
    eventually("the taint kept the outsider out", || {
        kube.get("Pod/default/outsider")["status"]["conditions"][0]["reason"] == "Unschedulable"
    });
    let template = kube.get("Deployment/TEAM-dev/web")["spec"]["template"].take();
    assert_eq!(template["spec"]["nodeSelector"].is_null(), fills_in);
    scene.tenancy(&fixture.root, User::Planner, "check --cluster --live").exits(0);

    if fills_in {
        kube.delete("MutatingAdmissionPolicyBinding/tenancy-node-selector");
        (fixture.root.plan())
            .shows_drift("MutatingAdmissionPolicyBinding/tenancy-node-selector", "missing");
        fixture.change(&format!("enforcement = \"warn\"\n{POOL}"));
        let tried = kube.dry_run("Pod/TEAM-dev/x", &pod("a"));
        assert_eq!(tried.body["spec"]["nodeSelector"], Value::Null);
        assert!(tried.warnings.concat().contains("absence of the node selector"));
    }
}

on_one_cli!(no_way_leads_out_of_the_pool);
