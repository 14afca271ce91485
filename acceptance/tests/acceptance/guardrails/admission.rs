//! The differential test of LimitRanges, Pod Security, the protection policy and quotas.

use std::collections::BTreeSet;

use acceptance::{Kube, Program, eventually};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use tenancy_core::admission::{self, Admission, NamespaceState, minor_of};
use tenancy_core::guardrail::{ClusterDefaults, Enforcement};
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Tenant};
use tenancy_core::object::{Kind, Object, elements, without_nulls};
use tenancy_core::policy::{Place, Policies, Verdict};
use tenancy_core::record::{HeldNamespaces, Surroundings};
use tenancy_core::render::render;
use tenancy_core::resolve::{SharedRecords, resolve};
use tenancy_core::time::Timestamp;
use xtask::api::Reply;

use super::dice::Dice;
use crate::fixtures::admin_binding;

const OBJECTS_PER_NAMESPACE: u64 = 25;
const CPU: &[&str] = &["50m", "100m", "300m", "500m", "1", "2"];

/// Every reason of Pod Security that all supported versions of Kubernetes can give.
const REASONS: [&str; 16] = [
    "allowPrivilegeEscalation != false",
    "forbidden AppArmor profile",
    "forbidden sysctls",
    "host namespaces",
    "hostPath volume",
    "hostPort",
    "non-default capabilities",
    "privileged",
    "restricted volume types",
    "runAsNonRoot != true",
    "runAsUser=0",
    "seLinuxOptions",
    "seccompProfile",
    "unrestricted capabilities",
    "hostProcess",
    "probe or lifecycle host",
];

/// What tells one refusal of the other parts from another.
const PHRASES: [&str; 10] = [
    "must be less than or equal to",
    "minimum cpu usage per Container",
    "maximum cpu usage per Container",
    "max limit to request ratio",
    "usage per Pod",
    "usage per PersistentVolumeClaim",
    "must specify",
    "exceeded quota",
    "is outside th",
    "this NetworkPolicy opens",
];

impl Dice {
    fn chance(&mut self, chance: f64, value: Value) -> Value {
        self.maybe(chance, |_| value)
    }

    /// The namespace `<tenant>-a` and its limits, as the provider renders them.
    fn namespace(&mut self, tenant: &str) -> Vec<Object> {
        let limit = [
            self.maybe(0.6, |dice| json!({
                "type": "Container",
                "min": dice.chance(0.4, json!({ "cpu": "100m" })),
                "default": dice.chance(0.7, json!({ "cpu": "500m" })),
                "max": dice.chance(0.4, json!({ "cpu": "1" })),
                "max_limit_request_ratio": dice.chance(0.3, json!({ "cpu": "3" })),
            })),
            self.chance(0.2, json!({ "type": "Pod", "max": { "cpu": "1500m" } })),
            self.chance(0.5, json!({ "type": "PersistentVolumeClaim", "min": { "storage": "2Gi" }, "max": { "storage": "4Gi" } })),
        ];
        let scope = self.maybe(0.3, |dice| {
            json!([dice.pick(&["Terminating", "NotTerminating", "NotBestEffort"])])
        });
        let counts = scope.is_null().then(|| json!({ "requests.storage": "3Gi", "services.nodeports": 1, "count/roles.rbac.authorization.k8s.io": 0 }));
        let mut hard = counts.unwrap_or(json!({}));
        hard[self.pick(&["pods", "requests.cpu", "limits.cpu", "cpu"])] = 2.into();
        let limit: Vec<_> = limit.into_iter().filter(|it| !it.is_null()).collect();
        let quota = json!({ "name": "q", "hard": hard, "scopes": scope, "limit": limit });
        let config = json!({
            "pod_security": {
                "enforce": self.pick(&["privileged", "privileged", "baseline", "baseline", "restricted"]),
                "version": self.maybe_one(&["v1.21", "v1.24", "v1.30", "v1.31", "v1.33", "v1.40"]),
            },
            "network": { "platform_namespaces": self.chance(0.4, json!(["edge"])) },
        });
        let document = json!({
            "name": tenant,
            "quota": "q",
            "access_control": { "owners": { "users": ["member"], "service_accounts": ["ci/deploy"] } },
            "namespaces": { "with_tenant_prefix": ["a", "b"] },
            "environment": self.chance(0.4, json!([{ "name": "e", "namespaces": ["a"], "access_control": { "editors": { "groups": ["ops"] } } }])),
            "network": {
                "allow_from": self.maybe_one(&["environment", "namespace", "nothing"]),
                "allow_tenants": self.chance(0.4, json!(["friend"])),
                "allow_cidrs": self.chance(0.4, json!(["10.0.0.0/8"])),
                "restrict_egress": self.0.random_bool(0.5),
                "platform_egress": self.chance(0.3, false.into()),
                "pod_cidrs": self.chance(0.5, json!(["10.244.0.0/16"])),
            },
            "inbound": self.connections("from"),
            "outbound": self.connections("to"),
        });
        let shared = SharedRecords {
            quota: Quota::read(&without_nulls(&quota)).unwrap(),
            inherited: IntegrationConfig::read(&without_nulls(&config)).unwrap().into(),
            environment_quotas: [].into(),
            instances: [].into(),
            templates: [].into(),
            withdrawals: [].into(),
            surroundings: Surroundings::default(),
        };
        let declared = Tenant::read(&without_nulls(&document)).unwrap();
        let desired =
            render(&resolve(&declared, &shared, &HeldNamespaces::new(), Timestamp::now()));
        let name = format!("{tenant}-a");
        let is_there = |it: &Object| *it.id.namespace.as_ref().unwrap_or(&it.id.name) == name;
        desired.namespaces.into_iter().chain(desired.limits).filter(is_there).collect()
    }

