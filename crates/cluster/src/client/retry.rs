//! Runs a whole operation again after a conflict, or while a refusal may still pass.

use std::time::Duration;

use futures::TryFutureExt;
use tenancy_core::refusal::{Outcome, Outlook};
use tokio::time::Instant;

use super::Client;
use crate::error::{Error, Result};

const MAX_CONFLICTS: u32 = 10;
/// How long to wait for another resource of the same apply, when nothing orders the two and no other
/// is at work.
const OTHER_RESOURCE: Duration = Duration::from_secs(5);

impl Client {
    /// Runs `attempt` until it succeeds, fails, or is refused for a reason that will not pass.
    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<Outcome<T>>
    where
        F: Future<Output = Result<Outcome<T>>>,
    {
        let mut wait = self.wait();
        let mut conflicts = 0;
        let mut first_refused = None;
        let mut waiting = None;
        loop {
            let seen = match attempt().await.map_err(|error| wait.explain(error)) {
                Ok(Err(refusals)) => {
                    let waiting = waiting.get_or_insert_with(|| self.endpoint.activity.wait());
                    first_refused.take_if(|_| waiting.are_others_at_work());
                    let waited = first_refused.get_or_insert_with(Instant::now).elapsed();
                    if !is_worth_waiting(refusals.outlook(), waited) {
                        return Ok(Err(refusals));
                    }
                    // The time for another resource starts once nothing else is in the way.
                    first_refused.take_if(|_| refusals.outlook() == Outlook::PassesByItself);
                    refusals.to_string()
                }
                // Each of these follows a write by another run, so they come to an end.
                Err(error @ Error::Outdated(_)) => error.to_string(),
                Err(error) if error.is_conflict() && conflicts + 1 < MAX_CONFLICTS => {
                    conflicts += 1;
                    error.to_string()
                }
                result => return result,
            };
            wait.pause(seen).await?;
        }
    }

    /// As [`Self::retry`], for an attempt that cannot be refused.
    pub(crate) async fn retry_conflicts<F>(&self, attempt: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        self.retry(|| attempt().map_ok(Ok)).await.map(drop)
    }
}

fn is_worth_waiting(outlook: Outlook, waited: Duration) -> bool {
    match outlook {
        Outlook::Final => false,
        Outlook::MayPassInThisApply => waited < OTHER_RESOURCE,
        Outlook::PassesByItself => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_resource_is_waited_for_briefly_and_a_deletion_until_the_deadline() {
        let outlooks = [Outlook::Final, Outlook::MayPassInThisApply, Outlook::PassesByItself];
        let after = |waited| outlooks.map(|outlook| is_worth_waiting(outlook, waited));
        assert_eq!(after(Duration::ZERO), [false, true, true]);
        assert_eq!(after(OTHER_RESOURCE), [false, false, true]);
    }
}
