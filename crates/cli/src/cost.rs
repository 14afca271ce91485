//! `tenancy cost`: what each tenant reserves and requests, in money.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect;
use tenancy_core::names::QualifiedName;
use tenancy_core::report::cost::{self, Grouping, Level, Report};
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::{columns, print};

const EXAMPLES: &str = "\
The prices are those of the integration config. RESERVED is the price of the quotas, and REQUESTED
that of what is asked for now, both for a month. It only reads, so the role tenancy-plan is enough.

Examples:
  tenancy cost --by environment
  tenancy cost --by-label cost-centre -o csv > showback.csv";

/// Show what tenants cost in a month
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cost {
    /// One line for each workspace, tenant, environment or namespace
    #[arg(long, value_name = "LEVEL", default_value = "tenant")]
    by: Level,
    /// One line for each value of this label of namespaces
    #[arg(long, value_name = "KEY", conflicts_with = "by")]
    by_label: Option<QualifiedName>,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

impl Cost {
    pub async fn run(self) -> Result<ExitCode> {
        let grouping = self.by_label.map_or(Grouping::By(self.by), Grouping::ByLabel);
        let keys: Vec<_> = grouping.columns().into_iter().map(|(title, _)| title).collect();
        let report = inspect::cost(&self.connect.open()?.store, grouping).await??;
        let unmeasured = report.total.resources(|it| it.is_unmeasured);
        if !unmeasured.is_empty() {
            eprintln!(
                "warning: what is requested leaves out {} where no quota counts it",
                words::list(unmeasured)
            );
        }
        print(&match self.output {
            Format::Text => text(&keys, &report),
            Format::Json => format!("{:#}\n", to_json(&keys, &report)),
            Format::Csv => csv(&keys, &report),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The titles, and a row for each of `lines`.
fn rows<'a>(
    keys: &[&str],
    currency: &str,
    lines: impl IntoIterator<Item = (&'a Vec<String>, &'a cost::Cost)>,
) -> Vec<Vec<String>> {
    let titles = keys.iter().chain(&["reserved", "requested", "currency", "uncapped"]);
    let row = |(key, cost): (&Vec<String>, &cost::Cost)| {
        let money = [cost.reserved(), cost.requested()].map(|it| format!("{it:.2}"));
        let uncapped = cost.resources(|it| it.is_uncapped).join(" ");
        key.iter().cloned().chain(money).chain([currency.to_owned(), uncapped]).collect()
    };
    [titles.map(ToString::to_string).collect()]
        .into_iter()
        .chain(lines.into_iter().map(row))
        .collect()
}

fn text(keys: &[&str], report: &Report) -> String {
    let mut total = vec![" ".to_owned(); keys.len()];
    total[0] = "TOTAL".into();
    let mut rows =
        rows(keys, &report.currency, report.lines.iter().chain([(&total, &report.total)]));
    rows[0].iter_mut().for_each(|title| title.make_ascii_uppercase());
    for cell in rows.iter_mut().flat_map(|row| &mut row[..keys.len()]).filter(|it| it.is_empty()) {
        *cell = "<none>".into();
    }
    columns(rows)
}

/// No cell needs quotes or can start a formula: each is a number, letters, or names that Kubernetes
/// has validated.
fn csv(keys: &[&str], report: &Report) -> String {
    rows(keys, &report.currency, &report.lines).iter().map(|row| row.join(",") + "\n").collect()
}

fn to_json(keys: &[&str], report: &Report) -> Value {
    let line = |(key, cost): (&Vec<String>, &cost::Cost)| {
        let mut line = cost.to_json();
        for (column, value) in keys.iter().zip(key) {
            line[column] = json!(Some(value).filter(|it| !it.is_empty()));
        }
        line
    };
    json!({
        "currency": report.currency,
        "costs": report.lines.iter().map(line).collect::<Value>(),
        "total": report.total.to_json(),
    })
}
