//! Which tenants hibernate, and when each has to be looked at next.

use std::collections::BTreeMap;

use tenancy_core::model::{Spec, Tenant};
use tenancy_core::record::Record;
use tenancy_core::time::Timestamp;
use tenancy_core::{hibernation, keys};

use super::events::WatchEvent;
use super::hibernate::hibernate;
use super::repair::Repair;
use crate::error::Result;
use crate::store::Store;

/// The tenants that hibernate, each with its next change once that is known.
#[derive(Default)]
pub struct Sleepers(BTreeMap<String, Option<Timestamp>>);

impl Sleepers {
    /// Those of the cluster as it is now.
    pub async fn read(store: &Store) -> Result<Self> {
        let records = store.fresh().records(&Tenant::KIND).await?;
        Ok(Self(
            records
                .iter()
                .filter(|it| hibernates(it))
                .map(|it| (it.name().to_owned(), None))
                .collect(),
        ))
    }

    pub fn tenants(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Learns from an event of any kind. Gives the tenant, if its sleep may not be as it should.
    pub fn note(&mut self, event: &WatchEvent) -> Option<String> {
        let object = event.object()?;
        if hibernation::is_quota(&object.id) {
            return object.label(keys::TENANT).map(String::from);
        }
        let name = Some(&object.id).filter(|id| id.kind == Tenant::KIND)?.name.clone();
        if !event.existing().is_some_and(|it| hibernates(&Record::salvage(it.clone()))) {
            self.0.remove(&name);
            return None;
        }
        self.0.entry(name.clone()).or_default();
        Some(name)
    }

    pub fn set_next_change(&mut self, tenant: &str, time: Option<Timestamp>) {
        if let Some(next) = self.0.get_mut(tenant) {
            *next = time;
        }
    }

    /// The tenants whose next change has come.
    pub fn due(&self, now: Timestamp) -> Vec<String> {
        let due = self.0.iter().filter(|(_, next)| next.is_some_and(|time| time <= now));
        due.map(|(name, _)| name.clone()).collect()
    }
}

fn hibernates(record: &Record) -> bool {
    record.status.phase.is_live()
        && record.spec().is_ok_and(|tenant| hibernation::is_in_use(&tenant, &record.status))
}

/// Follows the schedules of `tenant`. Gives what has come of that, and the time of the next change.
pub async fn follow_schedules(store: &Store, tenant: &str) -> Result<(Repair, Option<Timestamp>)> {
    let mut repair = Repair::default();
    match Box::pin(hibernate(store, tenant, None)).await? {
        Ok(found) => return Ok((Repair { done: found.done, ..repair }, found.next_change)),
        Err(refusals) => repair.left.add_refusals(refusals.iter()),
    }
    Ok((repair, None))
}
