//! Reads the status of all tenants or of one, and of what they share.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenancy_core::assess::shared_records::workspace_of;
use tenancy_core::budget::WorkspaceBudget;
use tenancy_core::model::{self, Policy, ResourceName, Spec, Tenant, Workspace};
use tenancy_core::or_refuse;
use tenancy_core::quantity::Quantity;
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::Outcome;
use tenancy_core::report::drift::Drift;
use tenancy_core::report::status::{BudgetUse, Overview, TenantStatus, WorkspaceStatus};
use tokio::task::JoinSet;

use super::one_tenant;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::{Mode, Reader, install};
use crate::tasks::all;
use crate::{inspect, policy, tenant};

/// Each thread has a heap of its own.
const MOST_THREADS: usize = 4;

/// The records of every kind, and the way to read the rest for the `only` tenant or for all.
pub(super) struct Scope<'a> {
    pub reader: Reader<'a>,
    pub only: Option<&'a str>,
    /// The records of all tenants, by name.
    pub tenants: Arc<Vec<Record>>,
    shared: Vec<Record>,
}

impl<'a> Scope<'a> {
    pub async fn read(cluster: &'a Cluster, only: Option<&'a str>) -> Result<Self> {
        let mut reader = cluster.store.reader(Mode::Refresh);
        let kinds: Vec<_> = model::KINDS.into_iter().filter(|it| *it != Tenant::KIND).collect();
        let shared = all(kinds.iter().map(|kind| reader.records(kind)).collect::<Vec<_>>());
        let kind = Tenant::KIND;
        let (mut tenants, shared) = tokio::try_join!(reader.records(&kind), shared)?;
        tenants.sort_by(|left, right| left.name().cmp(right.name()));
        let chosen = || tenants.iter().filter(|it| only.is_none_or(|name| name == it.name()));
        cluster.store.expect_tenants(chosen().map(Record::name));
        if let Some(first) = chosen().next() {
            reader = cluster.store.reader_for(Mode::Refresh, first.name()).await?;
        }
        let reader = reader.for_namespaces(chosen().map(|it| it.status.namespaces.len()).sum());
        Ok(Self { reader, only, tenants: tenants.into(), shared: shared.concat() })
    }

    fn has(&self, tenant: &str) -> bool {
        self.only.is_none_or(|name| name == tenant)
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Record> {
        self.tenants.iter().filter(|it| self.has(it.name()))
    }
}

/// The status of the `only` tenant, or else of all.
pub async fn overview(cluster: &Cluster, only: Option<&str>) -> Result<Outcome<Overview>> {
    Box::pin(overview_of(cluster, &Scope::read(cluster, only).await?)).await
}

pub(super) async fn overview_of(cluster: &Cluster, scope: &Scope<'_>) -> Result<Outcome<Overview>> {
    let &Scope { reader, only, .. } = scope;
    let held = || scope.chosen().flat_map(|record| &record.status.namespaces);
    let adopted: Vec<_> =
        held().filter(|(_, held)| held.adopted).map(|(name, _)| name.as_str()).collect();
    let install_drift = async {
        let is_unused = scope.shared.is_empty() && scope.chosen().next().is_none();
        if is_unused { Ok(Ok(Drift::default())) } else { install::drift(&cluster.store).await }
    };
    let (
        tenants,
        workspaces,
        endings,
        install_drift,
        policy_drift,
        superseded,
        mut released,
        unrecorded,
    ) = tokio::try_join!(
        Box::pin(tenants(cluster, scope)),
        Box::pin(workspaces(scope)),
        Box::pin(inspect::endings(reader, only)),
        Box::pin(install_drift),
        Box::pin(policy_drift(cluster, scope)),
        Box::pin(inspect::superseded(&cluster.store, &adopted)),
        Box::pin(tenant::released(reader)),
        Box::pin(tenant::unrecorded(reader, &scope.tenants, only)),
    )?;
    let install_drift = or_refuse!(install_drift);
    released.retain(|_, tenant| scope.has(tenant));
    let quotas: Vec<_> = tenants.iter().flat_map(TenantStatus::quotas).collect();
    let (capacity, shared_hosts) = tokio::join!(
        inspect::capacity(cluster.client(), &quotas),
        inspect::shared_hosts(cluster.client())
    );
    let capacity = capacity.map_err(|it| it.to_string());
    let shared_hosts = shared_hosts.map_err(|it| it.to_string()).map(|mut hosts| {
        let own: BTreeSet<_> = held().map(|(name, _)| name.as_str()).collect();
        hosts.retain(|host| host.namespaces().any(|it| own.contains(it)));
        hosts
    });
    let unready = scope
        .chosen()
        .chain(&scope.shared)
        .filter(|it| ![Phase::Ready, Phase::Queued].contains(&it.status.phase));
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
        released,
        unrecorded,
        superseded,
        shared_hosts,
        unfinished: unfinished.into_iter().map(with_phase).collect(),
        retired: retired.into_iter().map(|it| it.id().clone()).collect(),
    }))
}

/// The status of each chosen tenant. That takes more time to work out than to read, so each core gets a share.
async fn tenants(cluster: &Cluster, scope: &Scope<'_>) -> Result<Vec<TenantStatus>> {
    if scope.reader.reads_at_once() {
        scope.reader.prefetch().await?;
    }
    let positions: Vec<_> =
        (0..scope.tenants.len()).filter(|at| scope.has(scope.tenants[*at].name())).collect();
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let mut shares = JoinSet::new();
    for share in positions.chunks(positions.len().div_ceil(cores).max(1)).map(<[_]>::to_vec) {
        let (cluster, records) = (cluster.clone(), scope.tenants.clone());
        shares.spawn(async move {
            let mut tenants = Vec::new();
            for at in share {
                tenants.push(Box::pin(one_tenant::read(&cluster, &records[at])).await?);
                // The same threads receive the answers that others wait for.
                tokio::task::yield_now().await;
            }
            Ok(tenants)
        });
    }
    let shares: Vec<Vec<_>> = shares.join_all().await.into_iter().collect::<Result<_>>()?;
    let mut tenants: Vec<TenantStatus> = shares.into_iter().flatten().collect();
    tenants.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(tenants)
}

async fn policy_drift(cluster: &Cluster, scope: &Scope<'_>) -> Result<Drift> {
    let mut drift = Drift::default();
    for record in scope.shared.iter().filter(|record| record.id().kind == Policy::KIND) {
        drift.extend(policy::drift_of(&cluster.store, record).await?);
    }
    Ok(drift)
}

/// The status of each workspace that has a chosen tenant, or of all.
async fn workspaces(scope: &Scope<'_>) -> Result<Vec<WorkspaceStatus>> {
    let (reader, records) = (scope.reader, &scope.tenants);
    let mut all = Vec::new();
    for record in scope.shared.iter().filter(|it| it.id().kind == Workspace::KIND) {
        let is_in_it = |it: &&Record| workspace_of(it).as_ref() == Some(record.id());
        if scope.only.is_some() && !scope.chosen().any(|it| is_in_it(&it)) {
            continue;
        }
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
