//! `tenancy schema`, held by a real validator to the verdicts of the reader behind `decode_tenant`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tenancy_core::object::elements;
use tenancy_core::team_file::{Options, Reader};
use xtask::workspace;

const ONLY: &str = "quota,description,deletion_protection,enforcement,hibernation,access_control,namespaces,environment,\
                    namespaces.metadata.common.labels,template";

const GOOD: &[&str] = &[
    "quota: small",
    "description: 007\ndeletion_protection: yes",
    "deletion_protection: true\nenforcement: warn",
    "quota:\nenforcement:\naccess_control:\n  owners:",
    "access_control: {editors: {users: [jo, 42], service_accounts: [ci/deployer]}}",
    "namespaces: {with_tenant_prefix: [dev, 2030], quota_weights: {dev: '3', 2030: 2}, self_service: {max: 2}}",
    "namespaces: {metadata: {common: {labels: {cost-center: 2040, on-call: no}}}}",
    "namespaces: {with_tenant_prefix: [a]}\nenvironment: [{name: prod, namespaces: [a], access_control: {owners: {}}}]",
    "hibernation: {sleep: 0 20 * * *, wake: 0 8 * * *}\ntemplate: [{name: base, parameters: {A: 1}}]",
];

const BAD: &[&str] = &[
    "- quota: small",
    "accessControl: {}",
    "quota: Small",
    "quota: [small]",
    "enforcement: refuse",
    "deletion_protection: maybe",
    "hibernation:",
    "network: {isolation: false}",
    "access_control: {owners: {users: jo}}",
    "access_control: {binding: [{name: a, cluster_roles: [admin], users: [jo]}]}",
    "namespaces: {with_tenant_prefix: [Dev]}",
    "namespaces: {with_tenant_prefix: [a], adopt: [a]}",
    "namespaces: {with_tenant_prefix: [a], quota_weights: {a: -1}}",
    "namespaces: {self_service: {ttl: 72h}}",
    "namespaces: {metadata: {common: {annotations: {a: b}}}}",
    "namespaces: {with_tenant_prefix: [a]}\nenvironment: [{namespaces: [a]}]",
    "namespaces: {with_tenant_prefix: [a]}\nenvironment: [{name: prod, namespaces: [a], cordoned: false}]",
    "template: [{name: base, sensitive_parameters: {A: b}}]",
];

/// The `files` that do not validate against `schema`.
pub fn invalid(schema: &Path, files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut validator = Command::new(xtask::programs::pypi::check_jsonschema().unwrap());
    let output = validator
        .args(["--output-format=json", "--schemafile"])
        .arg(schema)
        .args(files)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(elements(&report["parse_errors"]), [Value::Null; 0]);
    elements(&report["errors"]).iter().map(|it| it["filename"].as_str().unwrap().into()).collect()
}

#[test]
fn the_schema_and_the_reader_agree() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: String, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    };
    let mut tenancy = Command::new(acceptance::built().join("tenancy"));
    let schema = write(
        "schema.json".into(),
        &workspace::capture(tenancy.args(["schema", "--only", ONLY])).unwrap(),
    );
    let all = || GOOD.iter().chain(BAD).enumerate();
    let files: Vec<_> = all().map(|(number, text)| write(format!("{number}.yaml"), text)).collect();
    let invalid = invalid(&schema, &files);

    let only = Some(ONLY.split(',').map(String::from).collect());
    let reader =
        Reader::new(Options { defaults: json!({ "name": "a" }), only, ..Options::default() })
            .unwrap();
    for (number, text) in all() {
        let (read, is_good) = (reader.read(text), number < GOOD.len());
        assert_eq!(
            [read.is_ok(), !invalid.contains(&files[number])],
            [is_good; 2],
            "{text}: {:?}",
            read.err()
        );
    }
}
