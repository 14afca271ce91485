//! This build can read the state and the objects that every release wrote, and has kept all of
//! their public names.

use std::collections::BTreeSet;
use std::fs;

use acceptance::{Program, Scene, User, setting};
use tenancy_core::words;

use super::frozen::{everything, freeze, releases, thaw};
use super::public_names::public_names;
use crate::fixtures::hard;

#[test]
fn every_release_opens_whole() {
    if setting("FREEZE", 0) == 1 {
        freeze(&Scene::bare(Program::Tofu, &[]));
    }
    assert!(!releases().is_empty());
    for release in releases() {
        let is_first = release.ends_with("0.1.0");
        // The roles of release 0.1.0 give no right to MutatingAdmissionPolicies.
        let scene = if is_first {
            Scene::with_mutating_policies(Program::Tofu)
        } else {
            Scene::bare(Program::Tofu, &[])
        };
        // The later releases have write-only arguments in their configurations.
        if !is_first && !scene.cli_has_write_only() {
            continue;
        }
        let root = thaw(&scene, &release);
        // No argument changes. What this release makes differently is drift, which one apply repairs.
        root.run("plan -detailed-exitcode -refresh=false").exits(0);
        let plan = root.plan();
        plan.warns(&["is from an older provider", "Run `tenancy install`"]);
        let drift = plan.drift();
        let kinds: BTreeSet<_> = drift.keys().filter_map(|id| id.split('/').next()).collect();
        let expected = if is_first {
            "ClusterRole Namespace"
        } else {
            "AppProject ClusterRole Namespace ValidatingAdmissionPolicy"
        };
        assert_eq!(words::join(kinds, " "), expected, "{drift:#?}");
        scene.tenancy(&root, User::Applier, "install").exits(0).says("Upgraded from revision");
        root.apply().says("0 added").says("0 destroyed").never_says("older provider");
        scene
            .kubectl(&root, "get quota -n alpha-dev -o name")
            .exits(0)
            .says("resourcequota/tenancy");
        scene
            .tenancy(&root, User::Admin, "status")
            .exits(0)
            .says("alpha-released, of tenant alpha")
            .never_says("Drift, which");

        // The release's records can still be updated, and a destroy removes every namespace except
        // the released one.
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
            text.lines().partition(|line| line.ends_with("must be set"));
        let gone: Vec<_> = names.iter().filter(|name| !now.contains(**name)).collect();
        assert!(
            gone.is_empty() && names.contains(&"tenancy check --output=sarif"),
            "gone since {}: {gone:#?}",
            release.display()
        );

        // A new required attribute breaks every configuration that already has its block.
        let was_there = |path: &str| {
            let is_inside =
                |name: &&str| name.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
            names.iter().any(is_inside)
        };
        let added = now
            .iter()
            .filter(|line| line.ends_with("must be set") && !required.contains(&line.as_str()));
        let breaking: Vec<_> = added
            .filter(|line| line.rsplit_once('.').is_some_and(|(block, _)| was_there(block)))
            .collect();
        assert!(breaking.is_empty(), "newly required since {}: {breaking:#?}", release.display());
    }
}

#[test]
fn the_next_release_is_frozen_with_every_new_argument() {
    let scene = Scene::shared(Program::Tofu);
    let first = releases().into_iter().min().unwrap();
    let arguments = |names: &str| -> BTreeSet<String> {
        let of_resources = names.lines().filter(|line| line.starts_with("resource "));
        let settable = of_resources.filter_map(|line| {
            line.strip_suffix(" can be left out").or(line.strip_suffix(" must be set"))
        });
        settable.filter_map(|path| path.rsplit('.').next()).map(String::from).collect()
    };
    let now = arguments(&words::join(public_names(&scene, &scene.root()), "\n"));
    let new = &now - &arguments(&fs::read_to_string(first.join("names.txt")).unwrap());
    let hcl = everything();
    let missing: Vec<_> = new.iter().filter(|name| !hcl.contains(&format!(" {name} "))).collect();
    assert!(new.contains("cordoned") && missing.is_empty(), "everything.tf lacks {missing:?}");
}
