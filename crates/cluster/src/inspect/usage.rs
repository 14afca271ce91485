//! How much of its quota a tenant uses.

use tenancy_core::model::Tenant;
use tenancy_core::object::Kind;
use tenancy_core::record::Record;
use tenancy_core::render::LIMITS_NAME;
use tenancy_core::report::status::EnvironmentUsage;
use tenancy_core::report::usage::{Capacity, Usage};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::store::{Reader, shared_records};
use crate::tasks::all;

/// The use of the namespaces in no environment, and then of each environment of the tenant of
/// `record`. Without its spec `tenant`, as when the record is invalid, all namespaces count as in none.
pub async fn usage_by_environment(
    reader: Reader<'_>,
    record: &Record,
    tenant: Option<&Tenant>,
) -> Result<Vec<EnvironmentUsage>> {
    let own_quota = shared_records::quota_name(&reader, &record.document::<Tenant>()).await?;
    let own_quota = own_quota.unwrap_or_default();
    let mut parts =
        vec![EnvironmentUsage { quota: own_quota.clone(), ..EnvironmentUsage::default() }];
    let environments = tenant.map_or(&[][..], |tenant| &tenant.environment);
    parts.extend(environments.iter().map(|environment| EnvironmentUsage {
        environment: Some(environment.name.to_string()),
        quota: environment.quota.as_deref().unwrap_or(&own_quota).to_owned(),
        ..EnvironmentUsage::default()
    }));

    let held = &record.status.namespaces;
    let layout = tenant.map(|tenant| tenant.layout_with(held)).unwrap_or_default();
    let ids: Vec<_> =
        held.keys().map(|name| Kind::RESOURCE_QUOTA.within(name, LIMITS_NAME)).collect();
    for (name, quota) in held.keys().zip(all(ids.iter().map(|id| reader.get(id))).await?) {
        let position = environments.iter().position(|it| layout.is_among(&it.namespaces, name));
        let part = &mut parts[position.map_or(0, |position| position + 1)];
        let usage = quota.as_ref().map(Usage::of_quota).unwrap_or_default();
        part.usage.add(&usage);
        part.namespaces.insert(name.to_string(), usage);
    }
    Ok(parts)
}

/// Whether `namespace` is gone, or is being deleted.
pub async fn is_deleted(reader: Reader<'_>, namespace: &str) -> Result<bool> {
    Ok(reader.get(&Kind::NAMESPACE.named(namespace)).await?.is_none_or(|it| it.is_terminating()))
}

/// The quotas of some `namespaces` against what the nodes have.
pub async fn capacity(client: &Client, namespaces: &[&Usage]) -> Result<Vec<Capacity>> {
    let nodes = client.list_items(&Query::all(&Kind::NODE)).await?;
    Ok(Capacity::of_nodes(nodes.iter().map(|it| it.object(&Kind::NODE)), namespaces))
}
