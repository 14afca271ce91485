//! What a kubeconfig for a service account is made of.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tenancy_core::names::ServiceAccountName;
use tenancy_core::object::{Kind, without_nulls};
use tenancy_core::time::Timestamp;

use super::Client;
use super::paths::object_path;
use super::transport::{JSON, Request};
use crate::error::Result;

/// The status of a `TokenRequest`. It holds a credential, so it does not implement `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssuedToken {
    pub token: String,
    pub expiration_timestamp: Timestamp,
}

#[derive(Deserialize)]
struct TokenRequest {
    status: IssuedToken,
}

impl Client {
    /// A new token of `account`. The API server may end it before `duration` is over.
    pub async fn token_for(
        &self,
        account: &ServiceAccountName,
        duration: Duration,
    ) -> Result<IssuedToken> {
        let (namespace, name) = account.parts();
        let id = Kind::SERVICE_ACCOUNT.within(namespace, name);
        let body = json!({ "spec": { "expirationSeconds": duration.as_secs() } });
        let request = Request::new(
            Method::POST,
            object_path(&id) + "/token",
            format!("get a token for {id}"),
        );
        let request = request.with_body(JSON, &body);
        Ok(request.parse::<TokenRequest>(&self.send(&request).await?)?.status)
    }

    /// The API server in use, as the `cluster` of a kubeconfig. It leaves out any proxy, whose URL can have a password.
    pub fn as_kubeconfig_cluster(&self) -> Result<Value> {
        let server = self.endpoint.transport.connection.server()?;
        let authority =
            server.authority.map(|it| it.read("the certificate authority")).transpose()?;
        Ok(without_nulls(&json!({
            "server": server.url,
            "certificate-authority-data": authority.map(|it| BASE64_STANDARD.encode(it)),
            "tls-server-name": server.tls_server_name,
            "insecure-skip-tls-verify": server.insecure.then_some(true),
        })))
    }
}
