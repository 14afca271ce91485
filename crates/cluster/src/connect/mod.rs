//! How to reach a cluster. Nothing is guessed: there is no fallback to localhost, to another
//! context, or to the cluster that the process runs in.
//!
//! The rule is that what kubectl takes, this takes, with the same result. A connection is made in
//! two steps:
//!
//! 1. `resolve` lays the arguments of a [`Connection`] over what `kubeconfig` reads, which gives
//!    the `settings` of a server and a user.
//! 2. `client` builds a client from those. `dial` reaches the server, with `proxy`, `tls` and
//!    `verifier`. `token` authenticates each request, with `plugin` and `oidc`.

mod client;
mod dial;
mod explain;
mod kubeconfig;
mod oidc;
mod other_server;
mod plugin;
mod proxy;
mod resolve;
mod settings;
mod tls;
mod token;
mod verifier;

use std::collections::BTreeMap;
use std::path::PathBuf;

use tenancy_core::error::Error;
use tenancy_core::schema::{Decoder, Sensitive, block};

pub(crate) use self::explain::explain;
pub(crate) use self::other_server::client_for;
pub use self::plugin::let_plugins_prompt;

block! {
    /// How to reach the cluster. The arguments and their environment variables are those of
    /// hashicorp/kubernetes. One that is set overrides what a kubeconfig says.
    pub struct Connection checked by Connection::check {
        /// A kubeconfig file. Or set `KUBE_CONFIG_PATH`; `KUBECONFIG` is not read.
        config_path: Option<String>,
        /// Several kubeconfig files, merged as kubectl merges them: one that does not exist is
        /// skipped. Or set `KUBE_CONFIG_PATHS`.
        config_paths: Vec<String>,
        /// The kubeconfig's context, in place of its current one. Or set `KUBE_CTX`.
        config_context: Option<String>,
        /// The kubeconfig's cluster, in place of the context's. Or set `KUBE_CTX_CLUSTER`.
        config_context_cluster: Option<String>,
        /// The kubeconfig's user, in place of the context's. Or set `KUBE_CTX_AUTH_INFO`.
        config_context_auth_info: Option<String>,
        /// The API server's URL. Or set `KUBE_HOST`.
        host: Option<String>,
        /// A bearer token. Or set `KUBE_TOKEN`.
        token: Option<Sensitive<String>>,
        /// A user name for basic authentication. Or set `KUBE_USER`.
        username: Option<String>,
        /// A password for basic authentication. Or set `KUBE_PASSWORD`.
        password: Option<Sensitive<String>>,
        /// A client certificate, as PEM. Or set `KUBE_CLIENT_CERT_DATA`.
        client_certificate: Option<String>,
        /// The client certificate's key, as PEM. Or set `KUBE_CLIENT_KEY_DATA`.
        client_key: Option<Sensitive<String>>,
        /// The certificates that the API server's is checked against, as PEM, even if the
        /// kubeconfig is insecure. Or set `KUBE_CLUSTER_CA_CERT_DATA`.
        cluster_ca_certificate: Option<String>,
        /// The name to expect in the API server's certificate. Or set `KUBE_TLS_SERVER_NAME`.
        tls_server_name: Option<String>,
        /// An `http`, `https` or `socks5` proxy, in place of `HTTPS_PROXY` and `NO_PROXY`. Or set
        /// `KUBE_PROXY_URL`.
        proxy_url: Option<Sensitive<String>>,
        /// Do not check the API server's certificate. It cannot be combined with
        /// `cluster_ca_certificate`. Or set `KUBE_INSECURE`.
        insecure: Option<bool>,
        /// Use the service account of the pod that the CLI runs in.
        in_cluster: bool,
        /// A credential plugin. It runs again whenever its credential expires.
        exec: Option<Exec>,
    }

    /// A credential plugin.
    pub struct Exec {
        /// The version of `ExecCredential` that it speaks, such as
        /// `client.authentication.k8s.io/v1`.
        api_version: String,
        /// The program. It runs without a shell and without a terminal.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// More environment variables for it.
        env: BTreeMap<String, String>,
    }
}

