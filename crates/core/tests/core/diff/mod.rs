//! What the diff decides, with one file for each of its own.

mod argocd;
mod bindings;
mod clear;
mod destroy;
mod environments;
mod foreign;
mod limits;
mod namespace_deletion;
mod others_bindings;
mod previews;
mod properties;
mod restored;
mod revocation;
mod sizes;
mod sleep;
mod templates;
mod tenant_templates;
mod withdrawal;

use serde_json::json;
use tenancy_core::diff::ChangeSet;
use tenancy_core::disclosure::Disclosure;
use tenancy_core::report::drift::Drift;
use tenancy_core::words;

use crate::simulation::{Cluster, Config, all, id};

const SETTINGS: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}";
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";
/// No template may make this without the platform's permission.
const FORBIDDEN: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: other}}";

/// What a refresh would show of `changes`, one object on a line.
fn drift(changes: &ChangeSet) -> Vec<String> {
    drift_with(changes, Disclosure::default())
}

fn drift_with(changes: &ChangeSet, disclosure: Disclosure) -> Vec<String> {
    let mut drift = Drift::default();
    drift.add_changes(changes);
    drift
        .describe(disclosure)
        .iter()
        .map(|(id, difference)| format!("{id}: {difference}"))
        .collect()
}

/// What an apply of `next` takes away before it does anything else.
fn withdrawn(cluster: &Cluster, applied: &Config, next: &Config) -> ChangeSet {
    cluster.above(&cluster.declarations(applied, next), next.now)
}

/// The titles and the details of the warnings that come with `changes`.
fn warnings(changes: &ChangeSet) -> String {
    let of_steps = changes.steps.iter().filter_map(|step| step.warning.as_ref());
    let foreign = tenancy_core::diff::foreign::warning(&changes.foreign.iter().collect::<Vec<_>>());
    let warnings = changes.warnings.iter().chain(of_steps).chain(&foreign);
    words::join(warnings.map(|warning| format!("{}: {}", warning.title, warning.detail)), "\n")
}

#[test]
fn a_create_makes_the_namespace_then_its_limits_then_templates_and_access_last() {
    let changes = Cluster::default().plan(&Config::default().manifests(&[SETTINGS]));
    assert_eq!(
        all(&changes),
        [
            "create Namespace/team-dev",
            "create ResourceQuota/team-dev/tenancy",
            "create NetworkPolicy/team-dev/tenancy-isolation",
            "apply ConfigMap/team-dev/settings",
            "create ClusterRole/tenancy-classes-team",
            "create ClusterRoleBinding/tenancy-classes-team",
            "create RoleBinding/team-dev/tenancy-owner-admin",
            "create RoleBinding/team-dev/tenancy-editor-edit",
        ]
    );
}

#[test]
fn the_record_lists_what_is_about_to_be_made_and_what_is_about_to_go() {
    let cluster = Cluster::with(&Config::default().manifests(&[CLAIM]));
    let next = Config::default().manifests(&[SETTINGS]).namespaces(&["qa"]);
    let changes = cluster.plan(&next.set("tenant.access_control.editors.users", ["cy"]));

    let [before, after] = [&changes.status_before, &changes.status_after].map(|status| {
        let members = words::join(status.members.iter().map(|member| &member.subject), ", ");
        [
            words::join(status.namespaces.keys(), ", "),
            members,
            words::join(status.inventory.iter().filter(|id| id.namespace.is_some()), ", "),
        ]
    });
    assert_eq!(
        before,
        [
            "team-dev, team-qa",
            "User ann, User bob, User cy",
            "ConfigMap/team-qa/settings, PersistentVolumeClaim/team-dev/data"
        ]
    );
    assert_eq!(after, ["team-qa", "User ann, User cy", "ConfigMap/team-qa/settings"]);
}

#[test]
fn drift_names_each_object_and_field_once() {
    let config = Config::default();
    let mut cluster = Cluster::with(&config);
    cluster.edit("ResourceQuota/team-dev/tenancy", &["spec", "hard", "pods"], "99");
    cluster.delete(&id("NetworkPolicy/team-dev/tenancy-isolation"));
    cluster.bind("RoleBinding/team-dev/tenancy-editor-edit", "admin", &["bob"]);
    let labels = json!({ "tenancy.tf/tenant": "team" });
    cluster.edit("RoleBinding/team-dev/tenancy-editor-edit", &["metadata", "labels"], labels);
    assert_eq!(
        drift(&cluster.plan(&config)),
        [
            "NetworkPolicy/team-dev/tenancy-isolation: missing",
            "ResourceQuota/team-dev/tenancy: spec.hard.pods: 99, want 10",
            "RoleBinding/team-dev/tenancy-editor-edit: roleRef.name: admin, want edit",
        ]
    );
}

#[test]
fn a_missing_namespace_stands_for_all_that_was_in_it() {
    let config = Config::default().manifests(&[SETTINGS]);
    let mut cluster = Cluster::with(&config);
    cluster.delete(&id("Namespace/team-dev"));
    assert_eq!(drift(&cluster.plan(&config)), ["Namespace/team-dev: missing"]);
}

#[test]
fn labels_of_other_tools_and_respelt_quantities_are_no_drift() {
    let config = Config::default().set("quota.hard.pods", "1000");
    let mut cluster = Cluster::with(&config);
    cluster.edit("ResourceQuota/team-dev/tenancy", &["spec", "hard", "pods"], "1k");
    cluster.edit("Namespace/team-dev", &["metadata", "labels", "istio-injection"], "enabled");
    assert_eq!(all(&cluster.plan(&config)), [""; 0]);
}
