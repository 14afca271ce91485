//! Notes on a record what an apply takes away. That needs no lock, because any other write of the
//! record then conflicts with it.

use serde_json::Value;
use tenancy_core::diff::withdrawal::{GivesAccess, between};
use tenancy_core::record::{Record, Status};
use tenancy_core::time::Timestamp;

use super::{RecordEdit, Store};
use crate::error::{Error, Result};
use crate::memo::lock;

/// A withdrawal that an apply has to carry out.
pub(crate) struct Noted {
    /// The record with the withdrawal, whether or not it could be stored.
    pub record: Record,
    stored: Result<()>,
}

/// Notes what is withdrawn if the resource that Terraform's state has as `prior` gets the `next`
/// document, or is destroyed. `from_state` adds to the status what else the state knows.
pub(crate) async fn note<S: GivesAccess>(
    store: &Store,
    prior: &S,
    next: Option<(&S, &Value)>,
    from_state: impl Fn(&mut Status),
) -> Option<Noted> {
    let id = prior.record_id();
    let with_note = |stored: Option<&Record>| {
        let withdrawal = between(prior, stored, next, Timestamp::now())?;
        let mut record = stored.cloned().unwrap_or_else(|| Record::new(id.clone()));
        record.status.withdrawal = Some(withdrawal);
        from_state(&mut record.status);
        Some(record)
    };
    // If the record cannot be read, the state alone tells.
    let noted = std::sync::Mutex::new(with_note(None));
    let attempt = async || {
        let stored = store.fresh().get(&id).await?.map(Record::salvage);
        let record = with_note(stored.as_ref());
        lock(&noted).clone_from(&record);
        // Nothing is repaired from a record that is missing, or whose destroy has begun.
        let stored = stored.filter(|it| !it.status.phase.is_being_destroyed());
        let Some((stored, record)) = stored.zip(record) else { return Ok(()) };
        stored.ensure_writable()?;
        let mut edit = RecordEdit::from_stored(stored);
        edit.record = record;
        edit.save(store).await
    };
    let mut stored = store.client.retry_conflicts(&attempt).await;
    // Without the note, a repair gives the access back. That is worth a second try, whatever failed.
    if stored.as_ref().is_err_and(|error| error.code().is_some()) {
        stored = store.client.retry_conflicts(&attempt).await;
    }
    let record = lock(&noted).take()?;
    Some(Noted { record, stored })
}

impl Noted {
    /// Fails unless the withdrawal is stored, and was carried out with this `result`.
    pub fn conclude(self, result: Result<()>) -> Result<()> {
        let summary = self.record.status.withdrawal.map(|it| it.describe()).unwrap_or_default();
        match (result, self.stored) {
            (Err(Error::AccessRemains { places, cause, .. }), _) => {
                Err(Error::AccessRemains { summary, places, cause })
            }
            (Ok(()), Err(cause)) if !matches!(cause, Error::Interrupted | Error::Record(_)) => {
                Err(Error::WithdrawalNotStored { summary, cause: Box::new(cause) })
            }
            (result, stored) => result.and(stored),
        }
    }
}
