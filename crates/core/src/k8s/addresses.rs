//! The addresses of the API server, of nodes and of their pods.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::object::{Kind, Object, ObjectId, elements};

/// The EndpointSlice in which the API servers list themselves.
pub fn api_server_slice() -> ObjectId {
    Kind::ENDPOINT_SLICE.within("default", "kubernetes")
}

/// Each address of that `slice` with each of its ports.
pub fn api_server_endpoints(slice: &Object) -> Vec<SocketAddr> {
    let listed = elements(&slice["endpoints"]).iter().flat_map(|it| elements(&it["addresses"]));
    let ports =
        || elements(&slice["ports"]).iter().filter_map(|it| it["port"].as_u64()?.try_into().ok());
    let addresses = listed.filter_map(|it| it.as_str()?.parse::<IpAddr>().ok());
    addresses.flat_map(|address| ports().map(move |port| SocketAddr::new(address, port))).collect()
}

/// The ranges that Kubernetes has given `node` for its pods. Some network plugins use none of them.
pub fn pod_cidrs_of(node: &Object) -> impl Iterator<Item = IpNet> {
    elements(&node["spec"]["podCIDRs"]).iter().filter_map(|it| it.as_str()?.parse().ok())
}

/// The addresses that `pod` has of its own.
pub fn addresses_of(pod: &Object) -> Vec<IpAddr> {
    let listed =
        elements(&pod["status"]["podIPs"]).iter().filter(|_| pod["spec"]["hostNetwork"] != true);
    listed.filter_map(|it| it["ip"].as_str()?.parse().ok()).collect()
}

/// The cluster's ranges for pods, which no object states, as far as its `nodes` tell.
///
/// Each node's range is widened to the usual size of a cluster's, so that the next node changes nothing. It
/// stops short of the nodes' own addresses.
pub fn pod_ranges(nodes: &[Object]) -> BTreeSet<IpNet> {
    let listed = nodes.iter().flat_map(|it| elements(&it["status"]["addresses"]));
    let own: BTreeSet<IpAddr> =
        listed.filter_map(|it| it["address"].as_str()?.parse().ok()).collect();
    let widened = |mut range: IpNet| {
        let usual = if range.addr().is_ipv4() { 16 } else { 48 };
        while let Some(wider) = range.supernet()
            && wider.prefix_len() >= usual
            && own.range(wider.network()..=wider.broadcast()).next().is_none()
        {
            range = wider;
        }
        range.trunc()
    };
    nodes.iter().flat_map(pod_cidrs_of).map(widened).collect()
}
