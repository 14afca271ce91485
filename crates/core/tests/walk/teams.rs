//! What people put into the cluster between applies, and the objects that try its protections.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::{Value, json};
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object, ObjectId};

use super::arguments::API_SERVER;
use super::configuration::{Configuration, LEGACY, name_of};
use super::{NextPod, World};

/// The label by which a pod names its workload.
const WORKLOAD: &str = "workload";
/// The namespaces of no tenant that run something.
const PLATFORM: [&str; 2] = ["ingress", "monitoring"];
const WORKLOADS_IN_EACH: usize = 2;

/// The workloads as their teams wrote them.
#[derive(Default)]
pub struct Teams {
    pub workloads: BTreeMap<ObjectId, Object>,
    made: u32,
}

impl Teams {
    /// Makes what the cluster has before any tenant.
    pub fn prepare(world: &mut dyn World) {
        let special = |kind: Kind, body| Object::from_json(kind.named("special"), body);
        world.create(&special(Kind::PRIORITY_CLASS, json!({ "value": 1000 })));
        let overhead = json!({ "podFixed": { "cpu": "250m" } });
        world
            .create(&special(Kind::RUNTIME_CLASS, json!({ "handler": "a", "overhead": overhead })));
        for name in PLATFORM.into_iter().chain(LEGACY).chain(["default"]) {
            world.create(&Object::from_json(Kind::NAMESPACE.named(name), json!({})));
        }
        let from =
            |labels| json!([{ "from": [{ "namespaceSelector": { "matchLabels": labels } }] }]);
        let limits = json!([{ "type": "Container", "default": { "cpu": "2" } }]);
        for (kind, namespace, spec) in [
            (
                Kind::NETWORK_POLICY,
                "monitoring",
                json!({ "ingress": from(json!({ "tier": "gold" })) }),
            ),
            (Kind::NETWORK_POLICY, "ledger", json!({})),
            (
                Kind::NETWORK_POLICY,
                "search",
                json!({ "ingress": from(json!({ keys::TENANT: "ash" })) }),
            ),
            (Kind::RESOURCE_QUOTA, "ledger", json!({ "hard": { "pods": "5" } })),
            (Kind::LIMIT_RANGE, "mail", json!({ "limits": limits })),
        ] {
            world
                .create(&Object::from_json(kind.within(namespace, "old"), json!({ "spec": spec })));
        }
        let argocd = ["impersonation.enabled", "requireOverridePrivilegeForRevisionSync"];
        let data: Value =
            argocd.iter().map(|it| (format!("application.sync.{it}"), "true")).collect();
        world.create(&Object::from_json(Kind::NAMESPACE.named("argocd"), json!({})));
        world.create(&Object::from_json(
            Kind::CONFIG_MAP.within("argocd", "argocd-cm"),
            json!({ "data": data }),
        ));
        world.create(&api_server(API_SERVER.trim_end_matches("/32"), 443));
        world.create(&binding("ledger", "old", "admin", "bob"));
        world.create(&binding("search", "old", "edit", "eve"));
    }

    /// Replaces the workloads that have lost their pod and some that are stranded, and gives each namespace
    /// its number of them.
    pub fn tend(&mut self, world: &mut dyn World, stranded: &[ObjectId], random: &mut StdRng) {
        let mut namespaces = world.list(&Kind::NAMESPACE);
        namespaces.retain(|it| !it.is_terminating());
        self.workloads.retain(|id, _| world.exists(id));
        let (pods, quotas) = (world.list(&Kind::POD), world.list(&Kind::RESOURCE_QUOTA));
        for namespace in &namespaces {
            let name = namespace.id.name.as_str();
            let is_used = namespace.label(keys::KIND).is_some()
                || PLATFORM.contains(&name)
                || LEGACY.contains(&name);
            if !is_used
                || quotas.iter().any(|it| it.id == tenancy_core::hibernation::quota_id(name))
            {
                continue;
            }
            let is_here = |id: &ObjectId| id.namespace.as_deref() == Some(name);
            self.workloads.retain(|id, workload| {
                let is_broken = (runs_a_pod(workload) && pod_of(workload, &pods).is_none())
                    || (stranded.contains(id) && random.random_bool(0.4));
                let stays = !is_here(id) || !is_broken;
                if !stays {
                    world.delete(id);
                }
                stays
            });
            let present = self.workloads.keys().filter(|id| is_here(id)).count();
            for _ in present..WORKLOADS_IN_EACH {
                self.deploy(world, name, random);
            }
        }
    }

