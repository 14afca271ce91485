//! Refresh and import. They only read, so `tenancy-plan` is enough.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::diff::{ChangeSet, Operation};
use tenancy_core::keys;
use tenancy_core::kinds::is_rendered;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::names::NamespaceName;
use tenancy_core::object::Kind;
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::report::drift::Drift;
use tenancy_core::source::{self, Source};
use tenancy_core::time::Timestamp;

use super::assess::{AssessmentInput, assess};
use super::{budget, ownership};
use crate::client::Query;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::inspect::upgrade;
use crate::or_refuse;
use crate::store::{Mode, Reader, install, reservations, shared_records};

/// A resource as the cluster has it.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The record's document, unless the record is missing or invalid, which is then drift.
    pub document: Option<Value>,
    pub drift: Drift,
}

/// The tenant of `private_state` as the cluster has it, or `None` if nothing is left of it.
///
/// A refresh never adds to what the private state may purge. A namespace that the record has gained,
/// or that was made again, is drift until an apply has seen it.
pub async fn refresh(
    cluster: &Cluster,
    private_state: &PrivateState,
) -> Result<Outcome<Option<Reading>>> {
    let private_state = &PrivateState { seen_at_refresh: BTreeSet::new(), ..private_state.clone() };
    let name = &private_state.tenant;
    let id = private_state.record_id();
    let reader = cluster
        .store
        .reader_for(Mode::Refresh, name)
        .await?
        .for_namespaces(private_state.namespaces.len());
    let (record, drift) = tokio::try_join!(reader.record(&id), install::drift(&cluster.store))?;
    let mut drift = or_refuse!(drift);
    let record = match record {
        Some(record) if record.status.phase == Phase::Queued => return Ok(Ok(None)),
        Some(record) => record,
        None => {
            drift.add(&id, "missing");
            let remains = Box::pin(has_remains(reader, private_state)).await?;
            return Ok(Ok(remains.then_some(Reading { document: None, drift })));
        }
    };
    let Some((mut record, tenant)) = open::<Tenant>(reader, record, &mut drift).await? else {
        return Ok(Ok(Some(Reading { document: None, drift })));
    };

    let recorded = PrivateState::new(&tenant, &record.status).without_previews(&tenant);
    if recorded != private_state.without_previews(&tenant) {
        drift.add(&id, "its namespaces or purge settings are not those of this state's last apply");
    }
    for name in recorded.self_served.difference(&private_state.self_served) {
        drift.add(Kind::NAMESPACE.named(name), "made by an owner, and not yet in this state");
    }
    if let Some(new) = &record.status.renamed_to {
        drift.add(&id, format!("its rename to {new} has not finished"));
    }
    reservations::add_drift(&cluster.store, &id, &record.document::<Tenant>(), &mut drift);
    Box::pin(upgrade::check_operators_pods(reader, name)).await?;
    private_state.restore(&mut record.status);
    add_drift(reader, &tenant, &record, private_state, &mut drift).await?;
    Ok(Ok(Some(Reading { document: Some(record.document::<Tenant>()), drift })))
}

/// The namespaces that owners have made in the tenant `name`, and that are not being deleted.
pub async fn self_served(cluster: &Cluster, name: &str) -> Result<BTreeSet<NamespaceName>> {
    let reader = cluster.store.reader_for(Mode::Refresh, name).await?;
    let record = reader.record(&Tenant::KIND.named(name)).await?;
    let mut held = record.map(|it| it.status.namespaces).unwrap_or_default();
    held.retain(|_, it| it.self_served);
    if held.is_empty() {
        return Ok(BTreeSet::new());
    }
    let live = reader.labelled_namespaces(name).await?;
    let stays =
        |name: &NamespaceName| live.iter().any(|it| it.id.name == **name && !it.is_terminating());
    Ok(held.into_keys().filter(stays).collect())
}

/// Whether a tenant whose record is gone has anything left that gives access.
async fn has_remains(reader: Reader<'_>, private_state: &PrivateState) -> Result<bool> {
    let name = &private_state.tenant;
    let status = private_state.to_status();
    let cluster_bindings = Query::all(&Kind::CLUSTER_ROLE_BINDING).of_tenant(name);
    let (held, strays, cluster_bindings) = tokio::try_join!(
        ownership::held(&reader, name, &status),
        ownership::strays(&reader, name, &status),
        reader.list(&cluster_bindings)
    )?;
    let holds_any = held.iter().any(|namespace| namespace.label(keys::RELEASED).is_none());
    Ok(holds_any || !strays.is_empty() || cluster_bindings.iter().any(is_rendered))
}

