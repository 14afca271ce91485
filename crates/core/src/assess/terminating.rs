//! Reads a tenant's namespaces that are being deleted.
//!
//! Kubernetes deletes their quotas at once, but a finalizer can keep their claims for days. So they count
//! against a pool and against `max` until they are gone.

use crate::admission::Leftovers;
use crate::error::Result;
use crate::keys;
use crate::object::{Kind, Object};
use crate::source::{Query, Source};
use crate::tasks::all;

/// The namespaces of `tenant` that are being deleted.
pub async fn namespaces(source: &dyn Source, tenant: &str) -> Result<Vec<Object>> {
    // This LIST is the same for every tenant, so that a plan makes it only once.
    let query = Query::all(&Kind::NAMESPACE).labelled(keys::TENANT);
    let mut found =
        source.list(&Query { fields: Some("status.phase=Terminating".into()), ..query }).await?;
    found.retain(|it| {
        it.is_terminating()
            && it.label(keys::TENANT) == Some(tenant)
            && it.label(keys::RELEASED).is_none()
    });
    Ok(found)
}

/// What is still in each of the [`namespaces`] of `tenant`.
pub async fn leftovers(source: &dyn Source, tenant: &str) -> Result<Vec<Leftovers>> {
    let read = async |namespace: Object| {
        let objects = super::observe::counted_objects(source, &namespace.id.name).await?;
        Ok(Leftovers { namespace, objects })
    };
    all(namespaces(source, tenant).await?.into_iter().map(read).collect::<Vec<_>>()).await
}
