//! Reads every binding that gives rights in tenants' namespaces.

use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::keys;
use tenancy_core::kinds::is_rendered;
use tenancy_core::object::{Kind, group_of};
use tenancy_core::record::Record;
use tenancy_core::report::access::{Access, AccessReport, NamespacedResources};
use tenancy_core::source::Projection;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::store::Reader;
use crate::store::shared_records::workspace_of;
use crate::tasks::all;

/// The access to the namespaces of one `tenant`, or of all. `records` are those of all tenants.
pub async fn access(
    reader: Reader<'_>,
    records: &[Record],
    tenant: Option<&str>,
) -> Result<AccessReport> {
    let chosen = records.iter().filter(|record| tenant.is_none_or(|name| record.name() == name));
    let holders: BTreeMap<_, _> = (chosen.clone())
        .flat_map(|record| record.status.namespaces.keys().map(move |name| (name.as_str(), record)))
        .collect();
    let everywhere = Query::all(&Kind::ROLE_BINDING).keeping(Projection::BINDING);
    let queries = match tenant {
        Some(_) => holders.keys().map(|it| everywhere.clone().within(it)).collect(),
        None => vec![everywhere],
    };
    let lists = all(queries.into_iter().map(|query| reader.each(query)).collect::<Vec<_>>());
    let (lists, cluster_wide) = tokio::try_join!(lists, cluster_wide(reader.client(), records))?;
    let workspace = |it: &Record| Some((it.name().to_owned(), workspace_of(it)?.name));
    let workspaces = chosen.clone().filter_map(workspace).collect();
    let mut tenants: BTreeMap<_, _> = chosen.map(|it| (it.name().to_owned(), Vec::new())).collect();
    for binding in lists.into_iter().flatten() {
        if let Some(record) = binding.id.namespace.as_deref().and_then(|name| holders.get(name)) {
            let found = Access::all_of(&binding, Some(&record.status));
            tenants.entry(record.name().to_owned()).or_default().extend(found);
        }
    }
    Ok(AccessReport { tenants, workspaces, cluster_wide })
}

async fn cluster_wide(client: &Client, records: &[Record]) -> Result<Vec<Access>> {
    let [roles, bindings] =
        [Kind::CLUSTER_ROLE, Kind::CLUSTER_ROLE_BINDING].map(|it| Query::all(&it));
    let (roles, bindings, kinds) = tokio::try_join!(
        client.list_items(&roles),
        client.list_items(&bindings),
        client.all_kinds()
    )?;
    let mut resources = NamespacedResources::default();
    for (version, kinds) in kinds {
        let group = group_of(&version).to_owned();
        match kinds {
            Ok(kinds) => resources.known.extend(
                kinds
                    .iter()
                    .filter(|it| it.namespaced)
                    .map(|it| (group.clone(), it.kind.plural.to_string())),
            ),
            Err(_) => drop(resources.unknown_groups.insert(group)),
        }
    }
    // A tenant's own ClusterRoles name only its classes and its own namespaces.
    let reaching: BTreeSet<_> = (roles.iter().map(|it| it.object(&Kind::CLUSTER_ROLE)))
        .filter(|role| !is_rendered(role) && resources.are_reached_by(role))
        .map(|role| role.id.name)
        .collect();
    let mut found = Vec::new();
    for binding in bindings.iter().map(|it| it.object(&Kind::CLUSTER_ROLE_BINDING)) {
        if binding["roleRef"]["name"].as_str().is_some_and(|name| reaching.contains(name)) {
            let record = records.iter().find(|it| Some(it.name()) == binding.label(keys::TENANT));
            found.extend(Access::all_of(&binding, record.map(|it| &it.status)));
        }
    }
    Ok(found)
}
