//! `tenancy status`: all that the provider has on a cluster, whichever states it is in.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::{Cluster, Drift, Usage, tenant};
use tenancy_core::model::{self, Spec, Tenant};
use tenancy_core::record::{Phase, Record};
use tenancy_core::{keys, words};

use crate::connect::Connect;
use crate::output::{Format, print, table};

const EXAMPLES: &str = "\
It only reads, so the role tenancy-plan is enough.

Examples:
  tenancy status
  tenancy status -o json | jq '.tenants[] | select(.drift != {}) | .name'";

/// Show tenants, quota use, drift, released namespaces and unfinished records
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

struct Overview {
    tenants: Vec<(Record, Usage, Drift)>,
    install: Drift,
    /// The tenant that each came from.
    released: BTreeMap<String, String>,
    /// Those that are not simply ready, but for queued tenants.
    records: Vec<Record>,
}

impl Status {
    pub async fn run(self) -> Result<ExitCode> {
        let overview = Overview::of(&*self.connect.open()?).await?;
        print(&if self.output == Format::Json {
            format!("{:#}\n", overview.json())
        } else {
            overview.text()
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Overview {
    async fn of(cluster: &Cluster) -> Result<Self> {
        let (mut tenants, mut records) = (Vec::new(), Vec::new());
        for kind in model::KINDS {
            records.extend(cluster.fresh().records(&kind).await?);
        }
        for record in records.iter().filter(|it| it.id().kind == Tenant::KIND) {
            let usage = cluster.snapshot_of(record.name()).await?.usage(record).await?;
            let mut drift = Drift::default();
            if record.status.phase.is_live() {
                // One tenant that cannot be read is not clean, and does not hide the others.
                match Box::pin(tenant::drift_of(cluster, record)).await {
                    Ok(found) => drift = found,
                    Err(error) => drift.add(record.id(), format!("not checked: {error}")),
                }
            }
            tenants.push((record.clone(), usage, drift));
        }
        let install =
            if records.is_empty() { Drift::default() } else { cluster.install_drift().await? };
        records.retain(|it| ![Phase::Ready, Phase::Queued].contains(&it.status.phase));
        let released = tenant::released(cluster).await?.into_iter();
        let released = released
            .map(|it| (it.id.name.clone(), it.label(keys::TENANT).unwrap_or_default().to_owned()));
        Ok(Self { tenants, install, released: released.collect(), records })
    }

    fn text(&self) -> String {
        let row = |(record, usage, drift): &(Record, Usage, Drift)| {
            let used =
                |name| usage.used.get(name).map_or_else(|| "?".to_owned(), ToString::to_string);
            [
                record.name().to_owned(),
                format!("{:?}", record.status.phase),
                record.status.namespaces.len().to_string(),
                quota_of(record),
                drift.0.len().to_string(),
                words::join(
                    usage.hard.iter().map(|(name, hard)| format!("{name} {}/{hard}", used(name))),
                    ", ",
                ),
            ]
        };
        let mut text = match self.tenants[..] {
            [] => "No tenants.\n".to_owned(),
            _ => table(
                ["TENANT", "PHASE", "NAMESPACES", "QUOTA", "DRIFT", "USE"],
                self.tenants.iter().map(row),
            ),
        };
        let drift =
            self.tenants.iter().map(|(.., it)| it).chain([&self.install]).flat_map(|it| &it.0);
        let queued = self.tenants.iter().flat_map(|(it, ..)| {
            it.status.queued().map(|(name, _)| format!("{name}, of tenant {}", it.name()))
        });
        let records = |retired: bool| {
            let records = self
                .records
                .iter()
                .filter(move |it| (it.status.phase == Phase::Retired) == retired);
            records.map(|it| format!("{} ({:?})", it.id(), it.status.phase)).collect()
        };
        let sections: [(_, Vec<_>); 5] = [
            (
                "Drift, which an apply repairs",
                drift.map(|(id, it)| format!("{id}: {it}")).collect(),
            ),
            ("Waiting for `tenancy deletions approve`", queued.collect()),
            (
                "Released namespaces, for `tenancy clear namespace`",
                self.released
                    .iter()
                    .map(|(name, tenant)| format!("{name}, of tenant {tenant}"))
                    .collect(),
            ),
            ("Unfinished records, for another apply or `tenancy clear record`", records(false)),
            ("Retired records, which go with their last user", records(true)),
        ];
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            text.extend(["\n", title, ":\n  ", &lines.join("\n  "), "\n"]);
        }
        text
    }

    fn json(&self) -> Value {
        let amounts = |it: &BTreeMap<String, _>| {
            it.iter().map(|(name, it)| (name, ToString::to_string(it))).collect::<Value>()
        };
        let tenant = |(record, usage, drift): &(Record, Usage, Drift)| {
            json!({
                "name": record.name(),
                "phase": record.status.phase,
                "quota": quota_of(record),
                "namespaces": record.status.namespaces.keys().collect::<Vec<_>>(),
                "queued": record.status.queued().map(|(name, _)| name).collect::<Vec<_>>(),
                "used": amounts(&usage.used),
                "hard": amounts(&usage.hard),
                "drift": drift.0,
            })
        };
        json!({
            "tenants": self.tenants.iter().map(tenant).collect::<Value>(),
            "install_drift": self.install.0,
            "released": self.released,
            "records": self.records.iter()
                .map(|it| (it.id().to_string(), json!(it.status.phase)))
                .collect::<Value>(),
        })
    }
}

fn quota_of(record: &Record) -> String {
    record.document::<Tenant>()["quota"].as_str().unwrap_or_default().to_owned()
}
