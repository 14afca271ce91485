//! `tenancy reconcile`: repairs between applies.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tenancy_cluster::reconcile::{self, Leadership, Metrics, Watch};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::connect::Connect;
use crate::health::{Health, Readers};
use crate::output::{DriftValues, print};
use crate::signal::told_to_stop;

const EXAMPLES: &str = "\
It also ends expired bindings, moves the shares of pools, and follows the schedules of hibernation.
The only namespaces that it deletes are those that owners made and whose ttl has run out. An edit
of a record is followed, and only an apply undoes it.
Exit status: 0 if no drift is left, 1 if some is, 2 if a repair failed.

Examples:
  tenancy reconcile
  tenancy reconcile --watch --in-cluster --health 0.0.0.0:8080";

/// Restore tenants' objects to what their records say, and set up self-service namespaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Reconcile {
    /// Keep running, and repair each change as it happens. Several replicas elect a leader
    #[arg(long)]
    watch: bool,
    /// With --watch, how often to check all tenants, for changes that no watch reports
    #[arg(long, value_name = "DURATION", default_value = "5m", requires = "watch")]
    #[arg(value_parser = tenancy_core::time::parse_duration)]
    resync: Duration,
    /// With --watch, serve /healthz, /readyz and /metrics here
    #[arg(long, value_name = "ADDRESS:PORT", requires = "watch")]
    health: Option<SocketAddr>,
    /// Let anyone who can connect read /metrics. By default it takes a bearer token that may get
    /// /metrics from the API server
    #[arg(long, requires = "health")]
    anonymous_metrics: bool,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

impl Reconcile {
    pub async fn run(self) -> Result<ExitCode> {
        if self.watch { self.keep_watching().await } else { self.once().await }
    }

    async fn once(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let repairs = reconcile::once(&cluster).await?;
        let mut status = 0;
        if repairs.is_empty() {
            print("Every tenant is in step.\n")?;
        }
        for (tenant, repair) in repairs {
            match repair {
                Ok(repair) => {
                    repair
                        .lines(self.values.disclosure())
                        .try_for_each(|line| print(&format!("tenant {tenant}: {line}\n")))?;
                    status = status.max(u8::from(!repair.left.is_empty()));
                }
                Err(error) => {
                    eprintln!("error: tenant {tenant}: {error}");
                    status = crate::UNUSABLE;
                }
            }
        }
        Ok(status.into())
    }

    async fn keep_watching(self) -> Result<ExitCode> {
        ensure!(self.resync >= Duration::from_secs(1), "--resync must be at least 1s");
        let (leadership, reported) = watch::channel(Leadership::Unready);
        let metrics = Arc::new(Metrics::default());
        let connector = self.connect.connector()?;
        if let Some(address) = self.health {
            let listener = TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}"))?;
            eprintln!("Serving /healthz, /readyz and /metrics on {}", listener.local_addr()?);
            let readers = if self.anonymous_metrics {
                Readers::Anyone
            } else {
                Readers::authorized_by(connector.clone())
            };
            let health = Health { leadership: reported, metrics: metrics.clone(), readers };
            tokio::spawn(health.serve(listener));
        }
        let stop = CancellationToken::new();
        let watch = Watch {
            connector,
            timeout: self.connect.timeout,
            resync: self.resync,
            leadership,
            metrics,
            disclosure: self.values.disclosure(),
            stop: stop.clone(),
        };
        // An orderly stop releases the leader's Lease, so that a standby takes over at once.
        let stopping = async {
            let _guard = stop.drop_guard();
            told_to_stop().await
        };
        tokio::join!(stopping, watch.run()).0?;
        Ok(ExitCode::SUCCESS)
    }
}
