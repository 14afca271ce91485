//! The objects that all tenants of a cluster share.

use serde_json::json;
use tenancy_core::guardrail::Reservations;
use tenancy_core::object::{Kind, elements};
use tenancy_core::{install, words};

/// Clusters that hold this revision of the install report any difference from it as drift. So a
/// change of this snapshot after a release needs a new `REVISION`.
#[test]
fn the_install_is_unchanged() {
    let objects = install::objects(0, Some(&Kind::MUTATING_POLICY), &Reservations::default());
    let documents = objects.iter().map(|object| format!("{:#}", object.body()));
    insta::assert_snapshot!("install", words::join(documents, "\n"));
}

#[test]
fn many_reservations_fit_into_expressions_and_are_read_back() {
    let tenant = |number| {
        let hosts: Vec<_> = (0..5).map(|it| format!("h{it}.t{number}.example.org")).collect();
        let block = json!({ "allowed": hosts, "allowed_regex": format!(r#"^'"\\{number}$"#) });
        json!({ "name": format!("t{number}"), "host_validation_config": block })
    };
    let reserved: Reservations =
        (0..600).map(|it| Reservations::of_tenant(&tenant(it)).unwrap()).collect();
    let objects = install::objects(0, None, &reserved);
    let policy = objects.iter().find(|it| it.id == install::reservations::id()).unwrap();
    let variables = elements(&policy["spec"]["variables"]).iter();
    let sizes: Vec<_> = variables.map(|it| it["expression"].as_str().unwrap().len()).collect();
    assert!(sizes.iter().sum::<usize>() > 100_000 && sizes.iter().all(|size| *size < 100_000));
    assert_eq!(install::reservations::read(policy), reserved);
}
