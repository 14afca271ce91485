//! What a member can find out about their tenants with their own credentials.
//!
//! RBAC cannot filter a list. But it tells a caller which rules they have, and with
//! `member_discovery` one of those names their tenant.

use tenancy_core::model::{Policy, Role, Spec, Tenant};
use tenancy_core::object::{Kind, Object};
use tenancy_core::record::Record;
use tenancy_core::render::LIMITS_NAME;
use tenancy_core::report::usage::Usage;
use tenancy_core::resolve::role_in;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::self_service::if_readable;
use crate::tasks::all;

/// A namespace in which the caller has a role.
pub struct Membership {
    pub tenant: String,
    pub previous_names: Vec<String>,
    pub namespace: Object,
    pub role: Role,
    pub is_asleep: bool,
    /// None if the caller's role may not read the quota.
    pub usage: Option<Usage>,
}

/// The caller's namespaces, in all of their tenants.
pub async fn of_caller(client: &Client) -> Result<Vec<Membership>> {
    let kind = Tenant::KIND;
    let (caller, names) = tokio::try_join!(
        client.caller(),
        client.permitted_names("get", kind.group(), &kind.plural)
    )?;
    let mut found = Vec::new();
    for name in names {
        let Some(record) = client.get(&kind.named(&name)).await?.map(Record::salvage) else {
            continue;
        };
        let tenant: Tenant = record.spec()?;
        let layout = tenant.layout_with(&record.status.namespaces);
        let with_roles = layout.0.iter().filter_map(|(name, origin)| {
            let environment = layout.environment_of(&tenant.environment, name);
            let role = role_in(&tenant, environment, origin, |subject| caller.is(subject))?;
            record
                .status
                .namespaces
                .get(name)
                .is_some_and(|it| !it.expired)
                .then_some((name.as_str(), role))
        });
        let reads: Vec<_> =
            with_roles.map(|(name, role)| read(client, &record, &tenant, name, role)).collect();
        found.extend(all(reads).await?.into_iter().flatten());
    }
    Ok(found)
}

/// The platform's policies. Every member may list them.
pub async fn policies(client: &Client) -> Result<Vec<Policy>> {
    let records = client.list(&Query::all(&Policy::KIND)).await?.into_iter().map(Record::salvage);
    Ok(records.map(|it| it.spec()).collect::<Result<_, _>>()?)
}

/// Returns `None` for a namespace that is not set up yet.
async fn read(
    client: &Client,
    record: &Record,
    tenant: &Tenant,
    name: &str,
    role: Role,
) -> Result<Option<Membership>> {
    let Some(namespace) = if_readable(client, &Kind::NAMESPACE.named(name)).await? else {
        return Ok(None);
    };
    let usage = match client.get(&Kind::RESOURCE_QUOTA.within(name, LIMITS_NAME)).await {
        Err(error) if error.is_forbidden() => None,
        quota => Some(quota?.as_ref().map(Usage::of_quota).unwrap_or_default()),
    };
    let is_asleep = record.status.asleep.contains(name);
    Ok(Some(Membership {
        tenant: record.name().to_owned(),
        previous_names: tenant.previous_names.iter().map(ToString::to_string).collect(),
        namespace,
        role,
        is_asleep,
        usage,
    }))
}