    fn connections(&mut self, way: &str) -> Value {
        let peers = [
            json!({ format!("{way}_tenant"): "other", format!("{way}_environment"): self.maybe_one(&["e"]) }),
            json!({ format!("{way}_namespaces"): [self.pick(&["edge", "other-a", "kube-system"])] }),
            json!({ format!("{way}_cidr"): "0.0.0.0/0", "except": self.chance(0.5, json!(["169.254.0.0/16"])) }),
        ];
        let block = |(mut block, name): (Value, &str)| {
            block["name"] = name.into();
            block["ports"] = self.chance(0.7, json!(["80", "81-90", "53/UDP"]));
            block["pods"] = self.chance(0.4, json!({ "app": "web" }));
            block
        };
        peers.into_iter().zip(["a", "b", "c"]).map(block).collect()
    }

    /// One rule of one of the provider's `policies`, as it is or with one part changed.
    fn copy_of(&mut self, policies: &[&Object]) -> Value {
        let spec = &policies[self.0.random_range(0..policies.len())]["spec"];
        let is_ingress =
            spec["egress"].is_null() || (spec["ingress"].is_array() && self.0.random_bool(0.5));
        let [rules, peers] = if is_ingress { ["ingress", "from"] } else { ["egress", "to"] };
        let Some(mut rule) = elements(&spec[rules]).choose(&mut self.0).cloned() else {
            return json!({ "spec": { "podSelector": {} } });
        };
        let mut pods = spec["podSelector"].clone();
        let mut peer = elements(&rule[peers]).choose(&mut self.0).unwrap().clone();
        match self.0.random_range(0..8) {
            0 => pods = json!({ "matchLabels": { "app": self.maybe_one(&["web", "db"]) } }),
            1 | 2 => {
                let port = [json!(80), json!(53), json!(91), json!("http"), Value::Null]
                    .choose(&mut self.0)
                    .cloned();
                let end = Some(self.pick(&["90", "91"]).parse::<u16>().unwrap())
                    .filter(|_| port == Some(80.into()));
                rule["ports"] = self.maybe(0.85, |dice| json!([{ "port": port, "endPort": end, "protocol": dice.pick(&["TCP", "UDP"]) }]));
            }
            3 | 4 => {
                let parts = [
                    "/ipBlock/except",
                    "/namespaceSelector/matchExpressions/0",
                    "/namespaceSelector/matchExpressions/1",
                    "/namespaceSelector/matchLabels/tenancy.tf~1environment",
                ];
                if let Some(part) = peer.pointer_mut(self.pick(&parts)) {
                    *part = if part.is_object() {
                        json!({ "key": "tier", "operator": "Exists" })
                    } else {
                        Value::Null
                    };
                }
            }
            _ => {}
        }
        rule[peers] = json!([peer]);
        json!({ "spec": { "podSelector": pods, rules: [rule] } })
    }

