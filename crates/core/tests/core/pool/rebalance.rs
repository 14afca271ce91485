//! Where `tenancy reconcile` moves shares, and that no order of events lets them exceed the budget.

use proptest::prelude::*;
use serde_json::{Value, json};
use tenancy_core::diff::rebalance::{describe, moves, retries};
use tenancy_core::object::{Kind, Object};
use tenancy_core::pool::{Demand, LiveQuotas, Pool, Waiting};

use super::{pooled, running, shares};
use crate::simulation::{Cluster, Config, all};

fn refusal(requested: &str, used: &str) -> String {
    format!(
        "pods \"web-1\" is forbidden: exceeded quota: tenancy, requested: {requested}, used: \
         {used}, limited: {used}"
    )
}

/// A ReplicaSet in `team-<name>` that lacks `missing` pods of `cpu` each.
fn replica_set(name: &str, missing: u32, cpu: u32) -> Object {
    let container = json!({ "resources": { "requests": { "cpu": cpu.to_string() } } });
    let template = json!({ "spec": { "containers": [container] } });
    let failure = json!({
        "type": "ReplicaFailure",
        "status": "True",
        "message": refusal("pods=1", "pods=0"),
    });
    Object::new(
        Kind::REPLICA_SET.within(&format!("team-{name}"), "web"),
        json!({
            "spec": { "replicas": missing + 2, "template": template },
            "status": { "replicas": 2, "conditions": [failure] },
        }),
    )
}

/// A Job in `team-a` with these fields of its spec and its status.
fn job(mut spec: Value, status: &Value) -> Object {
    spec["template"] = json!({ "spec": { "containers": [{}] } });
    let body = json!({ "metadata": { "uid": "job" }, "spec": spec, "status": status });
    Object::new(Kind::JOB.within("team-a", "report"), body)
}

/// The Event `name` in `team-a`, about the object with the UID `job`.
fn event(name: &str, message: &str, time: &str) -> Object {
    Object::new(
        Kind::EVENT.within("team-a", name),
        json!({ "message": message, "lastTimestamp": time, "involvedObject": { "uid": "job" } }),
    )
}

const RECENTLY: &str = "2026-12-31T23:59:00Z";

fn demands(objects: &[Object]) -> Vec<Demand> {
    let mut waiting = Waiting::default();
    for object in objects {
        waiting.note(object);
    }
    waiting.demands(pooled().now, |_| true)
}

fn pool(cluster: &Cluster, config: &Config) -> Pool {
    Pool::all(&config.resolved(), &cluster.status.namespaces).remove(0)
}

/// Moves the shares as reconcile would, and says whether it had to.
fn rebalance(cluster: &mut Cluster, config: &Config, waiting: &[Object]) -> bool {
    let pool = pool(cluster, config);
    let live = LiveQuotas::among(cluster.objects.values());
    let changes = moves(&[pool], &live, &demands(waiting));
    changes.changes().for_each(|change| cluster.perform(&change.action));
    !changes.steps.is_empty()
}

/// The shares of pods after a move, which must be stable and no drift.
#[track_caller]
fn moved(state: [(u32, u32); 3], waiting: &[Object]) -> String {
    let mut cluster = running(state);
    rebalance(&mut cluster, &pooled(), waiting);
    assert!(!rebalance(&mut cluster, &pooled(), waiting), "{} moves again", shares(&cluster));
    assert_eq!(all(&cluster.plan(&pooled())), [""; 0]);
    shares(&cluster)
}

#[test]
fn shares_stay_while_all_have_room_and_follow_a_namespace_that_fills_up() {
    assert_eq!(moved([(10, 2), (10, 1), (10, 0)], &[]), "10 10 10");
    assert_eq!(moved([(10, 10), (10, 0), (10, 0)], &[]), "24 3 3");
    assert_eq!(moved([(24, 0), (3, 0), (3, 0)], &[]), "10 10 10");
}

