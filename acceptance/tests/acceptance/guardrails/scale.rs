//! The admission policies do not grow in number with the tenants, cope with the longest lists, and
//! are never silently missing.

use acceptance::{Program, Scene, on_one_cli, setting};
use serde_json::json;

use super::workload;
use crate::fixtures::{DEV, QUOTA, team, tenant};

fn many_tenants_have_the_policies_of_one(scene: &Scene) {
    let hcl = r#"
resource "tenancy_tenant" "many" {
  count = 1
  name  = "t${count.index}"
  quota = tenancy_quota.small.name
  image_registries { allowed = ["r${count.index}.example.org"] }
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

on_one_cli!(
    the_longest_list_holds_against_the_largest_pod;
    alone: many_tenants_have_the_policies_of_one
);
