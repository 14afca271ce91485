//! Reads what it takes to tell which workloads would not come back from a sleep.

use tenancy_core::assess::defaults;
use tenancy_core::hibernation::{CONTROLLERS, Stranded};
use tenancy_core::impact::{self, PolicyChange, RunningObjects};
use tenancy_core::object::{Kind, Object};

use crate::client::Query;
use crate::error::Result;
use crate::store::Reader;
use crate::tasks::all;

/// The controllers in `namespace` that could not replace theirs among the running `pods`.
pub async fn stranded(
    reader: Reader<'_>,
    namespace: &Object,
    pods: Vec<Object>,
) -> Result<Vec<Stranded>> {
    let list = async |kinds: Vec<Kind>| {
        let queries: Vec<_> =
            kinds.iter().map(|kind| Query::all(kind).within(&namespace.id.name)).collect();
        let lists = all(queries.iter().map(|query| reader.list(query)).collect::<Vec<_>>()).await;
        lists.map(|lists| lists.concat())
    };
    let (workloads, limits, policies, defaults) = tokio::try_join!(
        list(CONTROLLERS.into()),
        list(vec![Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA]),
        PolicyChange::in_force(&reader),
        defaults::for_pods(&reader)
    )?;
    let contents = RunningObjects { workloads, pods, limits };
    Ok(impact::stranded_by_sleep(namespace, &contents, policies, &defaults))
}
