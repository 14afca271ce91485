//! The requests that OpenShift's own components make, replayed against a plain API server.

use acceptance::{Kube, Scene, eventually, slow};
use serde_json::json;
use xtask::proxy::Treatment;

use crate::config::config;
use crate::fixtures::{DEV, admin_binding, owner, tenant};
use crate::protection::assert_denied;
use crate::templates::{data, template, using};

const OBJECTS: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
imagePullSecrets: [{name: mirror}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ca, annotations: {service.beta.openshift.io/inject-cabundle: 'true'}}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web}
spec: {to: {kind: Service, name: web}}";

const DEFAULT_ACCOUNT: &str = "
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
imagePullSecrets: [{name: mirror}]";

/// A client for one of OpenShift's service accounts, with all rights.
fn account(scene: &Scene, namespace: &str, name: &str) -> Kube {
    scene.kube.as_user(&format!("system:serviceaccount:{namespace}:{name}"), &["system:masters"])
}

/// What the controller for the internal registry applies to every ServiceAccount.
fn add_pull_secret(scene: &Scene, name: &str) {
    let id = format!("ServiceAccount/TEAM-dev/{name}");
    let secret = json!({ "name": format!("{name}-dockercfg-x7k2p") });
    let mut pull_secrets =
        scene.kube.get(&id)["imagePullSecrets"].as_array().cloned().unwrap_or_default();
    pull_secrets.push(secret.clone());
    let body = json!({
        "metadata": { "annotations": { "openshift.io/internal-registry-pull-secret-ref": secret["name"] } },
        "secrets": [secret],
        "imagePullSecrets": pull_secrets,
    });
    let query = "?force=true&fieldManager=openshift.io/image-registry-pull-secrets_service-account-controller";
    let controller = account(scene, "openshift-infra", "serviceaccount-pull-secrets-controller");
    let reply = controller.send("PATCH", &id, query, &Kube::object(&id, body));
    assert!(reply.is_ok(), "{}", reply.message());
}

/// Gives the cluster the kinds and the settings that the provider reads on OpenShift.
fn look_like_openshift(scene: &Scene, root: &acceptance::Root<'_>) {
    scene.kube.define("Route", "Namespaced");
    scene.kube.define("Project", "Cluster");
    let mut crd = scene.kube.get("CustomResourceDefinition/projects.project.openshift.io");
    crd["metadata"] = json!({});
    crd["spec"]["group"] = "config.openshift.io".into();
    crd["spec"]["names"] = json!({ "kind": "Ingress", "plural": "ingresses" });
    scene.kube.create("CustomResourceDefinition/ingresses.config.openshift.io", crd);
    root.file(
        "ingress.yaml",
        "apiVersion: config.openshift.io/v1\nkind: Ingress\nmetadata: {name: cluster}\nspec: {domain: apps.example.org}",
    );
    eventually("the kind was served", || {
        scene.kubectl(root, "apply -f ingress.yaml").code == Some(0)
    });
    let mut everyone = admin_binding("Group", "system:authenticated:oauth");
    everyone["roleRef"]["name"] = "self-provisioner".into();
    scene.kube.create("ClusterRoleBinding/self-provisioners", everyone);
}

fn its_components_work_and_give_an_owner_no_way_round(scene: &Scene) {
    let kube = &scene.kube;
    let root = scene.root().by_admin();
    look_like_openshift(scene, &root);
    let proxy = scene.proxy_for(&root);
    // OpenShift fills in a Route's host before admission sees it.
    proxy.treat(|request| match &request.path {
        path if path == "/version" => {
            Treatment::Answer(200, "", json!({ "gitVersion": "v1.30.4" }).to_string())
        }
        path if path.contains("/routes/") => {
            Treatment::Rewrite(r#""spec":{"#, r#""spec":{"host":"filled.apps.example.org","#)
        }
        _ => Treatment::Pass,
    });
    let hosts = r#"host_validation_config { allowed_regex = "^[^.]+\\.apps\\.example\\.org$" }"#;
    root.write(
        &(tenant(DEV, &format!("{hosts}\n{}", using(""))) + &template(OBJECTS, "") + &config("")),
    );
    root.try_apply()
        .exits(0)
        .warns(&["Any user of this OpenShift cluster can reach", "`network.platform_namespaces`"])
        .warns(&["OpenShift 4.17 does not enforce host rules on Routes"]);

    let project_api = account(scene, "openshift-apiserver", "openshift-apiserver-sa");
    project_api.patch(
        "Namespace/TEAM-dev",
        json!({ "metadata": { "annotations": { "openshift.io/display-name": "Dev" } } }),
    );

    add_pull_secret(scene, "app");
    add_pull_secret(scene, "default");
    let injection = json!({ "data": { "service-ca.crt": "PEM" } });
    // Unlike the others, this account is no cluster administrator.
    kube.create(
        "RoleBinding/TEAM-dev/service-ca",
        admin_binding("User", "system:serviceaccount:openshift-service-ca:service-ca"),
    );
    let service_ca = kube.as_user("system:serviceaccount:openshift-service-ca:service-ca", &[]);
    eventually("it had its role", || service_ca.can("patch", "ConfigMap/TEAM-dev/ca"));
    let reply = service_ca.send(
        "PATCH",
        "ConfigMap/TEAM-dev/ca",
        "?fieldManager=service-ca-operator",
        &injection,
    );
    assert!(reply.is_ok(), "{}", reply.message());
    root.plans_nothing();
    let annotate = |key: &str| {
        let patch = json!({ "metadata": { "annotations": { key: "true" } } });
        owner(scene).send("PATCH", "ConfigMap/TEAM-dev/ca", "?dryRun=All", &patch)
    };
    assert!(annotate("example.org/seen").is_ok(), "{}", annotate("example.org/seen").message());
    assert_denied(
        &annotate("service.alpha.openshift.io/inject-cabundle"),
        "comes from the template",
    );

    root.edit("name: web}}", &format!("name: web}}}}{DEFAULT_ACCOUNT}"))
        .edit("name: mirror", "name: other");
    root.edit(&config(""), &config("network { platform_namespaces = [\"openshift-ingress\"] }"))
        .apply();
    root.plan().never_says("Any user of this OpenShift cluster");
    for name in ["app", "default"] {
        let live = kube.get(&format!("ServiceAccount/TEAM-dev/{name}"));
        let injected = json!({ "name": format!("{name}-dockercfg-x7k2p") });
        let pull_secrets = live["imagePullSecrets"].as_array().unwrap();
        assert!(
            pull_secrets.len() == 2
                && pull_secrets.contains(&injected)
                && pull_secrets.contains(&json!({ "name": "other" }))
        );
        assert_eq!(live["secrets"], json!([injected]));
    }
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/ca"), injection["data"]);
}

slow!(; alone: its_components_work_and_give_an_owner_no_way_round);
