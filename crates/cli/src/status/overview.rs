//! The status of all tenants or of one, and of what they share.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};
use tenancy_cluster::inspect;
use tenancy_cluster::store::install;
use tenancy_cluster::tenant::{self, Unrecorded};
use tenancy_cluster::{Cluster, policy};
use tenancy_core::disclosure::Disclosure;
use tenancy_core::keys;
use tenancy_core::model::{self, Policy, Spec, Tenant};
use tenancy_core::record::{Phase, Record};
use tenancy_core::report::drift::Drift;
use tenancy_core::report::endings::{Ending, Temporary};
use tenancy_core::report::hosts::SharedHost;
use tenancy_core::report::usage::Capacity;
use tenancy_core::time::Timestamp;

use super::exceptions::ExceptionStatus;
use super::one_tenant::TenantStatus;
use super::workspaces::WorkspaceStatus;
use crate::output::{by_workspace, table};

pub struct Overview {
    workspaces: Vec<WorkspaceStatus>,
    tenants: Vec<TenantStatus>,
    endings: BTreeSet<Ending>,
    install_drift: Drift,
    policy_drift: Drift,
    /// Each released namespace, with the tenant that it came from.
    released: BTreeMap<String, String>,
    unrecorded: Unrecorded,
    /// The objects from before an adoption that can go.
    superseded: Vec<String>,
    /// The shared hosts that concern a tenant's namespace, or why they could not be read.
    shared_hosts: Result<Vec<SharedHost>, String>,
    /// The sum of the shown tenants' quotas against the nodes, or why those could not be read.
    capacity: Result<Vec<Capacity>, String>,
    /// The records that are retired, or whose last write has not finished.
    unready: Vec<Record>,
}

impl Overview {
    /// The status of the `only` tenant, or else of all.
    pub async fn read(cluster: &Cluster, only: Option<&str>) -> Result<Self> {
        let mut records = Vec::new();
        for kind in model::KINDS {
            records.extend(cluster.store.fresh().records(&kind).await?);
        }
        let is_chosen = |tenant: &str| only.is_none_or(|name| name == tenant);
        let mut workspaces = WorkspaceStatus::read_all(cluster, &records).await?;
        workspaces.retain(|it| only.is_none_or(|name| it.has(name)));
        records.retain(|it| it.id().kind != Tenant::KIND || is_chosen(it.name()));
        let mut endings = inspect::endings(cluster.client()).await?;
        endings.retain(|it| is_chosen(&it.tenant));
        let of_tenants = records.iter().filter(|record| record.id().kind == Tenant::KIND);
        cluster.store.expect_tenants(of_tenants.clone().map(Record::name));
        let mut tenants = Vec::new();
        for record in of_tenants {
            tenants.push(TenantStatus::read(cluster, record).await?);
        }
        let install_drift = if records.is_empty() {
            Drift::default()
        } else {
            install::drift(&cluster.store).await??
        };
        let mut policy_drift = Drift::default();
        for record in records.iter().filter(|record| record.id().kind == Policy::KIND) {
            policy_drift.extend(policy::drift_of(&cluster.store, record).await?);
        }
        let is_tenants =
            |name: &str| tenants.iter().any(|it| it.record.status.namespaces.contains_key(name));
        let shared_hosts =
            inspect::shared_hosts(cluster.client()).await.map_err(|it| it.to_string());
        let shared_hosts = shared_hosts.map(|mut hosts| {
            hosts.retain(|host| host.namespaces().any(is_tenants));
            hosts
        });
        let held = tenants.iter().flat_map(|tenant| &tenant.record.status.namespaces);
        let adopted: Vec<_> =
            held.filter(|(_, held)| held.adopted).map(|(name, _)| name.as_str()).collect();
        let superseded = inspect::superseded(&cluster.store, &adopted).await?;
        records.retain(|record| ![Phase::Ready, Phase::Queued].contains(&record.status.phase));
        let released = tenant::released(&cluster.store).await?.into_iter().map(|namespace| {
            let tenant = namespace.label(keys::TENANT).unwrap_or_default().to_owned();
            (namespace.id.name, tenant)
        });
        let released = released.filter(|(_, tenant)| is_chosen(tenant));
        let mut unrecorded = Unrecorded::find(&cluster.store).await?;
        unrecorded.namespaces.retain(|_, tenant| is_chosen(tenant));
        let quotas: Vec<_> = tenants.iter().flat_map(TenantStatus::quotas).collect();
        let capacity =
            inspect::capacity(cluster.client(), &quotas).await.map_err(|it| it.to_string());
        Ok(Self {
            workspaces,
            tenants,
            endings,
            capacity,
            install_drift,
            policy_drift,
            released: released.collect(),
            unrecorded,
            superseded: superseded.iter().map(ToString::to_string).collect(),
            shared_hosts,
            unready: records,
        })
    }

