use serde_json::json;
use tenancy_core::diff::destroy::{approve, approved, reject};
use tenancy_core::diff::{Contents, Stage};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::Object;
use tenancy_core::record::{Phase, Record};
use tenancy_core::words;

use crate::simulation::{Cluster, Config, TEAM, all, assert_contains, refusals, stage};

fn purging() -> Config {
    Config::default().set("tenant.namespaces.on_delete_purge_namespaces", true)
}

/// A tenant whose templates have made a binding, a ConfigMap and a claim in `shared`.
fn reaching_outside(config: &Config) -> Cluster {
    let config = config.set("platform.templates.target_namespaces", ["shared"]).manifests(&[
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: shared}}",
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: p, namespace: shared}}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: shared}}",
    ]);
    let mut cluster = Cluster::default();
    cluster.create("Namespace/shared", json!({}));
    cluster.apply(&config);
    cluster
}

#[test]
fn a_destroy_takes_all_access_away_and_releases() {
    let config = Config::default().set("tenant.storage_classes", json!({}));
    assert_eq!(
        all(&reaching_outside(&config).plan_destroy(&config)),
        [
            "delete RoleBinding/team-dev/tenancy-editor-edit",
            "delete RoleBinding/team-dev/tenancy-owner-admin",
            "delete ClusterRole/tenancy-classes-team",
            "delete ClusterRoleBinding/tenancy-classes-team",
            "delete RoleBinding/shared/b",
            "release Namespace/team-dev",
        ]
    );
}

#[test]
fn a_purge_takes_what_templates_made_elsewhere_but_no_claim() {
    assert_eq!(
        stage(&reaching_outside(&purging()).plan_destroy(&purging()), Stage::Removal),
        ["purge Namespace/team-dev", "delete ConfigMap/shared/c"]
    );
}

#[test]
fn the_more_careful_of_the_private_state_and_the_arguments_or_the_record_counts() {
    let careful = Config::default()
        .set("tenant.deletion_protection", true)
        .set("tenant.namespaces.purge_only_if_empty", true);
    for [applied, arguments] in [[&careful, &purging()], [&purging(), &careful]] {
        let applied = Cluster::with(applied).private_state.unwrap();
        let mut record = Record::new(Tenant::KIND.named(TEAM));
        record.set_document::<Tenant>(arguments.tenant_document());
        for private_state in [
            applied.clone().no_looser_than(&arguments.tenant),
            applied.no_looser_than_record(&record),
        ] {
            assert!(!private_state.purge_on_delete && private_state.only_if_empty);
            let refusal = private_state.check_unprotected().unwrap_err().to_string();
            assert_contains(&refusal, "Tenant/team has `deletion_protection`");
        }
    }
}

/// A tenant whose update has queued `team-old`, and whose destroy has then queued `team-dev`.
fn queued(config: &Config) -> (Cluster, Record) {
    let config = config
        .set("tenant.namespaces.purge_removed", true)
        .set("platform.deletion.require_approval", true);
    let mut cluster = Cluster::with(&config.namespaces(&["dev", "old"]));
    cluster.apply(&config);
    cluster.execute(&cluster.plan_destroy(&config));

    let mut record = Record::new(Tenant::KIND.named(TEAM));
    record.set_document::<Tenant>(config.tenant_document());
    record.status = cluster.status.clone();
    record.status.phase = Phase::Queued;
    (cluster, record)
}

fn both_namespaces(cluster: &Cluster) -> [Object; 2] {
    ["Namespace/team-dev", "Namespace/team-old"].map(|address| cluster.get(address).clone())
}

#[test]
fn an_approval_purges_all_that_is_queued() {
    let (cluster, record) = queued(&purging());
    let removals =
        approved(&record, &both_namespaces(&cluster), &purging().shared.inherited.config.deletion);
    let changes = approve(&record, &removals, &Contents::new());
    assert_eq!(all(&changes), ["purge Namespace/team-dev", "purge Namespace/team-old"]);
    assert!(changes.status_after.namespaces.is_empty());
}

#[test]
fn an_approval_keeps_the_condition_that_the_purge_was_queued_with() {
    let (mut cluster, record) =
        queued(&purging().set("tenant.namespaces.purge_only_if_empty", true));
    cluster.create("ConfigMap/team-old/notes", json!({}));
    let contents = [("team-old".to_owned(), vec![cluster.get("ConfigMap/team-old/notes").clone()])];
    let removals =
        approved(&record, &both_namespaces(&cluster), &purging().shared.inherited.config.deletion);
    let changes = approve(&record, &removals, &contents.into());
    assert_contains(&refusals(&changes), "team-old may be purged only when it is empty");
    cluster.execute(&changes);
    assert!(cluster.has("Namespace/team-dev") && cluster.has("Namespace/team-old"));
}

#[test]
fn a_rejection_releases_what_was_removed_and_keeps_what_the_tenant_comes_back_with() {
    let (cluster, record) = queued(&purging());
    let changes = reject(&record, &both_namespaces(&cluster));
    assert_eq!(all(&changes), ["release Namespace/team-old"]);
    assert_eq!(words::list(changes.status_after.namespaces.keys()), "team-dev");
}