#[test]
fn what_waits_is_served_in_one_move_up_to_the_whole_budget() {
    let full = [(10, 10), (10, 0), (10, 0)];
    assert_eq!(moved(full, &[replica_set("a", 17, 1)]), "29 1 0");
    assert_eq!(moved(full, &[replica_set("a", 999, 1)]), "30 0 0");
}

#[test]
fn the_namespace_that_uses_least_is_served_first() {
    let waiting = ["a", "b", "c"].map(|name| replica_set(name, 99, 1));
    assert_eq!(moved([(20, 20), (5, 2), (5, 0)], &waiting), "20 5 5");
    assert_eq!(moved([(26, 14), (2, 2), (2, 2)], &waiting), "14 8 8");
}

#[test]
fn a_large_pod_gets_all_that_it_needs_though_others_wait_too() {
    let config = pooled().set("quota.hard", json!({ "requests.cpu": 9 }));
    let mut cluster = Cluster::with(&config);
    cluster.run_quota_controller();
    let waiting = ["a", "b", "c"].map(|name| replica_set(name, 1, 6));
    assert!(rebalance(&mut cluster, &config, &waiting));
    let cpu = |name| {
        let quota = cluster.get(&format!("ResourceQuota/team-{name}/tenancy"));
        quota.body()["spec"]["hard"]["requests.cpu"].clone()
    };
    assert_eq!(["a", "b", "c"].map(cpu), ["7", "1", "1"]);
}

#[test]
fn a_job_gets_room_for_what_it_lacks_however_many_events_it_has_left() {
    let with = |spec: Value, status: Value| {
        let events =
            (0..10).map(|it| event(&it.to_string(), &refusal("pods=1", "pods=1"), RECENTLY));
        let waiting: Vec<_> = events.chain([job(spec, &status)]).collect();
        moved([(10, 1), (10, 0), (10, 0)], &waiting)
    };
    assert_eq!(with(json!({ "parallelism": 21 }), json!({ "active": 1 })), "25 3 2");
    let nearly_done = json!({ "active": 1, "succeeded": 19 });
    let failed = json!({ "conditions": [{ "type": "Failed", "status": "True" }] });
    for (spec, status) in [
        (json!({ "parallelism": 21, "completions": 21 }), nearly_done.clone()),
        (json!({ "parallelism": 21 }), nearly_done),
        (json!({ "parallelism": 21 }), failed),
        (json!({ "parallelism": 21, "suspend": true }), json!({})),
    ] {
        assert_eq!(with(spec, status), "10 10 10");
    }
}

#[test]
fn an_event_counts_only_while_it_is_recent_and_is_about_this_quota_and_a_live_workload() {
    let large = job(json!({ "parallelism": 20 }), &json!({}));
    let with = |workload: &Object, message: &str, time| {
        moved([(10, 1), (10, 0), (10, 0)], &[workload.clone(), event("1", message, time)])
    };
    let message = refusal("pods=1", "pods=1");
    assert_eq!(with(&large, &message, RECENTLY), "25 3 2");
    assert_eq!(with(&large, &message, "2026-12-31T23:00:00Z"), "10 10 10");
    assert_eq!(with(&large, &message.replace("tenancy", "other"), RECENTLY), "10 10 10");
    assert_eq!(with(&large, &refusal("pods=many", "pods=1"), RECENTLY), "10 10 10");
    let mut made_again = large.clone();
    made_again.set(&["metadata", "uid"], "another");
    assert_eq!(with(&made_again, &message, RECENTLY), "10 10 10");
}

#[test]
fn a_pod_that_waits_for_devices_or_a_volume_gets_room_until_its_namespace_uses_more() {
    let devices = "gpu.example.com.deviceclass.resource.k8s.io/devices";
    for (resource, spec) in [
        (devices, json!({ "resourceClaims": [{ "resourceClaimTemplateName": "six" }] })),
        ("requests.storage", json!({ "volumes": [{ "ephemeral": {} }] })),
    ] {
        let config = pooled().set("quota.hard", json!({ resource: 9 }));
        let mut cluster = Cluster::with(&config);
        cluster.run_quota_controller();
        let body = json!({ "metadata": { "uid": "job" }, "spec": spec });
        let message = refusal(&format!("{resource}=6"), &format!("{resource}=0"));
        let waiting = [
            Object::new(Kind::POD.within("team-a", "train"), body),
            event("1", &message, RECENTLY),
        ];
        assert!(rebalance(&mut cluster, &config, &waiting));
        let quota = "ResourceQuota/team-a/tenancy";
        assert_eq!(cluster.get(quota)["spec"]["hard"][resource], "7");
        cluster.edit(quota, &["status", "used", resource], "6");
        cluster.run_quota_controller();
        rebalance(&mut cluster, &config, &waiting);
        assert_ne!(cluster.get(quota)["spec"]["hard"][resource], "9");
    }
}

