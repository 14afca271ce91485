//! Guardrails as Terraform sees them: the `evaluate` function, the data sources, and plan warnings.

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, other_tenant, owner, pod, tenant};

const GHCR: &str = r#"image_registries { allowed = ["ghcr.io"] }"#;

fn the_function_gives_the_verdict_at_plan(scene: &Scene) {
    if !scene.cli_has_functions() {
        return;
    }
    let hcl = r#"
locals {
  good = { apiVersion = "v1", kind = "Pod", metadata = { name = "good" }, spec = { containers = [{ image = "ghcr.io/a" }] } }
  verdict = provider::tenancy::evaluate(tenancy_tenant.team, [local.good, file("app.yaml")], { default_priority_class = "low" })
}
output "verdict" { value = local.verdict }
resource "terraform_data" "release" {
  lifecycle {
    precondition {
      condition     = local.verdict.allowed
      error_message = join("\n", local.verdict.violations[*].message)
    }
  }
}"#;
    let root = scene.root();
    root.file("app.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - image: nginx\n");
    root.write(&(tenant(DEV, GHCR) + hcl))
        .plan()
        .fails_with(&[r#"tenant TEAM does not allow the image "nginx""#]);

    root.edit(GHCR, &format!("{GHCR}\nenforcement = \"warn\"")).apply();
    let verdict = root.output("verdict");
    let found =
        ["object", "rule", "field", "enforcement"].map(|key| &verdict["violations"][0][key]);
    assert_eq!(found, ["Pod/web", "image-registries", "spec.containers[0].image", "warn"]);

    let other = r#"{ name = "b", host_validation_config = { allowed = ["b.org"] } }"#;
    let ingress =
        "{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: b.org}]}}";
    root.file("app.yaml", ingress);
    root.edit("{ default_", &format!("{{ tenants = [tenancy_tenant.team, {other}], default_"));
    root.plan().fails_with(&["overlaps with the hosts that another tenant lists"]);

    root.file("app.yaml", "apiVersion: v1\nkind: Pod\nspec: {containers: nginx}");
    root.plan().fails_with(&["Pod: spec.containers: expected a list, found a string"]);
    root.edit("evaluate(tenancy_tenant.team", "evaluate({ name = \"a\", image_registry = {} }");
    root.plan().fails_with(&[r#"did you mean "image_registries"?"#]);
}

fn data_sources_read_what_another_state_made(scene: &Scene) {
    let _made = scene.applied(&(tenant(DEV_AND_PROD, GHCR) + &other_tenant("TEAM-b", DEV)));
    for namespace in ["TEAM-dev", "TEAM-prod"] {
        owner(scene).create(&format!("Pod/{namespace}/app"), pod("ghcr.io/a"));
    }
    acceptance::eventually("the quota had a status", || {
        scene.kube.get("ResourceQuota/TEAM-b-dev/tenancy")["status"]["used"].is_object()
    });
    let root = scene.applied(
        r#"
data "tenancy_tenant" "one" { name = "TEAM" }
data "tenancy_tenants" "all" { quota = "TEAM" }
data "tenancy_quota" "small" { name = "TEAM" }
output "found" {
  value = {
    registries = data.tenancy_tenant.one.image_registries.allowed
    names      = data.tenancy_tenants.all.names
    namespaces = data.tenancy_tenants.all.tenants["TEAM-b"].namespace_names
    hard       = data.tenancy_quota.small.hard.pods
    used       = data.tenancy_quota.small.used
    idle       = data.tenancy_quota.small.used_by_tenant["TEAM-b"].pods
  }
}"#,
    );
    let expected = json!({
        "registries": ["ghcr.io"],
        "names": ["TEAM", "TEAM-b"],
        "namespaces": ["TEAM-b-dev"],
        "hard": "50",
        "used": { "pods": "2", "requests.cpu": "200m" },
        "idle": "0",
    });
    assert_eq!(root.output("found"), expected);
    root.edit("\"one\" { name = \"TEAM\"", "\"one\" { name = \"TEAMs\"")
        .plan()
        .fails_with(&["Tenant/TEAMs does not exist"]);
}

fn a_host_that_two_tenants_list_gets_a_warning(scene: &Scene) {
    let hosts = r#"host_validation_config { allowed = ["TEAM.example.org"] }"#;
    let _first = scene.applied(&tenant(DEV, hosts));
    let root = scene.root();
    let planned = root
        .write(&other_tenant("TEAM-b", DEV))
        .edit("namespaces {", &format!("{hosts}\nnamespaces {{"))
        .plan();
    planned
        .warns(&["Tenant TEAM-b lists a host of another tenant", "TEAM.example.org (tenant TEAM)"]);
}

on_both_clis!(the_function_gives_the_verdict_at_plan,);
on_one_cli!(data_sources_read_what_another_state_made, a_host_that_two_tenants_list_gets_a_warning,);
