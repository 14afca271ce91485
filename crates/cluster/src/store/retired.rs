//! Deletes the retired records that have lost their last user.

use tenancy_core::keys;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template, Workspace};
use tenancy_core::record::Record;

use super::shared_records::references;
use super::{Dependents, RecordEdit, Store, reservations};
use crate::client::Query;
use crate::error::Result;
use crate::tasks::all;

pub async fn delete_unused(store: &Store) -> Result<()> {
    // A workspace or the config may have been the last user of its default quota.
    while delete_some(store).await? {}
    Ok(())
}

/// Returns whether it has deleted a record that named another.
async fn delete_some(store: &Store) -> Result<bool> {
    let kinds = [Quota::KIND, Workspace::KIND, IntegrationConfig::KIND, Template::KIND];
    let queries = kinds.map(|kind| Query::all(&kind).labelled(keys::RETIRED));
    let retired = all(queries.iter().map(|query| store.fresh().list(query))).await?.concat();
    if retired.is_empty() {
        return Ok(false);
    }
    let dependents = Dependents::read(&store.fresh()).await?;
    let mut has_deleted_a_user = false;
    for object in retired.into_iter().filter(|record| dependents.users_of(&record.id).is_empty()) {
        // One that this provider cannot read is left to a provider that can.
        let Ok(record) = Record::try_from(object) else { continue };
        let (id, is_a_user) = (record.id().clone(), !references(&record).is_empty());
        let deleted = RecordEdit::from_stored(record).delete(store);
        match reservations::renewing(store, &id, None, deleted).await {
            Ok(()) => has_deleted_a_user |= is_a_user,
            // Someone has just created it again.
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(has_deleted_a_user)
}
