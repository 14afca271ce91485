//! Runs a credential plugin, and reads the `ExecCredential` that it prints.

use std::io::IsTerminal;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenancy_core::yaml::{self, Scalars};

use super::ConnectError;
use super::settings::{Pem, Plugin, Route, Server};

static MAY_PROMPT: AtomicBool = AtomicBool::new(false);

/// Lets credential plugins use this process's standard error and terminal, as they do kubectl's.
/// The provider must not call this, because its streams belong to Terraform.
pub fn let_plugins_prompt() {
    MAY_PROMPT.store(true, Ordering::Relaxed);
}

/// What a plugin gave: a token, a client certificate with its key, or both.
#[derive(Clone)]
pub struct Credential {
    pub token: Option<String>,
    pub certificate: Option<(Pem, Pem)>,
    pub expires: Option<Timestamp>,
}

/// A plugin, and the `spec.cluster` that it is given.
#[derive(Clone, PartialEq, Eq)]
pub struct Invocation {
    plugin: Plugin,
    cluster: Option<Value>,
}

struct FinishedRun {
    invocation: Invocation,
    ended: Instant,
    outcome: Result<Credential, ConnectError>,
}

impl Invocation {
    pub fn new(plugin: Plugin, server: &Server) -> Result<Self, ConnectError> {
        let cluster = plugin.wants_cluster_info.then(|| cluster_info(server)).transpose()?;
        Ok(Self { plugin, cluster })
    }

    /// Runs the plugin, and blocks until it ends. If it is running already, this shares that run's
    /// outcome: a request that timed out during a slow login must not start a second login.
    pub fn run(&self) -> Result<Credential, ConnectError> {
        static LAST_RUN: Mutex<Option<FinishedRun>> = Mutex::new(None);
        let asked = Instant::now();
        let mut last_run = LAST_RUN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(run) = &*last_run
            && run.ended > asked
            && run.invocation == *self
        {
            return run.outcome.clone();
        }
        let outcome = self.output().and_then(|output| credential(&output)).map_err(|cause| {
            let command = self.plugin.command.display();
            ConnectError::Unusable(format!("the credential plugin {command} {cause}"))
        });
        let run = FinishedRun { invocation: self.clone(), ended: Instant::now(), outcome };
        last_run.insert(run).outcome.clone()
    }

    fn output(&self) -> Result<Vec<u8>, String> {
        let Plugin { api_version, command, args, env, install_hint, .. } = &self.plugin;
        let may_prompt = MAY_PROMPT.load(Ordering::Relaxed);
        let interactive =
            may_prompt && self.plugin.may_read_stdin && std::io::stdin().is_terminal();
        let mut spec = json!({ "interactive": interactive });
        if let Some(cluster) = &self.cluster {
            spec["cluster"] = cluster.clone();
        }
        let info = json!({ "kind": "ExecCredential", "apiVersion": api_version, "spec": spec });
        let output = Command::new(command)
            .args(args)
            .envs(env)
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(if may_prompt { Stdio::inherit() } else { Stdio::piped() })
            .output()
            .map_err(|error| {
                let hint = install_hint.as_deref().unwrap_or("install it, or correct its path");
                format!("did not start: {error}; {}", hint.trim())
            })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        // Standard output is not quoted, because it may hold a credential.
        Err(match String::from_utf8_lossy(&output.stderr).trim() {
            "" => format!("failed ({})", output.status),
            said => format!("failed ({}): {said}", output.status),
        })
    }
}

fn cluster_info(server: &Server) -> Result<Value, ConnectError> {
    let mut info = json!({ "server": server.url, "config": server.plugin_config });
    if let Some(authority) = &server.authority {
        let pem = authority.read("the certificate authority")?;
        info["certificate-authority-data"] = BASE64_STANDARD.encode(pem).into();
    }
    if let Some(name) = &server.tls_server_name {
        info["tls-server-name"] = name.as_str().into();
    }
    if let Route::Proxy(url) = &server.route {
        info["proxy-url"] = url.as_str().into();
    }
    if server.insecure {
        info["insecure-skip-tls-verify"] = true.into();
    }
    Ok(info)
}

fn credential(output: &[u8]) -> Result<Credential, String> {
    let documents =
        yaml::decode(output).and_then(|text| yaml::parse_last_key_wins(&text, Scalars::Text));
    let documents = documents.unwrap_or_default();
    let status = documents.first().map_or(&Value::Null, |document| &document.value["status"]);
    let text = |key: &str| status[key].as_str().filter(|text| !text.is_empty());
    let pem = |key| text(key).map(|text| Pem::Inline(text.into()));
    let certificate = match (pem("clientCertificateData"), pem("clientKeyData")) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        _ if text("token").is_some() => None,
        _ => return Err("printed no ExecCredential with a token, or a certificate and key".into()),
    };
    let expires = text("expirationTimestamp").map(str::parse).transpose();
    let expires = expires.map_err(|_| "printed an expirationTimestamp that is not RFC 3339")?;
    Ok(Credential { token: text("token").map(String::from), certificate, expires })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_without_a_credential_is_an_error_that_does_not_quote_it() {
        for (output, expected) in [
            ("canary", "printed no ExecCredential"),
            (r#"{"status": {"token": ""}}"#, "printed no ExecCredential"),
            (r#"{"status": {"clientKeyData": "canary"}}"#, "printed no ExecCredential"),
            (r#"{"status": {"token": "canary", "expirationTimestamp": "soon"}}"#, "not RFC 3339"),
        ] {
            let error = credential(output.as_bytes()).err().unwrap();
            assert!(error.contains(expected) && !error.contains("canary"), "{error}");
        }
    }
}
