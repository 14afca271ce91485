//! A generated cluster whose namespaces have uneven bindings, quotas, policies and workloads, and
//! what can be observed of it without the provider's own code.

use std::collections::{BTreeMap, BTreeSet};

use acceptance::Kube;
use rand::RngExt;
use serde_json::{Value, json};
use tenancy_core::object::without_nulls;

use crate::guardrails::dice::Dice;
use crate::guardrails::workload;
use crate::network::items;
use crate::walk::traffic::selects;

const PEOPLE: [&str; 4] = ["ana", "bo", "cy", "di"];

pub struct Generated<'a> {
    kube: &'a Kube,
    pub namespaces: Vec<String>,
    /// The spec of the pods of each workload.
    workloads: BTreeMap<String, Value>,
}

impl<'a> Generated<'a> {
    /// `count` namespaces, in teams of five.
    pub fn new(kube: &'a Kube, count: u64, dice: &mut Dice) -> Self {
        let mut cluster = Self { kube, namespaces: Vec::new(), workloads: BTreeMap::new() };
        for number in 0..count {
            let team = format!("team{}", number / 5);
            let name = if number % 5 == 4 {
                format!("legacy{number}")
            } else {
                format!("{team}-n{number}")
            };
            let environment = [Some("dev"), Some("prod"), Some("prod"), None]
                [usize::try_from(number % 4).unwrap()];
            let unit = format!("unit{}", number / 5 % 3);
            let labels = without_nulls(&json!({ "team": team, "env": environment, "unit": unit }));
            kube.create(&format!("Namespace/{name}"), json!({ "metadata": { "labels": labels } }));
            cluster.add_objects(&name, &team, dice);
            cluster.namespaces.push(name);
        }
        for name in cluster.namespaces.clone() {
            cluster.add_workloads(&name, dice);
        }
        cluster
    }

    fn add_objects(&self, namespace: &str, team: &str, dice: &mut Dice) {
        let create = |kind, name, body: Value| {
            self.kube.create(&format!("{kind}/{namespace}/{name}"), without_nulls(&body))
        };
        let bind = |name, role, user| {
            let subjects = json!([{ "kind": "User", "name": user }]);
            create(
                "RoleBinding",
                name,
                json!({ "roleRef": { "kind": "ClusterRole", "name": role }, "subjects": subjects }),
            )
        };
        bind("leads", "admin", PEOPLE[0]);
        if dice.0.random_bool(0.6) {
            bind(
                "others",
                dice.pick(&["edit", "edit", "view", "system:heapster"]),
                dice.pick(&PEOPLE[1..]),
            );
        }
        if dice.0.random_bool(0.7) {
            let hard = json!({ "pods": dice.pick(&["10", "20"]), "requests.cpu": "8" });
            create("ResourceQuota", "budget", json!({ "spec": { "hard": hard } }));
            let limits = json!([{ "type": "Container", "default": { "cpu": "2" }, "defaultRequest": { "cpu": "100m" } }]);
            create("LimitRange", "defaults", json!({ "spec": { "limits": limits } }));
        }
        if dice.0.random_bool(0.15) {
            create(
                "ResourceQuota",
                "jobs",
                json!({ "spec": { "hard": { "pods": "5" }, "scopes": ["Terminating"] } }),
            );
        }
        let own_team = json!({ "namespaceSelector": { "matchLabels": { "team": team } } });
        let policies = [
            json!({ "podSelector": {} }),
            json!({ "podSelector": {}, "ingress": [{ "from": [{ "podSelector": {} }] }] }),
            json!({ "podSelector": {}, "ingress": [{ "from": [own_team] }] }),
            json!({ "podSelector": {}, "ingress": [{ "from": [own_team], "ports": [{ "port": 80 }] }] }),
            json!({ "podSelector": { "matchLabels": { "app": "x" } }, "ingress": [{ "ports": [{ "port": 80 }] }] }),
            json!({ "podSelector": {}, "policyTypes": ["Egress"], "egress": [{ "to": [own_team] }] }),
        ];
        for name in ["first", "second"] {
            if let Some(spec) = policies.get(dice.0.random_range(0..10)) {
                create("NetworkPolicy", name, json!({ "spec": spec }));
            }
        }
    }

