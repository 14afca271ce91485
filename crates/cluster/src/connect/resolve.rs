//! Lays a [`Connection`]'s arguments over its kubeconfig files.

use tenancy_core::schema::Sensitive;

use super::settings::{Pem, Plugin, Route, Server, User};
use super::{ConnectError, Connection, Exec, kubeconfig, proxy};

/// Where Kubernetes mounts a pod's credentials.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn resolve(connection: &Connection) -> Result<(Server, User), ConnectError> {
    if connection.in_cluster {
        return in_cluster();
    }
    for (name, value) in [
        ("host", &connection.host),
        ("config_path", &connection.config_path),
        ("config_context", &connection.config_context),
    ] {
        if value.as_ref().is_some_and(|value| value.trim().is_empty()) {
            return Err(ConnectError::Empty(name));
        }
    }

    let paths: Vec<_> = connection.config_path.iter().chain(&connection.config_paths).collect();
    let (mut server, mut user) = match (paths.is_empty(), &connection.host) {
        (true, None) => return Err(ConnectError::Unnamed),
        (true, Some(_)) => Default::default(),
        (false, _) => kubeconfig::load(connection, &paths)?,
    };
    override_server(connection, &mut server)?;
    override_user(connection, &mut user)?;
    if server.url.is_empty() {
        let cause = "the kubeconfig's cluster has no `server`; add one, or set `host`";
        return Err(ConnectError::Unusable(cause.into()));
    }
    // kubectl takes a kubeconfig's bare host:port as plain HTTP, and sends it no credentials.
    let is_bare = !server.url.contains("://");
    if is_bare {
        server.url.insert_str(0, "http://");
    }
    if is_bare || can_be_overheard(&server) {
        user = User { impersonation: user.impersonation, ..User::default() };
    }
    Ok((server, user))
}

/// Whether requests to `server` leave this machine without TLS.
pub fn can_be_overheard(server: &Server) -> bool {
    server.url.trim().parse().is_ok_and(|url| {
        !proxy::is_https(&url)
            && (!proxy::is_loopback(&url) || matches!(server.route, Route::Proxy(_)))
    })
}

fn in_cluster() -> Result<(Server, User), ConnectError> {
    let config = kube::Config::incluster().map_err(|error| {
        ConnectError::Unusable(format!("`in_cluster` works only inside a pod: {error}"))
    })?;
    let folder = std::path::Path::new(SERVICE_ACCOUNT);
    let server = Server {
        url: config.cluster_url.to_string(),
        authority: Some(Pem::File(folder.join("ca.crt"))),
        route: Route::Direct,
        ..Server::default()
    };
    Ok((server, User { token_file: Some(folder.join("token")), ..User::default() }))
}

fn override_server(connection: &Connection, server: &mut Server) -> Result<(), ConnectError> {
    if let Some(host) = &connection.host {
        let scheme = if host.contains("://") { "" } else { "https://" };
        server.url = format!("{scheme}{host}");
    }
    // An argument about verification replaces all that the kubeconfig says about it, as kubectl's
    // flags do. Otherwise an insecure kubeconfig would silently disable the given authority.
    let authority = pem("cluster_ca_certificate", connection.cluster_ca_certificate.as_ref())?;
    if authority.is_some() || connection.insecure == Some(true) {
        server.authority = authority;
        server.insecure = false;
    }
    server.insecure = connection.insecure.unwrap_or(server.insecure);
    if server.insecure && server.authority.is_some() {
        return Err(ConnectError::InsecureWithAuthority);
    }
    server.tls_server_name =
        given(connection.tls_server_name.as_ref()).or(server.tls_server_name.take());
    if let Some(url) = given(secret(connection.proxy_url.as_ref())) {
        server.route = Route::Proxy(url);
    }
    Ok(())
}

