//! A real Argo CD: its repository server, its controller and Redis. `cargo xtask argocd` runs this.

use std::process::Command;

use acceptance::{Kube, Program, Root, Scene, User, eventually, setting};
use serde_json::{Value, json};
use xtask::control_plane::Supervisor;
use xtask::workspace;

use super::IMPERSONATION;
use crate::fixtures::{DEV_AND_PROD, other_tenant, pod, tenant};
use crate::guardrails::workload;
use crate::hibernation::has_pods;

/// The ports are the usual ones, because the test has its network namespace to itself.
fn start_argocd(scene: &Scene) -> Supervisor {
    for kind in ["AppProject", "Application", "ApplicationSet"] {
        scene.kube.define(kind, "Namespaced");
    }
    scene.kube.create("Namespace/argocd", json!({}));
    let metadata = json!({ "labels": { "app.kubernetes.io/part-of": "argocd" } });
    scene.kube.create(
        "ConfigMap/argocd/argocd-cm",
        json!({ "metadata": metadata, "data": { IMPERSONATION: "true" } }),
    );
    scene.kube.create(
        "Secret/argocd/argocd-secret",
        json!({ "metadata": metadata, "stringData": { "server.secretkey": "test" } }),
    );

    let folder = scene.plane().folder().join("argocd");
    std::fs::create_dir(&folder).unwrap();
    let path = |program: Program| program.path().unwrap().display().to_string();
    let component = |name: &str, flags: &str| {
        let variables = [
            format!("ARGOCD_BINARY_NAME={name}"),
            format!("KUBECONFIG={}", scene.plane().kubeconfig(User::Admin).display()),
            format!("HOME={}", folder.display()),
            format!("TMPDIR={}", folder.display()),
            "ARGOCD_FAKE_IN_CLUSTER=true".into(),
            "ARGOCD_GPG_ENABLED=false".into(),
        ];
        let flags = flags.split(' ').chain(["--redis=127.0.0.1:6379"]).map(String::from);
        ["env".to_owned()]
            .into_iter()
            .chain(variables)
            .chain([path(Program::ArgoCd)])
            .chain(flags)
            .collect()
    };
    let controller = "--namespace=argocd --repo-server=127.0.0.1:8081 --repo-server-plaintext";
    let programs = [
        ("redis", vec![path(Program::Redis), "--bind".into(), "127.0.0.1".into()]),
        ("repositories", component("argocd-repo-server", "--disable-tls --address=127.0.0.1")),
        ("controller", component("argocd-application-controller", controller)),
    ];
    Supervisor::start(&folder, &programs).unwrap()
}

/// A repository with a folder for each Application. Returns its URL.
fn repository(root: &Root<'_>) -> String {
    let deployment = |image| workload("Deployment", pod(image)["spec"].take());
    let mut good = deployment("ghcr.io/web:1");
    good["spec"]["replicas"] = 2.into();
    for (folder, id, body) in [
        ("good", "Deployment/TEAM-dev/web", good),
        ("image", "Deployment/TEAM-dev/other", deployment("quay.io/web:1")),
        ("neighbour", "ConfigMap/search-dev/planted", json!({})),
        (
            "isolation",
            "NetworkPolicy/TEAM-dev/tenancy-isolation",
            json!({ "spec": { "podSelector": {}, "ingress": [{}] } }),
        ),
    ] {
        root.file(&format!("repository/{folder}/object.json"), &Kube::object(id, body).to_string());
    }
    let folder = root.path().join("repository");
    for arguments in [
        "init --initial-branch=main",
        "add .",
        "-c user.name=test -c user.email=test@example.org commit -m all",
    ] {
        workspace::capture(Command::new("git").current_dir(&folder).args(arguments.split(' ')))
            .unwrap();
    }
    format!("file://{}", folder.display())
}

#[test]
#[ignore = "needs a network namespace; `cargo xtask argocd` runs it"]
fn it_syncs_with_only_the_tenants_rights_and_leaves_a_sleeper_asleep() {
    assert_eq!(setting("ISOLATED", 0), 1, "run this with `cargo xtask argocd`");
    let scene = &Scene::alone(Program::Tofu);
    let _argocd = start_argocd(scene);
    let root = scene.root();
    let url = repository(&root);
    let more = format!(
        "image_registries {{ allowed = [\"ghcr.io\"] }}\nargocd {{ source_repos = [{url:?}] }}"
    );
    let search = other_tenant("search", r#"with_tenant_prefix = ["dev"]"#)
        .replace("\"TEAM\"", "tenancy_quota.small.name");
    root.write(&(tenant(DEV_AND_PROD, &more) + &search)).apply().never_says("Argo CD syncs");

    let application = |name: &str, path: &str, namespace: &str| {
        let spec = json!({
            "project": "TEAM",
            "source": { "repoURL": url, "path": path, "targetRevision": "main" },
            "destination": { "server": "https://kubernetes.default.svc", "namespace": namespace },
            "syncPolicy": { "automated": { "selfHeal": true, "prune": true } },
        });
        let metadata = json!({ "finalizers": ["resources-finalizer.argocd.argoproj.io"] });
        scene.kube.create(
            &format!("Application/argocd/{name}"),
            json!({ "metadata": metadata, "spec": spec }),
        );
    };
    // It is compared with the repository afresh each time.
    let reports = |name: &str, text: &str| {
        let id = format!("Application/argocd/{name}");
        scene.kube.patch(
            &id,
            json!({ "metadata": { "annotations": { "argocd.argoproj.io/refresh": "normal" } } }),
        );
        let mut last = Value::Null;
        eventually(&format!("{name} reported {text}"), || {
            let live = scene.kube.get(&id);
            if live["status"] != last {
                last = live["status"].clone();
                println!("{name}: {last}");
            }
            live["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null()
                && last.to_string().contains(text)
        });
    };
    for name in ["good", "image", "neighbour", "isolation"] {
        application(name, name, "TEAM-dev");
    }
    application("elsewhere", "neighbour", "search-dev");
    reports("good", r#""phase":"Succeeded""#);
    has_pods(scene, "TEAM-dev", 2);
    reports("image", "tenant TEAM does not allow the image");
    reports("isolation", "NetworkPolicy tenancy-isolation is the platform's");
    reports("neighbour", "namespace search-dev is not permitted in project 'TEAM'");
    reports("elsewhere", "do not match any of the allowed destinations in project 'TEAM'");
    assert_eq!(scene.kube.find("ConfigMap/search-dev/planted"), None);

    scene.tenancy(&root, User::Applier, "sleep TEAM").exits(0);
    // Self-healing is at work, and still starts no pod.
    let replicas = || scene.kube.get("Deployment/TEAM-dev/web")["spec"]["replicas"].take();
    scene.kube.patch("Deployment/TEAM-dev/web", json!({ "spec": { "replicas": 5 } }));
    eventually("Argo CD undid the edit", || replicas() == 2);
    reports("good", r#""status":"Synced""#);
    assert_eq!(scene.kube.names("Pod/TEAM-dev/", ""), [""; 0]);
    scene.tenancy(&root, User::Applier, "wake TEAM").exits(0);
    has_pods(scene, "TEAM-dev", 2);
    root.plans_nothing();

    let pods = scene.kube.names("Pod/TEAM-dev/", "");
    root.destroy();
    reports("good", "Application referencing project TEAM which does not exist");
    assert_eq!(scene.kube.names("Pod/TEAM-dev/", ""), pods);
}
