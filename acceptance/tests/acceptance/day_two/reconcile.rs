//! Schedules and metrics, with only the rights that `tenancy rbac` gives reconcile.

use std::time::{Duration, SystemTime};

use acceptance::{Root, Scene, User, eventually};
use serde_json::json;
use xtask::workspace;

use crate::hibernation::has_pods;
use crate::platform::watcher::{self, Watcher};

pub fn follows_schedules_and_serves_metrics(scene: &Scene, root: &Root<'_>) {
    watcher::deploy(scene, root);
    // Nothing ran at the time to sleep, and that loses nothing.
    scene
        .tenancy(root, User::Planner, "reconcile --kubeconfig reconcile.kubeconfig")
        .exits(0)
        .says("TEAM-dev is asleep");
    has_pods(scene, "TEAM-dev", 0);
    scene.tenancy(root, User::Planner, "status").exits(0).says("TEAM-dev asleep");

    let watcher = Watcher::start(scene, root);
    let prometheus = watcher.only_scraper(scene, root, "TEAM-prod");
    let scrape = || watcher.get("/metrics", Some(&prometheus));
    let shows = |series: &str| eventually(series, || scrape().contains(&scene.real(series)));
    shows(r#"tenancy_namespace_asleep{tenant="TEAM",namespace="TEAM-dev"} 1"#);
    shows(r#"tenancy_quota_used{tenant="TEAM",namespace="TEAM-prod",resource="requests.cpu"} 2"#);
    shows(r#"tenancy_cost_requested{tenant="TEAM",environment="",currency="EUR"} 46"#);
    scene
        .kube
        .patch("ResourceQuota/TEAM-prod/tenancy", json!({ "spec": { "hard": { "pods": "5k" } } }));
    shows(r#"tenancy_repairs_total{tenant="TEAM"} 1"#);

    scene
        .tenancy(root, User::Applier, "wake TEAM")
        .exits(0)
        .says("The schedule takes over again at 2");
    has_pods(scene, "TEAM-dev", 1);
    // In place of a wait for the schedule's next change.
    let soon = humantime::format_rfc3339(SystemTime::now() + Duration::from_secs(2)).to_string();
    scene.kube.patch(
        "Tenant/TEAM",
        json!([{ "op": "replace", "path": "/status/sleepOverrides/0/until", "value": soon }]),
    );
    has_pods(scene, "TEAM-dev", 0);

    let metrics = scrape();
    let mut failures = metrics.lines().filter(|line| line.starts_with("tenancy_failures_total"));
    assert_eq!(failures.find(|line| !line.ends_with(" 0")), None);
    let alerts = std::fs::read_to_string(workspace::root().join("deploy/alerts.yaml")).unwrap();
    let words = alerts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("tenancy_")) {
        assert!(metrics.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "{name}");
    }

    drop(watcher);
    root.plans_nothing();
    root.edit("sleep = ", "# ").edit("wake  = ", "# ").apply();
    has_pods(scene, "TEAM-dev", 1);
}
