//! `tenancy check` on files alone, by guardrails.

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
        &format!("check --only guardrails --tenant tenant.yaml {arguments}"),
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
note: deploy/kustomization.yaml is not applied; for that, pipe in `kustomize build`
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
    let found = ["file", "line", "rule", "value"].map(|field| finding[field].clone());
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
        ("{allowed: [fast]}", "[fast]", "storage_classes: expected a block"),
        ("  storageClasses", "storageClasses", "tenant.yaml:10: storageClasses is not a field"),
        ("yes}", "yes, ingressClasses: {allowed: [a]}}", "it belongs at spec.ingressClasses"),
        (
            "kind: Tenant",
            "kind: tenant",
            "tenant.yaml:2: there is no such kind; did you mean Tenant",
        ),
        ("kind: Tenant", "kind: Quota", "it has no Tenant"),
    ] {
        assert_ends(&check(&[("tenant.yaml", &TENANT.replace(from, to))], "", APP), 2, cause);
    }
}

#[test]
fn an_object_is_judged_by_the_tenant_of_its_namespace() {
    assert_ends(&check(&[], "-n alpha-dev", APP), 1, "tenant alpha");
    assert_ends(&check(&[], "-n dev", APP), 2, r#"did you mean "alpha-dev"?"#);
    let elsewhere = APP.replace("name: web", "name: web, namespace: other");
    assert_ends(&check(&[], "", &elsewhere), 0, "0 violations in 2 objects, 1 of them not judged");
    assert_ends(&check(&[], "-o sarif", &elsewhere), 0, r#""text": "no rule applies in other"#);
    assert_ends(&check(&[], "-n other --name alpha", APP), 1, "tenant alpha");

    let two =
        format!("{TENANT}---{}", TENANT.replace("alpha", "beta").replace("ghcr.io", "ghcr.io, ''"));
    let two = [("tenant.yaml", two.as_str())];
    assert_ends(&check(&two, "-n beta-dev", APP), 0, "0 violations");
    assert_ends(&check(&two, "", APP), 2, "pass --namespace or --name");
}

#[test]
fn the_rules_can_be_in_many_files_but_must_agree() {
    let beta = TENANT.replace("alpha", "beta");
    assert_ends(&check(&[("more/b.yaml", &beta)], "--tenant more -n beta-dev", APP), 1, "beta");
    let lax = TENANT.replace("ghcr.io", "ghcr.io, ''");
    assert_ends(
        &check(&[("lax.yaml", &lax)], "--tenant lax.yaml -n alpha-dev", APP),
        2,
        "tenant.yaml:2 and lax.yaml:2 have different rules for the namespace alpha-dev",
    );
    assert_ends(
        &check(&[], "--tenant alpha", APP),
        2,
        "to choose a tenant by its name, pass --name",
    );
}

#[test]
fn a_plan_of_two_clusters_needs_a_target() {
    let tenant = |module: &str, registries: Value| {
        let values = json!({ "name": "a", "image_registries": registries });
        let address = format!("module.{module}.tenancy_tenant.a");
        json!({ "address": address, "type": "tenancy_tenant", "change": { "after": values } })
    };
    let both = [tenant("east", json!({ "allowed": ["ghcr.io"] })), tenant("east2", Value::Null)];
    let plan = json!({ "format_version": "1.2", "resource_changes": both }).to_string();
    let check = |more| {
        tenancy(&[("plan", &plan)], &format!("check --only guardrails --plan plan {more}"), APP)
    };
    assert_ends(&check(""), 2, "have different rules for the tenant a");
    assert_ends(&check("--target module.east"), 1, "1 violation");
    assert_ends(&check("--target module.east2"), 0, "note: tenant a has no guardrails");
    assert_ends(&check("--target module.west"), 2, "it has nothing at --target module.west");
}

#[test]
fn the_switches_of_mtos_config_count() {
    let config = "apiVersion: tenantoperator.stakater.com/v1beta1\nkind: IntegrationConfig\n\
                  spec: {tenantPolicies: {network: {disableNodePortServices: true}}}";
    let service = "apiVersion: v1\nkind: Service\nspec: {type: NodePort}";
    assert_ends(&check(&[], "", service), 0, "0 violations");
    assert_ends(&check(&[("c.yaml", config)], "--tenant c.yaml", service), 1, "\"NodePort\"");
}

#[test]
fn a_warning_fails_unless_only_denials_are_to() {
    let warning = format!("{TENANT}  enforcement: warn\n");
    let warning = [("tenant.yaml", warning.as_str())];
    assert_ends(&check(&warning, "", APP), 1, "[warn]");
    assert_ends(&check(&warning, "--fail-on deny", APP), 0, "[warn]");
    assert_ends(&check(&[], "--fail-on deny", APP), 1, "1 violation");
}

#[test]
fn a_workload_that_no_policy_judges_is_named() {
    let rollout = APP.replace("apps/v1", "argoproj.io/v1alpha1").replace("Deployment", "Rollout");
    assert_ends(&check(&[], "", &rollout), 0, "no rule applies to Rollout, but any pods");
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
    for kind in ["DEPLOYMENT", "deployments", "Deploymnet", "Deployment.", "Ｄｅｐｌｏｙｍｅｎｔ"]
    {
        assert_ends(
            &check(&[], "", &APP.replace("Deployment", kind)),
            2,
            &format!("there is no kind {kind:?}"),
        );
    }
    for (object, meant) in [
        ("apiVersion: network.k8s.io/v1\nkind: Ingress", "networking.k8s.io"),
        ("apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoutes", "HTTPRoute"),
    ] {
        assert_ends(&check(&[], "", object), 2, &format!("did you mean {meant:?}?"));
    }
    for (version, kind) in [
        ("serving.knative.dev/v1", "Service"),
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

#[test]
fn a_plan_that_leaves_resources_out_is_judged_by_the_whole_state() {
    let tenant = json!({ "name": "a" });
    let config = json!({ "network": { "deny_node_ports": true } });
    let resource = |kind: &str, values: &Value| {
        let mut resource =
            json!({ "address": format!("{kind}.a"), "type": kind, "values": values });
        resource["change"]["after"] = values.clone();
        resource
    };
    let before =
        [resource("tenancy_tenant", &tenant), resource("tenancy_integration_config", &config)];
    let check = |changes: Value| {
        let state =
            json!({ "values": { "root_module": { "child_modules": [{ "resources": before }] } } });
        let plan =
            json!({ "format_version": "1.2", "resource_changes": changes, "prior_state": state });
        let service = "apiVersion: v1\nkind: Service\nspec: {type: NodePort}";
        tenancy(&[("plan", &plan.to_string())], "check --only guardrails --plan plan", service)
    };
    let with_target = json!([before[0]]);
    let refresh_only = Value::Null;
    let destroys_config = json!([resource("tenancy_integration_config", &Value::Null)]);
    assert_ends(&check(with_target), 1, "\"NodePort\"");
    assert_ends(&check(refresh_only), 1, "\"NodePort\"");
    assert_ends(&check(destroys_config), 0, "0 violations");
}

#[test]
fn sarif_gives_standard_input_a_path_and_a_fingerprint() {
    let result = |input: &str| {
        check(&[], "-o sarif", input).1.parse::<Value>().unwrap()["runs"][0]["results"][0].take()
    };
    let [first, moved] = [result(APP), result(&format!("\n{APP}"))];
    assert_eq!(first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "stdin");
    assert!(first["partialFingerprints"].is_object());
    assert_eq!(first["partialFingerprints"], moved["partialFingerprints"]);
}

#[test]
fn to_judge_nothing_is_never_silent() {
    let in_namespace =
        |name: &str| APP.replace("name: web", &format!("name: web, namespace: {name}"));
    let unrendered = check(&[], "-n alpha-dev", &in_namespace("default"));
    assert_ends(&unrendered, 2, "as with `helm template -n alpha-dev`");
    assert_ends(&check(&[], "-n alpha-dev", &in_namespace("alpha-dev")), 1, "1 violation");
    for (arguments, input) in [
        ("", in_namespace("default")),
        ("-n alpha-dev", in_namespace("monitoring")),
        ("-n alpha-dev", "apiVersion: v1\nkind: ConfigMap".into()),
    ] {
        assert_ends(&check(&[], arguments, &input), 0, "warning: nothing was judged");
    }
    assert_ends(&check(&[], "-o json", &in_namespace("default")), 0, r#""judged": 0"#);
}

#[test]
fn a_report_lists_a_limited_number_of_errors() {
    let outcome = check(&[], "", &format!("[{}]", "1,".repeat(50_002)));
    assert_ends(&outcome, 2, "the list stops at 50000, and omits 2 errors");
}

#[test]
fn a_no_break_space_beside_a_key_is_named() {
    for (from, to, line) in [
        ("kind: Deployment", "kind:\u{a0}Deployment", 11),
        ("- image: nginx", "- image:\u{a0}nginx", 18),
        ("- image: nginx", "- image\u{a0}: nginx", 18),
    ] {
        let cause = format!("<stdin>:{line}: there is a no-break space (U+00A0)");
        assert_ends(&check(&[], "", &APP.replace(from, to)), 2, &cause);
    }
}

#[test]
fn a_route_without_a_host_is_judged_by_the_one_that_openshift_gives_it() {
    let tenant = "{apiVersion: tenancy.tf/v1, kind: Tenant, metadata: {name: t}, spec: {quota: q, \
                  namespaces: {withTenantPrefix: [dev]}, \
                  hostValidationConfig: {allowed: [a-b-t-dev.apps.example.org]}}}";
    let route = "{apiVersion: route.openshift.io/v1, kind: Route, \
                 metadata: {name: a.b, namespace: t-dev}, spec: {}}";
    let check = |more| {
        tenancy(
            &[("t.yaml", tenant)],
            &format!("check --only guardrails --tenant t.yaml - {more}"),
            route,
        )
    };
    assert_ends(&check(""), 1, "--route-domain");
    assert_ends(&check("--route-domain other.example.org"), 1, "\"a-b-t-dev.other.example.org\"");
    assert_eq!(check("--route-domain apps.example.org").0, 0);
}
