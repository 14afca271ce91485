//! Builds the HTTP client for a server: TCP, then a proxy's tunnel if there is one, then TLS.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream,
    ResolveServerName,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn};

use super::proxy::{self, Proxy};
use super::settings::{Pem, Server};
use super::{ConnectError, explain, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A stream to the server, below the server's own TLS. It is encrypted if the proxy is `https`.
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<Stream>, BoxError>;
pub type HttpClient = hyper_util::client::legacy::Client<Dialer, kube::client::Body>;

/// A client for `server`, and the server's URL. `certificate` is a client certificate and its key.
pub fn http_client(
    server: &Server,
    certificate: Option<&(Pem, Pem)>,
) -> Result<(HttpClient, Uri), ConnectError> {
    let url = parse_url(&server.url)?;
    let proxy = proxy::choose(&server.route, &url, |name| std::env::var(name).ok())?;
    let uses_tls = proxy.iter().map(|proxy| &proxy.address).chain([&url]).any(proxy::is_https);
    // Plain HTTP must work on a machine that has no certificate authorities to load.
    let without_tls = Server { insecure: true, ..Server::default() };
    let tls = Tls {
        config: Arc::new(tls::config(if uses_tls { server } else { &without_tls }, certificate)?),
        name: name_resolver(server.tls_server_name.as_deref())?,
    };

    let proxy = Arc::new(proxy);
    let connector = tls.clone().over(service_fn(move |target| {
        let (proxy, tls) = (proxy.clone(), tls.clone());
        async move {
            match &*proxy {
                Some(proxy) => through(proxy, tls, target).await,
                None => Ok(MaybeHttpsStream::Http(tcp().oneshot(target).await?)),
            }
        }
    }));
    let dialer = Dialer::new(connector.map_future(|connecting| async {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await;
        connected.map_err(|_| format!("no connection was made in {CONNECT_TIMEOUT:?}"))?
    }));
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    Ok((builder.pool_timer(TokioTimer::new()).build(dialer), url))
}

fn parse_url(text: &str) -> Result<Uri, ConnectError> {
    let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
    // The URL is not quoted, because it may hold a password.
    text.trim().parse().ok().filter(is_http).ok_or_else(|| {
        ConnectError::Unusable(
            "the server's URL is not valid; write it as https://HOST:PORT".into(),
        )
    })
}

type NameResolver = Arc<dyn ResolveServerName + Send + Sync>;

fn name_resolver(tls_server_name: Option<&str>) -> Result<NameResolver, ConnectError> {
    let Some(name) = tls_server_name else {
        return Ok(Arc::new(DefaultServerNameResolver::default()));
    };
    let name = ServerName::try_from(name.to_owned()).map_err(|_| {
        ConnectError::Unusable(format!(
            "the TLS server name {name:?} must be a DNS name or an IP address, without a port"
        ))
    })?;
    Ok(Arc::new(FixedServerNameResolver::new(name)))
}

/// The TLS settings. As in kubectl, an `https` proxy is held to the same ones as the server.
#[derive(Clone)]
struct Tls {
    config: Arc<ClientConfig>,
    name: NameResolver,
}

impl Tls {
    /// Adds TLS to the streams of `connector`, for `https` URLs only.
    fn over<C>(self, connector: C) -> HttpsConnector<C> {
        HttpsConnector::new(connector, self.config, false, self.name)
    }
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

/// Names the proxy, or its failure would be taken for the server's.
#[derive(Debug, thiserror::Error)]
#[error("the proxy {address} gave no connection: {cause}")]
pub struct ProxyFailed {
    address: Uri,
    cause: String,
}

/// Opens a tunnel to `target`.
async fn through(proxy: &Proxy, tls: Tls, target: Uri) -> Result<Stream, BoxError> {
    let Proxy { address, login } = proxy;
    let stream: Result<_, BoxError> = if address.scheme_str() == Some("socks5") {
        let mut socks = SocksV5::new(address.clone(), tcp());
        if let Some((user, password)) = login.clone() {
            socks = socks.with_auth(user, password);
        }
        socks.oneshot(target).await.map(MaybeHttpsStream::Http).map_err(Into::into)
    } else {
        let mut tunnel = Tunnel::new(address.clone(), tls.over(tcp()));
        if let Some((user, password)) = login {
            tunnel = tunnel.with_auth(basic_authorization(user, password)?);
        }
        tunnel.oneshot(target).await.map_err(Into::into)
    };
    stream.map_err(|error| {
        let cause = explain::root_cause(&*error).to_string();
        ProxyFailed { address: address.clone(), cause }.into()
    })
}

pub fn basic_authorization(user: &str, password: &str) -> Result<HeaderValue, ConnectError> {
    authorization("Basic", &BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The value of an `Authorization` header, marked so that it is never logged.
pub fn authorization(scheme: &str, secret: &str) -> Result<HeaderValue, ConnectError> {
    let mut value = HeaderValue::try_from(format!("{scheme} {}", secret.trim())).map_err(|_| {
        ConnectError::Unusable("the token has a line break or a control character in it".into())
    })?;
    value.set_sensitive(true);
    Ok(value)
}