    fn deploy(&mut self, world: &mut dyn World, namespace: &str, random: &mut StdRng) {
        self.made += 1;
        let workload = workload(namespace, &format!("w{}", self.made), random);
        if world.next_pod(&workload, None) == NextPod::Admitted && world.create(&workload) {
            self.workloads.insert(workload.id.clone(), workload);
        }
    }

    /// Has a team do something else at times, and says what.
    pub fn meddle(
        &mut self,
        world: &mut dyn World,
        configuration: &Configuration,
        random: &mut StdRng,
    ) -> Option<String> {
        let mut namespaces = world.list(&Kind::NAMESPACE);
        namespaces
            .retain(|it| it.label(keys::KIND).is_some() && it.label(keys::RELEASED).is_none());
        let namespace = namespaces.choose(random)?;
        let name = namespace.id.name.as_str();
        self.made += 1;
        let object = match random.random_range(0..12) {
            0 => {
                let members = namespace.annotation(keys::MEMBERS)?.lines();
                let user = members.filter_map(|it| it.strip_prefix("User ")).choose(random)?;
                binding(name, "own", "view", user)
            }
            8 | 9 => {
                let policies = world.list(&Kind::NETWORK_POLICY).into_iter();
                let granted =
                    policies.filter(|it| it.label(keys::CONNECTION).is_some()).choose(random)?;
                let id = ObjectId { name: format!("copy-{}", self.made), ..granted.id.clone() };
                Object::from_json(id, json!({ "spec": granted["spec"] }))
            }
            1 => {
                let app = |name| json!({ "matchLabels": { "app": name } });
                let rule =
                    json!({ "from": [{ "podSelector": app("web") }], "ports": [{ "port": 8080 }] });
                let spec = json!({ "podSelector": app("db"), "ingress": [rule] });
                Object::from_json(Kind::NETWORK_POLICY.within(name, "own"), json!({ "spec": spec }))
            }
            2 | 3 => {
                let tenants = configuration.of_type("tenancy_tenant").map(|(_, it)| it);
                let serving = tenants.filter(|it| !it["namespaces"]["self_service"].is_null());
                let tenant = name_of(serving.choose(random)?);
                let id = Kind::NAMESPACE.named(&format!("{tenant}-pr"));
                let preview = Object::from_json(id, json!({})).with_label(keys::PREVIEW, "true");
                preview.with_label(keys::TENANT, &tenant)
            }
            4..8 => {
                let is_kept_by_a_freeze = |it: &&Object| {
                    it.label(keys::CORDONED).is_some() && it.annotation(keys::EXPIRES).is_some()
                };
                let id = &namespaces.iter().find(is_kept_by_a_freeze)?.id;
                world.annotate(id, keys::EXPIRES, "2020-01-01T00:00:00Z");
                return Some(format!("the deadline of {id} passes"));
            }
            _ => return None,
        };
        (!world.exists(&object.id) && world.create(&object))
            .then(|| format!("{} is made", object.id))
    }
}

fn binding(namespace: &str, name: &str, role: &str, user: &str) -> Object {
    let named =
        |kind, name| json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name });
    let body = json!({ "roleRef": named("ClusterRole", role), "subjects": [named("User", user)] });
    Object::from_json(Kind::ROLE_BINDING.within(namespace, name), body)
}

/// A pod that as few rules as possible refuse.
fn modest_pod() -> Value {
    json!({
        "metadata": { "labels": { "team": "a" } },
        "spec": {
            "nodeSelector": { "pool": "general" },
            "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
            "containers": [{
                "name": "app",
                "image": "ghcr.io/acme/app:1",
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            }],
        },
    })
}

/// The ways in which a pod can be less modest, each as a JSON pointer with its value.
fn liberties() -> Vec<(&'static str, Value)> {
    vec![
        ("/spec/containers/0/image", json!("quay.io/acme/app:1")),
        ("/spec/containers/0/image", json!("docker.io/acme/app:latest")),
        ("/spec/containers/0/securityContext", json!({})),
        ("/spec/containers/0/securityContext", json!({ "privileged": true })),
        ("/spec/containers/0/ports", json!([{ "containerPort": 80, "hostPort": 80 }])),
        ("/spec/priorityClassName", json!("special")),
        ("/spec/runtimeClassName", json!("special")),
        ("/spec/serviceAccountName", json!("special")),
        ("/spec/nodeSelector", json!({ "pool": "gpu" })),
        ("/spec/nodeSelector", json!({})),
        ("/metadata/labels", json!({})),
    ]
}

fn with(mut pod: Value, (pointer, value): (&str, Value)) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    pod.pointer_mut(parent).unwrap()[key] = value;
    pod
}

