//! Stores a shared record, and repairs every tenant that it reaches.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::object::ObjectId;
use tenancy_core::record::Phase;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::size;

use super::budgets;
use super::kinds::SharedSpec;
use super::withdraw::as_one;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::store::shared_records::references;
use crate::store::{Dependents, RecordEdit, install, reservations, retired};
use crate::tasks::a_few_at_a_time;
use crate::tenant::unrendered;
use crate::{or_refuse, tenant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Create,
    Update,
}

impl Write {
    /// The phase of a record while this is under way.
    pub(crate) fn phase(self) -> Phase {
        match self {
            Self::Create => Phase::Creating,
            Self::Update => Phase::Updating,
        }
    }
}

/// Creates or updates the record of `spec`, which was read from `document`. An update has called
/// [`withdraw`](super::withdraw()) before.
pub async fn apply<S: SharedSpec>(
    cluster: &Cluster,
    spec: &S,
    document: &Value,
    write: Write,
) -> Result<Outcome> {
    or_refuse!(install::ensure(&cluster.store).await?);
    let attempt = || apply_locked(cluster, spec, document, write);
    let (store, id) = (&cluster.store, &spec.record_id());
    reservations::renewing(store, id, Some(document), store.retry_locked(id, attempt)).await
}

async fn apply_locked<S: SharedSpec>(
    cluster: &Cluster,
    spec: &S,
    document: &Value,
    write: Write,
) -> Result<Outcome> {
    let store = &cluster.store;
    let id = spec.record_id();
    let mut edit = RecordEdit::open(store, &id).await?;
    or_refuse!(edit.record.ensure_writable());
    if write == Write::Create && edit.record.status.phase.is_live() {
        return Ok(Err(Refusal::AlreadyExists(id).into()));
    }
    or_refuse!(spec.check_against_others(store.fresh()).await?);
    or_refuse!(Box::pin(budgets::reserve::<S>(store, &id, document)).await?);

    let used_before = references(&edit.record);
    let chart = or_refuse!(spec.local_files());
    let stored = edit.record.clone();
    let before = edit.stored().and_then(|it| it.spec::<S>().ok());
    edit.record.set_document::<S>(document);
    edit.record.status.chart = chart;
    edit.record.status.phase = write.phase();
    or_refuse!(size::check_record(&edit.record, &edit.record.status));
    edit.store_secrets(&store.client).await?;
    edit.save(store).await?;

    spec.prepare_tenants(before.as_ref(), store).await?;
    let mut templates = before.map(|it| it.templates_changed_by(spec)).unwrap_or_default();
    let (old, new) = (&stored.status, &edit.record.status);
    // What an unfinished update has changed is no longer known.
    let is_changed =
        old.phase == Phase::Updating || (&old.chart, &old.secret) != (&new.chart, &new.secret);
    if write == Write::Update && is_changed {
        templates.extend(spec.names().into_keys());
    }
    // Either may take access away, so neither's failure holds up the other.
    let own_objects = spec.converge_own_objects(store).await;
    // A tenant that was skipped may need its own apply, which Terraform starts only after this one has
    // nothing left to do. So the record counts as finished, and the apply fails once.
    let skipped = repair_reached_tenants(cluster, &id, &templates).await?;
    if !used_before.is_subset(&references(&edit.record)) {
        retired::delete_unused(store).await?;
    }
    or_refuse!(own_objects?);
    edit.record.status.phase = Phase::Ready;
    edit.save(store).await?;
    skipped.map(Ok)
}

/// Repairs the tenants that the record `id` reaches. Its change may take away access that these
/// `templates` gave. The inner error names such access in the tenants that were skipped.
pub(super) async fn repair_reached_tenants(
    cluster: &Cluster,
    id: &ObjectId,
    templates: &BTreeSet<String>,
) -> Result<Result<()>> {
    let store = &cluster.store;
    let dependents = Dependents::read(&store.fresh()).await?;
    // A tenant that is being created counts, because its create may have read the old record.
    let reached = dependents
        .tenants_reached_by(id)
        .filter(|record| !record.status.phase.is_being_destroyed());
    let repairs = reached.map(async |record| {
        let result = tenant::repair(cluster, record.id()).await;
        let left = unrendered::ensure_applied(store, record.name(), templates, &result).await;
        match result {
            Ok(_) => Ok(left),
            Err(error) => left.and(Err(error)),
        }
    });
    let mut skipped = as_one(a_few_at_a_time(repairs.collect()).await)?;
    skipped.push(unrendered::ensure_none_unrecorded(store, templates).await);
    Ok(as_one(skipped).map(drop))
}
