//! The objects of the `reconcile` block, and what plans and `tenancy verify` say of reconcile. `node` runs its pods.

use acceptance::{Output, Root, Scene, User, eventually, on_one_cli, slow};
use serde_json::json;

use super::watcher::deploy;
use crate::config::config;
use crate::fixtures::{DEV, QUOTA, kubeconfig_as, other_tenant, team, tenant};

const BLOCK: &str =
    "reconcile {\n image = \"example.org/tenancy:1\"\n scrape_from = [\"monitoring\"]\n}";
const ACCOUNT: &str = "system:serviceaccount:tenancy-system:reconcile";
const DEPLOYMENT: &str = "Deployment/tenancy-system/reconcile";
const ROLE: &str = "ClusterRole/tenancy:reconcile-templates";
const NOT_RUNNING: &str = "Reconcile is not running";
const WITH_TTL: &str = "self_service {\n max = 1\n ttl = \"1h\"\n}";

#[track_caller]
fn comes_to(scene: &Scene, verb: &str, id: &str, is_allowed: bool) {
    let account = scene.kube.as_user(ACCOUNT, &[]);
    eventually(&format!("{verb} {id} was {is_allowed}"), || account.can(verb, id) == is_allowed);
}

/// There is no node, so its pods never start.
fn verify(scene: &Scene, root: &Root<'_>) -> Output {
    scene.tenancy(root, User::Applier, "verify --timeout 4s")
}

fn its_rights_follow_the_tenants_of_any_state_and_it_goes_with_the_last(scene: &Scene) {
    let pool = QUOTA.replace("pods = 50 }", "pods = 50 }\n scope = \"pool\"");
    let platform = scene.root();
    platform.write(&pool).plan().warns(&[
        NOT_RUNNING,
        "Quota/TEAM is a pool",
        "Add a `reconcile` block",
    ]);
    platform.write(&(pool + &config(BLOCK))).plan().never_says(NOT_RUNNING);
    platform.apply();
    comes_to(scene, "watch", "Event//", true);
    platform.plan().exits(0).warns(&[NOT_RUNNING, "has never run here", "describe pods"]);
    scene.tenancy(&platform, User::Admin, "reconcile").exits(0);
    platform.plan().says(NOT_RUNNING);
    kubeconfig_as(scene, &platform, "pod.kubeconfig", ACCOUNT);
    scene.tenancy(&platform, User::Admin, "reconcile --kubeconfig pod.kubeconfig").exits(0);
    platform.edit("scope = \"pool\"", "").apply().never_says(NOT_RUNNING);
    comes_to(scene, "watch", "Event//", false);

    let tenants = scene.applied(&other_tenant("TEAM", &format!("{DEV}\n{WITH_TTL}")));
    comes_to(scene, "delete", "Namespace/any", true);
    tenants.edit(WITH_TTL, "").apply();
    comes_to(scene, "delete", "Namespace/any", false);
    for (command, may_delete_pods) in [("sleep TEAM", true), ("wake TEAM", false)] {
        scene.tenancy(&tenants, User::Applier, command).exits(0);
        comes_to(scene, "delete", "Pod/TEAM-dev/any", may_delete_pods);
    }
    platform.plans_nothing();

    let pod = json!({ "template": { "spec": { "hostNetwork": true } }, "replicas": 0 });
    scene.kube.patch(DEPLOYMENT, json!({ "spec": pod }));
    scene.kube.patch(
        ROLE,
        json!({ "rules": [{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }] }),
    );
    let plan = platform.plan();
    plan.shows_drift(DEPLOYMENT, "spec.replicas: 0, want 2").shows_drift(DEPLOYMENT, "hostNetwork");
    plan.shows_drift(ROLE, "rules");
    let scrapers = || scene.kube.find("ClusterRoleBinding/tenancy:metrics-scrapers");
    assert_eq!(scrapers().unwrap()["subjects"][0]["name"], "system:serviceaccounts:monitoring");
    platform.edit("[\"monitoring\"]", "[]").apply();
    assert_eq!(scrapers(), None);
    assert!(scene.kube.get("NetworkPolicy/tenancy-system/reconcile")["spec"]["ingress"].is_null());
    platform.plans_nothing();

    platform.try_destroy().exits(0).says("is retired");
    assert!(scene.kube.find(DEPLOYMENT).is_some());
    tenants.destroy();
    assert_eq!([DEPLOYMENT, ROLE].map(|it| scene.kube.find(it)), [None, None]);
}

fn verify_names_what_the_configuration_needs_and_the_cluster_lacks(scene: &Scene) {
    let root = &scene.applied(&(team() + &config("")));
    deploy(scene, root);
    let flux = "flux { allow_default_account = true }";
    root.write(&(tenant(&format!("{DEV}\n{WITH_TTL}"), flux) + &config("# anew"))).apply();
    assert!(scene.kube.find(DEPLOYMENT).is_some(), "what is not the block's was removed");
    scene.kubectl(root, "create namespace flux-system").exits(0);
    scene
        .kubectl(root, "-n flux-system create deployment helm-controller --image=any --replicas=0")
        .exits(0);
    scene.tenancy(root, User::Admin, "reconcile --kubeconfig reconcile.kubeconfig").exits(0);
    scene.kube.delete("ValidatingAdmissionPolicyBinding/tenancy-services-deny");

    verify(scene, root)
        .exits(1)
        .says("isolation unknown")
        .says("install failed These are missing or changed: ValidatingAdmissionPolicyBinding/tenancy-services-deny.")
        .says("pod-security ok")
        .says("flux failed Editors can deploy with Flux's own rights, through Deployment/flux-system/helm-controller")
        .says("tenancy-system:reconcile, who may not: delete namespaces");
    assert_eq!(scene.kube.names("Namespace", "tenancy.tf/trial"), [""; 0]);
    root.edit("# anew", "pod_security { enforce = \"privileged\" }").try_apply().exits(0);
    verify(scene, root).says("pod-security unused Every tenant has the level `privileged`.");
    scene
        .tenancy(root, User::Planner, "verify")
        .exits(1)
        .says("Run it with the role `tenancy-apply`");
}

on_one_cli!(; alone: its_rights_follow_the_tenants_of_any_state_and_it_goes_with_the_last);
slow!(; alone: verify_names_what_the_configuration_needs_and_the_cluster_lacks);
