//! The requests that put a namespace to sleep and wake it, besides those for its quota and its pods.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tenancy_core::hibernation::{self, CONTROLLERS};
use tenancy_core::k8s::PodCount;
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::time::Timestamp;

use super::quota_watch::CACHE_DELAY;
use crate::client::{Client, Query};
use crate::error::Result;
use crate::store::Store;
use crate::tasks::all;

/// The pause before controllers that still lack pods are made to try a second time.
const SECOND_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Deletes the quota by which `namespace` sleeps. A controller that has been refused all night waits
/// a quarter of an hour between its tries, so each that lacks pods is then made to try now.
pub async fn wake(store: &Store, namespace: &str) -> Result<()> {
    let client = &store.client;
    if let Some(quota) = client.get(&hibernation::quota_id(namespace)).await? {
        client.delete(&quota).await?;
    }
    for pause in [CACHE_DELAY, SECOND_RETRY_DELAY] {
        tokio::time::sleep(pause).await;
        match retry_controllers(client, namespace).await {
            Err(error) if error.is_forbidden() || error.is_rejection() => {
                store
                    .warnings
                    .add(format!("Pods may be slow to return to {namespace}"), error.to_string());
                break;
            }
            Ok(false) => break,
            result => result.map(drop)?,
        }
    }
    Ok(())
}

/// Resumes the Jobs in `namespace` that the sleep has suspended. Annotates each CronJob, and each
/// controller that lacks pods, which has it try again at once. Returns whether there were any.
async fn retry_controllers(client: &Client, namespace: &str) -> Result<bool> {
    let now = Timestamp::now().to_string();
    let retry = async |workload: Object| {
        if workload.annotation(keys::SUSPENDED).is_some() {
            // Kubernetes checks the deadline of a resumed Job before it resets the start time.
            if workload["spec"]["suspend"] == true {
                client.merge_status(&workload.id, &json!({ "startTime": null })).await?;
            }
            suspend(client, &workload.id, false).await?;
        } else if workload.id.kind == Kind::CRON_JOB
            || PodCount::from_controller(&workload).missing() > 0
        {
            client.annotate(&workload.id, keys::RETRIED, &now).await?;
        } else {
            return Ok(false);
        }
        Ok(true)
    };
    // Each kind goes by itself, because an older role has no right to Jobs.
    let of_kind = async |kind: Kind| {
        let workloads = client.list(&Query::all(&kind).within(namespace)).await?;
        all(workloads.into_iter().map(retry).collect::<Vec<_>>()).await
    };
    let kinds = CONTROLLERS.into_iter().chain([Kind::JOB, Kind::CRON_JOB]);
    let results: Result<Vec<_>> = join_all(kinds.map(of_kind)).await.into_iter().collect();
    Ok(results?.concat().contains(&true))
}

/// Suspends `job` for a sleep, or resumes it.
pub async fn suspend(client: &Client, job: &ObjectId, is_suspended: bool) -> Result<()> {
    let annotations = json!({ keys::SUSPENDED: is_suspended.then_some("true") });
    let spec = json!({ "suspend": is_suspended });
    client.merge(job, &json!({ "metadata": { "annotations": annotations }, "spec": spec })).await
}

/// Gives the namespace `name` the label of a sleep, or takes that off.
pub async fn set_label(client: &Client, name: &str, is_asleep: bool) -> Result<()> {
    let attempt = async || {
        let live = client.get(&Kind::NAMESPACE.named(name)).await?;
        let Some(mut namespace) = live.filter(|it| it.label(keys::ASLEEP).is_some() != is_asleep)
        else {
            return Ok(());
        };
        if namespace.remove(&["metadata", "labels", keys::ASLEEP]).is_none() {
            namespace = namespace.with_label(keys::ASLEEP, "true");
        }
        client.replace(&namespace).await.map(drop)
    };
    client.retry_conflicts(attempt).await
}