    fn container(&mut self, name: &str) -> Value {
        let mut amounts = [0; 2].map(|_| self.0.random_range(0..CPU.len()));
        amounts.sort_unstable();
        let [request, limit] = amounts.map(|index| self.chance(0.6, json!({ "cpu": CPU[index] })));
        let add = self
            .maybe(0.15, |dice| json!([dice.pick(&["NET_BIND_SERVICE", "CHOWN", "NET_ADMIN"])]));
        let is_privileged = self.0.random_bool(0.04);
        json!({
            "name": name,
            "image": "app",
            "resources": { "requests": request, "limits": limit },
            "securityContext": {
                "privileged": is_privileged,
                "allowPrivilegeEscalation": self.chance(0.92, is_privileged.into()),
                "capabilities": { "drop": self.chance(0.92, json!(["ALL"])), "add": add },
                "runAsNonRoot": self.maybe(0.15, |dice| dice.0.random_bool(0.6).into()),
                "runAsUser": self.maybe(0.15, |dice| dice.0.random_range(0..2).into()),
                "seccompProfile": self.maybe(0.1, |dice| json!({ "type": dice.pick(&["Unconfined", "RuntimeDefault"]) })),
                "appArmorProfile": self.chance(0.04, json!({ "type": "Unconfined" })),
            },
        })
    }

    fn pod(&mut self) -> Value {
        let mut main = self.container("main");
        main["ports"] = self.maybe(
            0.3,
            |dice| json!([{ "containerPort": 80, "hostPort": dice.chance(0.2, 80.into()) }]),
        );
        main["livenessProbe"] =
            self.chance(0.08, json!({ "tcpSocket": { "port": 80, "host": "a.org" } }));
        let first = ["sidecar", "init"].map(|name| {
            self.maybe(0.2, |dice| {
                let mut container = dice.container(name);
                container["restartPolicy"] = json!((name == "sidecar").then_some("Always"));
                container
            })
        });
        let volumes = [
            json!({ "name": "v", "hostPath": { "path": "/" } }),
            json!({ "name": "v", "nfs": { "server": "a", "path": "/" } }),
            json!({ "name": "v" }),
        ];
        let sysctls = [
            "kernel.msgmax",
            "net.ipv4.tcp_rmem",
            "net.ipv4.tcp_keepalive_time",
            "net.ipv4.tcp_syncookies",
        ];
        let sysctl = self.0.random_bool(0.15).then(|| self.pick(&sysctls));
        let is_on_host = self.0.random_bool(0.04);
        json!({ "spec": {
            "containers": [main],
            "initContainers": first.into_iter().filter(|it| !it.is_null()).collect::<Value>(),
            "activeDeadlineSeconds": self.chance(0.4, 600.into()),
            "hostNetwork": is_on_host,
            "hostPID": self.0.random_bool(0.03),
            "volumes": self.maybe(0.2, |dice| json!([volumes[dice.0.random_range(0..3)]])),
            "securityContext": {
                "runAsNonRoot": self.chance(0.9, true.into()),
                "seccompProfile": self.chance(0.9, json!({ "type": "RuntimeDefault" })),
                "sysctls": sysctl.filter(|_| !is_on_host).map(|name| json!([{ "name": name, "value": "1" }])),
                "seLinuxOptions": self.maybe(0.12, |dice| json!({ "type": dice.pick(&["container_t", "container_engine_t", "spc_t"]) })),
            },
        } })
    }

