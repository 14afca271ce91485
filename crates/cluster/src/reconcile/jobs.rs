//! What the leader does. Each job runs by itself, so that none waits for another.

use std::sync::Mutex;
use std::time::Duration;

use tenancy_core::cost::{Grouping, Level};
use tenancy_core::diff;
use tenancy_core::time::{Deadline, Timestamp};
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use super::events::{self, WatchEvent};
use super::index::WatchIndex;
use super::metrics::Task;
use super::pools::PoolIndex;
use super::queue::for_each_tenant;
use super::rebalance::follow_use;
use super::repair::{self, Repair};
use super::sleepers::{self, Sleepers};
use super::timer;
use super::watch::{Leadership, Watch};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::memo::lock;
use crate::{inspect, tenant};

/// How long to stay away after a failure.
pub const RETRY: Duration = Duration::from_secs(5);
/// The same for access that should have ended.
const RETRY_ACCESS: Duration = Duration::from_secs(2);
/// How long a repair waits before it starts, because one edit by hand is often several writes.
const SETTLE: Duration = Duration::from_millis(100);

/// The ways to ask for each job. A send cannot fail, because the jobs end only together.
struct Jobs<'a> {
    watch: &'a Watch,
    /// For a look at all tenants.
    sweep: Notify,
    repairs: UnboundedSender<String>,
    rebalances: UnboundedSender<String>,
    binding_deadlines: UnboundedSender<Deadline>,
    preview_deadlines: UnboundedSender<Deadline>,
    hibernations: UnboundedSender<String>,
    sleep_deadlines: UnboundedSender<Deadline>,
    pools: Mutex<PoolIndex>,
    sleepers: Mutex<Sleepers>,
}

/// Runs until it is dropped.
pub async fn lead(watch: &Watch) {
    tracing::info!("leading");
    let (repairs, to_repair) = mpsc::unbounded_channel();
    let (rebalances, to_rebalance) = mpsc::unbounded_channel();
    let (binding_deadlines, bindings_due) = mpsc::unbounded_channel();
    let (preview_deadlines, previews_due) = mpsc::unbounded_channel();
    let (hibernations, to_hibernate) = mpsc::unbounded_channel();
    let (sleep_deadlines, sleep_due) = mpsc::unbounded_channel();
    let jobs = Jobs {
        watch,
        sweep: Notify::new(),
        repairs,
        rebalances,
        binding_deadlines,
        preview_deadlines,
        hibernations,
        sleep_deadlines,
        pools: Mutex::default(),
        sleepers: Mutex::default(),
    };
    tokio::join!(
        jobs.follow_changes(),
        jobs.keep_sweeping(),
        jobs.keep_metering(),
        for_each_tenant(to_repair, |tenant| jobs.repair(tenant)),
        for_each_tenant(to_rebalance, |tenant| jobs.rebalance(tenant)),
        for_each_tenant(to_hibernate, |tenant| jobs.hibernate(tenant)),
        timer::at_each(sleep_due, || {
            ask(&jobs.hibernations, lock(&jobs.sleepers).due(Timestamp::now()));
            std::future::ready(None)
        }),
        timer::at_each(bindings_due, || jobs.end_access()),
        timer::at_each(previews_due, || jobs.end_previews()),
    );
}

