//! Import by name: by command, by `import` block, and with generated configuration.

use acceptance::{Program, Scene, on_both_clis, on_one_cli};

use crate::fixtures::{DEV_AND_PROD, PURGE, team, tenant};

pub fn import_block(address: &str, id: &str) -> String {
    format!("import {{\n to = {address}\n id = \"{id}\"\n}}\n")
}

fn blocks() -> String {
    import_block("tenancy_tenant.team", "TEAM") + &import_block("tenancy_quota.small", "TEAM")
}

fn an_imported_tenant_plans_nothing(scene: &Scene) {
    let hcl = tenant(&format!("{DEV_AND_PROD}\npurge_removed = false\nadopt = []"), "");
    let _first = scene.applied(&hcl);
    let root = scene.root();
    root.write(&hcl)
        .run("import tenancy_tenant.team TEAMs")
        .fails_with(&[r#"did you mean "TEAM"?"#]);
    root.run("import tenancy_quota.small TEAM").exits(0);
    root.run("import tenancy_tenant.team TEAM").exits(0);
    root.plans_nothing();
}

fn generated_configuration_is_whole_and_may_purge(scene: &Scene) {
    let metadata =
        "metadata {\n specific {\n namespaces = [\"dev\"]\n labels = { a = \"b\" }\n }\n}";
    let _first = scene.applied(&tenant(&format!("{DEV_AND_PROD}\n{PURGE}\n{metadata}"), ""));
    let root = scene.root();
    root.write(&blocks()).run("plan -generate-config-out=generated.tf").exits(0);
    root.apply().says("2 imported, 0 added, 0 changed, 0 destroyed");

    root.destroy();
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant=TEAM"), [""; 0]);
    assert_eq!(scene.kube.find("Quota/TEAM"), None);
}

fn creating_what_exists_shows_the_import_block(scene: &Scene) {
    let _first = scene.applied(&team());
    let root = scene.root();
    root.write(&team()).edit("tenancy_quota.small.name", "\"TEAM\"");
    root.try_apply()
        .fails_with(&["Quota/TEAM exists already", "to = tenancy_quota.", r#"id = "TEAM""#])
        .fails_with(&["Tenant/TEAM exists already", "to = tenancy_tenant."]);

    root.file("imports.tf", &blocks());
    root.apply().says("2 imported, 0 added, 0 changed");
}

#[test]
fn a_query_rebuilds_a_lost_state_and_configuration() {
    if !xtask::cli::terraform_has_queries() {
        return;
    }
    let scene = &Scene::alone(Program::Terraform);
    let more = r#"
resource "tenancy_integration_config" "this" { enforcement = "warn" }
resource "tenancy_workspace" "w" {
  name   = "w"
  budget = { pods = 9 }
  image_registries { allowed = ["a.io"] }
}
resource "tenancy_template" "t" {
  name    = "base"
  version = "1.2"
  sensitive_manifests_wo_version = 1
  sensitive_manifests_wo = ["{apiVersion: v1, kind: Secret, metadata: {name: a}}"]
}
resource "tenancy_template_instance" "i" {
  name     = "a.b"
  template = tenancy_template.t.name
  version  = tenancy_template.t.version
  selector {}
}
resource "tenancy_policy" "p" {
  name  = "p"
  kinds = ["Pod"]
  rule {
    expression = "true"
    message    = "never"
  }
}"#;
    let _lost = scene.applied_by_admin(
        &(tenant(DEV_AND_PROD, "image_registries { allowed = [\"a.io\"] }") + more),
    );

    let root = scene.root().by_admin();
    for example in xtask::workspace::root().join("examples/list-resources").read_dir().unwrap() {
        let example = example.unwrap();
        let list = std::fs::read_to_string(example.path().join("list-resource.tfquery.hcl"));
        root.file(&format!("{}.tfquery.hcl", example.file_name().display()), &list.unwrap());
    }
    root.provider("").run("query -generate-config-out=generated.tf").exits(0).says("base.1.2");
    root.apply().says("7 imported, 0 added, 0 changed, 0 destroyed");
    assert!(root.state_text().contains(r#""identity":"#), "{}", root.state_text());
}

on_both_clis!(
    an_imported_tenant_plans_nothing;
    slow_on_terraform: generated_configuration_is_whole_and_may_purge,
);
on_one_cli!(creating_what_exists_shows_the_import_block,);
