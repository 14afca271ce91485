//! `tenancy kubeconfig`: a short-lived kubeconfig for a service account.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tenancy_core::names::ServiceAccountName;
use tenancy_core::time::parse_duration;

use crate::connect::Connect;
use crate::output::{print, to_yaml};

/// The API server makes no token for less.
const SHORTEST: Duration = Duration::from_mins(10);

const EXAMPLES: &str = "\
It needs the right to create tokens for the account, which the namespace's owners and editors have.

Examples:
  tenancy kubeconfig payments-prod/deployer > deployer.kubeconfig
  tenancy kubeconfig payments-prod/deployer --duration 15m --server https://k8s.example.org";

/// Print a kubeconfig with a short-lived token of a service account
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Kubeconfig {
    /// The service account
    #[arg(value_name = "NAMESPACE/ACCOUNT")]
    account: ServiceAccountName,
    /// How long the token lasts, at least 10m. The API server may shorten that
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    duration: Duration,
    /// The API server's URL to write [default: the one in use]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

impl Kubeconfig {
    pub async fn run(self) -> Result<ExitCode> {
        ensure!(self.duration >= SHORTEST, "--duration: a token lasts at least 10m");
        let session = self.connect.open()?;
        let mut cluster = session.client().as_kubeconfig_cluster()?;
        if let Some(server) = self.server {
            cluster["server"] = server.into();
        }
        let token = session.client().token_for(&self.account, self.duration).await?;
        let name = self.account.as_str();
        let context = json!({ "cluster": name, "user": name, "namespace": self.account.parts().0 });
        print(&to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": name, "cluster": cluster }],
            "users": [{ "name": name, "user": { "token": token.token } }],
            "contexts": [{ "name": name, "context": context }],
            "current-context": name,
        })))?;
        eprintln!("The token ends at {}.", token.expiration_timestamp);
        Ok(ExitCode::SUCCESS)
    }
}
