//! The clusters that this one was rebuilt from. States that were applied to those work with it.

use tenancy_core::keys;
use tenancy_core::object::{Kind, Object};
use tenancy_core::refusal::Outcome;

use super::{Mode, Store, install};
use crate::error::Result;
use crate::or_refuse;

/// An annotation of `tenancy-system`, with the ids of a former cluster and of this one on each line.
/// It names this cluster too, so that it means nothing in a copy of it. The key is outside
/// `tenancy.tf/`, where a repair of the install would remove it.
const ANNOTATION: &str = "restore.tenancy.tf/former-clusters";

/// Whether `tenancy restore` was told that this cluster takes the place of the cluster `former`.
pub async fn includes(store: &Store, former: &str) -> Result<bool> {
    let line = line(store, former).await?;
    let namespace = system_namespace(store, Mode::Refresh).await?;
    Ok(namespace.is_some_and(|namespace| lines(&namespace).contains(&line)))
}

/// Notes that this cluster takes the place of the cluster `former`.
pub async fn add(store: &Store, former: &str) -> Result<Outcome> {
    or_refuse!(install::ensure(store).await?);
    let line = line(store, former).await?;
    let attempt = async || {
        let namespace = system_namespace(store, Mode::Apply).await?;
        let Some(namespace) = namespace.filter(|it| !lines(it).contains(&line)) else {
            return Ok(());
        };
        let did = format!("let the states of the cluster {former} use this cluster");
        store.client.record_event(&namespace, "Restored", &did).await?;
        let text = [lines(&namespace), vec![line.clone()]].concat().join("\n");
        store.client.replace(&namespace.with_annotation(ANNOTATION, &text)).await.map(drop)
    };
    store.client.retry_conflicts(attempt).await.map(Ok)
}

async fn line(store: &Store, former: &str) -> Result<String> {
    Ok(format!("{former} {}", store.client.cluster_id().await?))
}

async fn system_namespace(store: &Store, mode: Mode) -> Result<Option<Object>> {
    store.reader(mode).get(&Kind::NAMESPACE.named(keys::SYSTEM_NAMESPACE)).await
}

fn lines(namespace: &Object) -> Vec<String> {
    namespace.annotation(ANNOTATION).unwrap_or_default().lines().map(String::from).collect()
}
