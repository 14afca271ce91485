//! Budgets of scope `pool`, with Kubernetes' own controllers making the pods.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use acceptance::{Root, Scene, eventually, on_one_cli};
use serde_json::{Value, json};
use xtask::proxy::{Proxy, Treatment};

use crate::fixtures::{hard, pod, tenant};
use crate::platform::watcher::{Watcher, deploy, through_proxy};

const BUDGET: u64 = 40;

/// A tenant with the namespaces `TEAM-n0` and up, which pool [`BUDGET`] pods and 8 cores.
fn pooled(namespaces: u64) -> String {
    tenant(&format!("with_tenant_prefix = [for n in range({namespaces}) : \"n${{n}}\"]"), "")
        .replace("pods = 50 }", &format!("pods = {BUDGET} }}\n  scope = \"pool\""))
}

fn shares(scene: &Scene) -> Vec<String> {
    let quotas = scene.kube.list("ResourceQuota", "tenancy.tf/tenant=TEAM");
    quotas.iter().map(|it| it["spec"]["hard"]["pods"].as_str().unwrap().to_owned()).collect()
}

fn workload(replicas: u64) -> Value {
    let mut template = pod("nginx");
    template["metadata"] = json!({ "labels": { "app": "TEAM" } });
    let selector = json!({ "matchLabels": { "app": "TEAM" } });
    json!({ "spec": { "replicas": replicas, "selector": selector, "template": template } })
}

fn pods(scene: &Scene) -> u64 {
    scene.kube.list("Pod", "app=TEAM").len() as u64
}

fn an_apply_splits_it_and_leaves_any_shares_that_fit(scene: &Scene) {
    let root = scene.applied(&pooled(2));
    assert_eq!(shares(scene), ["20", "20"]);
    let set = |namespace: &str, pods: u64| {
        let patch = json!({ "spec": { "hard": { "pods": pods.to_string() } } });
        scene.kube.patch(&format!("ResourceQuota/TEAM-{namespace}/tenancy"), patch);
    };
    set("n1", 5);
    set("n0", 35);
    root.edit("owner@", "someone@").apply();
    assert_eq!(shares(scene), ["35", "5"]);

    set("n1", 6);
    root.plan().shows_drift("ResourceQuota/TEAM-n0/tenancy", "spec.hard.pods: 35, want 20");
    root.edit("range(2)", "range(4)").apply();
    assert_eq!(shares(scene), ["10"; 4]);
}

/// Use alone draws shares after it. A pod that is larger than its share needs a refusal to do that.
fn shares_follow_use_and_refusals(scene: &Scene, root: &Root<'_>) {
    for number in 0..BUDGET * 9 / 10 {
        let id = format!("Pod/TEAM-n0/bare-{number}");
        eventually("a bare pod had room", || scene.kube.post(&id, "", pod("nginx")).is_ok());
    }
    scene.kube.send("DELETE", "Pod/TEAM-n0/", "", &Value::Null);

    let mut template = workload(1)["spec"]["template"].take();
    template["spec"]["restartPolicy"] = "Never".into();
    template["spec"]["containers"][0]["resources"] = json!({ "requests": { "cpu": "7" } });
    scene.kube.create("Job/TEAM-n1/large", json!({ "spec": { "template": template } }));
    eventually("the Job's large pod had room", || pods(scene) == 1);
    assert_ne!(hard(scene, "TEAM-n1")["requests.cpu"], "2");

    // The pod is admitted, and only its claim is refused.
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": { "requests": { "storage": "60Gi" } },
    });
    let mut scratch = pod("nginx");
    scratch["spec"]["volumes"] =
        json!([{ "name": "tmp", "ephemeral": { "volumeClaimTemplate": { "spec": claim } } }]);
    eventually("the pod had room", || {
        scene.kube.post("Pod/TEAM-n3/scratch", "", scratch.clone()).is_ok()
    });
    eventually("its volume had room", || {
        scene.kube.find("PersistentVolumeClaim/TEAM-n3/scratch-tmp").is_some()
    });
    root.plans_nothing();

    scene
        .kube
        .patch("ResourceQuota/TEAM-n2/tenancy", json!({ "spec": { "hard": { "pods": "999" } } }));
    eventually("the edit was undone", || hard(scene, "TEAM-n2")["pods"] != "999");
}

