//! Schedules, sleep by hand, and what an apply does to a namespace that sleeps.

use proptest::prelude::*;
use serde_json::{Value, json};
use tenancy_core::guardrail::ClusterDefaults;
use tenancy_core::hibernation::{self, comes_back};
use tenancy_core::impact::{RunningObjects, stranded_by_sleep};
use tenancy_core::model::{Hibernation, Policy, Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::schema::Decoder;
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, TEAM, all, assert_contains};
use crate::{errors, seeded};

fn block(sleep: &str, wake: &str) -> Value {
    json!({ "sleep": sleep, "wake": wake, "time_zone": "Europe/Berlin" })
}

fn schedule(sleep: &str, wake: &str) -> Hibernation {
    Decoder::read(&block(sleep, wake)).unwrap()
}

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

/// `dev` sleeps at night and at weekends, and `prod` never does.
fn config() -> Config {
    let prod = json!([{ "name": "prod", "namespaces": ["prod"], "hibernation": {} }]);
    (Config::default().namespaces(&["dev", "prod"]))
        .set("tenant.hibernation", block("0 20 * * 1-5", "0 7 * * 1-5"))
        .set("tenant.environment", prod)
}

#[test]
fn the_last_time_that_has_passed_decides() {
    let weekdays = schedule("0 20 * * 1-5", "0 7 * * 1-5");
    // 2027-01-08 is a Friday.
    for (time, asleep, next) in [
        ("2027-01-08T19:59:59.9+01", false, "2027-01-08T20:00+01"),
        ("2027-01-08T20:00+01", true, "2027-01-11T07:00+01"),
        ("2027-01-10T12:00+01", true, "2027-01-11T07:00+01"),
        ("2027-01-11T07:00:00.1+01", false, "2027-01-11T20:00+01"),
        ("2027-03-27T12:00+01", true, "2027-03-29T07:00+02"),
    ] {
        let found = (weekdays.is_asleep(at(time)), weekdays.next_change(at(time)));
        assert_eq!(found, (asleep, Some(at(next))), "{time}");
    }
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_happens_once() {
    let early = schedule("0 22 * * *", "30 2 * * *");
    assert_eq!(early.next_change(at("2027-03-28T01:00+01")), Some(at("2027-03-28T03:00+02")));
    assert!(early.is_asleep(at("2027-03-28T01:59+01")));
    assert!(!early.is_asleep(at("2027-03-28T03:00+02")));
    assert!(!schedule("30 2 * * *", "0 3 * * *").is_asleep(at("2027-03-28T12:00+02")));
    assert!(schedule("0 3 * * *", "30 2 * * *").is_asleep(at("2027-03-28T12:00+02")));

    assert!(early.is_asleep(at("2027-10-31T02:10+02")));
    assert!(!early.is_asleep(at("2027-10-31T02:10+01")));
    assert_eq!(early.next_change(at("2027-10-31T02:10+01")), Some(at("2027-10-31T22:00+01")));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_changes_before_the_next_change(
        [sleep, wake] in [0..120, 120..300],
        day in prop::sample::select(vec!["2027-03-27T22:00Z", "2027-10-30T22:00Z"]),
        seconds in 0..20_000,
    ) {
        let cron = |minutes: i32| format!("{} {} * * *", minutes % 60, minutes / 60);
        let schedule = schedule(&cron(sleep), &cron(wake));
        let now = Timestamp::from_second(at(day).as_second() + i64::from(seconds)).unwrap();
        let next = schedule.next_change(now).unwrap();
        let just_before = Timestamp::from_second(next.as_second() - 1).unwrap();
        prop_assert!(next > now);
        prop_assert_eq!(schedule.is_asleep(just_before), schedule.is_asleep(now));
    }
}

#[test]
fn a_bad_schedule_is_an_error_at_its_argument() {
    let night = "0 20 * * *";
    for (block, expected) in [
        (block("0 25 * * *", night), "hibernation.sleep: \"0 25 * * *\" is not a cron expression"),
        (block(night, "0 0 7 * * *"), "hibernation.wake: \"0 0 7 * * *\" is not a cron expression"),
        (block(night, ""), "is not a cron expression"),
        (block("0 0 30 2 *", night), "never comes"),
        (block(night, night), "hibernation.wake: it is the same as `sleep`"),
        (json!({ "sleep": night }), "hibernation.wake: it is missing"),
        (json!({ "time_zone": "Europe/Berlim" }), "did you mean \"Europe/Berlin\""),
    ] {
        let document = json!({ "name": "a", "quota": "a", "hibernation": block });
        assert_contains(&errors::<Tenant>(&document), expected);
    }
}

#[test]
fn what_is_set_by_hand_holds_until_the_next_change_or_for_good() {
    let config = config();
    let (tenant, mut status) = (&config.tenant, Cluster::with(&config).status);
    let due = |status: &_, time| words::list(hibernation::due_namespaces(tenant, status, at(time)));
    let night = "2027-01-05T22:00+01";
    assert_eq!(due(&status, night), "team-dev");

    hibernation::set_by_hand(tenant, &mut status, None, false, at(night)).unwrap();
    assert_eq!([night, "2027-01-06T20:00+01"].map(|it| due(&status, it)), ["", "team-dev"]);

    let noon = "2027-01-09T12:00+01";
    hibernation::set_by_hand(tenant, &mut status, None, true, at(noon)).unwrap();
    assert_eq!(
        [noon, "2027-02-01T12:00+01"].map(|it| due(&status, it)),
        ["team-dev, team-prod", "team-prod"]
    );
    let mut wake = |name: &str| {
        hibernation::set_by_hand(tenant, &mut status, name.parse().ok().as_ref(), false, at(noon))
    };
    assert_eq!(wake("qa").unwrap_err().0, "has no environment qa; it has prod");
    wake("prod").unwrap();
    assert_eq!((due(&status, noon).as_str(), status.sleep_overrides.len()), ("team-dev", 0));
}

#[test]
fn a_schedule_that_is_added_later_ends_a_sleep_by_hand() {
    let unscheduled = config().set("tenant.hibernation", Value::Null);
    let mut status = Cluster::with(&unscheduled).status;
    hibernation::set_by_hand(
        &unscheduled.tenant,
        &mut status,
        None,
        true,
        at("2027-01-05T22:00+01"),
    )
    .unwrap();
    let due = hibernation::due_namespaces(&config().tenant, &status, at("2027-01-06T07:00+01"));
    assert_eq!(words::list(due), "team-prod");
}

#[test]
fn an_apply_leaves_a_namespace_asleep_unless_it_has_lost_its_schedule() {
    let night = config().at("2027-01-05T22:00:00+01:00");
    let mut cluster = Cluster::with(&night);
    cluster.create(
        "ResourceQuota/team-dev/tenancy-sleep",
        hibernation::quota(TEAM, "team-dev").body().clone(),
    );
    cluster.status.asleep.insert("team-dev".parse().unwrap());
    assert_eq!(all(&cluster.plan(&night)), [""; 0]);

    let wake = "delete ResourceQuota/team-dev/tenancy-sleep";
    let unscheduled = cluster.plan(&night.set("tenant.hibernation", Value::Null));
    assert_eq!(all(&unscheduled), [wake]);
    assert!(unscheduled.status_after.asleep.is_empty());
}

#[test]
fn only_a_pod_that_comes_back_whole_is_deleted() {
    let pod = |api_version: &str, kind: &str, volume: Value| {
        let owner = json!({ "apiVersion": api_version, "kind": kind, "controller": true });
        let body =
            json!({ "metadata": { "ownerReferences": [owner] }, "spec": { "volumes": [volume] } });
        comes_back(&Object::new(Kind::POD.within("a", "a"), body))
    };
    assert!(pod("apps/v1", "StatefulSet", json!({ "persistentVolumeClaim": {} })));
    assert!(!pod("apps/v1", "StatefulSet", json!({ "ephemeral": {} })));
    assert!(!pod("batch/v1", "Job", json!({})));
    assert!(!pod("example.org/v1", "StatefulSet", json!({})));
}

/// The rule by which a ReplicaSet with two pods of `spec` could not wake under `config`.
fn stranding_rule(config: &Config, spec: &Value, expression: &str) -> Option<String> {
    let cluster = Cluster::with(config);
    let template = json!({ "metadata": { "uid": "1" }, "spec": { "template": { "spec": spec } } });
    let owned = json!({ "ownerReferences": [{ "uid": "1", "controller": true }] });
    let pod = |name| {
        Object::new(Kind::POD.within("team-dev", name), json!({ "metadata": owned, "spec": spec }))
    };
    let contents = RunningObjects {
        workloads: vec![Object::new(Kind::REPLICA_SET.within("team-dev", "web"), template)],
        pods: vec![pod("a"), pod("b")],
        limits: vec![
            cluster.get("ResourceQuota/team-dev/tenancy").clone(),
            hibernation::quota(TEAM, "team-dev"),
        ],
    };
    let rule = json!([{ "expression": expression, "message": "no" }]);
    let policy = Policy::read(&json!({ "name": "p", "kinds": ["Pod"], "rule": rule })).unwrap();
    let namespace = cluster.get("Namespace/team-dev");
    let mut found =
        stranded_by_sleep(namespace, &contents, vec![policy], &ClusterDefaults::default());
    found.pop().map(|it| it.rule)
}

#[test]
fn a_workload_whose_next_pod_would_be_refused_is_stranded_by_a_sleep() {
    let plain = json!({ "containers": [{ "name": "a", "image": "nginx" }] });
    let on_host = json!({ "containers": plain["containers"], "hostPID": true });
    let base = Config::default;
    let ghcr = || base().set("tenant.image_registries", json!({ "allowed": ["ghcr.io"] }));
    let cases = vec![
        (base().set("quota.hard.pods", "2"), &plain, "true", None),
        (base().set("tenant.cordoned", true), &plain, "true", None),
        (ghcr().set("tenant.enforcement", "warn"), &plain, "true", None),
        (ghcr(), &plain, "true", Some("image-registries")),
        (base().set("quota.hard.pods", "1"), &plain, "true", Some("quota")),
        (base(), &on_host, "true", Some("pod-security")),
        (base(), &plain, "false", Some("policy/p")),
        (base(), &plain, "variables.pod.spec.hostname == 'a'", Some("policy/p")),
    ];
    for (config, spec, expression, rule) in cases {
        assert_eq!(stranding_rule(&config, spec, expression).as_deref(), rule);
    }
}
