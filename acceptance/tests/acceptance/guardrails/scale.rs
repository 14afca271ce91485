//! The admission policies do not grow in number with the tenants, cope with the longest lists, and
//! are never silently missing.

use acceptance::{Program, Scene, User, setting, slow};
use serde_json::json;

use super::workload;
use crate::config::config;
use crate::fixtures::{DEV, QUOTA, pod, team, tenant};
use crate::protection::assert_denied;

fn many_tenants_have_the_policies_of_one_and_get_a_rule_from_one_block(scene: &Scene) {
    let hcl = r#"
resource "tenancy_tenant" "many" {
  count = 1
  name  = "t${count.index}"
  quota = tenancy_quota.small.name
  namespaces { with_tenant_prefix = ["dev"] }
  storage_classes { allowed = ["c${count.index}"] }
  exception {
    name    = "own"
    rule    = "image-registries"
    values  = ["r${count.index}.example.org"]
    expires = "2999-01-01T00:00:00Z"
  }
}"#;
    let root = scene.applied(&format!("{QUOTA}{hcl}"));
    let policies = || {
        ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]
            .map(|kind| scene.kube.names(kind, ""))
    };
    let of_one = policies();
    let count = setting("TENANTS", 30);
    root.edit("count = 1", &format!("count = {count}")).try_apply().exits(0);
    assert_eq!(scene.kube.names("Tenant", "").len() as u64, count);

    // Each tenant's exception covers one of its two workloads.
    for number in 0..count {
        for (name, registry) in [("own", number), ("web", number + 1)] {
            let spec = json!({ "containers": [{ "name": "a", "image": format!("r{registry}.example.org/a") }] });
            scene.kube.create(&format!("CronJob/t{number}-dev/{name}"), workload("CronJob", spec));
        }
    }
    root.file("platform.tf", &config(r#"image_registries { allowed = ["ghcr.io"] }"#));
    let plan = root.run("plan -out plan.bin");
    plan.exits(0).warns(&["would strand workloads", "CronJob/t0-dev/web"]).never_says("/own");
    root.file("plan.json", &root.run("show -json plan.bin").stdout);
    let diff = scene.tenancy(&root, User::Planner, "diff --plan plan.json");
    root.run("apply plan.bin").exits(0).says("1 added, 0 changed");
    for number in 0..count {
        diff.says(&format!("CronJob/t{number}-dev/web"));
        assert_denied(
            &scene.kube.dry_run(&format!("Pod/t{number}-dev/a"), &pod("nginx")),
            "ghcr.io",
        );
    }
    assert_eq!(policies(), of_one);
}

fn the_longest_list_holds_against_the_largest_pod(scene: &Scene) {
    let _root = scene.applied(&tenant(
        DEV,
        r#"image_registries { allowed = formatlist("r%d.example.org", range(1000)) }"#,
    ));
    let container = |number| json!({ "name": format!("c{number}"), "image": "r999.example.org/a" });
    let mut containers: Vec<_> = (0..500).map(container).collect();
    let ask = |containers: &[_]| {
        scene.kube.dry_run(
            "Deployment/TEAM-dev/x",
            &workload("Deployment", json!({ "containers": containers })),
        )
    };
    assert!(ask(&containers).is_ok(), "{}", ask(&containers).message());
    containers[499]["image"] = "nginx".into();
    assert!(
        ask(&containers)
            .message()
            .contains(r#"the image "nginx"; allowed registries: "r0.example.org", "#)
    );
}

#[test]
fn a_cluster_that_cannot_enforce_them_gets_no_tenant() {
    for (flag, cause) in [
        ("--disable-admission-plugins=ValidatingAdmissionPolicy", "admission plugin is off"),
        (
            "--runtime-config=admissionregistration.k8s.io/v1/validatingadmissionpolicies=false",
            "it does not serve them",
        ),
    ] {
        let scene = Scene::bare(
            Program::Tofu,
            &[flag, "--disable-admission-plugins=ValidatingAdmissionPolicy"],
        );
        let root = scene.root().by_admin();
        root.write(&team())
            .try_apply()
            .fails_with(&["cannot enforce ValidatingAdmissionPolicies", cause]);
        assert_eq!(scene.kube.find("Namespace/TEAM-dev"), None);
    }
}

slow!(
    the_longest_list_holds_against_the_largest_pod;
    alone: many_tenants_have_the_policies_of_one_and_get_a_rule_from_one_block,
);
