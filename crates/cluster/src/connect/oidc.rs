//! The ID token of a kubeconfig's `auth-provider: oidc`, which is renewed when it has expired.
//!
//! Many issuers accept a refresh token only once. So new tokens are written back to the kubeconfig,
//! as kubectl does; otherwise a run would log its user out.

use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tower::BoxError;

use super::kubeconfig::{self, Field, File};
use super::settings::{Pem, Server};
use super::token::Token;
use super::{ConnectError, dial, explain};

/// A token is renewed this long before its end, in case the API server's clock is ahead.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const MAX_ANSWER_SIZE: usize = 1 << 20;

/// A user in a kubeconfig. The file is read for each renewal, because kubectl may have renewed the
/// tokens in the meantime.
#[derive(Clone)]
pub struct OidcUser {
    pub kubeconfig: PathBuf,
    pub name: String,
    /// The token that the file had at first.
    pub id_token: Option<String>,
}

/// What it takes to ask an issuer for new tokens.
struct Renewal {
    issuer: String,
    authority: Option<Pem>,
    client_id: String,
    client_secret: Option<String>,
    refresh_token: String,
}

impl OidcUser {
    pub fn first_token(&self) -> Option<Token> {
        self.id_token.clone().map(with_expiry)
    }

    pub async fn token(&self) -> Result<Token, ConnectError> {
        let files = [File::read(&self.kubeconfig)?];
        let config = self.config(&files)?;
        if let Some(token) = config.text("id-token")?.map(with_expiry).filter(Token::is_valid) {
            return Ok(token);
        }
        let required =
            |key| config.text(key)?.ok_or_else(|| self.cannot_renew(&format!("it has no {key}")));
        let renewal = Renewal {
            refresh_token: required("refresh-token")?,
            issuer: required("idp-issuer-url")?,
            authority: config.pem("idp-certificate-authority")?,
            client_id: required("client-id")?,
            client_secret: config.text("client-secret")?,
        };
        let answer = renewal
            .send()
            .await
            .map_err(|error| self.cannot_renew(&explain::root_cause(&*error).to_string()))?;
        if let Err(error) = self.store(&answer) {
            let path = self.kubeconfig.display();
            tracing::warn!("cannot save the new OIDC tokens in {path}: {error}");
        }
        let token = answer["id_token"].as_str().map(|token| with_expiry(token.to_owned()));
        token.ok_or_else(|| self.cannot_renew("the issuer's answer has no id_token"))
    }

    fn config<'a>(&self, files: &'a [File]) -> Result<Field<'a>, ConnectError> {
        kubeconfig::find(files, "user", &self.name)?.get("auth-provider")?.get("config")
    }

    fn cannot_renew(&self, cause: &str) -> ConnectError {
        ConnectError::Unusable(format!(
            "cannot renew the OIDC token of the kubeconfig's user {:?}: {cause}; log in again",
            self.name
        ))
    }

    /// Puts the tokens of `answer` in place of the old ones, and keeps the rest of the text.
    fn store(&self, answer: &Value) -> Result<(), BoxError> {
        let mut files = [File::read(&self.kubeconfig)?];
        for (key, field) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            let new = answer[field].as_str().filter(|token| !token.is_empty());
            let (Some(old), Some(new)) = (self.config(&files)?.text(key)?, new) else { continue };
            // The old token can occur twice. The right place is the one that changes this field.
            let text = &files[0].text;
            let edited = text.match_indices(&old).find_map(|(start, _)| {
                let edited = [&text[..start], new, &text[start + old.len()..]].concat();
                let edited = [File::parse(&self.kubeconfig, &edited).ok()?];
                let stored = self.config(&edited).ok()?.text(key).ok()??;
                (stored == new).then_some(edited)
            });
            files = edited.ok_or_else(|| format!("write its {key} on one line, in quotes"))?;
        }
        Ok(replace_file(&self.kubeconfig, &files[0].text)?)
    }
}

/// Writes beside the file and renames, so that no reader sees half a kubeconfig.
fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(path.metadata()?.permissions())?;
    new.persist(&path)?;
    Ok(())
}

/// A token whose end cannot be read is taken as valid, and left to the API server to judge.
fn with_expiry(secret: String) -> Token {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(secret.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
        let since_epoch = SignedDuration::try_from_secs_f64(seconds).ok()?.checked_sub(MARGIN)?;
        Timestamp::from_duration(since_epoch).ok()
    };
    Token { expires: expiry(), secret }
}

impl Renewal {
    /// The answer of the issuer's token endpoint.
    async fn send(&self) -> Result<Value, BoxError> {
        let issuer = self.issuer.trim_end_matches('/');
        let discovery = format!("{issuer}/.well-known/openid-configuration");
        let (status, metadata) =
            self.exchange(&discovery, Request::builder(), String::new()).await?;
        let endpoint = metadata["token_endpoint"]
            .as_str()
            .ok_or_else(|| format!("{discovery} answered {status}, with no token_endpoint"))?;

        // Issuers differ in where they take the client's credentials, so both places are tried.
        let mut reply = self.ask(endpoint, true).await?;
        if !reply.0.is_success() {
            reply = self.ask(endpoint, false).await?;
        }
        match reply {
            (status, answer) if status.is_success() => Ok(answer),
            // Only the error's code is quoted, because its description can hold the token.
            (status, answer) => {
                let code = answer["error"].as_str().unwrap_or("no reason");
                Err(format!("the issuer answered {status} ({code})").into())
            }
        }
    }

    async fn ask(&self, endpoint: &str, in_header: bool) -> Result<(StatusCode, Value), BoxError> {
        let mut request = Request::post(endpoint)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut fields =
            vec![("grant_type", "refresh_token"), ("refresh_token", &self.refresh_token)];
        let secret = self.client_secret.as_deref();
        if in_header {
            let [user, password] = [&self.client_id, secret.unwrap_or_default()]
                .map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
            request =
                request.header(header::AUTHORIZATION, dial::basic_authorization(&user, &password)?);
        } else {
            fields.push(("client_id", &self.client_id));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.exchange(endpoint, request, form).await
    }

    /// Sends one request. The answer is null if it is not JSON.
    async fn exchange(
        &self,
        url: &str,
        request: http::request::Builder,
        body: String,
    ) -> Result<(StatusCode, Value), BoxError> {
        let server =
            Server { url: url.to_owned(), authority: self.authority.clone(), ..Server::default() };
        let (client, url) = dial::http_client(&server, None)?;
        let request = request.uri(url).body(body.into_bytes().into())?;
        let (head, body) = client.request(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER_SIZE).collect().await?.to_bytes();
        Ok((head.status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn new_tokens_change_nothing_else_in_the_kubeconfig() {
        let text = |id: &str, refresh: &str| {
            format!(
                "# keep me\nusers:\n- {{name: other, user: {{token: old}}}}\n- name: me\n  \
                 user:\n    auth-provider: {{config: {{id-token: {id}, refresh-token: '{refresh}'}}}}\n"
            )
        };
        let folder = tempfile::tempdir().unwrap();
        let user = OidcUser {
            kubeconfig: folder.path().join("config"),
            name: "me".into(),
            id_token: None,
        };
        std::fs::write(&user.kubeconfig, text("old", "older")).unwrap();
        user.store(&json!({ "id_token": "a.b.c", "refresh_token": "next" })).unwrap();
        assert_eq!(std::fs::read_to_string(&user.kubeconfig).unwrap(), text("a.b.c", "next"));
    }
}
