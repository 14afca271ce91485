//! Ways to wait for many reads or writes at once.

use futures::future::join_all;

use crate::error::Result;
use crate::refusal::{Outcome, Refusals};

/// Runs `tasks` side by side. All of them finish before an error is returned, so that none is
/// still writing when a lock is given up.
pub async fn all<T, F>(tasks: impl IntoIterator<Item = F>) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>>,
{
    join_all(tasks).await.into_iter().collect()
}

/// Runs `tasks` that can be refused side by side, and returns the refusals of all of them.
pub async fn all_outcomes<T, F>(tasks: impl IntoIterator<Item = F>) -> Result<Outcome<Vec<T>>>
where
    F: Future<Output = Result<Outcome<T>>>,
{
    all(tasks).await.map(Refusals::gather)
}
