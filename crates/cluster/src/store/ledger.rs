//! Reads and writes the sheets of the ledger.
//!
//! A write names the version that it saw, and adds only time that the sheet lacks. So it needs no lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use tenancy_core::ledger::{self, Ledger, Month, sheet_id};
use tenancy_core::metering::Batch;
use tenancy_core::names::TenantName;
use tenancy_core::object::Object;
use tenancy_core::{keys, words};

use super::reader::if_installed;
use crate::client::{Client, Query};
use crate::error::Result;
use crate::tasks::{a_few_at_a_time, all};

fn all_sheets() -> Query {
    Query::all(&ledger::KIND).within(keys::SYSTEM_NAMESPACE)
}

fn sheets_of(month: Month) -> Query {
    all_sheets().labelled(&format!("{}={month}", keys::MONTH))
}

/// Every tenant's sheet of `month`.
pub async fn read(client: &Client, month: Month) -> Result<Ledger> {
    let (kind, query) = (ledger::KIND, sheets_of(month).without_managed_fields());
    let items = if_installed(client, &kind, || client.list_items(&query)).await?;
    Ok(Ledger::new(month, items.into_iter().map(|it| it.object(&kind))))
}

/// The sheets of `month` that these `tenants` have. A member may read their own.
pub async fn read_of(client: &Client, tenants: &[String], month: Month) -> Result<Ledger> {
    let kind = ledger::KIND;
    let get = async |tenant: &String| {
        let id = sheet_id(tenant, month);
        if_installed(client, &kind, || client.get(&id)).await
    };
    Ok(Ledger::new(
        month,
        all(tenants.iter().map(get).collect::<Vec<_>>()).await?.into_iter().flatten(),
    ))
}

/// The months that have any sheet.
pub async fn months(client: &Client) -> Result<BTreeSet<Month>> {
    Ok(headers(client).await?.filter_map(|it| ledger::month_of(&it)).collect())
}

/// The metadata of every sheet.
async fn headers(client: &Client) -> Result<impl Iterator<Item = Object>> {
    let (kind, query) = (ledger::KIND, all_sheets().metadata_only().without_managed_fields());
    let items = if_installed(client, &kind, || client.list_items(&query)).await?;
    Ok(items.into_iter().map(move |it| it.object(&kind)))
}

/// Adds `batch` to the sheets. One that fails holds up no other.
pub(crate) async fn post(client: &Client, batch: &Batch) -> Result<(), String> {
    let mut failures = Vec::new();
    for month in batch.months() {
        let items = client.list_items(&sheets_of(month)).await.map_err(|it| it.to_string())?;
        let stored: BTreeMap<_, _> = items.iter().map(|it| (it.name.as_str(), it)).collect();
        let with_sheets = items.iter().filter_map(|it| it.tenant.as_ref()?.parse().ok());
        let tenants: BTreeSet<TenantName> = batch.tenants().cloned().chain(with_sheets).collect();
        let ends = LazyLock::new(|| {
            Ledger::new(month, items.iter().map(|it| it.object(&ledger::KIND))).billed_until()
        });
        let billed_until = |namespace: &str| ends.get(namespace).copied();
        let post = async |tenant: &TenantName| {
            let stored =
                stored.get(&*sheet_id(tenant, month).name).map(|it| it.object(&ledger::KIND));
            let written = match batch.post(tenant, month, stored.as_ref(), billed_until) {
                Ok(Some(sheet)) if stored.is_some() => client.replace(&sheet).await,
                Ok(Some(sheet)) => client.create(&sheet).await,
                Ok(None) => return None,
                Err(refusal) => return Some(refusal.to_string()),
            };
            written.err().map(|it| it.to_string())
        };
        failures.extend(
            a_few_at_a_time(tenants.iter().map(post).collect()).await.into_iter().flatten(),
        );
    }
    match &failures[..] {
        [] => Ok(()),
        [only] => Err(only.clone()),
        [first, more @ ..] => {
            Err(format!("{first}, and {}", words::count(more.len(), "other sheet")))
        }
    }
}

/// Deletes the sheets that are too old to keep in the `current` month.
pub(crate) async fn prune(client: &Client, current: Month) -> Result<()> {
    let is_old = |it: &Object| ledger::month_of(it).is_some_and(|it| it.is_dropped_by(current));
    let old: Vec<_> = headers(client).await?.filter(is_old).collect();
    a_few_at_a_time(old.iter().map(|it| client.delete(it)).collect()).await.into_iter().collect()
}
