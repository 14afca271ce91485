//! Repairs tenants as their objects change, for as long as this process is the leader.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Fuse, FusedFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tenancy_core::object::Kind;
use tenancy_core::{diff, keys};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::events::{self, WatchEvent};
use super::index::WatchIndex;
use super::repair::{self, Repair};
use super::timer;
use crate::cluster::{Cluster, Connector};
use crate::error::{Error, Result};
use crate::store::lock;
use crate::tasks::TENANTS_AT_ONCE;
use crate::tenant;

/// How long to stay away after a failure.
const RETRY: Duration = Duration::from_secs(5);
/// The same for access that should have ended.
const RETRY_ACCESS: Duration = Duration::from_secs(2);
/// How long a repair waits before it starts, because one edit by hand is often several writes.
const SETTLE: Duration = Duration::from_millis(100);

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
    /// How often all tenants are looked at, for what no watch shows.
    pub resync: Duration,
    pub leadership: watch::Sender<Leadership>,
    pub stop: CancellationToken,
}

impl Watch {
    /// Stands for leader again and again, until it is told to stop.
    pub async fn run(&self) {
        // The election uses the same kind of lock that an apply takes on a record.
        let election = Kind::new(keys::GROUP, "Reconcile", "").named("leader");
        while !self.stop.is_cancelled() {
            let cluster = self.connector.operation(Duration::MAX, self.stop.clone());
            let client = cluster.client();
            let term = async {
                // A first request shows that the cluster can be reached, which a standby needs too.
                client.get(&lock::lease_id(&election)).await?;
                self.leadership.send_replace(Leadership::Standby);
                let lead = async || Ok(self.stop.run_until_cancelled(self.lead()).await);
                lock::hold(client, &election, lead).await
            };
            match term.await {
                Ok(_) | Err(Error::Interrupted) => {}
                Err(error) => {
                    self.leadership.send_replace(Leadership::Unready);
                    tracing::warn!("not leading: {error}");
                    self.stop.run_until_cancelled(tokio::time::sleep(RETRY)).await;
                }
            }
        }
    }

    /// Does each of its jobs by itself, so that none waits for another.
    async fn lead(&self) {
        tracing::info!("leading");
        let (bindings, binding_deadlines) = mpsc::unbounded_channel();
        let notify = |event: &WatchEvent| {
            if let Some(deadline) = event.object().and_then(diff::expiry_of) {
                let _ = bindings.send(deadline);
            }
        };
        tokio::join!(
            self.keep_repairing(notify),
            timer::at_each(binding_deadlines, || self.end_access()),
        );
    }

    /// Repairs each tenant whose objects change, and calls `notify` with every event.
    async fn keep_repairing(&self, notify: impl Fn(&WatchEvent)) {
        let (sender, mut events) = mpsc::channel(1024);
        let mut index = WatchIndex::new();
        // The watches end when this is dropped.
        let mut watches = JoinSet::new();
        let mut waiting = BTreeSet::<String>::new();
        let mut busy = BTreeSet::<String>::new();
        let mut is_sweep_due = false;
        let mut repairs = FuturesUnordered::new();
        let mut sweep = Fuse::<BoxFuture<'_, Option<Vec<String>>>>::terminated();
        let mut resync = tokio::time::interval(self.resync);
        loop {
            for kind in index.take_new_kinds() {
                watches.spawn(events::follow(
                    self.connector.endpoint.clone(),
                    kind,
                    sender.clone(),
                ));
            }
            tokio::select! {
                Some(event) = events.recv().map(|event| event.inspect(&notify)) => match event {
                    WatchEvent::Changed(object) => waiting.extend(index.note(object)),
                    WatchEvent::Present(object) => drop(index.note(object)),
                    WatchEvent::Restarted => is_sweep_due = true,
                },
                _ = resync.tick() => is_sweep_due = true,
                found = &mut sweep => match found {
                    Some(found) => waiting.extend(found),
                    None => is_sweep_due = true,
                },
                Some((tenant, has_failed)) = repairs.next() => {
                    busy.remove(&tenant);
                    if has_failed { waiting.insert(tenant); }
                }
            }
            if is_sweep_due && sweep.is_terminated() {
                is_sweep_due = false;
                sweep = self.sweep().boxed().fuse();
            }
            let next: Vec<_> =
                waiting.difference(&busy).take(TENANTS_AT_ONCE - busy.len()).cloned().collect();
            for tenant in next {
                waiting.remove(&tenant);
                busy.insert(tenant.clone());
                repairs.push(self.repair(tenant));
            }
        }
    }

    /// Deletes the RoleBindings that have expired. Gives the time after which to try again.
    async fn end_access(&self) -> Option<Duration> {
        let work = async |cluster: &Cluster| tenant::expired_bindings(&cluster.store).await;
        let Some(expired) = self.attempt("the deletion of expired bindings", work).await else {
            return Some(RETRY_ACCESS);
        };
        for (tenant, repaired) in expired {
            log(&tenant, &Repair { repaired, ..Repair::default() });
        }
        None
    }

    /// The tenants that need a repair, or `None` if the look failed.
    async fn sweep(&self) -> Option<Vec<String>> {
        let found = self
            .attempt("a look at all tenants", async |cluster| repair::drifted(cluster).await)
            .await;
        self.leadership.send_replace(if found.is_some() {
            Leadership::Leader
        } else {
            Leadership::Unready
        });
        tokio::time::sleep(if found.is_some() { SETTLE } else { RETRY }).await;
        found
    }

    /// Gives `tenant` back, with whether it is to be tried again.
    async fn repair(&self, tenant: String) -> (String, bool) {
        tokio::time::sleep(SETTLE).await;
        let repair = self
            .attempt(&format!("the repair of tenant {tenant}"), async |cluster| {
                repair::repair(cluster, &tenant).await
            })
            .await;
        if let Some(repair) = &repair {
            log(&tenant, repair);
        }
        if repair.is_none() {
            tokio::time::sleep(RETRY).await;
        }
        (tenant, repair.is_none())
    }

    async fn attempt<T>(
        &self,
        what: &str,
        work: impl AsyncFnOnce(&Cluster) -> Result<T>,
    ) -> Option<T> {
        let cluster = self.connector.operation(self.timeout, self.stop.clone());
        let outcome = work(&cluster).await;
        for warning in cluster.warnings().take() {
            tracing::warn!("{}: {}", warning.title, warning.detail);
        }
        outcome.inspect_err(|error| tracing::warn!("{what} failed: {error}")).ok()
    }
}

fn log(tenant: &str, repair: &Repair) {
    for line in repair.lines() {
        tracing::info!("tenant {tenant}: {line}");
    }
}
