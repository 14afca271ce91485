//! Flux's objects, which run as `cluster-admin` unless they name an account. Flux is not run.

use acceptance::{Scene, eventually, on_one_cli};
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::fixtures::admin_binding;
use crate::protection::assert_denied;

const NO_ACCOUNT: &str = "without it, Flux would deploy with its own rights";

fn each_deploys_as_an_account_of_the_tenant_from_its_own_sources(scene: &Scene) {
    let kinds = ["Kustomization", "HelmRelease"];
    for kind in kinds {
        scene.kube.define(kind, "Namespaced");
    }
    let allowing = r#"flux {
    allow_default_account = true
    source_namespaces     = ["flux-system"]
  }"#;
    let fixture = Fixture::new(scene, allowing);
    let mut binding = admin_binding("User", "owner@example.org");
    binding["roleRef"]["name"] = "cluster-admin".into();
    scene.kube.create("RoleBinding/TEAM-dev/flux-edit", binding);
    let member = crate::fixtures::owner(scene);
    let shared = json!({ "name": "app", "namespace": "flux-system" });
    let old = "Kustomization/TEAM-dev/old";
    member.create(old, json!({ "spec": { "sourceRef": shared } }));

    fixture.change("");
    for kind in kinds {
        fixture.denies(kind, &json!({ "spec": { "interval": "1m" } }), NO_ACCOUNT);
        fixture.admits(kind, &json!({ "spec": { "serviceAccountName": "flux" } }));
    }
    let from_afar = json!({ "spec": { "serviceAccountName": "flux", "chartRef": shared } });
    let reason = r#"the source in the namespace "flux-system""#;
    assert_denied(&member.dry_run("HelmRelease/TEAM-dev/x", &from_afar), reason);

    let elsewhere = json!({ "spec": { "path": "./other" } });
    assert_denied(&member.send("PATCH", old, "", &elsewhere), NO_ACCOUNT);
    member.patch(old, json!({ "metadata": { "finalizers": ["finalizers.fluxcd.io"] } }));
    member.patch(old, json!({ "spec": { "suspend": true } }));
    assert!(member.send("DELETE", old, "", &Value::Null).is_ok());
    member.patch(old, json!({ "metadata": { "finalizers": null } }));
    eventually("it was gone", || scene.kube.find(old).is_none());
}

on_one_cli!(each_deploys_as_an_account_of_the_tenant_from_its_own_sources);
