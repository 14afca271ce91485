//! The records that a tenant is rendered from, besides its own.

use std::collections::BTreeSet;

use tenancy_core::model::{IntegrationConfig, Quota, Spec, Tenant};
use tenancy_core::object::ObjectId;
use tenancy_core::record::{Phase, Record};

use crate::error::Result;
use crate::refusal::Refusal;
use crate::view::View;

/// What a tenant uses, as read at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sources {
    pub quota: Quota,
    pub config: IntegrationConfig,
}

impl Sources {
    /// Reads what `tenant` uses. A retired record serves it only if its `stored` record names it.
    pub async fn read(view: View<'_>, tenant: &Tenant, stored: Option<&Record>) -> Result<Self> {
        let used = stored.map(references);
        let quota = Quota::KIND.named(&tenant.quota);
        let (quota, config) = tokio::try_join!(named(view, &quota, used.as_ref()), config(view))?;
        Ok(Self { quota: quota.spec()?, config })
    }
}

/// The integration config, or the defaults if there is none.
pub(crate) async fn config(view: View<'_>) -> Result<IntegrationConfig> {
    let record = view.record(&IntegrationConfig::KIND.named(IntegrationConfig::NAME)).await?;
    Ok(record.map(|it| it.spec()).transpose()?.unwrap_or_default())
}

/// The records that `tenant` is rendered from.
pub(crate) fn named_by(tenant: &Tenant) -> Vec<ObjectId> {
    vec![Quota::KIND.named(&tenant.quota), IntegrationConfig::KIND.named(IntegrationConfig::NAME)]
}

/// The records that a tenant's record names, as far as that can be made out.
pub(crate) fn references(tenant: &Record) -> BTreeSet<ObjectId> {
    let document = tenant.document::<Tenant>();
    document["quota"].as_str().map(|name| Quota::KIND.named(name)).into_iter().collect()
}

async fn named(view: View<'_>, id: &ObjectId, used: Option<&BTreeSet<ObjectId>>) -> Result<Record> {
    let record = view.existing(id).await?;
    if record.status.phase == Phase::Retired && !used.is_some_and(|used| used.contains(id)) {
        return Err(Refusal::Retired(id.clone()).into());
    }
    Ok(record)
}