fn workload(namespace: &str, name: &str, random: &mut StdRng) -> Object {
    let mut choices = liberties();
    choices.extend([
        ("/spec/tolerations", json!([{ "key": "gpu", "operator": "Exists" }])),
        ("/spec/containers/0/resources", json!({ "requests": { "cpu": "100m" } })),
        ("/spec/containers/0/resources", json!({ "requests": { "cpu": "0.6" } })),
        ("/spec/containers/0/resources", json!({ "limits": { "cpu": "0.5" } })),
    ]);
    let count = random.random_range(0..5);
    let mut pod = choices.sample(random, count).cloned().fold(modest_pod(), with);
    pod["metadata"]["labels"][WORKLOAD] = name.into();
    pod["metadata"]["labels"]["app"] = json!(["web", "db"].choose(random));
    let kinds = [
        Kind::DEPLOYMENT,
        Kind::DEPLOYMENT,
        Kind::REPLICA_SET,
        Kind::STATEFUL_SET,
        Kind::DAEMON_SET,
        Kind::JOB,
        Kind::CRON_JOB,
        Kind::POD,
    ];
    let kind = kinds.choose(random).unwrap();
    if kind.name.ends_with("Job") {
        pod["spec"]["restartPolicy"] = "Never".into();
    }
    let selector = json!({ "matchLabels": { WORKLOAD: name } });
    let body = match &*kind.name {
        "Pod" => pod,
        "Job" => json!({ "spec": { "template": pod } }),
        "CronJob" => {
            json!({ "spec": { "schedule": "0 0 29 2 *", "jobTemplate": { "spec": { "template": pod } } } })
        }
        _ => json!({ "spec": { "selector": selector, "template": pod } }),
    };
    Object::from_json(kind.within(namespace, name), body)
}

/// The EndpointSlice of an API server at this `address` and `port`.
pub fn api_server(address: &str, port: u16) -> Object {
    let slice = json!({
        "addressType": "IPv4",
        "endpoints": [{ "addresses": [address] }],
        "ports": [{ "name": "https", "port": port }],
    });
    Object::from_json(Kind::ENDPOINT_SLICE.within("default", "kubernetes"), slice)
}

/// The metadata and the spec of the pods of `workload`.
pub fn template_of(workload: &Object) -> &Value {
    let body = workload.body();
    let templates = ["/spec/jobTemplate/spec/template", "/spec/template"];
    templates.into_iter().find_map(|it| body.pointer(it)).unwrap_or(body)
}

/// Whether `object` has a pod while it is awake. The cluster has no node for a DaemonSet.
pub fn runs_a_pod(object: &Object) -> bool {
    [Kind::DEPLOYMENT, Kind::REPLICA_SET, Kind::STATEFUL_SET, Kind::JOB, Kind::POD]
        .contains(&object.id.kind)
}

pub fn pod_of<'a>(workload: &Object, pods: &'a [Object]) -> Option<&'a Object> {
    pods.iter().find(|it| it.label(WORKLOAD) == Some(&workload.id.name))
}

/// Objects for `namespace` that each break one rule, by what they try.
pub fn probes(namespace: &str) -> Vec<(String, Object)> {
    let object = |kind: Kind, body| Object::from_json(kind.within(namespace, "probe"), body);
    // With a default from one LimitRange, another could refuse the pod, which would pass for a protection.
    let within_limits = ("/spec/containers/0/resources", json!({ "limits": { "cpu": "100m" } }));
    let modest = with(modest_pod(), within_limits);
    let pod = |(pointer, value): (&str, Value)| {
        (format!("{pointer}: {value}"), object(Kind::POD, with(modest.clone(), (pointer, value))))
    };
    let tolerations = ("/spec/tolerations", json!([{ "key": "other", "operator": "Exists" }]));
    let mut probes: Vec<_> = liberties().into_iter().chain([tolerations]).map(pod).collect();
    let storage = json!({ "requests": { "storage": "1Gi" } });
    let claim = json!({ "storageClassName": "other", "accessModes": ["ReadWriteOnce"], "resources": storage });
    for (kind, spec) in [
        (Kind::SERVICE, json!({ "type": "NodePort", "ports": [{ "port": 80 }] })),
        (
            Kind::INGRESS,
            json!({ "ingressClassName": "other", "rules": [{ "host": "c.example.net" }] }),
        ),
        (Kind::CLAIM, claim),
    ] {
        probes.push((kind.name.to_string(), object(kind, json!({ "spec": spec }))));
    }
    probes.push(("any write".into(), object(Kind::CONFIG_MAP, json!({}))));
    probes
}
