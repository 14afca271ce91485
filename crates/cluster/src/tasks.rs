//! The two ways to do many things at once.

use futures::StreamExt;
use futures::future::join_all;

use crate::error::{Error, Result};
use crate::refusal::Refusal;

/// Each holds a lock that must be kept alive.
pub(crate) const TENANTS_AT_ONCE: usize = 10;

/// Runs `tasks` side by side. All of them finish before an error is returned, so that none is
/// still writing when a lock is given up, and all of their refusals are reported at once.
pub(crate) async fn all<T, F>(tasks: impl IntoIterator<Item = F>) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>>,
{
    let (mut values, mut refusals) = (Vec::new(), Vec::<Refusal>::new());
    for result in join_all(tasks).await {
        match result {
            Ok(value) => values.push(value),
            Err(Error::Refused(more)) => {
                let new: Vec<_> = more
                    .into_iter()
                    .filter(|it| !refusals.iter().any(|seen| seen.to_string() == it.to_string()))
                    .collect();
                refusals.extend(new);
            }
            Err(error) => return Err(error),
        }
    }
    Error::refuse(refusals).map(|()| values)
}

/// Runs a task for each of many tenants, and gives the outcomes as they came.
pub(crate) async fn a_few_at_a_time<T>(tasks: Vec<impl Future<Output = T>>) -> Vec<T> {
    futures::stream::iter(tasks).buffer_unordered(TENANTS_AT_ONCE).collect().await
}
