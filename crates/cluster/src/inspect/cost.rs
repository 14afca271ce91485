//! Reads what the cost of tenants follows from.

use tenancy_core::model::{IntegrationConfig, Spec};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::report::cost::{Grouping, Report};
use tenancy_core::report::meter::Meter;

use crate::client::Query;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Store, shared_records};
use crate::tasks::all;

/// The cost of all tenants' namespaces. It is refused if the platform has set no prices.
pub async fn cost(store: &Store, grouping: &Grouping) -> Result<Outcome<Report>> {
    let client = &store.client;
    let Some(prices) = or_refuse!(shared_records::config(&store.fresh()).await?).prices else {
        let id = IntegrationConfig::KIND.named(IntegrationConfig::NAME);
        let cause = "has no prices; add a `prices` block to the tenancy_integration_config";
        return Ok(Err(Refusal::inapplicable(&id, cause).into()));
    };
    let mut meter = Meter::new(prices);
    let queries: Vec<_> =
        meter.all_queries().into_iter().map(Query::without_managed_fields).collect();
    let lists =
        all(queries.iter().map(|query| client.list_items(query)).collect::<Vec<_>>()).await?;
    for (query, items) in queries.iter().zip(lists) {
        for item in items {
            meter.set(&item.object(&query.kind));
        }
    }
    Ok(Ok(meter.report(grouping)))
}
