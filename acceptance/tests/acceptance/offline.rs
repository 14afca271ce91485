//! The provider block's `offline` and `drift_values`.

use acceptance::{Scene, on_both_clis};
use serde_json::json;

use crate::fixtures::{DEV, tenant, workflow_script};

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

fn drift_can_hide_its_values_and_offline_neither_reads_nor_writes(scene: &Scene) {
    let annotated = format!(
        "{DEV}\nmetadata {{\ncommon {{ annotations = {{ key = sensitive(\"hunter2\") }} }}\n}}"
    );
    let root = scene.applied(&tenant(&annotated, ""));
    scene.kube.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "annotations": { "key": "hunter3" } } }),
    );
    let script = workflow_script("drift-detection/drift.yml", "plan", "quiet");
    xtask::workspace::capture(
        xtask::cli::isolated("sh".as_ref(), root.path()).args(["-c", &script]),
    )
    .unwrap();
    root.plan().exits(2).says("metadata.annotations.key: differs").never_says("hunter");

    let offline = ["The provider is offline"];
    root.provider("offline = true").edit("pods = 50", "pods = 60").plan().fails_with(&offline);
    root.run("plan -refresh=false -detailed-exitcode").exits(2);
    root.run("apply -auto-approve -refresh=false").fails_with(&offline);
}

on_both_clis!(
    the_example_tests_a_module_without_a_cluster,
    drift_can_hide_its_values_and_offline_neither_reads_nor_writes,
);
