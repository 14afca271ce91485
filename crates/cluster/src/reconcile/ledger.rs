//! Keeps the ledger while a process leads.
//!
//! It has watches of its own, so that no repair delays the time at which it learns of a change.

use std::sync::Arc;
use std::time::Duration;

use tenancy_core::ledger::{Month, Second};
use tenancy_core::model::{IntegrationConfig, Spec};
use tenancy_core::record::Record;
use tenancy_core::time::Timestamp;
use tokio::task::JoinHandle;

use super::events::{WatchEvent, Watches};
use super::metrics::{Metrics, Task};
use super::watch::Watch;
use crate::client::{Client, Query};
use crate::memo::lock;
use crate::store::ledger;

/// The most time between two writes, and so the most that a crash can take from the ledger.
const WRITE_INTERVAL: Duration = Duration::from_mins(5);
/// How long the last write may take. Kubernetes kills a pod 30 s after it has told it to stop.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs until it is dropped.
pub async fn keep(watch: &Watch) {
    tokio::join!(follow_changes(watch), keep_time(watch), write_regularly(watch));
}

/// Stops metering, and starts to write what is left. That needs no lock, so no leader waits for it.
pub fn close(metrics: Arc<Metrics>, client: &Client) -> JoinHandle<()> {
    lock(&metrics.bookkeeper).set_prices(None, now());
    let client = client.for_cleanup_within(LAST_WRITE_TIMEOUT);
    tokio::spawn(async move { write(&metrics, &client).await })
}

fn now() -> Second {
    Timestamp::now().as_second()
}

async fn keep_time(watch: &Watch) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        lock(&watch.metrics.bookkeeper).advance(now());
    }
}

async fn follow_changes(watch: &Watch) {
    let endpoint = &watch.connector.endpoint;
    let (mut config_watch, mut config_events) = Watches::new();
    config_watch.keep_to(endpoint, [Query::all(&IntegrationConfig::KIND)].into_iter());
    let (mut watches, mut events) = Watches::new();
    loop {
        let (event, is_of_config) = tokio::select! {
            Some(event) = config_events.recv() => (event, true),
            Some(event) = events.recv() => (event, false),
        };
        watch.count_if_failed(&event);
        let mut bookkeeper = lock(&watch.metrics.bookkeeper);
        match &event {
            WatchEvent::Started(_) if is_of_config => {}
            _ if is_of_config => {
                if event.object().is_some_and(|it| it.id.name != IntegrationConfig::NAME) {
                    continue;
                }
                let config = event.existing().cloned().map(Record::salvage);
                let prices = config.and_then(|it| it.spec::<IntegrationConfig>().ok()?.prices);
                if bookkeeper.set_prices(prices, now()) {
                    (watches, events) = Watches::new();
                }
                watches.keep_to(endpoint, bookkeeper.queries().into_iter());
            }
            WatchEvent::Starting(kind) | WatchEvent::Failed(kind) => bookkeeper.lose(kind, now()),
            WatchEvent::Started(kind) => bookkeeper.catch_up(kind, now()),
            WatchEvent::Present(object)
            | WatchEvent::Changed(object)
            | WatchEvent::Deleted(object) => {
                bookkeeper.set(&object.id, event.existing(), now());
            }
        }
    }
}

async fn write_regularly(watch: &Watch) {
    let mut pruned = None;
    loop {
        tokio::time::sleep(watch.resync.min(WRITE_INTERVAL)).await;
        let cluster = watch.connector.operation(watch.timeout, watch.stop.clone());
        // This comes first, because a new month's sheets take the names of the oldest month's.
        let month = Month::containing(now());
        if pruned != Some(month) {
            match ledger::prune(cluster.client(), month).await {
                Ok(()) => pruned = Some(month),
                Err(error) => fail(&watch.metrics, &error.to_string()),
            }
        }
        write(&watch.metrics, cluster.client()).await;
    }
}

async fn write(metrics: &Metrics, client: &Client) {
    let batch = lock(&metrics.bookkeeper).unwritten(now());
    match Box::pin(ledger::post(client, &batch)).await {
        Ok(()) => lock(&metrics.bookkeeper).settle(&batch),
        Err(cause) => {
            lock(&metrics.bookkeeper).trim_backlog();
            fail(metrics, &cause);
        }
    }
}

fn fail(metrics: &Metrics, cause: &str) {
    tracing::warn!("the upkeep of the ledger failed: {cause}");
    metrics.add_failure(Task::Cost);
}
