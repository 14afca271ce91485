//! The flags that name a cluster. They work as kubectl's do.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tenancy_cluster::connect::{Connection, let_plugins_prompt, split_paths};
use tenancy_cluster::{Cluster, Connector};
use tenancy_core::schema::Decoder;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct Connect {
    /// The kubeconfig [default: $KUBECONFIG, else the provider's KUBE_* variables, else
    /// ~/.kube/config]
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<String>,
    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME", global = true)]
    context: Vec<String>,
    /// Use the service account of the pod that this runs in
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"], global = true)]
    in_cluster: bool,
    /// Give up after this long
    #[arg(long, value_name = "DURATION", default_value = "10m", global = true)]
    #[arg(value_parser = tenancy_core::time::parse_duration)]
    pub timeout: Duration,
}

impl Connect {
    /// A copy of the connection flags for each `--context`.
    pub fn each_cluster(&self) -> Vec<Self> {
        let with = |context: &String| Self { context: vec![context.clone()], ..self.clone() };
        if self.context.is_empty() {
            vec![self.clone()]
        } else {
            self.context.iter().map(with).collect()
        }
    }

    /// What to call the cluster.
    pub fn name(&self) -> String {
        self.connection().ok().and_then(|it| it.context()).unwrap_or_else(|| "cluster".to_owned())
    }

    pub fn connector(&self) -> Result<Arc<Connector>> {
        let_plugins_prompt();
        Ok(Connector::new(self.connection()?))
    }

    fn connection(&self) -> Result<Connection> {
        ensure!(self.context.len() < 2, "give --context once; only `tenancy report` takes several");
        let variable = || split_paths(&std::env::var("KUBECONFIG").unwrap_or_default());
        let paths = match &self.kubeconfig {
            _ if self.in_cluster => Vec::new(),
            Some(path) => vec![path.clone()],
            None => variable(),
        };
        let document = json!({
            "config_paths": paths,
            "config_context": self.context.first(),
            "in_cluster": self.in_cluster,
        });
        let mut connection: Connection = Decoder::read(&document)?;
        if paths.is_empty() {
            connection = connection.or_environment();
        }
        if !connection.names_a_cluster() {
            connection.config_path = Some("~/.kube/config".into());
        }
        Ok(connection)
    }

    pub fn open(&self) -> Result<Session> {
        self.open_until(CancellationToken::new())
    }

    /// A session whose requests and waits end on `stop`.
    pub fn open_until(&self, stop: CancellationToken) -> Result<Session> {
        Ok(Session(self.connector()?.operation(self.timeout, stop)))
    }
}

/// A cluster whose warnings are printed when the work is done.
pub struct Session(Cluster);

impl Session {
    /// Runs `work`, which writes records, and keeps the rights of the `reconcile` block in step with them.
    pub async fn writing<T>(&self, work: impl Future<Output = T>) -> T {
        tenancy_cluster::store::reconciler::renewing(&self.store, work).await
    }
}

impl std::ops::Deref for Session {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        for warning in self.warnings().take() {
            eprintln!("warning: {}: {}", warning.title, warning.detail);
        }
    }
}
