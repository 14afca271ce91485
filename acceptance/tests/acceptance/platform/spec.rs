//! A tenant whose arguments come from a team's file, by `spec`.

use acceptance::{Root, Scene, User, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, QUOTA, owner, pod, tenant};

const FILE: &str = "access_control:\n  owners: { users: [owner@example.org] }\nnamespaces:\n  with_tenant_prefix: [dev]\n";

/// The tenant of [`FILE`], with the platform's registry rule in `spec` too, and `more` in the resource.
fn from_file(root: &Root<'_>, omit_empty: bool, more: &str) {
    root.file("team.yaml", FILE);
    root.write(&format!(
        r#"resource "tenancy_tenant" "team" {{
          name = "TEAM"
          spec = provider::tenancy::decode_tenant(file("team.yaml"), {{
            file       = "team.yaml"
            defaults   = {{ name = "TEAM", quota = tenancy_quota.small.name }}
            platform   = {{ image_registries = {{ allowed = ["ghcr.io"] }} }}
            omit_empty = {omit_empty}
          }})
          {more}
        }}
        {QUOTA}"#
    ));
}

fn from_blocks_to_spec_nothing_changes_and_only_a_new_meaning_is_planned(scene: &Scene) {
    if !scene.cli_has_functions() {
        return;
    }
    let root = scene.applied(&tenant(DEV, "image_registries { allowed = [\"ghcr.io\"] }"));
    from_file(&root, true, "");
    let plan = root.plan();
    plan.says("0 to add, 1 to change").never_says("Warning: Tenant");
    assert!(plan.stdout.lines().count() < 80, "{}", plan.stdout);
    let proxy = scene.proxy_for(&root);
    root.apply();
    let mut writes = proxy.take_seen();
    writes.retain(|it| {
        it.is_write()
            && !["/leases", "/tenants/", "reviews", "dryRun"]
                .iter()
                .any(|part| it.path.contains(part))
    });
    assert_eq!(writes.iter().map(|it| &it.path).collect::<Vec<_>>(), [""; 0]);
    root.env("KUBE_HOST", "");

    from_file(&root, false, "");
    root.file("team.yaml", &format!("# The team\n{FILE}  without_tenant_prefix: []\n"));
    root.plans_nothing();

    scene.kube.patch(
        "Tenant/TEAM",
        json!({ "spec": { "accessControl": { "owners": { "users": ["eve"] } } } }),
    );
    root.plan().shows_drift("Tenant/TEAM", "its record differs from `spec` in access_control");
    root.edit_file("team.yaml", "owner@", "next@").apply();
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));
    root.destroy();
    assert!(!scene.kube.as_user("next@example.org", &[]).can("list", "Pod/TEAM-dev/"));
}

fn an_error_names_the_teams_file_and_line(scene: &Scene) {
    if !scene.cli_has_functions() {
        return;
    }
    let root = scene.root();
    from_file(&root, true, "namespaces { with_tenant_prefix = [\"qa\"] }");
    root.plan().fails_with(&[
        "Invalid namespaces.with_tenant_prefix",
        "team.yaml, line 3: it is set both in `spec` and in the resource",
    ]);
    from_file(&root, true, "");
    scene.kube.create("Namespace/TEAM-dev", json!({}));
    root.plan().fails_with(&["team.yaml, line 3: namespace TEAM-dev exists already"]);
    from_file(&root, true, "namespaces { adopt = [\"dev\"] }");
    root.apply();

    for (spec, error) in [
        ("{ acess_control = {} }", "did you mean \"access_control\"?"),
        ("{ namespaces = { with_tenant_prefix = \"dev\" } }", "expected a list"),
        ("{ name = \"other\" }", "it is set both in `spec` and in the resource"),
        ("\"quota: small\"", "expected an object of a tenant's arguments"),
        (
            "{ template = [{ name = \"t\", sensitive_parameters = { A = \"b\" } }] }",
            "plans would show its",
        ),
    ] {
        root.write(&format!(
            "resource \"tenancy_tenant\" \"team\" {{\nname = \"TEAM\"\nspec = {spec}\n}}"
        ));
        root.run("validate").fails_with(&[error]);
    }
}

fn all_that_reads_a_tenant_reads_its_spec(scene: &Scene) {
    if !scene.cli_has_functions() {
        return;
    }
    let root = scene.root();
    from_file(&root, false, "");
    root.file("pod.json", &acceptance::Kube::object("Pod/TEAM-dev/web", pod("nginx")).to_string());
    let verdict = "provider::tenancy::evaluate(tenancy_tenant.team, file(\"pod.json\")).allowed";
    root.file("output.tf", &format!("output \"allowed\" {{ value = {verdict} }}"));
    root.run("plan -out plan.bin").exits(0).says("allowed = false");
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    let tenancy = |arguments| scene.tenancy(&root, User::Planner, arguments);
    tenancy("check --plan plan.json pod.json").exits(1).says("ghcr.io");
    tenancy("render plan.json").exits(0).says("owner@example.org");
    tenancy("diff --plan plan.json").exits(0).says("Namespace/TEAM-dev");
}

fn a_spec_need_not_be_known_at_plan(scene: &Scene) {
    let root = scene.root();
    root.write(&format!(
        r#"resource "terraform_data" "late" {{ input = "dev" }}
        resource "tenancy_tenant" "team" {{
          name = "TEAM"
          spec = {{ quota = tenancy_quota.small.name, namespaces = {{ with_tenant_prefix = [terraform_data.late.output] }} }}
        }}
        resource "tenancy_tenant" "other" {{
          name  = "TEAM-other"
          quota = tenancy_quota.small.name
          spec  = jsondecode("{{\"description\": \"${{terraform_data.late.output}}\"}}")
        }}
        {QUOTA}"#
    ));
    root.apply();
    assert_eq!(root.state("tenancy_tenant.team")["namespace_names"], json!(["TEAM-dev"]));
    assert_eq!(scene.kube.get("Tenant/TEAM-other")["spec"]["desc"], "dev");
}

on_both_clis!(
    a_spec_need_not_be_known_at_plan;
    slow_on_terraform: from_blocks_to_spec_nothing_changes_and_only_a_new_meaning_is_planned,
);
on_one_cli!(an_error_names_the_teams_file_and_line, all_that_reads_a_tenant_reads_its_spec);
