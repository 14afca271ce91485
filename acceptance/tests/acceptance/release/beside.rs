//! The previous release goes on running its own state on a cluster that this build has upgraded.

use std::path::Path;

use acceptance::{Program, Root, Scene, User};
use tenancy_core::revision::REVISION;
use xtask::cli;

use crate::fixtures::{DEV, DEV_AND_PROD, hard, other_tenant, owner, team};
use crate::templates::{DEPLOYMENT, template, using};

fn use_provider(root: &Root<'_>, folder: &Path) {
    cli::use_providers(root.path(), &[(cli::SOURCE, folder)]).unwrap();
}

#[test]
#[ignore = "it needs the previous release; run `cargo xtask beside`"]
fn the_previous_release_plans_and_applies_beside_this_build() {
    let previous_release = std::env::var("TENANCY_TEST_PREVIOUS_RELEASE").unwrap();
    let scene = &Scene::bare(Program::Tofu, &[]);
    let old = scene.root().by_admin();
    use_provider(&old, previous_release.as_ref());
    old.write(&team()).apply();

    // This tenant shares the old state's quota, and has entries in its status and on its namespace.
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: once}\nspec: {suspend: true, \
               ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: \
               [{name: a, image: a}]}}}";
    let members = "access_control {\nowners { users = [\"jo\"] }\n}";
    let more = format!(
        "{}\n{members}\nnetwork {{ allow_tenants = [\"TEAM\"] }}\nnamespaces {{",
        using("")
    );
    let new = scene.root().by_admin();
    new.write(
        &(other_tenant("TEAM-b", DEV).replace("namespaces {", &more)
            + &template(&format!("{job}\n---{DEPLOYMENT}"), "")),
    );
    new.apply();
    scene
        .tenancy(&new, User::Applier, "install")
        .says(&format!("Revision {REVISION} is installed already"));

    old.plan().exits(0).warns(&["The shared install is from a newer provider"]);
    old.edit("pods = 50", "pods = 60").edit(DEV, DEV_AND_PROD).edit("owner@", "next@");
    old.apply().never_says("was skipped");
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));
    assert_eq!(hard(scene, "TEAM-b-dev")["pods"], "60");
    // The old release has taken off what it does not know, and one apply puts that back.
    new.plan().shows_drift("ClusterRole/tenancy-classes-TEAM-b", "missing");
    new.apply();

    // Once a tenant uses a new argument, the old release skips it, and goes on with its own.
    new.edit("network {", "flux { allow_default_account = true }\nnetwork {").apply();
    old.edit("pods = 60", "pods = 70")
        .apply()
        .warns(&["Tenant TEAM-b was skipped", "newer provider"]);
    new.apply();
    assert_eq!(hard(scene, "TEAM-b-dev")["pods"], "70");

    use_provider(&old, &acceptance::built());
    old.apply();
    use_provider(&old, previous_release.as_ref());
    old.destroy();
    new.plans_nothing();
}
