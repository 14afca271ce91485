use serde_json::json;
use tenancy_core::diff::{Extent, Operation, Stage};
use tenancy_core::disclosure::Disclosure;

use super::{CLAIM, FORBIDDEN, SETTINGS, drift_with, warnings};
use crate::simulation::{Cluster, Config, all, assert_contains, id, refusals, stage, subjects};

const LIVE_SETTINGS: &str = "ConfigMap/team-dev/settings";
const NODE_PORT: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: NodePort}}";

fn with(manifests: &[&str]) -> Config {
    Config::default().manifests(manifests)
}

fn binding_to(role: &str) -> Config {
    with(&[&format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: b}}, \
         roleRef: {{name: {role}}}}}"
    )])
}

#[test]
fn what_other_objects_need_is_applied_first() {
    let changes = Cluster::default().plan(&with(&[CLAIM, SETTINGS]));
    assert_eq!(
        stage(&changes, Stage::Templates),
        ["apply ConfigMap/team-dev/settings", "apply PersistentVolumeClaim/team-dev/data"]
    );
}

#[test]
fn a_changed_field_is_drift() {
    let mut cluster = Cluster::with(&with(&[SETTINGS]));
    cluster.edit(LIVE_SETTINGS, &["data", "a"], "edited");
    let changes = cluster.plan(&with(&[SETTINGS]));
    for (setting, shown) in
        [(Some(true), "edited, want b"), (None, "changed"), (Some(false), "differs")]
    {
        assert_eq!(
            drift_with(&changes, Disclosure::from_setting(setting)),
            [format!("ConfigMap/team-dev/settings: data.a: {shown}")]
        );
    }
}

#[test]
fn drift_quotes_a_guardrail_only_when_asked() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, \
               spec: {containers: [{name: a, image: hunter2.example/a}]}}";
    let config = with(&[pod]).set("tenant.image_registries", json!({ "allowed": ["ghcr.io"] }));
    let changes = Cluster::with(&Config::default()).plan(&config);
    let shown = |disclosure| drift_with(&changes, disclosure).join("\n");
    let by_default = shown(Disclosure::default());
    assert!(
        by_default.contains("containers[0].image") && !by_default.contains("hunter2"),
        "{by_default}"
    );
    assert!(shown(Disclosure::FreeText).contains("hunter2"));
}

#[test]
fn an_object_without_sync_is_made_once() {
    let config =
        with(&[SETTINGS]).set("tenant.template", json!([{ "name": "base", "sync": false }]));
    let mut cluster = Cluster::with(&config);
    assert!(cluster.has(LIVE_SETTINGS));
    cluster.delete(&id(LIVE_SETTINGS));
    assert_eq!(all(&cluster.plan(&config)), [""; 0]);
}

#[test]
fn a_broken_template_stops_a_create_before_anything_is_made() {
    let changes = Cluster::default().plan(&with(&[FORBIDDEN]));
    assert_eq!(changes.extent, Extent::Nothing);
    assert_contains(&refusals(&changes), "ConfigMap/other/x is outside team-dev");
}

#[test]
fn someone_elses_object_is_not_overwritten_even_if_the_record_lists_its_name() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.create(LIVE_SETTINGS, json!({}));
    for is_listed in [false, true] {
        cluster.status.inventory.extend(is_listed.then(|| id(LIVE_SETTINGS)));
        let changes = cluster.plan(&with(&[SETTINGS]));
        assert_contains(&refusals(&changes), "settings exists, and is someone else's");
        assert_eq!(all(&changes), [""; 0]);
    }
    // Nor is it pruned.
    assert_eq!(all(&cluster.plan(&Config::default())), [""; 0]);
}

#[test]
fn an_own_object_that_has_lost_its_labels_is_repaired() {
    let mut cluster = Cluster::with(&with(&[SETTINGS]));
    cluster.edit(LIVE_SETTINGS, &["metadata", "labels"], json!({}));
    assert_eq!(all(&cluster.plan(&with(&[SETTINGS]))), ["apply ConfigMap/team-dev/settings"]);
}

