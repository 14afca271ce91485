//! From hashicorp/kubernetes, and back.

use acceptance::{Program, Scene, User, built, slow};

use crate::fixtures::{assert_data_intact, put_data};

fn the_namespace_stays_the_same_there_and_back(scene: &Scene) {
    let root = scene.root().by_admin();
    let kube = &scene.kube;
    xtask::cli::use_both_providers(root.path(), &built()).unwrap();
    let step =
        |name: &str| root.example(&format!("from-kubernetes/{name}"), &["payments", "small"]);
    step("1-before").try_apply().exits(0);
    put_data(scene, "TEAM-payments-prod");
    let uid = kube.uid("Namespace/TEAM-payments-prod");
    let lead = kube.as_user("lead@example.org", &["TEAM-payments-leads"]);
    let assert_whole = |quotas: &[&str]| {
        assert_eq!(kube.uid("Namespace/TEAM-payments-prod"), uid);
        assert_data_intact(scene, "TEAM-payments-prod");
        assert!(lead.can("create", "Pod/TEAM-payments-prod/"));
        assert_eq!(kube.names("ResourceQuota/TEAM-payments-prod/", ""), quotas);
    };

    step("2-adopt");
    // Where `removed` cannot say `destroy = false`, use `state rm`, as the migration guide says.
    let has_removed = if scene.cli == Program::Tofu {
        !scene.cli.version().starts_with("1.9.")
    } else {
        scene.cli_has_functions()
    };
    if !has_removed {
        root.edit("removed {\n  from = kubernetes_namespace_v1.prod\n\n  lifecycle {\n    destroy = false\n  }\n}", "");
        root.run("state rm kubernetes_namespace_v1.prod").exits(0);
    }
    root.try_apply().exits(0).says("2 added, 0 changed, 0 destroyed");
    assert_whole(&["quota", "tenancy"]);
    step("3-after").apply().says("2 destroyed");
    assert_whole(&["tenancy"]);

    root.destroy();
    scene.tenancy(&root, User::Admin, "clear namespace TEAM-payments-prod").exits(0);
    step("4-back").apply().says("1 imported, 2 added");
    assert_whole(&["quota"]);
    assert!(
        !kube.get("Namespace/TEAM-payments-prod")["metadata"]["labels"]
            .to_string()
            .contains("tenancy.tf")
    );
}

slow!(the_namespace_stays_the_same_there_and_back);
