//! `tenancy verify`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use tenancy_cluster::verify;
use tenancy_core::keys;
use tenancy_core::model::Image;
use tenancy_core::verify::{Check, DEFAULT_IMAGE, Verdict};
use tokio_util::sync::CancellationToken;

use crate::connect::Connect;
use crate::output::{Format, print, table};
use crate::signal::told_to_stop;

const EXAMPLES: &str = "\
It runs a few small pods in namespaces named tenancy-verify-*, which it makes and removes. It needs the
role tenancy-apply.
Exit status: 0 if all holds, 1 if a check has failed, 2 if none has but one could not be made.

Examples:
  tenancy verify
  tenancy verify --image registry.example.org/busybox:1.36 --output json";

/// Try whether this cluster enforces the tenants' boundary, with real pods
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// A busybox that the nodes can pull without a pull secret
    #[arg(long, default_value = DEFAULT_IMAGE)]
    image: Image,
    /// The format
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

impl Verify {
    pub async fn run(self) -> Result<ExitCode> {
        let stop = CancellationToken::new();
        let cluster = self.connect.open_until(stop.clone())?;
        let stopped_twice = async {
            told_to_stop().await?;
            stop.cancel();
            told_to_stop().await
        };
        let checks = tokio::select! {
            // The signals are caught before anything is made.
            biased;
            result = stopped_twice => {
                result?;
                bail!("stopped before the clean-up; run: kubectl delete namespaces -l {}", keys::TRIAL)
            }
            checks = Box::pin(verify::run(&cluster.store, &self.image)) => checks??,
        };
        print(&match self.output {
            Format::Text => as_text(&checks),
            Format::Json => format!("{:#}\n", json!({ "checks": checks })),
        })?;
        Ok(ExitCode::from(match checks.iter().map(|it| it.verdict).max() {
            Some(Verdict::Failed) => 1,
            Some(Verdict::Unknown) => crate::UNUSABLE,
            _ => 0,
        }))
    }
}

fn as_text(checks: &[Check]) -> String {
    let row = |check: &Check| {
        let fields = json!(check);
        ["check", "result", "detail"].map(|key| fields[key].as_str().unwrap_or_default().to_owned())
    };
    let remedies = checks.iter().filter_map(|check| {
        let [name, ..] = row(check);
        Some(format!("\n{name}: {}\n", check.remedy.as_ref()?))
    });
    table(["CHECK", "RESULT", "DETAIL"], checks.iter().map(row)) + &remedies.collect::<String>()
}