#[test]
fn an_object_that_breaks_a_guardrail_is_refused_or_warned_of_as_a_members_would_be() {
    let denied = with(&[NODE_PORT]).set("tenant.network.deny_node_ports", true);
    assert_contains(
        &refusals(&Cluster::default().plan(&denied)),
        "does not allow the service type",
    );

    let slow = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: p}, spec: {storageClassName: slow}}";
    let warned = with(&[slow])
        .set("tenant.storage_classes.allowed", ["fast"])
        .set("tenant.enforcement", "warn");
    let changes = Cluster::default().plan(&warned);
    assert_eq!(refusals(&changes), "");
    assert_contains(&warnings(&changes), "PersistentVolumeClaim/team-dev/p breaks a guardrail");
}

#[test]
fn an_immutable_field_changes_only_if_the_template_allows_a_replacement() {
    let cluster = Cluster::with(&binding_to("view"));
    assert_contains(
        &refusals(&cluster.plan(&binding_to("edit"))),
        "set `replace_on_immutable_change`",
    );
    let allowed = binding_to("edit").set("template.replace_on_immutable_change", true);
    assert_eq!(all(&cluster.plan(&allowed)), ["replace RoleBinding/team-dev/b"]);
}

#[test]
fn a_claim_is_never_replaced() {
    let of_class = |class| {
        let spec = format!("}}, spec: {{storageClassName: {class}}}}}");
        with(&[&CLAIM.replace("}}", &spec)]).set("template.replace_on_immutable_change", true)
    };
    let changes = Cluster::with(&of_class("slow")).plan(&of_class("fast"));
    assert_contains(&refusals(&changes), "a claim is never replaced");
}

#[test]
fn what_no_template_wants_is_deleted_but_a_claim_is_kept_and_the_default_account_reset() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}";
    let changes = Cluster::with(&with(&[SETTINGS, CLAIM, account])).plan(&Config::default());
    assert_eq!(
        all(&changes),
        [
            "unprotect PersistentVolumeClaim/team-dev/data",
            "delete ConfigMap/team-dev/settings",
            "reset ServiceAccount/team-dev/default",
        ]
    );
    assert_contains(&warnings(&changes), "PersistentVolumeClaim/team-dev/data was kept");
}

#[test]
fn with_prune_data_only_the_tenants_own_apply_deletes_a_claim() {
    let cluster = Cluster::with(&with(&[CLAIM]));
    let next = Config::default().set("tenant.namespaces.prune_data", true);
    assert_eq!(all(&cluster.plan(&next)), ["delete PersistentVolumeClaim/team-dev/data"]);

    let repair = cluster.diff(&next, Operation::Repair);
    assert_eq!(all(&repair), [""; 0]);
    assert!(repair.status_after.inventory.contains(&id("PersistentVolumeClaim/team-dev/data")));
}

#[test]
fn what_was_made_elsewhere_for_a_released_namespace_is_kept() {
    let outside =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NAMESPACE}', namespace: shared}}";
    let config = with(&[outside]).set("platform.templates.target_namespaces", ["shared"]);
    let mut cluster = Cluster::default();
    cluster.create("Namespace/shared", json!({}));
    cluster.apply(&config.namespaces(&["dev", "qa"]));
    assert_eq!(
        stage(&cluster.plan(&config), Stage::Templates),
        ["unprotect ConfigMap/shared/team-qa"]
    );
    let purging = config.set("tenant.namespaces.purge_removed", true);
    assert_eq!(
        stage(&cluster.plan(&purging), Stage::Templates),
        ["delete ConfigMap/shared/team-qa"]
    );
}

#[test]
fn an_object_is_left_to_the_members_once_its_template_stops_syncing() {
    let mut cluster = Cluster::with(&with(&[SETTINGS]));
    let config =
        with(&[SETTINGS]).set("tenant.template", json!([{ "name": "base", "sync": false }]));
    assert_eq!(all(&cluster.plan(&config)), ["unprotect ConfigMap/team-dev/settings"]);
    cluster.apply(&config);
    assert_eq!(cluster.get(LIVE_SETTINGS).annotation("tenancy.tf/protected"), None);
}

#[test]
fn not_even_the_debug_form_of_a_change_has_an_objects_content() {
    let secret = SETTINGS.replace("a: b", "a: hunter2");
    let changes = Cluster::with(&with(&[&secret])).plan(&Config::default());
    let debug = format!("{changes:?}");
    assert!(debug.contains("settings") && !debug.contains("hunter2"), "{debug}");
}

