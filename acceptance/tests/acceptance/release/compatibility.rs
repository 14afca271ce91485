//! This build can read the state and the objects that every release wrote, and has kept all of
//! their public names.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use acceptance::{Program, Scene, User, setting};
use tenancy_core::install::probe;
use tenancy_core::ledger::{self, Sheet};
use tenancy_core::object::Object;
use tenancy_core::revision::{REVISION, revision_of};
use tenancy_core::{keys, words};

use super::frozen::{everything, freeze, objects, releases, thaw};
use super::public_names::{can_be_checked, public_names};
use crate::fixtures::hard;

/// The kinds of the objects that this build makes in another way than `release` did.
fn kinds_that_change(release: &Path) -> &'static str {
    match release.file_name().unwrap().to_str().unwrap() {
        "0.1.0" => "ClusterRole Namespace",
        "0.2.0" => "AppProject ClusterRole Namespace ValidatingAdmissionPolicy",
        _ => "",
    }
}

/// A cluster, and a CLI that can use all that the state of `release` has.
fn scene_for(release: &Path) -> Scene {
    let has_identities =
        fs::read_to_string(release.join("state.json")).unwrap().contains(r#""identity":"#);
    if release.ends_with("0.1.0") {
        // Its roles give no right to MutatingAdmissionPolicies.
        Scene::with_mutating_policies(Program::Tofu)
    } else {
        Scene::bare(if has_identities { Program::Terraform } else { Program::Tofu }, &[])
    }
}

#[test]
fn every_release_opens_whole() {
    if setting("FREEZE", 0) == 1 {
        // Only Terraform writes identities into the state.
        freeze(&Scene::bare(Program::Terraform, &[]));
    }
    assert!(!releases().is_empty());
    for release in releases() {
        let scene = scene_for(&release);
        // The later releases have write-only arguments in their configurations.
        if !release.ends_with("0.1.0") && !scene.cli_has_write_only() {
            continue;
        }
        let root = thaw(&scene, &release);
        // No argument changes. What this release makes differently is drift, which one apply repairs.
        root.run("plan -detailed-exitcode -refresh=false").exits(0);
        let plan = root.plan();
        let drift = plan.drift();
        let kinds: BTreeSet<_> = drift.keys().filter_map(|id| id.split('/').next()).collect();
        assert_eq!(words::join(kinds, " "), kinds_that_change(&release), "{drift:#?}");
        let installed = Object::from_json(probe::id(), scene.kube.get(&probe::id().to_string()));
        if revision_of(&installed) == Some(REVISION) {
            plan.exits(0);
        } else {
            plan.warns(&["is from an older provider", "Run `tenancy install`"]);
            scene.tenancy(&root, User::Applier, "install").exits(0).says("Upgraded from revision");
            root.apply().says("0 added").says("0 destroyed").never_says("older provider");
        }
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
fn every_sheet_of_a_ledger_opens_whole() {
    let all = releases().into_iter().flat_map(|release| objects(&release));
    let sheets: Vec<_> = all.filter(|object| object["kind"] == "Ledger").collect();
    assert!(!sheets.is_empty());
    for stored in sheets {
        let name = stored["metadata"]["name"].as_str().unwrap();
        let id = ledger::KIND.within(keys::SYSTEM_NAMESPACE, name);
        let sheet = Sheet::try_from(&Object::from_json(id.clone(), stored.clone())).unwrap();
        let written = sheet.to_object(None);
        assert_eq!((&written.id, &written["spec"]), (&id, &stored["spec"]));
    }
}

#[test]
fn no_attribute_function_or_flag_has_gone() {
    let scene = Scene::shared(Program::Tofu);
    let now = public_names(&scene, &scene.root());
    for release in releases() {
        let text = fs::read_to_string(release.join("names.txt")).unwrap();
        let (required, names): (Vec<_>, Vec<_>) = text
            .lines()
            .filter(|it| can_be_checked(it))
            .partition(|line| line.ends_with("must be set"));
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
