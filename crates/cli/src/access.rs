//! `tenancy access`: who can do what in tenants' namespaces.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::TenantName;
use tenancy_core::report::access::{Access as Entry, AccessReport, Maker};
use tenancy_core::source::{Mode, Source};
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use crate::connect::Connect;
use crate::output::{Format, by_workspace, print};

const EXAMPLES: &str = "\
It lists every binding, whoever made it. It only reads, so the role tenancy-plan is enough.

Examples:
  tenancy access payments
  tenancy access -o json | jq '.access[] | select(.made_by == \"other\")'";

/// Show every subject that has rights in tenants' namespaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Access {
    /// Only this tenant [default: all]
    #[arg(value_name = "TENANT")]
    tenant: Option<TenantName>,
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    connect: Connect,
}

impl Access {
    pub async fn run(self) -> Result<ExitCode> {
        let cluster = self.connect.open()?;
        let reader = cluster.store.reader(Mode::Refresh);
        if let Some(name) = &self.tenant {
            reader.existing(&Tenant::KIND.named(name)).await??;
        }
        let records = reader.records(&Tenant::KIND).await?;
        let report = inspect::access(reader, &records, self.tenant.as_deref()).await?;
        print(&match self.output {
            Format::Json => format!("{:#}\n", json!({ "access": json(&report) })),
            Format::Text => text(&report),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Each entry, with its tenant unless it is cluster-wide. The tenants of one workspace stand together.
fn entries(report: &AccessReport) -> impl Iterator<Item = (Option<&str>, &Entry)> {
    let mut tenants: Vec<_> = report.tenants.iter().collect();
    tenants.sort_by_key(|(name, _)| report.workspaces.get(*name));
    let of_tenants = (tenants.into_iter())
        .flat_map(|(tenant, all)| all.iter().map(move |it| (Some(tenant.as_str()), it)));
    of_tenants.chain(report.cluster_wide.iter().map(|it| (None, it)))
}

pub fn made_by(entry: &Entry) -> String {
    match &entry.maker {
        Maker::Provider => "provider".into(),
        Maker::Template(name) => format!("template/{name}"),
        Maker::Other => "other".into(),
    }
}

fn text(report: &AccessReport) -> String {
    let now = Timestamp::now();
    let row = |(tenant, it): (Option<&str>, &Entry)| {
        let expires = it
            .expires
            .map(|time| format!("{time}{}", if time.has_passed(now) { " (overdue)" } else { "" }));
        [
            tenant
                .map_or(Some("*"), |it| report.workspaces.get(it).map(String::as_str))
                .unwrap_or("-")
                .to_owned(),
            tenant.unwrap_or("*").to_owned(),
            it.binding.namespace.as_deref().unwrap_or("*").to_owned(),
            format!("{} {}", it.kind, it.name),
            it.role.clone(),
            it.binding.name.clone(),
            made_by(it),
            expires.unwrap_or_default(),
        ]
    };
    let (controllers, shown): (Vec<_>, Vec<_>) =
        entries(report).partition(|(_, it)| it.is_of_kubernetes());
    let titles =
        ["WORKSPACE", "TENANT", "NAMESPACE", "SUBJECT", "ROLE", "BINDING", "MADE BY", "EXPIRES"];
    format!(
        "{}\nKubernetes' own controllers have {} more, which -o json lists.\n",
        by_workspace(!report.workspaces.is_empty(), titles, shown.into_iter().map(row)),
        words::count(controllers.len(), "cluster-wide binding")
    )
}

pub fn json(report: &AccessReport) -> Value {
    entries(report).map(|it| to_json(report, it)).collect()
}

fn to_json(report: &AccessReport, (tenant, it): (Option<&str>, &Entry)) -> Value {
    json!({
        "workspace": tenant.and_then(|it| report.workspaces.get(it)),
        "tenant": tenant,
        "namespace": it.binding.namespace,
        "kind": it.kind,
        "name": it.name,
        "role": it.role,
        "binding": it.binding.to_string(),
        "made_by": made_by(it),
        "expires": it.expires.map(|time| time.to_string()),
    })
}
