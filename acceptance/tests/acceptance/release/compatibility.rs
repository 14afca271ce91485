//! This build opens what every release wrote, and has lost none of their names.

use std::fs;

use acceptance::{Program, Scene, User, setting};

use super::frozen::{freeze, public_names, releases, thaw};
use crate::fixtures::hard;

#[test]
fn every_release_opens_whole_and_plans_empty() {
    if setting("FREEZE", 0) == 1 {
        freeze(&Scene::bare(Program::Tofu, &[]));
    }
    assert!(!releases().is_empty());
    for release in releases() {
        let scene = Scene::bare(Program::Tofu, &[]);
        let root = thaw(&scene, &release);
        root.plans_nothing();
        scene
            .tenancy(&root, User::Admin, "status")
            .exits(0)
            .says("alpha-released, of tenant alpha")
            .never_says("Drift, which");

        // Its records still serve, and a destroy takes all but what was released.
        root.edit("pods = 60", "pods = 120").apply();
        assert_eq!(hard(&scene, "alpha-dev")["pods"], "20");
        root.destroy();
        assert_eq!(scene.kube.names("Namespace", "tenancy.tf/tenant"), ["alpha-released"]);
    }
}

#[test]
fn no_attribute_function_or_flag_has_gone() {
    let scene = Scene::shared(Program::Tofu);
    let now = public_names(&scene, &scene.root());
    for release in releases() {
        let text = fs::read_to_string(release.join("names.txt")).unwrap();
        let (required, names): (Vec<_>, Vec<_>) =
            text.lines().partition(|it| it.ends_with("must be set"));
        let gone: Vec<_> = names.iter().filter(|it| !now.contains(**it)).collect();
        assert!(
            gone.is_empty() && names.contains(&"tenancy check --output=sarif"),
            "gone since {}: {gone:#?}",
            release.display()
        );

        // An attribute that must be set breaks all who wrote its block without it.
        let was_there = |path: &str| {
            names.iter().any(|it| it.strip_prefix(path).is_some_and(|it| it.starts_with('.')))
        };
        let added =
            now.iter().filter(|it| it.ends_with("must be set") && !required.contains(&it.as_str()));
        let breaking: Vec<_> = added
            .filter(|it| it.rsplit_once('.').is_some_and(|(block, _)| was_there(block)))
            .collect();
        assert!(breaking.is_empty(), "newly required since {}: {breaking:#?}", release.display());
    }
}
