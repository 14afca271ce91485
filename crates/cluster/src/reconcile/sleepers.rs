//! Which tenants hibernate.

use std::collections::BTreeSet;

use tenancy_core::model::{Spec, Tenant};
use tenancy_core::record::Record;
use tenancy_core::{hibernation, keys};

use super::events::WatchEvent;

/// The tenants that hibernate, as far as the watches have shown.
#[derive(Default)]
pub struct Sleepers(BTreeSet<String>);

impl Sleepers {
    pub fn tenants(&self) -> impl Iterator<Item = String> {
        self.0.iter().cloned()
    }

    /// Learns from an event of any kind. Returns the tenant, if its sleep may not be as it should.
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
        self.0.insert(name.clone());
        Some(name)
    }
}

/// Whether the tenant of `record` ever sleeps, or has yet to wake.
pub fn hibernates(record: &Record) -> bool {
    record.status.phase.is_live()
        && record.spec().is_ok_and(|tenant| hibernation::is_in_use(&tenant, &record.status))
}