/// The most pods that the quotas would admit, and the most that there were, until `is_over`.
fn most_in_the_pool(scene: &Scene, is_over: &AtomicBool) -> [u64; 2] {
    let mut most = [0; 2];
    while !is_over.load(Ordering::Relaxed) {
        let admitted = |quota: &Value| {
            let count = |part: &str| {
                quota["status"][part]["pods"].as_str().map_or(0, |it| it.parse().unwrap())
            };
            u64::max(count("hard"), count("used"))
        };
        let quotas = scene.kube.list("ResourceQuota", "tenancy.tf/tenant=TEAM");
        most = [most[0].max(quotas.iter().map(admitted).sum()), most[1].max(pods(scene))];
        thread::sleep(Duration::from_millis(100));
    }
    most
}

/// Runs reconcile until `is_done`, or until it has made `writes` writes. Returns whether that killed
/// it.
fn run_for(
    scene: &Scene,
    root: &Root<'_>,
    proxy: &Proxy,
    writes: u64,
    is_done: impl Fn() -> bool,
) -> bool {
    let made = Arc::new(AtomicU64::new(0));
    let counter = made.clone();
    proxy.treat(move |request| {
        let number = counter.fetch_add(request.is_write().into(), Ordering::Relaxed) + 1;
        match number.cmp(&writes) {
            std::cmp::Ordering::Greater => Treatment::Reset,
            std::cmp::Ordering::Equal if request.is_write() => Treatment::LoseReply,
            _ => Treatment::Pass,
        }
    });
    let is_dead = || made.load(Ordering::Relaxed) >= writes;
    let watcher = Watcher::start(scene, root);
    eventually("every pod that fits had started", || is_dead() || is_done());
    drop(watcher);
    // Its locks would expire after 15 s.
    scene.kube.send("DELETE", "Lease/tenancy-system/", "", &Value::Null);
    is_dead()
}

/// In each round all 20 namespaces scale at once, to more than the budget together, and reconcile
/// is killed at a later one of its writes. `cargo xtask sweep` goes through all of them.
fn a_sweep_of_kills_never_exceeds_the_budget_and_leaves_no_room_unused(scene: &Scene) {
    let root = scene.applied(&pooled(20));
    for number in 0..20 {
        scene.kube.create(&format!("ReplicaSet/TEAM-n{number}/web"), workload(0));
    }
    deploy(scene, &root);
    let proxy = through_proxy(scene, &root);
    let is_over = AtomicBool::new(false);
    let wants_all = std::env::var("TENANCY_TEST_FAULTS").is_ok_and(|value| value == "all");
    let kills: Vec<u64> = if wants_all { (1..=48).collect() } else { vec![8, 18] };
    let most = thread::scope(|scope| {
        let most = scope.spawn(|| most_in_the_pool(scene, &is_over));
        let rounds = scope.spawn(|| {
            for (round, writes) in (0..).zip(kills) {
                let wanted = |number: u64| {
                    if (number + round).is_multiple_of(2) { 2 + number % 7 } else { 0 }
                };
                for number in 0..20 {
                    let patch = json!({ "spec": { "replicas": wanted(number) } });
                    scene.kube.patch(&format!("ReplicaSet/TEAM-n{number}/web"), patch);
                }
                let is_full = || {
                    let all = scene.kube.list("Pod", "app=TEAM");
                    let count = |number| {
                        all.iter()
                            .filter(|it| it["metadata"]["namespace"] == format!("TEAM-n{number}"))
                            .count() as u64
                    };
                    all.len() as u64 >= BUDGET
                        && (0..20).all(|number| count(number) <= wanted(number))
                };
                let was_killed = run_for(scene, &root, &proxy, writes, is_full);
                eprintln!(
                    "round {round}: {}",
                    if was_killed { "killed" } else { "done before that write" }
                );
                assert!(was_killed || writes > 18, "the round took less than {writes} writes");
                run_for(scene, &root, &proxy, u64::MAX, is_full);
            }
        });
        let outcome = rounds.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
        most.join().unwrap()
    });
    assert!(most.iter().all(|most| *most <= BUDGET), "{most:?} were admitted and running");
    root.plans_nothing();
}

fn it_follows_use_and_survives_a_sweep_of_kills(scene: &Scene) {
    let root =
        scene.applied(&pooled(4).replace("pods =", "\"requests.storage\" = \"100Gi\", pods ="));
    deploy(scene, &root);
    let watcher = Watcher::start(scene, &root);
    shares_follow_use_and_refusals(scene, &root);
    drop(watcher);
    scene.kube.send("DELETE", "Lease/tenancy-system/", "", &Value::Null);
    a_sweep_of_kills_never_exceeds_the_budget_and_leaves_no_room_unused(&scene.neighbour());
}

on_one_cli!(
    an_apply_splits_it_and_leaves_any_shares_that_fit;
    alone: it_follows_use_and_survives_a_sweep_of_kills
);
