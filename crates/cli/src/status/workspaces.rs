//! The workspaces' part of the status.

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::Cluster;
use tenancy_cluster::store::Mode;
use tenancy_core::assess::shared_records::workspace_of;
use tenancy_core::budget::WorkspaceBudget;
use tenancy_core::model::{Amounts, ResourceName, Spec, Tenant, Workspace};
use tenancy_core::quantity::Quantity;
use tenancy_core::record::Record;
use tenancy_core::words;

use crate::output::table;

pub struct WorkspaceStatus {
    name: String,
    tenants: Vec<String>,
    /// `None` if its record is not valid.
    budget: Option<WorkspaceBudget>,
}

impl WorkspaceStatus {
    /// The status of each workspace among the `records`, which has all tenants too.
    pub async fn read_all(cluster: &Cluster, records: &[Record]) -> Result<Vec<Self>> {
        let reader = cluster.store.reader(Mode::Refresh);
        let mut all = Vec::new();
        for record in records.iter().filter(|it| it.id().kind == Workspace::KIND) {
            let is_in_it = |it: &&Record| {
                it.id().kind == Tenant::KIND && workspace_of(it).as_ref() == Some(record.id())
            };
            let tenants: Vec<_> =
                records.iter().filter(is_in_it).map(|it| it.name().to_owned()).collect();
            let mut budget = None;
            if let Ok(workspace) = record.spec() {
                let read =
                    budget.insert(WorkspaceBudget::read(&reader, &workspace, Some(record)).await?);
                read.allocations.tenants.retain(|name, _| tenants.contains(name));
            }
            all.push(Self { name: record.name().to_owned(), tenants, budget });
        }
        Ok(all)
    }

    pub fn has(&self, tenant: &str) -> bool {
        self.tenants.iter().any(|it| it == tenant)
    }

    /// The table of `all`, unless there is none.
    pub fn table(all: &[Self]) -> Option<String> {
        let row = |it: &Self| {
            let budget = it.budget.as_ref().map_or_else(|| "not valid".to_owned(), describe);
            [it.name.clone(), it.tenants.len().to_string(), budget]
        };
        (!all.is_empty())
            .then(|| table(["WORKSPACE", "TENANTS", "QUOTAS/BUDGET"], all.iter().map(row)))
    }

    pub fn json(&self) -> Value {
        let allocated = |it: &WorkspaceBudget| -> Amounts {
            it.limits.keys().map(|resource| (resource.clone(), it.total(resource))).collect()
        };
        let budget = self.budget.as_ref();
        json!({
            "name": self.name,
            "tenants": self.tenants,
            "budget": budget.map(|it| &it.limits),
            "allocated": budget.map(allocated),
            "allocated_by_tenant": budget.map(|it| &it.allocations.tenants),
        })
    }
}

/// Such as `pods 30/50, requests.cpu 12/8 (above)`.
fn describe(budget: &WorkspaceBudget) -> String {
    let amount = |(resource, limit): (&ResourceName, &Quantity)| {
        let (total, uncapped) = (budget.total(resource), budget.uncapped(resource).len());
        let remark = match uncapped {
            0 if total > *limit => " (above)".to_owned(),
            0 => String::new(),
            count => format!(" (and {} without a cap)", words::count(count, "tenant")),
        };
        format!("{resource} {total}/{limit}{remark}")
    };
    words::join(budget.limits.iter().map(amount), ", ")
}
