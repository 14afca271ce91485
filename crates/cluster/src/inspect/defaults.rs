//! The classes and the host that the API server fills into an object that names none.

use std::sync::Mutex;

use tenancy_core::admission::minor_of;
use tenancy_core::guardrail::ClusterDefaults;
use tenancy_core::install::reservations;
use tenancy_core::object::{Kind, Object};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::memo::lock;
use crate::store::{Reader, Store};

/// The default classes and the volumes. What the caller may not read is left out, with a warning.
pub async fn cluster_defaults(store: &Store) -> Result<ClusterDefaults> {
    let (defaults, unread) = readable_defaults(store).await?;
    for kind in unread {
        let title = format!("Cannot list {}", kind.plural);
        store.warnings.add(title, "The verdict takes none of them into account.");
    }
    Ok(defaults)
}

/// The default classes, the volumes and the reservations, and the kinds that the caller may not read for them.
pub async fn readable_defaults(store: &Store) -> Result<(ClusterDefaults, Vec<Kind>)> {
    let unread = Mutex::new(Vec::new());
    let list = async |kind: Kind| match store.client.list(&Query::all(&kind)).await {
        Err(error) if error.code() == Some(403) => {
            lock(&unread).push(kind);
            Ok(Vec::new())
        }
        result => result,
    };
    let (priority, storage, ingress, volumes) = tokio::try_join!(
        list(Kind::PRIORITY_CLASS),
        list(Kind::STORAGE_CLASS),
        list(Kind::INGRESS_CLASS),
        list(Kind::VOLUME),
    )?;
    let route_settings = match store.client.served_kind(&Kind::OPENSHIFT_INGRESS_CONFIG).await? {
        Some(kind) => list(kind).await?,
        None => Vec::new(),
    };
    let reserved = match store.client.get(&reservations::id()).await {
        Err(error) if error.code() == Some(403) => {
            lock(&unread).push(Kind::POLICY);
            None
        }
        policy => policy?,
    };
    let mut defaults = ClusterDefaults {
        reservations: reserved.as_ref().map(reservations::read).unwrap_or_default(),
        route_domain: route_settings.first().and_then(route_domain),
        fills_node_selector: fills_node_selector(&store.client).await?,
        minor_version: minor_of(store.client.version().await?),
        priority_class: lowest_default(&priority),
        storage_class: newest_default(&storage, "storageclass"),
        ingress_class: newest_default(&ingress, "ingressclass"),
        ..ClusterDefaults::default()
    };
    for volume in &volumes {
        defaults.note_volume(volume.body());
    }
    let unread = lock(&unread).clone();
    Ok((defaults, unread))
}

/// Those of the defaults that a pod gets.
pub(super) async fn for_pods(reader: Reader<'_>) -> Result<ClusterDefaults> {
    let client = reader.client();
    let query = Query::all(&Kind::PRIORITY_CLASS);
    let (classes, version, fills_node_selector) =
        tokio::try_join!(reader.list(&query), client.version(), fills_node_selector(client))?;
    Ok(ClusterDefaults {
        priority_class: lowest_default(&classes),
        minor_version: minor_of(version),
        fills_node_selector,
        ..ClusterDefaults::default()
    })
}

/// Whether the install gives pods their tenant's default node selector on this cluster.
pub async fn fills_node_selector(client: &Client) -> Result<bool> {
    Ok(client.mutating_policies().await?.is_some())
}

fn route_domain(settings: &Object) -> Option<String> {
    let domains = ["appsDomain", "domain"].map(|field| settings["spec"][field].as_str());
    domains.into_iter().flatten().find(|domain| !domain.is_empty()).map(String::from)
}

/// Of several default PriorityClasses, Kubernetes takes the one with the lowest value.
fn lowest_default(classes: &[Object]) -> Option<String> {
    let defaults = classes.iter().filter(|class| class["globalDefault"] == true);
    defaults.min_by_key(|class| class["value"].as_i64()).map(|it| it.id.name.clone())
}

/// Of several other default classes, Kubernetes takes the newest, and of those the first by name.
/// `prefix` is the start of the annotation that marks a default.
fn newest_default(classes: &[Object], prefix: &str) -> Option<String> {
    let keys = ["", ".beta"].map(|stage| format!("{prefix}{stage}.kubernetes.io/is-default-class"));
    let is_default = |class: &&Object| keys.iter().any(|key| class.annotation(key) == Some("true"));
    let defaults = classes.iter().rev().filter(is_default);
    let newest = defaults.max_by_key(|class| class["metadata"]["creationTimestamp"].as_str());
    newest.map(|it| it.id.name.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_newest_default_storage_class_wins_and_then_the_first_by_name() {
        let class = |name, created, is_default| {
            let body = json!({ "metadata": { "creationTimestamp": created } });
            Object::new(Kind::STORAGE_CLASS.named(name), body)
                .with_annotation("storageclass.kubernetes.io/is-default-class", is_default)
        };
        let classes = [
            class("a", "2024", "true"),
            class("b", "2025", "true"),
            class("c", "2025", "true"),
            class("d", "2026", "false"),
        ];
        assert_eq!(newest_default(&classes, "storageclass").as_deref(), Some("b"));
    }

    #[test]
    fn the_lowest_default_priority_class_wins() {
        let class = |name, value, is_default| {
            Object::new(
                Kind::PRIORITY_CLASS.named(name),
                json!({ "value": value, "globalDefault": is_default }),
            )
        };
        let classes = [class("a", 3, true), class("b", 2, true), class("c", 1, false)];
        assert_eq!(lowest_default(&classes).as_deref(), Some("b"));
    }
}
