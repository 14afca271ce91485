//! The status as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::diff::foreign::ForeignObject;
use tenancy_core::disclosure::Disclosure;
use tenancy_core::model::Exception;
use tenancy_core::object::ObjectId;
use tenancy_core::quantity::Quantity;
use tenancy_core::report::endings::Ending;
use tenancy_core::report::hosts::SharedHost;
use tenancy_core::report::status::{
    BudgetUse, EnvironmentUsage, ExceptionStatus, Overview, TenantStatus, WorkspaceStatus,
};
use tenancy_core::report::usage::Capacity;

pub fn overview(overview: &Overview, disclosure: Disclosure) -> Value {
    let shared_hosts = overview.shared_hosts.as_ref().ok().map(|hosts| {
        let objects =
            |host: &SharedHost| host.objects.iter().map(ToString::to_string).collect::<Value>();
        hosts.iter().map(|host| (&host.address, objects(host))).collect::<Value>()
    });
    let capacity = |it: &Capacity| {
        let amounts = json!({ "reserved": it.reserved.to_string(), "allocatable": it.allocatable.to_string(), "uncapped": it.uncapped });
        (it.resource.clone(), amounts)
    };
    let ending = |it: &Ending| json!({ "expires": it.expires.to_string(), "tenant": it.tenant, "kind": it.kind, "name": it.name });
    let unfinished = overview.unfinished.iter().map(|(id, phase)| (id.to_string(), &**phase));
    let retired = overview.retired.iter().map(|id| (id.to_string(), "Retired"));
    json!({
        "workspaces": overview.workspaces.iter().map(workspace).collect::<Value>(),
        "endings": overview.endings.iter().map(ending).collect::<Value>(),
        "capacity": overview.capacity.as_ref().ok().map(|all| all.iter().map(capacity).collect::<Value>()),
        "tenants": overview.tenants.iter().map(|it| tenant(it, disclosure)).collect::<Value>(),
        "install_drift": overview.install_drift.describe(disclosure),
        "policy_drift": overview.policy_drift.describe(disclosure),
        "shared_hosts": shared_hosts,
        "superseded": ids(&overview.superseded),
        "released": overview.released,
        "unrecorded_namespaces": overview.unrecorded.namespaces,
        "unrecorded_bindings": ids(&overview.unrecorded.bindings),
        "records": unfinished.chain(retired).collect::<Value>(),
    })
}

fn ids(ids: &[ObjectId]) -> Value {
    ids.iter().map(ToString::to_string).collect()
}

fn workspace(workspace: &WorkspaceStatus) -> Value {
    let budget = workspace.budget.as_ref();
    let amounts = |of: fn(&BudgetUse) -> &Quantity| {
        budget.map(|all| all.iter().map(|(name, it)| (name, of(it))).collect::<BTreeMap<_, _>>())
    };
    json!({
        "name": workspace.name,
        "tenants": workspace.tenants,
        "budget": amounts(|it| &it.limit),
        "allocated": amounts(|it| &it.allocated),
        "allocated_by_tenant": budget.map(|_| &workspace.allocated_by_tenant),
    })
}

fn tenant(tenant: &TenantStatus, disclosure: Disclosure) -> Value {
    let environment = |it: &EnvironmentUsage| {
        let namespaces: Vec<_> = it.namespaces.keys().collect();
        it.usage
            .to_json(json!({ "name": it.environment, "quota": it.quota, "namespaces": namespaces }))
    };
    let environments = tenant.environments.iter().filter(|it| it.environment.is_some());
    let foreign = |it: &ForeignObject| json!({ "id": it.finding_id(), "object": it.id.to_string(), "detail": it.exposure.to_string() });
    let by_namespace = tenant.namespaces().map(|(name, usage)| (name, usage.to_json(json!({}))));
    tenant.usage.to_json(json!({
        "name": tenant.name,
        "phase": tenant.phase,
        "workspace": tenant.workspace,
        "quota": tenant.quota,
        "namespaces": tenant.held().map(|(name, _)| name).collect::<BTreeSet<_>>(),
        "queued": tenant.queued,
        "by_namespace": by_namespace.collect::<Value>(),
        "environments": environments.map(environment).collect::<Value>(),
        "cordoned": tenant.cordoned,
        "asleep": tenant.asleep,
        "terminating": tenant.terminating.keys().collect::<Vec<_>>(),
        "drift": tenant.drift.describe(disclosure),
        "foreign": tenant.foreign.iter().map(foreign).collect::<Value>(),
        "unconnected": tenant.unconnected.iter().cloned().collect::<Value>(),
        "exceptions": tenant.exceptions.iter().map(exception).collect::<Value>(),
        "overdue": ids(&tenant.overdue),
    }))
}

fn exception(status: &ExceptionStatus) -> Value {
    let Exception { name, rule, values, expires, reason, .. } = &status.exception;
    json!({
        "name": name,
        "rule": rule,
        "values": values,
        "expires": expires.to_string(),
        "reason": reason,
        "used_by": status.users.as_deref().map(ids),
    })
}
