//! One request: bounded in flight, retried a few times, and never past its deadline.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, StatusCode, header};
use serde::Deserialize;
use serde_json::Value;
use tenancy_core::object::Object;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::Client;
use super::connections::Connections;
use crate::connect::{ConnectError, Connection, explain};
use crate::error::{Error, Failure, Result};

/// API servers are shared, and more than this gains nothing.
const MAX_IN_FLIGHT: usize = 24;
const MAX_ATTEMPTS: u32 = 6;
/// A server that throttles is working as meant, so such a request gets more attempts.
const MAX_THROTTLED_ATTEMPTS: u32 = 30;
/// A little more than the API server's own limit, so that its answer comes first.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(65);

/// How long a hedged request waits for an answer before it is sent a second time.
const HEDGE_AFTER: Duration = Duration::from_secs(2);

pub const JSON: &str = "application/json";

pub struct Request {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    /// The content type and the content.
    pub body: Option<(&'static str, Bytes)>,
    /// What it does, to follow "could not".
    pub action: String,
}

impl Request {
    pub fn new(method: Method, path: String, action: String) -> Self {
        Self { method, path, accept: JSON, body: None, action }
    }

    pub fn with_body(self, content_type: &'static str, body: &Value) -> Self {
        Self { body: Some((content_type, body.to_string().into())), ..self }
    }

    pub fn with_object(self, content_type: &'static str, object: &Object) -> Self {
        // Values under keys of text always serialize.
        let body = serde_json::to_vec(&object.fields()).unwrap_or_default();
        Self { body: Some((content_type, body.into())), ..self }
    }

    /// Reads the `body` of its answer. One that cannot be read has not come from Kubernetes.
    pub fn parse<'a, T: Deserialize<'a>>(&self, body: &'a [u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|_| self.failed(Failure::Foreign(200)))
    }

    pub fn failed(&self, failure: Failure) -> Error {
        Error::Request { action: self.action.clone(), failure }
    }
}

pub struct Transport {
    pub connection: Connection,
    current: Mutex<Option<Arc<Connections>>>,
    in_flight: Semaphore,
}

/// A failed attempt, and how long the server asked us to stay away.
struct FailedAttempt {
    error: Error,
    retry_after: Option<Duration>,
}

impl From<Error> for FailedAttempt {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None }
    }
}

