//! Sends generated rules and objects through the evaluator and the API server, which must agree on
//! the verdict and on every letter of the message.
//!
//! The test fails unless the API server both refused and admitted something under every rule, for
//! each target of that rule. So a new guardrail must be added to the generator here.
//!
//! `TENANCY_TEST_PAIRS` sets the number of objects, and `TENANCY_TEST_SEED` the random seed.

use std::collections::{BTreeMap, BTreeSet};

use acceptance::{Kube, Scene, eventually, on_one_cli, setting};
use rand::RngExt;
use serde_json::{Value, json};
use tenancy_core::guardrail::{
    ClusterDefaults, JudgedKind, Reservations, Rule, Rules, Target, Violation, Writer, evaluate,
};
use tenancy_core::install::{self, reservations};
use tenancy_core::model::{IntegrationConfig, Spec, Tenant, all_rules};
use tenancy_core::object::without_nulls;
use xtask::api::Reply;

use super::dice::Dice;
use super::{CUSTOM_KINDS, WORKLOADS, agrees, annotated, backend, claim, define_routes, workload};
use crate::fixtures::admin_binding;

const OBJECTS_PER_TENANT: u64 = 25;
const REGISTRIES: &[&str] = &[
    "",
    "ghcr.io",
    "docker.io",
    "localhost",
    "localhost:5000",
    "a.b:443",
    "ghcr.io/a",
    "ghcr.io/a/b",
    "docker.io/library",
    "a.b:443/c",
];
const IMAGES: &[&str] = &[
    "nginx",
    "nginx:1.27",
    "org/a",
    "ghcr.io/a",
    "ghcr.io/a/b:1",
    "ghcr.io/ab",
    "ghcr.io/a@b/c",
    "ghcr.io//a",
    "ghcr.io",
    "ghcr.io:5000/a",
    "GHCR.io/a",
    "docker.io/library/a",
    "localhost/a",
    "localhost:5000/a",
    "localhostx/a",
    "a.b:443/c",
    "/a",
    "a:1/",
    "a/b.c/d",
    "é.org/'\"\\",
    "a\nb.c/d",
];
const CLASSES: &[&str] = &["", "a", "b", "a.b"];
const SERVICE_TYPES: &[&str] = &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"];
const ADDRESSES: &[&str] = &["192.0.2.1", "192.0.2.10", "2001:db8::1"];
const SCOPES: &[&str] = &["All", "None"];
const VOLUMES: &[&str] = &["a", "b"];
const POOLS: &[&str] = &["a", "b", ""];
const PRIORITIES: &[&str] = &["", "a", "b", "a.b", "system-node-critical"];
const TAINTS: &[&str] = &[
    "a",
    "a.org/b",
    "node-role.kubernetes.io/control-plane",
    "",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unschedulable",
];
const ACCOUNTS: &[&str] = &["", "default", "app"];
const HOSTS: &[&str] =
    &["", "a.org", "b.a.org", "c.b.a.org", "*.a.org", "*.b.a.org", "a.org.net", "x1.org"];
const PATTERN_PARTS: &[&str] = &[
    "a",
    r"\.",
    "org",
    "[a-c]",
    "[^.]+",
    r"\w*",
    r"\d",
    "(b|c)",
    "(?:a.){1,2}",
    ".*",
    "(?i:A)",
    r"\*",
    "[[:alpha:]]+",
    r"\b",
    "x?",
    "|",
    "^",
    "$",
];

