//! What an apply does to a pool.

use serde_json::json;
use tenancy_core::diff::Stage;
use tenancy_core::model::{Quota, Spec};

use super::{pooled, running, shares};
use crate::simulation::{Cluster, Config, all, stage};

/// The shares once `config` is applied to `cluster`, which must leave nothing more to do.
#[track_caller]
fn after(mut cluster: Cluster, config: &Config) -> String {
    cluster.apply(config);
    assert_eq!(all(&cluster.plan(config)), [""; 0]);
    shares(&cluster)
}

#[test]
fn without_reconcile_it_is_a_split() {
    let idle = || running([(10, 0), (10, 3), (10, 0)]);
    assert_eq!(after(Cluster::default(), &pooled()), "10 10 10");
    assert_eq!(after(idle(), &pooled().set("quota.hard.pods", 60)), "20 20 20");
    assert_eq!(after(idle(), &pooled().set("tenant.namespaces.quota_weights.a", 4)), "20 5 5");
    assert_eq!(after(idle(), &pooled().namespaces(&["a", "b", "c", "d", "e"])), "6 6 6 6 6");
    assert_eq!(
        after(idle(), &pooled().set("tenant.namespaces.quota_amounts.c.pods", 2)),
        "14 14 2"
    );
}

#[test]
fn any_shares_within_the_budget_are_no_drift_and_an_apply_leaves_them() {
    let lopsided = || running([(27, 25), (3, 0), (0, 0)]);
    assert_eq!(all(&lopsided().plan(&pooled())), [""; 0]);
    assert_eq!(
        after(lopsided(), &pooled().set("tenant.access_control.viewers.users", ["cy"])),
        "27 3 0"
    );
}

#[test]
fn shares_above_the_budget_are_repaired_and_what_is_used_stays() {
    assert_eq!(after(running([(999, 0), (10, 0), (10, 0)]), &pooled()), "10 10 10");
    assert_eq!(after(running([(999, 24), (10, 0), (10, 0)]), &pooled()), "24 3 3");
    let cut = pooled().set("quota.hard.pods", 12);
    assert_eq!(after(running([(20, 18), (10, 6), (0, 0)]), &cut), "9 3 0");
}

#[test]
fn a_new_namespace_gets_its_share_only_once_the_others_have_let_go_of_it() {
    let start = running([(10, 0), (10, 0), (10, 0)]);
    let config = pooled().namespaces(&["a", "b", "c", "d", "e"]);
    let changes = start.plan(&config);
    assert_eq!(stage(&changes, Stage::Limits).last().unwrap(), "move shares of Quota/small");

    let mut dying = start.clone();
    dying.status = changes.status_before.clone();
    for change in changes.changes().take_while(|change| change.action.id().kind != Quota::KIND) {
        dying.perform(&change.action);
    }
    assert_eq!(shares(&dying), "6 6 6 0 0");
    assert_eq!(after(dying, &config), "6 6 6 6 6");
}

#[test]
fn a_pool_needs_this_release() {
    assert_eq!(
        ["tenant", "pool"].map(|scope| Quota::revision_for(&json!({ "scope": scope }))),
        [1, 2]
    );
}

#[test]
fn an_amount_that_others_still_use_is_no_drift_until_some_of_it_is_free() {
    let config = pooled().set("tenant.namespaces.quota_amounts.c.pods", 4);
    let mut cluster = running([(30, 30), (0, 0), (0, 0)]);
    assert_eq!(after(cluster.clone(), &config), "26 0 0");

    cluster.apply(&config);
    for (used, expected) in [("29", "26 0 1"), ("20", "20 6 4")] {
        cluster.edit("ResourceQuota/team-a/tenancy", &["status", "used", "pods"], used);
        cluster.apply(&config);
        assert_eq!(shares(&cluster), expected);
    }
}

#[test]
fn a_released_namespace_gets_back_what_it_has_lent_and_keeps_what_it_uses() {
    let lopsided = || running([(28, 14), (1, 0), (1, 1)]);
    assert_eq!(after(lopsided(), &pooled().namespaces(&["a"])), "30 10 10");
    assert_eq!(after(lopsided(), &pooled().namespaces(&["b", "c"])), "14 15 15");
}
