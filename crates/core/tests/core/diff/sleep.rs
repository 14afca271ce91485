//! The changes that put namespaces to sleep and wake them.

use serde_json::{Value, json};
use tenancy_core::diff::sleep::{ByHand, pod_deletions, transitions};
use tenancy_core::hibernation::Stranded;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, all, assert_contains, id};

const QUOTA: &str = "ResourceQuota/team-dev/tenancy-sleep";
const FALLS_ASLEEP: &str =
    "create ResourceQuota/team-dev/tenancy-sleep, mark as asleep Namespace/team-dev";
const NIGHT: &str = "2027-01-05T22:00:00Z";
const DAY: &str = "2027-01-06T12:00:00Z";

fn nightly() -> Config {
    Config::default()
        .set("tenant.hibernation", json!({ "sleep": "0 20 * * *", "wake": "0 7 * * *" }))
}

fn ready() -> Cluster {
    let mut cluster = Cluster::with(&nightly());
    cluster.status.phase = Phase::Ready;
    cluster
}

/// Makes the changes that are due at `time`. Returns them, and who the record first lists as asleep.
fn follow(cluster: &mut Cluster, time: &str, asleep: Option<bool>) -> Outcome<(String, String)> {
    let config = nightly().at(time);
    let mut record = Record::new(config.tenant.record_id());
    record.set_document::<Tenant>(config.tenant_document());
    record.status = cluster.status.clone();
    let [held, quotas] = [Kind::NAMESPACE, Kind::RESOURCE_QUOTA]
        .map(|kind| cluster.of_kind(&kind).cloned().collect::<Vec<_>>());
    let by_hand = asleep.map(|asleep| ByHand { asleep, environment: None });
    let found = transitions(&record, by_hand, &held, &quotas, config.now)?;

    cluster.execute(&found.wakes);
    let mut done = all(&found.wakes);
    for sleeper in found.sleepers {
        sleeper.stop_pods.changes().for_each(|change| cluster.perform(&change.action));
        done.extend(all(&sleeper.stop_pods));
        cluster.status.asleep.insert(sleeper.name);
    }
    Ok((words::list(done), words::list(&found.wakes.status_before.asleep)))
}

#[test]
fn a_namespace_sleeps_by_a_quota_and_is_listed_until_it_has_woken() {
    let mut cluster = ready();
    let mut at = |time| follow(&mut cluster, time, None).unwrap();
    assert_eq!(at(NIGHT), (FALLS_ASLEEP.into(), String::new()));
    assert_eq!(at(NIGHT), (String::new(), "team-dev".into()));
    assert_eq!(at(DAY), (format!("delete {QUOTA}"), "team-dev".into()));
    assert_eq!(at(DAY), (String::new(), String::new()));
}

#[test]
fn an_edited_quota_is_put_back_and_either_the_quota_or_the_record_calls_for_a_wake() {
    let mut asleep = ready();
    follow(&mut asleep, NIGHT, None).unwrap();
    asleep.edit(QUOTA, &["spec", "hard", "pods"], "9");
    assert_eq!(follow(&mut asleep, NIGHT, None).unwrap().0, format!("update {QUOTA}"));

    let (mut without_quota, mut unlisted) = (asleep.clone(), asleep);
    without_quota.delete(&id(QUOTA));
    unlisted.status.asleep.clear();
    for mut cluster in [without_quota, unlisted] {
        let woken = follow(&mut cluster, DAY, None).unwrap();
        assert_eq!(woken, (format!("delete {QUOTA}"), "team-dev".into()));
    }
}

