//! Typed views of Kubernetes' own kinds.
//!
//! Untyped JSON stays for templates, for drift, and for input that may be malformed.

mod addresses;
mod network_policy;
mod ports;
mod quota;
mod resources;
mod selection;
mod workload;

pub use self::addresses::{
    addresses_of, api_server_endpoints, api_server_slice, pod_cidrs_of, pod_ranges,
};
pub use self::network_policy::{NetworkPolicy, Peer, PolicyRule};
pub use self::ports::Ports;
pub use self::quota::{ResourceQuota, ScopeRequirement};
pub use self::resources::{
    Container, PodResources, ResourceList, Section, quantity, resource_list,
};
pub use self::selection::Selection;
pub use self::workload::{PodCount, controller_uid, has_finished, topmost_unfinished};
