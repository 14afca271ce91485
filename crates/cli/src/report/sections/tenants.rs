//! The sections that come from the status: tenants, quotas, drift, and what ends.

use std::cmp::Reverse;

use tenancy_core::model::ResourceName;
use tenancy_core::quantity::{Quantity, UNIT};
use tenancy_core::report::attention::{ALMOST_FULL, SOON, Topic};
use tenancy_core::report::cost::as_float;
use tenancy_core::report::status::{BudgetUse, ExceptionStatus, TenantStatus, WorkspaceStatus};
use tenancy_core::report::usage::{Capacity, Usage};

use super::{Subject, section, time};
use crate::report::page::{Cell, Gauge, Section, Tone};

/// The share of the nodes that the quotas can add up to before not all of them can be used at once.
const ALL_OF_THE_NODES: u128 = 100;

/// An amount in the unit that people think of it in: `1.5` cores, or `12.5Gi`.
fn amount(resource: &str, quantity: &Quantity) -> String {
    let is_bytes = resource.parse().is_ok_and(|it: ResourceName| it.in_quota().is_bytes());
    let units = [("Ti", UNIT << 40), ("Gi", UNIT << 30), ("Mi", UNIT << 20), ("Ki", UNIT << 10)];
    let fitting = units.into_iter().find(|(_, size)| is_bytes && quantity.milli() >= *size);
    let (suffix, size) = fitting.unwrap_or(("", UNIT));
    let number =
        format!("{:.*}", if is_bytes { 1 } else { 3 }, as_float(quantity.milli()) / as_float(size));
    format!("{}{suffix}", number.trim_end_matches('0').trim_end_matches('.'))
}

fn gauge(resource: &str, part: Option<&Quantity>, whole: &Quantity, warn_from: u128) -> Gauge {
    let percent = part.and_then(|it| it.percent_of(whole));
    Gauge {
        label: resource.trim_start_matches("requests.").to_owned(),
        text: format!(
            "{} / {}",
            part.map_or_else(|| "?".to_owned(), |it| amount(resource, it)),
            amount(resource, whole)
        ),
        percent,
        tone: if percent.is_some_and(|it| it >= warn_from) { Tone::Warning } else { Tone::Plain },
    }
}

fn gauges(usage: &Usage) -> Vec<Gauge> {
    let mut all: Vec<_> = usage
        .hard
        .iter()
        .map(|(name, hard)| gauge(name, usage.used.get(name), hard, ALMOST_FULL))
        .collect();
    all.sort_by(|left, right| left.label.cmp(&right.label));
    all
}

fn budget(workspace: &WorkspaceStatus) -> Cell {
    let of_resource = |(name, it): (&ResourceName, &BudgetUse)| {
        let tone = if it.allocated > it.limit { Tone::Bad } else { Tone::Plain };
        Gauge { tone, ..gauge(name, Some(&it.allocated), &it.limit, u128::MAX) }
    };
    match &workspace.budget {
        Some(budget) => Cell::Gauges(budget.iter().map(of_resource).collect()),
        None => Cell::badge(Tone::Unknown, "not valid"),
    }
}