#[test]
fn a_namespace_names_the_workloads_whose_replicas_a_template_decides() {
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}";
    let config = with(&[web, SETTINGS]);
    let mut cluster = Cluster::with(&config);
    let mut noted_after = |config: &Config| {
        cluster.execute(&cluster.plan(config));
        cluster.get("Namespace/team-dev").annotation("tenancy.tf/fixed-replicas").map(String::from)
    };
    let fixed = Some("deployments.apps/web".to_owned());
    assert_eq!(noted_after(&config), fixed);
    assert_eq!(noted_after(&with(&[FORBIDDEN])), fixed);
    assert_eq!(noted_after(&config.set("template.ignore_fields", ["spec.paused"])), fixed);
    assert_eq!(noted_after(&config.set("template.ignore_fields", ["Deployment:spec"])), None);
}

#[test]
fn a_job_that_deletes_itself_runs_once_for_each_content() {
    const JOB: &str = "Job/team-dev/migrate";
    let running = |image: &str| {
        with(&[&format!(
            "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}}, spec: \
             {{ttlSecondsAfterFinished: 60, template: {{spec: {{containers: [{{image: {image}}}]}}}}}}}}"
        )])
    };
    let mut cluster = Cluster::with(&running("one"));
    assert_contains(
        &refusals(&cluster.plan(&running("two"))),
        "spec.template of Job/team-dev/migrate is immutable",
    );
    cluster.edit(JOB, &["status", "conditions"], json!([{ "type": "Complete", "status": "True" }]));
    assert_eq!(all(&cluster.plan(&running("two"))), [format!("replace {JOB}")]);

    cluster.delete(&id(JOB));
    assert_eq!(all(&cluster.plan(&running("one"))), [""; 0]);
    assert_eq!(all(&cluster.plan(&running("two"))), [format!("apply {JOB}")]);
    cluster.delete(&id("Namespace/team-dev"));
    assert_eq!(stage(&cluster.plan(&running("one")), Stage::Templates), [format!("apply {JOB}")]);
}

#[test]
fn the_defaults_for_members_do_not_hold_for_a_template() {
    let agent = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}], \
                 priorityClassName: system-node-critical, tolerations: [{operator: Exists}]}}";
    let service = "{apiVersion: v1, kind: Service, metadata: {name: s}, \
                   spec: {externalIPs: [192.0.2.1]}}";
    let config = with(&[agent, service]);
    assert_eq!(refusals(&Cluster::default().plan(&config)), "");
    let with_block = config.set("tenant.services", json!({}));
    assert_contains(&refusals(&Cluster::default().plan(&with_block)), "the external IP");
}

#[test]
fn an_account_outlasts_what_is_finalized_as_it_and_people_go_first() {
    let applied = with(&[
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer}, \
         roleRef: {kind: ClusterRole, name: admin}, \
         subjects: [{kind: ServiceAccount, name: deployer}, {kind: User, name: bob}]}",
        "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: app}, \
         spec: {serviceAccountName: deployer}}",
    ]);
    let (mut cluster, next) = (Cluster::with(&applied), Config::default());
    assert_eq!(
        stage(&cluster.plan(&next), Stage::Revoke),
        ["delete RoleBinding/team-dev/deployer"]
    );

    cluster.edit("HelmRelease/team-dev/app", &["metadata", "finalizers"], ["finalizers.fluxcd.io"]);
    assert_eq!(
        all(&cluster.plan(&next)),
        [
            "remove subjects from RoleBinding/team-dev/deployer",
            "delete HelmRelease/team-dev/app",
            "wait for HelmRelease/team-dev/app",
            "delete RoleBinding/team-dev/deployer",
            "delete ServiceAccount/team-dev/deployer",
        ]
    );
    cluster.withdraw(&cluster.declarations(&applied, &next), next.now);
    assert_eq!(subjects(cluster.get("RoleBinding/team-dev/deployer")), ["deployer"]);
}

#[test]
fn a_job_that_a_sleep_has_suspended_is_no_drift() {
    let config =
        with(&["{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {suspend: false}}"]);
    let mut cluster = Cluster::with(&config);
    cluster.edit("Job/team-dev/a", &["spec", "suspend"], true);
    assert_eq!(all(&cluster.plan(&config)), ["apply Job/team-dev/a"]);
    cluster.edit("Job/team-dev/a", &["metadata", "annotations", "tenancy.tf/suspended"], "true");
    assert_eq!(all(&cluster.plan(&config)), [""; 0]);
}