    fn peer(&mut self, tenant: &str) -> Value {
        let labelled = |labels| json!({ "namespaceSelector": { "matchLabels": labels } });
        let condition = |key, operator, values: &[&str]| json!({ "namespaceSelector": { "matchExpressions": [{ "key": key, "operator": operator, "values": values }] } });
        let name = self
            .pick(&["TENANT-a", "TENANT-b", "edge", "kube-system", "other"])
            .replace("TENANT", tenant);
        match self.0.random_range(0..8) {
            0 => json!({ "podSelector": {} }),
            7 => {
                let mut peer = labelled(
                    json!({ self.pick(&["tenancy.tf/was-friend", "tenancy.tf/was-other"]): "true" }),
                );
                let in_a_tenant = json!([{ "key": "tenancy.tf/tenant", "operator": "Exists" }]);
                peer["namespaceSelector"]["matchExpressions"] = self.chance(0.7, in_a_tenant);
                peer
            }
            1 => json!({ "ipBlock": { "cidr": self.pick(&["10.0.0.0/8", "0.0.0.0/0"]) } }),
            2 => labelled(
                json!({ "tenancy.tf/tenant": tenant, "tenancy.tf/environment": self.maybe_one(&["e", "f"]) }),
            ),
            3 => condition("tenancy.tf/tenant", "In", &[tenant, self.pick(&["friend", "other"])]),
            4 => condition("tenancy.tf/tenant", "DoesNotExist", &[]),
            _ => labelled(json!({ "kubernetes.io/metadata.name": name })),
        }
    }

    fn subject(&mut self, tenant: &str) -> Value {
        let home = self.pick(&["TENANT-a", "TENANT-b", "ci"]).replace("TENANT", tenant);
        match self.0.random_range(0..5) {
            0 => {
                json!({ "kind": "ServiceAccount", "name": "deploy", "namespace": self.chance(0.8, home.into()) })
            }
            1 => json!({ "kind": "User", "name": format!("system:serviceaccount:{home}:x") }),
            2 => json!({ "kind": "Group", "name": format!("system:serviceaccounts:{home}") }),
            _ => {
                json!({ "kind": self.pick(&["User", "Group"]), "name": self.pick(&["member", "ops"]) })
            }
        }
    }

    /// The kind and the body of an object for a namespace of `tenant` that has these `policies`.
    fn any(&mut self, tenant: &str, policies: &[&Object]) -> (&'static str, Value) {
        match self.0.random_range(0..26) {
            20.. => ("NetworkPolicy", self.copy_of(policies)),
            0 => (
                "PersistentVolumeClaim",
                json!({ "spec": {
                "accessModes": ["ReadWriteOnce"],
                "resources": { "requests": { "storage": self.pick(&["1Gi", "3Gi", "4Gi", "5Gi"]) } },
            } }),
            ),
            1 if self.0.random_bool(0.3) => ("Role", json!({})),
            1 => (
                "Service",
                json!({ "spec": {
                "type": self.pick(&["ClusterIP", "NodePort", "LoadBalancer"]),
                "ports": [{ "name": "a", "port": 80 }, { "name": "b", "port": 81 }],
            } }),
            ),
            2 | 3 => (
                "RoleBinding",
                json!({ "roleRef": { "kind": "ClusterRole", "name": "view" }, "subjects": [self.subject(tenant)] }),
            ),
            4..=7 => {
                let [rules, peers] =
                    [["ingress", "from"], ["egress", "to"]][usize::from(self.0.random_bool(0.3))];
                let rule = json!({ peers: self.maybe(0.9, |dice| json!([dice.peer(tenant)])) });
                ("NetworkPolicy", json!({ "spec": { "podSelector": {}, rules: [rule] } }))
            }
            _ => ("Pod", self.pod()),
        }
    }
}