impl Transport {
    pub fn new(connection: Connection) -> Self {
        Self { connection, current: Mutex::default(), in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    /// The connections in use, made anew once a credential plugin's certificate is about to expire.
    pub async fn connections(&self) -> Result<Arc<Connections>> {
        let mut slot = self.current.lock().await;
        let soon = jiff::Timestamp::now() + Duration::from_secs(1);
        let is_valid =
            |it: &&Arc<Connections>| it.client.valid_until().is_none_or(|end| end > soon);
        if let Some(current) = slot.as_ref().filter(is_valid) {
            return Ok(current.clone());
        }
        let new = self.new_connections().await?;
        Ok(slot.insert(new).clone())
    }

    async fn new_connections(&self) -> Result<Arc<Connections>> {
        let connection = self.connection.clone();
        let built = tokio::task::spawn_blocking(move || connection.client()).await;
        let client = built.map_err(|error| ConnectError::Unusable(error.to_string()))??;
        Ok(Arc::new(Connections::new(client)))
    }

    /// Sends `request` once. A `hedged` one that gets no answer is also sent over a new connection,
    /// and if that answers first, all older connections are given up.
    async fn attempt(&self, request: &Request, hedged: bool) -> Result<Bytes, FailedAttempt> {
        let current = self.connections().await?;
        let first = async {
            let answer = current.unless_abandoned(self.exchange(&current, request)).await;
            answer.unwrap_or_else(|| Err(request.failed(Failure::Silent).into()))
        };
        if !hedged {
            return first.await;
        }
        let second = async {
            tokio::time::sleep(HEDGE_AFTER).await;
            let new = self.new_connections().await.ok()?;
            let answer = self.exchange(&new, request).await;
            let is_answered = answer.as_ref().err().is_none_or(|it| it.error.code().is_some());
            is_answered.then_some((new, answer))
        };
        tokio::select! {
            biased;
            answer = first => answer,
            Some((new, answer)) = Box::pin(second) => {
                tracing::warn!("the connections to the API server have gone silent, and are replaced");
                *self.current.lock().await = Some(new);
                current.abandon();
                answer
            }
        }
    }

    async fn exchange(
        &self,
        over: &Arc<Connections>,
        request: &Request,
    ) -> Result<Bytes, FailedAttempt> {
        let broken = |error: kube::Error| match explain(&error) {
            cause if cause.lasting => ConnectError::Unusable(cause.text).into(),
            cause => request.failed(Failure::Network(cause.text)),
        };
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::ACCEPT, request.accept);
        let mut body = kube::client::Body::empty();
        if let Some((content_type, content)) = &request.body {
            builder = builder.header(header::CONTENT_TYPE, *content_type);
            body = content.clone().into();
        }
        let message = builder.body(body).map_err(kube::Error::HttpError).map_err(broken)?;
        let (head, body) = over.client.send(message).await.map_err(broken)?.into_parts();
        let body = body.collect_bytes().await.map_err(broken)?;
        tracing::trace!("{} {}: {}", request.method, request.path, head.status.as_u16());
        if head.status.is_success() {
            return Ok(body);
        }
        if head.status == StatusCode::UNAUTHORIZED {
            // The next attempt reads the kubeconfig, and runs its plugin, afresh.
            self.current.lock().await.take_if(|current| Arc::ptr_eq(current, over));
        }
        let seconds = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        Err(FailedAttempt {
            error: request.failed(classify(&request.path, head.status, &body)),
            retry_after: seconds.map(|seconds: u16| Duration::from_secs(seconds.into())),
        })
    }
}

impl Client {
    /// Sends `request` and gives the body of its answer.
    ///
    /// Writes are retried too. Each is safe to repeat: it names a UID or a resource version, or
    /// is a create, whose caller takes "already exists" as a reason to look again.
    pub(crate) fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Bytes>> {
        // Boxed, or every future that makes requests would hold several copies of this large one.
        Box::pin(self.send_with_retries(request))
    }

