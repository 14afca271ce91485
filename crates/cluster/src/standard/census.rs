//! Who uses a record.

use tenancy_core::model::{IntegrationConfig, Spec, Tenant};
use tenancy_core::object::ObjectId;
use tenancy_core::record::{Phase, Record};

use super::Standard;
use crate::error::Result;
use crate::sources::references;
use crate::view::View;

/// All records that can use another.
pub struct Census {
    pub tenants: Vec<Record>,
}

impl Census {
    pub async fn take(view: View<'_>) -> Result<Self> {
        Ok(Self { tenants: view.records(&Tenant::KIND).await? })
    }

    pub fn reached_by<S: Standard>(&self, id: &ObjectId) -> impl Iterator<Item = &Record> {
        self.tenants.iter().filter(|tenant| S::reaches(id, tenant, self))
    }

    /// The records that keep `id` from going. An unfinished one pins nothing.
    pub fn users_of(&self, id: &ObjectId) -> Vec<&ObjectId> {
        // Every tenant pins the config, so that its deletion rules outlast a destroy.
        let uses = |it: &&Record| id.kind == IntegrationConfig::KIND || references(it).contains(id);
        let finished = self.tenants.iter().filter(|it| it.status.phase != Phase::Creating);
        finished.filter(uses).map(Record::id).collect()
    }
}
