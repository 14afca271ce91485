//! What a plan warns of when a quota or a pool changes.

use serde_json::json;
use tenancy_core::diff::Writes;
use tenancy_core::impact::{self, Finding, PolicyChange, Prospect};
use tenancy_core::source::{Mode, Offline};

use super::{ids, plan, pod_of, warnings};
use crate::simulation::{Cluster, Config, assert_contains};

#[test]
fn a_share_below_what_is_used_or_of_nothing() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "7");
    let with_pods = |pods| Config::default().set("quota.hard.pods", pods);
    assert_eq!(warnings(&cluster, &with_pods("7")), "");
    assert_contains(
        &warnings(&cluster, &with_pods("6")),
        "team-dev: it gets 6 of pods, and uses 7",
    );

    let split = with_pods("1").set("quota.scope", "tenant").namespaces(&["dev", "qa"]);
    assert_contains(&warnings(&cluster, &split), "team-qa: it gets no pods");
}

#[test]
fn pods_that_sleep_count_against_a_lower_quota() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.create(
        "ResourceQuota/team-dev/tenancy-sleep",
        json!({ "spec": { "hard": { "pods": "0" } } }),
    );
    let pod = json!({ "spec": { "containers": [{ "name": "a", "image": "a" }] } });
    cluster
        .create("Deployment/team-dev/web", json!({ "spec": { "replicas": 6, "template": pod } }));
    let with_pods = |pods| warnings(&cluster, &Config::default().set("quota.hard.pods", pods));
    assert!(!with_pods("7").contains("strand"), "{}", with_pods("7"));
    assert_contains(&with_pods("4"), "Deployment/team-dev/web: exceeded quota: tenancy,");
}

#[test]
fn a_pool_that_has_lent_a_share_out_and_amounts_that_take_all_are_no_cause_for_a_warning() {
    let pool = Config::default().set("quota.scope", "pool").namespaces(&["dev", "qa"]);
    let mut cluster = Cluster::with(&pool);
    cluster.edit("ResourceQuota/team-qa/tenancy", &["spec", "hard", "pods"], "0");
    cluster.edit("ResourceQuota/team-dev/tenancy", &["spec", "hard", "pods"], "10");
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "10");
    assert_eq!(warnings(&cluster, &pool), "");
    assert_eq!(warnings(&cluster, &pool.set("tenant.namespaces.quota_amounts.dev.pods", 10)), "");
}

#[test]
fn a_full_quota_hides_no_stranding_and_is_none_itself() {
    let full = Config::default().set("quota.hard.pods", "2");
    let mut cluster = Cluster::with(&Config::default());
    for name in ["a", "b"] {
        cluster.create(&format!("Pod/team-dev/{name}"), pod_of("quay.io/web"));
    }
    assert_eq!(ids(&cluster, &Config::default(), &full), [""; 0]);
    cluster.apply(&full);
    cluster.edit("ResourceQuota/team-dev/tenancy", &["status", "used", "pods"], "2");
    assert_eq!(
        ids(&cluster, &full, &full.set("tenant.image_registries.allowed", ["ghcr.io"])),
        ["stranded:Pod/team-dev/a:image-registries", "stranded:Pod/team-dev/b:image-registries"]
    );
}

#[test]
fn a_higher_quota_does_not_repeat_the_doubt_about_two_limit_ranges() {
    let default_of = |cpu| json!([{ "type": "Container", "default": { "cpu": cpu } }]);
    let applied = Config::default().set("quota.limit", default_of("1"));
    let mut cluster = Cluster::with(&applied);
    cluster.create("LimitRange/team-dev/old", json!({ "spec": { "limits": default_of("2") } }));
    cluster.create("Deployment/team-dev/web", json!({ "spec": { "template": pod_of("web") } }));
    let disrupts = |next: &Config| plan(&cluster, &applied, next).0.disrupts();
    assert!(!disrupts(&applied.set("quota.hard.pods", "20")));
    assert!(disrupts(&applied.set("quota.limit", default_of("500m"))));
}

