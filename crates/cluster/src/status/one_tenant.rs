//! Reads one tenant's part of the status.

use std::collections::BTreeMap;

use tenancy_core::assess::shared_records::workspace_of;
use tenancy_core::assess::terminating;
use tenancy_core::diff::{ChangeSet, Reason};
use tenancy_core::impact;
use tenancy_core::model::{Exception, Tenant};
use tenancy_core::record::Record;
use tenancy_core::report::drift::Drift;
use tenancy_core::report::status::{ExceptionStatus, TenantStatus};
use tenancy_core::report::usage::Usage;
use tenancy_core::time::Timestamp;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::{Mode, Reader};
use crate::{inspect, tenant};

pub async fn read(cluster: &Cluster, record: &Record) -> Result<TenantStatus> {
    let reader = cluster.store.reader_for(Mode::Refresh, record.name()).await?;
    let tenant = record.spec::<Tenant>().ok();
    let environments = inspect::usage_by_environment(reader, record, tenant.as_ref()).await?;
    let mut usage: Usage = environments.iter().map(|it| &it.usage).sum();
    let mut terminating = BTreeMap::new();
    for leftovers in terminating::leftovers(&reader, record.name()).await? {
        let name = &leftovers.namespace.id.name;
        // As long as its quota is there, that counts them.
        let own = environments
            .iter()
            .find_map(|it| it.namespaces.get(name).filter(|it| !it.hard.is_empty()));
        let left = own.cloned().unwrap_or_else(|| usage.add_leftovers(&leftovers));
        terminating.insert(name.clone(), left);
    }
    let mut deleted = Vec::new();
    for (name, usage) in environments.iter().flat_map(|it| &it.namespaces) {
        if usage.hard.is_empty() && inspect::is_deleted(reader, name).await? {
            deleted.push(name.clone());
        }
    }
    let (mut drift, mut changes) = (Drift::default(), ChangeSet::default());
    let (mut unconnected, mut unchecked) = (Vec::new(), None);
    if record.status.phase.is_live() {
        // A tenant that cannot be read must not look clean, nor hide the other tenants.
        match Box::pin(tenant::drift_and_changes(cluster, record)).await {
            Ok(found) => {
                (drift, changes) = found;
                unchecked = record.ensure_writable().err().map(|it| it.to_string());
            }
            Err(error) => {
                drift.add(record.id(), format!("not checked: {error}"));
                unchecked = Some(error.to_string());
            }
        }
        if tenant.as_ref().is_some_and(|it| it.connections().next().is_some()) {
            unconnected = Box::pin(impact::unconnected(&reader, record, Timestamp::now())).await?;
        }
    }
    let expired = changes.changes().filter(|it| matches!(it.reason, Reason::Expired(_)));
    Ok(TenantStatus {
        name: record.name().to_owned(),
        phase: record.phase_name().to_owned(),
        workspace: workspace_of(record).map(|id| id.name),
        description: record.stored()["spec"]["desc"].as_str().map(String::from),
        quota: environments.first().map(|it| it.quota.clone()).unwrap_or_default(),
        usage,
        environments,
        deleted,
        terminating,
        queued: record.status.queued().map(|(name, _)| name.to_string()).collect(),
        asleep: record.status.asleep.iter().map(ToString::to_string).collect(),
        cordoned: inspect::cordoned(reader, record.name()).await?,
        drift,
        unchecked,
        overdue: expired.map(|it| it.action.id().clone()).collect(),
        foreign: changes.foreign,
        unconnected: unconnected.into_iter().map(|it| (it.block, it.cause)).collect(),
        exceptions: exceptions(reader, record, tenant).await?,
    })
}

/// The status of each exception of the tenant of `record`.
async fn exceptions(
    reader: Reader<'_>,
    record: &Record,
    tenant: Option<Tenant>,
) -> Result<Vec<ExceptionStatus>> {
    let Some(tenant) = tenant else { return Ok(Vec::new()) };
    let read = inspect::users_of_exceptions(reader, &tenant, &record.status.namespaces);
    let mut users = match Box::pin(read).await {
        Err(error) if error.is_forbidden() => BTreeMap::new(),
        users => users?,
    };
    let with_users = |exception: Exception| ExceptionStatus {
        users: users.remove(exception.name.as_str()),
        exception,
    };
    Ok(tenant.exception.into_iter().map(with_users).collect())
}
