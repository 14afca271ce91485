//! Write-only secrets.

use acceptance::{Root, Scene, User, on_both_clis, on_one_cli};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, owner, tenant};
use crate::templates::using;

const TEMPLATE: &str = r#"
variable "password" {
  type      = string
  ephemeral = true
  default   = null
}

resource "tenancy_template" "t" {
  name = "TEAM"
  parameter { name = "PASSWORD" }
  sensitive_manifests_wo_version = 1
  sensitive_manifests_wo = var.password == null ? null : [
    "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: 't-${var.password}', b: '$${PASSWORD}'}}"
  ]
}
"#;

const ARGUMENTS: &str = "sensitive_parameters_wo_version = 1
sensitive_parameters_wo = var.password == null ? null : { PASSWORD = var.password }";

/// Applies with the `password`. The plan after it has none, and must be empty.
#[track_caller]
fn apply(root: &Root<'_>, password: &str) {
    root.run(&format!("apply -auto-approve -var password={password}"))
        .exits(0)
        .never_says(password);
    root.plans_nothing();
    assert!(!root.state_text().contains("hunter"), "{}", root.state_text());
}

fn the_state_has_no_secret_and_a_plan_needs_none(scene: &Scene) {
    let root = scene.root().by_admin();
    if !scene.cli_has_write_only() {
        let given = "sensitive_parameters_wo_version = 1\nsensitive_parameters_wo = { A = \"a\" }";
        root.write(&tenant(DEV, &format!("template {{\nname = \"t\"\n{given}\n}}")));
        root.plan().fails_with(&["needs Terraform or OpenTofu 1.11"]);
        return;
    }
    let login = || scene.kube.get("Secret/TEAM-dev/login")["data"].take();
    // `t-hunter1` and `hunter1`.
    let first = json!({ "a": "dC1odW50ZXIx", "b": "aHVudGVyMQ==" });
    root.write(&(tenant(DEV, &using(ARGUMENTS)) + TEMPLATE)).plan().exits(2);
    apply(&root, "hunter1");
    assert_eq!(login(), first);

    // With the same versions, a repair uses the stored values, whatever is given.
    scene.kube.patch("Secret/TEAM-dev/login", json!({ "data": { "b": "eA==" } }));
    root.run("plan -out plan.bin").exits(0).says("data.b: changed");
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    scene
        .tenancy(&root, User::Admin, "diff --plan plan.json")
        .exits(0)
        .says("apply Secret/TEAM-dev/login data.b 1 change");
    apply(&root, "hunter2");
    assert_eq!(login(), first);

    let name = scene.kube.get("Tenant/TEAM")["status"]["secret"].take();
    let id = format!("Secret/tenancy-system/{}", name.as_str().unwrap());
    let copy = json!({ "data": scene.kube.get(&id)["data"] });
    scene.kube.delete(&id);
    scene.kube.create(&id, copy);
    root.plan().exits(2).says("the Secret with its write-only values was replaced");
    root.edit("owner@", "next@")
        .try_apply()
        .fails_with(&["needs a write-only value", "`sensitive_parameters_wo`"]);
    acceptance::eventually("the owner was out", || !owner(scene).can("list", "Pod/TEAM-dev/"));
    root.edit("manifests_wo_version = 1", "manifests_wo_version = 2");
    apply(&root, "hunter3");
    assert_eq!(login(), json!({ "a": "dC1odW50ZXIz", "b": "aHVudGVyMw==" }));

    root.run("state rm tenancy_tenant.team").exits(0);
    root.run("import tenancy_tenant.team TEAM").exits(0);
    apply(&root, "hunter4");
    root.edit("sensitive_manifests_wo_version = 2", "")
        .run("plan -var password=hunter")
        .fails_with(&["needs `sensitive_manifests_wo_version`"]);
}

fn a_value_reaches_only_the_namespaces_that_it_was_given_for(scene: &Scene) {
    if !scene.cli_has_write_only() {
        return;
    }
    let block = |kind: &str| {
        using(&format!(
            "selector {{ match_labels = {{ \"tenancy.tf/kind\" = \"{kind}\" }} }}\n\
             sensitive_parameters_wo_version = 1\n\
             sensitive_parameters_wo = {{ PASSWORD = \"for-{kind}\" }}"
        )) + "\n"
    };
    let hcl = tenant(DEV_AND_PROD, &(block("prod") + &block("dev"))) + TEMPLATE;
    let root = scene.root().by_admin();
    apply(root.write(&hcl), "hunter");
    let in_dev = || scene.kube.get("Secret/TEAM-dev/login")["data"]["b"].take();
    let dev = json!(BASE64_STANDARD.encode("for-dev"));

    // An edit of the record moves dev's block to where production's value is.
    let blocks = scene.kube.get("Tenant/TEAM")["spec"]["templateInstances"].take();
    let set = |blocks| {
        scene.kube.patch("Tenant/TEAM", json!({ "spec": { "templateInstances": blocks } }));
    };
    set(json!([blocks[1]]));
    root.plan().exits(2).says("is for other `template` blocks");
    set(blocks);

    root.edit(&block("prod"), "").apply();
    assert_eq!(in_dev(), dev);
    assert_eq!(scene.kube.find("Secret/TEAM-prod/login"), None);

    root.edit(&block("dev"), &block("prod"))
        .try_apply()
        .fails_with(&["needs a write-only value", "a higher `sensitive_parameters_wo_version`"]);
    assert_eq!(scene.kube.find("Secret/TEAM-prod/login"), None);
}

on_both_clis!(the_state_has_no_secret_and_a_plan_needs_none);
on_one_cli!(a_value_reaches_only_the_namespaces_that_it_was_given_for);
