//! `tenancy diff`.

use acceptance::{Root, Scene, User, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV_AND_PROD, admin_binding, pod, tenant};

fn diff(scene: &Scene, root: &Root<'_>, plan: &str, flags: &str) -> acceptance::Output {
    root.run(&format!("{plan} -out plan.bin")).exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    scene.tenancy(root, User::Planner, &format!("diff --plan plan.json -o {flags}"))
}

fn it_shows_each_object_and_its_impact_and_no_secret(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(DEV_AND_PROD, ""));
    diff(scene, &root, "plan", "text").exits(0).says("+ create ResourceQuota/TEAM-dev/tenancy");
    root.apply();
    diff(scene, &root, "plan", "text").says("0 changes to objects, 0 findings");
    scene.kube.create("Pod/TEAM-prod/web", pod("nginx"));
    scene.kube.create("RoleBinding/TEAM-prod/own", admin_binding("User", "owner@example.org"));
    diff(scene, &root, "plan -destroy", "text")
        .says("~ release Namespace/TEAM-prod")
        .says("RoleBinding/TEAM-prod/own: it loses User owner@example.org")
        .says("TEAM-prod: it is released with 1 workload");

    let annotated = |value| {
        format!("{DEV_AND_PROD}\nmetadata {{\ncommon {{ annotations = {{ note = {value} }} }}\n}}")
    };
    root.write(&tenant(&annotated(r#""\n```\n@everyone""#), "").replace("pods = 50", "pods = 60"));
    diff(scene, &root, "plan", "text").says("annotations.note").never_says("@everyone");
    let markdown = diff(scene, &root, "plan", "markdown --drift-values");
    markdown
        .says("~ update ResourceQuota/TEAM-dev/tenancy spec.hard.pods: 50 -> 60")
        .says("@everyone");
    assert_eq!(
        markdown.stdout.lines().filter(|line| line.trim_start().starts_with("```")).count(),
        2
    );

    root.write(&tenant(&annotated(r#"sensitive("hunter 2")"#), ""));
    for format in ["text", "json", "markdown"] {
        diff(scene, &root, "plan", &format!("{format} --drift-values"))
            .says("metadata.annotations.note")
            .never_says("hunter");
    }

    let quota = |pods| {
        let change =
            json!({ "actions": ["create"], "after": { "name": "q", "hard": { "pods": pods } } });
        let address = format!("module.m{pods}.tenancy_quota.q");
        json!({ "address": address, "mode": "managed", "type": "tenancy_quota", "change": change })
    };
    let twice = json!({ "planned_values": {}, "resource_changes": [quota("1"), quota("2")] });
    root.file("twice.json", &twice.to_string());
    scene
        .tenancy(&root, User::Planner, "diff --plan twice.json")
        .exits(2)
        .says("module.m2.tenancy_quota.q differs from an earlier Quota/q");

    root.file("state.json", &json!({ "format_version": "1.0", "values": {} }).to_string());
    scene
        .tenancy(&root, User::Planner, "diff --plan state.json")
        .exits(2)
        .says("not the output of `show -json` for a plan");
}

on_one_cli!(it_shows_each_object_and_its_impact_and_no_secret);
