//! Secret content reaches its Secret, and nothing else.

use acceptance::{Output, Scene, on_both_clis, on_one_cli};
use serde_json::json;

use super::{data, team_with};
use crate::import::import_block;

const CANARY: &str = "canary-0123456789";
/// The start of the canary's base64, which does not depend on what follows the canary.
const ENCODED: &str = "Y2FuYXJ5LTAxMjM0NTY3";

fn hcl() -> String {
    let yaml = "apiVersion: v1\nkind: ConfigMap\n\
                metadata: {name: settings, labels: {note: '${LABEL}'}}\n\
                data: {url: 'db://${PASSWORD}'}";
    let template = r#"
  sensitive_manifests = ["{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {token: ${var.secret}}}"]
  parameter { name = "PASSWORD" }
  parameter { name = "LABEL" }"#;
    team_with(yaml, template, "sensitive_parameters = { PASSWORD = var.secret }")
        + "variable \"secret\" { sensitive = true }\n"
}

fn a_canary_shows_nowhere(scene: &Scene) {
    let root = scene.root().by_admin();
    root.env("TF_VAR_secret", CANARY).env("TF_LOG_PROVIDER", "trace").write(&hcl());
    let clean = |output: Output| output.never_says(CANARY).never_says(ENCODED).clone();
    clean(root.plan()).exits(2);
    clean(root.apply()).says("PATCH /api/v1/namespaces/TEAM-dev/secrets/key");
    assert!(data(scene, "Secret/TEAM-dev/key")["token"].as_str().unwrap().starts_with(ENCODED));
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings")["url"], format!("db://{CANARY}"));
    for id in ["Tenant/TEAM", "Template/TEAM", "Namespace/TEAM-dev"] {
        let record = scene.kube.get(id).to_string();
        assert!(!record.contains(CANARY) && !record.contains(ENCODED), "{record}");
    }

    scene
        .kube
        .patch("Secret/TEAM-dev/key", json!({ "stringData": { "token": "x", "more": CANARY } }));
    scene.kube.patch("ConfigMap/TEAM-dev/settings", json!({ "data": { "url": "x" } }));
    clean(root.plan())
        .shows_drift("Secret/TEAM-dev/key", "data.more: added; data.token: changed")
        .shows_drift("ConfigMap/TEAM-dev/settings", "data.url: changed");
    clean(root.apply());

    let imported = scene.root().by_admin();
    let blocks = ["tenancy_tenant.team", "tenancy_template.t", "tenancy_quota.small"]
        .map(|address| import_block(address, "TEAM"));
    clean(imported.env("TF_VAR_secret", CANARY).write(&(hcl() + &blocks.concat())).apply())
        .says("3 imported");

    // The API server quotes a label value that it refuses, so its message must be withheld.
    root.edit("PASSWORD = var.secret", "LABEL = \"${var.secret}!\"");
    clean(root.try_apply()).fails_with(&["ConfigMap/TEAM-dev/settings", "422 Invalid", "withheld"]);
    // It also quotes a value of the wrong type, in a 500 that the provider retries.
    root.write(&hcl()).edit("data: {url: 'db://$${PASSWORD}'}", "data: ['$${PASSWORD}']");
    clean(root.try_apply()).fails_with(&["ConfigMap/TEAM-dev/settings", "(500", "withheld"]);
    root.write(&hcl()).edit("token: ${var.secret}", "token: 012345");
    root.plan().says("stringData.token of Secret/TEAM-dev/key is not text; put it in quotes");
    root.write(&hcl()).edit("name: settings", "name: '$${PASSWORD}'");
    clean(root.plan()).says("a sensitive parameter is part of an object's name");

    let stored = |record: &str| {
        format!(
            "Secret/tenancy-system/{}",
            scene.kube.get(record)["status"]["secret"].as_str().unwrap()
        )
    };
    root.write(&hcl()).apply();
    scene.kube.delete(&stored("Template/TEAM"));
    root.plan().shows_drift("Template/TEAM", "is gone");
    root.apply();
    root.destroy();
    let left = scene.kube.names("Secret/tenancy-system/", "");
    assert!(!left.iter().any(|name| name.contains("TEAM")), "{left:?}");
}

fn a_secret_in_plain_manifests_is_an_error(scene: &Scene) {
    let list =
        "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Secret, metadata: {name: a}}]";
    scene
        .root()
        .write(&team_with(list, "", ""))
        .run("validate")
        .fails_with(&["move it to `sensitive_manifests`"]);
}

on_both_clis!(; slow_on_terraform: a_secret_in_plain_manifests_is_an_error);
on_one_cli!(a_canary_shows_nowhere,);
