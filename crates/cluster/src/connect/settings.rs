//! The settings of a connection, once its arguments have been laid over its kubeconfig.
//!
//! These types hold credentials, so they do not implement `Debug`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde_json::Value;

use super::ConnectError;
use super::oidc::OidcUser;

/// Where a server is, and how its certificate is checked.
#[derive(Clone, Default)]
pub struct Server {
    pub url: String,
    /// The kubeconfig's context that led to it.
    pub context: Option<String>,
    /// Without one, the system's certificate authorities are trusted.
    pub authority: Option<Pem>,
    pub insecure: bool,
    pub tls_server_name: Option<String>,
    pub route: Route,
    /// What the kubeconfig's cluster holds for a credential plugin.
    pub plugin_config: Value,
}

/// How the proxy for a server is chosen.
#[derive(Clone, Default)]
pub enum Route {
    /// By `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
    #[default]
    Environment,
    /// The proxy at this URL, whatever the environment says.
    Proxy(String),
    Direct,
}

/// Who makes the requests.
#[derive(Clone, Default)]
pub struct User {
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<String>,
    /// A client certificate and its key.
    pub certificate: Option<(Pem, Pem)>,
    pub plugin: Option<Plugin>,
    pub auth_provider: Option<AuthProvider>,
    pub impersonation: Impersonation,
}

/// A credential plugin: a program that prints an `ExecCredential`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Plugin {
    pub api_version: Option<String>,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub install_hint: Option<String>,
    pub may_read_stdin: bool,
    pub wants_cluster_info: bool,
}

/// A kubeconfig's `auth-provider`.
#[derive(Clone)]
pub enum AuthProvider {
    Oidc(OidcUser),
    /// One that is left to the kube crate, which knows `gcp`.
    Other(kube::config::AuthProviderConfig),
}

/// A kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`.
#[derive(Clone, Default)]
pub struct Impersonation {
    pub user: Option<String>,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: HashMap<String, Vec<String>>,
}

/// Certificates or a key in PEM format.
#[derive(Clone)]
pub enum Pem {
    Inline(Vec<u8>),
    File(PathBuf),
}

impl Pem {
    /// The PEM text. `what` names it in an error.
    pub fn read(&self, what: &str) -> Result<Vec<u8>, ConnectError> {
        match self {
            Self::Inline(text) => Ok(text.clone()),
            Self::File(path) => std::fs::read(path).map_err(|error| {
                ConnectError::Unusable(format!("cannot read {what} {}: {error}", path.display()))
            }),
        }
    }
}
