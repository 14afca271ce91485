//! Keeps the objects of the `reconcile` block in line with the records.
//!
//! The integration config's apply writes them all. Any other apply, in whatever state, renews only the
//! role for the features in use. That is always made anew from all records, and read again after each
//! write, so writers need no lock.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tenancy_core::keys;
use tenancy_core::model::{IntegrationConfig, Policy, Reconcile, Spec, Tenant};
use tenancy_core::object::Object;
use tenancy_core::reconciler::{self, Need, Needs};
use tenancy_core::record::Record;
use tenancy_core::refusal::Outcome;
use tenancy_core::report::drift::Drift;
use tenancy_core::revision::{REVISION, revision_of};
use tenancy_core::template::{self, TemplatedObject};

use super::writers::Writers;
use super::{Mode, Reader, Store};
use crate::error::Result;
use crate::memo::lock;
use crate::tasks::all;
use crate::{or_refuse, templates};

/// What the writes of this process mean for the role.
#[derive(Default)]
pub(crate) struct ReconcilerState {
    /// The resources that are being applied or destroyed.
    writers: Writers,
    writes: Mutex<Writes>,
    renewal: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Writes {
    /// The needs for which the role has been renewed, or is about to be.
    seen: BTreeSet<Need>,
    may_lack_rights: bool,
    may_have_too_many: bool,
}

impl ReconcilerState {
    /// Notes that a record has changed from `before` to `after`.
    pub(super) fn note(&self, before: Option<&Record>, after: Option<&Record>) {
        let Some(kind) = before.or(after).map(|it| &it.id().kind) else { return };
        if *kind != Tenant::KIND {
            let [before, after] =
                [before, after].map(|it| it.map(|it| (&it.stored()["spec"], &it.status.chart)));
            lock(&self.writes).may_lack_rights |=
                ![IntegrationConfig::KIND, Policy::KIND].contains(kind) && before != after;
            return;
        }
        let [before, after] = [before, after]
            .map(|it| it.map(Needs::of_tenant).unwrap_or_default().for_reconcile().0);
        let mut writes = lock(&self.writes);
        for need in before.difference(&after) {
            writes.seen.remove(need);
            writes.may_have_too_many = true;
        }
        for need in after.difference(&before) {
            writes.may_lack_rights |= writes.seen.insert(need.clone());
        }
    }
}

/// Runs `work`, which writes records, and then renews the role if need be. A new right is granted at
/// once. One that is no longer needed goes with the last of the resources that are at work together.
///
/// A failure is a warning, and drift. To fail a create that is complete would leave it in no state.
pub async fn renewing<T>(store: &Store, work: impl Future<Output = T>) -> T {
    let state = &store.install.reconciler;
    let counted = state.writers.join();
    let result = Box::pin(work).await;
    drop(counted);

    let _turn = state.renewal.lock().await;
    {
        let mut writes = lock(&state.writes);
        if !(writes.may_lack_rights || (writes.may_have_too_many && state.writers.are_done())) {
            return result;
        }
        (writes.may_lack_rights, writes.may_have_too_many) = (false, false);
    }
    let cause = match Box::pin(store.client.retry(|| renew_role(store))).await {
        Ok(Ok(())) => return result,
        Ok(Err(refusals)) => refusals.to_string(),
        Err(error) => error.to_string(),
    };
    lock(&state.writes).may_have_too_many = true;
    let detail = format!("{cause}\n\nThe next apply of the integration config renews them.");
    store.warnings.add("The rights of reconcile are not up to date", detail);
    result
}

async fn renew_role(store: &Store) -> Result<Outcome> {
    let mut written = None;
    // The role is read before the records, so that it has changed if they are outdated.
    while let Some(live) = store.client.get(&reconciler::features_role_id()).await?
        && is_own(&live)
        && !is_newer(&live)
    {
        let desired = marked(or_refuse!(role_anew(store, Some(&live)).await?));
        // What admission changes in it would be drift for ever.
        if written.as_ref() == Some(&desired.object) || !write(store, &desired, Some(&live)).await?
        {
            break;
        }
        written = Some(desired.object);
    }
    Ok(Ok(()))
}

/// Makes the objects as `block` has them.
pub(crate) async fn converge(store: &Store, block: &Reconcile) -> Result<Outcome> {
    let client = &store.client;
    let role = client.get(&reconciler::features_role_id()).await?;
    if role.as_ref().is_some_and(is_newer) {
        return Ok(Ok(()));
    }
    let desired =
        reconciler::objects(block, Some(or_refuse!(role_anew(store, role.as_ref()).await?)));
    delete_all_but(store, &desired).await?;
    for object in desired {
        let live = client.get(&object.id).await?;
        write(store, &marked(object), live.as_ref()).await?;
    }
    // A tenant that was stored meanwhile may have found no role to renew.
    renew_role(store).await
}

/// Removes what a block has made, if any has.
pub(crate) async fn remove(store: &Store) -> Result<()> {
    // This role is made first and deleted last.
    match store.client.get(&reconciler::features_role_id()).await? {
        Some(role) if is_own(&role) => delete_all_but(store, &[]).await,
        _ => Ok(()),
    }
}

async fn delete_all_but(store: &Store, kept: &[Object]) -> Result<()> {
    for id in reconciler::ids().iter().rev().filter(|id| kept.iter().all(|it| it.id != **id)) {
        if let Some(live) = store.client.get(id).await?.filter(is_own) {
            store.client.delete(&live).await?;
        }
    }
    Ok(())
}

/// Adds how the objects of `block` differ from what the records call for.
pub(crate) async fn add_drift(
    reader: Reader<'_>,
    block: &Reconcile,
    drift: &mut Drift,
) -> Result<()> {
    let needs = match Needs::read_for_reconcile(&reader).await? {
        Ok(needs) => needs,
        Err(refusals) => {
            drift.add_refusals(refusals.iter());
            return Ok(());
        }
    };
    let role = reader.get(&reconciler::features_role_id()).await?;
    let desired =
        reconciler::objects(block, Some(reconciler::features_role(&needs, role.as_ref())));
    let live = all(desired.iter().map(|it| reader.get(&it.id)).collect::<Vec<_>>()).await?;
    if live.iter().flatten().any(is_newer) {
        return Ok(());
    }
    for (desired, live) in desired.into_iter().zip(live) {
        drift.add_templated(&marked(desired), live.as_ref());
    }
    Ok(())
}

/// The role for features, by the records as they are now.
async fn role_anew(store: &Store, live: Option<&Object>) -> Result<Outcome<Object>> {
    let store = Store { snapshot: Arc::default(), ..store.clone() };
    let needs = Box::pin(Needs::read_for_reconcile(&store.reader(Mode::Refresh))).await?;
    Ok(needs.map(|needs| reconciler::features_role(&needs, live)))
}

/// Returns whether it had to.
async fn write(store: &Store, desired: &TemplatedObject, live: Option<&Object>) -> Result<bool> {
    let drift = live.map(|live| template::drift(desired, live));
    if drift.as_ref().is_some_and(Vec::is_empty) {
        return Ok(false);
    }
    let client = &store.client;
    templates::send(client, desired, live, &drift.unwrap_or_default()).await?;
    // Whoever has made it, as from the manifest, owns the defaults in it. Those would look like additions.
    if live.is_some()
        && let Some(written) = client.get(&desired.object.id).await?
        && !template::drift(desired, &written).is_empty()
    {
        let is_theirs =
            |entry: &Value| entry["manager"] != keys::MANAGER && entry["subresource"].is_null();
        templates::disown(client, written, is_theirs).await?;
    }
    Ok(true)
}

fn marked(object: Object) -> TemplatedObject {
    let object = object
        .with_label(keys::RECONCILE, "true")
        .with_annotation(keys::REVISION, &REVISION.to_string());
    TemplatedObject::of_record(IntegrationConfig::KIND.named(IntegrationConfig::NAME), object)
}

/// What someone has applied from the manifest is theirs, until a block takes it over.
fn is_own(object: &Object) -> bool {
    object.label(keys::RECONCILE).is_some()
}

fn is_newer(object: &Object) -> bool {
    revision_of(object).is_some_and(|revision| revision > REVISION)
}
