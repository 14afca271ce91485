//! Reads what it takes to tell which workloads would not come back from a sleep.

use tenancy_core::assess::defaults;
use tenancy_core::diff::sleep::Sleeper;
use tenancy_core::guardrail::ClusterDefaults;
use tenancy_core::hibernation::Stranded;
use tenancy_core::impact::{self, PolicyChange, RunningObjects};
use tenancy_core::object::{Kind, Object};

use crate::error::Result;
use crate::store::Reader;

/// The `workloads` of a `sleeper` that could not replace theirs among the running `pods`. An exception counts
/// only if it is known to outlast the sleep.
pub async fn stranded(
    reader: Reader<'_>,
    sleeper: &Sleeper<'_>,
    workloads: Vec<Object>,
    pods: Vec<Object>,
) -> Result<Vec<Stranded>> {
    let namespace = sleeper.namespace;
    let kinds = [Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA];
    let (limits, policies, defaults) = tokio::try_join!(
        reader.list_kinds(&kinds, &namespace.id.name),
        PolicyChange::in_force(&reader),
        defaults::for_pods(&reader)
    )?;
    let defaults = ClusterDefaults { now: sleeper.wakes_at, ..defaults };
    let contents = RunningObjects { workloads, pods, limits };
    Ok(impact::stranded_by_sleep(namespace, &contents, policies, &defaults))
}
