use serde_json::json;
use tenancy_core::model::{Quota, Spec, TemplateInstance, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::Record;
use tenancy_core::revision::revision_of;

use crate::simulation::{Cluster, Config, assert_contains};

#[test]
fn a_spec_has_mtos_shape_and_the_users_spelling() {
    let document = json!({
        "name": "small",
        "hard": { "pods": "1e3" },
        "scopes": [],
        "limit": [{ "type": "Container", "default_request": { "cpu": "0.1" } }],
    });
    let mut record = Record::new(Quota::KIND.named("small"));
    record.set_document::<Quota>(&document);
    let expected = json!({
        "resourcequota": { "hard": { "pods": "1e3" }, "scopes": [] },
        "limitrange": { "limits": [{ "type": "Container", "defaultRequest": { "cpu": "0.1" } }] },
    });
    assert_eq!(record.to_object().body()["spec"], expected);
    assert_eq!(record.document::<Quota>(), document);
}

#[test]
fn a_newer_record_serves_only_if_it_uses_nothing_new() {
    let newer = |spec| {
        let object = Object::new(Quota::KIND.named("q"), json!({ "spec": spec }));
        Record::try_from(object.with_annotation("tenancy.tf/revision", "999"))
            .unwrap()
            .spec::<Quota>()
    };
    assert!(newer(json!({ "resourcequota": { "hard": { "pods": "1" } } })).is_ok());
    for spec in [json!({ "resourcequota": { "burst": true } }), json!({ "scope": "fleet" })] {
        assert!(newer(spec).unwrap_err().to_string().contains("written by a newer provider"));
    }
}

#[test]
fn a_record_with_an_unknown_phase_still_holds_its_namespaces_and_is_never_written() {
    let status = json!({ "phase": "Sleeping", "namespaces": { "ledger": { "uid": "1" } } });
    let record = Record::salvage(Object::new(Tenant::KIND.named("t"), json!({ "status": status })));
    let ledger =
        Object::new(Kind::NAMESPACE.named("ledger"), json!({ "metadata": { "uid": "1" } }));
    assert!(record.status.proves("t", &ledger) && record.status.phase.is_live());
    assert_eq!(record.phase_name(), "Sleeping");
    assert_contains(
        &record.ensure_writable().unwrap_err().to_string(),
        "unknown variant `Sleeping`",
    );
}

#[test]
fn an_update_keeps_what_a_newer_provider_has_noted_of_a_namespace() {
    let config = Config::default();
    let mut cluster = Cluster::with(&config);
    let mut status = json!(cluster.status);
    status["namespaces"]["team-dev"]["deadline"] = "2030".into();
    cluster.status = serde_json::from_value(status).unwrap();
    cluster.apply(&config.namespaces(&["dev", "qa"]));
    assert_eq!(json!(cluster.status)["namespaces"]["team-dev"]["deadline"], "2030");
}

#[test]
fn an_invalid_instance_concerns_only_the_namespaces_that_it_may_be_aimed_at() {
    let labels = [[("kubernetes.io/metadata.name".to_owned(), "mine".to_owned())].into()];
    let concerns = |document| TemplateInstance::may_select(&document, &labels);
    assert!(!concerns(json!({ "sync": "sometimes", "namespace": "theirs" })));
    assert!(concerns(json!({ "sync": "sometimes", "namespace": "mine" })));
    assert!(concerns(json!({ "namespace": ["theirs"] })));
}

#[test]
fn a_record_shuts_out_the_first_release_only_if_it_uses_something_new() {
    let revision = |network| {
        let mut record = Record::new(Tenant::KIND.named("t"));
        record.set_document::<Tenant>(&json!({ "name": "t", "quota": "q", "network": network }));
        revision_of(record.stored())
    };
    assert_eq!(revision(json!({ "restrict_egress": true, "dns_cidrs": null })), Some(1));
    assert_eq!(revision(json!({ "dns_cidrs": [] })), Some(1));
    assert_eq!(revision(json!({ "dns_cidrs": ["169.254.20.10/32"] })), Some(2));
}
