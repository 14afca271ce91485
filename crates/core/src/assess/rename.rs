//! What a tenant that is being renamed takes over from the record under its old name.
//!
//! The record under the new name starts out empty. By that alone, the tenant would lose its retired quota, its
//! part of the workspace's budget, and the holders of the namespaces that its connections name.

use std::borrow::Cow;

use crate::error::Result;
use crate::model::{Spec, Tenant};
use crate::record::{Phase, Record};
use crate::source::Source;

/// The record under the old name of `tenant`, if it is being renamed. `new` is the record under its own name.
pub async fn old_record(
    source: &dyn Source,
    tenant: &Tenant,
    new: Option<&Record>,
) -> Result<Option<Record>> {
    if new.is_some_and(|it| it.status.phase != Phase::Creating) {
        return Ok(None);
    }
    for name in &tenant.previous_names {
        let record = source.record(&Tenant::KIND.named(name)).await?;
        if record.as_ref().is_some_and(|it| it.status.renamed_to.as_ref() == Some(&tenant.name)) {
            return Ok(record);
        }
    }
    Ok(None)
}

/// The record that tells what a tenant already has and uses. In a rename, that is the `old` one until the `new` one
/// lists the namespaces.
pub fn record_in_effect<'a>(
    new: Option<&'a Record>,
    old: Option<&Record>,
) -> Option<Cow<'a, Record>> {
    let Some(old) = old else { return new.map(Cow::Borrowed) };
    let mut record = new.filter(|it| !it.status.namespaces.is_empty()).unwrap_or(old).clone();
    // A retired record does not serve a tenant that is being created.
    record.status.phase = Phase::Updating;
    Some(Cow::Owned(record))
}
