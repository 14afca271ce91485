//! Moves the shares of a pool: it writes what core allows, and waits for the statuses to follow.

use std::time::Duration;

use tenancy_core::diff::OnConflict;
use tenancy_core::object::Object;
use tenancy_core::pool::{LiveQuotas, Pool, Shares};
use tokio::time::Instant;

use super::quota_watch::{QuotaWatch, REST_TIMEOUT};
use crate::client::Client;
use crate::error::{Error, Result};
use crate::tasks::all;

/// How long a move may take. Kubernetes' quota controller needs milliseconds. The tenant's lock is
/// held meanwhile, so if the controller is down, a move must end long before the operation's timeout.
const MOVE_TIMEOUT: Duration = Duration::from_secs(20);

/// Takes the quotas of `pool` to their `targets`, or as near as use allows. The tenant's lock must
/// be held.
pub async fn move_to(
    client: &Client,
    watch: &mut QuotaWatch<'_>,
    pool: &Pool,
    targets: &Shares,
    on_conflict: OnConflict,
) -> Result<()> {
    let mut wait = client.wait();
    let started = Instant::now();
    loop {
        let quotas = watch.read().await?;
        let live = LiveQuotas::among(&quotas);
        let writes = pool.writes(&live, targets);
        let seen = match (pool.lagging(&live), writes.first()) {
            (None, None) => return Ok(()),
            (Some(namespace), _) => format!(
                "the status of the ResourceQuota in {namespace} does not follow its spec, so its \
                 share cannot be given to another namespace; is kube-controller-manager running?"
            ),
            (None, Some(quota)) => format!("{} keeps changing", quota.id),
        };
        if started.elapsed() > MOVE_TIMEOUT {
            return Err(Error::Timeout { last_seen: seen });
        }
        if !watch.are_at_rest(&writes) && started.elapsed() < REST_TIMEOUT {
            wait.pause(seen).await?;
            continue;
        }
        let write = async |quota: &Object| match client.replace(quota).await {
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(false),
            result => result.map(|_| true),
        };
        let are_written = all(writes.iter().map(write).collect::<Vec<_>>()).await?;
        if on_conflict == OnConflict::Stop && are_written.contains(&false) {
            return Ok(());
        }
        wait.pause(seen).await?;
    }
}