impl Dice {
    /// A block whose `argument` has some of `from`, or none.
    fn only(&mut self, argument: &str, from: &[&'static str]) -> Value {
        json!({ argument: self.maybe(0.7, |dice| dice.some(from, 3).into()) })
    }

    fn tenant(&mut self) -> Value {
        let mut allowed = |chance, from, most| {
            self.maybe(chance, |dice| json!({ "allowed": dice.some(from, most) }))
        };
        let registries = allowed(0.5, REGISTRIES, 14);
        let priority = allowed(0.3, PRIORITIES, 6);
        json!({
            "name": "alpha",
            "quota": "any",
            "image_registries": registries,
            "pod_priority_classes": priority,
            "runtime_classes": allowed(0.2, CLASSES, 6),
            "storage_classes": allowed(0.6, CLASSES, 4),
            "ingress_classes": allowed(0.5, CLASSES, 4),
            "volumes": self.maybe(0.5, |dice| dice.only("allowed", VOLUMES)),
            "scheduling": self.maybe(0.3, |dice| {
                let mut block = dice.only("tolerations", &TAINTS[..3]);
                block["allow_any_toleration"] = dice.0.random_bool(0.2).into();
                block["allow_node_name"] = dice.0.random_bool(0.2).into();
                block["node_selector"] = dice.maybe(0.6, |dice| {
                    let labels = dice.some(&["pool", "pool.a.org/b"], 2);
                    labels.into_iter().map(|label| (label, dice.some(POOLS, 3))).collect()
                });
                block
            }),
            "services": self.maybe(0.6, Self::services),
            "namespaces": { "with_tenant_prefix": ["listed"] },
            "gateways": self.maybe(0.7, |dice| {
                let mut block = dice.only("allowed_parents", &["platform/edge", "other/*"]);
                block["allowed_classes"] = dice.maybe(0.5, |it| it.some(&CLASSES[1..], 3).into());
                block["allowed_addresses"] = dice.maybe(0.5, |it| it.some(ADDRESSES, 2).into());
                block["allow_default_gateways"] = dice.0.random_bool(0.4).into();
                block["allow_default_scope"] = dice.0.random_bool(0.4).into();
                block
            }),
            "flux": self.maybe(0.5, |dice| {
                let mut block = dice.only("source_namespaces", &["platform", "other"]);
                block["allow_default_account"] = dice.0.random_bool(0.4).into();
                block
            }),
            "service_accounts": self.maybe(0.25, |dice| json!({
                "denied": [dice.pick(&ACCOUNTS[1..])],
            })),
            "host_validation_config": self.maybe(0.7, |dice| json!({
                "allowed": dice.maybe(0.6, |dice| dice.some(HOSTS, 9).into()),
                "allowed_regex": dice.maybe(0.5, |dice| {
                    dice.some(PATTERN_PARTS, 4).concat().into()
                }),
                "deny_wildcards": dice.0.random_bool(0.3),
            })),
            "network": {
                "deny_node_ports": self.0.random_bool(0.5),
                "deny_host_ports": self.0.random_bool(0.3),
            },
        })
    }

    fn services(&mut self) -> Value {
        let mut block = self.only("external_ips", ADDRESSES);
        block["external_names"] = self.maybe(0.7, |dice| dice.some(&HOSTS[1..4], 2).into());
        if self.0.random_bool(0.5) {
            block["node_ports"] = false.into();
        } else {
            block["allowed_types"] = self.some(SERVICE_TYPES, 6).into();
        }
        block
    }

    fn claim(&mut self) -> Value {
        let claim = claim(json!({
            "storageClassName": self.maybe_one(CLASSES),
            "volumeName": self.maybe(0.4, |dice| dice.pick(VOLUMES).into()),
            "selector": self.maybe(0.2, |_| json!({ "matchLabels": { "a": "b" } })),
        }));
        if self.0.random_bool(0.3) {
            annotated(claim, "volume.beta.kubernetes.io/storage-class", self.pick(CLASSES))
        } else {
            claim
        }
    }

    fn service(&mut self) -> Value {
        let kind = self.pick(SERVICE_TYPES);
        let only_in = |wanted, value| if kind == wanted { value } else { Value::Null };
        let name = self.pick(&["a.org", "a.org.", "b.a.org", "x1.org"]);
        let allocates = self.maybe(0.6, |dice| dice.0.random_bool(0.3).into());
        let ports = [80, self.0.random_range(81..=82)];
        json!({ "spec": {
            "type": kind,
            "ports": ports.map(|port| json!({ "name": format!("p{port}"), "port": port })),
            "externalName": only_in("ExternalName", json!(name)),
            "allocateLoadBalancerNodePorts": only_in("LoadBalancer", allocates),
            "externalIPs": self.maybe(0.2, |dice| dice.some(ADDRESSES, 2).into()),
        } })
    }

    fn parent(&mut self) -> Value {
        json!({
            "kind": self.maybe(0.3, |dice| dice.pick(&["Gateway", "Service"]).into()),
            "namespace": self.maybe_one(&["alpha-0", "alpha-listed", "platform", "other"]),
            "name": self.pick(&["edge", "inner", "*"]),
        })
    }

    /// It has the fields of both a Gateway and a ListenerSet.
    fn gateway(&mut self) -> Value {
        let listeners = [(); 2].map(|()| {
            let protocol = self.pick(&["HTTP", "TLS", "TCP", "UDP"]);
            json!({ "protocol": protocol, "hostname": self.maybe_one(HOSTS) })
        });
        json!({ "spec": {
            "gatewayClassName": self.maybe_one(CLASSES),
            "parentRef": self.maybe(0.7, Self::parent),
            "listeners": listeners,
            "addresses": self.maybe(0.25, |dice| json!([{ "value": dice.maybe_one(ADDRESSES) }])),
            "defaultScope": self.maybe(0.3, |dice| dice.pick(SCOPES).into()),
        } })
    }

    /// It has the fields of both a Kustomization and a HelmRelease.
    fn flux(&mut self) -> Value {
        let [source, of_chart, chart] = [(); 3].map(|()| self.maybe(0.3, Self::parent));
        json!({ "spec": {
            "serviceAccountName": self.maybe_one(&["", "app", "app"]),
            "sourceRef": source,
            "chart": { "spec": { "sourceRef": of_chart } },
            "chartRef": chart,
        } })
    }

    fn anti_affinity(&mut self) -> Value {
        let [required, preferred] = [(); 2].map(|()| {
            let tenant = self.maybe_one(&["alpha", "alpha", "other"]);
            json!({
                "topologyKey": "zone",
                "namespaces": self.maybe(0.4, |dice| dice.some(&["alpha-0", "other"], 2).into()),
                "namespaceSelector":
                    self.maybe(0.4, |_| json!({ "matchLabels": { "tenancy.tf/tenant": tenant } })),
            })
        });
        json!({ "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": self.maybe(0.7, |_| json!([required])),
            "preferredDuringSchedulingIgnoredDuringExecution":
                self.maybe(0.7, |_| json!([{ "weight": 1, "podAffinityTerm": preferred }])),
        } })
    }

