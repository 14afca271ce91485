use serde_json::json;
use tenancy_core::diff::{Extent, Operation, Stage};
use tenancy_core::model::IntegrationConfig;
use tenancy_core::ownership::released;
use tenancy_core::record::HeldNamespace;
use tenancy_core::size;

use super::{CLAIM, SETTINGS, warnings};
use crate::simulation::{Cluster, Config, all, assert_contains, id, refusals, stage};

fn two_namespaces() -> Cluster {
    Cluster::with(&Config::default().namespaces(&["dev", "qa"]))
}

fn purging() -> Config {
    Config::default().set("tenant.namespaces.purge_removed", true)
}

#[test]
fn by_default_a_removed_namespace_is_released_with_its_limits() {
    let mut cluster = two_namespaces();
    assert_eq!(
        stage(&cluster.plan(&Config::default()), Stage::Removal),
        ["release Namespace/team-qa"]
    );
    cluster.apply(&Config::default());
    assert_eq!(cluster.get("Namespace/team-qa").label("tenancy.tf/released"), Some("true"));
    assert_eq!(cluster.get("Namespace/team-qa").annotation("tenancy.tf/members"), None);
    assert!(cluster.has("ResourceQuota/team-qa/tenancy"));
    assert!(!cluster.status.namespaces.contains_key("team-qa"));
}

#[test]
fn it_is_purged_if_the_configuration_asks_and_only_after_all_else() {
    let changes = two_namespaces().plan(&purging());
    assert_eq!(stage(&changes, Stage::Removal), ["purge Namespace/team-qa"]);
    assert_eq!(all(&changes).last().unwrap(), "purge Namespace/team-qa");
}

#[test]
fn one_that_was_written_into_the_record_is_only_released() {
    let mut cluster = Cluster::with(&purging());
    cluster.create("Namespace/ledger", json!({}));
    let uid = Some(cluster.get("Namespace/ledger").uid().to_owned());
    let held = HeldNamespace { uid, ..HeldNamespace::default() };
    cluster.status.namespaces.insert("ledger".parse().unwrap(), held);
    assert_eq!(stage(&cluster.plan(&purging()), Stage::Removal), ["release Namespace/ledger"]);
}

#[test]
fn another_namespace_of_the_same_name_and_labels_is_released_and_not_purged() {
    let mut cluster = two_namespaces();
    let body = cluster.get("Namespace/team-qa").body().clone();
    cluster.delete(&id("Namespace/team-qa"));
    cluster.create("Namespace/team-qa", body);
    assert_eq!(stage(&cluster.plan(&purging()), Stage::Removal), ["release Namespace/team-qa"]);
}

#[test]
fn one_that_was_released_is_not_purged_by_a_state_that_still_lists_it() {
    let mut cluster = two_namespaces();
    let outdated = cluster.private_state.clone();
    cluster.apply(&Config::default());
    cluster.private_state = outdated;
    assert_eq!(stage(&cluster.plan(&purging()), Stage::Removal), ["forget Namespace/team-qa"]);
}

#[test]
fn a_create_purges_nothing_and_a_repair_does_not_even_release() {
    let cluster = two_namespaces();
    let removals = |operation| stage(&cluster.diff(&purging(), operation), Stage::Removal);
    assert_eq!(removals(Operation::Create), ["release Namespace/team-qa"]);
    assert_eq!(removals(Operation::Repair), [""; 0]);
}

#[test]
fn a_purge_that_needs_approval_revokes_access_and_is_queued_once() {
    let mut cluster = two_namespaces();
    let config = purging().set("platform.deletion.require_approval", true);
    let changes = cluster.plan(&config);
    assert_eq!(
        stage(&changes, Stage::Removal),
        ["restrict Namespace/team-qa", "queue Namespace/team-qa"]
    );
    assert_contains(&warnings(&changes), "`tenancy deletions approve team`");
    cluster.apply(&config);
    assert!(
        cluster.has("Namespace/team-qa") && !cluster.has("RoleBinding/team-qa/tenancy-owner-admin")
    );
    // Not even a platform that stops asking for approval lets it go.
    assert_eq!(all(&cluster.plan(&purging())), [""; 0]);
}

#[test]
fn what_kubernetes_and_the_provider_made_does_not_count_against_emptiness() {
    let mut cluster =
        Cluster::with(&Config::default().namespaces(&["dev", "qa"]).manifests(&[SETTINGS]));
    cluster.create("ServiceAccount/team-qa/default", json!({}));
    cluster.create("ConfigMap/team-qa/kube-root-ca.crt", json!({}));
    let uid = cluster.get("ConfigMap/team-qa/settings").uid().to_owned();
    cluster.create(
        "Pod/team-qa/child",
        json!({ "metadata": { "ownerReferences": [{ "uid": uid }] } }),
    );
    let changes = cluster.plan(&purging().set("tenant.namespaces.purge_only_if_empty", true));
    assert_eq!(refusals(&changes), "");
    assert_eq!(
        stage(&changes, Stage::Removal),
        ["require empty Namespace/team-qa", "purge Namespace/team-qa"]
    );
}

#[test]
fn a_members_object_or_any_claim_stops_a_purge_that_asks_for_emptiness() {
    let mut cluster =
        Cluster::with(&Config::default().namespaces(&["dev", "qa"]).manifests(&[CLAIM]));
    cluster.create("ConfigMap/team-qa/notes", json!({}));
    for switch in ["tenant.namespaces.purge_only_if_empty", "platform.deletion.only_if_empty"] {
        let changes = cluster.plan(&purging().set(switch, true));
        assert_eq!(changes.extent, Extent::Nothing);
        assert_contains(&refusals(&changes), "team-qa may be purged only when it is empty");
        assert_contains(&refusals(&changes), ": ConfigMap/notes, PersistentVolumeClaim/data");
    }
}

#[test]
fn a_namespace_is_released_however_many_objects_templates_have_made_in_it() {
    let mut cluster = Cluster::with(&Config::default());
    let long = |number| id(&format!("ConfigMap/team-dev/{}{number}", "x".repeat(240)));
    cluster.status.inventory.extend((0..850).map(long));
    cluster.execute(&cluster.plan_destroy(&Config::default()));
    let released = cluster.get("Namespace/team-dev");
    assert!(size::of_annotations(released) <= size::MAX_ANNOTATIONS);
    assert!(released::has_unlisted_inventory(released));
}

#[test]
fn what_add_ons_put_into_every_namespace_does_not_count_against_emptiness() {
    let config = Config::default()
        .set("tenant.namespaces.on_delete_purge_namespaces", true)
        .set("tenant.namespaces.purge_only_if_empty", true);
    let mut cluster = Cluster::with(&config);
    for address in [
        "ConfigMap/team-dev/istio-ca-root-cert",
        "ResourceQuota/team-dev/gke-resource-quotas",
        "ConfigMap/team-dev/trust-bundle",
    ] {
        cluster.create(address, json!({}));
    }
    assert!(refusals(&cluster.plan_destroy(&config)).ends_with("again: ConfigMap/trust-bundle"));
    let ignoring = config.set("platform.deletion.ignore", ["ConfigMap/trust-bundle"]);
    assert_eq!(refusals(&cluster.plan_destroy(&ignoring)), "");
}

#[test]
fn a_claim_cannot_be_ignored_and_an_entry_needs_its_kind() {
    let error =
        |entry| crate::errors::<IntegrationConfig>(&json!({ "deletion": { "ignore": [entry] } }));
    assert_contains(&error("PersistentVolumeClaim/cache"), "may hold data, and always counts");
    assert_contains(&error("trust-bundle"), "is not a kind and an exact name");
}
