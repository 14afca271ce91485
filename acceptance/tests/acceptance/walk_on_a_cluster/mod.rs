//! The walk on a real API server, with the real CLI and a running reconcile. `cargo xtask walk` takes many
//! more steps.

mod admission;
mod terraform;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use acceptance::{Kube, Program, Root, Scene, User, eventually, setting, within};
use serde_json::{Value, json};
use tenancy_core::object::{Kind, Object, ObjectId};
use xtask::proxy::Proxy;

use crate::platform::watcher::Watcher;
use crate::walk::configuration::Configuration;
use crate::walk::teams::{pod_of, runs_a_pod};
use crate::walk::{Forecast, NextPod, World, walk};

/// A user who may do anything in any namespace, and whom the protection policy holds for.
const MEMBER: &str = "some-member";

struct OnACluster<'a> {
    scene: &'a Scene,
    root: Root<'a>,
    proxy: Proxy,
    /// What the state has, as far as applies have succeeded.
    applied: Option<Configuration>,
    planned: Option<Configuration>,
    watcher: Option<Watcher>,
}

impl<'a> OnACluster<'a> {
    fn new(scene: &'a Scene) -> Self {
        let rule = |group, resources: &[&str]| json!({ "apiGroups": [group], "resources": resources, "verbs": ["create"] });
        let rules = [
            rule("", &["pods", "services", "configmaps", "persistentvolumeclaims"]),
            rule("networking.k8s.io", &["ingresses"]),
        ];
        scene.kube.create("ClusterRole/member", json!({ "rules": rules }));
        let member = json!({ "kind": "ClusterRole", "name": "member" });
        let binding =
            json!({ "roleRef": member, "subjects": [{ "kind": "User", "name": MEMBER }] });
        scene.kube.create("ClusterRoleBinding/member", binding);
        scene.kube.define("AppProject", "Namespaced");
        let root = scene.root().by_admin();
        let proxy = Proxy::start(scene.plane().anonymous().unwrap()).unwrap();
        Self { scene, root, proxy, applied: None, planned: None, watcher: None }
    }

    fn kube(&self) -> &Kube {
        &self.scene.kube
    }

    /// Waits until reconcile and the controllers have nothing left to do.
    fn settle(&self) {
        if self.watcher.is_some() {
            let output = self.scene.tenancy(&self.root, User::Admin, "reconcile");
            assert_ne!(output.code, Some(2), "{}", output.text());
        }
        for namespace in self.list(&Kind::NAMESPACE).iter().filter(|it| it.is_terminating()) {
            eventually("a namespace was gone", || !self.exists(&namespace.id));
        }
        self.wait_for_quotas();
    }

    fn wait_for_quotas(&self) {
        // Admission and the quota controller both write `status.used`. If they race, the count stays wrong
        // until the controller's resync, which comes every five minutes.
        within(Duration::from_mins(6), "the quotas were counted", || {
            let pods = self.list(&Kind::POD);
            self.list(&Kind::RESOURCE_QUOTA).iter().all(|quota| {
                let (spec, status) = (&quota["spec"], &quota["status"]);
                let count = pods.iter().filter(|it| it.id.namespace == quota.id.namespace).count();
                let count = count.to_string();
                let is_counted =
                    status["used"]["pods"] == count || !spec["scopeSelector"].is_null();
                spec["hard"] == status["hard"] && is_counted
            })
        });
    }
}

