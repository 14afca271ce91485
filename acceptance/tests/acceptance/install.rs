//! The CRDs, ClusterRoles and admission policies that the provider installs once for all tenants.

use acceptance::{Scene, User, on_one_cli};
use serde_json::json;

use crate::fixtures::{DEV, DEV_AND_PROD, hard, other_tenant, owner, team};
use crate::protection::assert_denied;

fn tampering_with_the_install_is_drift(scene: &Scene) {
    let root = scene.applied(&team());
    let secrets = json!({ "apiGroups": [""], "resources": ["secrets"], "verbs": ["get"] });
    scene.kube.patch(
        "ClusterRole/tenancy-plan",
        json!([{ "op": "add", "path": "/rules/-", "value": secrets }]),
    );
    let aggregate = json!({ "rbac.authorization.k8s.io/aggregate-to-nothing": "true" });
    scene.kube.patch("ClusterRole/tenancy-apply", json!({ "metadata": { "labels": aggregate } }));
    scene.kube.delete("ValidatingAdmissionPolicyBinding/tenancy-protection-deny");
    scene.kube.delete("CustomResourceDefinition/tenants.tenancy.tf");

    root.plan()
        .shows_drift("ClusterRole/tenancy-plan", "secrets")
        .shows_drift("ClusterRole/tenancy-apply", "aggregate-to-nothing: true, want absent")
        .shows_drift("CustomResourceDefinition/tenants.tenancy.tf", "missing")
        .shows_drift("ValidatingAdmissionPolicyBinding/tenancy-protection-deny", "missing")
        .shows_drift("Tenant/TEAM", "missing");
    root.try_apply().exits(0);
    let removal =
        owner(scene).send("DELETE", "NetworkPolicy/TEAM-dev/tenancy-isolation", "", &json!(null));
    assert_denied(&removal, "is the platform's");
    root.plans_nothing();
    assert_eq!(scene.kube.get("Tenant/TEAM")["status"]["phase"], "Ready");
}

fn an_older_provider_leaves_a_newer_ones_work_alone(scene: &Scene) {
    let root = scene.applied(&team());
    let newer = scene.applied(&other_tenant("TEAM-b", DEV));
    let revision = json!({ "annotations": { "tenancy.tf/revision": "999" } });
    scene.kube.patch("ClusterRole/tenancy-plan", json!({ "metadata": revision }));
    scene.kube.patch("Tenant/TEAM-b", json!({ "metadata": revision, "spec": { "future": "x" } }));
    scene.kube.patch(
        "Tenant/TEAM",
        json!({ "spec": { "namespaces": { "future": "y" } }, "status": { "future": "z" } }),
    );
    let theirs = ["ClusterRole/tenancy-plan", "Tenant/TEAM-b"].map(|id| scene.kube.get(id));

    let applied = root.edit("pods = 50", "pods = 60").edit(DEV, DEV_AND_PROD).apply();
    applied.warns(&["Tenant TEAM-b was skipped", "written by a newer provider"]);
    assert_eq!(["ClusterRole/tenancy-plan", "Tenant/TEAM-b"].map(|id| scene.kube.get(id)), theirs);
    assert_eq!(
        [&hard(scene, "TEAM-prod")["pods"], &hard(scene, "TEAM-b-dev")["pods"]],
        ["60", "50"]
    );
    let ours = scene.kube.get("Tenant/TEAM");
    assert_eq!([&ours["spec"]["namespaces"]["future"], &ours["status"]["future"]], ["y", "z"]);
    newer.plan().fails_with(&["written by a newer provider", "upgrade the provider"]);

    // A phase that it does not know, and an instance that is aimed elsewhere, stop nobody else.
    scene.kube.patch("Tenant/TEAM-b", json!({ "status": { "phase": "Sleeping" } }));
    let spec = json!({ "template": "any", "namespace": "TEAM-b-dev", "future": "x" });
    let instance = json!({ "metadata": revision, "spec": spec, "status": { "phase": "Paused" } });
    scene.kube.create("TemplateInstance/newer", instance);
    root.edit("pods = 60", "pods = 70").apply().warns(&["Tenant TEAM-b was skipped"]);
    assert_eq!(hard(scene, "TEAM-prod")["pods"], "70");
    scene.tenancy(&root, User::Planner, "status").exits(0).says("TEAM-b Sleeping");
}

on_one_cli!(; alone:
    tampering_with_the_install_is_drift,
    an_older_provider_leaves_a_newer_ones_work_alone
);
