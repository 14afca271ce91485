//! `tenancy reconcile --watch`: elects one process to lead, which is then the [`leader`].

use std::sync::Arc;
use std::time::Duration;

use tenancy_core::disclosure::Disclosure;
use tenancy_core::reconciler;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::events::WatchEvent;
use super::metrics::{Metrics, Task};
use super::queue::MAX_RETRY_DELAY;
use super::{HELM_RUNS, leader, ledger};
use crate::cluster::Connector;
use crate::error::Error;
use crate::store::lock;

/// Where a process stands among those that watch one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leadership {
    /// It has not reached the cluster yet, or its last look at it failed.
    Unready,
    Standby,
    Leader,
}

/// A process that keeps repairing.
pub struct Watch {
    pub connector: Arc<Connector>,
    /// How long one look or repair may take.
    pub timeout: Duration,
    /// How often all tenants are checked, for changes that no watch reports.
    pub resync: Duration,
    pub leadership: watch::Sender<Leadership>,
    pub metrics: Arc<Metrics>,
    /// Which values the log quotes.
    pub disclosure: Disclosure,
    pub stop: CancellationToken,
}

impl Watch {
    /// Counts `event` in the metrics if it tells of a watch that has failed.
    pub(super) fn count_if_failed(&self, event: &WatchEvent) {
        if matches!(event, WatchEvent::Failed(_)) {
            self.metrics.add_failure(Task::Watch);
        }
    }

    /// Stands for leader again and again, until it is told to stop.
    pub async fn run(&self) {
        self.connector.helm.limit_to(HELM_RUNS);
        // The election uses the same kind of lock that an apply takes on a record.
        let election = reconciler::election();
        while !self.stop.is_cancelled() {
            let cluster = self.connector.operation(Duration::MAX, self.stop.clone());
            // A leader and a standby both ask for the Lease all the time, which makes it a heartbeat.
            let client = &cluster.client().hedged();
            let term = async {
                // A first request shows that the cluster can be reached, which a standby needs too.
                client.get(&lock::lease_id(&election)).await?;
                self.leadership.send_replace(Leadership::Standby);
                let lead = async || Ok(self.stop.run_until_cancelled(leader::lead(self)).await);
                lock::hold(client, &election, lead).await
            };
            let ended = term.await;
            self.metrics.forget();
            let last_write = ledger::close(self.metrics.clone(), client);
            match ended {
                Ok(_) | Err(Error::Interrupted) => {}
                Err(error) => {
                    self.leadership.send_replace(Leadership::Unready);
                    match error {
                        Error::LockLost(_) => {
                            tracing::warn!("not leading: the Lease was not renewed in time");
                        }
                        error => tracing::warn!("not leading: {error}"),
                    }
                    self.stop.run_until_cancelled(tokio::time::sleep(MAX_RETRY_DELAY)).await;
                }
            }
            if self.stop.is_cancelled() {
                let _ = last_write.await;
            }
        }
    }
}