    /// Whether there is no drift, no access that no record accounts for, and no foreign object but the `accepted`.
    pub fn is_clean(&self, accepted: &[String]) -> bool {
        let mut foreign = self.tenants.iter().flat_map(|it| &it.foreign);
        self.drifts().all(Drift::is_empty)
            && foreign.all(|it| accepted.contains(&it.finding_id()))
            && self.unrecorded.bindings.is_empty()
    }

    fn drifts(&self) -> impl Iterator<Item = &Drift> {
        self.tenants.iter().map(|it| &it.drift).chain([&self.install_drift, &self.policy_drift])
    }

    fn exceptions(&self) -> impl Iterator<Item = (&str, &ExceptionStatus)> {
        self.tenants
            .iter()
            .flat_map(|tenant| tenant.exceptions.iter().map(|it| (tenant.record.name(), it)))
    }

    fn ending_row(&self, Ending { expires, tenant, kind, name }: &Ending) -> [String; 4] {
        let is_it = |(own, it): &(&str, &ExceptionStatus)| {
            *kind == Temporary::Exception && own == tenant && it.exception.name.as_str() == name
        };
        let past = if expires.has_passed(Timestamp::now()) { " (past)" } else { "" };
        let detail = self.exceptions().find(is_it).map(|(_, it)| it.describe());
        [
            format!("{expires}{past}"),
            tenant.clone(),
            format!("{kind} {name}"),
            detail.unwrap_or_default(),
        ]
    }

    fn tables(&self) -> String {
        if self.tenants.is_empty() {
            return WorkspaceStatus::table(&self.workspaces)
                .map(|it| it + "\n")
                .unwrap_or_default()
                + "No tenants.\n";
        }
        let mut grouped: Vec<_> = self.tenants.iter().collect();
        grouped.sort_by_cached_key(|it| it.workspace());
        let tenants = || grouped.iter().copied();
        let environments: Vec<_> = tenants().flat_map(TenantStatus::environment_rows).collect();
        let against_nodes = |it: &Capacity| {
            let percent = it.percent().map_or_else(|| "-".to_owned(), |it| format!("{it}%"));
            [
                it.resource.clone(),
                it.reserved.to_string(),
                it.allocatable.to_string(),
                percent,
                it.uncapped.to_string(),
            ]
        };
        let tables = [
            WorkspaceStatus::table(&self.workspaces),
            Some(by_workspace(
                tenants().any(|it| it.workspace().is_some()),
                ["WORKSPACE", "TENANT", "PHASE", "NAMESPACES", "QUOTA", "DRIFT", "USE"],
                tenants().map(TenantStatus::row),
            )),
            (!environments.is_empty()).then(|| {
                table(["TENANT", "ENVIRONMENT", "NAMESPACES", "QUOTA", "USE"], environments)
            }),
            Some(table(
                ["TENANT", "NAMESPACE", "STATE", "USE"],
                tenants().flat_map(TenantStatus::namespace_rows),
            )),
            Some(match &self.capacity {
                Ok(all) => table(
                    ["RESOURCE", "QUOTAS", "NODES", "RESERVED", "UNCAPPED NAMESPACES"],
                    all.iter().map(against_nodes),
                ),
                Err(cause) => format!("The nodes' capacity is not known: {cause}\n"),
            }),
            (!self.endings.is_empty()).then(|| {
                table(
                    ["ENDS", "TENANT", "WHAT", "DETAIL"],
                    self.endings.iter().map(|it| self.ending_row(it)),
                )
            }),
        ];
        tenancy_core::words::join(tables.iter().flatten(), "\n")
    }

