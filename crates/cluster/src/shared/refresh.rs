//! Refresh and import of a shared record.

use serde_json::Value;
use tenancy_core::record::Phase;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::{self, Source};

use super::kinds::SharedSpec;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::or_refuse;
use crate::store::{Mode, install, reservations};
use crate::tenant::{Reading, open};

/// The record of the document in a `state` as the cluster has it, or `None` if it is deleted.
pub async fn refresh<S: SharedSpec>(
    cluster: &Cluster,
    state: &Value,
) -> Result<Outcome<Option<Reading>>> {
    let reader = cluster.store.reader(Mode::Refresh);
    let id = S::KIND.named(&S::name_of(state).unwrap_or_default());
    let (record, drift) = tokio::try_join!(reader.record(&id), install::drift(&cluster.store))?;
    let mut drift = or_refuse!(drift);
    let Some(record) = record.filter(|record| record.status.phase != Phase::Retired) else {
        return Ok(Ok(None));
    };
    let Some((record, spec)) = open::<S>(reader, record, &mut drift).await? else {
        return Ok(Ok(Some(Reading { document: None, drift })));
    };
    match spec.local_files() {
        Ok(files) if files == record.status.chart => {}
        Ok(_) => drift.add(&id, "the files of its chart have changed"),
        Err(refusals) => drift.add_refusals(refusals.iter()),
    }
    spec.add_own_drift(reader, &mut drift).await?;
    let document = record.document::<S>();
    reservations::add_drift(&cluster.store, &id, &document, &mut drift);
    Ok(Ok(Some(Reading { document: Some(document), drift })))
}

/// The document of the record `name`.
pub async fn import<S: SharedSpec>(cluster: &Cluster, name: &str) -> Result<Outcome<Value>> {
    let reader = cluster.store.fresh();
    let id = S::KIND.named(name);
    let record = or_refuse!(reader.existing(&id).await?);
    if record.status.phase == Phase::Retired {
        return Ok(Err(Refusal::Retired(id).into()));
    }
    Ok(source::load::<S>(&reader, record).await?.map(|(record, _)| record.document::<S>()))
}
