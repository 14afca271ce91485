//! Keeps each name with one tenant, for as long as other tenants' references to it hold.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::error::Result;
use crate::model::{Spec, Tenant};
use crate::names::TenantName;
use crate::object::Object;
use crate::ownership::NamespaceOwnership;
use crate::record::Record;
use crate::refusal::{Outcome, Refusal, Refusals};
use crate::resolve::ResolvedTenant;
use crate::source::{Query, Source};
use crate::{keys, words};

/// Refuses each name that `tenant` has and its `stored` record lacks, if that is another tenant's. It would
/// get all traffic that is meant for that tenant.
pub async fn check(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
    ownership: &NamespaceOwnership,
) -> Result<Outcome> {
    let had = stored.map(|it| listed_in(it.stored())).unwrap_or_default();
    let previous = &tenant.previous_names - &had;
    let new: Vec<_> = previous.iter().chain(stored.is_none().then_some(&tenant.name)).collect();
    if new.is_empty() {
        return Ok(Ok(()));
    }
    let is_itself = |name: &TenantName| {
        *name == tenant.name || ownership.renamed_from().is_some_and(|it| it.name == *name)
    };
    let holders = holders(source).await?;
    let mut refusals = Vec::new();
    for name in new {
        let holder = holders.get(name).filter(|it| !is_itself(it));
        let other = holder.unwrap_or(name);
        if is_itself(other) || is_merged(source, other, tenant).await? {
            continue;
        }
        let (tenant, name) = (tenant.name.clone(), name.clone());
        refusals.push(match holder.cloned() {
            Some(holder) => Refusal::NameReserved { tenant, name, holder },
            None => Refusal::NameInUse { tenant, name },
        });
    }
    Ok(Refusals::check(refusals))
}

/// Whether the tenant `name` is gone, or hands all of its listed namespaces over to `taker`.
async fn is_merged(source: &dyn Source, name: &str, taker: &Tenant) -> Result<bool> {
    let Some(record) = source.record(&Tenant::KIND.named(name)).await? else { return Ok(true) };
    Ok(record.spec::<Tenant>().is_ok_and(|giver| {
        let hand_overs = giver.hand_overs();
        !hand_overs.is_empty()
            && giver
                .layout()
                .names(false)
                .all(|it| hand_overs.get(it).is_some_and(|it| taker.is_called(it)))
    }))
}

/// Warns if `tenant` refers to another by a previous name.
pub(super) async fn warn_of_references(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
) -> Result<()> {
    let isolations = tenant.namespaces.values().map(|it| &it.isolation);
    let grants = isolations.flat_map(|it| it.connections.iter().cloned().chain(it.listed()));
    let named: BTreeSet<_> = grants.filter_map(|it| it.peer.tenant().map(String::from)).collect();
    if named.is_empty() {
        return Ok(());
    }
    let holders = holders(source).await?;
    let renamed = holders.iter().filter(|(old, _)| named.contains(old.as_str()));
    let renamed = words::list(renamed.map(|(old, new)| format!("{old} is now {new}")));
    if !renamed.is_empty() {
        let detail = format!(
            "{renamed}. The reference holds until that tenant takes the name out of `previous_names`. \
             Add the new name, apply, and then remove the old one."
        );
        source.warnings().add(format!("Tenant {} refers to a previous name", tenant.name), detail);
    }
    Ok(())
}

/// Each previous name, with the tenant that has it.
async fn holders(source: &dyn Source) -> Result<BTreeMap<TenantName, TenantName>> {
    // This LIST is the same for every tenant, so that a plan makes it only once.
    let records = source.list(&Query::all(&Tenant::KIND).labelled(keys::RENAMED)).await?;
    let with_holder = |record: &Object| {
        let holder = record.id.name.parse::<TenantName>().ok();
        listed_in(record).into_iter().filter_map(move |name| Some((name, holder.clone()?)))
    };
    Ok(records.iter().flat_map(with_holder).collect())
}

/// The previous names in a tenant's `record`, even if that is not valid.
fn listed_in(record: &Object) -> BTreeSet<TenantName> {
    Deserialize::deserialize(&record["spec"]["previousNames"]).unwrap_or_default()
}
