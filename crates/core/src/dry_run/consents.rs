//! The renames and hand-overs of a plan. A taker's dry run needs its givers' records as the apply will find them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::error::Result;
use crate::model::{Spec, Tenant};
use crate::names::TenantName;
use crate::source::{Overlay, Source};

#[derive(Clone, Debug, Default)]
pub struct Consents {
    /// For each tenant that hands a namespace over, its takers and its planned document.
    hand_overs: BTreeMap<TenantName, (BTreeSet<TenantName>, Value)>,
    /// For each new name, the old one.
    renames: BTreeMap<TenantName, TenantName>,
}

impl Consents {
    /// Notes what `tenant` hands over by its planned `document`.
    pub fn add_hand_overs(&mut self, tenant: &Tenant, document: &Value) {
        let takers: BTreeSet<_> = tenant.namespaces.hand_over.values().cloned().collect();
        if !takers.is_empty() {
            self.hand_overs.insert(tenant.name.clone(), (takers, document.clone()));
        }
    }

    pub fn add_rename(&mut self, old: TenantName, new: TenantName) {
        self.renames.insert(new, old);
    }

    /// The names that end with a rename.
    pub fn old_names(&self) -> impl Iterator<Item = &TenantName> {
        self.renames.values()
    }

    /// `source`, once the givers of `taker` have stored their consent.
    pub async fn over<'a>(&self, source: &'a dyn Source, taker: &Tenant) -> Result<Overlay<'a>> {
        let mut overlay = Overlay::new(source);
        for (name, (_, document)) in
            self.hand_overs.iter().filter(|(_, it)| it.0.iter().any(|name| taker.is_called(name)))
        {
            if let Some(mut record) = source.record(&Tenant::KIND.named(name)).await? {
                record.set_document::<Tenant>(document);
                overlay.records.insert(record);
            }
        }
        if let Some(old) = self.renames.get(&taker.name)
            && let Some(mut record) = source.record(&Tenant::KIND.named(old)).await?
        {
            record.status.renamed_to = Some(taker.name.clone());
            overlay.records.insert(record);
        }
        Ok(overlay)
    }
}