#[test]
fn a_namespace_that_sleeps_takes_nothing_and_is_served_first_once_it_wakes() {
    let mut cluster = running([(10, 0), (10, 10), (10, 0)]);
    cluster.create("ResourceQuota/team-a/tenancy-sleep", json!({}));
    rebalance(&mut cluster, &pooled(), &[replica_set("a", 99, 1), replica_set("b", 20, 1)]);
    assert_eq!(shares(&cluster), "0 30 0");

    // A ReplicaSet goes on showing the refusal that it has met in the night.
    let woken = replica_set("a", 99, 1).body().to_string().replace("tenancy,", "tenancy-sleep,");
    let woken = Object::from_json(replica_set("a", 0, 0).id, woken.parse().unwrap());
    assert_eq!(moved([(0, 0), (30, 18), (0, 0)], &[woken, replica_set("c", 99, 1)]), "10 18 2");
}

#[test]
fn amounts_never_move_and_a_weight_of_zero_gets_nothing() {
    let config = pooled()
        .set("tenant.namespaces.quota_amounts.b.pods", 5)
        .set("tenant.namespaces.quota_weights.c", 0)
        .namespaces(&["a", "b", "c", "d"]);
    let mut cluster = Cluster::with(&config);
    cluster.run_quota_controller();
    rebalance(&mut cluster, &config, &["a", "b", "c"].map(|name| replica_set(name, 99, 1)));
    assert_eq!(shares(&cluster), "25 5 0 0");
}

#[test]
fn a_replica_set_is_retried_once_for_each_state_of_a_quota_with_room() {
    let mut cluster = running([(10, 10), (10, 9), (10, 0)]);
    for name in ["b", "c"] {
        cluster.edit(
            &format!("ResourceQuota/team-{name}/tenancy"),
            &["metadata", "resourceVersion"],
            "7",
        );
    }
    let waiting = [
        replica_set("a", 1, 1),
        replica_set("b", 1, 1).with_annotation("tenancy.tf/retried", "6"),
        replica_set("c", 1, 1).with_annotation("tenancy.tf/retried", "7"),
    ];
    let demands = demands(&waiting);
    let retried =
        pool(&cluster, &pooled()).to_retry(&LiveQuotas::among(cluster.objects.values()), &demands);
    assert_eq!(retried, [(&waiting[1].id, "7")]);
}

#[test]
fn a_namespace_grows_once_and_only_after_the_others_have_shrunk() {
    let mut cluster = running([(10, 10), (10, 0), (5, 0)]);
    let pool = pool(&cluster, &pooled());
    let demands = demands(&[replica_set("a", 999, 1)]);
    let live = LiveQuotas::among(cluster.objects.values());
    let targets = pool.rebalanced(&live, &demands).unwrap();
    let step = |cluster: &mut Cluster| {
        for quota in pool.writes(&LiveQuotas::among(cluster.objects.values()), &targets) {
            cluster.objects.insert(quota.id.clone(), quota);
        }
        shares(cluster)
    };
    assert_eq!(step(&mut cluster), "10 0 0");
    cluster.edit("ResourceQuota/team-b/tenancy", &["status", "hard", "pods"], "0");
    assert_eq!(step(&mut cluster), "10 0 0");
    cluster.run_quota_controller();
    assert_eq!(step(&mut cluster), "30 0 0");
}

