//! What `kubectl apply` takes, a template takes, with the same result.

use acceptance::{Scene, eventually, on_one_cli};
use serde_json::{Value, json};

use super::{DEPLOYMENT, team_with};
use crate::config::config;
use crate::fixtures::owner;
use crate::protection::assert_denied;

const STATEFUL_SET: &str = "
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 0
  updateStrategy: {}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db}]}";

fn a_repeated_variable_and_another_strategy_come_out_as_with_kubectl(scene: &Scene) {
    let env = "env: [{name: A, value: first}, {name: A, value: last}]\n        ports:";
    let before = DEPLOYMENT.replace("ports:", env) + STATEFUL_SET;
    let after = (before.replace("strategy: {}", "strategy: {type: Recreate}"))
        .replace("updateStrategy: {}", "updateStrategy: {type: OnDelete}");
    let root = scene.root().by_admin();
    scene.kube.create("Namespace/TEAM-plain", json!({}));
    for yaml in [before, after] {
        root.write(&team_with(&yaml, "", "")).apply();
        root.file("web.yaml", yaml.split("---").next().unwrap());
        scene.kubectl(&root, "apply -n TEAM-plain -f web.yaml").exits(0);
    }
    let [ours, theirs] = ["dev", "plain"].map(|name| {
        let spec = scene.kube.get(&format!("Deployment/TEAM-{name}/web"))["spec"].take();
        let last =
            spec["template"]["spec"]["containers"][0]["env"].as_array().unwrap().last().cloned();
        (spec["strategy"].clone(), last)
    });
    assert_eq!(ours, theirs);
    assert_eq!(
        scene.kube.get("StatefulSet/TEAM-dev/db")["spec"]["updateStrategy"],
        json!({ "type": "OnDelete" })
    );
}

fn members_scale_a_templated_workload_only_if_its_replicas_are_ignored(scene: &Scene) {
    let root = scene.applied_by_admin(&team_with(DEPLOYMENT, "", ""));
    let scale = || {
        let replicas = json!({ "spec": { "replicas": 1 } });
        owner(scene).send("PATCH", "Deployment/TEAM-dev/web", "/scale?dryRun=All", &replicas)
    };
    assert_denied(&scale(), "deployments.apps/web comes from a template, which sets its replicas");
    root.write(&team_with(DEPLOYMENT, "ignore_fields = [\"spec.replicas\"]", "")).apply();
    assert!(scale().is_ok(), "{}", scale().message());
}

fn what_controllers_fill_in_or_delete_is_no_drift(scene: &Scene) {
    let yaml = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: TEAM-viewers}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]
rules: []
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  ttlSecondsAfterFinished: 0
  completions: 0
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}";
    let _platform =
        scene.applied(&config("templates { cluster_scoped_kinds = [\"ClusterRole\"] }"));
    let root = scene.root().by_admin();
    root.write(&team_with(yaml, "", "")).try_apply().exits(0);
    eventually("the controllers had been at work", || {
        scene.kube.find("Job/TEAM-dev/migrate").is_none()
            && scene.kube.get("ClusterRole/TEAM-viewers")["rules"] != Value::Null
    });
    root.plans_nothing();
}

on_one_cli!(
    a_repeated_variable_and_another_strategy_come_out_as_with_kubectl,
    members_scale_a_templated_workload_only_if_its_replicas_are_ignored;
    alone: what_controllers_fill_in_or_delete_is_no_drift
);
