//! What `tenancy render` prints for `everything.tf` and for each example, letter for letter.
//!
//! A change of these snapshots shows as drift in the first plan of every user who upgrades. To
//! accept one that is meant, run the tests with `INSTA_UPDATE=always`.

use std::fs;

use acceptance::{Root, Scene, User, built, on_one_cli};
use serde_json::json;
use xtask::workspace;

fn read(path: &str) -> String {
    fs::read_to_string(workspace::root().join(path)).unwrap()
}

/// Plans `root`, and leaves the plan in it as `plan.json`.
fn save_plan(root: &Root<'_>) {
    root.run("plan -out=plan.bin").exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
}

#[track_caller]
fn assert_renders(name: &str, scene: &Scene, root: &Root<'_>, arguments: &str) {
    let rendered = scene.tenancy(root, User::Planner, &format!("render {arguments}"));
    insta::assert_snapshot!(name, rendered.exits(0).text());
}

#[track_caller]
fn assert_plan_renders(name: &str, scene: &Scene, root: &Root<'_>) {
    save_plan(root);
    assert_renders(name, scene, root, "plan.json");
}

fn every_argument(scene: &Scene) {
    let root = scene.root().by_admin();
    root.write(&read("acceptance/tests/data/everything.tf"));
    if scene.cli_has_write_only() {
        assert_plan_renders("everything", scene, &root);
    } else {
        root.plan().fails_with(&["needs Terraform or OpenTofu 1.11"]);
    }

    // Unlike a plan, these records have an adopted namespace and one that an owner made.
    root.file("records.json", &read("acceptance/tests/data/releases/0.1.0/objects.jsonl"));
    assert_renders("records-of-0.1.0", scene, &root, "records.json");
}

fn the_examples_that_stand_alone(scene: &Scene) {
    for example in ["quickstart", "operator", "environments", "previews", "landing-zone"] {
        if example == "landing-zone" && !scene.cli_has_functions() {
            continue;
        }
        let root = scene.root().by_admin();
        root.example(example, &[]).run("get").exits(0);
        assert_plan_renders(example, scene, &root);
    }
}

fn the_examples_of_the_reference(scene: &Scene) {
    let root = scene.root().by_admin();
    for example in workspace::root().join("examples/resources").read_dir().unwrap().flatten() {
        let hcl = fs::read_to_string(example.path().join("resource.tf")).unwrap();
        root.file(&format!("{}.tf", example.file_name().display()), &hcl);
    }
    assert_plan_renders("resources", scene, &root);
}

fn the_example_with_many_clusters(scene: &Scene) {
    let root = scene.root();
    let kubeconfig = scene.plane().kubeconfig(User::Planner);
    let variables = json!({ "kubeconfigs": { "east": kubeconfig, "west": kubeconfig } });
    root.file("terraform.tfvars.json", &variables.to_string());
    root.example("many-clusters", &[]).run("get").exits(0);
    save_plan(&root);
    for cluster in ["east", "west"] {
        let arguments = format!("plan.json --target module.{cluster}");
        assert_renders(&format!("many-clusters-{cluster}"), scene, &root, &arguments);
    }
}

fn the_examples_of_migration(scene: &Scene) {
    let root = scene.root().by_admin();
    let mut convert = scene.tenancy_command(&root, User::Planner, "convert --adopt");
    convert.arg(workspace::root().join("examples/from-mto"));
    root.write(&scene.output(&convert.output().unwrap()).exits(0).stdout);
    assert_plan_renders("from-mto", scene, &root);

    // The other steps of this example have the same tenant, or none.
    let root = scene.root().by_admin();
    xtask::cli::use_both_providers(root.path(), &built()).unwrap();
    root.example("from-kubernetes/3-after", &[]);
    assert_plan_renders("from-kubernetes", scene, &root);
}

on_one_cli!(
    every_argument,
    the_examples_that_stand_alone,
    the_examples_of_the_reference,
    the_example_with_many_clusters,
    the_examples_of_migration,
);
