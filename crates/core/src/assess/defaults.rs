//! The classes and the host that the API server fills into an object that names none.

use crate::error::{Error, Result};
use crate::guardrail::ClusterDefaults;
use crate::install::reservations;
use crate::object::{Kind, Object};
use crate::source::{Features, Query, Source};
use crate::time::Timestamp;

/// The default classes and the volumes. What the caller may not read is left out, with a warning.
pub async fn cluster_defaults(source: &dyn Source, now: Timestamp) -> Result<ClusterDefaults> {
    let (defaults, unread) = readable_defaults(source).await?;
    for kind in unread {
        let title = format!("Cannot list {}", kind.plural);
        source.warnings().add(title, "The verdict takes none of them into account.");
    }
    Ok(ClusterDefaults { now: Some(now), ..defaults })
}

/// The default classes, the volumes and the reservations, and the kinds that the caller may not read for them.
pub async fn readable_defaults(source: &dyn Source) -> Result<(ClusterDefaults, Vec<Kind>)> {
    let mut unread = Vec::new();
    let mut readable = |kind: &Kind, result: Result<Vec<Object>>| match result {
        Err(error) if error.code() == Some(403) => {
            unread.push(kind.clone());
            Ok::<_, Error>(Vec::new())
        }
        result => result,
    };
    let mut list = async |kind: Kind| readable(&kind, source.list(&Query::all(&kind)).await);
    let priority = list(Kind::PRIORITY_CLASS).await?;
    let runtimes = list(Kind::RUNTIME_CLASS).await?;
    let storage = list(Kind::STORAGE_CLASS).await?;
    let ingress = list(Kind::INGRESS_CLASS).await?;
    let volumes = list(Kind::VOLUME).await?;
    let Kind { api_version, name, .. } = Kind::OPENSHIFT_INGRESS_CONFIG;
    let route_settings = match source.kind(&api_version, &name).await? {
        Some((kind, _)) => list(kind).await?,
        None => Vec::new(),
    };
    let reserved = source.get_any(&reservations::id()).await.map(Vec::from_iter);
    let reserved = readable(&Kind::POLICY, reserved)?;
    let Features { minor_version, fills_node_selector } = source.features().await?;
    let mut defaults = ClusterDefaults {
        reservations: reserved.first().map(reservations::read).unwrap_or_default(),
        route_domain: route_settings.first().and_then(route_domain),
        fills_node_selector,
        minor_version,
        priority_class: lowest_default(&priority),
        storage_class: newest_default(&storage, "storageclass"),
        ingress_class: newest_default(&ingress, "ingressclass"),
        ..ClusterDefaults::default()
    };
    for object in volumes.iter().chain(&priority).chain(&runtimes) {
        defaults.note(object.body());
    }
    Ok((defaults, unread))
}

/// The defaults that a pod gets, and the reservations that it has to keep to.
pub async fn for_pods(source: &dyn Source) -> Result<ClusterDefaults> {
    let [priorities, runtimes] =
        [Kind::PRIORITY_CLASS, Kind::RUNTIME_CLASS].map(|it| Query::all(&it));
    let (priorities, runtimes, Features { minor_version, fills_node_selector }) =
        futures::try_join!(source.list(&priorities), source.list(&runtimes), source.features())?;
    let reserved = source.get_any(&reservations::id()).await?;
    let mut defaults = ClusterDefaults {
        reservations: reserved.as_ref().map(reservations::read).unwrap_or_default(),
        priority_class: lowest_default(&priorities),
        minor_version,
        fills_node_selector,
        ..ClusterDefaults::default()
    };
    for class in priorities.iter().chain(&runtimes) {
        defaults.note(class.body());
    }
    Ok(defaults)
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
