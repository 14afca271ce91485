//! Reads what it takes to tell the impact of a change.

use std::collections::BTreeSet;

use tenancy_core::assess::defaults;
use tenancy_core::impact::{ClusterFacts, Needs};
use tenancy_core::model::{Policy, Spec};
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::traffic::Network;

use super::contents_of;
use crate::client::Query;
use crate::error::{Error, Result};
use crate::plan_notes::PlanNotes;
use crate::store::Reader;
use crate::tasks::all;

/// What the caller may not read is noted in the facts, and is no error.
pub async fn read<'a>(
    reader: Reader<'_>,
    notes: &'a PlanNotes,
    needs: &Needs,
) -> Result<ClusterFacts<'a>> {
    let mut facts =
        ClusterFacts { missing: missing(reader, &needs.names).await?, ..ClusterFacts::default() };
    match Box::pin(add_what_runs(reader, notes, needs, &mut facts)).await {
        Err(error) if error.code() == Some(403) => facts.unreadable = Some(error.to_string()),
        result => result?,
    }
    Ok(facts)
}

async fn add_what_runs<'a>(
    reader: Reader<'_>,
    notes: &'a PlanNotes,
    needs: &Needs,
    facts: &mut ClusterFacts<'a>,
) -> Result<()> {
    facts.contents = contents_of(reader, &needs.contents).await?;
    if facts.contents.values().all(|contents| contents.workloads.is_empty()) {
        return Ok(());
    }
    let (defaults, before, after) = tokio::try_join!(
        defaults::for_pods(&reader),
        policies(reader.as_stored()),
        policies(reader)
    )?;
    facts.defaults = defaults;
    facts.policies = [before, after];
    if needs.network {
        facts.network = Some(network(reader, notes).await?);
    }
    Ok(())
}

/// All namespaces with their NetworkPolicies, read once in a run.
pub async fn network<'a>(reader: Reader<'_>, notes: &'a PlanNotes) -> Result<&'a Network> {
    let read = async || {
        let [namespaces, policies] =
            [Kind::NAMESPACE, Kind::NETWORK_POLICY].map(|it| Query::all(&it));
        let (namespaces, policies) =
            tokio::try_join!(reader.list(&namespaces), reader.list(&policies))?;
        Ok::<_, Error>(Network::new(&namespaces, &policies))
    };
    notes.network.get_or_try_init(read).await
}

/// A record that is not valid shows as drift of its own resource.
pub(super) async fn policies(reader: Reader<'_>) -> Result<Vec<Policy>> {
    Ok(reader.records(&Policy::KIND).await?.iter().filter_map(|it| it.spec().ok()).collect())
}

/// Those of `ids` that are known not to exist.
async fn missing(reader: Reader<'_>, ids: &BTreeSet<ObjectId>) -> Result<Vec<ObjectId>> {
    let look = async |id: &ObjectId| match reader.store.reader(reader.mode).get_any(id).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        found => Ok(found?.is_none().then(|| id.clone())),
    };
    Ok(all(ids.iter().map(look).collect::<Vec<_>>()).await?.into_iter().flatten().collect())
}
