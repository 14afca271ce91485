//! Webhooks and aggregated APIs that are down, or that change what the provider writes.

use acceptance::{Scene, eventually, on_one_cli};
use serde_json::{Value, json};
use xtask::proxy::Treatment;

use crate::fixtures::{DEV, DEV_AND_PROD, assert_data_intact, owner, put_data, team, tenant};
use crate::templates::{SETTINGS, data, team_with};

/// Makes every write of `resources` in the tenant's namespaces fail, as a webhook that is down does.
fn break_webhook(scene: &Scene, resources: &[&str]) {
    let webhook = json!({
        "name": "down.example.org",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": { "service": { "namespace": "default", "name": "missing" } },
        "namespaceSelector": { "matchLabels": { "tenancy.tf/tenant": "TEAM" } },
        "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": resources }],
    });
    scene.kube.create("ValidatingWebhookConfiguration/TEAM", json!({ "webhooks": [webhook] }));
    eventually("the webhook was in force", || {
        !scene.kube.post("ConfigMap/TEAM-dev/probe", "?dryRun=All", json!({})).is_ok()
    });
}

fn a_webhook_that_is_down_keeps_no_member_in(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(SETTINGS, "", ""));
    break_webhook(scene, &["configmaps", "resourcequotas"]);
    root.edit("1000", "2000").edit("pods = 50", "pods = 60").edit("owner@", "next@");
    root.try_apply()
        .warns(&["Tenant TEAM was skipped", "failed calling webhook \"down.example.org\""])
        .fails_with(&["Cannot update Tenant TEAM", "failed calling webhook"]);
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));

    scene.kube.delete("ValidatingWebhookConfiguration/TEAM");
    root.apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/settings")["size"], "2000");
}

fn a_broken_api_service_is_named_and_keeps_no_member_in(scene: &Scene) {
    let purging = "purge_removed = true\npurge_only_if_empty = true";
    let root = scene.applied(&tenant(&format!("{DEV_AND_PROD}\n{purging}"), ""));
    put_data(scene, "TEAM-prod");
    let spec = json!({
        "group": "example.org",
        "version": "v1",
        "service": { "namespace": "default", "name": "missing" },
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    scene.kube.create("APIService/v1.example.org", json!({ "spec": spec }));
    eventually("the API was broken", || {
        scene.kube.send("GET", "Widget", "", &Value::Null).code == 503
    });
    root.edit(DEV_AND_PROD, DEV)
        .edit("owner@", "next@")
        .try_apply()
        .fails_with(&["the server behind the API example.org/v1 is not available"])
        .never_says("`host`");
    assert_eq!(
        ["dev", "prod"].map(|name| owner(scene).can("list", &format!("Pod/TEAM-{name}/"))),
        [false; 2]
    );
    assert_data_intact(scene, "TEAM-prod");
    // No namespace could be deleted for the next test.
    scene.kube.delete("APIService/v1.example.org");
}

fn an_apply_says_what_admission_has_changed(scene: &Scene) {
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    proxy.treat(|request| match &request.path {
        path if path.contains("/resourcequotas") => {
            Treatment::Rewrite(r#""pods":"50""#, r#""pods":"7""#)
        }
        _ => Treatment::Rewrite(r#"enforce":"baseline""#, r#"enforce":"restricted""#),
    });
    root.write(&team())
        .try_apply()
        .exits(0)
        .warns(&["Admission changed ResourceQuota/TEAM-dev/tenancy", "spec.hard.pods: 7, want 50"])
        .warns(&["Admission changed Namespace/TEAM-dev", "enforce: restricted, want baseline"]);
}

on_one_cli!(
    a_webhook_that_is_down_keeps_no_member_in,
    an_apply_says_what_admission_has_changed;
    alone: a_broken_api_service_is_named_and_keeps_no_member_in
);
