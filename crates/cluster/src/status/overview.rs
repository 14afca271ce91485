//! Reads the status of all tenants or of one, and of what they share.

use tenancy_core::assess::shared_records::workspace_of;
use tenancy_core::budget::WorkspaceBudget;
use tenancy_core::model::{self, Policy, ResourceName, Spec, Tenant, Workspace};
use tenancy_core::quantity::Quantity;
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::report::drift::Drift;
use tenancy_core::report::status::{BudgetUse, Overview, TenantStatus, WorkspaceStatus};
use tenancy_core::{keys, or_refuse};

use super::one_tenant;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::{Mode, install};
use crate::{inspect, policy, tenant};

/// The status of the `only` tenant, or else of all.
pub async fn overview(cluster: &Cluster, only: Option<&str>) -> Result<Outcome<Overview>> {
    let mut records = Vec::new();
    for kind in model::KINDS {
        records.extend(cluster.store.fresh().records(&kind).await?);
    }
    let is_chosen = |tenant: &str| only.is_none_or(|name| name == tenant);
    let mut workspaces = workspaces(cluster, &records).await?;
    workspaces.retain(|it| only.is_none_or(|name| it.tenants.iter().any(|it| it == name)));
    records.retain(|it| it.id().kind != Tenant::KIND || is_chosen(it.name()));
    let mut endings = inspect::endings(cluster.client()).await?;
    endings.retain(|it| is_chosen(&it.tenant));
    let of_tenants = records.iter().filter(|record| record.id().kind == Tenant::KIND);
    cluster.store.expect_tenants(of_tenants.clone().map(Record::name));
    let mut tenants = Vec::new();
    for record in of_tenants.clone() {
        tenants.push(one_tenant::read(cluster, record).await?);
    }
    let install_drift = if records.is_empty() {
        Drift::default()
    } else {
        or_refuse!(install::drift(&cluster.store).await?)
    };
    let mut policy_drift = Drift::default();
    for record in records.iter().filter(|record| record.id().kind == Policy::KIND) {
        policy_drift.extend(policy::drift_of(&cluster.store, record).await?);
    }
    let is_tenants =
        |name: &str| of_tenants.clone().any(|it| it.status.namespaces.contains_key(name));
    let shared_hosts = inspect::shared_hosts(cluster.client()).await.map_err(|it| it.to_string());
    let shared_hosts = shared_hosts.map(|mut hosts| {
        hosts.retain(|host| host.namespaces().any(is_tenants));
        hosts
    });
    let held = of_tenants.clone().flat_map(|record| &record.status.namespaces);
    let adopted: Vec<_> =
        held.filter(|(_, held)| held.adopted).map(|(name, _)| name.as_str()).collect();
    let superseded = inspect::superseded(&cluster.store, &adopted).await?;
    let released = tenant::released(&cluster.store).await?.into_iter().map(|namespace| {
        let tenant = namespace.label(keys::TENANT).unwrap_or_default().to_owned();
        (namespace.id.name, tenant)
    });
    let released = released.filter(|(_, tenant)| is_chosen(tenant));
    let mut unrecorded = tenant::unrecorded(&cluster.store).await?;
    unrecorded.namespaces.retain(|_, tenant| is_chosen(tenant));
    let quotas: Vec<_> = tenants.iter().flat_map(TenantStatus::quotas).collect();
    let capacity = inspect::capacity(cluster.client(), &quotas).await.map_err(|it| it.to_string());
    let unready =
        records.iter().filter(|it| ![Phase::Ready, Phase::Queued].contains(&it.status.phase));
    let (retired, unfinished): (Vec<_>, Vec<_>) =
        unready.partition(|record| record.status.phase == Phase::Retired);
    let with_phase = |record: &Record| (record.id().clone(), record.phase_name().to_owned());
    Ok(Ok(Overview {
        workspaces,
        tenants,
        endings,
        capacity,
        install_drift,
        policy_drift,
        released: released.collect(),
        unrecorded,
        superseded: superseded.into_iter().collect(),
        shared_hosts,
        unfinished: unfinished.into_iter().map(with_phase).collect(),
        retired: retired.into_iter().map(|it| it.id().clone()).collect(),
    }))
}

/// The status of each workspace among the `records`, which has all tenants too.
async fn workspaces(cluster: &Cluster, records: &[Record]) -> Result<Vec<WorkspaceStatus>> {
    let reader = cluster.store.reader(Mode::Refresh);
    let mut all = Vec::new();
    for record in records.iter().filter(|it| it.id().kind == Workspace::KIND) {
        let is_in_it = |it: &&Record| {
            it.id().kind == Tenant::KIND && workspace_of(it).as_ref() == Some(record.id())
        };
        let mut status = WorkspaceStatus {
            name: record.name().to_owned(),
            tenants: records.iter().filter(is_in_it).map(|it| it.name().to_owned()).collect(),
            budget: None,
            allocated_by_tenant: [].into(),
        };
        if let Ok(workspace) = record.spec() {
            let mut budget = WorkspaceBudget::read(&reader, &workspace, Some(record)).await?;
            budget.allocations.tenants.retain(|name, _| status.tenants.contains(name));
            let use_of = |(resource, limit): (&ResourceName, &Quantity)| {
                let (allocated, uncapped) =
                    (budget.total(resource), budget.uncapped(resource).len());
                (resource.clone(), BudgetUse { limit: limit.clone(), allocated, uncapped })
            };
            status.budget = Some(budget.limits.iter().map(use_of).collect());
            status.allocated_by_tenant = budget.allocations.tenants;
        }
        all.push(status);
    }
    Ok(all)
}
