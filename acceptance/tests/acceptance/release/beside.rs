//! Release 0.1.0 goes on running its own state on a cluster that this build has upgraded.

use std::path::Path;

use acceptance::{Program, Root, Scene, User};
use xtask::cli;

use crate::fixtures::{DEV, DEV_AND_PROD, hard, other_tenant, owner, team};
use crate::templates::{DEPLOYMENT, template, using};

fn use_provider(root: &Root<'_>, folder: &Path) {
    cli::use_providers(root.path(), &[(cli::SOURCE, folder)]).unwrap();
}

#[test]
#[ignore = "it needs release 0.1.0; run `cargo xtask beside`"]
fn the_first_release_plans_and_applies_beside_this_build() {
    let first_release = std::env::var("TENANCY_TEST_FIRST_RELEASE").unwrap();
    let scene = &Scene::bare(Program::Tofu, &[]);
    let old = scene.root().by_admin();
    use_provider(&old, first_release.as_ref());
    old.write(&team()).apply();

    // This tenant shares the old state's quota, and uses all that is new in a status or a namespace.
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: once}\nspec: {suspend: true, \
               ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: \
               [{name: a, image: a}]}}}";
    let more = format!("{}\nnetwork {{ allow_tenants = [\"TEAM\"] }}\nnamespaces {{", using(""));
    let new = scene.root().by_admin();
    new.write(
        &(other_tenant("TEAM-b", DEV).replace("namespaces {", &more)
            + &template(&format!("{job}\n---{DEPLOYMENT}"), "")),
    );
    new.apply();
    scene.tenancy(&new, User::Applier, "install").says("Revision 2 is installed already");

    old.plan().exits(0).warns(&["The shared install is from a newer provider"]);
    old.edit("pods = 50", "pods = 60").edit(DEV, DEV_AND_PROD).edit("owner@", "next@");
    old.apply().never_says("was skipped");
    assert!(!owner(scene).can("list", "Pod/TEAM-dev/"));
    assert_eq!(hard(scene, "TEAM-b-dev")["pods"], "60");
    new.plans_nothing();

    // Once a tenant uses a new argument, the old release skips it, and goes on with its own.
    new.edit("allow_tenants = [\"TEAM\"]", "dns_cidrs = [\"169.254.20.10/32\"]").apply();
    old.edit("pods = 60", "pods = 70")
        .apply()
        .warns(&["Tenant TEAM-b was skipped", "newer provider"]);
    new.apply();
    assert_eq!(hard(scene, "TEAM-b-dev")["pods"], "70");

    use_provider(&old, &acceptance::built());
    old.plans_nothing();
    use_provider(&old, first_release.as_ref());
    old.destroy();
    new.plans_nothing();
}
