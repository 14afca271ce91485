//! `tenancy sleep` and `tenancy wake`.

use std::process::ExitCode;

use anyhow::Result;
use tenancy_cluster::reconcile;
use tenancy_core::diff::sleep::ByHand;
use tenancy_core::names::{EnvironmentName, TenantName};
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::print;

const EXAMPLES: &str = "\
It holds until the schedule's next change. Without a schedule, a sleep lasts until `tenancy wake`.

Examples:
  tenancy sleep payments --environment dev
  tenancy wake payments";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sleeper {
    /// The tenant
    #[arg(value_name = "TENANT")]
    tenant: TenantName,
    /// Only this environment [default: all of the tenant's namespaces]
    #[arg(long, value_name = "NAME")]
    environment: Option<EnvironmentName>,
    #[command(flatten)]
    connect: Connect,
}

impl Sleeper {
    pub async fn sleep(self) -> Result<ExitCode> {
        self.set(true).await
    }

    pub async fn wake(self) -> Result<ExitCode> {
        self.set(false).await
    }

    async fn set(self, asleep: bool) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let environment = self.environment.as_ref();
        let by_hand = ByHand { asleep, environment };
        let mut found = cluster
            .writing(Box::pin(reconcile::hibernate(&cluster.store, &self.tenant, by_hand)))
            .await??;
        for (name, lacking) in
            Box::pin(reconcile::not_back(&cluster.store, &self.tenant, &found.woken)).await?
        {
            let line =
                format!("{name} is awake, but {}. Their Events say why", words::list(lacking));
            found.done.insert(name, line);
        }
        let mut lines: Vec<_> = found.done.into_values().collect();
        if lines.is_empty() {
            lines.push(format!("Already {}", if asleep { "asleep" } else { "awake" }));
        }
        let chosen = (found.overrides.iter())
            .filter(|it| environment.is_none() || it.environment.as_ref() == environment);
        lines.extend(
            chosen
                .filter_map(|it| it.until)
                .min()
                .map(|time| format!("The schedule takes over again at {time}")),
        );
        print(&(lines.join(".\n") + ".\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
