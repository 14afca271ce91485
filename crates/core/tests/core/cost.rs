//! Prices, and quotas against the nodes.

use serde_json::{Value, json};
use tenancy_core::keys;
use tenancy_core::model::IntegrationConfig;
use tenancy_core::object::{Kind, Object};
use tenancy_core::report::cost::{Grouping, Level};
use tenancy_core::report::meter::Meter;
use tenancy_core::report::usage::{Capacity, Usage};
use tenancy_core::schema::Decoder;

use crate::errors;
use crate::simulation::assert_contains;

pub fn quota(namespace: &str, spec: &Value, used: &Value) -> Object {
    let body = json!({ "spec": spec, "status": { "used": used } });
    Object::new(Kind::RESOURCE_QUOTA.within(namespace, "tenancy"), body)
}

/// `prod` has a quota on everything, which still counts creates that have failed. `dev` has one on only some of its pods.
fn meter() -> Meter {
    let monthly =
        json!({ "cpu": "20", "storage": "0.1", "nvidia.com/gpu": "300", "secrets": "0.5" });
    let prices = Decoder::read(&json!({ "currency": "EUR", "monthly": monthly })).unwrap();
    let all = |cpu, storage| json!({ "cpu": cpu, "requests.storage": storage, "requests.nvidia.com/gpu": "1", "count/secrets": "2" });
    let scoped = json!({ "hard": { "requests.cpu": "2" }, "scopes": ["Terminating"] });
    let mut meter = Meter::new(prices);
    meter.set(&quota("prod", &json!({ "hard": all("8", "100Gi") }), &all("1500m", "512Mi")));
    meter.set(&quota("dev", &scoped, &json!({ "requests.cpu": "0" })));
    for name in ["prod", "dev"] {
        let namespace = Object::new(Kind::NAMESPACE.named(name), json!({}));
        meter.set(&namespace.with_label(keys::TENANT, "team").with_label(keys::ENVIRONMENT, name));
    }
    meter
}

#[test]
fn requests_are_added_up_from_the_objects_and_only_other_kinds_come_from_the_quota() {
    let mut meter = meter();
    assert_eq!(meter.priced_kinds(), [Kind::CLAIM, Kind::POD].into());
    let resources = json!({ "resources": { "requests": { "cpu": "250m", "storage": "10Gi" } } });
    for namespace in ["dev", "prod", "other"] {
        meter.set(&Object::new(
            Kind::POD.within(namespace, "a"),
            json!({ "spec": { "containers": [resources] } }),
        ));
        meter.set(&Object::new(Kind::CLAIM.within(namespace, "a"), json!({ "spec": resources })));
    }
    let report = meter.report(&Grouping::By(Level::Environment));
    let of = |name: &str| {
        let cost = report.lines[&vec!["team".to_owned(), name.to_owned()]].to_json();
        json!(["reserved", "requested", "uncapped", "unmeasured"].map(|it| &cost[it]))
    };
    assert_eq!(of("prod"), json!([471.0, 7.0, [], []]));
    assert_eq!(
        of("dev"),
        json!([40.0, 6.0, ["cpu", "nvidia.com/gpu", "secrets", "storage"], ["secrets"]])
    );
    assert_eq!(
        report.total.to_json()["amounts"]["cpu"],
        json!({ "reserved": "10", "requested": "500m" })
    );
}

#[test]
fn a_namespace_that_is_being_deleted_is_not_counted() {
    let (mut meter, grouping) = (meter(), Grouping::By(Level::Namespace));
    let before = meter.report(&grouping);
    let deleted = json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } });
    let preview = Object::new(Kind::NAMESPACE.named("pr-42"), deleted);
    meter.set(&preview.with_label(keys::TENANT, "other"));
    let after = meter.report(&grouping);
    assert!(after.lines.keys().eq(before.lines.keys()), "{:?}", after.lines.keys());
    assert_eq!(after.total.to_json(), before.total.to_json());
}

#[test]
fn namespaces_without_the_label_share_a_line() {
    let report = meter().report(&Grouping::ByLabel("cost-centre".parse().unwrap()));
    assert_eq!(report.lines.keys().collect::<Vec<_>>(), [&[""]]);
}

#[test]
fn the_providers_own_labels_can_group_too() {
    let report = meter().report(&Grouping::ByLabel(keys::ENVIRONMENT.parse().unwrap()));
    assert_eq!(report.lines.keys().collect::<Vec<_>>(), [&["dev"], &["prod"]]);
}

#[test]
fn a_bad_price_is_an_error_at_its_key() {
    for (currency, monthly, expected) in [
        ("EUR", json!({ "cpu": "-1" }), "prices.monthly[\"cpu\"]: \"-1\" is not a price"),
        ("EUR", json!({ "cpu": "NaN" }), "is not a price"),
        ("EUR", json!({ "memmory": "1" }), "did you mean \"memory\""),
        ("EUR", json!({ "cpu": "1", "requests.cpu": "1" }), "the same resource as cpu"),
        ("EUR", json!({}), "it has no price"),
        ("=1+1", json!({ "cpu": "1" }), "is not a currency"),
    ] {
        let document = json!({ "prices": { "currency": currency, "monthly": monthly } });
        assert_contains(&errors::<IntegrationConfig>(&document), expected);
    }
}

#[test]
fn quotas_are_compared_with_the_nodes_that_take_pods() {
    let node = |unschedulable: bool| {
        let allocatable = json!({ "cpu": "4", "nvidia.com/gpu": "2", "hugepages-2Mi": "0" });
        let body = json!({ "spec": { "unschedulable": unschedulable }, "status": { "allocatable": allocatable } });
        Object::new(Kind::NODE.named("a"), body)
    };
    let quotas = [
        json!({ "cpu": "9", "requests.cpu": "8" }),
        json!({ "cpu": "4", "requests.nvidia.com/gpu": "1" }),
    ]
    .map(|hard| Usage::of_quota(&quota("a", &json!({ "hard": hard }), &Value::Null)));
    let found = Capacity::of_nodes([false, false, true].map(node), &quotas.each_ref());
    let found: Vec<_> =
        found.iter().map(|it| (it.resource.as_str(), it.percent(), it.uncapped)).collect();
    assert_eq!(
        found,
        [
            ("cpu", Some(150), 0),
            ("memory", None, 2),
            ("nvidia.com/gpu", Some(25), 1),
            ("pods", None, 2)
        ]
    );
}
