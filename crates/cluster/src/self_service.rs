//! What a tenant's owner does with their own credentials: create a namespace, and delete it again.
//!
//! An owner may read a namespace only while they have a role in it. So before it is set up, and
//! once it is gone, the API server answers "forbidden" and does not say whether it exists.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tenancy_core::diff::previews;
use tenancy_core::diff::self_service::{self, Progress};
use tenancy_core::install::AT_THE_CAP;
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::rbac::self_service::{OWNER, RESOURCE};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::render::LIMITS_NAME;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::or_refuse;
use crate::store::Store;
use crate::tenant::execute_or_fail;

/// A reconcile that watches takes far less to renew a preview.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The tenants with self-service of which the caller is an owner.
pub async fn owned_tenants(client: &Client) -> Result<Vec<String>> {
    client.permitted_names(OWNER, keys::GROUP, RESOURCE).await
}

/// Creates the namespace `name` for `tenant`, or renews the one that is there. Returns it once it is
/// set up, and warns if no pod can start in it.
pub async fn create(
    store: &Store,
    tenant: &str,
    name: &str,
    labels: &BTreeMap<String, String>,
) -> Result<Outcome<Object>> {
    let client = &store.client;
    let changes = self_service::create(self_service::requested(tenant, name, labels));
    let id = &Kind::NAMESPACE.named(name);
    let refuse = |cause: String| Ok(Err(Refusal::inapplicable(id, cause).into()));
    let not_set_up = "is not set up yet, which takes `tenancy reconcile` or an apply";
    let mut wait = client.wait();
    let mut is_requested = false;
    loop {
        let state = match if_readable(client, id).await.map_err(|error| wait.explain(error))? {
            Some(live) => match or_refuse!(self_service::progress(tenant, &live)) {
                Progress::Terminating => "is still being deleted",
                Progress::SetUp
                    if is_usable(client, name).await.map_err(|error| wait.explain(error))? =>
                {
                    let live = if is_requested { live } else { renewed(store, live).await? };
                    let quotas =
                        match client.list(&Query::all(&Kind::RESOURCE_QUOTA).within(name)).await {
                            Err(error) if error.is_forbidden() => Vec::new(),
                            quotas => quotas?,
                        };
                    store.warnings.extend(self_service::obstacle(name, &quotas));
                    store.warnings.extend(previews::unreadable_deadline(&live));
                    return Ok(Ok(live));
                }
                Progress::SetUp | Progress::Requested => not_set_up,
            },
            None if is_requested => not_set_up,
            None => match execute_or_fail(store, &changes).await {
                Ok(outcome) => {
                    or_refuse!(outcome);
                    is_requested = true;
                    not_set_up
                }
                Err(error) if error.is_conflict() => {
                    "exists, but you have no access to it: it is being set up or deleted, or is \
                     someone else's"
                }
                Err(error) if error.is_forbidden() => {
                    return refuse(format!(
                        "cannot be created: you are not an owner of tenant {tenant}, or it has \
                         no self-service"
                    ));
                }
                Err(error) => return Err(wait.explain(error)),
            },
        };
        wait.pause(format!("{id} {state}")).await?;
    }
}

/// Asks for a new `ttl` for the `live` namespace, and returns the namespace as it is afterwards.
async fn renewed(store: &Store, live: Object) -> Result<Object> {
    let client = &store.client;
    let Some(request) = self_service::renew(&live) else { return Ok(live) };
    let title = format!("{} is not renewed", live.id.name);
    match execute_or_fail(store, &request).await {
        Err(error) if error.code() == Some(403) => {
            store.warnings.add(title, error.to_string());
            return Ok(live);
        }
        outcome => drop(outcome?),
    }
    let (mut wait, started) = (client.wait(), Instant::now());
    while client.get(&previews::renewal(&live.id.name).id).await?.is_some() {
        if started.elapsed() > RENEWAL_TIMEOUT {
            store
                .warnings
                .add(format!("{title} yet"), "`tenancy reconcile` does that when it next runs.");
            break;
        }
        wait.pause(format!("{title} yet")).await?;
    }
    Ok(client.get(&live.id).await?.unwrap_or(live))
}

/// What [`delete`] has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleted {
    /// Kubernetes is removing the namespace.
    Now,
    /// The namespace does not exist.
    Before,
    /// The caller has no access to a namespace of that name, and cannot find out whether there is
    /// one. An owner has access to each of their previews, so it is none of those.
    OutOfSight,
}

/// Deletes the namespace `name`, if owners may. `tenant` is the one that the caller owns, if that is
/// known.
pub async fn delete(store: &Store, tenant: Option<&str>, name: &str) -> Result<Outcome<Deleted>> {
    let client = &store.client;
    let id = Kind::NAMESPACE.named(name);
    let refuse = |cause: &str| Ok(Err(Refusal::inapplicable(&id, cause).into()));
    let live = match client.get(&id).await {
        Ok(Some(live)) => live,
        Ok(None) => return Ok(Ok(Deleted::Before)),
        Err(error) if error.is_forbidden() => {
            // If it could be created, it does not exist.
            let probe = self_service::requested(tenant.unwrap_or_default(), name, &BTreeMap::new());
            return match client.dry_run(&probe).await {
                Ok(()) => Ok(Ok(Deleted::Before)),
                Err(error)
                    if error
                        .message()
                        .is_some_and(|it| it.starts_with("object is being deleted")) =>
                {
                    Ok(Ok(Deleted::Now))
                }
                Err(error) if error.is_conflict() => {
                    refuse("is not set up yet, or is someone else's")
                }
                Err(error) if error.message().is_some_and(|it| it.contains(AT_THE_CAP)) => {
                    Ok(Ok(Deleted::OutOfSight))
                }
                Err(error) if error.code() == Some(403) => {
                    refuse("cannot be read: it is gone, or you have no role in it")
                }
                Err(error) => Err(error),
            };
        }
        Err(error) => return Err(error),
    };
    match execute_or_fail(store, &or_refuse!(self_service::delete(&live))).await {
        Err(error) if error.is_forbidden() => {
            refuse("can be deleted only by an owner of its tenant")
        }
        result => Ok(result?.map(|_| Deleted::Now)),
    }
}

/// Whether the caller may start a workload in `namespace`, and Kubernetes would admit its pods.
async fn is_usable(client: &Client, namespace: &str) -> Result<bool> {
    let may_create = async |kind: Kind| client.may("create", &kind, Some(namespace)).await;
    if !may_create(Kind::DEPLOYMENT).await? && !may_create(Kind::POD).await? {
        return Ok(false);
    }
    // Admission refuses pods until the quota has been counted, and the default account is there.
    let quota = if_readable(client, &Kind::RESOURCE_QUOTA.within(namespace, LIMITS_NAME)).await?;
    let account = Kind::SERVICE_ACCOUNT.within(namespace, "default");
    let has_account = match client.get(&account).await {
        Err(error) if error.is_forbidden() => true,
        account => account?.is_some(),
    };
    Ok(has_account && quota.is_none_or(|quota| quota["status"]["used"].is_object()))
}

/// The object `id`, or `None` if it does not exist or the caller may not read it.
pub(crate) async fn if_readable(client: &Client, id: &ObjectId) -> Result<Option<Object>> {
    match client.get(id).await {
        Err(error) if error.is_forbidden() => Ok(None),
        result => result,
    }
}
