//! Namespaces that come back from a backup, with their labels and bindings but with new UIDs.

use serde_json::json;
use tenancy_core::diff::{Extent, Stage};
use tenancy_core::object::Kind;
use tenancy_core::ownership::unrecorded;
use tenancy_core::record::Status;

use super::{SETTINGS, drift, warnings};
use crate::simulation::{Cluster, Config, all, assert_contains, refusals, stage, subjects};

const BOBS_OWN: &str = "RoleBinding/team-qa/bobs-own";

/// A tenant that purges whatever it may, with `team-dev` and `team-qa`.
fn purging() -> Config {
    (Config::default().namespaces(&["dev", "qa"]).manifests(&[SETTINGS]))
        .set("tenant.namespaces.purge_removed", true)
        .set("tenant.namespaces.on_delete_purge_namespaces", true)
}

/// A cluster on which `team-qa` has been restored.
fn restored(config: &Config) -> Cluster {
    let mut cluster = Cluster::with(config);
    cluster.bind(BOBS_OWN, "edit", &["bob"]);
    cluster.restore(&cluster.clone(), "team-qa");
    cluster
}

#[track_caller]
fn assert_released_whole(cluster: &Cluster) {
    assert_eq!(cluster.get("Namespace/team-qa").label("tenancy.tf/released"), Some("true"));
    assert!(cluster.has("ConfigMap/team-qa/settings"));
    let bindings = cluster.of_kind(&Kind::ROLE_BINDING);
    let in_it = bindings.filter(|binding| binding.id.namespace.as_deref() == Some("team-qa"));
    assert_eq!(in_it.flat_map(subjects).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn one_that_is_listed_is_refused_until_it_is_given_back() {
    let mut cluster = restored(&purging());
    let changes = cluster.plan(&purging());
    assert_eq!(changes.extent, Extent::Nothing);
    assert_contains(&refusals(&changes), "If it comes from a backup, run `tenancy restore`");

    let holding = unrecorded::holding(cluster.get("Namespace/team-qa"));
    cluster.status.namespaces.insert("team-qa".parse().unwrap(), holding);
    assert_eq!(refusals(&cluster.plan(&purging())), "");
    assert_eq!(
        stage(&cluster.plan(&purging().namespaces(&["dev"])), Stage::Removal),
        ["release Namespace/team-qa"]
    );
}

#[test]
fn one_that_is_dropped_is_reported_and_released_but_not_purged() {
    let mut cluster = restored(&purging());
    let next = purging().namespaces(&["dev"]);
    let changes = cluster.plan(&next);
    let reported =
        "Namespace/team-qa: not held by the tenant, but its members may have access there";
    assert!(drift(&changes).contains(&reported.to_owned()));
    assert_contains(&warnings(&changes), "Members have lost their access to team-qa");
    cluster.apply(&next);
    assert_released_whole(&cluster);
    assert_eq!(all(&cluster.plan(&next)), [""; 0]);
}

#[test]
fn a_destroy_releases_it_and_purges_only_the_others() {
    let mut cluster = restored(&purging());
    cluster.execute(&cluster.plan_destroy(&purging()));
    assert!(!cluster.has("Namespace/team-dev"));
    assert_released_whole(&cluster);
}

#[test]
fn one_that_an_owner_had_made_is_refused_too() {
    let config = Config::default().set("tenant.namespaces.self_service.max", 1);
    let mut cluster = Cluster::with(&config);
    let labels = json!({ "tenancy.tf/tenant": "team" });
    cluster.create("Namespace/team-own", json!({ "metadata": { "labels": labels } }));
    cluster.apply(&config);
    cluster.restore(&cluster.clone(), "team-own");
    assert_contains(&refusals(&cluster.plan(&config)), "namespace team-own exists already");
}

#[test]
fn a_member_who_left_after_the_backup_does_not_come_back_with_it() {
    let mut cluster = Cluster::with(&purging());
    cluster.bind(BOBS_OWN, "edit", &["bob"]);
    let backup = cluster.clone();
    let next = purging().set("tenant.access_control.editors", json!({}));
    cluster.apply(&next);
    cluster.restore(&backup, "team-qa");
    cluster.apply(&next.set("tenant.namespaces.adopt", ["qa"]));
    assert_eq!(subjects(cluster.get(BOBS_OWN)), [""; 0]);
}

#[test]
fn bindings_that_come_back_into_a_released_namespace_go_again() {
    let config = purging().set("tenant.namespaces.purge_removed", false);
    let mut cluster = Cluster::with(&config);
    cluster.bind(BOBS_OWN, "edit", &["bob"]);
    let backup = cluster.clone();
    let next = config.namespaces(&["dev"]);
    cluster.apply(&next);
    for binding in backup.of_kind(&Kind::ROLE_BINDING) {
        cluster.create(&binding.id.to_string(), binding.body().clone());
    }
    assert_eq!(drift(&cluster.plan(&next)).len(), 1);
    cluster.apply(&next);
    assert_released_whole(&cluster);
}

#[test]
fn a_member_leaves_their_own_binding_though_the_record_was_lost() {
    let mut cluster = Cluster::with(&purging());
    cluster.bind(BOBS_OWN, "edit", &["bob"]);
    cluster.status = Status::default();
    cluster.apply(&purging().set("tenant.access_control.editors", json!({})));
    assert_eq!(subjects(cluster.get(BOBS_OWN)), [""; 0]);
}

#[test]
fn a_run_that_dies_after_the_release_leaves_nothing_in_it_to_be_pruned_by_the_next() {
    let next = purging().namespaces(&["dev"]);
    for is_destroy in [false, true] {
        let mut cluster = restored(&purging());
        let plan = |cluster: &Cluster| {
            if is_destroy { cluster.plan_destroy(&purging()) } else { cluster.plan(&next) }
        };
        let changes = plan(&cluster);
        cluster.execute(&changes);
        cluster.status = changes.status_before;
        cluster.execute(&plan(&cluster));
        assert_released_whole(&cluster);
    }
}

#[test]
fn nothing_is_pruned_in_one_that_was_cleared() {
    let mut cluster = restored(&purging());
    cluster.edit("Namespace/team-qa", &["metadata", "labels"], json!({}));
    cluster.apply(&purging().namespaces(&["dev"]));
    assert!(cluster.has("ConfigMap/team-qa/settings"));
}