    fn add_workloads(&mut self, namespace: &str, dice: &mut Dice) {
        for name in ["web", "worker"] {
            let container = json!({
                "name": "app",
                "image": dice.pick(&["ghcr.io/app:1", "ghcr.io/app", "quay.io/app:1"]),
                "resources": dice.maybe(0.5, |dice| json!({ "requests": { "cpu": dice.pick(&["200m", "1"]) } })),
            });
            let spec = without_nulls(
                &json!({ "containers": [container], "hostPID": dice.0.random_bool(0.15) }),
            );
            let kind = dice.pick(&["Deployment", "Deployment", "StatefulSet", "CronJob", "Pod"]);
            let mut object = workload(kind, spec.clone());
            if let Some(replicas) = object["spec"].get_mut("replicas") {
                *replicas = 1.into();
            }
            let id = format!("{kind}/{namespace}/{name}");
            self.kube.create(&id, object);
            self.workloads.insert(id, spec);
        }
    }

    pub fn has_all_pods(&self) -> bool {
        self.kube.list("Pod", "").len()
            == self.workloads().filter(|id| !id.starts_with("CronJob")).count()
    }

    pub fn workloads(&self) -> impl Iterator<Item = &String> {
        self.workloads.keys()
    }

    /// The workloads whose next pod the API server refuses, once the old one is gone.
    pub fn stranded(&self) -> BTreeSet<String> {
        let is_refused = |(id, spec): &(&String, &Value)| {
            let namespace = id.split('/').nth(1).unwrap();
            let reply =
                self.kube.dry_run(&format!("Pod/{namespace}/next"), &json!({ "spec": spec }));
            // The quota is asked last, and a workload that runs makes room for its next pod.
            let takes_its_own_place = !id.starts_with("CronJob")
                && reply.message().ends_with("used: pods=1, limited: pods=1");
            !reply.is_ok() && !takes_its_own_place
        };
        self.workloads.iter().filter(is_refused).map(|(id, _)| id.clone()).collect()
    }

    /// What each person may do in each namespace.
    pub fn rights(&self) -> BTreeMap<String, BTreeSet<String>> {
        let of_person = |person| {
            let kube = self.kube.as_user(person, &[]);
            self.namespaces.iter().map(move |name| {
                let mut rules = kube.rules_in(name);
                // Every member may read the policies and the reservations, for `tenancy check`.
                let for_check = [r#""resources":["policies"]"#, "tenancy-reservations"];
                rules.retain(|rule| !for_check.iter().any(|it| rule.contains(it)));
                (format!("{person} in {name}"), rules)
            })
        };
        PEOPLE.into_iter().flat_map(of_person).collect()
    }

    /// Each connection that the policies allow at one of its ends, to any namespace or address.
    pub fn connections(&self) -> BTreeSet<String> {
        let namespaces = self.kube.list("Namespace", "");
        let outside = json!({ "metadata": { "name": "outside" } });
        let policies = self.kube.list("NetworkPolicy", "");
        let mut allowed = BTreeSet::new();
        for name in &self.namespaces {
            for (direction, rules, peers) in
                [("Ingress", "ingress", "from"), ("Egress", "egress", "to")]
            {
                for pod in [json!({}), json!({ "app": "x" })] {
                    let isolates = |policy: &&Value| {
                        policy["metadata"]["namespace"] == **name
                            && items(&policy["spec"]["policyTypes"]).any(|it| it == direction)
                            && selects(&policy["spec"]["podSelector"], &pod)
                    };
                    let own: Vec<_> = policies.iter().filter(isolates).collect();
                    let ends = namespaces
                        .iter()
                        .filter(|it| it["metadata"]["name"] != "tenancy-system")
                        .chain([&outside]);
                    for (peer, port) in
                        ends.flat_map(|it| [(&it["metadata"], 80), (&it["metadata"], 81)])
                    {
                        let is_peer = |entry: &Value| match &entry["namespaceSelector"] {
                            Value::Null => peer["name"] == **name,
                            selector => {
                                peer["labels"].is_object() && selects(selector, &peer["labels"])
                            }
                        };
                        let allows = |rule: &Value| {
                            (rule["ports"].is_null() || rule["ports"][0]["port"] == port)
                                && (rule[peers].is_null() || items(&rule[peers]).any(is_peer))
                        };
                        if own.is_empty()
                            || own.iter().flat_map(|it| items(&it["spec"][rules])).any(allows)
                        {
                            allowed.insert(format!("{name} {pod} {peers} {} {port}", peer["name"]));
                        }
                    }
                }
            }
        }
        allowed
    }
}
