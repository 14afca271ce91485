//! The provider block's `offline` and `drift_values`.

use acceptance::{Scene, on_both_clis, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, tenant};

fn the_example_tests_a_module_without_a_cluster(scene: &Scene) {
    if !scene.cli_has_functions() {
        return;
    }
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    root.example("testing", &[]).run("test").exits(0).says("2 passed, 0 failed");
    root.edit(r#""dev", "prod""#, r#""dev""#)
        .run("test")
        .exits(1)
        .says("The namespaces are payments-dev.");
    assert_eq!(proxy.take_seen().len(), 0);
}

fn drift_hides_free_text_and_offline_neither_reads_nor_writes(scene: &Scene) {
    let annotated = format!(
        "{DEV}\nmetadata {{\ncommon {{ annotations = {{ key = sensitive(\"hunter2\") }} }}\n}}"
    );
    let root = scene.applied(&tenant(&annotated, ""));
    let edit = json!({ "metadata": { "annotations": { "key": "hunter3" } } });
    scene.kube.patch("Namespace/TEAM-dev", edit);
    scene
        .kube
        .patch("ResourceQuota/TEAM-dev/tenancy", json!({ "spec": { "hard": { "pods": 9 } } }));
    root.plan().says("annotations.key: changed").says("pods: 9, want 50").never_says("hunter");
    root.provider("drift_values = false").plan().says("pods: differs").never_says("hunter");
    root.provider("drift_values = true").plan().says("key: hunter3, want hunter2");

    let offline = ["The provider is offline"];
    root.provider("offline = true").edit("pods = 50", "pods = 60").plan().fails_with(&offline);
    root.run("plan -refresh=false -detailed-exitcode").exits(2);
    root.run("apply -auto-approve -refresh=false").fails_with(&offline);
}

on_both_clis!(; slow_on_terraform: the_example_tests_a_module_without_a_cluster);
on_one_cli!(drift_hides_free_text_and_offline_neither_reads_nor_writes,);
