//! `tenancy deletions`: the queue of purges that wait for approval.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::tenant::queue::{self, Entry, Verdict};
use tenancy_core::names::TenantName;
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::{Format, print, table};

const EXAMPLES: &str = "\
Each decision leaves a Kubernetes Event in the namespace default, with who made it.

Examples:
  tenancy deletions list
  tenancy deletions approve payments";

/// List, approve or reject the purges that wait for approval
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Deletions {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each namespace that waits, with what it holds
    List {
        /// How to print them
        #[arg(long, short, value_enum, default_value = "text")]
        output: Format,
    },
    /// Delete the tenant's queued namespaces, with all that they hold
    Approve {
        /// A tenant that `tenancy deletions list` shows
        tenant: TenantName,
    },
    /// Keep them: a destroyed tenant is reinstated, and a removed namespace is released
    Reject {
        /// A tenant that `tenancy deletions list` shows
        tenant: TenantName,
    },
}

impl Deletions {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        print(&match self.action {
            Action::List { output } => show(&queue::list(&cluster).await?, output),
            Action::Approve { tenant } => {
                let deleted =
                    cluster.writing(queue::decide(&cluster, &tenant, Verdict::Approve)).await??;
                format!("Deleted {}.\n", words::list(deleted))
            }
            Action::Reject { tenant } => format!(
                "Kept {}. If a destroy of tenant {tenant} queued them, it is back but in no \
                 state: import it by its name.\n",
                words::list(queue::decide(&cluster, &tenant, Verdict::Reject).await??)
            ),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn show(entries: &[Entry], format: Format) -> String {
    let cause =
        |entry: &Entry| if entry.destroyed { "tenant destroyed" } else { "namespace removed" };
    let row = |entry: &Entry| {
        [
            entry.tenant.clone(),
            entry.namespace.clone(),
            cause(entry).to_owned(),
            entry.contents.clone(),
        ]
    };
    let object = |entry: &Entry| {
        json!({
            "tenant": entry.tenant,
            "namespace": entry.namespace,
            "destroyed": entry.destroyed,
            "holds": entry.contents,
        })
    };
    match format {
        Format::Json => format!("{:#}\n", entries.iter().map(object).collect::<Value>()),
        Format::Text if entries.is_empty() => "No purge waits for approval.\n".to_owned(),
        Format::Text => table(["TENANT", "NAMESPACE", "CAUSE", "HOLDS"], entries.iter().map(row)),
    }
}
