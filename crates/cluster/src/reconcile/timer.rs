//! Runs a piece of work whenever one of many deadlines passes.

use std::collections::BTreeSet;
use std::time::Duration;

use tenancy_core::time::{Deadline, Timestamp};
use tokio::sync::mpsc::UnboundedReceiver;

/// A sleep does not notice that the clock was set or the machine suspended, so none is longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);

/// Runs `work` once for all the `deadlines` that have passed, for as long as more can come. If it
/// gives a duration, it is run again after that.
pub async fn at_each<F>(mut deadlines: UnboundedReceiver<Deadline>, work: impl Fn() -> F)
where
    F: Future<Output = Option<Duration>>,
{
    let mut pending = BTreeSet::new();
    loop {
        pending.extend(std::iter::from_fn(|| deadlines.try_recv().ok()));
        let now = Timestamp::now();
        let next: Option<Deadline> = pending.first().copied();
        if next.is_some_and(|deadline| deadline.has_passed(now)) {
            pending.retain(|deadline| !deadline.has_passed(now));
            let again = work().await.and_then(|pause| Timestamp::now().checked_add(pause).ok());
            pending.extend(again.map(Deadline));
            continue;
        }
        let left = next.map(|deadline| deadline.0.duration_since(now).unsigned_abs());
        tokio::select! {
            () = tokio::time::sleep(left.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
            received = deadlines.recv() => match received {
                Some(deadline) => drop(pending.insert(deadline)),
                None => return,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn the_work_runs_once_for_what_has_passed_and_again_if_it_asks_to() {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        for time in ["2001-01-01T00:00:00Z", "2002-01-01T00:00:00Z", "9000-01-01T00:00:00Z"] {
            sender.send(time.parse().unwrap()).unwrap();
        }
        drop(sender);
        let runs = Cell::new(0);
        at_each(receiver, async || (runs.replace(runs.get() + 1) == 0).then_some(Duration::ZERO))
            .await;
        assert_eq!(runs.get(), 2);
    }
}