/// What the API server's `reply` has in common with the `verdict`, or `None` if they disagree.
fn agreement(reply: &Reply, verdict: &Verdict) -> Option<Vec<&'static str>> {
    let denials = verdict.violations.iter().filter(|it| it.enforcement == Enforcement::Deny);
    let message = reply.message();
    if reply.is_ok() {
        return verdict.denial().is_none().then(|| vec!["admitted"]);
    }
    if let Some((_, found)) = message.split_once("violates PodSecurity") {
        // The details in brackets repeat some of the reasons.
        let reasons_in = |text: &str| {
            let named: Vec<_> =
                text.split("), ").map(|it| it.split(" (").next().unwrap()).collect();
            REASONS
                .into_iter()
                .filter(|reason| named.iter().any(|it| it.contains(reason)))
                .collect::<Vec<_>>()
        };
        let predicted: Vec<_> = denials
            .filter(|it| it.rule == admission::POD_SECURITY)
            .map(|it| &*it.message)
            .collect();
        return Some(reasons_in(found))
            .filter(|it| !it.is_empty() && *it == reasons_in(&predicted.join("), ")));
    }
    let phrase = PHRASES.into_iter().find(|phrase| message.contains(phrase))?;
    let mut alike = denials.filter(|it| it.message.contains(phrase));
    alike
        .any(|it| it.rule != admission::PROTECTION || message.ends_with(&it.message))
        .then(|| vec![phrase])
}

fn try_namespace(kube: &Kube, tenant: &str, seed: u64) -> Vec<&'static str> {
    let mut dice = Dice::seeded(seed);
    let objects = dice.namespace(tenant);
    let name = &objects[0].id.name;
    for object in &objects {
        kube.create(&object.id.to_string(), object.body().clone());
    }
    let mut binding = admin_binding("User", "member");
    binding["roleRef"]["name"] = "cluster-admin".into();
    kube.create(&format!("RoleBinding/{name}/member"), binding);

    let minor_version = minor_of(&Program::ApiServer.version());
    let defaults = ClusterDefaults { minor_version, ..ClusterDefaults::default() };
    let member = kube.as_user("member", &[]);
    let own_policies: Vec<_> =
        objects.iter().filter(|it| it.id.kind == Kind::NETWORK_POLICY).collect();
    let mut running = Vec::new();
    let mut outcomes = Vec::new();
    for number in 0..OBJECTS_PER_NAMESPACE {
        let (kind, body) = dice.any(tenant, &own_policies);
        let id = format!("{kind}/{name}/o{number}");
        let object = Kube::object(&id, without_nulls(&body));
        let state = NamespaceState::new(objects[0].clone(), &objects).with_pods(&running);
        let place = Place { tenant, environment: None, namespace: Some(name) };
        let policies = &Policies::default();
        let admission = Admission {
            rules: None,
            policies,
            defaults: &defaults,
            place,
            namespace: Some(&state),
        };
        let (verdict, _) = admission.judge(&object).unwrap();
        assert_eq!(verdict.not_judged, []);
        // Admission may not know the newest binding, LimitRange or pod yet.
        let mut reply = member.dry_run(&id, &object);
        let what = format!(
            "they agreed on seed {seed}\n{object}\nserver: {}\n{verdict:#?}",
            reply.message()
        );
        eventually(&what, || {
            agreement(&reply, &verdict).is_some() || {
                reply = member.dry_run(&id, &object);
                false
            }
        });
        outcomes.extend(agreement(&reply, &verdict).unwrap());
        if kind == "Pod" && reply.is_ok() && dice.0.random_bool(0.3) {
            running.push(Object::new(Kind::POD.within(name, "any"), kube.create(&id, object)));
        }
    }
    outcomes
}

pub fn agrees_on_the_rest_of_admission(kube: &Kube, seed: u64, objects: u64) {
    let namespaces = 0..objects.div_ceil(OBJECTS_PER_NAMESPACE);
    let outcomes: Vec<_> = namespaces
        .flat_map(|it| try_namespace(kube, &format!("r{it}"), (seed << 32) + it))
        .collect();
    let admitted = outcomes.iter().filter(|it| **it == "admitted").count() as u64;
    println!("the rest of admission: {admitted} of {objects} admitted");
    assert!(admitted * 5 > objects, "only {admitted} were admitted");
    // Of the last two reasons, one is for Windows and the other came with 1.34.
    let expected: BTreeSet<_> = REASONS[..14].iter().chain(&PHRASES).collect();
    assert_eq!(
        &expected - &outcomes.iter().collect(),
        BTreeSet::new(),
        "no object was refused for these"
    );
}
