//! What NetworkPolicies allow, read without the provider's code.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenancy_core::object::{elements, entries};

use super::answers::{Answers, Namespace};
use super::arguments::{API_SERVER, BLOCKS, HOLE};

/// How a finding names the addresses that are in no block.
pub const OUTSIDE: &str = "addresses outside the cluster";
const PORTS: [(&str, u16); 4] = [("TCP", 80), ("TCP", 443), ("TCP", 8080), ("UDP", 53)];

/// A connection that has become possible or impossible on some port. Each end is a namespace, an address
/// block or [`OUTSIDE`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub from: String,
    pub to: String,
    pub is_opened: bool,
    /// Whether each end is an address, or a pod that some workload has.
    pub is_in_use: bool,
}

#[derive(Clone, Copy)]
enum End<'a> {
    /// A namespace's name, and the labels of a pod in it.
    Pod(&'a str, &'a Value),
    Address(&'a str),
}

pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |requirement: &Value| {
        let label = &labels[requirement["key"].as_str().unwrap()];
        let is_listed = elements(&requirement["values"]).contains(label);
        match requirement["operator"].as_str().unwrap() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => !label.is_null(),
            "DoesNotExist" => label.is_null(),
            other => panic!("the test does not know the operator {other}"),
        }
    };
    // Terraform's arguments are in snake case.
    let field = |names: [&str; 2]| names.map(|name| &selector[name]);
    let mut equal = field(["matchLabels", "match_labels"]).into_iter().flat_map(entries);
    let mut expressions =
        field(["matchExpressions", "match_expressions"]).into_iter().flat_map(elements);
    equal.all(|(key, value)| labels[key] == *value) && expressions.all(holds)
}

/// The rules of a policy's `spec` for `direction`, which is `ingress` or `egress`, if it limits that.
pub fn rules<'a>(spec: &'a Value, direction: &str) -> Option<&'a [Value]> {
    let limits = match spec["policyTypes"].as_array() {
        Some(types) => types.iter().any(|it| it.as_str().unwrap().eq_ignore_ascii_case(direction)),
        None => direction == "ingress" || !spec["egress"].is_null(),
    };
    limits.then(|| elements(&spec[direction]))
}

/// Whether the policies at the `own` end let a connection with `other` through.
fn passes(all: &Answers, direction: &str, own: End<'_>, other: End<'_>, port: (&str, u16)) -> bool {
    let End::Pod(name, pod) = own else { return true };
    let is_peer = |peer: &Value| match (other, &peer["ipBlock"]["cidr"]) {
        (End::Address(HOLE), cidr) => cidr == BLOCKS[0] && peer["ipBlock"]["except"].is_null(),
        (End::Address(block), cidr) => cidr == block,
        (End::Pod(namespace, pod), Value::Null) => {
            let is_there = match &peer["namespaceSelector"] {
                Value::Null => namespace == name,
                selector => selects(selector, all.0[namespace].labels()),
            };
            is_there && selects(&peer["podSelector"], pod)
        }
        (End::Pod(..), _) => false,
    };
    let is_port =
        |it: &Value| it["protocol"].as_str().unwrap_or("TCP") == port.0 && it["port"] == port.1;
    let allows = |rule: &Value| {
        let peers = elements(&rule[if direction == "ingress" { "from" } else { "to" }]);
        let ports = elements(&rule["ports"]);
        (ports.is_empty() || ports.iter().any(is_port))
            && (peers.is_empty() || peers.iter().any(is_peer))
    };
    let policies = all.0[name].policies.iter().filter(|it| selects(&it["podSelector"], pod));
    let mut lists = policies.filter_map(|it| rules(it, direction)).peekable();
    lists.peek().is_none() || lists.flatten().any(allows)
}

/// How traffic differs among the namespaces that exist `before` and `after`.
pub fn changes(before: &Answers, after: &Answers) -> BTreeSet<Change> {
    let pods = [json!({}), json!({ "app": "web" }), json!({ "app": "db" })];
    // Each end has its name, whether it is in use, and whether anything about it has changed.
    let mut ends = Vec::new();
    for (name, old, new) in before.kept_in(after) {
        let is_changed = old.policies != new.policies || old.labels() != new.labels();
        let runs = |it: &Namespace, pod: &Value| it.apps.contains(&pod["app"]);
        ends.extend(pods.iter().map(|it| (End::Pod(name, it), name, runs(old, it), is_changed)));
    }
    let blocks = BLOCKS.into_iter().chain([HOLE, API_SERVER, OUTSIDE]);
    ends.extend(blocks.map(|block| (End::Address(block), block, true, false)));

    let mut changes = BTreeSet::new();
    for &(source, from, source_runs, source_changed) in &ends {
        for &(target, to, target_runs, _) in ends.iter().filter(|it| source_changed || it.3) {
            for port in PORTS {
                let [was, is] = [before, after].map(|it| {
                    passes(it, "egress", source, target, port)
                        && passes(it, "ingress", target, source, port)
                });
                if was != is {
                    let (from, to) = (from.to_owned(), to.to_owned());
                    changes.insert(Change {
                        from,
                        to,
                        is_opened: is,
                        is_in_use: source_runs && target_runs,
                    });
                }
            }
        }
    }
    changes
}
