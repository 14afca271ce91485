//! Many clusters from one root, and OpenShift's Groups.

use acceptance::{Scene, User, on_one_cli, slow};
use serde_json::json;

use crate::fixtures::{hard, tenant};

fn one_root_serves_two_clusters(east: &Scene) {
    let west = east.second_cluster();
    let root = east.root();
    let kubeconfigs = |[east, west]: [&Scene; 2]| {
        let [east, west] = [east, west].map(|scene| scene.plane().kubeconfig(User::Applier));
        root.file(
            "terraform.tfvars.json",
            &json!({ "kubeconfigs": { "east": east, "west": west } }).to_string(),
        );
    };
    kubeconfigs([east, &west]);
    root.example("many-clusters", &["payments", "search", "standard"]).run("get").exits(0);
    root.apply().says("5 added");
    assert_eq!(
        [east, &west].map(|scene| hard(scene, "TEAM-payments-prod")["pods"].take()),
        ["50", "20"]
    );
    assert_eq!(
        [east, &west].map(|scene| scene.kube.find("Tenant/TEAM-search").is_some()),
        [true, false]
    );

    west.kube.delete("NetworkPolicy/TEAM-payments-prod/tenancy-isolation");
    root.plan()
        .shows_drift("NetworkPolicy/TEAM-payments-prod/tenancy-isolation", "missing")
        .says("module.west.")
        .says("1 to change");
    root.apply();

    root.file("state.json", &root.run("show -json").exits(0).stdout);
    let render = |more| east.tenancy(&root, User::Planner, &format!("render state.json{more}"));
    render("").exits(2).says("differs from an earlier Quota/TEAM-standard").says("--target");
    render(" --target module.west").exits(0).says(r#"pods: "20""#).never_says("TEAM-search");

    kubeconfigs([&west, east]);
    root.plan().fails_with(&["This is another cluster"]);
}

fn the_users_of_openshift_groups_get_sandboxes(scene: &Scene) {
    let sandboxes = "sandboxes {\n enabled = true\n \
                     group_members = data.tenancy_openshift_groups.all.group_members\n}";
    let root = scene.root();
    root.write(
        &(tenant(sandboxes, "")
            + r#"data "tenancy_openshift_groups" "all" { names = ["TEAM-dev"] }"#),
    );
    root.edit(r#"users = ["owner@example.org"]"#, r#"groups = ["TEAM-dev"]"#);
    root.plan().fails_with(&["does not serve OpenShift's Groups"]);

    scene.kube.define("Group", "Cluster");
    scene.kube.create("Group/TEAM-devs", json!({ "users": ["dev@example.org", "b64:c3NvOnFh"] }));
    scene.kube.create("Group/TEAM-empty", json!({ "users": null }));
    root.plan().fails_with(&["Group/TEAM-dev does not exist", r#"did you mean "TEAM-devs"?"#]);
    root.edit("TEAM-dev", "TEAM-devs").apply();
    assert_eq!(
        root.state("tenancy_tenant.team")["sandbox_names"],
        json!(["TEAM-dev-example-sandbox", "TEAM-sso-qa-sandbox"])
    );
    assert!(scene.kube.as_user("sso:qa", &[]).can("create", "Pod/TEAM-sso-qa-sandbox/"));
}

on_one_cli!(the_users_of_openshift_groups_get_sandboxes);
slow!(one_root_serves_two_clusters);
