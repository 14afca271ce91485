//! Random tenants with connections, for the tests that hold `tenancy reach` to another judge.

use rand::prelude::*;
use serde_json::{Value, json};
use tenancy_core::object::{Kind, Object, without_nulls};

pub const TENANTS: [&str; 3] = ["ash", "birch", "cedar"];
/// The namespaces of all tenants, and then the platform's.
pub const NAMESPACES: [&str; 8] = [
    "ash-dev",
    "ash-prod",
    "ash-ann-sandbox",
    "birch-dev",
    "birch-prod",
    "cedar-dev",
    "cedar-prod",
    "ingress",
];
/// The label `app` of the pods in each namespace, which is also their name.
pub const APPS: [&str; 2] = ["web", "db"];
/// The range for pods of the one node.
pub const POD_CIDR: &str = "10.244.0.0/24";
const BLOCKS: [&str; 4] = ["0.0.0.0/0", "10.0.0.0/8", "203.0.113.0/24", "203.0.113.7/32"];
const PORTS: [&str; 6] = ["8080", "9090", "8000-8999", "443", "53/UDP", "9/SCTP"];

/// The arguments of the integration config and of each tenant, and the NetworkPolicies of others.
#[derive(Clone, Debug)]
pub struct Topology {
    pub config: Value,
    pub tenants: Vec<Value>,
    pub policies: Vec<Object>,
}

impl Topology {
    pub fn generate(seed: u64) -> Self {
        let dice = &mut Dice(StdRng::seed_from_u64(seed));
        Self {
            config: without_nulls(&json!({ "network": dice.network(0.15) })),
            tenants: TENANTS.map(|name| without_nulls(&dice.tenant(name))).into(),
            policies: (0..dice.0.random_range(0..4)).map(|number| dice.policy(number)).collect(),
        }
    }
}

struct Dice(StdRng);

impl Dice {
    fn pick<'a>(&mut self, from: &[&'a str]) -> &'a str {
        from.choose(&mut self.0).unwrap()
    }

    fn some(&mut self, from: &[&str]) -> Value {
        (0..self.0.random_range(1..=2)).map(|_| self.pick(from)).collect()
    }

    fn maybe(&mut self, chance: f64, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.0.random_bool(chance) { make(self) } else { Value::Null }
    }

    /// A `network` block, in which most arguments have this `chance`.
    fn network(&mut self, chance: f64) -> Value {
        let allow_from =
            self.maybe(chance, |it| it.pick(&["environment", "namespace", "nothing"]).into());
        json!({
            "isolation": self.maybe(if allow_from.is_null() { chance / 3.0 } else { 0.0 }, |_| false.into()),
            "allow_from": allow_from,
            "platform_namespaces": self.maybe(chance, |_| json!([])),
            "allow_tenants": self.maybe(chance / 2.0, |it| it.some(&TENANTS)),
            "allow_cidrs": self.maybe(chance, |it| it.some(&BLOCKS)),
            "restrict_egress": self.maybe(chance * 2.0, |it| it.0.random_bool(0.8).into()),
            "egress_tenants": self.maybe(chance, |it| it.some(&TENANTS)),
            "egress_cidrs": self.maybe(chance, |it| it.some(&BLOCKS)),
            "api_server": self.maybe(chance, |_| true.into()),
            "platform_egress": self.maybe(chance, |_| false.into()),
        })
    }

    fn connections(&mut self, way: &str) -> Value {
        let block = |number| {
            let mut block = json!({
                "name": format!("c{number}"),
                "namespaces": self.maybe(0.5, |it| it.some(&["dev", "prod"])),
                "pods": self.maybe(0.4, |it| json!({ "app": it.pick(&APPS) })),
                "ports": self.maybe(0.8, |it| it.some(&PORTS)),
            });
            let argument = |sort| format!("{way}_{sort}");
            match self.0.random_range(0..6) {
                0 => {
                    let cidr = self.pick(&BLOCKS[..3]);
                    let hole = if cidr == BLOCKS[1] { "10.40.0.0/16" } else { "203.0.113.128/25" };
                    block[argument("cidr")] = cidr.into();
                    block["except"] = self.maybe(0.5, |_| json!([hole]));
                }
                1 | 2 => block[argument("namespaces")] = self.some(&NAMESPACES),
                _ => {
                    block[argument("tenant")] = self.pick(&TENANTS).into();
                    block[argument("environment")] = self.maybe(0.4, |_| "prod".into());
                    block[argument("namespaces")] = self.maybe(0.2, |it| it.some(&["dev", "prod"]));
                }
            }
            block
        };
        [0, 1, 2].map(block).into()
    }

    fn tenant(&mut self, name: &str) -> Value {
        json!({
            "name": name,
            "quota": "any",
            "access_control": { "owners": { "users": ["ann"] } },
            "namespaces": {
                "with_tenant_prefix": ["dev", "prod"],
                "sandboxes": { "enabled": name == "ash" },
                "data": self.maybe(0.2, |it| it.some(&["dev", "prod"])),
            },
            "environment": [{ "name": "prod", "namespaces": ["prod"], "network": self.network(0.1) }],
            "network": self.network(0.3),
            "inbound": self.connections("from"),
            "outbound": self.connections("to"),
        })
    }

    /// A NetworkPolicy that the platform has made by hand.
    fn policy(&mut self, number: u32) -> Object {
        let pods = |it: &mut Self| match it.0.random_range(0..3) {
            0 => json!({}),
            1 => json!({ "matchLabels": { "app": it.pick(&APPS) } }),
            _ => {
                json!({ "matchExpressions": [{ "key": "app", "operator": "NotIn", "values": [it.pick(&APPS)] }] })
            }
        };
        let namespaces = self
            .maybe(0.7, |it| json!({ "matchLabels": { "tenancy.tf/tenant": it.pick(&TENANTS) } }));
        let peer = json!({ "namespaceSelector": namespaces, "podSelector": pods(self) });
        let (kind, rules, peers) = *[("Ingress", "ingress", "from"), ("Egress", "egress", "to")]
            .choose(&mut self.0)
            .unwrap();
        let rule = json!({
            peers: self.maybe(0.9, |_| json!([peer])),
            "ports": self.maybe(0.6, |_| json!([{ "protocol": "TCP", "port": 8080, "endPort": 8090 }])),
        });
        let spec = json!({ "podSelector": pods(self), "policyTypes": [kind], rules: [rule] });
        let id = Kind::NETWORK_POLICY.within(self.pick(&NAMESPACES), &format!("other-{number}"));
        Object::from_json(id, without_nulls(&json!({ "spec": spec })))
    }
}
