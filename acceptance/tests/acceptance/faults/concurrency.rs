//! Several states and CLIs at once on one cluster.

use acceptance::{Output, Program, Root, Scene, eventually, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, PURGE, QUOTA, hard, other_tenant, team};

fn at_once<const N: usize>(roots: [&Root<'_>; N]) -> [Output; N] {
    std::thread::scope(|threads| {
        roots.map(|root| threads.spawn(|| root.try_apply())).map(|thread| thread.join().unwrap())
    })
}

#[test]
fn four_states_can_make_the_very_first_install_together() {
    let first = Scene::bare(Program::Tofu, &[]);
    let mut scenes = [(); 4].map(|()| first.neighbour());
    scenes.iter_mut().step_by(2).for_each(|scene| scene.cli = Program::Terraform);
    let roots = scenes.each_ref().map(|scene| scene.root().by_admin());
    for output in at_once(roots.each_ref().map(|root| root.write(&team()))) {
        output.exits(0);
    }
    roots.iter().for_each(Root::plans_nothing);
    assert_eq!(first.kube.names("Lease/tenancy-system/", ""), [""; 0]);
}

fn of_two_tenants_that_want_one_namespace_one_wins(scene: &Scene) {
    let _quota = scene.applied(QUOTA);
    let rivals = |stem: &str| {
        let short = other_tenant(stem, "with_tenant_prefix = [\"b-c\", \"b-d\"]");
        (
            short,
            other_tenant(&format!("{stem}-b"), "with_tenant_prefix = [\"c\", \"d\"]")
                .replace("\"other\"", "\"rival\""),
        )
    };
    let check = |stem: &str, loser: &Output| {
        loser.fails_with(&[
            &format!("cannot have namespace {stem}-b-c, which belongs to tenant {stem}"),
            &format!("tenant {stem}-b"),
        ]);
        let owners = ["c", "d"].map(|suffix| {
            scene.kube.labels(&format!("Namespace/{stem}-b-{suffix}"))["tenancy.tf/tenant"].take()
        });
        assert_eq!(owners[0], owners[1]);
    };
    let (first, second) = rivals("TEAM1");
    let clash =
        ["Two tenants would have namespace TEAM1-b-c", "Tenants TEAM1 and TEAM1-b both list it"];
    scene.root().write(&(first + &second)).plan().fails_with(&clash);

    let (first, second) = rivals("TEAM2");
    let roots = [scene.root(), scene.root()];
    let mut outputs = at_once([roots[0].write(&first), roots[1].write(&second)]);
    outputs.sort_by_key(|it| it.code);
    outputs[0].exits(0);
    check("TEAM2", &outputs[1]);
}

fn a_quota_edit_does_not_bring_back_a_tenant_that_is_being_destroyed(scene: &Scene) {
    let platform = scene.applied(QUOTA);
    let hcl = other_tenant("TEAM", &format!("{DEV_AND_PROD}\n{PURGE}"));
    let root = scene.applied(&hcl);
    let held = "ConfigMap/TEAM-prod/held";
    scene.kube.create(held, json!({ "metadata": { "finalizers": ["example.org/hold"] } }));
    std::thread::scope(|threads| {
        let destroy = threads.spawn(|| root.try_destroy());
        eventually("one namespace was gone", || scene.kube.find("Namespace/TEAM-dev").is_none());
        platform.edit("pods = 50", "pods = 60").apply();
        assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None);

        // A create of the same tenant waits its turn.
        let create = threads.spawn(|| scene.root().write(&hcl).try_apply());
        scene.kube.patch(held, json!({ "metadata": { "finalizers": null } }));
        destroy.join().unwrap().exits(0);
        create.join().unwrap().exits(0);
    });
    assert_eq!(hard(scene, "TEAM-prod")["pods"], "60");
}

fn a_tenant_that_is_made_while_its_quota_changes_ends_with_the_new_one(scene: &Scene) {
    let platform = scene.applied(QUOTA);
    let root = scene.root();
    let proxy = scene.proxy_for(&root);
    // Pause the tenant's apply when it has read the quota, but has not yet created the record by
    // which the quota's apply could find it.
    let pause = proxy.pause_at(
        |request| request.method == "POST" && request.path.contains("/tenants"),
        |_| xtask::proxy::Treatment::Pass,
    );
    std::thread::scope(|threads| {
        let create = threads.spawn(|| root.write(&other_tenant("TEAM", DEV)).try_apply());
        pause
            .during(|| {
                platform.edit("pods = 50", "pods = 60").try_apply().exits(0);
            })
            .unwrap();
        create.join().unwrap().exits(0);
    });
    assert_eq!(hard(scene, "TEAM-dev")["pods"], "60");
}

on_one_cli!(
    of_two_tenants_that_want_one_namespace_one_wins,
    a_quota_edit_does_not_bring_back_a_tenant_that_is_being_destroyed,
    a_tenant_that_is_made_while_its_quota_changes_ends_with_the_new_one,
);
