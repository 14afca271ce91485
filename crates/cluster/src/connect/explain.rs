//! Turns the client library's errors into their true cause, without the credentials that some
//! of them quote.

use std::error::Error;

use kube::client::AuthError;

use super::ConnectError;
use super::dial::ProxyFailed;

/// What TLS errors mean, by a word that rustls uses for each.
const TLS_CAUSES: [(&str, &str); 6] = [
    (
        "UnsupportedCertVersion",
        "the API server's certificate is X.509 version 1, which cannot name a host; issue it again \
         with a subjectAltName",
    ),
    (
        "CaUsedAsEndEntity",
        "the API server presents a CA certificate as its own; configure that very certificate as \
         the certificate authority, or give the server one that is not a CA's",
    ),
    (
        "UnknownIssuer",
        "the API server's certificate is not signed by the configured certificate authority; \
         check that the authority is this cluster's",
    ),
    (
        "not valid for name",
        "the API server's certificate is for another name; set `tls_server_name` to one of them",
    ),
    ("invalid peer certificate", "the API server's certificate is not acceptable"),
    ("received fatal alert", "the API server refused the TLS handshake"),
];

pub(crate) struct Explanation {
    pub text: String,
    /// Whether trying again cannot help.
    pub lasting: bool,
}

pub(crate) fn explain(error: &(dyn Error + 'static)) -> Explanation {
    if let Some(text) = chain(error).find_map(without_credentials) {
        return Explanation { text, lasting: true };
    }
    let root = root_cause(error);
    let clues = format!("{root} {root:?}");
    match TLS_CAUSES.iter().find(|(word, _)| clues.contains(word)) {
        Some(_) if root.is::<ProxyFailed>() => {
            let advice = "an https proxy is checked against the cluster's certificate authority";
            Explanation { text: format!("{root}; {advice}"), lasting: true }
        }
        Some((_, cause)) => Explanation { text: format!("{cause} ({root})"), lasting: true },
        None => Explanation { text: root.to_string(), lasting: false },
    }
}

pub(super) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    chain(error).last().unwrap_or(error)
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn without_credentials(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref::<ConnectError>() {
        return Some(error.to_string());
    }
    Some(match error.downcast_ref()? {
        AuthError::AuthExecRun { cmd, out } => {
            let said = String::from_utf8_lossy(&out.stderr);
            format!("the credential plugin {cmd} failed ({}): {}", out.status, said.trim())
        }
        other => other.to_string(),
    })
}
