//! A tenant as a YAML file.

use serde_json::{Value, json};
use tenancy_core::model::Guardrails;
use tenancy_core::schema::Declared;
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
        ("quota: a\nhibernation:\n", "line 2: hibernation: it has nothing in it"),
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

/// A file that sets only the argument `dotted`, and sets it to `value`.
fn file_with(dotted: &str, value: Value) -> String {
    let nest = |inner, name| match name {
        "environment" | "specific" => json!({ name: [inner] }),
        _ => json!({ name: inner }),
    };
    dotted.rsplit('.').fold(value, nest).to_string()
}

#[test]
fn what_is_the_platforms_needs_its_own_entry_in_only() {
    let guardrails = Guardrails::block().fields.iter().map(|field| field.name);
    let on_both_levels = guardrails.chain(["network", "enforcement", "cordoned"]);
    let others = [
        "access_control.binding",
        "argocd",
        "operator",
        "namespaces.adopt",
        "namespaces.self_service.allowed_labels",
        "namespaces.metadata.common.labels",
        "namespaces.metadata.sandbox.annotations",
        "namespaces.metadata.specific.labels",
        "environment.labels",
    ];
    let all = on_both_levels.flat_map(|name| [name.to_owned(), format!("environment.{name}")]);
    for dotted in all.chain(others.map(String::from)) {
        let file = file_with(&dotted, json!({}));
        let is_refused = |only: Option<&[&str]>| {
            // The empty name makes sure that there are errors to look through.
            let only = only.map(|all| all.iter().map(ToString::to_string).collect());
            let errors = Reader::new(json!({ "name": "" }), only).unwrap().read(&file).unwrap_err();
            errors.iter().any(|it| it.cause.contains(&format!("add {dotted:?} to `only`")))
        };
        assert!(is_refused(None), "{dotted}");
        for (end, _) in dotted.match_indices('.') {
            assert!(is_refused(Some(&[&dotted[..end]])), "{dotted} by {}", &dotted[..end]);
        }
        assert!(!is_refused(Some(&[&dotted])), "{dotted}");
    }
}

#[test]
fn a_part_of_the_platforms_block_allows_no_other_part() {
    let file = "namespaces: {with_tenant_prefix: [a]}\nenvironment:\n- name: a\n  namespaces: [a]\n  \
                network: {allow_tenants: [b], isolation: false}";
    let found =
        errors(Some(&["namespaces", "environment", "environment.network.allow_tenants"]), file);
    assert!(
        matches!(&found[..], [only] if only.starts_with("line 5: environment[0].network.isolation: this is the platform's")),
        "{found:?}"
    );
}

#[test]
fn a_file_cannot_replace_a_default_list_that_has_the_platforms_arguments() {
    let read = |environment: Value| {
        let defaults = json!({ "name": "a", "quota": "small", "environment": [environment] });
        let file =
            "namespaces: {with_tenant_prefix: [a]}\nenvironment: [{name: b, namespaces: [a]}]";
        Reader::new(defaults, None).unwrap().read(file)
    };
    assert!(read(json!({ "name": "prod", "namespaces": ["a"] })).is_ok());
    let errors = read(json!({ "name": "prod", "image_registries": { "allowed": ["ghcr.io"] } }))
        .unwrap_err();
    assert!(
        errors[0].cause.contains("the default, which sets environment.image_registries"),
        "{errors:?}"
    );
}
