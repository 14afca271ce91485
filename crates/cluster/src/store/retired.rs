//! Deletes the retired records that have lost their last user.

use tenancy_core::keys;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template};
use tenancy_core::record::Record;

use super::{Dependents, RecordEdit, Store};
use crate::client::Query;
use crate::error::Result;
use crate::tasks::all;

pub async fn delete_unused(store: &Store) -> Result<()> {
    let kinds = [Quota::KIND, IntegrationConfig::KIND, Template::KIND];
    let queries = kinds.map(|kind| Query::all(&kind).labelled(keys::RETIRED));
    let retired = all(queries.iter().map(|query| store.fresh().list(query))).await?.concat();
    if retired.is_empty() {
        return Ok(());
    }
    let dependents = Dependents::read(&store.fresh()).await?;
    for object in retired.into_iter().filter(|record| dependents.users_of(&record.id).is_empty()) {
        // One that this provider cannot read is left to a provider that can.
        let Ok(record) = Record::try_from(object) else { continue };
        match RecordEdit::from_stored(record).delete(store).await {
            // Someone has just created it again.
            Err(error) if error.is_conflict() => {}
            result => result?,
        }
    }
    Ok(())
}
