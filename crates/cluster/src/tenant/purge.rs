//! Waits for namespaces that have been deleted to go. The provider never strips a finalizer.

use std::time::Duration;

use tenancy_core::object::{Kind, Object};
use tenancy_core::ownership::{holding_up_deletion, what_blocks_deletion};
use tenancy_core::words;
use tokio::time::Instant;

use crate::client::{Client, Query};
use crate::error::{Error, Result};
use crate::inspect::contents;

/// Kubernetes' namespace controller waits this long before it starts on a deleted namespace.
const GRACE: Duration = Duration::from_secs(5);

/// If one of the `namespaces` does not go in time, the error names the pods and the finalizers that hold it.
pub async fn until_all_gone(client: &Client, namespaces: Vec<&Object>) -> Result<()> {
    let expected = Instant::now() + GRACE;
    for namespace in namespaces {
        match until_gone(client, namespace, expected).await {
            Err(Error::Timeout { last_seen }) => {
                let held =
                    match contents::everything(&client.for_cleanup(), &namespace.id.name).await {
                        Ok(objects) => match words::list(holding_up_deletion(&objects)) {
                            held if held.is_empty() => "none has a finalizer".into(),
                            held => held,
                        },
                        Err(error) => format!("what is left could not be listed ({error})"),
                    };
                let last_seen = format!(
                    "{last_seen}. Of its objects, {held}. Run this again once they are gone"
                );
                return Err(Error::Timeout { last_seen });
            }
            result => result?,
        }
    }
    Ok(())
}

async fn until_gone(client: &Client, namespace: &Object, expected: Instant) -> Result<()> {
    let mut wait = client.wait();
    wait.expected = expected;
    while let Some(seen) = client.get(&namespace.id).await.map_err(|error| wait.explain(error))?
        && seen.uid() == namespace.uid()
    {
        let mut cause = what_blocks_deletion(&seen);
        // Kubernetes only counts the pods, and names the finalizers of the claims that wait for them.
        if cause.contains("pods. has") {
            let query = Query::all(&Kind::POD).within(&seen.id.name).metadata_only();
            let pods = holding_up_deletion(&client.list(&query).await.unwrap_or_default());
            if !pods.is_empty() {
                cause = format!(" ({})", words::list(pods));
            }
        }
        wait.pause(format!("{} is still being deleted{cause}", seen.id)).await?;
    }
    Ok(())
}
