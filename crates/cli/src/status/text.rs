//! The status as tables and lists for a terminal.

use std::collections::BTreeMap;

use tenancy_core::disclosure::Disclosure;
use tenancy_core::model::ResourceName;
use tenancy_core::object::ObjectId;
use tenancy_core::report::endings::Ending;
use tenancy_core::report::status::{
    BudgetUse, ExceptionStatus, Overview, TenantStatus, WorkspaceStatus,
};
use tenancy_core::report::usage::Capacity;
use tenancy_core::time::Timestamp;
use tenancy_core::words;

use crate::output::{by_workspace, table};

pub fn overview(overview: &Overview, disclosure: Disclosure) -> String {
    let mut text = tables(overview);
    for (title, lines) in lists(overview, disclosure).iter().filter(|(_, lines)| !lines.is_empty())
    {
        text.extend(["\n", title, ":\n  ", &lines.join("\n  "), "\n"]);
    }
    text
}

fn tables(overview: &Overview) -> String {
    let Overview { workspaces, capacity, endings, .. } = overview;
    let workspaces = (!workspaces.is_empty()).then(|| {
        table(["WORKSPACE", "TENANTS", "QUOTAS/BUDGET"], workspaces.iter().map(workspace_row))
    });
    if overview.tenants.is_empty() {
        return workspaces.map(|it| it + "\n").unwrap_or_default() + "No tenants.\n";
    }
    let mut grouped: Vec<_> = overview.tenants.iter().collect();
    grouped.sort_by_key(|it| &it.workspace);
    let tenants = || grouped.iter().copied();
    let environments: Vec<_> = tenants().flat_map(environment_rows).collect();
    let tables = [
        workspaces,
        Some(by_workspace(
            tenants().any(|it| it.workspace.is_some()),
            ["WORKSPACE", "TENANT", "PHASE", "NAMESPACES", "QUOTA", "DRIFT", "USE"],
            tenants().map(tenant_row),
        )),
        (!environments.is_empty())
            .then(|| table(["TENANT", "ENVIRONMENT", "NAMESPACES", "QUOTA", "USE"], environments)),
        Some(table(["TENANT", "NAMESPACE", "STATE", "USE"], tenants().flat_map(namespace_rows))),
        Some(match capacity {
            Ok(all) => table(
                ["RESOURCE", "QUOTAS", "NODES", "RESERVED", "UNCAPPED NAMESPACES"],
                all.iter().map(capacity_row),
            ),
            Err(cause) => format!("The nodes' capacity is not known: {cause}\n"),
        }),
        (!endings.is_empty()).then(|| {
            let rows = endings.iter().map(|it| ending_row(it, overview.exception_of(it)));
            table(["ENDS", "TENANT", "WHAT", "DETAIL"], rows)
        }),
    ];
    words::join(tables.iter().flatten(), "\n")
}

fn workspace_row(workspace: &WorkspaceStatus) -> [String; 3] {
    let amount =
        |(resource, BudgetUse { limit, allocated, uncapped }): (&ResourceName, &BudgetUse)| {
            let remark = match *uncapped {
                0 if allocated > limit => " (above)".to_owned(),
                0 => String::new(),
                count => format!(" (and {} without a cap)", words::count(count, "tenant")),
            };
            format!("{resource} {allocated}/{limit}{remark}")
        };
    let budget = match &workspace.budget {
        Some(budget) => words::join(budget.iter().map(amount), ", "),
        None => "not valid".to_owned(),
    };
    [workspace.name.clone(), workspace.tenants.len().to_string(), budget]
}

fn tenant_row(tenant: &TenantStatus) -> [String; 7] {
    [
        tenant.workspace.clone().unwrap_or_else(|| "-".to_owned()),
        tenant.name.clone(),
        tenant.phase.clone(),
        tenant.held().count().to_string(),
        tenant.quota.clone(),
        tenant.drift.len().to_string(),
        tenant.usage.to_string(),
    ]
}

fn environment_rows(tenant: &TenantStatus) -> impl Iterator<Item = [String; 5]> {
    tenant.environments.iter().filter_map(|it| {
        Some([
            tenant.name.clone(),
            it.environment.clone()?,
            it.namespaces.len().to_string(),
            it.quota.clone(),
            it.usage.to_string(),
        ])
    })
}