    fn containers(&mut self, name: &str, port: u16) -> Value {
        let images = self.some(IMAGES, 2).into_iter().zip(port..);
        let container = |(image, port)| {
            // On the host's network each is a host port, and no two containers may share one.
            let plain = json!({ "containerPort": port + 100 });
            let ports =
                self.maybe(0.1, |_| json!([plain, { "containerPort": port, "hostPort": port }]));
            json!({ "name": format!("{name}{port}"), "image": image, "ports": ports })
        };
        images.map(container).collect()
    }

    fn object(&mut self, kind: &str) -> Value {
        match kind {
            "PersistentVolumeClaim" => self.claim(),
            "Service" => self.service(),
            "Route" => {
                json!({
                    "spec": {
                        "host": self.maybe_one(HOSTS),
                        "wildcardPolicy": self.maybe_one(&["None", "Subdomain"]),
                    },
                })
            }
            "Gateway" | "ListenerSet" => self.gateway(),
            "Kustomization" | "HelmRelease" => self.flux(),
            "HTTPRoute" | "GRPCRoute" | "TLSRoute" | "TCPRoute" | "UDPRoute" => {
                let hostnames = self.maybe(0.8, |dice| dice.some(HOSTS, 2).into());
                let parents = self.maybe(0.8, |dice| {
                    let service = json!({ "kind": "Service", "name": "web" });
                    match dice.pick(&["any", "any", "mesh", "mixed"]) {
                        "mesh" => json!([service]),
                        "mixed" => json!([service, dice.parent()]),
                        _ => json!([dice.parent(), dice.parent()]),
                    }
                });
                json!({ "spec": {
                    "hostnames": hostnames,
                    "parentRefs": parents,
                    "useDefaultGateways": self.maybe(0.3, |dice| dice.pick(SCOPES).into()),
                } })
            }
            "Ingress" => {
                let rules = self.maybe(0.85, |dice| {
                    dice.some(HOSTS, 2).iter().map(|host| json!({ "host": host })).collect()
                });
                let tls =
                    self.maybe(0.3, |dice| json!([{ "hosts": dice.some(&HOSTS[1..], 2) }, {}]));
                let chance = if rules.is_null() { 1.0 } else { 0.2 };
                let fallback = self.maybe(chance, |_| backend());
                let mut ingress =
                    json!({ "spec": { "defaultBackend": fallback, "rules": rules, "tls": tls } });
                if self.0.random_bool(0.3) {
                    return annotated(ingress, "kubernetes.io/ingress.class", self.pick(CLASSES));
                }
                ingress["spec"]["ingressClassName"] = self.maybe_one(&CLASSES[1..]);
                ingress
            }
            _ => {
                let mut spec = json!({
                    "containers": self.containers("c", 80),
                    "initContainers": self.maybe(0.2, |dice| dice.containers("i", 90)),
                    "priorityClassName": self.maybe_one(PRIORITIES),
                    "runtimeClassName": self.maybe_one(&CLASSES[1..]),
                    "volumes": self.maybe(0.25, |dice| json!([{
                        "name": "v",
                        "ephemeral": { "volumeClaimTemplate": dice.claim() },
                    }])),
                    "nodeName": self.maybe(0.1, |_| "n1".into()),
                    "nodeSelector": self.maybe(0.85, |dice| json!({
                        "pool": dice.pick(POOLS),
                        "pool.a.org/b": dice.maybe_one(POOLS),
                    })),
                    "tolerations": self.maybe(0.4, |dice| {
                        let keys = dice.some(TAINTS, 2).into_iter();
                        keys.map(|key| json!({ "key": key, "operator": "Exists" })).collect()
                    }),
                    "affinity": self.maybe(0.4, Self::anti_affinity),
                    "hostNetwork": self.maybe(0.05, |_| true.into()),
                });
                spec[self.pick(&["serviceAccountName", "serviceAccount"])] =
                    self.maybe_one(ACCOUNTS);
                let mut object = workload(kind, spec);
                if kind == "StatefulSet" && self.0.random_bool(0.5) {
                    let mut claim = self.claim();
                    claim["metadata"]["name"] = "data".into();
                    object["spec"]["volumeClaimTemplates"] = json!([claim]);
                }
                object
            }
        }
    }

