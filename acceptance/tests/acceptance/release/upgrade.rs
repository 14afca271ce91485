//! Workloads that release 0.2.0 admitted, and that this build would refuse, outlast the upgrade.

use acceptance::{Kube, Program, Scene, User, eventually};
use serde_json::{Value, json};

use super::frozen::{releases, thaw};
use crate::fixtures::pod;
use crate::guardrails::defaults::{refused_pods, tolerating};
use crate::guardrails::workload;
use crate::protection::assert_denied;

/// The spec of a pod that meets the rules of both tenants in the release's configuration.
fn within_the_rules(mut spec: Value) -> Value {
    let resources = json!({ "limits": { "memory": "1Mi" } });
    spec["containers"] = json!([{ "name": "app", "image": "ghcr.io/a", "resources": resources }]);
    spec["nodeSelector"] = json!({ "pool": "beta" });
    spec
}

/// The name of the one pod in `namespace` that has the label `app`, once that is not `former`.
fn next_pod(kube: &Kube, namespace: &str, app: &str, former: &str) -> String {
    let names = || kube.names(&format!("Pod/{namespace}/"), &format!("app={app}"));
    eventually(&format!("{app} had a new pod"), || matches!(&names()[..], [it] if it != former));
    names().remove(0)
}

#[test]
fn an_upgrade_strands_nothing_and_the_first_plan_says_what_changes() {
    let scene = &Scene::bare(Program::Tofu, &[]);
    if !scene.cli_has_write_only() {
        return;
    }
    let kube = &scene.kube;
    let root = thaw(scene, &releases().into_iter().find(|it| it.ends_with("0.2.0")).unwrap());
    let member = kube.as_user("owner@example.org", &["beta-leads"]);
    eventually("the release's policies were in force", || {
        let reply = member.dry_run("Pod/alpha-dev/x", &pod("nginx"));
        reply.message().contains("does not allow the image")
    });
    let mut running = Vec::new();
    for (number, (spec, reason)) in refused_pods().into_iter().enumerate() {
        // Each tenant has rules of its own for some of these.
        let namespace = if spec["priorityClassName"].is_null() { "alpha-dev" } else { "beta-dev" };
        let app = format!("app{number}");
        let mut object = workload("Deployment", within_the_rules(spec));
        object["spec"]["replicas"] = 1.into();
        object["spec"]["selector"]["matchLabels"]["app"] = app.as_str().into();
        object["spec"]["template"]["metadata"]["labels"]["app"] = app.as_str().into();
        member.create(&format!("Deployment/{namespace}/{app}"), object.clone());
        running.push((namespace, app, object, reason));
    }
    let mut of_operator = workload("Pod", within_the_rules(tolerating("beta-only")));
    of_operator["metadata"]["ownerReferences"] = json!([
        { "apiVersion": "example.org/v1", "kind": "Database", "name": "a", "uid": "a", "controller": true },
    ]);
    member.create("Pod/alpha-dev/database", of_operator);
    let pods: Vec<_> =
        running.iter().map(|(namespace, app, ..)| next_pod(kube, namespace, app, "")).collect();

    root.plan()
        .warns(&["is from an older provider", "scheduling.allow_node_name", "volumes.allowed"])
        .warns(&["an operator may fail to replace its pods", "Pod/alpha-dev/database"])
        .never_says("Pod/alpha-dev/app");
    scene.tenancy(&root, User::Applier, "install").exits(0).says("Upgraded from revision 2");

    for ((namespace, app, object, reason), pod) in running.iter().zip(&pods) {
        assert_denied(&member.dry_run(&format!("Deployment/{namespace}/new"), object), reason);
        let id = format!("Pod/{namespace}/{pod}");
        assert!(member.send("DELETE", &id, "?gracePeriodSeconds=0", &Value::Null).is_ok());
        let next = next_pod(kube, namespace, app, pod);
        if object["spec"]["template"]["spec"]["volumes"].is_array() {
            let claim = format!("PersistentVolumeClaim/{namespace}/{next}-v");
            eventually("it had its claim", || kube.find(&claim).is_some());
        }
    }
    let path = "/spec/template/spec/containers/0/image";
    let new_image = json!([{ "op": "replace", "path": path, "value": "ghcr.io/b" }]);
    member.patch("Deployment/beta-dev/app0", new_image);
    eventually("the new image had a pod", || {
        let pods = kube.list("Pod/beta-dev/", "");
        pods.iter().any(|pod| pod["spec"]["containers"][0]["image"] == "ghcr.io/b")
    });
    let theirs = json!({ "spec": { "rules": [{ "host": "alpha.example.org" }] } });
    assert_denied(&member.dry_run("Ingress/beta-dev/x", &theirs), "that another tenant lists");
}
