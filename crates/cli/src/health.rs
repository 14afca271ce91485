//! The HTTP server of `tenancy reconcile --watch`, for probes and metrics.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{HeaderMap, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tenancy_cluster::Connector;
use tenancy_cluster::reconcile::{Leadership, Metrics};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

const METRICS: &str = "/metrics";
/// How long one connection may take.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Anyone who can connect can have a token reviewed, and must not crowd out the repairs.
const MAX_REVIEWS: usize = 2;

pub struct Health {
    pub leadership: watch::Receiver<Leadership>,
    pub metrics: Arc<Metrics>,
    pub readers: Readers,
}

/// Who may read the metrics.
pub enum Readers {
    Anyone,
    /// Whoever may read the API server's own metrics.
    Authorized {
        connector: Arc<Connector>,
        reviews: Semaphore,
    },
}

impl Readers {
    pub fn authorized_by(connector: Arc<Connector>) -> Self {
        Self::Authorized { connector, reviews: Semaphore::new(MAX_REVIEWS) }
    }

    /// The answer for a request with these `headers`, if it is not to get the metrics.
    async fn refusal(&self, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let Self::Authorized { connector, reviews } = self else { return None };
        let unknown = (StatusCode::UNAUTHORIZED, "send a bearer token that the API server accepts");
        let Some(token) = bearer_token(headers) else { return Some(unknown) };
        let _permit = reviews.acquire().await;
        let cluster = connector.operation(TIMEOUT, CancellationToken::new());
        match cluster.client().bearer_may_get(token, METRICS).await {
            Ok(Some(true)) => None,
            Ok(Some(false)) => {
                Some((StatusCode::FORBIDDEN, "this takes the ClusterRole tenancy:metrics"))
            }
            Ok(None) => Some(unknown),
            Err(error) => {
                tracing::warn!("cannot tell who asks for {METRICS}: {error}");
                Some((StatusCode::SERVICE_UNAVAILABLE, "the token could not be reviewed"))
            }
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
}

impl Health {
    pub async fn serve(self, listener: TcpListener) {
        let health = Arc::new(self);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let health = health.clone();
            let service = hyper::service::service_fn(move |request: Request<_>| {
                let (health, (head, _)) = (health.clone(), request.into_parts());
                async move { health.answer(head.uri.path(), &head.headers).await }
            });
            let served = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(tokio::time::timeout(TIMEOUT, served));
        }
    }

    async fn answer(
        &self,
        path: &str,
        headers: &HeaderMap,
    ) -> hyper::http::Result<Response<String>> {
        let leadership = *self.leadership.borrow();
        let (status, text) = match (path, leadership) {
            (METRICS, _) => {
                let Some(refusal) = self.readers.refusal(headers).await else {
                    let text = self.metrics.text(leadership == Leadership::Leader);
                    return Response::builder()
                        .header(CONTENT_TYPE, Metrics::CONTENT_TYPE)
                        .body(text);
                };
                refusal
            }
            ("/healthz", _) => (StatusCode::OK, "ok"),
            ("/readyz", Leadership::Leader) => (StatusCode::OK, "leader"),
            ("/readyz", Leadership::Standby) => (StatusCode::OK, "standby"),
            ("/readyz", Leadership::Unready) => (StatusCode::SERVICE_UNAVAILABLE, "unready"),
            _ => (StatusCode::NOT_FOUND, "not found"),
        };
        Response::builder().status(status).body(format!("{text}\n"))
    }
}
