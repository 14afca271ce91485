//! One tenant's part of the status.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect::{self, EnvironmentUsage, Usage};
use tenancy_cluster::store::Mode;
use tenancy_cluster::{Cluster, tenant};
use tenancy_core::drift::Drift;
use tenancy_core::model::Tenant;
use tenancy_core::quantity::Quantity;
use tenancy_core::record::Record;
use tenancy_core::words;

pub struct TenantStatus {
    pub record: Record,
    usage: Usage,
    environments: Vec<EnvironmentUsage>,
    pub cordoned: Vec<String>,
    pub drift: Drift,
}

impl TenantStatus {
    pub async fn of(cluster: &Cluster, record: &Record) -> Result<Self> {
        let reader = cluster.store.reader_for(Mode::Refresh, record.name()).await?;
        let mut environments = EnvironmentUsage::all(reader, record).await?;
        let usage = environments.iter().map(|it| &it.usage).sum();
        environments.retain(|it| it.environment.is_some());
        let mut drift = Drift::default();
        if record.status.phase.is_live() {
            // A tenant that cannot be read must not look clean, nor hide the other tenants.
            match Box::pin(tenant::drift_of(cluster, record)).await {
                Ok(found) => drift = found,
                Err(error) => drift.add(record.id(), format!("not checked: {error}")),
            }
        }
        let cordoned = inspect::cordoned(reader, record.name()).await?;
        Ok(Self { record: record.clone(), usage, environments, cordoned, drift })
    }

    fn quota(&self) -> String {
        self.record.document::<Tenant>()["quota"].as_str().unwrap_or_default().to_owned()
    }

    pub fn row(&self) -> [String; 6] {
        let Self { record, usage, drift, .. } = self;
        [
            record.name().to_owned(),
            record.phase_name().to_owned(),
            record.status.namespaces.len().to_string(),
            self.quota(),
            drift.0.len().to_string(),
            usage_as_text(usage),
        ]
    }

    pub fn environment_rows(&self) -> impl Iterator<Item = [String; 5]> {
        self.environments.iter().map(|it| {
            [
                self.record.name().to_owned(),
                it.environment.clone().unwrap_or_default(),
                it.namespaces.len().to_string(),
                it.quota.clone(),
                usage_as_text(&it.usage),
            ]
        })
    }

    pub fn json(&self) -> Value {
        let Self { record, usage, environments, cordoned, drift } = self;
        let as_text = |amounts: &BTreeMap<String, Quantity>| {
            amounts.iter().map(|(name, amount)| (name, amount.to_string())).collect::<Value>()
        };
        let environment = |it: &EnvironmentUsage| {
            json!({
                "name": it.environment,
                "quota": it.quota,
                "namespaces": it.namespaces,
                "used": as_text(&it.usage.used),
                "hard": as_text(&it.usage.hard),
            })
        };
        json!({
            "name": record.name(),
            "phase": record.phase_name(),
            "quota": self.quota(),
            "namespaces": record.status.namespaces.keys().collect::<Vec<_>>(),
            "queued": record.status.queued().map(|(name, _)| name).collect::<Vec<_>>(),
            "used": as_text(&usage.used),
            "hard": as_text(&usage.hard),
            "environments": environments.iter().map(environment).collect::<Value>(),
            "cordoned": cordoned,
            "drift": drift.0,
        })
    }
}

/// Such as `pods 3/50, requests.cpu 1/8`.
fn usage_as_text(usage: &Usage) -> String {
    let used = |name| usage.used.get(name).map_or_else(|| "?".to_owned(), ToString::to_string);
    words::join(usage.hard.iter().map(|(name, hard)| format!("{name} {}/{hard}", used(name))), ", ")
}
