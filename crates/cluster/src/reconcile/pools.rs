//! Which tenants have pools, and what waits for quota in their namespaces.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tenancy_core::keys;
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::pool::{self, Demand};

use super::events::WatchEvent;
use crate::client::Query;
use crate::error::Result;
use crate::store::Store;

#[derive(Default)]
pub struct PoolIndex {
    /// The tenant of each namespace that is in a pool.
    tenants: HashMap<String, String>,
    /// What waits for quota in any namespace, by the object that tells of it.
    demands: BTreeMap<ObjectId, Demand>,
}

impl PoolIndex {
    /// What has to be read or watched for demands, once there is any pool.
    pub fn sources() -> [Query; 2] {
        [
            Query::all(&Kind::REPLICA_SET),
            Query { fields: Some(Demand::EVENTS), ..Query::all(&Kind::EVENT) },
        ]
    }

    /// The index of the cluster as it is now. Without the right to read demands, it has none.
    pub async fn read(store: &Store) -> Result<Self> {
        let mut index = Self::default();
        for quota in
            store.client.list(&Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT)).await?
        {
            index.note_quota(&WatchEvent::Present(quota));
        }
        let has_pools = !index.is_empty();
        for query in Self::sources().iter().filter(|_| has_pools) {
            match store.client.list_items(query).await {
                Err(error) if error.is_forbidden() => {
                    store.warnings.add("Pools follow use alone", error.to_string());
                }
                items => {
                    for item in items? {
                        index.note_demand(&WatchEvent::Present(item.object(&query.kind)));
                    }
                }
            }
        }
        Ok(index)
    }

    pub fn is_empty(&self) -> bool {
        self.tenants.is_empty()
    }

    pub fn tenants(&self) -> BTreeSet<String> {
        self.tenants.values().cloned().collect()
    }

    pub fn demands_of(&self, tenant: &str) -> Vec<Demand> {
        let is_theirs =
            |demand: &&Demand| self.tenants.get(demand.namespace()).is_some_and(|it| it == tenant);
        self.demands.values().filter(is_theirs).cloned().collect()
    }

    /// Learns from an event of any kind. Gives the tenant, if it is about a quota in a pool.
    pub fn note_quota(&mut self, event: &WatchEvent) -> Option<String> {
        let quota = event.object().filter(|object| pool::is_pooled(object))?;
        let namespace = quota.id.namespace.clone()?;
        if event.existing().is_none() {
            return self.tenants.remove(&namespace);
        }
        let tenant = quota.label(keys::TENANT)?.to_owned();
        self.tenants.insert(namespace, tenant.clone());
        Some(tenant)
    }

    /// Learns from an event of one of the [`sources`](Self::sources). Gives the tenant, if what
    /// waits in one of its pools has changed.
    pub fn note_demand(&mut self, event: &WatchEvent) -> Option<String> {
        if let WatchEvent::Starting(kind) = event {
            self.demands.retain(|source, _| source.kind != *kind);
        }
        let source = &event.object()?.id;
        let now = event.existing().and_then(Demand::from_object);
        let before = match &now {
            Some(demand) => self.demands.insert(source.clone(), demand.clone()),
            None => self.demands.remove(source),
        };
        self.tenants.get(source.namespace.as_deref()?).filter(|_| before != now).cloned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::object::Object;

    use super::*;

    #[test]
    fn a_demand_concerns_the_tenant_of_its_namespace_until_it_is_gone() {
        let mut index = PoolIndex::default();
        let quota = Object::new(Kind::RESOURCE_QUOTA.within("dev", "tenancy"), json!({}))
            .with_label(keys::TENANT, "team");
        assert_eq!(index.note_quota(&WatchEvent::Present(quota.clone())), None);
        let pooled = quota.with_annotation(keys::BASE_SHARE, "pods=1");
        assert_eq!(index.note_quota(&WatchEvent::Changed(pooled)).as_deref(), Some("team"));

        let refusal = |namespace| {
            let message =
                "exceeded quota: tenancy, requested: pods=1, used: pods=1, limited: pods=1";
            let body = json!({ "message": message, "lastTimestamp": "2027-01-01T00:00:00Z" });
            WatchEvent::Changed(Object::new(Kind::EVENT.within(namespace, "job.1"), body))
        };
        assert_eq!(index.note_demand(&refusal("dev")).as_deref(), Some("team"));
        assert_eq!(
            [refusal("dev"), refusal("other")].map(|it| index.note_demand(&it)),
            [None, None]
        );
        assert_eq!(index.demands_of("team").len(), 1);

        index.note_demand(&WatchEvent::Starting(Kind::EVENT));
        assert_eq!(index.demands_of("team"), []);
    }
}
