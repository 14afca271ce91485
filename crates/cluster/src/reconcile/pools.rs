//! Which tenants have pools, and what waits for quota in their namespaces.

use std::collections::{BTreeSet, HashMap};

use tenancy_core::object::Kind;
use tenancy_core::pool::{self, Demand, Waiting};
use tenancy_core::time::Timestamp;
use tenancy_core::{hibernation, keys};

use super::events::WatchEvent;
use crate::client::Query;
use crate::error::Result;
use crate::store::Store;

/// What has to be read or watched to tell what waits for quota.
pub fn demand_queries() -> Vec<Query> {
    let with_fields =
        |kind, fields: &str| Query { fields: Some(fields.into()), ..Query::all(&kind) };
    let others = [
        with_fields(Kind::POD, "spec.nodeName=,status.phase=Pending"),
        with_fields(Kind::EVENT, "type=Warning,involvedObject.kind!=ReplicaSet"),
    ];
    Waiting::controllers().map(|kind| Query::all(&kind)).chain(others).collect()
}

#[derive(Default)]
pub struct PoolIndex {
    /// The tenant of each namespace that is in a pool.
    tenants: HashMap<String, String>,
    waiting: Waiting,
}

impl PoolIndex {
    /// The index of the cluster as it is now. Without the right to read demands, it has none.
    pub async fn read(store: &Store) -> Result<Self> {
        let mut index = Self::default();
        for quota in
            store.client.list(&Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT)).await?
        {
            index.note(&WatchEvent::Present(quota));
        }
        let has_pools = !index.is_empty();
        for query in demand_queries().iter().filter(|_| has_pools) {
            match store.client.list_items(query).await {
                Err(error) if error.is_forbidden() => {
                    store
                        .warnings
                        .add("Pools do not see all that waits for them", error.to_string());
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
            |namespace: &str| self.tenants.get(namespace).is_some_and(|it| it == tenant);
        self.waiting.demands(Timestamp::now(), is_theirs)
    }

    /// Learns from an event of any kind. Returns the tenant, if it may change what a pool can lend.
    pub fn note(&mut self, event: &WatchEvent) -> Option<String> {
        let object = event.object()?;
        if object.id.kind == Kind::NAMESPACE {
            let tenant = object.label(keys::TENANT).filter(|_| object.is_terminating())?;
            return self.tenants.values().find(|it| *it == tenant).cloned();
        }
        let namespace = object.id.namespace.clone()?;
        if !pool::is_pooled(object) {
            return self
                .tenants
                .get(&namespace)
                .filter(|_| hibernation::is_quota(&object.id))
                .cloned();
        }
        if event.existing().is_none() {
            return self.tenants.remove(&namespace);
        }
        let tenant = object.label(keys::TENANT)?.to_owned();
        self.tenants.insert(namespace, tenant.clone());
        Some(tenant)
    }

    /// Learns from an event of one of the [`demand_queries`]. Returns the tenant, if what
    /// waits in one of its pools has changed.
    pub fn note_demand(&mut self, event: &WatchEvent) -> Option<String> {
        if let WatchEvent::Starting(kind) = event {
            self.waiting.forget_kind(kind);
        }
        let id = &event.object()?.id;
        let is_changed = match event.existing() {
            Some(object) => self.waiting.note(object),
            None => self.waiting.forget(id),
        };
        self.tenants.get(id.namespace.as_deref()?).filter(|_| is_changed).cloned()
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
        assert_eq!(index.note(&WatchEvent::Present(quota.clone())), None);
        let pooled = quota.with_annotation(keys::BASE_SHARE, "pods=1");
        assert_eq!(index.note(&WatchEvent::Changed(pooled)).as_deref(), Some("team"));

        let message = "exceeded quota: tenancy, requested: pods=1, used: pods=1, limited: pods=1";
        let about = json!({ "uid": "1" });
        let now = Timestamp::now().to_string();
        let body = json!({ "message": message, "involvedObject": about, "lastTimestamp": now });
        let refusal = |namespace| {
            WatchEvent::Changed(Object::new(Kind::EVENT.within(namespace, "job.1"), &body))
        };
        let job = Object::new(Kind::JOB.within("dev", "job"), json!({ "metadata": about }));
        assert_eq!(index.note_demand(&WatchEvent::Changed(job.clone())), None);
        assert_eq!(index.note_demand(&refusal("dev")).as_deref(), Some("team"));
        assert_eq!(
            [refusal("dev"), refusal("other")].map(|it| index.note_demand(&it)),
            [None, None]
        );
        assert_eq!(index.demands_of("team").len(), 1);

        assert_eq!(index.note_demand(&WatchEvent::Deleted(job)).as_deref(), Some("team"));
        assert_eq!(index.demands_of("team"), []);
    }
}
