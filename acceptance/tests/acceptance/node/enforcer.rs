//! Stands in for a network plugin: it keeps nftables in line with the cluster's NetworkPolicies.
//!
//! That puts the policies in the way of real packets, after kube-proxy has translated their addresses.
//! It is the tests' own reading of the specification, and proves nothing of any real plugin.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use acceptance::{Kube, Scene};
use serde_json::Value;
use tenancy_core::object::elements;
use xtask::node::Sandbox;
use xtask::workspace::capture;

use crate::walk::traffic::{rules, selects};

const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Enforces the policies until it is dropped.
pub struct Enforcer {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Enforcer {
    pub fn start(scene: &Scene) -> Self {
        let (kube, node) = (scene.kube.clone(), scene.node().clone());
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut loaded = String::new();
            while stopped.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let chains = Cluster::read(&kube).chains();
                if chains != loaded {
                    load(&node.sandbox, &chains);
                    loaded = chains;
                }
            }
            load(&node.sandbox, "");
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Enforcer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking(), "the policies were not enforced");
    }
}

/// Replaces the table's content by `chains`, in one transaction.
fn load(sandbox: &Sandbox, chains: &str) {
    let script = format!(
        "add table ip isolation\ndelete table ip isolation\ntable ip isolation {{\n{chains}}}\n"
    );
    std::fs::write(sandbox.folder().join("policy.nft"), script).unwrap();
    sandbox.hand_over("policy.nft".as_ref()).unwrap();
    capture(sandbox.command("nft").args(["--file", "policy.nft"])).unwrap();
}

struct Cluster {
    namespaces: Vec<Value>,
    /// The pods that have an address of their own.
    pods: Vec<Value>,
    policies: Vec<Value>,
}

impl Cluster {
    fn read(kube: &Kube) -> Self {
        let [mut pods, namespaces, policies] =
            ["Pod", "Namespace", "NetworkPolicy"].map(|kind| kube.list(kind, ""));
        pods.retain(|pod| {
            let status = &pod["status"];
            status["podIP"].is_string()
                && (status["phase"] == "Running" || status["phase"] == "Pending")
        });
        Self { namespaces, pods, policies }
    }

    /// A packet must pass each base chain. What the node itself sends, such as a probe, meets none.
    fn chains(&self) -> String {
        let chain = |hook: &str, direction: &str| {
            let lines: String = self.pods.iter().map(|pod| self.lines(pod, direction)).collect();
            format!(
                "chain {hook}_{direction} {{\ntype filter hook {hook} priority -5\n\
                 ct state established,related accept\n{lines}}}\n"
            )
        };
        [chain("forward", "ingress"), chain("forward", "egress"), chain("input", "egress")].concat()
    }

    /// The rules for the packets that `pod` gets or sends. There are none unless a policy isolates it.
    fn lines(&self, pod: &Value, direction: &str) -> String {
        let (own_end, other_end, peers) = if direction == "ingress" {
            ("daddr", "saddr", "from")
        } else {
            ("saddr", "daddr", "to")
        };
        let (home, own) = (&pod["metadata"]["namespace"], format!("ip {own_end} {}", address(pod)));
        let policies = self.policies.iter().filter(|it| {
            it["metadata"]["namespace"] == *home
                && selects(&it["spec"]["podSelector"], &pod["metadata"]["labels"])
        });
        let lists: Vec<_> = policies.filter_map(|it| rules(&it["spec"], direction)).collect();
        let mut lines = Vec::new();
        for rule in lists.iter().copied().flatten() {
            for peer in each_or_any(&rule[peers], |it| self.matches_of(it, home, other_end)) {
                let ports = each_or_any(&rule["ports"], |it| vec![match_of_port(it)]);
                lines.extend(ports.iter().map(|port| format!("{own} {peer} {port} accept\n")));
            }
        }
        lines.extend((!lists.is_empty()).then(|| format!("{own} drop\n")));
        lines.concat()
    }

    /// The matches for the `end` of a packet that is a `peer` of a policy in the namespace `home`.
    fn matches_of(&self, peer: &Value, home: &Value, end: &str) -> Vec<String> {
        if let Some(block) = peer["ipBlock"]["cidr"].as_str() {
            let holes = elements(&peer["ipBlock"]["except"]).iter();
            let holes: Vec<_> = holes.map(|it| format!("ip {end} != {}", text(it))).collect();
            let whole = format!("ip {end} {block} {}", holes.join(" "));
            return Vec::from_iter((!block.contains(':')).then_some(whole));
        }
        let is_picked = |namespace: &&Value| match &peer["namespaceSelector"] {
            Value::Null => namespace["metadata"]["name"] == *home,
            selector => selects(selector, &namespace["metadata"]["labels"]),
        };
        let names: Vec<_> =
            self.namespaces.iter().filter(is_picked).map(|it| &it["metadata"]["name"]).collect();
        let pods = self.pods.iter().filter(|it| {
            names.contains(&&it["metadata"]["namespace"])
                && selects(&peer["podSelector"], &it["metadata"]["labels"])
        });
        pods.map(|it| format!("ip {end} {}", address(it))).collect()
    }
}

/// The matches of each entry of `list`. An empty list of peers or ports matches every packet.
fn each_or_any(list: &Value, matches: impl Fn(&Value) -> Vec<String>) -> Vec<String> {
    match elements(list) {
        [] => vec![String::new()],
        entries => entries.iter().flat_map(matches).collect(),
    }
}

fn match_of_port(port: &Value) -> String {
    assert!(!port["port"].is_string(), "the stand-in does not know named ports");
    let first = port["port"].as_u64();
    let last = port["endPort"].as_u64().or(first).unwrap_or(65535);
    format!("{} dport {}-{last}", text(&port["protocol"]).to_lowercase(), first.unwrap_or(0))
}

fn address(pod: &Value) -> &str {
    text(&pod["status"]["podIP"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
