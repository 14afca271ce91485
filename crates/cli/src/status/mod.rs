//! `tenancy status`: all that the provider has on a cluster, whichever states it is in.

mod one_tenant;

use std::collections::BTreeMap;
use std::process::ExitCode;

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
use tenancy_core::report::hosts::SharedHost;
use tenancy_core::report::usage::Capacity;

use self::one_tenant::TenantStatus;
use crate::connect::Connect;
use crate::output::{DriftValues, Format, print, table};

const EXAMPLES: &str = "\
It only reads, so the role tenancy-plan is enough.

Examples:
  tenancy status
  tenancy status -o json | jq '.tenants[] | select(.drift != {}) | .name'";

/// Show tenants, quota use, drift, released namespaces and unfinished records
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// How to print it
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 1 on drift, overdue access or a foreign object
    #[arg(long)]
    strict: bool,
    /// With --strict, let the foreign object with this id pass; repeatable
    #[arg(long, value_name = "ID", requires = "strict")]
    accept: Vec<String>,
    #[command(flatten)]
    values: DriftValues,
    #[command(flatten)]
    connect: Connect,
}

impl Status {
    pub async fn run(self) -> Result<ExitCode> {
        let overview = Overview::read(&*self.connect.open()?).await?;
        let disclosure = self.values.disclosure();
        print(&match self.output {
            Format::Json => format!("{:#}\n", overview.json(disclosure)),
            Format::Text => overview.text(disclosure),
        })?;
        let tenants = || overview.tenants.iter();
        let mut drifts =
            tenants().map(|it| &it.drift).chain([&overview.install_drift, &overview.policy_drift]);
        let is_clean = drifts.all(Drift::is_empty)
            && tenants()
                .flat_map(|it| &it.foreign)
                .all(|it| self.accept.contains(&it.finding_id()))
            && overview.unrecorded.bindings.is_empty();
        Ok(if self.strict && !is_clean { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

struct Overview {
    tenants: Vec<TenantStatus>,
    install_drift: Drift,
    policy_drift: Drift,
    /// Each released namespace, with the tenant that it came from.
    released: BTreeMap<String, String>,
    unrecorded: Unrecorded,
    /// The objects from before an adoption that can go.
    superseded: Vec<String>,
    /// The shared hosts that concern a tenant's namespace, or why they could not be read.
    shared_hosts: Result<Vec<SharedHost>, String>,
    /// The sum of the quotas against the nodes, or why those could not be read.
    capacity: Result<Vec<Capacity>, String>,
    /// The records that are retired, or whose last write has not finished.
    unready: Vec<Record>,
}

impl Overview {
    async fn read(cluster: &Cluster) -> Result<Self> {
        let mut records = Vec::new();
        for kind in model::KINDS {
            records.extend(cluster.store.fresh().records(&kind).await?);
        }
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
        let unrecorded = Unrecorded::find(&cluster.store).await?;
        let quotas: Vec<_> = tenants.iter().flat_map(TenantStatus::quotas).collect();
        let capacity =
            inspect::capacity(cluster.client(), &quotas).await.map_err(|it| it.to_string());
        Ok(Self {
            tenants,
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

    fn tables(&self) -> String {
        if self.tenants.is_empty() {
            return "No tenants.\n".to_owned();
        }
        let tenants = || self.tenants.iter();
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
            Some(table(
                ["TENANT", "PHASE", "NAMESPACES", "QUOTA", "DRIFT", "USE"],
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
        ];
        tenancy_core::words::join(tables.iter().flatten(), "\n")
    }

    fn text(&self, disclosure: Disclosure) -> String {
        let mut text = self.tables();
        let drifts = self
            .tenants
            .iter()
            .map(|tenant| &tenant.drift)
            .chain([&self.install_drift, &self.policy_drift]);
        let drift = drifts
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
        let sections: [(_, Vec<_>); 12] = [
            ("Drift, which an apply repairs", drift.collect()),
            ("Foreign objects, which open a tenant to outsiders", foreign.collect()),
            ("Connections that cannot work", unconnected.collect()),
            ("Hosts and paths that several namespaces serve", shared_hosts),
            ("Older objects that the tenants replace, and that can go", self.superseded.clone()),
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

    fn json(&self, disclosure: Disclosure) -> Value {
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
        json!({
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
