//! Watches one kind, and tells of the changes that could be drift.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{Config, Event, watcher};
use tenancy_core::keys;
use tenancy_core::kinds::{ManagedKind, Selection};
use tenancy_core::object::{Kind, Object, ObjectId, entries};
use tokio::sync::mpsc::Sender;

use crate::client::Endpoint;
use crate::connect::explain;

pub enum WatchEvent {
    /// It has been made, changed or deleted.
    Changed(Object),
    /// It was there when the watch began.
    Present(Object),
    /// A watch has begun, or begun again, and anything may have happened before it.
    Restarted,
}

impl WatchEvent {
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Changed(object) | Self::Present(object) => Some(object),
            Self::Restarted => None,
        }
    }
}

/// Sends the changes of `kind` until it is dropped. A watch that fails is begun again.
pub async fn follow(endpoint: Arc<Endpoint>, kind: Kind, events: Sender<WatchEvent>) {
    const LONGEST_PAUSE: Duration = Duration::from_mins(2);
    let mut pause = Duration::ZERO;
    loop {
        let mut has_begun = false;
        if let Err(cause) = watch(&endpoint, &kind, &events, &mut has_begun).await {
            tracing::warn!(
                "cannot watch {} ({cause}); for now only a resync sees them change",
                kind.plural
            );
        }
        pause = if has_begun { Duration::ZERO } else { pause * 2 }
            .clamp(Duration::from_millis(500), LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}

async fn watch(
    endpoint: &Endpoint,
    kind: &Kind,
    events: &Sender<WatchEvent>,
    has_begun: &mut bool,
) -> Result<(), String> {
    let client = endpoint.transport.client().await.map_err(|error| error.to_string())?;
    let version = kind.api_version.rsplit('/').next().unwrap_or_default();
    let resource = ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(kind.group(), version, &kind.name),
        &kind.plural,
    );
    // Records have no label to select them by.
    let is_whole = kind.group() == keys::GROUP
        || ManagedKind::of(kind).is_some_and(|managed| managed.selection == Selection::All);
    let config = if is_whole { Config::default() } else { Config::default().labels(keys::TENANT) };
    let mut stream = pin!(watcher(Api::all_with(Arc::unwrap_or_clone(client), &resource), config));

    let to_object = |live: DynamicObject| {
        let name = live.metadata.name.as_deref().unwrap_or_default();
        Object::new(
            ObjectId { namespace: live.metadata.namespace.clone(), ..kind.named(name) },
            live,
        )
    };
    let mut seen = HashMap::new();
    while let Some(event) = stream.try_next().await.map_err(|error| explain(&error).text)? {
        let event = match event {
            Event::Init => continue,
            Event::InitApply(live) => {
                let object = to_object(live);
                seen.insert(object.uid().to_owned(), fingerprint(&object));
                WatchEvent::Present(object)
            }
            Event::InitDone => {
                *has_begun = true;
                WatchEvent::Restarted
            }
            Event::Apply(live) => {
                let object = to_object(live);
                let now = fingerprint(&object);
                if seen.insert(object.uid().to_owned(), now) == Some(now) {
                    continue;
                }
                WatchEvent::Changed(object)
            }
            Event::Delete(live) => {
                let object = to_object(live);
                seen.remove(object.uid());
                WatchEvent::Changed(object)
            }
        };
        events.send(event).await.map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// A hash of the parts of `object` in which drift can be. That leaves out the status, which in a
/// quota changes with every pod.
fn fingerprint(object: &Object) -> u64 {
    let mut hasher = DefaultHasher::new();
    let is_record = object.id.kind.group() == keys::GROUP;
    for (key, value) in entries(object.body()) {
        match key.as_str() {
            "status" if !is_record => {}
            "metadata" => ["labels", "annotations", "deletionTimestamp"]
                .map(|field| &value[field])
                .hash(&mut hasher),
            _ => (key, value).hash(&mut hasher),
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenancy_core::model::{Spec, Tenant};

    use super::*;

    #[test]
    fn a_quotas_use_is_no_change_but_a_records_status_is() {
        let changes = |kind: &Kind, path: &[&str]| {
            let before = Object::new(kind.named("x"), json!({}));
            let mut after = before.clone();
            after.set(path, "changed");
            fingerprint(&before) != fingerprint(&after)
        };
        assert!(changes(&Kind::RESOURCE_QUOTA, &["spec", "hard", "pods"]));
        assert!(changes(&Kind::RESOURCE_QUOTA, &["metadata", "labels", keys::TENANT]));
        assert!(!changes(&Kind::RESOURCE_QUOTA, &["status", "used", "pods"]));
        assert!(!changes(&Kind::RESOURCE_QUOTA, &["metadata", "resourceVersion"]));
        assert!(changes(&Tenant::KIND, &["status", "phase"]));
    }
}
