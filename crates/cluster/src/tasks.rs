//! The ways to do many things at once.

use futures::StreamExt;
pub(crate) use tenancy_core::tasks::{all, all_outcomes};

/// Each tenant that is worked on holds a lock, which must be renewed in time.
pub(crate) const TENANTS_AT_ONCE: usize = 10;

/// Runs a task for each of many tenants, and returns the results in the order in which they came.
pub(crate) async fn a_few_at_a_time<T>(tasks: Vec<impl Future<Output = T>>) -> Vec<T> {
    futures::stream::iter(tasks).buffer_unordered(TENANTS_AT_ONCE).collect().await
}