/// Credentials in the connection take the place of all of the kubeconfig's, so that a request
/// never runs as someone other than the one named.
fn override_user(connection: &Connection, user: &mut User) -> Result<(), ConnectError> {
    let certificate = pem("client_certificate", connection.client_certificate.as_ref())?;
    let key = pem("client_key", secret(connection.client_key.as_ref()))?;
    if certificate.is_some() != key.is_some() {
        return Err(ConnectError::Unusable(
            "set `client_certificate` and `client_key` together".into(),
        ));
    }
    let named = User {
        token: given(secret(connection.token.as_ref())),
        username: given(connection.username.as_ref()),
        password: given(secret(connection.password.as_ref())),
        certificate: certificate.zip(key),
        plugin: connection.exec.as_ref().map(plugin),
        ..User::default()
    };
    if named.token.is_some()
        || named.username.is_some()
        || named.certificate.is_some()
        || named.plugin.is_some()
    {
        *user = named;
    }
    Ok(())
}

fn plugin(exec: &Exec) -> Plugin {
    Plugin {
        api_version: Some(exec.api_version.clone()),
        command: exec.command.clone().into(),
        args: exec.args.clone(),
        env: exec.env.clone(),
        ..Plugin::default()
    }
}

fn secret(value: Option<&Sensitive<String>>) -> Option<&String> {
    value.map(|it| &it.0)
}

/// Modules pass `""` for what they do not set.
fn given(value: Option<&String>) -> Option<String> {
    value.filter(|value| !value.is_empty()).cloned()
}

fn pem(name: &'static str, value: Option<&String>) -> Result<Option<Pem>, ConnectError> {
    match given(value) {
        Some(text) if !text.contains("-----BEGIN ") => Err(ConnectError::NotPem(name)),
        text => Ok(text.map(|pem| Pem::Inline(pem.into()))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tenancy_core::schema::Decoder;

    use super::*;

    fn connection(arguments: &Value) -> Connection {
        Decoder::read(arguments).unwrap()
    }

    #[test]
    fn no_cluster_is_guessed() {
        let error = |arguments| resolve(&connection(&arguments)).err();
        assert_eq!(error(json!({ "token": "t" })), Some(ConnectError::Unnamed));
        assert_eq!(error(json!({ "host": " " })), Some(ConnectError::Empty("host")));
    }

    #[test]
    fn no_credential_leaves_this_machine_without_tls() {
        for (host, proxy_url, is_sent) in [
            ("https://api.example.org", None, true),
            ("http://api.example.org", None, false),
            ("HTTP://192.0.2.1:8080", None, false),
            ("http://127.0.0.1:8001", None, true),
            ("http://127.0.0.1:8001", Some("http://proxy.example.org"), false),
        ] {
            let arguments = json!({ "host": host, "proxy_url": proxy_url, "token": "t" });
            let (_, user) = resolve(&connection(&arguments)).unwrap();
            assert_eq!(user.token.is_some(), is_sent, "{arguments}");
        }
    }

    #[test]
    fn an_authority_is_never_ignored() {
        let is_verified = |arguments: Value, insecure: bool, has_authority: bool| {
            let authority = has_authority.then(|| Pem::File("ca.pem".into()));
            let mut server = Server { authority, insecure, ..Server::default() };
            override_server(&connection(&arguments), &mut server).map(|()| !server.insecure)
        };
        let ca = "-----BEGIN CERTIFICATE-----";
        assert_eq!(is_verified(json!({ "cluster_ca_certificate": ca }), true, false), Ok(true));
        assert_eq!(is_verified(json!({ "insecure": false }), true, true), Ok(true));
        assert_eq!(is_verified(json!({ "insecure": true }), false, true), Ok(false));
        let refused = Err(ConnectError::InsecureWithAuthority);
        assert_eq!(is_verified(json!({}), true, true), refused);
        let both = json!({ "cluster_ca_certificate": ca, "insecure": true });
        assert_eq!(is_verified(both, false, false), refused);
    }

    #[test]
    fn a_token_replaces_all_of_the_kubeconfigs_credentials_unless_it_is_empty() {
        let keeps_plugin = |token| {
            let mut user = User { plugin: Some(Plugin::default()), ..User::default() };
            override_user(&connection(&json!({ "token": token })), &mut user).unwrap();
            user.plugin.is_some()
        };
        assert!(!keeps_plugin("t"));
        assert!(keeps_plugin(""));
    }
}
