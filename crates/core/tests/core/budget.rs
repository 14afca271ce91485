//! What a tenant needs of its workspace's budget, and when that is refused.

use proptest::prelude::*;
use serde_json::{Value, json};
use tenancy_core::budget::{Claim, WorkspaceBudget};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::record::{Allocations, Declaration, HeldNamespaces, Phase};
use tenancy_core::source::{Mode, Offline};
use tenancy_core::words;

use crate::environments::with_prod;
use crate::seeded;
use crate::simulation::{Cluster, Config, assert_contains};
use crate::whole_plan::{dry_run, renaming, stored};
use crate::workspaces::in_north;

fn claim(config: &Config) -> Claim {
    Claim::new(&config.tenant, &config.shared, &HeldNamespaces::new()).unwrap()
}

fn claim_of(tenant: &str, pods: u32) -> Claim {
    claim(&in_north().set("tenant.name", tenant).set("quota.hard.pods", pods))
}

fn budget(limits: Value) -> WorkspaceBudget {
    let workspace = in_north().set("workspace.budget", limits).shared.inherited.workspace.unwrap();
    WorkspaceBudget {
        workspace: workspace.record_id(),
        limits: workspace.limits(),
        allocations: Allocations::default(),
    }
}

fn total(budget: &WorkspaceBudget) -> String {
    words::list(budget.limits.keys().map(|it| budget.total(it)))
}

#[test]
fn a_tenant_holds_all_that_its_quotas_can_ever_admit() {
    let three = in_north().namespaces(&["dev", "staging", "prod"]);
    let split = three.set("quota.scope", "tenant");
    for (config, expected) in [
        (three.clone(), "30"),
        (three.set("tenant.namespaces.self_service.max", 4), "70"),
        (three.set("tenant.namespaces.sandboxes.enabled", true), "50"),
        (split.set("tenant.namespaces.self_service.max", 4), "10"),
        (three.set("quota.scope", "pool"), "10"),
        (with_prod(&split, json!({})), "10"),
        (with_prod(&split, json!({ "quota": "small" })), "20"),
    ] {
        let mut budget = budget(json!({ "pods": 100 }));
        budget.reserve(&[&claim(&config)]).unwrap();
        assert_eq!(total(&budget), expected, "{config:?}");
    }
}

#[test]
fn cpu_and_requests_cpu_are_one_resource() {
    for [in_budget, in_quota] in [["cpu", "requests.cpu"], ["requests.cpu", "cpu"]] {
        let mut budget = budget(json!({ in_budget: 4 }));
        budget
            .reserve(&[&claim(&in_north().set("quota.hard", json!({ in_quota: "1500m" })))])
            .unwrap();
        assert_eq!(total(&budget), "1500m");
    }
}

#[test]
fn a_refusal_shows_who_holds_what_and_changes_nothing() {
    let mut budget = budget(json!({ "pods": 100 }));
    budget.reserve(&[&claim_of("ash", 60), &claim_of("elm", 10), &claim_of("fir", 30)]).unwrap();
    let before = budget.clone();
    assert_contains(
        &budget.reserve(&[&claim_of("elm", 11)]).unwrap_err().to_string(),
        "Workspace/north has a budget of 100 for pods, and its tenants' quotas would admit 101: \
         elm 11 (now 10), ash 60, fir 30",
    );
    assert_eq!(budget, before);
}

#[test]
fn room_is_free_only_once_the_smaller_quota_is_written() {
    let mut budget = budget(json!({ "pods": 100 }));
    budget.reserve(&[&claim_of("ash", 100)]).unwrap();
    budget.reserve(&[&claim_of("ash", 40)]).unwrap();
    assert_contains(&budget.reserve(&[&claim_of("elm", 60)]).unwrap_err().to_string(), "ash 100");
    budget.settle(&claim_of("ash", 40));
    budget.reserve(&[&claim_of("elm", 60)]).unwrap();
}

#[test]
fn above_a_lowered_budget_only_growth_is_refused() {
    let mut lowered = budget(json!({ "pods": 20 }));
    lowered.settle(&claim_of("ash", 60));
    assert_contains(
        &lowered.warnings()[0].detail,
        "The budget is 20, and its tenants' quotas admit 60",
    );
    for pods in [60, 50] {
        lowered.reserve(&[&claim_of("ash", pods)]).unwrap();
    }
    assert_contains(
        &lowered.reserve(&[&claim_of("ash", 61)]).unwrap_err().to_string(),
        "would admit 61",
    );
}

