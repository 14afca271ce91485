//! `tenancy verify`.

use std::process::{Command, Stdio};

use acceptance::{Scene, User, eventually};
use serde_json::Value;
use xtask::node::BUSYBOX;

use super::enforcer::Enforcer;
use crate::fixtures::{DEV, tenant};

fn trial_namespaces(scene: &Scene) -> Vec<String> {
    scene.kube.names("Namespace", "tenancy.tf/trial")
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn it_tells_whether_policies_are_enforced() {
    let scene = &Scene::on_a_node();
    let root = &scene.applied(&tenant(DEV, "network { restrict_egress = true }"));
    let verify =
        |more| scene.tenancy(root, User::Applier, &format!("verify --image {BUSYBOX} {more}"));
    verify("--output text")
        .exits(1)
        .says("trying connections")
        .says("isolation failed A pod can reach one of another tenant.")
        .says("egress failed A pod with `restrict_egress` can connect out of its tenant.")
        .says("isolation: Turn on the enforcement of NetworkPolicies.");
    assert_eq!(trial_namespaces(scene), [""; 0]);

    let _enforcer = Enforcer::start(scene);
    let report: Value = verify("--output json").exits(0).stdout.parse().unwrap();
    let passed = report["checks"].as_array().unwrap().iter().filter(|it| it["result"] == "ok");
    let passed: Vec<_> = passed.map(|it| it["check"].as_str().unwrap()).collect();
    assert_eq!(passed, ["isolation", "egress", "install", "guardrails", "pod-security"]);
    root.plans_nothing();
}

#[test]
#[ignore = "it needs root; run `cargo xtask node`"]
fn it_leaves_nothing_after_an_image_that_cannot_start_or_ctrl_c() {
    let scene = &Scene::on_a_node();
    let root = &scene.root();
    for (image, cause) in
        [("localhost/none:1", "ImagePull"), ("example.org/coredns:1", "StartError")]
    {
        let output = scene.tenancy(root, User::Applier, &format!("verify --image {image}"));
        output.exits(2).says("isolation unknown").says(cause).says("Give --image a busybox");
        assert_eq!(trial_namespaces(scene), [""; 0]);
    }

    let mut command =
        scene.tenancy_command(root, User::Applier, &format!("verify --image {BUSYBOX}"));
    let process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("a client ran", || scene.kube.names("Pod", "").contains(&"client".into()));
    scene.tenancy(root, User::Admin, "status").exits(0).never_says("tenancy-verify");
    assert!(
        Command::new("kill").args(["-INT", &process.id().to_string()]).status().unwrap().success()
    );
    scene.output(&process.wait_with_output().unwrap()).exits(2).says("interrupted");
    assert_eq!(trial_namespaces(scene), [""; 0]);
}
