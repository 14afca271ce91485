//! A record's lock: a Lease in `tenancy-system` that expires if its holder dies.
//!
//! A Lease has expired only once it has been seen unchanged for its whole duration. The time that
//! its holder has written into it is never trusted, so the clocks of two machines need not agree.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::json;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::{keys, names};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::client::Client;
use crate::error::{Error, Result};

const DURATION: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(3);
/// A holder that could not renew for this long stops writing, well before anyone takes over.
const GIVE_UP: Duration = Duration::from_secs(12);

/// Runs `work` while no other process or resource works on `record`.
pub async fn hold<T, F>(client: &Client, record: &ObjectId, work: impl FnOnce() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let client = &client.urgent();
    let lease = acquire(client, record).await?;
    // Renewal is a task of its own, so that work which computes for long cannot hold it up. It ends
    // when the set is dropped.
    let mut renewal = JoinSet::new();
    let (renewed, latest) = watch::channel(lease);
    renewal.spawn(renew(client.clone(), renewed));
    let result = tokio::select! {
        biased;
        _ = renewal.join_next() => return Err(Error::LockLost(record.to_string())),
        result = Box::pin(work()) => result,
    };
    renewal.shutdown().await;
    let lease = latest.borrow().clone();
    if let Err(error) = release(&client.for_cleanup().urgent(), &lease).await {
        tracing::warn!("the lock on {record} will expire by itself: {error}");
    }
    result
}

/// Holds the locks of all `records`. Everyone takes them in the same order, so no two wait for each other.
pub async fn hold_all<'a, T: Send + 'a>(
    client: &'a Client,
    records: BTreeSet<ObjectId>,
    mut work: BoxFuture<'a, Result<T>>,
) -> Result<T> {
    for record in records.into_iter().rev() {
        work = Box::pin(async move { hold(client, &record, || work).await });
    }
    work.await
}

/// Whether someone is at work on `record`. If it has a Lease, this waits until that changes or
/// expires.
pub async fn is_held(client: &Client, record: &ObjectId) -> Result<bool> {
    let Some(first) = client.get(&lease_id(record)).await? else { return Ok(false) };
    let expiry = Instant::now() + duration(&first);
    let mut wait = client.wait();
    loop {
        let has_expired = Instant::now() > expiry;
        let latest = client.get(&first.id).await?;
        if latest.is_none_or(|latest| latest.resource_version() != first.resource_version()) {
            return Ok(true);
        }
        if has_expired {
            return Ok(false);
        }
        wait.pause(format!("{record} is locked by {}", holder(&first))).await?;
    }
}

async fn acquire(client: &Client, record: &ObjectId) -> Result<Object> {
    let me = format!("process {} ({:016x})", std::process::id(), rand::random::<u64>());
    let spec = json!({ "holderIdentity": me, "leaseDurationSeconds": DURATION.as_secs() });
    let fresh = Object::from_json(lease_id(record), json!({ "spec": spec }));
    let mut wait = client.wait();
    let mut attempt = client.create(&renewed(&fresh)).await;
    let mut watched = (String::new(), Instant::now());
    loop {
        match attempt {
            Err(error) if error.is_conflict() || error.is_not_found() => {
                wait.pause(format!("the lock on {record} is busy ({error})")).await?;
            }
            result => return result,
        }
        attempt = loop {
            let Some(held) = client.get(&fresh.id).await.map_err(|error| wait.explain(error))?
            else {
                break client.create(&renewed(&fresh)).await;
            };
            if holder(&held) == me {
                return Ok(held);
            }
            if held.resource_version() != watched.0 {
                watched = (held.resource_version().to_owned(), Instant::now());
            }
            if watched.1.elapsed() > duration(&held) {
                let mut taken = held;
                taken.set(&["spec"], spec.clone());
                break client.replace(&renewed(&taken)).await;
            }
            wait.pause(format!("{record} is locked by {}", holder(&held))).await?;
        };
    }
}

/// Keeps the Lease in `latest` alive, and returns only once it can no longer be trusted.
async fn renew(client: Client, latest: watch::Sender<Object>) {
    let lease = &latest.borrow().clone();
    let mut safe_until = Instant::now() + GIVE_UP;
    while Instant::now() < safe_until {
        tokio::time::sleep_until((Instant::now() + RENEWAL).min(safe_until)).await;
        let started = Instant::now();
        // A renewal has a deadline of its own, because work that has timed out or was interrupted
        // must keep its lock while it winds down.
        let client = client.for_cleanup().urgent();
        let renewal = async {
            match client.get(&lease.id).await? {
                Some(live) if holder(&live) == holder(lease) => {
                    client.replace(&renewed(&live)).await.map(Some)
                }
                _ => Ok(None),
            }
        };
        match tokio::time::timeout_at(safe_until, renewal).await {
            Ok(Ok(Some(next))) => {
                latest.send_replace(next);
                safe_until = started + GIVE_UP;
            }
            Ok(Ok(None)) | Err(_) => return,
            Ok(Err(error)) => tracing::warn!("{error}"),
        }
    }
}

async fn release(client: &Client, lease: &Object) -> Result<()> {
    match client.delete_unchanged(lease).await {
        // A renewal was in flight when the work ended.
        Err(error) if error.is_conflict() => match client.get(&lease.id).await? {
            Some(live) if holder(&live) == holder(lease) => client.delete_unchanged(&live).await,
            _ => Ok(()),
        },
        result => result,
    }
}

pub fn lease_id(record: &ObjectId) -> ObjectId {
    let name = format!("{}-{}", record.kind.name.to_lowercase(), record.name);
    Kind::LEASE.within(keys::SYSTEM_NAMESPACE, &names::truncate_with_hash(&name, "", 253))
}

fn renewed(lease: &Object) -> Object {
    let mut lease = lease.clone();
    lease.set(&["spec", "renewTime"], format!("{:.6}", jiff::Timestamp::now()));
    lease
}

fn holder(lease: &Object) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn duration(lease: &Object) -> Duration {
    let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
    seconds.map_or(DURATION, Duration::from_secs)
}
