//! A platform team's week, with the landing zone and the drift workflow of the examples.

use std::fs;

use acceptance::{Output, Program, Root, Scene, User, on_one_cli, slow};
use serde_json::json;

use xtask::workspace;

use crate::fixtures::{assert_data_intact, hard, pod, put_data, workflow_script};
use crate::network::admits;
use crate::protection::assert_denied;

/// Runs the step `id` of the drift workflow as GitHub would, as the planner.
fn workflow_step(scene: &Scene, root: &Root<'_>, id: &str) -> Output {
    let folder = workspace::root().join("examples/drift-detection");
    let script = workflow_script("drift-detection/drift.yml", "plan", id);
    fs::copy(folder.join("report.jq"), root.path().join("report.jq")).unwrap();

    let mut bash = xtask::cli::isolated("bash".as_ref(), root.path());
    bash.args([
        "-e",
        "-c",
        &format!("tofu() {{ \"$CLI\" \"$@\"; }}; jq() {{ \"$JQ\" \"$@\"; }}\n{script}"),
    ]);
    bash.envs([("CLI", scene.cli.path().unwrap()), ("JQ", Program::Jq.path().unwrap())]);
    bash.envs([
        ("TF_CLI_CONFIG_FILE", "cli.tfrc"),
        ("CHECKPOINT_DISABLE", "1"),
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ]);
    let plane = scene.plane();
    bash.env("KUBE_HOST", plane.url()).env("KUBE_TOKEN", plane.token(User::Planner));
    scene.output(&bash.env("KUBE_CLUSTER_CA_CERT_DATA", plane.authority().pem()).output().unwrap())
}

