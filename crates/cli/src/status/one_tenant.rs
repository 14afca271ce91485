//! One tenant's part of the status.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect::{self, EnvironmentUsage};
use tenancy_cluster::store::Mode;
use tenancy_cluster::{Cluster, tenant};
use tenancy_core::assess::shared_records::workspace_of;
use tenancy_core::assess::terminating;
use tenancy_core::diff::foreign::ForeignObject;
use tenancy_core::diff::{ChangeSet, Reason};
use tenancy_core::disclosure::Disclosure;
use tenancy_core::impact::{self, Unconnected};
use tenancy_core::record::Record;
use tenancy_core::report::drift::Drift;
use tenancy_core::report::usage::Usage;
use tenancy_core::time::Timestamp;

use super::exceptions::ExceptionStatus;
use crate::output::namespace_state;

pub struct TenantStatus {
    pub record: Record,
    usage: Usage,
    /// The namespaces in no environment, and those of each.
    parts: Vec<EnvironmentUsage>,
    /// The namespaces whose quota has gone because they were deleted.
    deleted: Vec<String>,
    /// The namespaces that are being deleted, with what is still in them.
    terminating: BTreeMap<String, Usage>,
    pub cordoned: Vec<String>,
    pub drift: Drift,
    pub foreign: Vec<ForeignObject>,
    pub unconnected: Vec<Unconnected>,
    pub exceptions: Vec<ExceptionStatus>,
    /// The RoleBindings and NetworkPolicies that have expired, and are still in force.
    overdue: Vec<String>,
}

impl TenantStatus {
    pub async fn read(cluster: &Cluster, record: &Record) -> Result<Self> {
        let reader = cluster.store.reader_for(Mode::Refresh, record.name()).await?;
        let parts = EnvironmentUsage::all(reader, record).await?;
        let mut usage: Usage = parts.iter().map(|it| &it.usage).sum();
        let mut terminating = BTreeMap::new();
        for leftovers in terminating::leftovers(&reader, record.name()).await? {
            let name = &leftovers.namespace.id.name;
            // As long as its quota is there, that counts them.
            let own = parts
                .iter()
                .find_map(|it| it.namespaces.get(name).filter(|it| !it.hard.is_empty()));
            let left = own.cloned().unwrap_or_else(|| usage.add_leftovers(&leftovers));
            terminating.insert(name.clone(), left);
        }
        let mut deleted = Vec::new();
        for (name, usage) in parts.iter().flat_map(|part| &part.namespaces) {
            if usage.hard.is_empty() && inspect::is_deleted(reader, name).await? {
                deleted.push(name.clone());
            }
        }
        let (mut drift, mut changes) = (Drift::default(), ChangeSet::default());
        if record.status.phase.is_live() {
            // A tenant that cannot be read must not look clean, nor hide the other tenants.
            match Box::pin(tenant::drift_and_changes(cluster, record)).await {
                Ok(found) => (drift, changes) = found,
                Err(error) => drift.add(record.id(), format!("not checked: {error}")),
            }
        }
        let cordoned = inspect::cordoned(reader, record.name()).await?;
        let expired = changes.changes().filter(|it| matches!(it.reason, Reason::Expired(_)));
        let overdue = expired.map(|it| it.action.id().to_string()).collect();
        let foreign = changes.foreign;
        let mut unconnected = Vec::new();
        if record.status.phase.is_live() {
            unconnected = Box::pin(impact::unconnected(&reader, record, Timestamp::now())).await?;
        }
        Ok(Self {
            record: record.clone(),
            usage,
            parts,
            deleted,
            terminating,
            cordoned,
            drift,
            foreign,
            unconnected,
            exceptions: ExceptionStatus::read_all(reader, record).await?,
            overdue,
        })
    }

    /// The name of the quota that it names or inherits.
    fn quota(&self) -> String {
        self.parts.first().map(|it| it.quota.clone()).unwrap_or_default()
    }

    pub fn workspace(&self) -> Option<String> {
        workspace_of(&self.record).map(|id| id.name)
    }

    pub fn row(&self) -> [String; 7] {
        let Self { record, usage, drift, .. } = self;
        [
            self.workspace().unwrap_or_else(|| "-".to_owned()),
            record.name().to_owned(),
            record.phase_name().to_owned(),
            record.status.namespaces.len().to_string(),
            self.quota(),
            drift.len().to_string(),
            usage.to_string(),
        ]
    }

    pub fn environment_rows(&self) -> impl Iterator<Item = [String; 5]> {
        self.environments().map(|it| {
            [
                self.record.name().to_owned(),
                it.environment.clone().unwrap_or_default(),
                it.namespaces.len().to_string(),
                it.quota.clone(),
                it.usage.to_string(),
            ]
        })
    }

    /// Each namespace, with its use.
    fn namespaces(&self) -> impl Iterator<Item = (&String, &Usage)> {
        self.parts.iter().flat_map(|part| &part.namespaces)
    }

    /// The quota of each namespace. A deleted one has none, but nothing can start in it.
    pub fn quotas(&self) -> impl Iterator<Item = &Usage> {
        self.namespaces().filter(|(name, _)| !self.deleted.contains(name)).map(|(_, usage)| usage)
    }

    pub fn namespace_rows(&self) -> impl Iterator<Item = [String; 4]> {
        let staying = self.namespaces().filter(|(name, _)| !self.terminating.contains_key(*name));
        staying.chain(&self.terminating).map(|(name, usage)| {
            let is_asleep = self.record.status.asleep.contains(name.as_str());
            let state = if self.terminating.contains_key(name) {
                "terminating".to_owned()
            } else if self.deleted.contains(name) {
                "deleted".to_owned()
            } else {
                namespace_state(is_asleep, self.cordoned.contains(name))
            };
            [self.record.name().to_owned(), name.clone(), state, usage.to_string()]
        })
    }

    fn environments(&self) -> impl Iterator<Item = &EnvironmentUsage> {
        self.parts.iter().filter(|it| it.environment.is_some())
    }

    pub fn json(&self, disclosure: Disclosure) -> Value {
        let Self { record, usage, cordoned, drift, .. } = self;
        let environment = |it: &EnvironmentUsage| {
            let namespaces: Vec<_> = it.namespaces.keys().collect();
            it.usage.to_json(
                json!({ "name": it.environment, "quota": it.quota, "namespaces": namespaces }),
            )
        };
        let foreign = |it: &ForeignObject| json!({ "id": it.finding_id(), "object": it.id.to_string(), "detail": it.exposure.to_string() });
        let by_namespace = self
            .namespaces()
            .chain(&self.terminating)
            .map(|(name, usage)| (name, usage.to_json(json!({}))));
        usage.to_json(json!({
            "name": record.name(),
            "phase": record.phase_name(),
            "workspace": self.workspace(),
            "quota": self.quota(),
            "namespaces": record.status.namespaces.keys().collect::<Vec<_>>(),
            "queued": record.status.queued().map(|(name, _)| name).collect::<Vec<_>>(),
            "by_namespace": by_namespace.collect::<Value>(),
            "environments": self.environments().map(environment).collect::<Value>(),
            "cordoned": cordoned,
            "asleep": record.status.asleep,
            "terminating": self.terminating.keys().collect::<Vec<_>>(),
            "drift": drift.describe(disclosure),
            "foreign": self.foreign.iter().map(foreign).collect::<Value>(),
            "unconnected": self.unconnected.iter().map(|it| (&it.block, it.cause.as_str())).collect::<Value>(),
            "exceptions": self.exceptions.iter().map(ExceptionStatus::json).collect::<Value>(),
            "overdue": self.overdue,
        }))
    }
}
