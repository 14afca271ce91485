use serde_json::json;
use tenancy_core::model::{Quota, Spec};
use tenancy_core::object::Object;
use tenancy_core::record::Record;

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
