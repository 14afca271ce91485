//! Random rules and objects for the differential test.

use rand::RngExt;
use serde_json::{Value, json};

use super::dice::Dice;
use super::{annotated, backend, claim, workload};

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
pub const CLASSES: &[&str] = &["", "a", "b", "a.b"];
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

    pub(super) fn tenant(&mut self) -> Value {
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

    pub(super) fn object(&mut self, kind: &str) -> Value {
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
    pub(super) fn update(&mut self, kind: &str, old: &Value) -> Value {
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