#[test]
fn a_quota_that_does_not_cap_all_objects_is_refused_with_the_remedy() {
    let config = in_north().set("workspace.budget.pods", 100);
    let larger = json!({ "name": "large", "hard": { "secrets": 9 } });
    for (config, quota) in [
        (config.set("quota.hard", json!({ "secrets": 9 })), "small"),
        (config.set("quota.scopes", ["NotTerminating"]), "small"),
        (with_prod(&config.set("second_quota", larger), json!({ "quota": "large" })), "large"),
    ] {
        let workspace = config.shared.inherited.workspace.as_ref().unwrap();
        let refusal = claim(&config).check_capped(workspace).unwrap_err().to_string();
        assert_contains(&refusal, &format!("which Quota/{quota} of tenant team does not cap"));
        assert_contains(&refusal, "`hard`");
    }
}

#[test]
fn a_tenant_from_before_the_budget_must_fit_its_first_cap() {
    let mut budget = budget(json!({ "pods": 100 }));
    budget.settle(&claim(&in_north().set("quota.hard", json!({ "secrets": 9 }))));
    assert_contains(&budget.warnings()[0].title, "has tenants without a cap on pods");
    assert_contains(
        &budget.reserve(&[&claim_of("team", 101)]).unwrap_err().to_string(),
        "would admit 101",
    );
    assert!(!budget.covers(&claim_of("team", 100)));
    budget.reserve(&[&claim_of("team", 100)]).unwrap();
    assert!(budget.covers(&claim_of("team", 90)));
}

#[test]
fn a_tenant_that_moves_in_holds_its_old_quotas_until_the_new_ones_are_written() {
    let before = Config::default().set("quota.hard.pods", 80);
    let (cluster, mut budget) = (Cluster::with(&before), budget(json!({ "pods": 100 })));
    budget.reserve(&[&claim_of("team", 10)]).unwrap();
    let records = cluster.records(&before);
    Offline::run(budget.count_live(&cluster.source(&records, Mode::Apply), "team")).unwrap();
    assert_eq!(total(&budget), "80");
}

#[test]
fn a_whole_plan_is_judged_by_the_sum_that_it_leaves() {
    let applied = in_north()
        .set("workspace.budget.pods", 30)
        .set("second_quota", json!({ "name": "large", "hard": { "pods": 25 } }));
    let cluster = Cluster::with(&applied);
    let other = json!({ "name": "other", "workspace": "north", "quota": "large", "namespaces": { "with_tenant_prefix": ["a"] } });
    let refusals = |config: &Config| {
        let writes = config.declarations().chain([Declaration::planned::<Tenant>("other", &other)]);
        let plan = dry_run(&cluster, &stored(&cluster, &applied), writes);
        words::list(plan.resources.iter().filter_map(|it| it.run.refusals.as_ref()))
    };
    assert_contains(&refusals(&applied), "would admit 35: other 25 (now 0), team 10");
    assert_eq!(refusals(&applied.set("quota.hard.pods", 5)), "");
    assert_eq!(refusals(&applied.set("workspace.budget.pods", 35)), "");
    assert_eq!(refusals(&applied.set("tenant.workspace", "south")), "");
}

#[test]
fn the_plan_of_a_rename_is_refused_only_if_the_tenant_grows() {
    let applied = in_north().set("workspace.budget.pods", 5);
    let cluster = Cluster::with(&applied);
    for phase in [Phase::Ready, Phase::Retired] {
        let mut records = stored(&cluster, &applied);
        let mut quota = records.known(&applied.shared.quota.record_id()).unwrap().clone();
        quota.status.phase = phase;
        records.insert(quota);
        let refusals = |config: &Config| {
            let source = cluster.source(&records, Mode::Plan);
            let plan = Offline::run(renaming(config).dry_run(&source, config.now)).unwrap();
            words::list(plan.resources.iter().filter_map(|it| it.run.refusals.as_ref()))
        };
        assert_eq!(refusals(&applied), "", "{phase:?}");
        let grown = refusals(&applied.namespaces(&["dev", "prod"]));
        assert_contains(&grown, "would admit 20: crew 20 (now 10)");
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Each step is an apply, which may die before or after it writes its ResourceQuota.
    #[test]
    fn the_live_quotas_never_exceed_the_budget(steps in prop::collection::vec((0..3usize, 1..70u32, 0..4u8), 1..12)) {
        let (mut budget, mut live) = (budget(json!({ "pods": 100 })), [0; 3]);
        for (tenant, pods, progress) in steps {
            let claim = claim_of(["ash", "elm", "fir"][tenant], pods);
            if budget.reserve(&[&claim]).is_ok() && progress > 0 {
                live[tenant] = pods;
                if progress > 1 {
                    budget.settle(&claim);
                }
            }
            prop_assert!(live.iter().sum::<u32>() <= 100, "{live:?}");
        }
    }
}
