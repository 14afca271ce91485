//! What a cluster has before tenants adopt its namespaces, and what of that can go afterwards.

use tenancy_core::kinds::ManagedKind;
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::report::discover::{self, Inventory};
use tenancy_core::source::Source;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::store::{Mode, Store};

/// Reads the whole cluster, and tells `progress` how many objects of each kind it has read.
pub async fn inventory(
    client: &Client,
    mut progress: impl FnMut(&Kind, usize),
) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    for kind in &discover::KINDS {
        let items = client.list_items(&Query::all(kind)).await?;
        progress(kind, items.len());
        for item in items {
            inventory.add(item.object(kind));
        }
    }
    Ok(inventory)
}

/// The objects of others in the adopted `namespaces` that the provider's own have made needless.
pub async fn superseded(store: &Store, namespaces: &[&str]) -> Result<Vec<ObjectId>> {
    let reader = store.reader(Mode::Refresh).for_namespaces(namespaces.len());
    let mut found = Vec::new();
    for namespace in namespaces {
        let mut objects = Vec::new();
        for ManagedKind { kind, .. } in ManagedKind::namespaced() {
            objects.extend(reader.list(&Query::all(kind).within(namespace)).await?);
        }
        let network = &reader.network().await?;
        found.extend(discover::superseded(&objects, network).into_iter().cloned());
    }
    Ok(found)
}