    pub fn text(&self, disclosure: Disclosure) -> String {
        let mut text = self.tables();
        let drift = self
            .drifts()
            .flat_map(|it| it.describe(disclosure))
            .map(|(id, difference)| format!("{id}: {difference}"));
        let queued = self.tenants.iter().flat_map(|TenantStatus { record, .. }| {
            record.status.queued().map(|(name, _)| format!("{name}, of tenant {}", record.name()))
        });
        let with_tenants = |namespaces: &BTreeMap<String, String>| {
            namespaces.iter().map(|(name, tenant)| format!("{name}, of tenant {tenant}")).collect()
        };
        let (retired, unfinished): (Vec<_>, Vec<_>) =
            self.unready.iter().partition(|record| record.status.phase == Phase::Retired);
        let with_phases = |records: Vec<&Record>| {
            records
                .iter()
                .map(|record| format!("{} ({})", record.id(), record.phase_name()))
                .collect()
        };
        let shared_hosts = match &self.shared_hosts {
            Ok(hosts) => hosts.iter().map(ToString::to_string).collect(),
            Err(cause) => vec![format!("not checked: {cause}")],
        };
        let cordoned = self.tenants.iter().flat_map(|tenant| {
            tenant.cordoned.iter().map(|name| format!("{name}, of tenant {}", tenant.record.name()))
        });
        let foreign = self.tenants.iter().flat_map(|tenant| &tenant.foreign);
        let foreign =
            foreign.map(|it| format!("{} {} (id {})", it.id, it.exposure, it.finding_id()));
        let unconnected =
            self.tenants.iter().flat_map(|TenantStatus { record, unconnected, .. }| {
                unconnected
                    .iter()
                    .map(|it| format!("{} of tenant {}: {}", it.block, record.name(), it.cause))
            });
        let unused = self.exceptions().filter(|(_, it)| it.is_unused());
        let unused =
            unused.map(|(tenant, it)| format!("{}, of tenant {tenant}", it.exception.name));
        let sections: [(_, Vec<_>); 13] = [
            ("Drift, which an apply repairs", drift.collect()),
            ("Foreign objects, which open a tenant to outsiders", foreign.collect()),
            ("Connections that cannot work", unconnected.collect()),
            ("Hosts and paths that several namespaces serve", shared_hosts),
            ("Older objects that the tenants replace, and that can go", self.superseded.clone()),
            ("Exceptions that nothing uses, and that can go", unused.collect()),
            ("Cordoned namespaces", cordoned.collect()),
            ("Waiting for `tenancy deletions approve`", queued.collect()),
            ("Released namespaces, for `tenancy clear namespace`", with_tenants(&self.released)),
            (
                "Namespaces that no record holds, for `tenancy restore` or `tenancy clear namespace`",
                with_tenants(&self.unrecorded.namespaces),
            ),
            (
                "Bindings that no record accounts for, which still give access",
                self.unrecorded.bindings.iter().map(ToString::to_string).collect(),
            ),
            (
                "Unfinished records, for another apply or `tenancy clear record`",
                with_phases(unfinished),
            ),
            ("Retired records, which go with their last user", with_phases(retired)),
        ];
        for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            text.extend(["\n", title, ":\n  ", &lines.join("\n  "), "\n"]);
        }
        text
    }

    pub fn json(&self, disclosure: Disclosure) -> Value {
        let phase = |record: &Record| (record.id().to_string(), json!(record.phase_name()));
        let shared_hosts = self.shared_hosts.as_ref().ok().map(|hosts| {
            let objects =
                |host: &SharedHost| host.objects.iter().map(ToString::to_string).collect::<Value>();
            hosts.iter().map(|host| (&host.address, objects(host))).collect::<Value>()
        });
        let capacity = |it: &Capacity| {
            let amounts = json!({ "reserved": it.reserved.to_string(), "allocatable": it.allocatable.to_string(), "uncapped": it.uncapped });
            (it.resource.clone(), amounts)
        };
        let ending = |it: &Ending| json!({ "expires": it.expires.to_string(), "tenant": it.tenant, "kind": it.kind, "name": it.name });
        json!({
            "workspaces": self.workspaces.iter().map(WorkspaceStatus::json).collect::<Value>(),
            "endings": self.endings.iter().map(ending).collect::<Value>(),
            "capacity": self.capacity.as_ref().ok().map(|all| all.iter().map(capacity).collect::<Value>()),
            "tenants": self.tenants.iter().map(|it| it.json(disclosure)).collect::<Value>(),
            "install_drift": self.install_drift.describe(disclosure),
            "policy_drift": self.policy_drift.describe(disclosure),
            "shared_hosts": shared_hosts,
            "superseded": self.superseded,
            "released": self.released,
            "unrecorded_namespaces": self.unrecorded.namespaces,
            "unrecorded_bindings": self.unrecorded.bindings.iter().map(ToString::to_string).collect::<Value>(),
            "records": self.unready.iter().map(phase).collect::<Value>(),
        })
    }
}