#[test]
fn a_sleep_by_hand_is_noted_and_reaches_only_a_live_tenants_own_namespaces() {
    let mut cluster = ready();
    assert_eq!(follow(&mut cluster, DAY, Some(true)).unwrap().0, FALLS_ASLEEP);
    assert_eq!(follow(&mut cluster, DAY, None).unwrap().0, "");

    let mut relabelled = ready();
    relabelled.edit("Namespace/team-dev", &["metadata", "labels", "tenancy.tf/tenant"], "other");
    assert_eq!(follow(&mut relabelled, DAY, Some(true)).unwrap().0, "");

    cluster.status.phase = Phase::Deleting;
    let refusal = follow(&mut cluster, DAY, Some(true)).unwrap_err();
    assert_contains(&refusal.to_string(), "is being created or destroyed");
}

#[test]
fn the_label_of_a_sleep_is_drift_only_without_the_quota() {
    let mut cluster = ready();
    follow(&mut cluster, NIGHT, None).unwrap();
    assert_eq!(all(&cluster.plan(&nightly().at(NIGHT))), [""; 0]);
    cluster.delete(&id(QUOTA));
    assert_eq!(all(&cluster.plan(&nightly().at(NIGHT))), ["update Namespace/team-dev"]);
}

/// The pod `name` of a controller of this `kind`, whose UID is the name's first word.
fn pod(name: &str, kind: &str) -> Object {
    let uid = name.split('-').next();
    let owner = json!({ "apiVersion": "apps/v1", "kind": kind, "uid": uid, "controller": true });
    Object::new(Kind::POD.within("a", name), json!({ "metadata": { "ownerReferences": [owner] } }))
}

fn workload(kind: &Kind, name: &str, spec: &Value) -> Object {
    Object::new(kind.within("a", name), json!({ "metadata": { "uid": name }, "spec": spec }))
}

#[test]
fn a_pod_stays_if_nothing_would_replace_it_or_its_successor_would_be_refused() {
    let controller = workload(&Kind::REPLICA_SET, "old", &json!({}));
    let found = pod_deletions(
        &[pod("web", "ReplicaSet"), pod("old", "ReplicaSet"), pod("once", "Job")],
        &[],
        &[Stranded { controller, rule: "quota".into() }],
        nightly().now,
    );
    assert_eq!(all(&found.changes), ["delete Pod/a/web"]);
    assert_eq!(found.staying, ["old (quota would refuse the next one)", "once"]);
}

#[test]
fn a_stateful_set_stops_from_its_last_pod_to_its_first() {
    let round = |policy: &str, last_ends: Option<&str>| {
        let mut pods = ["db-0", "db-10", "db-9"].map(|name| pod(name, "StatefulSet"));
        pods[1].set(&["metadata", "deletionTimestamp"], last_ends);
        let set = workload(&Kind::STATEFUL_SET, "db", &json!({ "podManagementPolicy": policy }));
        let found = pod_deletions(&pods, &[set], &[], NIGHT.parse().unwrap());
        let deleted = found.changes.changes().map(|it| &it.action.id().name);
        [words::list(deleted), words::list(found.awaited.iter().map(|it| &it.id.name))]
    };
    assert_eq!(round("OrderedReady", None), ["db-10", "db-10"]);
    assert_eq!(round("OrderedReady", Some(NIGHT)), ["", "db-10"]);
    assert_eq!(round("OrderedReady", Some("2027-01-05T21:00:00Z")), ["db-9", "db-9"]);
    assert_eq!(round("Parallel", None), ["db-0, db-10, db-9", ""]);
}

#[test]
fn only_a_job_that_would_wait_past_its_deadline_is_suspended() {
    let with_deadline = json!({ "activeDeadlineSeconds": 60, "parallelism": 2 });
    let jobs = [
        workload(&Kind::JOB, "waits", &with_deadline),
        workload(&Kind::JOB, "runs", &with_deadline),
        workload(&Kind::JOB, "patient", &json!({})),
        workload(&Kind::JOB, "paused", &json!({ "activeDeadlineSeconds": 60, "suspend": true })),
    ];
    let found = pod_deletions(&[pod("runs", "Job")], &jobs, &[], nightly().now);
    assert_eq!(all(&found.changes), ["suspend Job/a/waits"]);
}
