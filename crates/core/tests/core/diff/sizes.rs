//! What Kubernetes could not store is refused before any write.

use serde_json::json;
use tenancy_core::diff::Extent;
use tenancy_core::model::{Spec, Template};
use tenancy_core::record::Record;
use tenancy_core::refusal::Outlook;
use tenancy_core::size;

use crate::simulation::{Cluster, Config, assert_contains, id, refusals};

fn users(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("someone.with.a.long.name.{number}@example.org")).collect()
}

#[track_caller]
fn assert_refused(cluster: &Cluster, config: &Config, reason: &str) {
    let changes = cluster.plan(config);
    assert_eq!(changes.extent, Extent::Nothing);
    assert_contains(&refusals(&changes), reason);
    assert!(changes.refusals().all(|refusal| refusal.outlook() == Outlook::Final));
}

#[test]
fn two_thousand_members_are_all_inside_the_tenant() {
    let cluster =
        Cluster::with(&Config::default().set("tenant.access_control.viewers.users", users(2000)));
    let noted = cluster.get("Namespace/team-dev").annotation("tenancy.tf/members").unwrap();
    assert_eq!(noted.lines().count(), 2002);
}

#[test]
fn annotations_that_do_not_fit_are_refused_with_the_largest() {
    let config = Config::default().set("tenant.access_control.viewers.users", users(6000));
    let reason = "where 256 KiB fit. The largest are tenancy.tf/members (";
    assert_refused(&Cluster::default(), &config, reason);
}

#[test]
fn other_peoples_annotations_count_too() {
    let mut cluster = Cluster::with(&Config::default());
    cluster.edit(
        "Namespace/team-dev",
        &["metadata", "annotations", "theirs"],
        "x".repeat(250 << 10),
    );
    let config = Config::default().set("tenant.access_control.viewers.users", users(200));
    assert_refused(&cluster, &config, "The largest are theirs (250 KiB)");
}

#[test]
fn a_record_lists_twelve_thousand_objects_but_not_sixteen_thousand() {
    let mut cluster = Cluster::with(&Config::default());
    let object = |number| id(&format!("ConfigMap/team-dev/settings-{number}"));
    cluster.status.inventory.extend((0..12_000).map(object));
    assert_eq!(refusals(&cluster.plan(&Config::default())), "");
    cluster.status.inventory.extend((12_000..16_000).map(object));
    assert_refused(
        &cluster,
        &Config::default(),
        "lists 16000 objects of templates, and would take",
    );
}

#[test]
fn a_templates_object_and_its_sensitive_arguments_have_their_limits() {
    let data = json!({ "a": "x".repeat(1100 << 10) });
    let manifest = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "c" }, "data": data });
    let config = Config::default().manifests(&[&manifest.to_string()]);
    assert_refused(
        &Cluster::default(),
        &config,
        "the data of ConfigMap/team-dev/c would take 1100 KiB",
    );

    let mut record = Record::new(Template::KIND.named("t"));
    record.set_document::<Template>(&json!({ "sensitive_manifests": [manifest.to_string()] }));
    let refusal = size::check_record(&record, &record.status).unwrap_err().to_string();
    assert_contains(&refusal, "its sensitive arguments would take 1101 KiB, where 1024 KiB fit");
}
