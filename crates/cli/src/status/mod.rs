//! `tenancy status`: all that the provider has on a cluster, whichever states it is in.

pub mod json;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::status;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::TenantName;
use tenancy_core::report::settings::{self, LevelSetting};
use tenancy_core::source::Source;

use crate::connect::Connect;
use crate::output::{DriftValues, Format, print, table};

const EXAMPLES: &str = "\
It only reads, so the role tenancy-plan is enough.

Examples:
  tenancy status
  tenancy status payments
  tenancy status -o json | jq '.tenants[] | select(.drift != {}) | .name'";

/// Show workspaces, tenants, quota use, drift, what ends, released namespaces and unfinished records
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// Only this tenant, with the level that each of its settings comes from [default: all]
    #[arg(value_name = "TENANT")]
    tenant: Option<TenantName>,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 1 on drift, overdue access, a foreign object or a binding that no record accounts for
    #[arg(long)]
    strict: bool,
    /// With --strict, let the foreign object with this id pass; repeatable
    #[arg(long, value_name = "ID", requires = "strict")]
    accept: Vec<String>,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

impl Status {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let mut in_force = None;
        if let Some(name) = &self.tenant {
            let reader = cluster.store.fresh();
            let record = reader.existing(&Tenant::KIND.named(name)).await??;
            // The drift says why a record cannot be used.
            in_force = settings::with_levels(&reader, &record).await?.ok();
        }
        let overview = Box::pin(status::overview(&cluster, self.tenant.as_deref())).await??;
        let disclosure = self.values.disclosure();
        print(&match self.output {
            Format::Json => {
                let mut all = json::overview(&overview, disclosure);
                if self.tenant.is_some() {
                    all["settings"] =
                        json!(in_force.map(|it| it.iter().map(setting_json).collect::<Value>()));
                }
                format!("{all:#}\n")
            }
            Format::Text => {
                text::overview(&overview, disclosure)
                    + &in_force.map(settings_table).unwrap_or_default()
            }
        })?;
        let fails = self.strict && !overview.is_clean(&self.accept);
        Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn settings_table(in_force: Vec<LevelSetting>) -> String {
    let row = |LevelSetting { setting, level, name, value }| {
        let from = name.map_or_else(|| format!("{level}"), |name| format!("{level} {name}"));
        [setting, from, value.as_str().map_or_else(|| value.to_string(), String::from)]
    };
    format!("\n{}", table(["SETTING", "FROM", "VALUE"], in_force.into_iter().map(row)))
}

fn setting_json(LevelSetting { setting, level, name, value }: &LevelSetting) -> Value {
    json!({ "setting": setting, "level": level, "name": name, "value": value })
}
