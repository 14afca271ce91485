//! `tenancy report`: every report on one page.
//!
//! `sections` turns core's reports into the tables of a [`page::Page`], which `html` and `text` print.

mod chart;
mod html;
mod json;
mod page;
mod sections;
mod text;

use std::process::ExitCode;

use anyhow::{Result, bail};
use tenancy_cluster::status;
use tenancy_core::names::TenantName;
use tenancy_core::report::cluster::ClusterReport;
use tenancy_core::time::Timestamp;

use self::sections::Subject;
use crate::connect::Connect;
use crate::output::{DriftValues, print};

const EXAMPLES: &str = "\
The page is one file, and loads nothing. --context repeats, for several clusters. It only reads, so
the role tenancy-plan is enough.

Exit status: 1 if a part could not be read, which the page then says.

Examples:
  tenancy report > report.html
  tenancy report --tenant payments > payments.html
  tenancy report --context eu --context us > fleet.html";

/// Write a page with tenants, quotas, cost, traffic, access, protections, violations and drift
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// Only this tenant, with nothing of any other but the names in its own connections
    #[arg(long, value_name = "NAME")]
    tenant: Option<TenantName>,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "html")]
    output: Format,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Text,
    Json,
}

impl Report {
    pub async fn run(self) -> Result<ExitCode> {
        let now = Timestamp::now();
        let clusters = &Box::pin(self.read(now)).await?;
        let subject = Subject {
            clusters,
            tenant: self.tenant.as_deref(),
            disclosure: self.values.disclosure(),
            now,
        };
        print(&match self.output {
            Format::Html => html::render(&subject.page())?,
            Format::Text => text::render(&subject.page()),
            Format::Json => format!("{:#}\n", json::render(&subject)),
        })?;
        let mut status = ExitCode::SUCCESS;
        for cluster in clusters {
            for unread in cluster.unread() {
                eprintln!("warning: {}: could not read {unread}", cluster.name);
                status = ExitCode::FAILURE;
            }
        }
        Ok(status)
    }

    /// The report of each cluster that has the tenant. It fails only if no cluster gave one.
    async fn read(&self, now: Timestamp) -> Result<Vec<ClusterReport>> {
        let (mut clusters, mut causes) = (Vec::<ClusterReport>::new(), Vec::new());
        let mut seen = Vec::new();
        for connect in self.connect.each_cluster() {
            let (name, session) = (connect.name(), connect.open()?);
            let read = async {
                // Two contexts of one cluster would count its costs twice.
                let id = session.client().cluster_id().await?.to_owned();
                if seen.contains(&id) {
                    eprintln!(
                        "warning: {name} is left out, because an earlier context is of the same cluster"
                    );
                    return Ok(None);
                }
                let report =
                    status::report(&session, name.clone(), self.tenant.as_deref(), now).await?;
                seen.extend(report.is_ok().then_some(id));
                Ok::<_, tenancy_cluster::Error>(Some(report))
            };
            match Box::pin(read).await {
                Ok(None) => {}
                Ok(Some(Ok(report))) => clusters.push(report),
                Ok(Some(Err(no_such_tenant))) => causes.push(format!("{name}: {no_such_tenant}")),
                Err(error) => {
                    causes.push(format!("{name}: {error}"));
                    clusters.push(ClusterReport::unreadable(name, &error.to_string()));
                }
            }
        }
        if seen.is_empty() {
            bail!("{}", causes.join("\n"));
        }
        Ok(clusters)
    }
}
