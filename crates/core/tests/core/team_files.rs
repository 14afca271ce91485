//! A tenant as a YAML file.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenancy_core::model::{Guardrails, Spec, Tenant};
use tenancy_core::problem::Invalid;
use tenancy_core::schema::Declared;
use tenancy_core::team_file::{
    Environments, Options, Reader, with_empty, with_spec, without_empty,
};

pub fn reader_with(defaults: Value, only: Option<BTreeSet<String>>) -> Result<Reader, Invalid> {
    Reader::new(Options { defaults, only, ..Options::default() })
}

fn errors(only: Option<&[&str]>, text: &str) -> Vec<String> {
    let only = only.map(|all| all.iter().map(ToString::to_string).collect());
    let reader = reader_with(json!({ "name": "alpha", "quota": "small" }), only).unwrap();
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
        reader_with(Value::Null, Some(["namespaces.adapt".to_owned()].into())).err().unwrap();
    assert_eq!(
        misspelt.0,
        "a tenant has no argument \"namespaces.adapt\"; did you mean \"adopt\"?"
    );
}

#[test]
fn a_file_cannot_erase_a_default_by_writing_the_block_around_it() {
    let defaults =
        json!({ "name": "alpha", "quota": "small", "network": { "restrict_egress": true } });
    let reader = reader_with(defaults, Some(["network.allow_tenants".to_owned()].into())).unwrap();
    let network = &reader.read("network: {allow_tenants: [beta]}").unwrap().document["network"];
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
        reader_with(json!({ "name": "a", "quota": "small" }), Some(only.map(String::from).into()))
            .unwrap();
    let file = "namespaces: {with_tenant_prefix: [prod]}\nenvironment:\n\
                - name: live\n  namespaces: [prod]\n  access_control: {editors: {}}\n";
    let environment =
        &with_empty(Tenant::block(), &reader.read(file).unwrap().document)["environment"][0];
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
            let errors = reader_with(json!({ "name": "" }), only).unwrap().read(&file).unwrap_err();
            errors.iter().any(|it| it.to_string().contains(&format!("add {dotted:?} to `only`")))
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
        reader_with(defaults, None).unwrap().read(file)
    };
    assert!(read(json!({ "name": "prod", "namespaces": ["a"] })).is_ok());
    let errors = read(json!({ "name": "prod", "image_registries": { "allowed": ["ghcr.io"] } }))
        .unwrap_err();
    assert!(
        errors[0].to_string().contains("the default, which sets environment.image_registries"),
        "{errors:?}"
    );
}