/// How the tenant of `record` differs from that record, whichever state it is in.
pub async fn drift_of(cluster: &Cluster, record: &Record) -> Result<Drift> {
    Ok(drift_and_changes(cluster, record).await?.0)
}

/// The drift of the tenant of `record`, and the changes that would end it.
pub async fn drift_and_changes(cluster: &Cluster, record: &Record) -> Result<(Drift, ChangeSet)> {
    let reader = cluster
        .store
        .reader_for(Mode::Refresh, record.name())
        .await?
        .for_namespaces(record.status.namespaces.len());
    let mut drift = Drift::default();
    if let Err(unusable) = record.ensure_writable() {
        drift.add(record.id(), format!("not checked: {unusable}"));
    } else if let Some((record, tenant)) =
        open::<Tenant>(reader, record.clone(), &mut drift).await?
    {
        let private_state = PrivateState::empty(tenant.name.clone());
        let changes = add_drift(reader, &tenant, &record, &private_state, &mut drift).await?;
        return Ok((drift, changes));
    }
    Ok((drift, ChangeSet::default()))
}

/// A resource's own `record` with its secrets, and its spec. If the record cannot be used, that is
/// added to `drift`, because an apply repairs it.
pub(crate) async fn open<S: Spec>(
    reader: Reader<'_>,
    record: Record,
    drift: &mut Drift,
) -> Result<Option<(Record, S)>> {
    record.ensure_writable()?;
    drift.add_unfinished(&record);
    let loaded = source::load(&reader, record).await?;
    Ok(loaded.inspect_err(|refusals| drift.add_refusals(refusals.iter())).ok())
}

/// Adds what the next apply of `tenant` would change, or why it would be refused.
async fn add_drift(
    reader: Reader<'_>,
    tenant: &Tenant,
    record: &Record,
    private_state: &PrivateState,
    drift: &mut Drift,
) -> Result<ChangeSet> {
    let status = &record.status;
    let operation = Operation::Update(private_state);
    let changes = async {
        let (shared, ownership) = tokio::try_join!(
            shared_records::read(&reader, tenant, Some(record)),
            ownership::observe(&reader, tenant, status, operation)
        )?;
        let shared = &or_refuse!(shared);
        for (name, taker) in
            tenant.hand_overs().iter().filter(|(it, _)| ownership.held.contains_key(*it))
        {
            let detail = format!(
                "It stays in tenant {} until tenant {taker} lists it, and has it in `adopt`.",
                tenant.name
            );
            reader.warnings().add(format!("Namespace {name} has yet to be handed over"), detail);
        }
        for name in ownership.handed_over.iter().filter(|it| status.namespaces.contains_key(*it)) {
            drift.add(Kind::NAMESPACE.named(name), "handed over, and still in the tenant's record");
        }
        Box::pin(budget::add_drift(&reader, tenant, shared, record, drift)).await?;
        let input =
            AssessmentInput { tenant, shared, record, ownership, operation, now: Timestamp::now() };
        let assessed = assess(&reader, input).await;
        assessed.map(|outcome| outcome.map(|it| it.changes))
    };
    let changes = Box::pin(changes).await?;
    match &changes {
        Ok(changes) => drift.add_changes(changes),
        Err(refusals) => drift.add_refusals(refusals.iter()),
    }
    Ok(changes.unwrap_or_default())
}

/// The document of the tenant `name`, and a private state with all namespaces that it holds.
pub async fn import(cluster: &Cluster, name: &str) -> Result<Outcome<(Value, PrivateState)>> {
    let reader = cluster.store.fresh();
    let record = or_refuse!(reader.existing(&Tenant::KIND.named(name)).await?);
    or_refuse!(record.ensure_writable());
    if record.status.phase == Phase::Queued {
        return Ok(Err(Refusal::Queued(record.id().clone()).into()));
    }
    let (record, tenant) = or_refuse!(source::load(&reader, record).await?);
    Ok(Ok((record.document::<Tenant>(), PrivateState::new(&tenant, &record.status))))
}
