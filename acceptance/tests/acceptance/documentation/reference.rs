//! The reference is that of this build, and its examples work.

use std::fs;

use acceptance::{Program, Scene, on_one_cli};
use xtask::{reference, workspace};

#[test]
fn the_reference_is_current() {
    if !xtask::cli::terraform_has_queries() {
        return;
    }
    let pages = reference::pages(&acceptance::built()).unwrap();
    for (path, page) in &pages {
        assert!(
            fs::read_to_string(path).is_ok_and(|it| it == *page),
            "{} is stale; run `cargo xtask docs`",
            path.display()
        );
    }
    for folder in reference::FOLDERS {
        for page in workspace::root().join("docs").join(folder).read_dir().unwrap().flatten() {
            assert!(
                pages.contains_key(&page.path()),
                "{} is left over; delete it",
                page.path().display()
            );
        }
    }
}

/// They refer to each other, and so make one configuration.
fn the_examples_of_the_reference_apply(scene: &Scene) {
    let root = scene.root().by_admin();
    let examples = workspace::root().join("examples");
    let add = |folder: &str, file: &str| {
        for example in examples.join(folder).read_dir().unwrap().flatten() {
            let name = format!("{folder}-{}.tf", example.file_name().display());
            root.file(&name, &fs::read_to_string(example.path().join(file)).unwrap());
        }
    };
    scene.kube.create("Namespace/platform", serde_json::json!({}));
    scene.kube.create("Secret/platform/pull-secret", serde_json::json!({}));
    add("resources", "resource.tf");
    root.apply();
    scene.kube.get("Secret/payments-prod/pull-secret");

    scene.kube.define("Group", "Cluster");
    scene.kube.create("Group/payments-dev", serde_json::json!({ "users": ["dev@example.org"] }));
    add("data-sources", "data-source.tf");
    if scene.cli_has_functions() {
        add("functions", "function.tf");
    }
    root.apply().never_says("Check block assertion failed");
    fs::copy(examples.join("provider/provider.tf"), root.path().join("versions.tf")).unwrap();
    root.run("validate").exits(0);
}

fn the_quickstart_applies(scene: &Scene) {
    scene.root().example("quickstart", &["payments", "small"]).apply().says("2 added");
}

#[test]
fn the_workflows_are_valid() {
    let mut actionlint =
        xtask::cli::isolated(&Program::Actionlint.path().unwrap(), workspace::root());
    actionlint.args([
        ".github/workflows/ci.yml",
        ".github/workflows/release.yml",
        "examples/drift-detection/drift.yml",
        "examples/previews/preview.yml",
        "examples/pull-request/plan.yml",
    ]);
    assert_eq!(workspace::capture(&mut actionlint).unwrap(), "");
}

on_one_cli!(the_quickstart_applies; alone: the_examples_of_the_reference_apply);
