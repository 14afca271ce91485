//! A tenant as a YAML file.

use serde_json::{Value, json};
use tenancy_core::team_file::Reader;

fn errors(only: Option<&[&str]>, text: &str) -> Vec<String> {
    let only = only.map(|all| all.iter().map(ToString::to_string).collect());
    let reader = Reader::new(json!({ "name": "alpha", "quota": "small" }), only).unwrap();
    reader.read(text).unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn each_fault_is_named_with_its_line() {
    for (text, error) in [
        ("# nothing\n", "line 1: it is empty"),
        ("- quota: small", "line 1: expected a tenant's arguments"),
        ("quota: a\n---\nquota: b", "line 3: a second document"),
        ("quota: a\nquota: b", "line 2: the key \"quota\" has two values"),
        ("apiVersion: v1\nkind: Tenant", "`tenancy convert`"),
        (
            "\naccessControl: {}",
            "line 2: accessControl: there is no such argument; did you mean \"access_control\"?",
        ),
        (
            "access_control:\n  owners:\n    users: jo",
            "line 3: access_control.owners.users: expected a list",
        ),
        ("deletion_protection: maybe", "expected true or false"),
        ("quota: a\nstorage_classes:\n", "line 2: storage_classes: it has nothing in it"),
        (
            "template:\n- name: t\n  sensitive_parameters: {A: b}",
            "line 3: template[0].sensitive_parameters: plans would show it",
        ),
    ] {
        let found = errors(None, text);
        assert!(matches!(&found[..], [only] if only.contains(error)), "{text:?}: {found:?}");
    }
}

#[test]
fn only_what_is_allowed_can_be_set() {
    let only: &[&str] = &["access_control", "template.name"];
    let found = errors(
        Some(only),
        "access_control: {owners: {users: [jo]}}\nname: beta\ntemplate:\n- name: t\n  sync: false",
    );
    assert!(
        matches!(&found[..], [name, sync] if name.starts_with("line 2: name: this is not for") && sync.starts_with("line 5: template[0].sync")),
        "{found:?}"
    );

    let misspelt =
        Reader::new(Value::Null, Some(["namespaces.adapt".to_owned()].into())).err().unwrap();
    assert_eq!(
        misspelt.0,
        "a tenant has no argument \"namespaces.adapt\"; did you mean \"adopt\"?"
    );
}

#[test]
fn a_file_cannot_erase_a_default_by_writing_the_block_around_it() {
    let defaults =
        json!({ "name": "alpha", "quota": "small", "network": { "restrict_egress": true } });
    let reader = Reader::new(defaults, Some(["network.allow_tenants".to_owned()].into())).unwrap();
    let network = &reader.read("network: {allow_tenants: [beta]}").unwrap()["network"];
    assert_eq!(
        json!([network["restrict_egress"], network["allow_tenants"]]),
        json!([true, ["beta"]])
    );
}

#[test]
fn only_reaches_into_environments() {
    let only =
        ["environment.name", "environment.namespaces", "environment.access_control", "namespaces"];
    let reader =
        Reader::new(json!({ "name": "a", "quota": "small" }), Some(only.map(String::from).into()))
            .unwrap();
    let file = "namespaces: {with_tenant_prefix: [prod]}\nenvironment:\n\
                - name: live\n  namespaces: [prod]\n  access_control: {editors: {}}\n";
    let environment = &reader.read(file).unwrap()["environment"][0];
    let roles = &environment["access_control"];
    assert_eq!(
        json!([roles["owners"], roles["editors"]["users"], environment["service_accounts"]]),
        json!([null, [], null])
    );

    let errors = reader.read(&format!("{file}  enforcement: audit\n")).unwrap_err();
    assert!(
        errors[0].to_string().starts_with("line 6: environment[0].enforcement: this is not for"),
        "{errors:?}"
    );
}
