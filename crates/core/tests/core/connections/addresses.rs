//! Address blocks beside the pods' own addresses, and the API server.

use serde_json::{Value, json};
use tenancy_core::k8s::pod_ranges;
use tenancy_core::object::{Kind, Object};
use tenancy_core::words;

use super::{inbound, outbound, policies, reaches};
use crate::simulation::{Cluster, Config, assert_contains, id, refusals};
use crate::walk::teams::api_server;

fn node(pods: &str, address: &str) -> Value {
    json!({ "spec": { "podCIDRs": [pods] }, "status": { "addresses": [{ "address": address }] } })
}

fn with_node() -> Cluster {
    let mut cluster = Cluster::default();
    cluster.create("Node/a", node("10.244.1.0/24", "10.0.0.5"));
    cluster
}

fn listing(argument: &str, block: &str) -> Config {
    Config::default().set("tenant.network", json!({ argument: [block], "restrict_egress": true }))
}

#[test]
fn no_address_block_has_the_pods_and_the_next_node_changes_nothing() {
    let is_open = |cluster: &Cluster, address| {
        reaches(cluster, address, "team-dev") || reaches(cluster, "team-dev", address)
    };
    let closed = |config: Config| config.set("tenant.network.restrict_egress", true);
    for config in [
        listing("allow_cidrs", "10.0.0.0/8"),
        listing("egress_cidrs", "0.0.0.0/0"),
        closed(inbound(json!({ "from_cidr": "10.0.0.0/8" }))),
        outbound(json!({ "to_cidr": "0.0.0.0/0", "except": ["169.254.0.0/16"] })),
    ] {
        let mut cluster = with_node();
        cluster.apply(&config);
        assert_eq!(
            ["10.40.0.1", "10.244.1.7", "10.244.200.7"].map(|it| is_open(&cluster, it)),
            [true, false, false]
        );
        cluster.delete(&id("Node/a"));
        assert_eq!(cluster.drift(&config), [""; 0]);
        cluster.create("Node/b", node("10.244.2.0/24", "10.0.0.6"));
        assert_eq!(cluster.drift(&config), [""; 0]);

        for (declared, expected) in
            [(json!(["10.40.0.0/16"]), [false, true]), (json!([]), [true, true])]
        {
            cluster.apply(&config.set("platform.network.pod_cidrs", declared));
            assert_eq!(["10.40.0.1", "10.244.1.7"].map(|it| is_open(&cluster, it)), expected);
        }
    }
}

#[test]
fn a_nodes_range_is_widened_short_of_any_nodes_own_address() {
    let range = |pods, address| {
        words::list(pod_ranges(&[Object::from_json(Kind::NODE.named("a"), node(pods, address))]))
    };
    assert_eq!(range("10.244.1.0/24", "192.168.0.5"), "10.244.0.0/16");
    assert_eq!(range("10.0.17.0/24", "10.0.0.5"), "10.0.16.0/20");
    assert_eq!(range("fd00:10:244:1::/64", "10.0.0.5"), "fd00:10:244::/48");
}

#[test]
fn a_new_block_whose_pods_cannot_be_left_out_is_refused_unless_that_is_meant() {
    let mut without_ranges = Cluster::default();
    let dns = json!({ "metadata": { "labels": { "k8s-app": "kube-dns" } }, "status": { "podIPs": [{ "ip": "10.0.3.17" }] } });
    without_ranges.create("Namespace/kube-system", json!({}));
    without_ranges.create("Pod/kube-system/dns", dns);
    for (mut cluster, block, address) in
        [(without_ranges, "10.0.0.0/16", "10.0.3.17"), (with_node(), "10.244.0.0/16", "10.244.1.0")]
    {
        let config = listing("allow_cidrs", block);
        assert_contains(
            &refusals(&cluster.plan(&config)),
            &format!("lets in {block}, where pods have addresses such as {address}"),
        );
        assert_eq!(refusals(&cluster.plan(&listing("allow_cidrs", "10.9.0.0/24"))), "");
        let declared = config.set("tenant.network.pod_cidrs", [block]);
        assert_contains(&refusals(&cluster.plan(&declared)), "List a block without pods. With");
        // One that the tenant has already must not hold up the rest.
        cluster.apply(&config.set("tenant.network.pod_cidrs", json!([])));
        assert_eq!(refusals(&cluster.plan(&config)), "");
    }
}

#[test]
fn api_server_opens_its_endpoints_and_port_alone_and_follows_them() {
    let config = (outbound(json!({ "to_tenant": "b" })).set("tenant.network.api_server", true))
        .namespaces(&["dev", "db"])
        .set("tenant.namespaces.data", ["db"]);
    let mut cluster = Cluster::default();
    let listen_at = |cluster: &mut Cluster, address| {
        let slice = api_server(address, 6443);
        cluster.objects.insert(slice.id.clone(), slice);
    };
    listen_at(&mut cluster, "10.0.0.1");
    cluster.apply(&config);
    let targets = ["10.0.0.1:6443", "10.0.0.1:10250", "10.0.0.2:6443"];
    assert_eq!(targets.map(|to| reaches(&cluster, "team-dev", to)), [true, false, false]);
    assert!(!reaches(&cluster, "team-db", targets[0]));

    listen_at(&mut cluster, "10.0.0.2");
    assert!(
        cluster.drift(&config).contains(&"update NetworkPolicy/team-dev/tenancy-api-server".into())
    );
    cluster.apply(&config);
    assert_eq!(targets.map(|to| reaches(&cluster, "team-dev", to)), [false, false, true]);

    // A restart empties the list for a moment.
    cluster.objects.retain(|id, _| id.kind != Kind::ENDPOINT_SLICE);
    assert_eq!(cluster.drift(&config), [""; 0]);
    cluster.apply(&config.set("tenant.network.restrict_egress", false));
    assert!(!policies(&cluster).contains(&"tenancy-api-server"));
}
