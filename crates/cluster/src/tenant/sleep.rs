//! The requests that wake a namespace.

use std::time::Duration;

use tenancy_core::hibernation::{self, CONTROLLERS};
use tenancy_core::k8s::PodCount;
use tenancy_core::keys;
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
            Ok(0) => break,
            result => result.map(drop)?,
        }
    }
    Ok(())
}

/// Annotates each controller in `namespace` that lacks pods, which has it try again at once. Returns
/// the number of controllers that it annotated.
async fn retry_controllers(client: &Client, namespace: &str) -> Result<usize> {
    let queries = CONTROLLERS.each_ref().map(|kind| Query::all(kind).within(namespace));
    let mut controllers = all(queries.each_ref().map(|query| client.list(query))).await?.concat();
    controllers.retain(|it| PodCount::from_controller(it).missing() > 0);
    let now = Timestamp::now().to_string();
    let retries = controllers.iter().map(|it| client.annotate(&it.id, keys::RETRIED, &now));
    Ok(all(retries.collect::<Vec<_>>()).await?.len())
}
