//! Creates, updates and deletes a policy.

use serde_json::Value;
use tenancy_core::install::{custom_policy, policy_trial};
use tenancy_core::model::{Policy, Spec};
use tenancy_core::record::Phase;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::size;

use super::{kinds_of, trial};
use crate::error::Result;
use crate::or_refuse;
use crate::shared::{self, Write};
use crate::store::{RecordEdit, Store, install};

/// Stores `policy`, which was read from `document`, and waits until it is in force.
pub async fn apply(
    store: &Store,
    policy: &Policy,
    document: &Value,
    write: Write,
) -> Result<Outcome> {
    or_refuse!(install::ensure(store).await?);
    let client = &store.client;
    let id = policy.record_id();
    let attempt = async || {
        let mut edit = RecordEdit::open(store, &id).await?;
        or_refuse!(edit.record.ensure_writable());
        if write == Write::Create && edit.record.status.phase.is_live() {
            return Ok(Err(Refusal::AlreadyExists(id.clone()).into()));
        }
        edit.record.set_document::<Policy>(document);
        edit.record.status.phase = write.phase();
        or_refuse!(size::check_record(&edit.record, &edit.record.status));
        let kinds = or_refuse!(kinds_of(client, policy).await?);
        or_refuse!(trial::check(client, policy, &kinds).await?);

        edit.save(store).await?;
        for object in custom_policy::objects(policy, &kinds) {
            client.ensure(&object, client.get(&object.id).await?.as_ref()).await?;
        }
        or_refuse!(install::until_policies_are_in_force(client).await?);
        edit.record.status.phase = Phase::Ready;
        edit.save(store).await.map(Ok)
    };
    store.retry_locked(&id, attempt).await
}

/// Deletes the policy `name`, even if its record is gone or invalid.
pub async fn delete(store: &Store, name: &str) -> Result<Outcome> {
    or_refuse!(install::ensure(store).await?);
    let client = &store.client;
    let id = Policy::KIND.named(name);
    let attempt = async || {
        let mut edit = RecordEdit::open(store, &id).await?;
        or_refuse!(edit.record.ensure_writable());
        edit.record.status.phase = Phase::Deleting;
        edit.save(store).await?;
        for id in custom_policy::ids(name).into_iter().chain([policy_trial::id(name)]) {
            if let Some(live) = client.get(&id).await? {
                client.delete(&live).await?;
            }
        }
        or_refuse!(install::until_policies_are_in_force(client).await?);
        edit.delete(store).await.map(Ok)
    };
    store.retry_locked(&id, attempt).await
}

/// Removes the policy `name` if its create or destroy never finished.
pub async fn clear_record(store: &Store, name: &str) -> Result<Outcome> {
    or_refuse!(shared::begin_clearing(store, &Policy::KIND.named(name)).await?);
    delete(store, name).await
}
