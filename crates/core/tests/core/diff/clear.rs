//! What `tenancy clear` does, and what it refuses.

use std::fmt::Debug;

use serde_json::json;
use tenancy_core::diff::clear::{ensure_marked, ensure_unheld, make_ordinary, purge, unfinished};
use tenancy_core::model::Spec;
use tenancy_core::object::Object;
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;

use crate::simulation::{Cluster, Config, all, assert_contains, id};

const DEV: &str = "Namespace/team-dev";

fn contents(cluster: &Cluster) -> Vec<Object> {
    let is_inside = |it: &&Object| it.id.namespace.as_deref() == Some("team-dev");
    cluster.objects.values().filter(is_inside).cloned().collect()
}

#[track_caller]
fn assert_refused(outcome: Outcome<impl Debug>, reason: &str) {
    assert_contains(&outcome.unwrap_err().to_string(), reason);
}

#[test]
fn access_goes_before_limits_and_other_peoples_objects_and_labels_stay() {
    let config = Config::default();
    let mut cluster = Cluster::with(&config);
    cluster.create("ResourceQuota/team-dev/theirs", json!({}));
    let changes = make_ordinary(
        cluster.get(DEV),
        contents(&cluster),
        &config.shared.inherited.config.deletion,
    )
    .unwrap();
    let order = all(&changes);
    let first_limit = order.iter().position(|it| !it.contains("RoleBinding")).unwrap();
    assert!(first_limit > 0 && !order[first_limit..].concat().contains("RoleBinding"), "{order:?}");
    assert_eq!(order.last(), Some(&format!("release {DEV}")));

    cluster.execute(&changes);
    let left: Vec<_> = contents(&cluster).iter().map(|it| it.id.to_string()).collect();
    assert_eq!(left, ["ResourceQuota/team-dev/theirs"]);
    let namespace = cluster.get(DEV);
    assert!(!namespace["metadata"].to_string().contains("tenancy.tf/"));
    assert_eq!(namespace.label("pod-security.kubernetes.io/enforce"), Some("baseline"));
    assert_refused(ensure_marked(&id(DEV), Some(namespace.clone())), "is not a released namespace");
}

#[test]
fn the_platforms_rules_for_deletion_hold_and_only_a_released_namespace_is_purged() {
    let config = Config::default();
    let with = |rule: &str| {
        config
            .set(&format!("platform.deletion.{rule}"), true)
            .shared
            .inherited
            .config
            .deletion
            .clone()
    };
    let mut cluster = Cluster::with(&config);
    let lenient = &config.shared.inherited.config.deletion;
    assert_refused(purge(cluster.get(DEV), lenient), "was not released");

    cluster.apply(&config.namespaces(&[]));
    let released = cluster.get(DEV);
    assert_eq!(all(&purge(released, lenient).unwrap()), [format!("purge {DEV}")]);
    assert_eq!(
        all(&purge(released, &with("only_if_empty")).unwrap()),
        [format!("require empty {DEV}"), format!("purge {DEV}")]
    );
    assert_refused(make_ordinary(released, Vec::new(), &with("forbid_reuse")), "`forbid_reuse`");
}

#[test]
fn what_a_record_or_a_state_looks_after_is_not_cleared() {
    let config = Config::default();
    let cluster = Cluster::with(&config);
    let mut record = Record::new(config.tenant.record_id());
    record.status = cluster.status.clone();
    assert_eq!(ensure_unheld(cluster.get(DEV), &[]), Ok(()));
    assert_refused(
        ensure_unheld(cluster.get(DEV), &[record.clone()]),
        "is not a released namespace",
    );

    record.status.phase = Phase::Ready;
    assert_refused(unfinished(&record), "is finished, or a state has it");
    record.status.phase = Phase::Deleting;
    assert!(!unfinished(&record).unwrap().lists(cluster.get(DEV)));
}
