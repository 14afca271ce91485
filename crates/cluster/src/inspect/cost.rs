//! Reads what the cost of tenants follows from.

use std::collections::BTreeMap;

use tenancy_core::keys;
use tenancy_core::model::{IntegrationConfig, Spec};
use tenancy_core::object::Kind;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::render::LIMITS_NAME;
use tenancy_core::report::cost::{Grouping, Meter, Report};
use tenancy_core::report::usage::Usage;

use super::has_finished;
use crate::client::Query;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Store, shared_records};

/// The cost of all tenants' namespaces. It is refused if the platform has set no prices.
pub async fn cost(store: &Store, grouping: Grouping) -> Result<Outcome<Report>> {
    let client = &store.client;
    let Some(prices) = or_refuse!(shared_records::config(&store.fresh()).await?).prices else {
        let id = IntegrationConfig::KIND.named(IntegrationConfig::NAME);
        let cause = "has no prices; add a `prices` block to the tenancy_integration_config";
        return Ok(Err(Refusal::inapplicable(&id, cause).into()));
    };
    let of_tenants = format!("{},!{}", keys::TENANT, keys::RELEASED);
    let namespaces = Query::all(&Kind::NAMESPACE).labelled(&of_tenants);
    let quotas = Query::all(&Kind::RESOURCE_QUOTA).labelled(keys::TENANT);
    let (namespaces, quotas) =
        tokio::try_join!(client.list_items(&namespaces), client.list_items(&quotas))?;
    let mut quotas: BTreeMap<_, _> = (quotas.into_iter().filter(|it| it.name == LIMITS_NAME))
        .filter_map(|it| {
            Some((it.namespace.clone()?, Usage::of_quota(&it.object(&Kind::RESOURCE_QUOTA))))
        })
        .collect();

    let mut meter = Meter::new(prices, grouping);
    for item in namespaces {
        meter.add_namespace(
            &item.object(&Kind::NAMESPACE),
            quotas.remove(&item.name).unwrap_or_default(),
        );
    }
    for kind in meter.missing_kinds() {
        let objects =
            client.list_items(&Query::all(&kind)).await?.into_iter().map(|it| it.object(&kind));
        objects.filter(|it| !has_finished(it)).for_each(|it| meter.add_object(&it));
    }
    Ok(Ok(meter.report()))
}