impl Subject<'_> {
    pub(super) fn tenants(&self) -> Section {
        let title = if self.tenant.is_some() { "Tenant" } else { "Tenants" };
        let mut section = section(Topic::Tenants, title, "", "There are no tenants.");
        let (mut workspaces, mut tenants) = (Vec::new(), Vec::new());
        for (cluster, status) in self.parts(&mut section, |it| &it.status) {
            workspaces.extend(status.workspaces.iter().map(|it| {
                [cluster.clone(), Cell::name(&it.name), Cell::count(it.tenants.len()), budget(it)]
            }));
            let row = |it: &TenantStatus| {
                [
                    cluster.clone(),
                    Cell::name(&it.name),
                    Cell::text(it.description.as_deref().unwrap_or_default()),
                    Cell::optional(it.workspace.as_ref()),
                    Cell::badge(
                        if it.phase == "Ready" { Tone::Good } else { Tone::Warning },
                        &it.phase,
                    ),
                    Cell::count(it.held().count()),
                    Cell::name(&it.quota),
                    Cell::Gauges(gauges(&it.usage)),
                ]
            };
            tenants.extend(status.tenants.iter().map(row));
        }
        let title = if workspaces.is_empty() { "" } else { "All tenants" };
        section.add(
            "Workspaces",
            ["Cluster", "Workspace", "Tenants", "Quotas / budget"],
            workspaces,
        );
        section.add(
            title,
            [
                "Cluster",
                "Tenant",
                "Description",
                "Workspace",
                "Phase",
                "Namespaces",
                "Quota",
                "Used / quota",
            ],
            tenants,
        );
        section
    }

    pub(super) fn quotas(&self) -> Section {
        let lead = "What is requested in each namespace against its quota, the fullest first.";
        let mut section = section(Topic::Quotas, "Quotas", lead, "There are no namespaces.");
        let (mut capacity, mut namespaces) = (Vec::new(), Vec::new());
        for (cluster, status) in self.parts(&mut section, |it| &it.status) {
            let against_nodes = |it: &Capacity| {
                [
                    cluster.clone(),
                    Cell::Gauges(vec![gauge(
                        &it.resource,
                        Some(&it.reserved),
                        &it.allocatable,
                        ALL_OF_THE_NODES + 1,
                    )]),
                    Cell::Number(it.percent().map(|it| format!("{it}%")).unwrap_or_default()),
                    Cell::count(it.uncapped),
                ]
            };
            capacity.extend(status.capacity.iter().flatten().map(against_nodes));
            for tenant in &status.tenants {
                for (name, usage) in tenant.namespaces() {
                    let environment =
                        tenant.environments.iter().find(|it| it.namespaces.contains_key(name));
                    let (gauges, state) = (gauges(usage), tenant.state_of(name));
                    let fullest = Gauge::fullest(&gauges);
                    let row = [
                        cluster.clone(),
                        self.tenant_cell(&tenant.name),
                        Cell::name(name),
                        Cell::optional(environment.and_then(|it| it.environment.as_ref())),
                        if state == "active" {
                            Cell::text(state)
                        } else {
                            Cell::badge(Tone::Plain, state)
                        },
                        if gauges.is_empty() {
                            Cell::text("no quota")
                        } else {
                            Cell::Gauges(gauges)
                        },
                    ];
                    namespaces.push((Reverse(fullest), row));
                }
            }
        }
        for cluster in self.clusters {
            let causes = cluster.status.iter().filter_map(|it| it.capacity.as_ref().err());
            section.unread.extend(
                causes.map(|it| self.about(cluster, &format!("the nodes' capacity: {it}"))),
            );
        }
        namespaces.sort_by_key(|(fullest, _)| *fullest);
        let (title, rows) = (
            if capacity.is_empty() { "" } else { "Namespaces" },
            namespaces.into_iter().map(|(_, it)| it).collect(),
        );
        section.add(
            title,
            ["Cluster", "Tenant", "Namespace", "Environment", "State", "Used / quota"],
            rows,
        );
        section.add(
            "Capacity",
            ["Cluster", "All quotas / nodes", "Reserved", "Namespaces without a cap"],
            capacity,
        );
        section
    }

    pub(super) fn drift(&self) -> Section {
        let lead = "Objects that are not as the records declare them. An apply repairs them.";
        let mut section = section(Topic::Drift, "Drift", lead, "Every object is as declared.");
        let mut rows = Vec::new();
        for (cluster, status) in self.parts(&mut section, |it| &it.status) {
            let of_tenants = status.tenants.iter().map(|it| (&*it.name, &it.drift));
            for (tenant, drift) in
                of_tenants.chain([("", &status.install_drift), ("", &status.policy_drift)])
            {
                let row = |(object, difference)| {
                    [
                        cluster.clone(),
                        self.tenant_cell(tenant),
                        Cell::Text(object),
                        Cell::Text(difference),
                    ]
                };
                rows.extend(drift.describe(self.disclosure).into_iter().map(row));
            }
        }
        section.add("", ["Cluster", "Tenant", "Object", "Difference"], rows);
        section
    }

    pub(super) fn endings(&self) -> Section {
        let lead =
            "Exceptions, bindings, connections and previews that have an end, the next first.";
        let mut section = section(Topic::Endings, "What ends", lead, "Nothing has an end.");
        let mut rows = Vec::new();
        for (cluster, status) in self.parts(&mut section, |it| &it.status) {
            for ending in &status.endings {
                let hours = ending.expires.0.duration_since(self.now).as_hours();
                let (tone, left) = match hours {
                    _ if ending.expires.has_passed(self.now) => (Tone::Bad, "past".to_owned()),
                    0..48 => (Tone::Warning, format!("in {} h", hours + 1)),
                    _ => (
                        if hours < SOON.as_hours() { Tone::Warning } else { Tone::Plain },
                        format!("in {} days", hours / 24),
                    ),
                };
                let row = [
                    Cell::Badge(tone, left, ending.expires.0.as_second()),
                    Cell::name(time(ending.expires.0)),
                    cluster.clone(),
                    self.tenant_cell(&ending.tenant),
                    Cell::text(ending.kind),
                    Cell::name(&ending.name),
                    Cell::Text(
                        status
                            .exception_of(ending)
                            .map(ExceptionStatus::describe)
                            .unwrap_or_default(),
                    ),
                ];
                rows.push((ending.expires, row));
            }
        }
        rows.sort_by_key(|(expires, _)| *expires);
        section.add(
            "",
            ["Ends", "Time", "Cluster", "Tenant", "Kind", "Name", "Detail"],
            rows.into_iter().map(|(_, it)| it).collect(),
        );
        section
    }
}
