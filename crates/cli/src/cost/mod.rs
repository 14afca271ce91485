//! `tenancy cost`: what each tenant reserves and requests, in money.

mod focus;
pub mod moment;
pub mod month;
mod table;

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use tenancy_cluster::prometheus::Prometheus;
use tenancy_cluster::store::ledger;
use tenancy_cluster::{Cluster, inspect};
use tenancy_core::ledger::{Ledger, MONTHS_KEPT, Month};
use tenancy_core::metering::measured::SeriesLabel;
use tenancy_core::names::QualifiedName;
use tenancy_core::problem::Invalid;
use tenancy_core::report::bill::Bill;
use tenancy_core::report::cost::{Grouping, Level, unmeasured_caveat};
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use self::focus::Basis;
use crate::connect::Connect;
use crate::output::print;

const EXAMPLES: &str = "\
The prices are those of the integration config. RESERVED is the price of the quotas, and REQUESTED
that of what pods, claims and Services ask for. Without --month, both are for a month like this
moment. It only reads, so the role tenancy-plan is enough. A bearer token for Prometheus goes into
TENANCY_PROMETHEUS_TOKEN.

Exit status: 1 if a tenant's sheet of the ledger could not be read.

Examples:
  tenancy cost --by environment
  tenancy cost --month last --by-label cost-centre -o csv > showback.csv
  tenancy cost --month 2026-12 --prometheus https://prometheus.example.org
  tenancy cost --month 2026-12 -o focus > focus.csv";

/// Show what tenants cost now, or have cost in a month
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cost {
    /// The bill of this calendar month in UTC, such as 2026-12, `last` or `this`
    #[arg(long, value_parser = month)]
    month: Option<Month>,
    /// One line for each workspace, tenant, environment or namespace [default: tenant]
    #[arg(long, value_name = "LEVEL")]
    by: Option<Level>,
    /// One line for each value of this label of namespaces
    #[arg(long, value_name = "KEY", conflicts_with = "by")]
    by_label: Option<QualifiedName>,
    /// Add the use that this Prometheus has measured
    #[arg(long, value_name = "URL", requires = "month")]
    prometheus: Option<String>,
    /// Take only the series with this label, such as cluster=prod; repeatable
    #[arg(long, value_name = "NAME=VALUE", requires = "prometheus")]
    prometheus_label: Vec<SeriesLabel>,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    /// What -o focus bills [default: requested]
    #[arg(long, value_enum, requires_if("used", "prometheus"))]
    basis: Option<Basis>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Focus,
}

fn month(text: &str) -> Result<Month, Invalid> {
    match text {
        "this" => Ok(this_month()),
        "last" => Ok(this_month().previous()),
        _ => text.parse(),
    }
}

pub fn this_month() -> Month {
    Month::containing(Timestamp::now().as_second())
}

impl Cost {
    pub async fn run(self) -> Result<ExitCode> {
        if self.output == Format::Focus {
            ensure!(
                self.by.is_none() && self.by_label.is_none(),
                "-o focus has a row for each namespace, with its labels; leave out --by and --by-label"
            );
        } else {
            ensure!(
                self.basis.is_none(),
                "--basis is for -o focus; the other formats have a column for each"
            );
        }
        let by_level = Grouping::By(self.by.unwrap_or(Level::Tenant));
        let grouping = self.by_label.clone().map_or(by_level, Grouping::ByLabel);
        let keys: Vec<_> = grouping.columns().into_iter().map(|(title, _)| title).collect();
        match self.month {
            Some(month) => Box::pin(self.print_month(month, &grouping, &keys)).await,
            None => self.print_moment(&grouping, &keys).await.map(|()| ExitCode::SUCCESS),
        }
    }

    async fn print_moment(&self, grouping: &Grouping, keys: &[&str]) -> Result<()> {
        ensure!(
            self.output != Format::Focus,
            "-o focus is for a month's bill; add such as --month last"
        );
        let report = inspect::cost(&self.connect.open()?.store, grouping).await??;
        warn(unmeasured_caveat(report.total.resources(|it| it.is_unmeasured)));
        print(&match self.output {
            Format::Text => moment::table(keys, &report).text(),
            Format::Json => format!("{:#}\n", moment::json(keys, &report)),
            Format::Csv | Format::Focus => moment::table(keys, &report).csv()?,
        })
    }

    async fn print_month(
        &self,
        month: Month,
        grouping: &Grouping,
        keys: &[&str],
    ) -> Result<ExitCode> {
        let token = std::env::var("TENANCY_PROMETHEUS_TOKEN").ok().filter(|it| !it.is_empty());
        let prometheus =
            self.prometheus.as_ref().map(|url| Prometheus::new(url, token)).transpose()?;
        let cluster = self.connect.open()?;
        let mut ledger = read(&cluster, month).await?;
        let now = Timestamp::now().as_second();
        if let Some(prometheus) = prometheus {
            let measuring = prometheus.measure(&mut ledger, &self.prometheus_label);
            let in_time = tokio::time::timeout(self.connect.timeout, measuring).await;
            in_time
                .map_err(|_| anyhow!("Prometheus has not answered in time; raise --timeout"))??;
        }
        let bill = Bill::new(&ledger, grouping, now);
        warn(bill.caveats());
        match self.output {
            Format::Text => print(&month::table(keys, &bill).text())?,
            Format::Json => print(&format!("{:#}\n", month::json(keys, &bill)))?,
            Format::Csv => print(&month::table(keys, &bill).csv()?)?,
            Format::Focus => {
                let basis = self.basis.unwrap_or(Basis::Requested);
                focus::print(&ledger, cluster.client().cluster_id().await?, basis)?;
            }
        }
        Ok(if bill.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// The ledger of `month`. Without any sheet it is an error, because a bill of zero would be a guess.
async fn read(cluster: &Cluster, month: Month) -> Result<Ledger> {
    ensure!(month <= this_month(), "{month} has not begun; months are in UTC");
    let ledger = ledger::read(cluster.client(), month).await?;
    if !ledger.is_empty() {
        return Ok(ledger);
    }
    let others = match words::list(ledger::months(cluster.client()).await?) {
        none if none.is_empty() => none,
        some => format!(", only for {some}"),
    };
    bail!(
        "the ledger has nothing for {month}{others}. `tenancy reconcile --watch` writes it every five minutes \
         while the integration config has `prices`, and keeps {MONTHS_KEPT} months"
    )
}

fn warn(caveats: impl IntoIterator<Item = String>) {
    for caveat in caveats {
        eprintln!("warning: {caveat}");
    }
}
