//! A client for a server that is no API server, with the same TLS and proxies.

use super::settings::{Server, User};
use super::{ConnectError, client, proxy, resolve};

/// A client for `url`, which may have a login, and that URL without its login.
pub(crate) fn client_for(
    url: &str,
    token: Option<String>,
) -> Result<(kube::Client, String), ConnectError> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("", url));
    let (login, address) = proxy::split_login(rest);
    if address.contains(['?', '#']) {
        // A query may hold a token, so the message does not quote it.
        let cause = "the URL has a `?` or a `#`; give only the server and its path";
        return Err(ConnectError::Unusable(cause.into()));
    }
    let url = format!("{scheme}://{}", address.trim_end_matches('/'));
    let server = Server { url: url.clone(), ..Server::default() };
    if (login.is_some() || token.is_some()) && resolve::can_be_overheard(&server) {
        let cause = "credentials go over http:// only to a loopback address; use https://";
        return Err(ConnectError::Unusable(cause.into()));
    }
    let (username, password) = login.unzip();
    Ok((client::build(&server, User { token, username, password, ..User::default() })?, url))
}

#[cfg(test)]
mod tests {
    use super::client_for;

    #[test]
    fn a_query_is_refused_and_not_quoted() {
        let refusal =
            client_for("http://127.0.0.1:9/x?token=SECRET", None).err().unwrap().to_string();
        assert!(refusal.contains("has a `?`") && !refusal.contains("SECRET"), "{refusal}");
    }
}
