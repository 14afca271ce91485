//! Which tenants hibernate.

use std::collections::{BTreeSet, HashMap};

use tenancy_core::model::{Spec, Tenant};
use tenancy_core::record::Record;
use tenancy_core::{hibernation, keys};

use super::events::WatchEvent;

/// What the watches have shown of sleep.
#[derive(Default)]
pub struct Sleepers {
    /// The tenants that hibernate.
    tenants: BTreeSet<String>,
    /// The tenant of each namespace that is asleep.
    asleep: HashMap<String, String>,
}

impl Sleepers {
    pub fn tenants(&self) -> impl Iterator<Item = String> {
        self.tenants.iter().cloned()
    }

    /// Learns from an event of any kind. Returns the tenant, if its sleep may not be as it should.
    pub fn note(&mut self, event: &WatchEvent) -> Option<String> {
        let object = event.object()?;
        let namespace = object.id.namespace.clone().unwrap_or_default();
        if hibernation::is_quota(&object.id) {
            let tenant = object.label(keys::TENANT)?.to_owned();
            self.asleep.remove(&namespace);
            self.asleep.extend(event.existing().map(|_| (namespace, tenant.clone())));
            return Some(tenant);
        }
        if hibernation::could_miss_its_deadline(object) {
            return self.asleep.get(&namespace).cloned();
        }
        let name = Some(&object.id).filter(|id| id.kind == Tenant::KIND)?.name.clone();
        if !event.existing().is_some_and(|it| hibernates(&Record::salvage(it.clone()))) {
            self.tenants.remove(&name);
            return None;
        }
        self.tenants.insert(name.clone());
        Some(name)
    }
}

/// Whether the tenant of `record` ever sleeps, or has yet to wake.
pub fn hibernates(record: &Record) -> bool {
    record.status.phase.is_live()
        && record.spec().is_ok_and(|tenant| hibernation::is_in_use(&tenant, &record.status))
}
