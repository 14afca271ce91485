//! `tenancy check` with rules from a real record, a real plan and the cluster.

use acceptance::{Kube, Program, Scene, User, on_both_clis, on_one_cli};
use serde_json::json;

use super::{claim, workload};
use crate::fixtures::{DEV, admin_binding, kubeconfig_as, pod, team, tenant};

const GHCR: &str = r#"image_registries { allowed = ["ghcr.io"] }"#;

fn the_rules_can_come_from_a_record_or_the_cluster(scene: &Scene) {
    let root =
        scene.applied(&tenant(DEV, &format!("{GHCR}\nstorage_classes {{ allowed = [\"fast\"] }}")));
    root.file("tenant.yaml", &scene.kubectl(&root, "get tenant TEAM -o yaml").exits(0).stdout);
    root.file("app/bad.json", &Kube::object("Pod/TEAM-dev/bad", pod("nginx")).to_string());
    root.file("app/elsewhere.json", &Kube::object("Pod/default/fine", pod("nginx")).to_string());
    for rules in ["--tenant tenant.yaml", "--cluster"] {
        let output = scene.tenancy(&root, User::Planner, &format!("check {rules} app"));
        output.exits(1).says("app/bad.json:1: Pod/TEAM-dev/bad: spec.containers[0].image");
        output.says("1 violation in 2 objects").says("no rule applies in default");
    }

    root.file("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0");
    let in_release = Kube::object("Pod/{{ .Release.Namespace }}/bad", pod("nginx"));
    root.file("chart/templates/pod.yaml", &in_release.to_string());
    let check_chart = |arguments: &str| {
        let mut helm = xtask::cli::isolated(&Program::Helm.path().unwrap(), root.path());
        let rendered = helm.args(scene.real(arguments).split(' ')).output().unwrap();
        root.file("rendered.yaml", &scene.output(&rendered).exits(0).stdout);
        scene.tenancy(&root, User::Planner, "check --cluster -n TEAM-dev rendered.yaml")
    };
    check_chart("template app ./chart -n TEAM-dev").exits(1).says("1 violation in 1 object");
    check_chart("template app ./chart").exits(2).says("`helm template -n TEAM-dev`");

    let mut volume = json!({
        "spec": {
            "capacity": { "storage": "1Gi" },
            "hostPath": { "path": "/x" },
            "storageClassName": "fast",
        },
    });
    volume["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
    scene.kube.create("PersistentVolume/TEAM", volume);
    root.file(
        "claim.json",
        &Kube::object("PersistentVolumeClaim/TEAM-dev/c", claim(json!({ "volumeName": "TEAM" })))
            .to_string(),
    );
    let output = scene.tenancy(&root, User::Planner, "check --cluster claim.json");
    output.exits(1).says(r#"the volume TEAM has the allowed class "fast"; write that into"#);

    // Check as a member, who can read their own namespace but cannot list the others.
    kubeconfig_as(scene, &root, "member", "owner@example.org");
    let as_member = |more: &str| {
        scene.tenancy(&root, User::Admin, &format!("check --cluster --kubeconfig member {more}"))
    };
    as_member("app/bad.json").exits(2).says("name one of yours with --namespace");
    as_member("app/bad.json -n TEAM-dev").exits(1).says("tenant TEAM does not allow the image");

    // Other tests let that owner list the classes. This guest cannot tell which is the default.
    scene.kube.create("RoleBinding/TEAM-dev/guest", admin_binding("User", "TEAM-guest"));
    kubeconfig_as(scene, &root, "member", "TEAM-guest");
    root.file(
        "classless.json",
        &Kube::object("PersistentVolumeClaim/c", claim(json!({}))).to_string(),
    );
    let classless = "classless.json -n TEAM-dev --only guardrails";
    as_member(classless).exits(2).says("may not read which is the default");
    as_member(&format!("{classless} --default-storage-class fast")).exits(0);

    // One who is no member may not read the policies.
    root.file("good.json", &Kube::object("Pod/good", pod("ghcr.io/web")).to_string());
    as_member("good.json -n TEAM-dev").exits(2).says("you may not list policies.tenancy.tf");
    as_member("good.json -n TEAM-dev --only guardrails,quota").exits(0);
}

fn a_plan_is_checked_against_what_runs(scene: &Scene) {
    let root = scene.applied(&team());
    let mut deployment = workload("Deployment", pod("nginx")["spec"].take());
    deployment["spec"]["replicas"] = 1.into();
    scene.kube.create("Deployment/TEAM-dev/web", deployment);
    acceptance::eventually("it had a pod", || !scene.kube.names("Pod/TEAM-dev/", "").is_empty());
    scene
        .tenancy(&root, User::Planner, "check --cluster --live --name TEAM")
        .exits(0)
        .says("0 violations in 1 object");

    let check = |hcl: &str| {
        root.write(hcl).run("plan -out=plan.bin").exits(0);
        root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
        scene.tenancy(&root, User::Planner, "check --plan plan.json --live")
    };
    check(&tenant(DEV, GHCR))
        .exits(1)
        .says("cluster: Deployment/TEAM-dev/web: spec.template.spec.containers[0].image");
    let sarif = scene.tenancy(&root, User::Planner, "check --plan plan.json --live -o sarif");
    sarif.exits(1).says(r#""uri": "cluster/Deployment/TEAM-dev/web""#);

    root.run("plan -refresh-only -out=plan.bin").exits(0);
    root.file("plan.json", &root.run("show -json plan.bin").exits(0).stdout);
    scene
        .tenancy(&root, User::Planner, "check --plan plan.json --live")
        .exits(0)
        .says("0 violations in 1 object");

    let later = tenant(DEV, "image_registries { allowed = [terraform_data.later.output] }");
    check(&(later + "resource \"terraform_data\" \"later\" { input = \"a.org\" }"))
        .exits(2)
        .says("`image_registries` of tenancy_tenant.team is not known until apply");
}

on_both_clis!(; slow_on_terraform: a_plan_is_checked_against_what_runs);
on_one_cli!(the_rules_can_come_from_a_record_or_the_cluster);
