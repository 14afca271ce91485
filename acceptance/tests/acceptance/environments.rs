//! Environments, in all the places where a tenant's own arguments hold.

use acceptance::{Kube, Root, Scene, User, eventually, on_both_clis, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV_AND_PROD, admin_binding, hard, pod, tenant};
use crate::network::admits;
use crate::protection::{assert_denied, ingress_from};

const NAMESPACES: [&str; 3] = ["TEAM-payments-dev", "TEAM-payments-staging", "TEAM-payments-prod"];
const PROD: &str = NAMESPACES[2];

fn example(scene: &Scene) -> Root<'_> {
    let root = scene.root();
    root.example("environments", &["payments", "small", "large"]).apply();
    root
}

/// For each namespace, whether the pods of each can connect to it.
fn reach(scene: &Scene) -> [[bool; 3]; 3] {
    NAMESPACES.map(|to| NAMESPACES.map(|from| admits(scene, to, "Ingress", from)))
}

fn production_has_its_own_members_quota_registry_and_traffic(scene: &Scene) {
    let root = example(scene);
    let hcl = std::fs::read_to_string(root.path().join("main.tf")).unwrap();
    assert!(hcl[hcl.find("resource \"tenancy_tenant\"").unwrap()..].lines().count() < 40);

    let developer = scene.kube.as_user("jo", &["TEAM-payments-devs"]);
    let deployer = scene.kube.as_user("system:serviceaccount:ci:deployer", &[]);
    let may = |user: &Kube, verb| NAMESPACES.map(|name| user.can(verb, &format!("Pod/{name}/")));
    assert_eq!(
        [may(&developer, "list"), may(&developer, "create")],
        [[true; 3], [true, true, false]]
    );
    assert_eq!(may(&deployer, "create"), [false, false, true]);
    assert_eq!(NAMESPACES.map(|name| hard(scene, name)["pods"].take()), ["10", "10", "200"]);
    assert!(developer.dry_run("Pod/TEAM-payments-dev/web", &pod("docker.io/web")).is_ok());
    assert_denied(
        &deployer.dry_run(&format!("Pod/{PROD}/web"), &pod("docker.io/web")),
        r#"allowed registries: "releases.example.org""#,
    );
    assert_eq!(reach(scene), [[true; 3], [true; 3], [false, false, true]]);

    let elsewhere = scene.root();
    elsewhere.write(&format!("{hcl}\n{IMPORTS}")).file("versions.tf", "");
    elsewhere.run("plan").exits(0).says("3 to import, 0 to add, 0 to change");
}

const IMPORTS: &str = r#"
import {
  to = tenancy_tenant.TEAM-payments
  id = "TEAM-payments"
}
import {
  to = tenancy_quota.TEAM-small
  id = "TEAM-small"
}
import {
  to = tenancy_quota.TEAM-large
  id = "TEAM-large"
}"#;

fn it_holds_for_drift_shared_quotas_and_all_that_reads_a_tenant(scene: &Scene) {
    let root = example(scene);
    let namespace = format!("Namespace/{PROD}");
    scene
        .kube
        .patch(&namespace, json!({ "metadata": { "labels": { "tenancy.tf/environment": null } } }));
    root.edit("pods = 200", "pods = 300")
        .plan()
        .shows_drift(&namespace, "environment: absent, want prod");
    root.run("apply -auto-approve -target=tenancy_quota.TEAM-large")
        .exits(0)
        .warns(&["Quota/TEAM-large reaches 1 tenant"]);
    assert_eq!(NAMESPACES.map(|name| hard(scene, name)["pods"].take()), ["10", "10", "300"]);

    scene.kube.create(&format!("Pod/{PROD}/web"), pod("releases.example.org/web"));
    eventually("the quotas were counted", || {
        NAMESPACES.iter().all(|name| {
            scene.kube.get(&format!("ResourceQuota/{name}/tenancy"))["status"]["used"].is_object()
        })
    });
    root.file("app.yaml", &Kube::object("Pod/web", pod("ghcr.io/web")).to_string());
    let check = |arguments| {
        scene.tenancy(&root, User::Planner, &format!("check --cluster app.yaml {arguments}"))
    };
    check("-n TEAM-payments-dev").exits(0);
    check("--name TEAM-payments --environment prod").exits(1).says("releases.example.org");

    let evaluation = r#"[for options in [{}, { environment = "prod" }] :
        provider::tenancy::evaluate(data.tenancy_tenant.it, file("app.yaml"), options).allowed]"#;
    let allowed = if scene.cli_has_functions() { evaluation } else { "[true, false]" };
    root.file(
        "read.tf",
        &(READS.to_owned() + &format!("output \"allowed\" {{ value = {allowed} }}")),
    );
    root.apply();
    assert_eq!(root.output("found"), json!(["prod", ["TEAM-payments"], "0", "1"]));
    assert_eq!(root.output("allowed"), json!([true, false]));
}