fn a_platform_teams_week(scene: &Scene) {
    let root = scene.root().by_admin();
    let kube = &scene.kube;
    root.example("landing-zone", &[]).run("get").exits(0);
    let team = |number| format!("teams/retail/team{number}.yaml");

    // Monday: ten teams. One file has a typo in it.
    for number in 1..=8 {
        let file = format!(
            "access_control:\n  editors: {{ users: [dev{number}@example.org] }}\n  owners: {{ groups: [leads] }}\nnamespaces:\n  \
             with_tenant_prefix: [dev]\n"
        );
        root.file(&team(number), &file);
    }
    root.edit_file(&team(8), "editors", "editor");
    root.plan().fails_with(&["retail/team8.yaml, line 2", r#"did you mean "editors"?"#]);
    root.edit_file(&team(8), "editor", "editors").apply().says("17 added");
    let tags = |namespace: &str| {
        let labels = kube.labels(&format!("Namespace/{namespace}"));
        json!(
            ["managed-by", "business-unit", "cost-center", "tenancy.tf/tenant"]
                .map(|key| &labels[key])
        )
    };
    assert_eq!(tags("payments-prod"), json!(["platform", "retail", "2040", "payments"]));
    assert_eq!(tags("team1-dev"), json!(["platform", "retail", "2000", "team1"]));
    assert_eq!(tags("search-dev"), json!(["platform", "data", "1000", "search"]));
    assert_eq!(kube.get("ConfigMap/search-dev/landing-zone")["data"], json!({ "team": "search" }));
    let pods = |namespace| hard(scene, namespace)["pods"].take();
    assert_eq!(["team1-dev", "ledger", "payments-prod"].map(pods), ["30", "45", "90"]);
    let developer = kube.as_user("jo", &["payments-dev"]);
    assert_eq!(
        ["dev", "prod"].map(|it| developer.can("create", &format!("Pod/payments-{it}/"))),
        [true, false]
    );
    assert!(kube.as_user("owner@example.org", &[]).can("create", "Pod/payments-prod/"));
    assert!(!admits(scene, "payments-prod", "Ingress", "payments-dev"));
    assert_denied(&kube.dry_run("Pod/payments-prod/web", &pod("nginx")), "ghcr.io");

    // Tuesday: the small profile grows, and a member changes teams.
    root.edit_file("standards.tf", "pods = 30", "pods = 40");
    root.edit_file(&team(1), "[dev1@example.org]", "[]").edit_file(
        &team(2),
        "[dev2@",
        "[dev1@example.org, dev2@",
    );
    root.apply().warns(&["Quota/small reaches 9 tenants"]).says("3 changed");
    assert!((1..=8).all(|number| hard(scene, &format!("team{number}-dev"))["pods"] == "40"));
    let mover = kube.as_user("dev1@example.org", &[]);
    assert_eq!(
        ["team1", "team2"].map(|tenant| mover.can("create", &format!("Pod/{tenant}-dev/"))),
        [false, true]
    );

    // Wednesday: the scheduled plan, which can only read, catches an edit by hand.
    root.file(
        "roles.yaml",
        &scene.tenancy(&root, User::Planner, "rbac --user planner").exits(0).stdout,
    );
    scene.kubectl(&root, "apply -f roles.yaml").exits(0);
    workflow_step(scene, &root, "plan").exits(0);
    kube.patch("ResourceQuota/team3-dev/tenancy", json!({ "spec": { "hard": { "pods": "400" } } }));
    kube.patch("ConfigMap/team4-dev/landing-zone", json!({ "data": { "team": "<b>|" } }));
    root.file("values_override.tf", "provider \"tenancy\" { drift_values = true }");
    workflow_step(scene, &root, "plan").exits(0);
    assert_eq!(fs::read_to_string(root.path().join("outputs")).unwrap(), "status=0\nstatus=2\n");
    workflow_step(scene, &root, "report")
        .exits(1)
        .says(
            r#"team\["team3"\] | ResourceQuota/team3-dev/tenancy | spec.hard.pods: 400, want 40 |"#,
        )
        .says(r"data.team: \<b\>\|, want team4 |");
    root.apply().says("2 changed");

    // Thursday: a namespace moves to another team, with all that it holds.
    put_data(scene, "ledger");
    let uid = kube.uid("Namespace/ledger");
    root.edit_file(
        "platform/payments.yaml",
        "[ledger]",
        "[ledger]\n  hand_over: { ledger: team2 }",
    );
    root.edit_file(&team(2), "[dev]\n", "[dev]\n  without_tenant_prefix: [ledger]\n");
    root.file("platform/team2.yaml", "namespaces: { adopt: [ledger] }");
    root.apply();
    assert_eq!(kube.uid("Namespace/ledger"), uid);
    assert_data_intact(scene, "ledger");
    assert_eq!(tags("ledger"), json!(["platform", "retail", "2000", "team2"]));
    let former = kube.as_user("owner@example.org", &[]);
    assert_eq!(
        [&former, &mover].map(|user| user.can("get", "ConfigMap/ledger/ledger")),
        [false, true]
    );

    // Another team is renamed.
    root.file(
        "platform/team6.yaml",
        "{ name: checkout, previous_names: [team6], namespaces: { prefix: team6 } }",
    );
    root.apply().says("0 added, 1 changed, 0 destroyed");
    assert_eq!(tags("team6-dev")[3], "checkout");

    // Friday: a team leaves. Its access goes and its data stays.
    put_data(scene, "team5-dev");
    fs::remove_file(root.path().join(team(5))).unwrap();
    root.apply().says("1 destroyed");
    assert!(!kube.as_user("dev5@example.org", &[]).can("get", "ConfigMap/team5-dev/ledger"));
    assert_data_intact(scene, "team5-dev");
    scene.tenancy(&root, User::Planner, "status").exits(0).says("team5-dev, of tenant team5");
}

/// The landing zone as a pull request plans it, with no cluster.
fn offline(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    root.example("landing-zone", &[]).run("get").exits(0);
    root.file("offline_override.tf", "provider \"tenancy\" { offline = true }");
    root
}

fn a_teams_file_cannot_loosen_the_platforms_rules(scene: &Scene) {
    let root = offline(scene);
    let owner = "\naccess_control: {owners: {users: [jo]}}";
    let environment = |arguments| {
        format!(
            "namespaces: {{with_tenant_prefix: [a]}}\nenvironment: [{{namespaces: [a], {arguments}}}]{owner}"
        )
    };
    for (file, error) in [
        ("enforcement: audit", "line 1: enforcement: this is not for a team's file to set"),
        (
            "namespaces:\n  without_tenant_prefix: [vault]\n  adopt: [vault]",
            "line 3: namespaces.adopt: this is not for",
        ),
        (&environment("name: prod, quota: large"), "environment[0].quota: this is not for"),
        (
            &environment("name: live"),
            "line 2: environment[0].name: \"live\" is not among the platform's choices, which are: prod, staging",
        ),
        ("quota: huge", "which are: large, medium, small"),
        (
            "namespaces: {metadata: {common: {labels: {pod-security.kubernetes.io/enforce: privileged}}}}",
            "which are: cost-center, product",
        ),
        (
            &format!("namespaces: {{without_tenant_prefix: [cert-manager]}}{owner}"),
            "the platform grants a namespace without",
        ),
        ("access_control: {editors: {users: [jo]}}", "has no owner"),
        (
            "access_control: {editors: {groups: [system:authenticated]}}",
            "line 1: access_control.editors.groups: system:authenticated is everyone",
        ),
    ] {
        root.file("teams/data/search.yaml", file);
        root.plan().fails_with(&["teams/data/search.yaml", error]);
    }
    root.file(
        "teams/data/search.yaml",
        &format!("namespaces: {{with_tenant_prefix: [eu-dev]}}{owner}"),
    );
    root.file(
        "teams/data/search-eu.yaml",
        &format!("namespaces: {{with_tenant_prefix: [dev]}}{owner}"),
    );
    root.plan().fails_with(&[
        "Two tenants would have namespace search-eu-dev",
        ".yaml, line 1: Tenants search and search-eu",
    ]);
    root.file("platform/serch.yaml", "cordoned: true");
    root.plan().fails_with(&["Any other would be ignored"]);
    root.edit("path.root", "\"elsewhere\"").plan().fails_with(&["would offboard every team"]);
}

fn production_and_the_rest_come_from_the_same_files(scene: &Scene) {
    let root = offline(scene);
    let plan = |cluster| root.run(&format!("plan -var cluster={cluster}"));
    plan("production").exits(0).says("payments-prod").never_says("ledger").never_says("search-dev");
    plan("non-production")
        .exits(0)
        .says("ledger")
        .says("search-dev")
        .never_says("payments-prod")
        .never_says("ghcr.io");
}

on_one_cli!(
    a_teams_file_cannot_loosen_the_platforms_rules,
    production_and_the_rest_come_from_the_same_files,
);
slow!(; alone: a_platform_teams_week);
