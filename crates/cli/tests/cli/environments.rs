//! `tenancy check` and `tenancy render` on a tenant with environments.

use serde_json::json;

use crate::{assert_ends, tenancy};

/// Production and previews take images only from ghcr.io.
const TENANT: &str = "
apiVersion: tenancy.tf/v1
kind: Tenant
metadata: {name: pay}
spec:
  quota: small
  namespaces: {withTenantPrefix: [dev, prod], selfService: {max: 2}}
  imageRegistries: {allowed: [ghcr.io, docker.io]}
  environments:
  - name: live
    namespaces: [prod, self-service]
    quota: large
    imageRegistries: {allowed: [ghcr.io]}
";

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, \
                   spec: {containers: [{image: docker.io/web}]}}";
const DENIED: &str = r#"does not allow the image "docker.io/web"; allowed registries: "ghcr.io""#;

#[test]
fn an_object_gets_the_rules_of_its_namespaces_environment_or_of_the_one_that_is_named() {
    let check = |arguments| {
        tenancy(
            &[("t.yaml", TENANT)],
            &format!("check --only guardrails --tenant t.yaml {arguments}"),
            POD,
        )
    };
    for arguments in [
        "-n pay-prod",
        "-n pay-prod --name pay",
        "-n pay-pr-1 --name pay",
        "--environment live",
        "-n pay-dev --environment live",
    ] {
        assert_ends(&check(arguments), 1, DENIED);
    }
    let note =
        "note: the rules have no integration config, so any guardrails that it sets are not judged";
    assert_eq!(check("-n pay-dev"), (0, format!("0 violations in 1 object\n{note}\n")));
    assert_ends(&check(""), 0, "note: tenant pay has environments with other rules");
    assert_ends(&check("--environment life"), 2, r#"no environment "life"; did you mean "live"?"#);
}

#[test]
fn a_misspelt_rule_in_an_environment_is_an_error() {
    let tenant = TENANT.replace("    imageRegistries", "    imageRegistry");
    let checked = tenancy(&[("t.yaml", &tenant)], "check --tenant t.yaml -n pay-prod", POD);
    assert_ends(&checked, 2, r#"is not a field of a Tenant; did you mean "imageRegistries"?"#);
}

#[test]
fn a_plan_has_the_rules_of_environments_too() {
    let environment = json!({
        "name": "live",
        "namespaces": ["prod"],
        "image_registries": { "allowed": ["ghcr.io"] },
    });
    let after = json!({
        "name": "pay",
        "namespaces": { "with_tenant_prefix": ["prod"] },
        "namespace_names": ["pay-prod"],
        "environment": [environment],
    });
    let change = json!({
        "type": "tenancy_tenant",
        "address": "tenancy_tenant.pay",
        "change": { "after": after },
    });
    let plan = json!({ "format_version": "1.2", "resource_changes": [change] }).to_string();
    assert_ends(
        &tenancy(&[("plan.json", &plan)], "check --plan plan.json -n pay-prod", POD),
        1,
        DENIED,
    );
}

#[test]
fn render_needs_the_quota_of_each_environment() {
    let quota = |name, pods| {
        format!(
            "---\n{{apiVersion: tenancy.tf/v1, kind: Quota, metadata: {{name: {name}}}, spec: \
             {{resourcequota: {{hard: {{pods: {pods}}}}}}}}}\n"
        )
    };
    let input = TENANT.to_owned() + &quota("small", 10);
    assert_ends(&tenancy(&[], "render", &input), 2, "it uses Quota/large, which the input lacks");
    let rendered = tenancy(&[], "render", &(input + &quota("large", 77)));
    assert_ends(&rendered, 0, "tenancy.tf/environment: live");
    assert_eq!(rendered.1.matches("pods: \"77\"").count(), 1, "{}", rendered.1);
}
