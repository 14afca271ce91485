//! A plain client for the API server. It shares no code with the provider that it checks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// A client with one identity.
#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    url: String,
    headers: Vec<(String, String)>,
}

/// The API server's answer.
#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// Why the request was refused.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().unwrap_or_default()
    }
}

impl Api {
    pub fn new(url: &str, ca_pem: &str) -> Result<Self> {
        let ca = RootCerts::new_with_certs(&[Certificate::from_pem(ca_pem.as_bytes())?]);
        let config = ureq::config::Config::builder()
            .tls_config(tls(ca))
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64)
            .timeout_global(Some(Duration::from_mins(5)));
        Ok(Self { agent: config.build().new_agent(), url: url.to_owned(), headers: Vec::new() })
    }

    /// This client, with one more header on each request.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends JSON. A PATCH is a JSON patch if `body` is a list, and a merge patch if not.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Reply> {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", _) if path.contains("force=") => "application/apply-patch+yaml",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let headers = [("content-type".to_owned(), content_type.to_owned())];
        let (head, body) = self.raw(method, path, &headers, body.as_bytes())?.into_parts();
        let text = std::io::read_to_string(body.into_reader())?;
        let warnings = head.headers.get_all("warning").iter();
        Ok(Reply {
            code: head.status.as_u16(),
            body: serde_json::from_str(&text).unwrap_or(Value::String(text)),
            warnings: warnings
                .map(|header| String::from_utf8_lossy(header.as_bytes()).into_owned())
                .collect(),
        })
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.send("GET", path, &Value::Null)
    }

    /// Returns the response as it comes, which a watch needs.
    pub fn raw(
        &self,
        method: &str,
        path: &str,
        headers: &[(String, String)],
        body: &[u8],
    ) -> Result<Response<ureq::Body>> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self
            .headers
            .iter()
            .chain(headers)
            .fold(request, |builder, (name, value)| builder.header(name, value));
        Ok(if body.is_empty() {
            self.agent.run(request.body(())?)?
        } else {
            self.agent.run(request.body(body)?)?
        })
    }
}

pub(crate) fn tls(roots: RootCerts) -> TlsConfig {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no C++ toolchain"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(ring).build()
}
