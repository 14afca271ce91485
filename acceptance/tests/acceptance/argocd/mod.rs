//! A tenant's AppProject, and the example for Flux. `server` has the test with a real Argo CD.

mod server;

use acceptance::{Scene, on_one_cli};
use serde_json::{Value, json};

use crate::fixtures::{DEV_AND_PROD, assert_data_intact, put_data, tenant};
use crate::templates::{template, using};

const PROJECT: &str = "AppProject/argocd/TEAM";
const IMPERSONATION: &str = "application.sync.impersonation.enabled";

fn the_project_follows_its_tenant_and_goes_with_it(scene: &Scene) {
    let root = scene.root();
    root.write(&tenant(DEV_AND_PROD, r#"argocd { source_repos = ["https://git.example.org/*"] }"#));
    scene.kube.define("AppProject", "Namespaced");
    scene.kube.create("Namespace/argocd", json!({}));
    let warning = "AppProjects let nothing sync";
    root.apply().warns(&[warning, IMPERSONATION, "argocd/argocd-cm"]);
    root.plan().exits(0).says(warning);
    assert_eq!(scene.kube.get(PROJECT)["spec"]["destinations"], json!([]));
    scene.kube.create("ConfigMap/argocd/argocd-cm", json!({ "data": { IMPERSONATION: "true" } }));
    root.apply().warns(&["Editors cannot sync"]);
    assert_eq!(scene.kube.get(PROJECT)["spec"]["destinations"][0]["namespace"], "TEAM-dev");

    let deployer = scene.kube.as_user("system:serviceaccount:tenancy-system:deployer-TEAM", &[]);
    assert!(
        deployer.can("create", "Deployment/TEAM-prod/")
            && !deployer.can("create", "Deployment/argocd/")
    );
    let refusal =
        deployer.send("DELETE", "NetworkPolicy/TEAM-dev/tenancy-isolation", "", &Value::Null);
    assert!(refusal.message().contains("is the platform's"), "{}", refusal.message());

    let everything = json!([{ "group": "*", "kind": "*" }]);
    scene.kube.patch(
        PROJECT,
        json!({ "spec": { "clusterResourceWhitelist": everything, "sourceRepos": ["*"] } }),
    );
    root.plan()
        .exits(2)
        .says("spec.clusterResourceWhitelist")
        .says("spec.sourceRepos")
        .never_says(warning);
    root.edit("owner@", "next@").apply();
    let spec = scene.kube.get(PROJECT)["spec"].take();
    assert_eq!(
        [&spec["clusterResourceWhitelist"], &spec["roles"][0]["groups"]],
        [&Value::Null, &json!(["next@example.org"])]
    );

    // An apply that fails, for its quota or for its template, still takes the owner out.
    root.edit("next@", "other@").edit("tenancy_quota.small.name", "\"TEAM-none\"");
    root.try_apply().fails_with(&["Quota/TEAM-none does not exist"]);
    assert_eq!(scene.kube.get(PROJECT)["spec"]["roles"][0]["groups"], json!([]));
    root.edit("other@", "next@").edit("\"TEAM-none\"", "tenancy_quota.small.name").apply();
    let broken = template("{apiVersion: v1, kind: Widget, metadata: {name: a}}", "");
    root.file("template.tf", &broken);
    root.edit("next@", "last@").edit("argocd {", &format!("{}\nargocd {{", using("")));
    root.try_apply().fails_with(&["serves no Widget"]);
    assert_eq!(scene.kube.get(PROJECT)["spec"]["roles"][0]["groups"], json!([]));

    put_data(scene, "TEAM-prod");
    scene.kube.patch(
        PROJECT,
        json!({ "metadata": { "finalizers": ["resources-finalizer.argocd.argoproj.io"] } }),
    );
    scene.kube.delete("Tenant/TEAM");
    root.destroy();
    let held = scene.kube.get(PROJECT);
    assert!(
        held["metadata"]["deletionTimestamp"].is_string() && held["spec"]["destinations"].is_null(),
        "{held}"
    );
    assert_data_intact(scene, "TEAM-prod");
}

fn the_example_for_flux_gives_a_tenant_one_kustomization(scene: &Scene) {
    for kind in ["Kustomization", "GitRepository"] {
        scene.kube.define(kind, "Namespaced");
    }
    let root = scene.root().by_admin();
    root.example("flux", &["payments", "small"]);
    root.apply();
    let kustomizations = scene.kube.list("Kustomization", "tenancy.tf/tenant=TEAM-payments");
    let [only] = &kustomizations[..] else { panic!("{kustomizations:?}") };
    assert_eq!(only["spec"]["serviceAccountName"], "flux");
    let account = scene.kube.as_user("system:serviceaccount:TEAM-payments-flux:flux", &[]);
    assert!(
        account.can("create", "Deployment/TEAM-payments-prod/")
            && !account.can("create", "Deployment/default/")
    );
}

on_one_cli!(
    the_project_follows_its_tenant_and_goes_with_it,
    the_example_for_flux_gives_a_tenant_one_kustomization
);