impl Jobs<'_> {
    /// Watches the cluster, and asks for the job that each change calls for.
    async fn follow_changes(&self) {
        let endpoint = &self.watch.connector.endpoint;
        let (sender, mut events) = mpsc::channel(1024);
        let (demand_sender, mut demand_events) = mpsc::channel(1024);
        let mut demand_sources = Vec::from(PoolIndex::sources());
        let mut index = WatchIndex::new();
        // The watches end when this is dropped.
        let mut watches = JoinSet::new();
        loop {
            for query in index.take_new_watches() {
                watches.spawn(events::follow(endpoint.clone(), query, sender.clone()));
            }
            // A cluster without pools is spared these watches, and the role needs no right to them.
            if !lock(&self.pools).is_empty() {
                for query in demand_sources.drain(..) {
                    watches.spawn(events::follow(endpoint.clone(), query, demand_sender.clone()));
                }
            }
            tokio::select! {
                Some(event) = events.recv() => self.on_change(event, &mut index),
                Some(event) = demand_events.recv() => {
                    self.count_if_failed(&event);
                    ask(&self.rebalances, lock(&self.pools).note_demand(&event));
                }
            }
        }
    }

    fn on_change(&self, event: WatchEvent, index: &mut WatchIndex) {
        if matches!(event, WatchEvent::Started) {
            self.sweep.notify_one();
        }
        self.count_if_failed(&event);
        self.watch.metrics.note(&event);
        ask(&self.binding_deadlines, event.existing().and_then(diff::expiry_of));
        ask(&self.preview_deadlines, event.existing().and_then(diff::previews::deadline_of));
        ask(&self.rebalances, lock(&self.pools).note_quota(&event));
        ask(&self.hibernations, lock(&self.sleepers).note(&event));
        ask(&self.repairs, index.drifted_by(event));
    }

    fn count_if_failed(&self, event: &WatchEvent) {
        if matches!(event, WatchEvent::Failed) {
            self.watch.metrics.add_failure(Task::Watch);
        }
    }

    /// Works out the costs from time to time. Without prices, or after a failure, there are none.
    async fn keep_metering(&self) {
        if !self.watch.serves_metrics {
            return;
        }
        loop {
            let grouping = || Grouping::By(Level::Environment);
            let work =
                async |cluster: &Cluster| Box::pin(inspect::cost(&cluster.store, grouping())).await;
            let report = self.attempt(Task::Cost, "the adding up of costs", work).await;
            self.watch.metrics.set_cost(report.and_then(Result::ok));
            tokio::time::sleep(self.watch.resync).await;
        }
    }

    /// Looks at all tenants from time to time, for what no watch has shown.
    async fn keep_sweeping(&self) {
        loop {
            let look = async |cluster: &Cluster| repair::drifted(cluster).await;
            let Some(drifted) = self.attempt(Task::Resync, "a look at all tenants", look).await
            else {
                self.watch.leadership.send_replace(Leadership::Unready);
                tokio::time::sleep(RETRY).await;
                continue;
            };
            self.watch.leadership.send_replace(Leadership::Leader);
            self.watch.metrics.keep_drift_of(&drifted);
            ask(&self.repairs, drifted);
            ask(&self.rebalances, lock(&self.pools).tenants());
            ask(&self.hibernations, lock(&self.sleepers).tenants());
            tokio::time::sleep(SETTLE).await;
            let _ = tokio::time::timeout(self.watch.resync, self.sweep.notified()).await;
        }
    }

    /// Gives whether it has succeeded.
    async fn repair(&self, tenant: String) -> bool {
        tokio::time::sleep(SETTLE).await;
        let work = async |cluster: &Cluster| Box::pin(repair::repair(cluster, &tenant)).await;
        let Some(repair) =
            self.attempt(Task::Repair, &format!("the repair of tenant {tenant}"), work).await
        else {
            tokio::time::sleep(RETRY).await;
            return false;
        };
        self.log(&tenant, &repair);
        self.watch.metrics.set_drift(&tenant, repair.left.len());
        true
    }

    /// Gives whether it has succeeded.
    async fn rebalance(&self, tenant: String) -> bool {
        tokio::time::sleep(SETTLE).await;
        let demands = || lock(&self.pools).demands_of(&tenant);
        let work = async |cluster: &Cluster| {
            Box::pin(follow_use(&cluster.store, &tenant, demands))
                .await
                .map(Result::unwrap_or_default)
        };
        let Some(found) = self
            .attempt(Task::Pools, &format!("a look at the pools of tenant {tenant}"), work)
            .await
        else {
            tokio::time::sleep(RETRY).await;
            return false;
        };
        self.log(&tenant, &Repair { done: found.moves, ..Repair::default() });
        ask(&self.repairs, found.has_drift.then_some(tenant));
        true
    }

    /// Gives whether it has succeeded.
    async fn hibernate(&self, tenant: String) -> bool {
        let work =
            async |cluster: &Cluster| sleepers::follow_schedules(&cluster.store, &tenant).await;
        let Some((repair, next_change)) = self
            .attempt(Task::Hibernation, &format!("the hibernation of tenant {tenant}"), work)
            .await
        else {
            tokio::time::sleep(RETRY).await;
            return false;
        };
        self.log(&tenant, &repair);
        lock(&self.sleepers).set_next_change(&tenant, next_change);
        ask(&self.sleep_deadlines, next_change.map(Deadline));
        true
    }

    /// Deletes the RoleBindings that have expired. Gives the time after which to try again.
    async fn end_access(&self) -> Option<Duration> {
        let work = async |cluster: &Cluster| {
            let mut store = cluster.store.clone();
            store.client = store.client.hedged();
            tenant::expired_bindings(&store).await
        };
        let Some(expired) =
            self.attempt(Task::Access, "the deletion of expired bindings", work).await
        else {
            return Some(RETRY_ACCESS);
        };
        for (tenant, repaired) in expired {
            self.log(&tenant, &Repair { repaired, ..Repair::default() });
        }
        None
    }

    /// Deletes the previews that have expired. Gives the time after which to try again.
    async fn end_previews(&self) -> Option<Duration> {
        let work = async |cluster: &Cluster| repair::expire_previews(cluster).await;
        let Some(results) =
            self.attempt(Task::Previews, "the deletion of expired previews", work).await
        else {
            return Some(RETRY);
        };
        let pause = |(tenant, result): (String, Result<Repair>)| match result {
            Ok(repair) => {
                self.log(&tenant, &repair);
                // No watch tells that a namespace has been emptied.
                (!repair.left.is_empty()).then_some(self.watch.resync)
            }
            Err(error) => {
                self.fail(
                    Task::Previews,
                    &format!("the deletion of the previews of tenant {tenant}"),
                    &error,
                );
                Some(RETRY)
            }
        };
        results.into_iter().filter_map(pause).min()
    }

    async fn attempt<T>(
        &self,
        task: Task,
        what: &str,
        work: impl AsyncFnOnce(&Cluster) -> Result<T>,
    ) -> Option<T> {
        let Watch { connector, timeout, stop, .. } = self.watch;
        let cluster = connector.operation(*timeout, stop.clone());
        let outcome = work(&cluster).await;
        for warning in cluster.warnings().take() {
            tracing::warn!("{}: {}", warning.title, warning.detail);
        }
        outcome.inspect_err(|error| self.fail(task, what, error)).ok()
    }

    fn fail(&self, task: Task, what: &str, error: &Error) {
        tracing::warn!("{what} failed: {error}");
        self.watch.metrics.add_failure(task);
    }

    fn log(&self, tenant: &str, repair: &Repair) {
        for line in repair.lines(self.watch.disclosure) {
            tracing::info!("tenant {tenant}: {line}");
        }
        self.watch.metrics.add_repairs(tenant, repair.repaired.len());
    }
}

fn ask<T>(job: &UnboundedSender<T>, requests: impl IntoIterator<Item = T>) {
    for request in requests {
        let _ = job.send(request);
    }
}