    /// What a stored `old` is updated to, within what Kubernetes lets change.
    fn update(&mut self, kind: &str, old: &Value) -> Value {
        let mut new = old.clone();
        new["metadata"]["resourceVersion"].take();
        new["metadata"]["labels"]["touched"] = "yes".into();
        match kind {
            _ if self.0.random_bool(0.15) => {}
            "Pod" => new["spec"]["containers"][0]["image"] = self.pick(IMAGES).into(),
            "Job" | "PersistentVolumeClaim" => {}
            "Kustomization" if self.0.random_bool(0.5) => new["spec"]["suspend"] = true.into(),
            "StatefulSet" => new["spec"]["template"] = self.object(kind)["spec"]["template"].take(),
            _ => {
                let mut other = self.object(kind);
                new["spec"] = other["spec"].take();
                new["metadata"]["annotations"] = other["metadata"]["annotations"].take();
            }
        }
        new
    }
}

/// Makes the API server hold some reservations, of the generated tenant and of another.
fn reserve(kube: &Kube) -> Reservations {
    let tenant = |name, hosts, pattern, taint| {
        json!({
            "name": name,
            "host_validation_config": { "allowed": hosts, "allowed_regex": pattern },
            "scheduling": { "node_selector": { "pool": ["a"] }, "tolerations": [taint] },
        })
    };
    let reserved = Reservations::of_documents(&[
        tenant("alpha", ["a.org", ""], r"^a\.org\.net$", "a.org/b"),
        tenant("other", ["*.b.a.org", "y.org"], r#"^(x\d|'"\\)\.org$"#, "a"),
    ]);
    let id = reservations::id();
    for policy in install::objects(0, None, &reserved).iter().filter(|it| it.id == id) {
        kube.patch(&id.to_string(), json!({ "spec": policy["spec"] }));
    }
    reserved
}

/// Puts `rules` on the namespace, and waits until admission has seen them.
fn impose(kube: &Kube, namespace: &str, rules: Option<&Rules>) {
    // Without rules, the platform must be able to create any old object.
    let none = || [("tenancy.tf/flux-default-account".to_owned(), "true".to_owned())].into();
    let annotations = rules.map_or_else(none, Rules::annotations);
    let id = format!("Namespace/{namespace}");
    let annotations =
        json!([{ "op": "add", "path": "/metadata/annotations", "value": annotations }]);
    let version =
        kube.send("PATCH", &id, "", &annotations).body["metadata"]["resourceVersion"].take();
    eventually("admission saw the rules", || {
        let probe = json!({ "spec": { "limits": [] } });
        let reply =
            kube.post(&format!("LimitRange/{namespace}/tenancy-probe"), "?dryRun=All", probe);
        reply.message().ends_with(version.as_str().unwrap())
    });
}

/// What the API server has said so far. Each `bool` is whether it admitted the object.
#[derive(Default)]
struct Tally {
    by_operation: BTreeMap<(&'static str, bool), u64>,
    covered: BTreeSet<(&'static Rule, Target, bool)>,
}

impl Tally {
    fn note(&mut self, rules: &Rules, object: &Value, reply: &Reply, predicted: &[Violation]) {
        let target = JudgedKind::from_object(object).unwrap().unwrap().target;
        for (rule, _) in rules.for_target(target, Writer::Member) {
            let is_the_reason = |violation: &Violation| {
                violation.rule == rule && reply.message().ends_with(&violation.message)
            };
            if reply.is_ok() || predicted.iter().any(is_the_reason) {
                self.covered.insert((rule, target, reply.is_ok()));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, count) in other.by_operation {
            *self.by_operation.entry(key).or_default() += count;
        }
        self.covered.extend(other.covered);
    }

    fn uncovered(&self) -> Vec<(&'static Rule, Target, bool)> {
        let cases = all_rules().into_iter().flat_map(|rule| {
            rule.targets
                .iter()
                .flat_map(move |&target| [(rule, target, true), (rule, target, false)])
        });
        cases.filter(|case| !self.covered.contains(case)).collect()
    }
}

fn try_tenant(
    kube: &Kube,
    defaults: &ClusterDefaults,
    namespace: &str,
    seed: u64,
    tally: &mut Tally,
) {
    let mut dice = Dice::seeded(seed);
    let rules =
        Rules::resolve(&Tenant::read(&dice.tenant()).unwrap(), None, &IntegrationConfig::default());
    // The kinds with many rules come more than once, and so do claims, which are a target alone.
    let others = [&["PersistentVolumeClaim"; 2][..], &["Service"; 4], &["Ingress"; 2]].concat();
    let kinds = [&WORKLOADS[..], &CUSTOM_KINDS, &others].concat();

    impose(kube, namespace, None);
    let mut requests = Vec::new();
    for number in 0..OBJECTS_PER_TENANT {
        let kind = dice.pick(&kinds);
        let id = format!("{kind}/{namespace}/s{seed}-{number}");
        let object = Kube::object(&id, without_nulls(&dice.object(kind)));
        let old = dice.0.random_bool(0.35).then(|| kube.create(&id, object.clone()));
        let new = old.as_ref().map_or(object, |old| without_nulls(&dice.update(kind, old)));
        requests.push((id, new, old));
    }

    impose(kube, namespace, Some(&rules));
    let member = kube.as_user("member", &[]);
    for (id, mut new, old) in requests {
        let reply = if old.is_some() {
            // Use the current resource version: a controller may have written since, and custom
            // kinds refuse an update without one.
            let mut reply = None;
            eventually("no controller wrote in between", || {
                new["metadata"]["resourceVersion"] =
                    kube.get(&id)["metadata"]["resourceVersion"].take();
                reply.insert(member.send("PUT", &id, "?dryRun=All", &new)).code != 409
            });
            kube.send(
                "DELETE",
                &id,
                "?gracePeriodSeconds=0&propagationPolicy=Background",
                &Value::Null,
            );
            reply.unwrap()
        } else {
            member.dry_run(&id, &new)
        };
        let predicted = evaluate(&rules, &new, old.as_ref(), defaults).unwrap();
        assert!(
            agrees(&reply, &predicted),
            "seed {seed}\n{rules:?}\nnew: {new}\nold: {old:?}\nserver: {}\n\
             evaluator: {predicted:?}",
            reply.body
        );
        let operation = if old.is_some() { "update" } else { "create" };
        *tally.by_operation.entry((operation, reply.is_ok())).or_default() += 1;
        tally.note(&rules, &new, &reply, &predicted);
    }
}

fn the_evaluator_and_the_api_server_agree(scene: &Scene) {
    const THREADS: u64 = 3;
    let pairs = setting("PAIRS", 2000);
    let seed = setting("SEED", 1);
    let kube = &scene.kube;
    let defaults = &ClusterDefaults { reservations: reserve(kube), ..ClusterDefaults::default() };
    define_routes(kube);
    for class in &CLASSES[1..] {
        kube.create(&format!("PriorityClass/{class}"), json!({ "value": 1 }));
        kube.create(&format!("RuntimeClass/{class}"), json!({ "handler": "runc" }));
    }
    let run_thread = |thread: u64| {
        let namespace = format!("alpha-{thread}");
        let mut tally = Tally::default();
        kube.create(
            &format!("Namespace/{namespace}"),
            json!({ "metadata": { "labels": { "tenancy.tf/tenant": "alpha" } } }),
        );
        kube.create(&format!("ServiceAccount/{namespace}/app"), json!({}));
        let mut binding = admin_binding("User", "member");
        binding["roleRef"]["name"] = "cluster-admin".into();
        kube.create(&format!("RoleBinding/{namespace}/member"), binding);
        let member = kube.as_user("member", &[]);
        member.create(&format!("ConfigMap/{namespace}/bound"), json!({}));
        let theirs = json!({ "spec": { "host": "y.org" } });
        eventually("the reservations were in force", || {
            !member.dry_run(&format!("Route/{namespace}/x"), &theirs).is_ok()
        });
        for tenant in
            (0..pairs.div_ceil(OBJECTS_PER_TENANT)).filter(|tenant| tenant % THREADS == thread)
        {
            try_tenant(kube, defaults, &namespace, (seed << 32) + tenant, &mut tally);
        }
        tally
    };
    let mut tally = Tally::default();
    std::thread::scope(|threads| {
        let running: Vec<_> =
            (0..THREADS).map(|thread| threads.spawn(move || run_thread(thread))).collect();
        for thread in running {
            tally.merge(thread.join().unwrap());
        }
    });
    assert_eq!(tally.uncovered(), [], "no object gave these (rule, target, admitted)");
    let counts = tally.by_operation;
    println!("(operation, admitted): {counts:?}");
    assert!(
        counts.len() == 4 && counts.values().all(|count| count * 14 > pairs),
        "an unfair share: {counts:?}"
    );
    super::admission::agrees_on_the_rest_of_admission(kube, seed, pairs / 2);
}

on_one_cli!(; alone: the_evaluator_and_the_api_server_agree);
