//! What a tenant's NetworkPolicies take from the cluster, and from no argument.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::names::{Cidr, NamespaceName, TenantName};

/// The record keeps it, so that it holds when the cluster says otherwise, or cannot say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Surroundings {
    /// The first holder of each namespace that a connection names without its tenant.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub holders: BTreeMap<NamespaceName, Holder>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub api_server: BTreeSet<SocketAddr>,
    /// The ranges that the nodes give their pods addresses from.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pod_cidrs: BTreeSet<Cidr>,
}

/// Whose a namespace is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// None for the platform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<TenantName>,
    /// The UID of a namespace of the platform, which keeps its connections when a tenant adopts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

impl Surroundings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Who may hold the namespace `name` for a connection that names it. Until it has been seen, that is
    /// the platform and any tenant whose prefix it has, so that the two sides can be applied in any order.
    pub fn holders_of(&self, name: &NamespaceName) -> Vec<Option<TenantName>> {
        match self.holders.get(name) {
            Some(holder) => vec![holder.tenant.clone()],
            None if name.is_always_reserved() => vec![None],
            None => {
                let prefixes =
                    name.match_indices('-').filter_map(|(end, _)| name[..end].parse().ok());
                prefixes.map(Some).chain([None]).collect()
            }
        }
    }
}
