//! `account` blocks, `tenancy kubeconfig`, and bindings of a namespace's own Roles.

mod vault;

use acceptance::{Kube, Scene, User, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV_AND_PROD, kubeconfig_as, owner, tenant};
use crate::protection::assert_denied;

fn account(scene: &Scene, namespace: &str, name: &str) -> Kube {
    scene.kube.as_user(&format!("system:serviceaccount:{namespace}:{name}"), &[])
}

fn an_account_is_made_protected_repaired_and_removed(scene: &Scene) {
    let root = scene.applied(&tenant(DEV_AND_PROD, ""));
    let id = "ServiceAccount/TEAM-prod/deployer";
    // The team has made it before the platform declares it.
    let uid = owner(scene).create(id, json!({}))["metadata"]["uid"].take();
    let block =
        "account {\nname = \"deployer\"\nrole = \"editor\"\nannotations = { cloud = \"role\" }\n}";
    root.write(&tenant(DEV_AND_PROD, block)).apply();
    assert_eq!(scene.kube.uid(id), uid);
    let deployer = account(scene, "TEAM-prod", "deployer");
    assert!(deployer.can("create", "Pod/TEAM-prod/") && !deployer.can("list", "Pod/TEAM-dev/"));

    let annotate = |annotations: Value| json!({ "metadata": { "annotations": annotations } });
    for value in [json!("another"), Value::Null] {
        let reply = owner(scene).send("PATCH", id, "", &annotate(json!({ "cloud": value })));
        assert_denied(&reply, "comes from an account block of the tenant");
    }
    assert_denied(
        &owner(scene).send("DELETE", id, "", &Value::Null),
        "comes from an account block",
    );
    scene.kube.patch(id, annotate(json!({ "cloud": "another" })));
    root.plan().shows_drift(id, "cloud");
    root.apply();

    root.edit("role = \"editor\"", "namespaces = [\"prod\"]").apply();
    assert!(!deployer.can("list", "Pod/TEAM-prod/"));
    assert_eq!(scene.kube.find("ServiceAccount/TEAM-dev/deployer"), None);
    assert_eq!(scene.kube.uid(id), uid);
}

fn an_account_loses_its_role_in_an_apply_that_fails_and_when_it_is_released(scene: &Scene) {
    let root =
        scene.applied(&tenant(DEV_AND_PROD, "account {\nname = \"ci\"\nrole = \"owner\"\n}"));
    root.edit(", \"prod\"", "").apply();
    assert!(!account(scene, "TEAM-prod", "ci").can("list", "Pod/TEAM-prod/"));
    let active = ["dev", "prod"]
        .map(|it| scene.kube.labels(&format!("Namespace/TEAM-{it}"))["tenancy.tf/active"].take());
    assert_eq!(active, [json!("true"), Value::Null]);

    root.edit("role = \"owner\"", "").edit("tenancy_quota.small.name", "\"TEAM-missing\"");
    root.try_apply().fails_with(&["Quota/TEAM-missing does not exist"]);
    assert!(!account(scene, "TEAM-dev", "ci").can("list", "Pod/TEAM-dev/"));
}

fn a_pipeline_deploys_with_a_short_lived_kubeconfig(scene: &Scene) {
    let root = scene.root().by_admin();
    root.example("accounts/ci-deployer", &["payments", "small", "deployer-token"]).apply();
    let pipeline = scene.kube.as_user("runner", &["pipelines"]);
    assert!(!pipeline.can("list", "Pod/TEAM-payments-prod/"));
    root.edit("groups     = [\"pipelines\"]", "users = [\"runner\"]").apply();
    kubeconfig_as(scene, &root, "runner", "runner");
    let ask = |arguments| {
        scene.tenancy(&root, User::Admin, &format!("kubeconfig --kubeconfig runner {arguments}"))
    };

    ask("TEAM-payments-prod/default").exits(2).says("forbidden");
    ask("TEAM-payments-prod/deployer --duration 5m").exits(2).says("at least 10m");
    let printed = ask("TEAM-payments-prod/deployer --duration 15m");
    root.file("deployer", &printed.exits(0).says("The token ends at").stdout);
    scene.kubectl(&root, "--kubeconfig deployer create configmap made").exits(0);
    scene.kube.get("ConfigMap/TEAM-payments-prod/made");
    scene.kubectl(&root, "--kubeconfig deployer get pods -n default").exits(1).says("forbidden");
}

fn a_clouds_trust_policy_is_known_at_plan(scene: &Scene) {
    let root = scene.root();
    root.example("accounts/cloud-role", &["payments", "small"]);
    root.plan()
        .says("system:serviceaccount:TEAM-payments-prod:reports")
        .never_says("TEAM-payments-dev:reports");
    root.apply();
    let account = scene.kube.get("ServiceAccount/TEAM-payments-prod/reports");
    assert_eq!(
        account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"],
        "arn:aws:iam::111122223333:role/TEAM-payments-reports"
    );
}

on_one_cli!(
    an_account_is_made_protected_repaired_and_removed,
    an_account_loses_its_role_in_an_apply_that_fails_and_when_it_is_released,
    a_pipeline_deploys_with_a_short_lived_kubeconfig,
    a_clouds_trust_policy_is_known_at_plan
);
