//! Keeps the policy that holds all reservations in line with the records of tenants and workspaces.
//!
//! The policy is always made anew from all records, so writers need no lock: one that has read it
//! before another's write gets a conflict, and starts over.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use tenancy_core::guardrail::Reservations;
use tenancy_core::object::ObjectId;
use tenancy_core::refusal::Outcome;
use tenancy_core::report::drift::Drift;

use super::writers::Writers;
use super::{Store, install};
use crate::error::Result;
use crate::memo::lock;
use crate::or_refuse;

/// The API server compiles changed policies once a second.
const TIME_TO_COME_INTO_FORCE: Duration = Duration::from_millis(1200);

/// What this process knows of the policy.
#[derive(Default)]
pub(crate) struct ReservationState {
    /// What the policy had when it was last read or written, if it is this provider's to write.
    in_force: Mutex<Option<Reservations>>,
    /// Whether this process has changed any reservations since then.
    is_stale: AtomicBool,
    /// How many resources are being applied or destroyed.
    writers: Writers,
}

impl ReservationState {
    pub(super) fn note(&self, in_force: Reservations) {
        *lock(&self.in_force) = Some(in_force);
    }

    /// Whether the policy is known not to have what the resource `id` reserves by its `document`, if it
    /// has one.
    fn differs(&self, id: &ObjectId, document: Option<&Value>) -> bool {
        let wanted = document.map(|it| Reservations::of_resource(&id.kind, it)).unwrap_or_default();
        let holder = Reservations::holder(id);
        lock(&self.in_force).as_ref().is_some_and(|it| !it.agree_on(&holder, &wanted))
    }
}

/// Runs `work`, which gives the record `id` this `document` or deletes it, and then renews the policy
/// if need be. Of the resources that are at work together, only the last does that, because the API
/// server compiles the policy anew after each write.
///
/// A failure is a warning, and drift. To fail a create that is complete would leave it in no state.
pub(crate) async fn renewing<T>(
    store: &Store,
    id: &ObjectId,
    document: Option<&Value>,
    work: impl Future<Output = T>,
) -> T {
    let state = &store.install.reservations;
    let writer = state.writers.join();
    let result = Box::pin(work).await;
    if state.differs(id, document) {
        state.is_stale.store(true, Ordering::SeqCst);
    }
    drop(writer);
    if state.writers.are_done() && state.is_stale.swap(false, Ordering::SeqCst) {
        let cause = match Box::pin(install::renew_reservations(store)).await {
            Ok(Ok(())) => return result,
            Ok(Err(refusals)) => refusals.to_string(),
            Err(error) => error.to_string(),
        };
        state.is_stale.store(true, Ordering::SeqCst);
        let title = "The reserved hosts and taints are not up to date";
        store.warnings.add(title, format!("{cause}\n\nRun `tenancy install` to renew them."));
    }
    result
}

/// Renews the policy at once if it lacks what the resource `id` reserves by its `document`, and waits until
/// that is in force. A namespace that passes to the resource would lose its hosts and taints until then.
pub(crate) async fn renew_now(store: &Store, id: &ObjectId, document: &Value) -> Result<Outcome> {
    if store.install.reservations.differs(id, Some(document)) {
        or_refuse!(Box::pin(install::renew_reservations(store)).await?);
        tokio::time::sleep(TIME_TO_COME_INTO_FORCE).await;
    }
    Ok(Ok(()))
}

/// Has the policy renewed after the resource that is at work, which deletes the record `id` beside writing its own.
pub(crate) fn note_end(store: &Store, id: &ObjectId) {
    let state = &store.install.reservations;
    state.is_stale.fetch_or(state.differs(id, None), Ordering::SeqCst);
}

/// Adds to `drift` if the policy, as [`install::drift`] has read it, does not have what the resource `id`
/// reserves by its `document`.
pub(crate) fn add_drift(store: &Store, id: &ObjectId, document: &Value, drift: &mut Drift) {
    if store.install.reservations.differs(id, Some(document)) {
        let policy = tenancy_core::install::reservations::id();
        drift.add(policy, format!("does not have the hosts and taints that {id} lists"));
    }
}