fn namespace_rows(tenant: &TenantStatus) -> impl Iterator<Item = [String; 4]> {
    tenant.namespaces().map(|(name, usage)| {
        [tenant.name.clone(), name.clone(), tenant.state_of(name).to_owned(), usage.to_string()]
    })
}

fn capacity_row(capacity: &Capacity) -> [String; 5] {
    [
        capacity.resource.clone(),
        capacity.reserved.to_string(),
        capacity.allocatable.to_string(),
        capacity.percent().map_or_else(|| "-".to_owned(), |it| format!("{it}%")),
        capacity.uncapped.to_string(),
    ]
}

fn ending_row(ending: &Ending, exception: Option<&ExceptionStatus>) -> [String; 4] {
    let Ending { expires, tenant, kind, name } = ending;
    let past = if expires.has_passed(Timestamp::now()) { " (past)" } else { "" };
    [
        format!("{expires}{past}"),
        tenant.clone(),
        format!("{kind} {name}"),
        exception.map(ExceptionStatus::describe).unwrap_or_default(),
    ]
}

/// Each list that stands below the tables, with its title.
fn lists(overview: &Overview, disclosure: Disclosure) -> [(&'static str, Vec<String>); 13] {
    let Overview { tenants, unrecorded, .. } = overview;
    let drift = overview.drifts().flat_map(|it| it.describe(disclosure));
    let drift = drift.map(|(id, difference)| format!("{id}: {difference}"));
    let of_tenant = |(name, tenant): (&String, &String)| format!("{name}, of tenant {tenant}");
    let in_each = |names: fn(&TenantStatus) -> &Vec<String>| {
        let all =
            tenants.iter().flat_map(|tenant| names(tenant).iter().map(|it| (it, &tenant.name)));
        all.map(of_tenant).collect()
    };
    let with_tenants = |all: &BTreeMap<String, String>| all.iter().map(of_tenant).collect();
    let ids = |ids: &[ObjectId]| ids.iter().map(ToString::to_string).collect();
    let shared_hosts = match &overview.shared_hosts {
        Ok(hosts) => hosts.iter().map(ToString::to_string).collect(),
        Err(cause) => vec![format!("not checked: {cause}")],
    };
    let foreign = tenants.iter().flat_map(|tenant| &tenant.foreign);
    let foreign = foreign.map(|it| format!("{} {} (id {})", it.id, it.exposure, it.finding_id()));
    let unconnected = tenants.iter().flat_map(|TenantStatus { name, unconnected, .. }| {
        unconnected.iter().map(move |(block, cause)| format!("{block} of tenant {name}: {cause}"))
    });
    let unused = overview.exceptions().filter(|(_, it)| it.is_unused());
    let unused = unused.map(|(tenant, it)| format!("{}, of tenant {tenant}", it.exception.name));
    [
        ("Drift, which an apply repairs", drift.collect()),
        ("Foreign objects, which open a tenant to outsiders", foreign.collect()),
        ("Connections that cannot work", unconnected.collect()),
        ("Hosts and paths that several namespaces serve", shared_hosts),
        ("Older objects that the tenants replace, and that can go", ids(&overview.superseded)),
        ("Exceptions that nothing uses, and that can go", unused.collect()),
        ("Cordoned namespaces", in_each(|it| &it.cordoned)),
        ("Waiting for `tenancy deletions approve`", in_each(|it| &it.queued)),
        ("Released namespaces, for `tenancy clear namespace`", with_tenants(&overview.released)),
        (
            "Namespaces that no record holds, for `tenancy restore` or `tenancy clear namespace`",
            with_tenants(&unrecorded.namespaces),
        ),
        (
            "Bindings that no record accounts for, which still give access",
            ids(&unrecorded.bindings),
        ),
        (
            "Unfinished records, for another apply or `tenancy clear record`",
            overview.unfinished.iter().map(|(id, phase)| format!("{id} ({phase})")).collect(),
        ),
        (
            "Retired records, which go with their last user",
            overview.retired.iter().map(|id| format!("{id} (Retired)")).collect(),
        ),
    ]
}