#[test]
fn a_pool_leaves_a_namespace_what_it_uses_and_strands_only_when_it_has_run_out() {
    let applied = Config::default().namespaces(&["dev", "qa"]);
    let mut cluster = Cluster::with(&applied);
    let mut pod = pod_of("web");
    pod["spec"]["containers"][0]["resources"] = json!({ "requests": { "cpu": "3" } });
    cluster.create("Pod/team-dev/web", pod);
    let pool = |cpu| applied.set("quota.scope", "pool").set("quota.hard.cpu", cpu);
    assert_eq!(ids(&cluster, &applied, &pool("4")), [""; 0]);
    assert_eq!(ids(&cluster, &applied, &pool("2")), ["stranded:Pod/team-dev/web:quota"]);
}

#[test]
fn a_default_that_no_longer_fits_in_a_pool_strands_and_one_that_it_can_lend_does_not() {
    let with_default = |cpu| {
        let pool = Config::default().namespaces(&["dev", "qa"]).set("quota.scope", "pool");
        let limit = json!({ "type": "Container", "default_request": { "cpu": cpu } });
        pool.set("quota.hard.cpu", "1").set("quota.limit", [limit])
    };
    let applied = with_default("100m");
    let mut cluster = Cluster::with(&applied);
    cluster.create("Deployment/team-dev/web", json!({ "spec": { "template": pod_of("web") } }));
    assert_eq!(ids(&cluster, &applied, &with_default("900m")), [""; 0]);
    assert_eq!(
        ids(&cluster, &applied, &with_default("2")),
        ["stranded:Deployment/team-dev/web:quota"]
    );
}

#[test]
fn a_pool_that_comes_to_cap_storage_leaves_a_namespace_its_claims() {
    let applied = Config::default().namespaces(&["dev", "qa"]).set("quota.scope", "pool");
    let mut cluster = Cluster::with(&applied);
    let spec = json!({ "resources": { "requests": { "storage": "80Gi" } } });
    cluster.create("PersistentVolumeClaim/team-dev/data", json!({ "spec": spec }));
    cluster.apply(&applied.set("quota.hard", json!({ "requests.storage": "100Gi" })));
    assert_eq!(
        cluster.get("ResourceQuota/team-dev/tenancy")["spec"]["hard"]["requests.storage"],
        "80Gi"
    );
}

#[test]
fn a_pool_that_comes_to_count_more_pods_leaves_a_namespace_what_those_use() {
    let all = Config::default().namespaces(&["dev", "qa"]).set("quota.scope", "pool");
    let of_a_class = json!([{ "scope_name": "PriorityClass", "operator": "Exists" }]);
    let mut cluster = Cluster::with(&all.set("quota.scope_selector.match_expression", of_a_class));
    for number in 0..7 {
        cluster.create(&format!("Pod/team-dev/web-{number}"), pod_of("web"));
    }
    cluster.apply(&all);
    assert_eq!(cluster.get("ResourceQuota/team-dev/tenancy")["spec"]["hard"]["pods"], "7");
}

#[test]
fn a_namespace_that_moves_away_is_not_judged_by_the_pool_that_it_leaves() {
    let applied = Config::default().namespaces(&["dev", "qa"]).set("quota.scope", "pool");
    let mut cluster = Cluster::with(&applied);
    cluster.create("Pod/team-dev/web", pod_of("web"));
    let prospect = |config: &Config| Prospect::new(Writes::default(), &cluster.plan(config), None);
    let records = cluster.records(&applied);
    let strands = |prospect: &Prospect| {
        let (source, policies) = (cluster.source(&records, Mode::Plan), PolicyChange::default());
        let judgement = Offline::run(impact::judge(&source, prospect, &policies, applied.now));
        let mut ids = judgement.unwrap().findings.into_iter().map(|it| Finding::id(&it));
        ids.any(|id| id == "stranded:Pod/team-dev/web:quota")
    };
    let mut whole = prospect(&applied.set("quota.hard", json!({ "pods": "10", "cpu": "8" })));
    assert!(strands(&whole), "the pod has no CPU request");

    whole.leave_out(&["team-dev".to_owned()].into());
    whole.extend(prospect(&applied.set("quota.scope", "namespace")));
    assert!(!strands(&whole));
}
