//! Puts a Kubernetes client together from a server's and a user's settings.
//!
//! kube supplies the base URL, basic authentication, impersonation and the other auth providers. Its
//! own builder cannot do the rest as kubectl does, as of kube 5.3:
//!
//! | Ours | What kube's does |
//! |---|---|
//! | `plugin` | Runs the plugin again to look for a certificate and for its expiry, so a login is asked for three times. Shows its messages only if it also gives it standard input. Goes on without credentials if it prints none |
//! | `token` | Sends a token file's final line break, which no header may have. Runs the plugin for every request in a token's last minute. Does not save renewed OIDC tokens |
//! | `dial` | Sends a SOCKS5 proxy no password, and takes no `verifier`, which accepts a server's own certificate as its authority |

use std::sync::Arc;

use http::{HeaderValue, Request, header};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use tower::{BoxError, ServiceBuilder};

use super::plugin::Invocation;
use super::settings::{AuthProvider, Impersonation, Server, User};
use super::token::{Token, TokenCache, TokenSource};
use super::{ConnectError, dial, explain};

const USER_AGENT: &str = concat!("terraform-provider-tenancy/", env!("CARGO_PKG_VERSION"));

pub fn build(server: &Server, user: User) -> Result<kube::Client, ConnectError> {
    let mut auth_info = impersonating(user.impersonation);
    let mut certificate = user.certificate;
    let mut valid_until = None;
    let mut first_token = None;
    let has_token = user.token.is_some() || user.token_file.is_some();
    let source = if user.username.is_some() && (user.password.is_some() || !has_token) {
        auth_info.username = user.username;
        auth_info.password = Some(user.password.unwrap_or_default().into());
        None
    } else if let Some(path) = user.token_file {
        Some(TokenSource::File { path, fallback: user.token })
    } else if let Some(token) = user.token {
        Some(TokenSource::Fixed(token))
    } else if let Some(plugin) = user.plugin {
        let invocation = Invocation::new(plugin, server)?;
        let credential = invocation.run()?;
        first_token = Token::from_credential(&credential);
        if credential.certificate.is_some() {
            // A certificate is part of each open connection, so a new one needs a new client.
            certificate = credential.certificate;
            valid_until = credential.expires;
        }
        first_token.is_some().then_some(TokenSource::Plugin(invocation))
    } else {
        match user.auth_provider {
            Some(AuthProvider::Oidc(user)) => {
                first_token = user.first_token();
                Some(TokenSource::Oidc(user))
            }
            Some(AuthProvider::Other(provider)) => {
                auth_info.auth_provider = Some(provider);
                None
            }
            None => None,
        }
    };
    let tokens = source.map(|source| Arc::new(TokenCache::new(source, first_token)));

    let (http, url) = dial::http_client(server, certificate.as_ref())?;
    let mut config = kube::Config::new(url);
    config.auth_info = auth_info;
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    let unusable = |error| ConnectError::Unusable(explain(&error).text);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(unusable)?)
        .layer(config.extra_headers_layer().map_err(unusable)?)
        .service_fn(move |request| send(http.clone(), tokens.clone(), request));
    Ok(kube::Client::new(service, "default").with_valid_until(valid_until))
}

async fn send(
    http: dial::HttpClient,
    tokens: Option<Arc<TokenCache>>,
    mut request: Request<Body>,
) -> Result<http::Response<hyper::body::Incoming>, BoxError> {
    if let Some(tokens) = tokens {
        let bearer = dial::authorization("Bearer", &tokens.secret().await?)?;
        request.headers_mut().insert(header::AUTHORIZATION, bearer);
    }
    Ok(http.request(request).await?)
}

fn impersonating(Impersonation { user, uid, groups, extra }: Impersonation) -> AuthInfo {
    AuthInfo {
        impersonate: user,
        impersonate_uid: uid,
        impersonate_groups: Some(groups),
        impersonate_user_extra: Some(extra),
        ..AuthInfo::default()
    }
}
