//! The Kubernetes API, for objects of any kind. It knows nothing of tenants or records.
//!
//! "Could not read" never means "gone": `None` comes only from Kubernetes' own `NotFound`, and a
//! list is whole or an error. Every request and every wait ends at the deadline of its operation.

mod activity;
mod connections;
mod discovery;
mod identity;
mod list;
mod objects;
mod paths;
mod retry;
mod token_request;
mod transport;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use tenancy_core::object::Kind;
pub use tenancy_core::source::Query;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::activity::{Activity, Running};
pub(crate) use self::discovery::{Served, ServedApis};
pub(crate) use self::identity::Caller;
pub(crate) use self::list::Item;
use self::transport::Transport;
use crate::connect::Connection;
use crate::error::{Error, Failure, Result};

/// How long even a very busy API server may take to serve the kind of a new CRD.
pub(crate) const TIME_TO_SERVE_A_CRD: Duration = Duration::from_secs(30);

/// One API server, as all operations of a process share it. Nothing connects before the first
/// request.
pub(crate) struct Endpoint {
    pub transport: Transport,
    pub activity: Arc<Activity>,
    cluster_id: OnceCell<String>,
    version: OnceCell<String>,
    mutating_policies: OnceCell<Option<Kind>>,
}

impl Endpoint {
    pub fn new(connection: Connection) -> Arc<Self> {
        let transport = Transport::new(connection);
        Arc::new(Self {
            transport,
            activity: Arc::default(),
            cluster_id: OnceCell::new(),
            version: OnceCell::new(),
            mutating_policies: OnceCell::new(),
        })
    }
}

/// The API server, for one operation.
#[derive(Clone)]
pub struct Client {
    endpoint: Arc<Endpoint>,
    deadline: Instant,
    stop: CancellationToken,
    /// Whether its requests wait for their turn among all that the process has to send.
    queues: bool,
    is_hedged: bool,
}

impl Client {
    /// A client whose requests and waits end after `timeout`, or on `stop`.
    pub(crate) fn new(endpoint: Arc<Endpoint>, timeout: Duration, stop: CancellationToken) -> Self {
        const YEAR: Duration = Duration::from_hours(365 * 24);
        Self {
            endpoint,
            deadline: Instant::now() + timeout.min(YEAR),
            stop,
            queues: true,
            is_hedged: false,
        }
    }

    /// What else this process is doing.
    pub(crate) fn activity(&self) -> &Activity {
        &self.endpoint.activity
    }

    /// A client for tidying up, which works even after a timeout or an interrupt.
    pub(crate) fn for_cleanup(&self) -> Self {
        self.for_cleanup_within(Duration::from_secs(5))
    }

    pub(crate) fn for_cleanup_within(&self, timeout: Duration) -> Self {
        let client = Self::new(self.endpoint.clone(), timeout, CancellationToken::new());
        Self { is_hedged: self.is_hedged, ..client }
    }

    /// This client, with requests that go ahead of all that are waiting to be sent. It is for
    /// locks, which would expire behind the thousands of requests of a large tenant.
    pub(crate) fn urgent(&self) -> Self {
        Self { queues: false, ..self.clone() }
    }

    /// This client, with requests that notice within seconds when the open connections have gone
    /// silent, and then replace those for the whole process. A slow request is sent twice.
    pub(crate) fn hedged(&self) -> Self {
        Self { is_hedged: true, ..self.clone() }
    }

    /// The UID of `kube-system`, which tells one cluster from another.
    pub async fn cluster_id(&self) -> Result<&str> {
        let id = Kind::NAMESPACE.named("kube-system");
        let read = async || match self.get(&id).await? {
            Some(namespace) => Ok(namespace.uid().to_owned()),
            None => {
                Err(Error::Request { action: format!("read {id}"), failure: Failure::NotServed })
            }
        };
        self.endpoint.cluster_id.get_or_try_init(read).await.map(String::as_str)
    }

    /// Runs `work` until the deadline, at which the error says what was `last_seen`.
    pub(crate) async fn within_deadline<T>(
        &self,
        last_seen: &str,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let limited = tokio::time::timeout_at(self.deadline, work);
        let finished = self.stop.run_until_cancelled(limited).await.ok_or(Error::Interrupted)?;
        finished.map_err(|_| Error::Timeout { last_seen: last_seen.to_owned() })
    }

    async fn sleep(&self, duration: Duration) -> Result<()> {
        let sleep = tokio::time::sleep(duration);
        self.stop.run_until_cancelled(sleep).await.ok_or(Error::Interrupted)
    }
}
