//! `tenancy check` and `tenancy render` on a tenant that inherits its rules, and has an exception.

use serde_json::json;

use crate::{assert_ends, tenancy};

const TENANT: &str = "
apiVersion: tenancy.tf/v1
kind: Tenant
metadata: {name: pay}
spec:
  workspace: retail
  namespaces: {withTenantPrefix: [dev]}
  exceptions:
  - {name: report, rule: image-registries, values: [quay.io/report], expires: '2999-01-01T00:00:00Z'}
---
";
const WORKSPACE: &str = "
apiVersion: tenancy.tf/v1
kind: Workspace
metadata: {name: retail}
spec:
  defaultQuota: small
  imageRegistries: {allowed: [ghcr.io]}
---
";

fn pod(image: &str) -> String {
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "web" }, "spec": { "containers": [{ "image": image }] } })
        .to_string()
}

fn check(records: &str, arguments: &str, image: &str) -> (i32, String) {
    let command = format!("check --only guardrails --tenant t.yaml -n pay-dev {arguments}");
    tenancy(&[("t.yaml", records)], &command, &pod(image))
}

#[test]
fn the_rules_of_a_workspace_hold_and_without_them_there_is_no_verdict() {
    let both = format!("{TENANT}{WORKSPACE}");
    assert_ends(&check(&both, "", "nginx"), 1, r#"allowed registries: "ghcr.io""#);
    assert_ends(&check(&both, "", "ghcr.io/web"), 0, "0 violations");
    assert_ends(&check(TENANT, "", "nginx"), 2, "retail");
    let misspelt = both.replace("  imageRegistries", "  imageRegistry");
    assert_ends(&check(&misspelt, "", "nginx"), 2, r#"did you mean "imageRegistries"?"#);
}

#[test]
fn the_clock_can_be_moved_past_the_end_of_an_exception() {
    let at = |arguments| check(&format!("{TENANT}{WORKSPACE}"), arguments, "quay.io/report:1");
    assert_ends(&at(""), 0, "0 violations");
    assert_ends(&at("--at 2999-01-01T00:59:59+01:00"), 0, "0 violations");
    assert_ends(
        &at("--at 2999-01-01T00:00:00Z"),
        1,
        "its exception report ended at 2999-01-01T00:00:00Z",
    );
    assert_ends(&at("--at tomorrow"), 2, "--at");
}

#[test]
fn a_plan_has_the_rules_of_its_integration_config() {
    let change = |kind: &str, after| json!({ "type": kind, "address": format!("{kind}.this"), "change": { "after": after } });
    let changes = [
        change("tenancy_tenant", json!({ "name": "pay", "namespace_names": ["pay-dev"] })),
        change(
            "tenancy_integration_config",
            json!({ "image_registries": { "allowed": ["ghcr.io"] } }),
        ),
    ];
    let plan = json!({ "format_version": "1.2", "resource_changes": changes }).to_string();
    let checked =
        tenancy(&[("plan.json", &plan)], "check --plan plan.json -n pay-dev", &pod("nginx"));
    assert_ends(&checked, 1, r#"allowed registries: "ghcr.io""#);
}

#[test]
fn render_needs_the_workspace_and_its_quota() {
    let quota = "{apiVersion: tenancy.tf/v1, kind: Quota, metadata: {name: small}, spec: {resourcequota: {hard: {pods: 77}}}}";
    let render = |input: String| tenancy(&[], "render", &input);
    assert_ends(
        &render(format!("{TENANT}{quota}")),
        2,
        "it uses Workspace/retail, which the input lacks",
    );
    assert_ends(
        &render(format!("{TENANT}{WORKSPACE}")),
        2,
        "it uses Quota/small, which the input lacks",
    );
    let rendered = render(format!("{TENANT}{WORKSPACE}{quota}"));
    assert_ends(&rendered, 0, "tenancy.tf/workspace: retail");
    assert_ends(&rendered, 0, r#"pods: "77""#);
}