impl World for OnACluster<'_> {
    fn list(&self, kind: &Kind) -> Vec<Object> {
        let object = |item: Value| {
            let [namespace, name] =
                ["namespace", "name"].map(|it| item["metadata"][it].as_str().map(String::from));
            Object::from_json(ObjectId { kind: kind.clone(), namespace, name: name.unwrap() }, item)
        };
        self.kube().list(&kind.name, "").into_iter().map(object).collect()
    }

    fn create(&mut self, object: &Object) -> bool {
        let id = object.id.to_string();
        if !self.kube().dry_run(&id, object.body()).is_ok() {
            return false;
        }
        self.kube().create(&id, object.body().clone());
        if object.id.kind == Kind::NAMESPACE
            || object.id.kind.is_binding()
            || object.id.kind == Kind::NETWORK_POLICY
        {
            self.settle();
        } else if runs_a_pod(object) {
            // Of two LimitRanges, a random one gives the defaults. So a pod can be refused where its dry
            // run was not, and its controller is made to try again without its backoff.
            let started = Instant::now();
            eventually(&format!("{id} had its pod"), || {
                if let seconds @ 1.. = started.elapsed().as_secs() {
                    self.annotate(&object.id, "tried", &seconds.to_string());
                }
                pod_of(object, &self.list(&Kind::POD)).is_some()
            });
        }
        true
    }

    fn delete(&mut self, id: &ObjectId) {
        self.kube().send("DELETE", &id.to_string(), "?propagationPolicy=Background", &Value::Null);
        let pods = format!("Pod/{}/", id.namespace.as_ref().unwrap());
        eventually("the pod was gone", || {
            self.kube().list(&pods, &format!("workload={}", id.name)).is_empty()
        });
        self.wait_for_quotas();
    }

    fn exists(&self, id: &ObjectId) -> bool {
        self.kube().find(&id.to_string()).is_some()
    }

    fn annotate(&mut self, id: &ObjectId, key: &str, value: &str) {
        self.kube()
            .patch(&id.to_string(), json!({ "metadata": { "annotations": { key: value } } }));
    }

    fn follow_use(&mut self) {
        self.wait_for_quotas();
        self.settle();
    }

    fn rights(&self, namespace: &str, subject: &str) -> BTreeSet<String> {
        let kube = match subject.split_once(' ').unwrap() {
            ("User", name) => self.kube().as_user(name, &[]),
            ("Group", name) => self.kube().as_user("anyone", &[name]),
            (_, name) => self
                .kube()
                .as_user(&format!("system:serviceaccount:{}", name.replace('/', ":")), &[]),
        };
        let rules = &kube.rules_in(namespace) - &kube.rules_in("default");
        // A `binding` block names a Role that the walk never makes. Whoever makes it decides what it gives.
        &rules | &kube.missing_roles_in(namespace)
    }

    fn next_pod(&self, workload: &Object, old: Option<&Object>) -> NextPod {
        admission::next_pod(self.kube(), workload, old)
    }

    fn admits(&self, object: &Object) -> bool {
        let reply = admission::dry_run(self.kube(), MEMBER, object);
        reply.is_ok() || admission::rule_of(reply.message()) == "quota"
    }

    fn version_of_rules(&self) -> String {
        let policies = self.list(&Kind::POLICY).into_iter().chain(self.list(&Kind::POLICY_BINDING));
        let changing = policies
            .filter(|it| ["policy-", "reservations"].iter().any(|part| it.id.name.contains(part)));
        changing
            .map(|it| json!([it.uid(), it["metadata"]["generation"]]))
            .collect::<Value>()
            .to_string()
    }

    fn plan(&mut self, configuration: &Configuration) -> Result<Forecast, String> {
        self.planned = Some(configuration.clone());
        terraform::plan(self.scene, &self.root, configuration, self.applied.as_ref())
    }

    fn apply(&mut self, fault: Option<usize>) -> Result<(), String> {
        let outcome = terraform::apply(&self.root, &self.proxy, fault);
        self.applied = self.planned.take().filter(|_| outcome.is_ok());
        if self.watcher.is_none() {
            let kubeconfig = self.scene.plane().kubeconfig(User::Admin);
            self.watcher =
                Some(Watcher::start_with(self.scene, &self.root, &kubeconfig.to_string_lossy()));
        }
        self.settle();
        outcome
    }
}

#[test]
fn the_findings_equal_what_changes() {
    let scene = Scene::with_mutating_policies(Program::Tofu);
    walk(&mut OnACluster::new(&scene), setting("SEED", 1), setting("STEPS", 4))
        .assert_mostly_judged();
}
