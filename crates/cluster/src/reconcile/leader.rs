//! What the leader does: it asks for each [`Job`] that a change or the time calls for.

use std::sync::Mutex;
use std::time::Duration;

use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::Kind;
use tenancy_core::time::Deadline;
use tenancy_core::{diff, keys};

use super::events::{WatchEvent, Watches};
use super::index::WatchIndex;
use super::job::{Findings, Job, POLL_INTERVAL};
use super::ledger;
use super::pools::{PoolIndex, demand_queries};
use super::queue::{Queue, Turn};
use super::sleepers::Sleepers;
use super::watch::{Leadership, Watch};
use crate::client::Query;
use crate::memo::lock;

/// The pause before another try at ending access.
const ACCESS_RETRY_DELAY: Duration = Duration::from_secs(2);
/// How long a job waits after a change, because one edit by hand is often several writes.
const DEBOUNCE: Duration = Duration::from_millis(100);

struct Leader<'a> {
    watch: &'a Watch,
    queue: Queue,
    pools: Mutex<PoolIndex>,
    sleepers: Mutex<Sleepers>,
}

/// Runs until it is dropped.
pub async fn lead(watch: &Watch) {
    tracing::info!("leading");
    let (queue, requests) = Queue::new();
    queue.run_after(Duration::ZERO, [Job::Resync]);
    let leader = Leader { watch, queue, pools: Mutex::default(), sleepers: Mutex::default() };
    tokio::join!(
        leader.follow_changes(),
        ledger::keep(watch),
        leader.queue.serve(requests, |job| leader.take_turn(job))
    );
}

impl Leader<'_> {
    /// Watches the cluster, and asks for the job that each change calls for.
    async fn follow_changes(&self) {
        let endpoint = &self.watch.connector.endpoint;
        let mut index = WatchIndex::default();
        let (mut watches, mut events) = Watches::new();
        let (mut workload_watches, mut workload_events) = Watches::new();
        watches.keep_to(endpoint, index.queries());
        loop {
            tokio::select! {
                Some(event) = events.recv() => {
                    self.on_change(event, &mut index);
                    watches.keep_to(endpoint, index.queries());
                    workload_watches.keep_to(endpoint, self.workload_queries());
                }
                Some(event) = workload_events.recv() => {
                    self.watch.count_if_failed(&event);
                    self.soon(lock(&self.pools).note_demand(&event).map(Job::Rebalance));
                    self.soon(lock(&self.sleepers).note(&event).map(Job::Hibernate));
                }
            }
        }
    }

    /// The workloads to watch. The role has a right to them only while there are pools or sleep.
    fn workload_queries(&self) -> impl Iterator<Item = Query> {
        let has_pools = !lock(&self.pools).is_empty();
        let has_sleepers = lock(&self.sleepers).tenants().next().is_some();
        let is_needed = move |it: &Query| has_pools || (has_sleepers && it.kind == Kind::JOB);
        demand_queries().into_iter().filter(is_needed)
    }

    fn on_change(&self, event: WatchEvent, index: &mut WatchIndex) {
        if matches!(event, WatchEvent::Started(_)) {
            self.soon([Job::Resync]);
        }
        self.watch.count_if_failed(&event);
        self.watch.metrics.note(&event);
        if let Some(object) = event.existing() {
            if let Some(deadline) = diff::expiry_of(object) {
                self.queue.run_at(deadline, Job::EndAccess);
            }
            if let Some(deadline) = diff::previews::deadline_of(object)
                && let Some(tenant) = object.label(keys::TENANT)
            {
                self.queue.run_at(deadline, Job::EndPreviews(tenant.to_owned()));
            }
        }
        self.soon(lock(&self.pools).note(&event).map(Job::Rebalance));
        self.soon(lock(&self.sleepers).note(&event).map(Job::Hibernate));
        if let WatchEvent::Deleted(record) = &event
            && record.id.kind == Tenant::KIND
        {
            self.queue.forget_deadlines(&Job::Hibernate(record.id.name.clone()));
        }
        self.soon(index.drifted_by(event).into_iter().map(Job::Repair));
    }

    fn soon(&self, jobs: impl IntoIterator<Item = Job>) {
        self.queue.run_after(DEBOUNCE, jobs);
    }

    async fn take_turn(&self, job: Job) -> Turn {
        let Watch { connector, timeout, stop, metrics, .. } = self.watch;
        let cluster = connector.operation(*timeout, stop.clone());
        let result = job.run(&cluster, &self.pools).await;
        for warning in cluster.warnings().take() {
            tracing::warn!("{}: {}", warning.title, warning.detail);
        }
        match result {
            Ok(found) => {
                self.follow_up(job, found);
                return Turn::Done;
            }
            Err(error) => tracing::warn!("{job} failed: {error}"),
        }
        metrics.add_failure(job.task());
        match job {
            // A backoff would hold up the next binding that expires.
            Job::EndAccess => self.queue.run_after(ACCESS_RETRY_DELAY, [job]),
            Job::Resync => {
                self.watch.leadership.send_replace(Leadership::Unready);
                return Turn::Failed;
            }
            _ => return Turn::Failed,
        }
        Turn::Done
    }

    /// Logs and counts what `job` has `found`, and asks for the jobs that follow from it.
    fn follow_up(&self, job: Job, found: Findings) {
        let Watch { metrics, resync, disclosure, leadership, .. } = self.watch;
        for (tenant, repair) in &found.repairs {
            for line in repair.lines(*disclosure) {
                tracing::info!("tenant {tenant}: {line}");
            }
            metrics.add_repairs(tenant, repair.repaired.len());
        }
        let left = found.repairs.iter().map(|(_, repair)| repair.left.len()).sum();
        if let Some(time) = found.next_run {
            self.queue.run_at(Deadline(time), job.clone());
        }
        self.queue.run_after(POLL_INTERVAL, found.is_unfinished.then(|| job.clone()));
        match &job {
            Job::Repair(tenant) => metrics.set_drift(tenant, left),
            // No watch tells that a namespace has been emptied.
            Job::EndPreviews(_) if left > 0 => self.queue.run_after(*resync, [job]),
            Job::Resync => {
                leadership.send_replace(Leadership::Leader);
                metrics.keep_drift_of(&found.drifted);
                self.soon(lock(&self.pools).tenants().into_iter().map(Job::Rebalance));
                self.soon(lock(&self.sleepers).tenants().map(Job::Hibernate));
                self.queue.run_after(*resync, [job]);
            }
            _ => {}
        }
        self.soon(found.drifted.into_iter().map(Job::Repair));
    }
}
