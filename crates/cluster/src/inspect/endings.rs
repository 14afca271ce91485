//! What ends in all tenants, and what depends on a tenant's exceptions.

use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::assess::defaults;
use tenancy_core::guardrail::{JudgedKind, Target};
use tenancy_core::impact::{self, PolicyChange};
use tenancy_core::model::{Exception, Policy, Tenant};
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::policy::Policies;
use tenancy_core::record::HeldNamespaces;
use tenancy_core::report::endings::Ending;
use tenancy_core::source::Projection;

use super::running;
use crate::client::Query;
use crate::error::Result;
use crate::store::Reader;
use crate::tasks::all;

/// All that ends at a set time in the `only` tenant or in any, by the live objects.
pub async fn endings(reader: Reader<'_>, only: Option<&str>) -> Result<BTreeSet<Ending>> {
    let read = async |kind: Kind| {
        let query = Query::all(&kind).of_tenants(only).keeping(Projection::LABELS_AND_ANNOTATIONS);
        Ok(reader.each(query).await?.flat_map(|it| Ending::noted_on(&it)).collect::<Vec<_>>())
    };
    let found = all([Kind::NAMESPACE, Kind::ROLE_BINDING, Kind::NETWORK_POLICY].map(read)).await?;
    Ok(found.into_iter().flatten().collect())
}

/// The objects that depend on each exception of `tenant`, by the exception's name. An exception is left out if
/// its policy judges kinds that are not looked at.
pub async fn users_of_exceptions(
    reader: Reader<'_>,
    tenant: &Tenant,
    held: &HeldNamespaces,
) -> Result<BTreeMap<String, Vec<ObjectId>>> {
    if tenant.exception.is_empty() {
        return Ok(BTreeMap::new());
    }
    let (policies, defaults) =
        tokio::try_join!(PolicyChange::in_force(&reader), defaults::for_pods(&reader))?;
    let is_looked_at = |policy: &Policy| {
        policy.kinds.iter().all(|kind| JudgedKind::ALL.iter().any(|it| kind.is(&it.kind)))
    };
    let is_known = |exception: &&Exception| {
        policies.iter().filter(|it| exception.policy() == Some(&it.name)).all(is_looked_at)
    };
    let exceptions: Vec<_> = tenant.exception.iter().filter(is_known).collect();
    let mut users: BTreeMap<_, _> =
        exceptions.iter().map(|it| (it.name.to_string(), Vec::new())).collect();
    let layout = tenant.layout_with(held);
    for name in layout.0.keys() {
        let here: Vec<_> =
            exceptions.iter().filter(|it| layout.is_meant_by(&it.namespaces, name)).collect();
        if here.is_empty() {
            continue;
        }
        let Some(namespace) = reader.get(&Kind::NAMESPACE.named(name)).await? else { continue };
        let objects = running(reader.client(), name, Target::ALL).await?;
        let policies = Policies::new(policies.clone(), [namespace.clone()]);
        for exception in here {
            let found =
                impact::users_of_exception(exception, &namespace, &objects, &policies, &defaults);
            users.entry(exception.name.to_string()).or_default().extend(found.into_iter().cloned());
        }
    }
    Ok(users)
}
