//! Writes one object of a template, or lets go of it. What to write or delete is decided in
//! [`tenancy_core::diff`].

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenancy_core::diff::templated::TemplatedWrite;
use tenancy_core::object::{Object, elements};
use tenancy_core::refusal::{Outcome, Outlook, Refusal};
use tenancy_core::template::{self, FieldDrift, TemplatedObject};
use tenancy_core::{keys, words};

use crate::client::Client;
use crate::error::{Error, Failure, Result};

/// Applies the object on the server's side. `live` is the latest version of `write.live`.
pub async fn write(
    client: &Client,
    write: &TemplatedWrite,
    live: Option<&Object>,
) -> Result<Outcome> {
    let TemplatedWrite { desired, drift, immutable_field, .. } = write;
    let sent = async {
        match live.filter(|_| immutable_field.is_some()) {
            Some(live) => client.delete_and_wait(live).await?,
            None => return send(client, desired, live, drift).await,
        }
        client.apply(&desired.object, true).await
    };
    outcome_of(write, sent.await)
}

/// Leaves the live object to the tenant's members.
pub async fn stop_syncing(client: &Client, write: &TemplatedWrite) -> Result<Outcome> {
    let Some(live) = &write.live else { return Ok(Ok(())) };
    outcome_of(write, unprotect(client, live).await)
}

/// If the API server has rejected the object, that is a refusal: it is this one tenant's trouble,
/// and must not fail the write of a record that many tenants share.
fn outcome_of(write: &TemplatedWrite, result: Result<()>) -> Result<Outcome> {
    let Err(error) = result else { return Ok(Ok(())) };
    let is_rejection = error.is_rejection();
    let error = if write.desired.sensitive { without_values(error) } else { error };
    if !is_rejection {
        return Err(error);
    }
    Ok(Err(write.desired.origin.refusal(&write.tenant, error, Outlook::Final).into()))
}

/// Waits for the deleted `object` to go. The tenant's lock is held meanwhile, so a longer wait is a
/// refusal, which an apply tries again and a repair does not.
pub async fn until_finalized(client: &Client, object: &Object) -> Result<Outcome> {
    const TIMEOUT: Duration = Duration::from_secs(10);
    let (mut wait, started) = (client.wait(), Instant::now());
    while let Some(live) = client.get(&object.id).await?.filter(|it| it.uid() == object.uid()) {
        let refusal =
            Refusal::Finalizing { finalizers: words::list(live.finalizers()), id: live.id };
        if started.elapsed() > TIMEOUT {
            return Ok(Err(refusal.into()));
        }
        wait.pause(refusal.to_string()).await?;
    }
    Ok(Ok(()))
}

/// Makes `object` one that members may change and delete.
pub async fn unprotect(client: &Client, object: &Object) -> Result<()> {
    let mut unprotected = object.clone();
    for key in [keys::PROTECTED, keys::SHARED_WITH_OTHERS, keys::DIGEST] {
        unprotected.remove(&["metadata", "annotations", key]);
    }
    client.replace(&unprotected).await.map(drop)
}

/// Makes `live` as `desired`, from which it has this `drift`.
pub async fn send(
    client: &Client,
    desired: &TemplatedObject,
    live: Option<&Object>,
    drift: &[FieldDrift],
) -> Result<()> {
    let latest = match live {
        // A server-side apply leaves the fields that others have added, so an update removes those
        // first.
        Some(live) => Some(match template::repaired(desired, live, drift) {
            Some(repaired) => disown_update(client, client.replace(&repaired).await?).await?,
            None => disown_update(client, live.clone()).await?,
        }),
        None => None,
    };
    let mut object = desired.object.clone();
    // Whoever has changed or deleted it since may have withdrawn what it would grant.
    if let Some(latest) = latest.filter(|it| it.id.kind.gives_access()) {
        object.set(&["metadata", "uid"], latest.uid());
        object.set(&["metadata", "resourceVersion"], latest.resource_version());
    }
    client.apply(&object, live.is_some()).await
}

/// Takes the provider's plain updates out of the `managedFields` of `object`. Such an update would
/// go on owning its fields, and then no later apply could remove them.
async fn disown_update(client: &Client, object: Object) -> Result<Object> {
    disown(client, object, |it| it["manager"] == keys::MANAGER && it["operation"] == "Update").await
}

/// Takes the entries that `is_dropped` picks out of the `managedFields` of `object`.
pub async fn disown(
    client: &Client,
    mut object: Object,
    is_dropped: impl Fn(&Value) -> bool,
) -> Result<Object> {
    let managers = elements(&object["metadata"]["managedFields"]);
    let mut others = managers.to_vec();
    others.retain(|entry| !is_dropped(entry));
    if others.len() == managers.len() {
        return Ok(object);
    }
    // To the API server an empty list means "as they are", and one empty entry means "none".
    if others.is_empty() {
        others.push(json!({}));
    }
    object.set(&["metadata", "managedFields"], others);
    client.replace(&object).await
}

/// The API server quotes the values that it refuses. RBAC's refusals quote none, and neither
/// does the failure to reach a webhook.
fn without_values(mut error: Error) -> Error {
    if !error.is_forbidden()
        && !error.is_webhook_down()
        && let Error::Request { failure: Failure::Status { message, .. }, .. } = &mut error
    {
        *message = "the reason is withheld, for it can quote a sensitive value".into();
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_withheld_unless_it_is_a_missing_right() {
        let shown = without_values(Error::answered(422, "Invalid value: \"hunter2\"")).to_string();
        assert!(shown.contains("withheld") && !shown.contains("hunter2"), "{shown}");
        let by_rbac = Error::answered(403, "secrets is forbidden: User \"ci\" cannot patch");
        assert!(without_values(by_rbac).is_forbidden());
    }
}
