//! Watches kinds, and begins again whenever that fails.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{Config, DefaultBackoff, Event, watcher};
use tenancy_core::object::{Kind, Object, ObjectId};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_util::task::AbortOnDropHandle;

use super::queue::MAX_RETRY_DELAY;
use crate::client::{Endpoint, Query};
use crate::connect::explain;

/// How long one request watches a kind that can expire. The watcher takes a request that lasts five seconds
/// longer for dead, so a silent connection cannot hide an `expires` for long.
const EXPIRING_WATCH_SECONDS: u32 = 10;
/// How many objects a watch holds at once while it begins. All kinds begin together, and a parsed object
/// takes some 20 KB.
const PAGE_SIZE: u32 = 100;
/// How many events may wait for the leader. The watches pause while that many do.
const BACKLOG: usize = 32;

pub enum WatchEvent {
    /// A watch of this kind begins, or begins again, and anything may have happened before it.
    Starting(Kind),
    /// An object that was there when the watch began.
    Present(Object),
    /// All that was there has been sent.
    Started(Kind),
    /// An object that has been made or changed.
    Changed(Object),
    Deleted(Object),
    /// The watch has failed, and will begin again.
    Failed(Kind),
}

impl WatchEvent {
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Present(object) | Self::Changed(object) | Self::Deleted(object) => Some(object),
            Self::Starting(_) | Self::Started(_) | Self::Failed(_) => None,
        }
    }

    /// The object, unless it is gone.
    pub fn existing(&self) -> Option<&Object> {
        self.object().filter(|_| !matches!(self, Self::Deleted(_)))
    }
}

/// The watches that send to one receiver. They end when this is dropped.
pub struct Watches {
    events: Sender<WatchEvent>,
    running: HashMap<Query, AbortOnDropHandle<()>>,
}

impl Watches {
    pub fn new() -> (Self, Receiver<WatchEvent>) {
        let (events, receiver) = mpsc::channel(BACKLOG);
        (Self { events, running: HashMap::new() }, receiver)
    }

    /// Starts those of `queries` that are not watched yet, and ends all others.
    pub fn keep_to(&mut self, endpoint: &Arc<Endpoint>, queries: impl Iterator<Item = Query>) {
        let queries: HashSet<_> = queries.collect();
        self.running.retain(|query, _| queries.contains(query));
        for query in queries {
            self.running.entry(query).or_insert_with_key(|query| {
                AbortOnDropHandle::new(tokio::spawn(follow(
                    endpoint.clone(),
                    query.clone(),
                    self.events.clone(),
                )))
            });
        }
    }
}

/// Sends the changes to what `query` selects in all namespaces, until it is dropped.
async fn follow(endpoint: Arc<Endpoint>, query: Query, events: Sender<WatchEvent>) {
    let mut backoff = DefaultBackoff::default();
    loop {
        let mut has_begun = false;
        if let Err(cause) = watch(&endpoint, &query, &events, &mut has_begun).await {
            tracing::warn!(
                "cannot watch {} ({cause}); if that is for lack of a right, see `tenancy rbac \
                 --for reconcile`",
                query.kind.plural
            );
            let _ = events.send(WatchEvent::Failed(query.kind.clone())).await;
        }
        if has_begun {
            backoff.reset();
        }
        tokio::time::sleep(backoff.next().unwrap_or(MAX_RETRY_DELAY)).await;
    }
}

async fn watch(
    endpoint: &Endpoint,
    query: &Query,
    events: &Sender<WatchEvent>,
    has_begun: &mut bool,
) -> Result<(), String> {
    let connections = endpoint.transport.connections().await.map_err(|error| error.to_string())?;
    let watching = Box::pin(watch_with(connections.client.clone(), query, events, has_begun));
    connections.unless_abandoned(watching).await.unwrap_or(Ok(()))
}

async fn watch_with(
    client: kube::Client,
    Query { kind, labels, fields, .. }: &Query,
    events: &Sender<WatchEvent>,
    has_begun: &mut bool,
) -> Result<(), String> {
    let version = kind.api_version.rsplit('/').next().unwrap_or_default();
    let resource = ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(kind.group(), version, &kind.name),
        &kind.plural,
    );
    let config = Config {
        label_selector: labels.clone(),
        field_selector: fields.clone(),
        timeout: [Kind::ROLE_BINDING, Kind::NETWORK_POLICY]
            .contains(kind)
            .then_some(EXPIRING_WATCH_SECONDS),
        page_size: Some(PAGE_SIZE),
        ..Config::default()
    };
    let mut stream = pin!(watcher(Api::all_with(client, &resource), config));

    let to_object = |live: DynamicObject| {
        let name = live.metadata.name.as_deref().unwrap_or_default();
        Object::new(
            ObjectId { namespace: live.metadata.namespace.clone(), ..kind.named(name) },
            live,
        )
    };
    while let Some(event) = stream.try_next().await.map_err(|error| explain(&error).text)? {
        *has_begun |= matches!(event, Event::InitDone);
        let event = match event {
            Event::Init => WatchEvent::Starting(kind.clone()),
            Event::InitApply(live) => WatchEvent::Present(to_object(live)),
            Event::InitDone => WatchEvent::Started(kind.clone()),
            Event::Apply(live) => WatchEvent::Changed(to_object(live)),
            Event::Delete(live) => WatchEvent::Deleted(to_object(live)),
        };
        events.send(event).await.map_err(|error| error.to_string())?;
    }
    Ok(())
}
