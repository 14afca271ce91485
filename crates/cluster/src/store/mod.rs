//! The records in a cluster, with their Secrets, their locks and the install that they need.
//!
//! A [`Store`] is the way in. It hands out a [`Reader`] for each [`Mode`], and a record is written
//! through a [`RecordEdit`].

mod admission;
pub(crate) mod budgets;
pub mod former_clusters;
pub mod install;
pub mod ledger;
pub(crate) mod lock;
mod reader;
pub mod reconciler;
mod records;
pub(crate) mod reservations;
pub(crate) mod retired;
mod secrets;
mod shared_reads;
mod snapshot;
pub(crate) mod withdrawals;
mod writers;

use std::sync::Arc;

use futures::TryFutureExt;
pub use tenancy_core::assess::Dependents;
pub(crate) use tenancy_core::assess::shared_records;
use tenancy_core::object::ObjectId;
use tenancy_core::refusal::Outcome;
pub use tenancy_core::source::Mode;
use tenancy_core::source::{PodRanges, Warnings};

pub(crate) use self::admission::until_guarded;
pub(crate) use self::install::InstallState;
pub use self::reader::Reader;
pub(crate) use self::records::RecordEdit;
pub(crate) use self::shared_reads::SharedReads;
pub(crate) use self::snapshot::Snapshot;
use crate::client::{Client, ServedApis};
use crate::error::Result;
use crate::helm::Helm;
use crate::memo::Memo;

/// The records of a cluster, for one operation.
#[derive(Clone)]
pub struct Store {
    pub client: Client,
    pub warnings: Warnings,
    pub(crate) snapshot: Arc<Snapshot>,
    pub(crate) shared_reads: Arc<SharedReads>,
    pub(crate) install: Arc<InstallState>,
    /// The kinds that are served, as the writes of this one operation see them.
    pub(crate) served_apis: Arc<Memo<(), ServedApis>>,
    /// The pods' address ranges, as the writes of this one operation see them.
    pub(crate) pod_ranges: Arc<Memo<(), PodRanges>>,
    pub(crate) helm: Arc<Helm>,
    /// Held by whichever operation of this process is writing allocations, so that it conflicts with no other.
    pub(crate) allocating: Arc<tokio::sync::Mutex<()>>,
}

impl Store {
    /// Runs `attempt` under the lock of `record`, and again for as long as that may help.
    pub(crate) async fn retry_locked<T, F>(
        &self,
        record: &ObjectId,
        attempt: impl Fn() -> F,
    ) -> Result<Outcome<T>>
    where
        F: Future<Output = Result<Outcome<T>>>,
    {
        self.client.retry(|| lock::hold(&self.client, record, &attempt)).await
    }

    /// As [`Self::retry_locked`], but a refusal is returned at once, even if it may pass.
    pub(crate) async fn run_locked<T, F>(
        &self,
        record: &ObjectId,
        attempt: impl Fn() -> F,
    ) -> Result<Outcome<T>>
    where
        F: Future<Output = Result<Outcome<T>>>,
    {
        self.retry_locked(record, || attempt().map_ok(Ok)).await.map(Result::flatten)
    }
}