const READS: &str = r#"
data "tenancy_tenant" "it" { name = "TEAM-payments" }
data "tenancy_tenants" "large" { quota = "TEAM-large" }
data "tenancy_quota" "small" { name = "TEAM-small" }
data "tenancy_quota" "large" { name = "TEAM-large" }
output "found" {
  value = [
    data.tenancy_tenant.it.environment[0].name,
    data.tenancy_tenants.large.names,
    data.tenancy_quota.small.used.pods,
    data.tenancy_quota.large.used.pods,
  ]
}
"#;

fn members_cannot_open_it_and_lose_only_what_they_had_there(scene: &Scene) {
    let root = example(scene);
    let lead = scene.kube.as_user("lee", &["TEAM-payments-leads"]);
    let selecting = |labels: Value| {
        let policy = ingress_from(&json!({ "namespaceSelector": { "matchLabels": labels } }));
        lead.post(&format!("NetworkPolicy/{PROD}/mine"), "?dryRun=All", policy)
    };
    let whole_tenant = || selecting(json!({ "tenancy.tf/tenant": "TEAM-payments" }));
    let named = |name| selecting(json!({ "kubernetes.io/metadata.name": name }));
    for refused in [
        whole_tenant(),
        named(NAMESPACES[0]),
        selecting(json!({ "tenancy.tf/environment": "prod" })),
    ] {
        assert_denied(&refused, "opens ingress beyond the environment");
    }
    assert!(
        selecting(
            json!({ "tenancy.tf/tenant": "TEAM-payments", "tenancy.tf/environment": "prod" })
        )
        .is_ok()
    );
    assert!(named(PROD).is_ok());

    let mut of_dev = admin_binding("ServiceAccount", "default");
    of_dev["subjects"][0]["namespace"] = NAMESPACES[0].into();
    assert_denied(
        &lead.dry_run(&format!("RoleBinding/{PROD}/mine"), &of_dev),
        "is outside this environment",
    );
    for name in NAMESPACES {
        lead.create(
            &format!("RoleBinding/{name}/mine"),
            admin_binding("Group", "TEAM-payments-devs"),
        );
    }

    root.edit(r#"namespaces = ["prod"]"#, r#"namespaces = ["staging", "prod"]"#);
    root.edit(r#"allow_from = "environment""#, r#"allow_from = "nothing""#).apply();
    let is_bound =
        |name| scene.kube.get(&format!("RoleBinding/{name}/mine"))["subjects"].is_array();
    assert_eq!(NAMESPACES.map(is_bound), [true, false, true]);
    assert_eq!(reach(scene), [[true; 3], [false; 3], [false; 3]]);
    assert!(!admits(scene, PROD, "Ingress", "kube-system") && whole_tenant().is_ok());

    root.edit(r#"allow_from = "nothing""#, r#"allow_from = "namespace""#).apply();
    assert_eq!(reach(scene), [[true; 3], [false, true, false], [false, false, true]]);
    assert_denied(&named(NAMESPACES[1]), "opens ingress beyond the namespace");
}

fn bad_input_fails_at_plan_at_its_attribute(scene: &Scene) {
    let environments = r#"
  environment {
    name       = "a"
    namespaces = ["prod", "prd"]
  }
  environment {
    name       = "b"
    namespaces = ["TEAM-prod"]
  }"#;
    let root = scene.root();
    root.write(&tenant(DEV_AND_PROD, environments))
        .plan()
        .fails_with(&[r#"namespaces = ["prod", "prd"]"#, r#"did you mean "prod"?"#])
        .fails_with(&[r#"namespaces = ["TEAM-prod"]"#, "is in the environment a too"]);

    let amounts = "quota_amounts = { dev = { pods = 51 } }";
    root.write(&tenant(&format!("{DEV_AND_PROD}\n{amounts}"), ""))
        .plan()
        .fails_with(&[amounts, "they take 51 of pods, and it has 50"]);

    let expires = r#"expires = "2027-01-31T18:00:00""#;
    root.edit(
        "owners {",
        &format!("binding {{\nname = \"x\"\ncluster_roles = [\"view\"]\n{expires}\n}}\nowners {{"),
    )
    .plan()
    .fails_with(&[expires, "has no time zone"]);
}

on_both_clis!(; slow_on_terraform: bad_input_fails_at_plan_at_its_attribute);
on_one_cli!(
    production_has_its_own_members_quota_registry_and_traffic,
    it_holds_for_drift_shared_quotas_and_all_that_reads_a_tenant,
    members_cannot_open_it_and_lose_only_what_they_had_there,
);