fn with_options(options: Options, text: &str) -> Result<Value, Vec<String>> {
    let reader = Reader::new(Options { defaults: json!({ "name": "a" }), ..options }).unwrap();
    let file =
        reader.read(text).map_err(|all| all.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    Ok(without_empty(Tenant::block(), &file.document))
}

#[test]
fn the_platforms_arguments_join_the_teams_and_neither_overrides_the_other() {
    let options = |yaml: &str| Options {
        platform: json!({
            "enforcement": "deny",
            "environment": [{ "name": "staging", "cordoned": true }, { "name": "prod", "enforcement": "warn" }],
        }),
        platform_yaml: Some(yaml.into()),
        ..Options::default()
    };
    let file =
        "namespaces: {with_tenant_prefix: [x]}\nenvironment: [{name: prod, namespaces: [x]}]";
    assert_eq!(
        with_options(options("enforcement: audit\nnamespaces: {adopt: [a-x, gone]}"), file)
            .unwrap(),
        json!({
            "name": "a",
            "enforcement": "audit",
            "namespaces": { "with_tenant_prefix": ["x"], "adopt": ["a-x"] },
            "environment": [{ "name": "prod", "namespaces": ["x"], "enforcement": "warn" }],
        })
    );
    for (yaml, file, error) in [
        ("quota: a", "\nquota: b", "line 2: quota: the platform sets this"),
        (
            "namespaces: {purge_removed: no}",
            "namespaces:\n  purge_removed: yes",
            "line 2: namespaces.purge_removed: the",
        ),
        (
            "\n\nnetwork: {isolaton: no}",
            "quota: b",
            "in the platform's YAML for it, line 3: network.isolaton",
        ),
        (
            "namespaces: {data: [gone]}",
            "quota: b",
            "in the platform's YAML for it, line 1: namespaces.data",
        ),
        (
            "namespaces: {adopt: [db]}",
            "namespaces: {with_tenant_prefix: [db]}",
            "in the platform's YAML for it, line 1: namespaces.adopt: write the full name a-db",
        ),
        (
            "environment:\n- {name: prd, bogus: 1}",
            "quota: b",
            "in the platform's YAML for it, line 2: environment[0].bogus",
        ),
        ("a: [", "quota: b", "in the platform's YAML for it, line"),
    ] {
        let found = with_options(options(yaml), file).unwrap_err();
        assert!(matches!(&found[..], [only] if only.starts_with(error)), "{yaml}: {found:?}");
    }
}

#[test]
fn a_file_keeps_to_the_platforms_choices_and_cannot_let_everyone_write() {
    let options = || Options {
        choices: [
            ("quota", "small"),
            ("environment.name", "prod"),
            ("namespaces.quota_weights", "x"),
        ]
        .map(|(name, value)| (name.to_owned(), [value.to_owned()].into()))
        .into(),
        ..Options::default()
    };
    let base = "namespaces:\n  with_tenant_prefix: [x, y]\n";
    assert!(
        with_options(
            options(),
            "quota: small\naccess_control: {viewers: {groups: [system:authenticated]}}"
        )
        .is_ok()
    );
    for (more, error) in [
        (
            "quota: huge",
            r#"line 3: quota: "huge" is not among the platform's choices, which are: small"#,
        ),
        (
            "environment: [{name: live, namespaces: [x]}]",
            r#"line 3: environment[0].name: "live" is not"#,
        ),
        (
            "access_control: {editors: {users: [system:anonymous]}}",
            "line 3: access_control.editors.users: system:anonymous is everyone",
        ),
        (
            "access_control: {viewers: {groups: [system:unauthenticated]}}",
            "line 3: access_control.viewers.groups: system:unauthenticated is",
        ),
        ("  quota_weights: {y: 2}", r#"line 3: namespaces.quota_weights: "y" is not"#),
        (
            "access_control: {editors: {groups: [system:authenticated]}}",
            "line 3: access_control.editors.groups: system:authenticated is everyone",
        ),
        (
            "environment: [{name: prod, namespaces: [x], access_control: {owners: {groups: [system:serviceaccounts]}}}]",
            "line 3: environment[0].access_control.owners.groups: system:serviceaccounts is everyone",
        ),
    ] {
        let found = with_options(options(), &format!("{base}{more}")).unwrap_err();
        assert!(matches!(&found[..], [only] if only.starts_with(error)), "{more}: {found:?}");
    }
}

#[test]
fn two_clusters_share_out_a_files_namespaces_with_all_that_it_says_of_them() {
    let file = "
namespaces:
  with_tenant_prefix: [dev, prod]
  without_tenant_prefix: [ledger]
  quota_weights: {dev: 2, a-prod: 3}
  sandboxes: {enabled: true}
environment: [{name: prod, namespaces: [prod, ledger]}]";
    let platform = "
namespaces: {adopt: [ledger, sandbox], data: [ledger]}
account: [{name: everywhere}, {name: live, namespaces: [prod]}]
exception: [{name: old, rule: deny-host-ports, values: ['80'], namespaces: [dev], expires: 2999-01-01T00:00:00Z}]";
    let on = |environments| {
        let options =
            Options { environments, platform_yaml: Some(platform.into()), ..Options::default() };
        let document = with_options(options, file).unwrap();
        Tenant::read(&document).unwrap();
        document
    };
    let prod = || ["prod".parse().unwrap()].into();
    let production = on(Environments::Only(prod()));
    assert_eq!(
        production["namespaces"],
        json!({
            "with_tenant_prefix": ["prod"],
            "without_tenant_prefix": ["ledger"],
            "adopt": ["ledger"],
            "data": ["ledger"],
            "quota_weights": { "a-prod": 3 },
        })
    );
    assert!(production["exception"].is_null() && production["account"][1]["name"] == "live");
    let rest = on(Environments::AllBut(prod()));
    assert_eq!(
        rest["namespaces"],
        json!({
            "with_tenant_prefix": ["dev"],
            "adopt": ["sandbox"],
            "quota_weights": { "dev": 2 },
            "sandboxes": { "enabled": true },
        })
    );
    assert_eq!(
        [&rest["account"], &rest["environment"]],
        [&json!([{ "name": "everywhere" }]), &Value::Null]
    );
}

#[test]
fn spec_adds_to_the_arguments_and_each_that_is_in_both_is_named() {
    let own = json!({
        "name": "a",
        "cordoned": false,
        "template": [],
        "namespaces": { "adopt": ["x"], "metadata": { "common": { "labels": { "a": "1" } } } },
    });
    let spec = json!({
        "name": "a",
        "origin": "a.yaml ()",
        "template": [{ "name": "t" }],
        "namespaces": { "adopt": [], "with_tenant_prefix": ["x"], "metadata": { "common": { "labels": { "b": "2" } } } },
    });
    let (merged, in_both) = with_spec(own.clone(), &spec);
    assert_eq!(in_both, []);
    let tenant = Tenant::read(&merged).unwrap();
    let namespaces = &tenant.namespaces;
    assert_eq!(
        [tenant.template.len(), namespaces.adopt.len(), namespaces.metadata.common.labels.len()],
        [1, 1, 2]
    );
    let (_, in_both) = with_spec(
        own.clone(),
        &json!({ "name": "b", "cordoned": "yes", "namespaces": own["namespaces"] }),
    );
    assert_eq!(
        in_both.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["cordoned", "name", "namespaces.adopt", r#"namespaces.metadata.common.labels["a"]"#]
    );
}

#[test]
fn false_and_empty_are_values_in_a_file_and_among_the_platforms_arguments() {
    let read = |platform: Value, file| {
        let defaults = json!({ "name": "a", "namespaces": { "purge_removed": true }, "access_control": { "editors": { "users": ["jo"] } } });
        Reader::new(Options { defaults, platform, ..Options::default() }).unwrap().read(file)
    };
    let platform = json!({ "namespaces": { "prune_data": false }, "access_control": { "viewers": { "users": ["al"] } } });
    let file = "namespaces: {purge_removed: false}\naccess_control: {editors: {users: []}}";
    let tenant = Tenant::read(&read(platform.clone(), file).unwrap().document).unwrap();
    assert!(!tenant.namespaces.purge_removed && tenant.members().len() == 1);
    let errors = read(platform, "namespaces: {prune_data: true}").unwrap_err();
    assert!(errors[0].to_string().contains("prune_data: the platform sets this"), "{errors:?}");
}

#[test]
fn a_cluster_has_only_environments_that_a_team_can_choose() {
    let options = Options {
        choices: [("environment.name".to_owned(), ["prod".to_owned()].into())].into(),
        environments: Environments::Only(["production".parse().unwrap()].into()),
        ..Options::default()
    };
    let error = Reader::new(options).err().unwrap().to_string();
    assert!(error.starts_with(r#"the environment "production" is not among"#), "{error}");
}