    async fn send_with_retries(&self, request: &Request) -> Result<Bytes> {
        let transport = &self.endpoint.transport;
        let attempt = async || {
            let _permit = if self.queues { transport.in_flight.acquire().await.ok() } else { None };
            tokio::time::timeout(ATTEMPT_TIMEOUT, transport.attempt(request, self.is_hedged))
                .await
                .ok()
        };
        let mut attempts = 0;
        loop {
            attempts += 1;
            let outcome = self.stop.run_until_cancelled(timeout_at(self.deadline, attempt())).await;
            let failed = match outcome.ok_or(Error::Interrupted)? {
                Ok(Some(Ok(body))) => return Ok(body),
                Ok(Some(Err(failed))) => failed,
                Ok(None) | Err(_) => request.failed(Failure::Silent).into(),
            };
            let backoff = Duration::from_millis(rand::random_range(25..50) << attempts.min(6));
            let pause = failed.retry_after.unwrap_or_default().max(backoff);
            if attempts >= attempts_for(&failed.error) || Instant::now() + pause >= self.deadline {
                return Err(failed.error);
            }
            // Kubernetes' own message stays out of the log, because it can quote a secret that was
            // sent.
            let cause =
                failed.error.code().map_or(failed.error.to_string(), |code| code.to_string());
            tracing::debug!("{} {} again in {pause:?}: {cause}", request.method, request.path);
            self.sleep(pause).await?;
        }
    }
}

fn attempts_for(error: &Error) -> u32 {
    let Error::Request { failure, .. } = error else { return 1 };
    // A new namespace gives these refusals until Kubernetes' controllers have set it up.
    let early = ["status unknown for quota", "error looking up service account"];
    match failure {
        _ if error.is_namespace_too_new() => MAX_THROTTLED_ATTEMPTS,
        Failure::Status { code: 403, message, .. }
            if early.iter().any(|phrase| message.contains(phrase)) =>
        {
            MAX_THROTTLED_ATTEMPTS
        }
        Failure::Status { code, .. } | Failure::Foreign(code) => match code {
            401 => 2,
            429 => MAX_THROTTLED_ATTEMPTS,
            500 | 502..=504 => MAX_ATTEMPTS,
            _ => 1,
        },
        Failure::Network(_) | Failure::Silent => MAX_ATTEMPTS,
        Failure::ApiUnavailable(_) => 2,
        Failure::NotServed => 1,
    }
}

/// Only a 404 in which Kubernetes names the object says that the object is gone.
fn classify(path: &str, code: StatusCode, body: &[u8]) -> Failure {
    if let Some(api_version) = unavailable_api(path, code, body) {
        return Failure::ApiUnavailable(api_version);
    }
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let text = |key: &str| status[key].as_str().unwrap_or_default().to_owned();
    let names_object = status["reason"] == "NotFound" && status["details"]["name"].is_string();
    match (status["kind"] == "Status", code.as_u16()) {
        (is_status, 404) if !(is_status && names_object) => Failure::NotServed,
        (true, code) => Failure::Status { code, reason: text("reason"), message: text("message") },
        (false, code) => Failure::Foreign(code),
    }
}

/// The `apiVersion` in `path`, if the answer is the one that the API server gives for a broken
/// APIService. That is plain text, as a proxy's answer would be.
fn unavailable_api(path: &str, code: StatusCode, body: &[u8]) -> Option<String> {
    let body = String::from_utf8_lossy(body);
    let is_aggregators = code == StatusCode::SERVICE_UNAVAILABLE
        && (body.trim() == "service unavailable" || body.contains("error trying to reach service"));
    let mut parts = path.strip_prefix("/apis/").filter(|_| is_aggregators)?.split(['/', '?']);
    Some(format!("{}/{}", parts.next()?, parts.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_gone_only_if_kubernetes_names_it_in_a_404() {
        let is_gone = |body: &str| {
            let failure = classify("/", StatusCode::NOT_FOUND, body.as_bytes());
            Error::Request { action: String::new(), failure }.is_not_found()
        };
        assert!(is_gone(r#"{"kind": "Status", "reason": "NotFound", "details": {"name": "x"}}"#));
        assert!(!is_gone(r#"{"kind": "Status", "reason": "NotFound", "details": {}}"#));
        assert!(!is_gone(r#"{"reason": "NotFound", "details": {"name": "x"}}"#));
        assert!(!is_gone("<html>Not Found</html>"));
        assert!(!Error::answered(404, r#"namespace "team-dev" not found"#).is_not_found());
    }

    #[test]
    fn an_answer_that_is_no_status_is_a_proxys() {
        assert_eq!(classify("/", StatusCode::CONFLICT, b"conflict"), Failure::Foreign(409));
    }

    #[test]
    fn a_broken_api_service_is_told_from_a_broken_proxy() {
        let failure = |body: &str| {
            classify("/apis/example.org/v1?x", StatusCode::SERVICE_UNAVAILABLE, body.as_bytes())
        };
        assert_eq!(
            failure("service unavailable\n"),
            Failure::ApiUnavailable("example.org/v1".into())
        );
        assert_eq!(failure("<h1>Service Unavailable</h1>"), Failure::Foreign(503));
    }

    #[test]
    fn a_request_is_sent_again_only_if_the_answer_may_change() {
        for (code, message, attempts) in [
            (400, "", 1),
            (401, "", 2),
            (403, "exceeded quota", 1),
            (403, "status unknown for quota: tenancy", MAX_THROTTLED_ATTEMPTS),
            (404, r#"namespaces "team-dev" not found"#, 1),
            (404, r#"namespace "team-dev" not found"#, MAX_THROTTLED_ATTEMPTS),
            (409, "", 1),
            (429, "", MAX_THROTTLED_ATTEMPTS),
            (501, "", 1),
            (503, "", MAX_ATTEMPTS),
        ] {
            assert_eq!(attempts_for(&Error::answered(code, message)), attempts, "{code} {message}");
        }
        assert_eq!(attempts_for(&Error::Interrupted), 1);
    }
}
