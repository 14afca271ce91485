//! The hosts that several namespaces serve.

use tenancy_core::object::Kind;
use tenancy_core::report::hosts::{KINDS, SharedHost};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::tasks::all;

/// The shared hosts of the whole cluster, whether the namespaces are tenants' or not.
pub async fn shared_hosts(client: &Client) -> Result<Vec<SharedHost>> {
    let list = async |kind: &Kind| match client.served_kind(kind).await? {
        Some(kind) => client.list(&Query::all(&kind)).await,
        None => Ok(Vec::new()),
    };
    Ok(SharedHost::among(&all(KINDS.iter().map(list).collect::<Vec<_>>()).await?.concat()))
}
