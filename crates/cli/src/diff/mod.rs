//! `tenancy diff`: what the apply of a plan will do, object by object.

pub mod plan_file;
mod price;
mod report;
mod secrets;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tenancy_cluster::Cluster;
use tenancy_core::dry_run::PriceChange;
use tenancy_core::time::Timestamp;

use self::plan_file::PlanFile;
use self::report::{Format, Report, Section};
use crate::clock::Clock;
use crate::connect::Connect;
use crate::input::Input;
use crate::output::DriftValues;
use crate::show_json::Targets;

const EXAMPLES: &str = "\
It only reads, with the rights of a plan. It prints no value that the plan marks as sensitive.

Examples:
  tofu show -json plan.bin > plan.json && tenancy diff --plan plan.json
  tofu show -json plan.bin | tenancy diff --plan - -o markdown > comment.md";

/// Show what the apply of a plan will do, object by object
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The output of `show -json` for a plan; - for standard input
    #[arg(long, value_name = "FILE")]
    plan: PathBuf,
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    clock: Clock,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

impl Diff {
    pub async fn run(self) -> Result<ExitCode> {
        let file = PlanFile::read(&Input::new(&self.plan), &self.targets)?;
        let session = self.connect.open()?;
        let found = Box::pin(dry_run(&session, &file, self.clock.now())).await;
        let (sections, price) =
            found.map_err(|error| anyhow::anyhow!(file.secrets.hide_in(&format!("{error:#}"))))?;
        let report = Report::new(sections, price, &file.secrets, self.values.disclosure());
        crate::output::print(&report.to(self.output))?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn dry_run(
    cluster: &Cluster,
    file: &PlanFile,
    now: Timestamp,
) -> Result<(Vec<Section>, Option<PriceChange>)> {
    let (reader, plan, undecided) = file.open_on(cluster).await?;
    let mut whole = plan.dry_run(&reader, now).await?;
    let price = Box::pin(plan.price(&reader, &mut whole)).await?;
    let sections = whole.resources.into_iter().map(Section::of_resource);
    let undecided = undecided.into_iter().map(Section::undecided);
    Ok((sections.chain(undecided).chain([Section::of_others(whole.elsewhere)]).collect(), price))
}
