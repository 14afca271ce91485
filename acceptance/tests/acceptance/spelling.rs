//! However a value is written, or whenever it becomes known, the next plan is empty.

use acceptance::{Scene, on_both_clis};
use serde_json::json;

use crate::fixtures::{QUOTA, hard, team};

fn state_keeps_the_spelling_of_quantities(scene: &Scene) {
    let root = scene.root();
    root.write(&team()).edit(
        r#"{ "requests.cpu" = 8, pods = 50 }"#,
        r#"{ pods = 1000, "requests.cpu" = 0.25, "requests.memory" = "1.1Gi", "requests.storage" = "1024Mi",
             services = "1e3", "limits.cpu" = 1 / 3, secrets = null }"#,
    );
    root.edit(r#"{ cpu = "100m" }"#, "{ cpu = 0.1 }\nmax = { cpu = 1.5, memory = \"1.5Gi\" }")
        .apply();

    let state = &root.state("tenancy_quota.small")["hard"];
    let spelt = ["pods", "requests.cpu", "requests.memory", "requests.storage", "services"]
        .map(|resource| &state[resource]);
    assert_eq!(spelt, ["1000", "0.25", "1.1Gi", "1024Mi", "1e3"]);
    let expected = json!({
        "pods": "1k", "requests.cpu": "250m", "requests.memory": "1181116006400m",
        "requests.storage": "1Gi", "services": "1e3", "limits.cpu": "334m",
    });
    assert_eq!(hard(scene, "TEAM-dev"), expected);
    root.run("plan -refresh-only -detailed-exitcode").exits(0);
}

fn omitted_null_and_empty_collections_give_no_diff(scene: &Scene) {
    let spelt = |name: &str, list: &str, map: &str| {
        format!(
            r#"
resource "tenancy_quota" "{name}" {{
  name   = "TEAM-{name}"
  hard   = {map}
  scopes = {list}
  scope_selector {{}}
  limit {{
    type = "Container"
    min  = {map}
    max  = {map}
  }}
}}
resource "tenancy_tenant" "{name}" {{
  name  = "TEAM-{name}"
  quota = tenancy_quota.{name}.name
  access_control {{
    owners {{
      users            = {list}
      groups           = {list}
      service_accounts = {list}
    }}
    viewers {{}}
  }}
  namespaces {{
    with_tenant_prefix    = ["dev"]
    without_tenant_prefix = {list}
    adopt                 = {list}
    quota_weights         = {map}
    sandboxes {{
      group_members = {map}
      names         = {map}
    }}
    metadata {{
      common {{
        labels      = {map}
        annotations = {map}
      }}
      specific {{ namespaces = {list} }}
    }}
  }}
  network {{
    platform_namespaces = {list}
    allow_tenants       = {list}
    allow_cidrs         = {list}
  }}
  timeouts {{}}
}}"#
        )
    };
    let omitted = "\nresource \"tenancy_tenant\" \"bare\" {\n name = \"TEAM-bare\"\n \
                   quota = tenancy_quota.null.name\n}";
    let root = scene
        .applied(&[&spelt("null", "null", "null"), &spelt("empty", "[]", "{}"), omitted].concat());
    root.run("plan -refresh-only -detailed-exitcode").exits(0);
    assert_eq!(root.state("tenancy_tenant.null")["namespaces"]["adopt"], json!(null));
    assert_eq!(root.state("tenancy_tenant.empty")["namespaces"]["adopt"], json!([]));
}

fn the_order_of_users_does_not_matter(scene: &Scene) {
    let root = scene.root();
    root.write(&team()).edit(r#""owner@example.org""#, r#""b", "a", "c""#).apply();
    root.edit(r#""b", "a", "c""#, r#""c", "b", "a""#).plans_nothing();
    root.run("plan -refresh-only -detailed-exitcode").exits(0);
}

fn anything_can_be_unknown_at_plan(scene: &Scene) {
    let hcl = r#"
resource "terraform_data" "later" {
  input = { name = "TEAM", word = "dev", pods = 7, yes = true, list = ["a"], map = { k = "v" }, time = "1m" }
}
locals { later = terraform_data.later.output }

resource "tenancy_quota" "late" {
  name = "${local.later.name}-late"
  hard = { pods = local.later.pods }
  dynamic "limit" {
    for_each = local.later.list
    content {
      type = "Container"
      max  = { cpu = local.later.pods }
    }
  }
}
resource "tenancy_tenant" "whole" {
  name  = "${local.later.name}-whole"
  quota = tenancy_quota.late.name
  dynamic "namespaces" {
    for_each = local.later.list
    content { with_tenant_prefix = local.later.list }
  }
  timeouts { create = local.later.time }
}
resource "tenancy_tenant" "parts" {
  name  = "TEAM"
  quota = tenancy_quota.small.name
  access_control {
    owners { users = [local.later.word, "known"] }
  }
  namespaces {
    with_tenant_prefix = [local.later.word, "prod"]
    adopt              = ["dev"]
    purge_removed      = local.later.yes
    sandboxes { enabled = local.later.yes }
    metadata {
      common { labels = local.later.map }
      dynamic "specific" {
        for_each = local.later.map
        content {
          namespaces = ["dev"]
          labels     = { (specific.key) = "special" }
        }
      }
    }
  }
}
resource "tenancy_tenant" "elsewhere" {
  name        = "TEAM-elsewhere"
  quota       = tenancy_quota.late.name
  description = local.later.word
  namespaces {
    with_tenant_prefix = ["dev"]
    metadata {
      common { labels = local.later.map }
    }
  }
}
"#;
    let root = scene.root();
    root.write(&format!("{QUOTA}{hcl}")).plan().exits(2).says(r#"+ "TEAM-elsewhere-dev","#);
    root.apply();
    assert_eq!(scene.kube.labels("Namespace/TEAM-dev")["k"], "special");
    assert_eq!(hard(scene, "TEAM-whole-a"), json!({ "pods": "7" }));

    // Make the values unknown again, this time in an update.
    root.edit("${local.later.name}", "TEAM").edit("pods = 7", "pods = 9");
    root.plan().warns(&["Tenant TEAM: 4 namespaces may be deleted"]);
    root.apply().says("0 destroyed");
    assert_eq!(hard(scene, "TEAM-whole-a"), json!({ "pods": "9" }));
}

fn a_value_of_megabytes_reaches_the_provider_and_is_refused_for_its_size(scene: &Scene) {
    let root = scene.root();
    root.file("large.txt", &"x".repeat(3 << 20));
    root.write(&team())
        .edit("name  = \"TEAM\"", "name = \"TEAM\"\ndescription = file(\"large.txt\")");
    root.plan().fails_with(&["cannot be stored", "3073 KiB"]);
}

on_both_clis!(
    state_keeps_the_spelling_of_quantities,
    anything_can_be_unknown_at_plan;
    slow_on_terraform: omitted_null_and_empty_collections_give_no_diff,
    the_order_of_users_does_not_matter,
    a_value_of_megabytes_reaches_the_provider_and_is_refused_for_its_size,
);