/// Why there is no usable connection. None of these quotes a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no cluster is named; set `config_path`, `host` or `in_cluster` in the provider block, or \
         KUBE_CONFIG_PATH (KUBECONFIG is not read)"
    )]
    Unnamed,
    #[error("`{0}` is empty; give it a value or leave it out, for no other cluster is tried")]
    Empty(&'static str),
    #[error("the kubeconfig {} does not exist", .0.display())]
    NoFile(PathBuf),
    #[error("cannot read the kubeconfig {}: {cause}", path.display())]
    BadFile { path: PathBuf, cause: String },
    #[error("the kubeconfig has no {what} {name:?}{hint}")]
    NoEntry { what: &'static str, name: String, hint: String },
    #[error("the kubeconfig has no current context; set `config_context`")]
    NoContext,
    #[error(
        "`{0}` is not PEM; if it is base64, wrap it in base64decode(), and if a path, in file()"
    )]
    NotPem(&'static str),
    #[error(
        "a certificate authority is set, but verification is turned off; remove either the \
         authority, or `insecure`, KUBE_INSECURE or the kubeconfig's insecure-skip-tls-verify"
    )]
    InsecureWithAuthority,
    #[error("{0}")]
    Unusable(String),
}

impl From<ConnectError> for Error {
    fn from(error: ConnectError) -> Self {
        let lacks_kubeconfig = matches!(error, ConnectError::NoFile(_));
        Self::Connect { cause: error.to_string(), lacks_kubeconfig }
    }
}

impl Connection {
    fn check(&self, decoder: &mut Decoder) {
        if self.config_path.is_some() && !self.config_paths.is_empty() {
            decoder.error_at("config_paths", "set this or `config_path`, not both");
        }
        if self.in_cluster && self.names_a_server() {
            decoder.error_at("in_cluster", "`host` or a kubeconfig names a cluster too; keep one");
        }
    }

    /// The server that it names.
    pub(crate) fn server(&self) -> Result<settings::Server, ConnectError> {
        Ok(resolve::resolve(self)?.0)
    }

    /// The kubeconfig's context that it uses, if any.
    pub fn context(&self) -> Option<String> {
        self.config_context.clone().or_else(|| self.server().ok()?.context)
    }

    fn names_a_server(&self) -> bool {
        self.host.is_some() || self.config_path.is_some() || !self.config_paths.is_empty()
    }

    pub fn names_a_cluster(&self) -> bool {
        self.in_cluster || self.names_a_server()
    }

    /// Fills what is not set from the `KUBE_*` variables, unless `in_cluster` says it all.
    pub fn or_environment(mut self) -> Self {
        if self.in_cluster {
            return self;
        }
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        if self.config_path.is_none() && self.config_paths.is_empty() {
            self.config_path = variable("KUBE_CONFIG_PATH");
            let paths = variable("KUBE_CONFIG_PATHS").filter(|_| self.config_path.is_none());
            self.config_paths = split_paths(&paths.unwrap_or_default());
        }
        for (argument, name) in [
            (&mut self.config_context, "KUBE_CTX"),
            (&mut self.config_context_cluster, "KUBE_CTX_CLUSTER"),
            (&mut self.config_context_auth_info, "KUBE_CTX_AUTH_INFO"),
            (&mut self.host, "KUBE_HOST"),
            (&mut self.username, "KUBE_USER"),
            (&mut self.client_certificate, "KUBE_CLIENT_CERT_DATA"),
            (&mut self.cluster_ca_certificate, "KUBE_CLUSTER_CA_CERT_DATA"),
            (&mut self.tls_server_name, "KUBE_TLS_SERVER_NAME"),
        ] {
            *argument = argument.take().or_else(|| variable(name));
        }
        for (argument, name) in [
            (&mut self.token, "KUBE_TOKEN"),
            (&mut self.password, "KUBE_PASSWORD"),
            (&mut self.client_key, "KUBE_CLIENT_KEY_DATA"),
            (&mut self.proxy_url, "KUBE_PROXY_URL"),
        ] {
            *argument = argument.take().or_else(|| variable(name).map(Sensitive));
        }
        let truthy = |value: String| ["1", "t", "true"].contains(&value.to_lowercase().as_str());
        self.insecure = self.insecure.or_else(|| variable("KUBE_INSECURE").map(truthy));
        self
    }

    /// Builds a client. This blocks, because it reads files and may run a credential plugin.
    pub(crate) fn client(&self) -> Result<kube::Client, ConnectError> {
        let (server, user) = resolve::resolve(self)?;
        client::build(&server, user)
    }
}

/// The files in a list such as `KUBECONFIG`.
pub fn split_paths(list: &str) -> Vec<String> {
    let paths = std::env::split_paths(list).map(|path| path.to_string_lossy().into_owned());
    paths.filter(|path| !path.is_empty()).collect()
}
