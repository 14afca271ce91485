//! The changes that put namespaces to sleep and wake them.

use serde_json::json;
use tenancy_core::diff::sleep::{ByHand, pod_deletions, transitions};
use tenancy_core::hibernation::Stranded;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, all, assert_contains, id};

const QUOTA: &str = "ResourceQuota/team-dev/tenancy-sleep";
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
    assert_eq!(at(NIGHT), (format!("create {QUOTA}"), String::new()));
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
    assert_eq!(follow(&mut cluster, DAY, Some(true)).unwrap().0, format!("create {QUOTA}"));
    assert_eq!(follow(&mut cluster, DAY, None).unwrap().0, "");

    let mut relabelled = ready();
    relabelled.edit("Namespace/team-dev", &["metadata", "labels", "tenancy.tf/tenant"], "other");
    assert_eq!(follow(&mut relabelled, DAY, Some(true)).unwrap().0, "");

    cluster.status.phase = Phase::Deleting;
    let refusal = follow(&mut cluster, DAY, Some(true)).unwrap_err();
    assert_contains(&refusal.to_string(), "is being created or destroyed");
}

#[test]
fn a_pod_stays_if_nothing_would_replace_it_or_its_successor_would_be_refused() {
    let pod = |name: &str, kind: &str| {
        let owner =
            json!({ "apiVersion": "apps/v1", "kind": kind, "uid": name, "controller": true });
        Object::new(
            Kind::POD.within("a", name),
            json!({ "metadata": { "ownerReferences": [owner] } }),
        )
    };
    let controller =
        Object::new(Kind::REPLICA_SET.within("a", "old"), json!({ "metadata": { "uid": "old" } }));
    let found = pod_deletions(
        vec![pod("web", "ReplicaSet"), pod("old", "ReplicaSet"), pod("once", "Job")],
        &[Stranded { controller, rule: "quota".into() }],
    );
    assert_eq!(all(&found.changes), ["delete Pod/a/web"]);
    assert_eq!(found.staying, ["old (quota would refuse the next one)", "once"]);
}
