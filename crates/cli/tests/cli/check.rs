//! `tenancy check` on files alone.

use serde_json::{Value, json};

use crate::{assert_ends, tenancy};

const TENANT: &str = "
apiVersion: tenantoperator.stakater.com/v1beta3
kind: Tenant
metadata: {name: alpha}
spec:
  quota: small
  namespaces: {withTenantPrefix: [dev], onDeletePurgeNamespaces: yes}
  imageRegistries:
    allowed: [ghcr.io]
  storageClasses: {allowed: [fast]}
";

const APP: &str = "\
---
# Source: app/templates/empty.yaml
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    template:
      spec:
        containers:
        - image: ghcr.io/web
        - image: nginx
";

fn check(files: &[(&str, &str)], arguments: &str, input: &str) -> (i32, String) {
    tenancy(
        &[&[("tenant.yaml", TENANT)], files].concat(),
        &format!("check --tenant tenant.yaml {arguments}"),
        input,
    )
}

#[test]
fn a_finding_has_file_line_object_field_and_remedy() {
    let files = [
        ("deploy/web/app.yml", APP),
        ("deploy/kustomization.yaml", "resources: []"),
        ("deploy/.git/x.json", "{"),
    ];
    let expected = r#"deploy/web/app.yml:18: Deployment/web: spec.template.spec.containers[1].image
  tenant alpha does not allow the image "nginx"; allowed registries: "ghcr.io" (to allow images that name no registry, list "")
  fix: pull it from an allowed registry, or have its registry added to image_registries
1 violation in 2 objects
"#;
    assert_eq!(check(&files, "deploy", ""), (1, expected.to_owned()));
    assert_eq!(
        check(&[], "-", &APP.replace("nginx", "ghcr.io/a")),
        (0, "0 violations in 2 objects\n".to_owned())
    );
}

#[test]
fn json_and_sarif_say_the_same() {
    let printed = |format: &str| {
        check(&[("my app.yaml", APP)], &format!("-o {format} --name alpha ."), "")
            .1
            .parse::<Value>()
            .unwrap()
    };
    let finding = &printed("json")["violations"][0];
    let found = ["file", "line", "rule", "value"].map(|it| finding[it].clone());
    assert_eq!(
        found,
        [json!("./my app.yaml"), json!(18), json!("image-registries"), json!("nginx")]
    );

    let result = &printed("sarif")["runs"][0]["results"][0];
    let place =
        json!({ "artifactLocation": { "uri": "my%20app.yaml" }, "region": { "startLine": 18 } });
    assert_eq!(
        (&result["level"], &result["locations"][0]["physicalLocation"]),
        (&json!("error"), &place)
    );
}

#[test]
fn what_cannot_be_read_is_never_clean() {
    for (input, cause) in [
        ("", "no Kubernetes object in it"),
        ("replicas: 3", "<stdin>:1: it has no kind"),
        ("just text", "expected a mapping, found a string"),
        ("apiVersion: apps/v1\nkind: deployment", "<stdin>:2: deployment: kind: there is no kind"),
        (
            "apiVersion: apps/v1\nkind: Deployment\nspec: {containers: []}",
            "a pod needs a container",
        ),
        (
            "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - image: 1.27",
            "<stdin>:5: Pod: spec.containers[0].image: expected a string",
        ),
        (&format!("{APP}---\na: [b"), "this is not YAML or JSON"),
    ] {
        assert_ends(&check(&[], "", input), 2, cause);
    }
    assert_ends(&check(&[], "absent.yaml", ""), 2, "absent.yaml: ");
}

#[test]
fn a_misspelt_rule_is_not_a_missing_one() {
    for (from, to, cause) in [
        (
            "allowed: [ghcr.io]",
            "alowed: [ghcr.io]",
            "tenant.yaml:9: spec.imageRegistries.alowed is not a field",
        ),
        ("imageRegistries", "imageRegistry", "did you mean \"imageRegistries\"?"),
        ("[ghcr.io]", "ghcr.io", "tenant.yaml:9: image_registries.allowed: expected a list"),
        ("kind: Tenant", "kind: Quota", "it has no Tenant"),
    ] {
        assert_ends(&check(&[("tenant.yaml", &TENANT.replace(from, to))], "", APP), 2, cause);
    }
}

#[test]
fn an_object_is_judged_by_the_tenant_of_its_namespace() {
    assert_ends(&check(&[], "-n alpha-dev", APP), 1, "tenant alpha");
    assert_ends(&check(&[], "-n other", APP), 0, "no rule applies in other");
    assert_ends(&check(&[], "-n other --name alpha", APP), 1, "tenant alpha");

    let two =
        format!("{TENANT}---{}", TENANT.replace("alpha", "beta").replace("ghcr.io", "ghcr.io, ''"));
    let two = [("tenant.yaml", two.as_str())];
    assert_ends(&check(&two, "-n beta-dev", APP), 0, "0 violations");
    assert_ends(&check(&two, "", APP), 2, "pass --namespace or --name");
}

#[test]
fn a_claim_takes_the_default_class_or_is_told_its_volumes() {
    let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nspec: {}\n";
    assert_ends(&check(&[], "", claim), 0, "0 violations");
    assert_ends(
        &check(&[], "--default-storage-class slow", claim),
        1,
        "the storage class \"slow\"",
    );
    let volume = "---\napiVersion: v1\nkind: PersistentVolume\nmetadata: {name: v}\n\
                  spec: {storageClassName: slow}";
    let bound = claim.replace("{}", "{volumeName: v}") + volume;
    assert_ends(
        &check(&[], "", &bound),
        1,
        "the volume v has the class \"slow\", which is forbidden",
    );
}

#[test]
fn a_misspelt_kind_is_not_one_without_rules() {
    for kind in ["DEPLOYMENT", "Deploymnet", "Deployment.", "Ｄｅｐｌｏｙｍｅｎｔ"] {
        assert_ends(
            &check(&[], "", &APP.replace("Deployment", kind)),
            2,
            &format!("there is no kind {kind:?}"),
        );
    }
    for (version, kind) in [
        ("v1", "Node"),
        ("gateway.networking.k8s.io/v1", "TCPRoute"),
        ("example.org/v1", "Deployer"),
    ] {
        assert_ends(
            &check(&[], "", &format!("apiVersion: {version}\nkind: {kind}")),
            0,
            "0 violations",
        );
    }
}
