//! Finds the pods that an upgrade of the install could keep from being replaced.

use tenancy_core::guardrail::ClusterDefaults;
use tenancy_core::guardrail::blocks::scheduling::before_scheduling;
use tenancy_core::install::upgrade;
use tenancy_core::object::Kind;

use super::has_finished;
use crate::client::Query;
use crate::error::Result;
use crate::store::{Reader, install};

/// Warns of such pods in the namespaces of `tenant`, if the install is an older one.
pub async fn check_operators_pods(reader: Reader<'_>, tenant: &str) -> Result<()> {
    if !reader.store.install.is_older() {
        return Ok(());
    }
    for namespace in reader.labelled_namespaces(tenant).await? {
        let mut pods = reader.list(&Query::all(&Kind::POD).within(&namespace.id.name)).await?;
        pods.retain(|pod| upgrade::is_made_by_an_operator(pod) && !has_finished(pod));
        if pods.is_empty() {
            continue;
        }
        let pods: Vec<_> = pods.into_iter().map(before_scheduling).collect();
        let reservations = install::recorded_reservations(reader).await?;
        let defaults = ClusterDefaults { reservations, ..ClusterDefaults::default() };
        reader.store.warnings.extend(upgrade::of_operators_pods(&namespace, &pods, &defaults));
    }
    Ok(())
}