/// One thing that happens in the namespace with this index.
#[derive(Clone, Copy, Debug)]
enum Happening {
    /// Admission lets in as many pods as the status has room for, up to this many.
    Start(u32),
    End(u32),
    StatusFollows,
    /// Reconcile reads all quotas, with this many pods waiting here, and forgets its unsent writes.
    Decide(u32),
    /// The write for this namespace arrives.
    Write,
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        (1..40_u32).prop_map(Happening::Start),
        (1..40_u32).prop_map(Happening::End),
        Just(Happening::StatusFollows),
        (0..40_u32).prop_map(Happening::Decide),
        Just(Happening::Write),
        Just(Happening::Write),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn use_never_exceeds_the_budget_however_late_a_status_follows_and_wherever_a_move_dies(
        story in prop::collection::vec((0..3_usize, happening()), 150..200),
    ) {
        let config = pooled();
        let mut cluster = running([(10, 0); 3]);
        let pool = pool(&cluster, &config);
        let mut unsent = Vec::new();
        let mut used = [0; 3];
        for (index, happening) in story {
            let name = ["a", "b", "c"][index];
            let quota = format!("ResourceQuota/team-{name}/tenancy");
            let hard = |object: &Object, part: &str| object.body()[part]["hard"].clone();
            let [spec, status] = ["spec", "status"].map(|part| hard(cluster.get(&quota), part));
            let room = status["pods"].as_str().unwrap().parse::<u32>()?.saturating_sub(used[index]);
            match happening {
                Happening::Start(count) => used[index] += count.min(room),
                Happening::End(count) => used[index] -= count.min(used[index]),
                Happening::StatusFollows => cluster.edit(&quota, &["status", "hard"], spec),
                Happening::Decide(missing) => {
                    let live = LiveQuotas::among(cluster.objects.values());
                    let demands = demands(&[replica_set(name, missing, 1)]);
                    let targets = pool.rebalanced(&live, &demands);
                    unsent = targets.map(|it| pool.writes(&live, &it)).unwrap_or_default();
                }
                Happening::Write => {
                    for write in unsent.extract_if(.., |it| it.id.to_string() == quota) {
                        cluster.edit(&quota, &["spec", "hard"], hard(&write, "spec"));
                    }
                }
            }
            cluster.edit(&quota, &["status", "used", "pods"], used[index].to_string());
            prop_assert!(used.iter().sum::<u32>() <= 30, "{used:?} of {}", shares(&cluster));
            prop_assert!(pool.is_settled(&LiveQuotas::among(cluster.objects.values())));
        }
    }
}

#[test]
fn a_move_names_who_gains_and_what_then_has_room_is_retried_once() {
    let config = pooled();
    let mut cluster = running([(10, 10), (10, 0), (10, 0)]);
    let waiting = replica_set("a", 6, 0);
    cluster.objects.insert(waiting.id.clone(), waiting.clone());
    let pools = [pool(&cluster, &config)];
    let demands_in =
        |cluster: &Cluster| demands(std::slice::from_ref(&cluster.objects[&waiting.id]));
    let live = LiveQuotas::among(cluster.objects.values());
    let changes = moves(&pools, &live, &demands_in(&cluster));
    assert_eq!(
        describe(&changes, &live),
        [format!("moved shares of {} to team-a", pools[0].quota)]
    );

    changes.changes().for_each(|change| cluster.perform(&change.action));
    for expected in [vec!["retry pods of ReplicaSet/team-a/web"], vec![]] {
        let live = LiveQuotas::among(cluster.objects.values());
        let changes = retries(&pools, &live, &demands_in(&cluster));
        assert_eq!(all(&changes), expected);
        changes.changes().for_each(|change| cluster.perform(&change.action));
    }
}

#[test]
fn a_pool_that_has_drifted_is_left_to_a_repair() {
    let config = pooled();
    let mut cluster = running([(10, 10), (10, 0), (10, 0)]);
    cluster.edit("ResourceQuota/team-b/tenancy", &["metadata", "annotations"], json!({}));
    assert!(!rebalance(&mut cluster, &config, &[replica_set("a", 6, 0)]));
}
