//! Works out a tenant's changes and their impact, without making them.

use serde_json::Value;
use tenancy_core::argocd;
use tenancy_core::assess::Destroy;
use tenancy_core::diff::{ChangeSet, Operation};
use tenancy_core::impact::{self, Impact, Needs, NewShare};
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::private_state::PrivateState;
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::source;
use tenancy_core::time::Timestamp;

use super::assess::{Assessment, AssessmentInput, assess};
use super::ownership;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::inspect::facts;
use crate::or_refuse;
use crate::store::{Mode, Reader, shared_records};

/// A tenant as a plan will leave it.
#[derive(Clone, Copy)]
pub(super) struct Planned<'a> {
    pub tenant: &'a Tenant,
    pub stored: Option<&'a Record>,
    pub record: &'a Record,
    pub operation: Operation<'a>,
}

/// What a plan has found out about a tenant's changes.
#[derive(Default)]
pub struct Preview {
    pub changes: ChangeSet,
    pub impact: Impact,
    pub shares: Vec<NewShare>,
    /// Why the records that the tenant uses, or its templates, cannot be applied, or what would be
    /// too large.
    pub refusals: Option<Refusals>,
    /// Whether it uses a record with values that are not known until apply, so that all else here
    /// is empty.
    pub is_undecided: bool,
}

impl Preview {
    pub fn refused(refusals: Refusals) -> Self {
        Self { refusals: Some(refusals), ..Self::default() }
    }
}

/// What the planned changes of the records that it uses would do to the tenant of `record`.
pub async fn preview_repair(cluster: &Cluster, record: &Record) -> Result<Outcome<Preview>> {
    or_refuse!(record.ensure_writable());
    let reader = cluster
        .store
        .reader_for(Mode::Plan, record.name())
        .await?
        .for_namespaces(record.status.namespaces.len());
    let (_, tenant) = or_refuse!(source::load::<Tenant>(&reader, record.clone()).await?);
    // The repair puts off what could lose data until the tenant's own apply. The user should hear
    // of that now, so this is planned as that apply.
    let private_state = PrivateState::empty(tenant.name.clone());
    let operation = Operation::Update(&private_state);
    let ownership = ownership::observe(&reader, &tenant, &record.status, operation).await?;
    let planned = Planned { tenant: &tenant, stored: Some(record), record, operation };
    of_planned(cluster, reader, planned, ownership).await.map(Ok)
}

/// What the apply of `tenant` would do, for a caller that has its `document` but no state. The
/// record stands in for the state.
pub async fn preview_apply(
    cluster: &Cluster,
    tenant: &Tenant,
    document: &Value,
) -> Result<Preview> {
    let reader = cluster.store.reader_for(Mode::Plan, &tenant.name).await?;
    let stored = reader.record(&tenant.record_id()).await?;
    let mut record = stored.clone().unwrap_or_else(|| Record::new(tenant.record_id()));
    record.set_document::<Tenant>(document);
    let private_state = PrivateState::new(tenant, &record.status);
    let operation =
        if stored.is_some() { Operation::Update(&private_state) } else { Operation::Create };
    let ownership = ownership::observe(&reader, tenant, &record.status, operation).await?;
    let of_namespaces = ownership.refusals.clone();
    let planned = Planned { tenant, stored: stored.as_ref(), record: &record, operation };
    let mut preview = of_planned(cluster, reader, planned, ownership).await?;
    preview.refusals =
        Refusals::check(of_namespaces.into_iter().chain(preview.refusals.into_iter().flatten()))
            .err();
    Ok(preview)
}

/// What the destroy of the tenant with this `private_state` would do.
pub async fn preview_destroy(cluster: &Cluster, private_state: &PrivateState) -> Result<Preview> {
    let tenant = &private_state.tenant;
    let reader = cluster.store.reader_for(Mode::Refresh, tenant).await?;
    let record = reader.record(&private_state.record_id()).await?;
    let mut status = record.map(|record| record.status).unwrap_or_default();
    private_state.restore(&mut status);
    let mut destroy = match Destroy::assess(&reader, private_state, &mut status).await? {
        Ok(destroy) => destroy,
        Err(refusals) => return Ok(Preview::refused(refusals)),
    };
    let changes = destroy.changes(&reader, private_state, &status).await;
    if let Some(Err(refusals)) = destroy.failure.take().transpose()? {
        return Ok(Preview::refused(refusals));
    }
    let facts =
        Box::pin(facts::read(reader, &cluster.plan_notes, &Needs::of_destroy(&changes))).await?;
    let impact = impact::of_destroy(tenant, destroy.bindings(), &changes, &facts);
    Ok(Preview {
        changes,
        impact,
        refusals: private_state.check_unprotected().err(),
        ..Preview::default()
    })
}

/// Also adds the warnings that are not part of the impact.
pub(super) async fn of_planned(
    cluster: &Cluster,
    reader: Reader<'_>,
    Planned { tenant, stored, record, operation }: Planned<'_>,
    ownership: NamespaceOwnership,
) -> Result<Preview> {
    if shared_records::named_by(tenant).iter().any(|id| reader.is_undecided(id)) {
        return Ok(Preview { is_undecided: true, ..Preview::default() });
    }
    let shared = &match shared_records::read(&reader, tenant, stored).await? {
        Ok(shared) => shared,
        Err(refusals) => return Ok(Preview::refused(refusals)),
    };
    let input =
        AssessmentInput { tenant, shared, record, ownership, operation, now: Timestamp::now() };
    let Assessment { tenant, observed, changes, forbidden } =
        match Box::pin(assess(&reader, input)).await? {
            Ok(assessment) => assessment,
            Err(refusals) => return Ok(Preview::refused(refusals)),
        };
    cluster.warnings().extend(impact::warnings(&tenant, &changes));
    cluster.warnings().extend(argocd::lesser_roles(&tenant, &observed.ownership.held));
    let needs = Needs::of(&tenant, &observed, &changes);
    let facts = Box::pin(facts::read(reader, &cluster.plan_notes, &needs)).await?;
    let impact = impact::of_tenant(&tenant, &observed, &changes, &facts);
    let new_shares = impact::new_shares(&tenant, &observed, &changes);

    let mut refusals = [&changes.template_refusals[..], &changes.size_refusals].concat();
    let of_namespaces = changes.namespace_refusals.iter();
    refusals.extend(of_namespaces.filter(|it| !observed.ownership.refusals.contains(it)).cloned());
    // `tenancy rbac` reads the kinds from the records, and only an apply gets new ones into those.
    if let Some(error) = forbidden {
        cluster.warnings().add(
            format!("Tenant {}: its templates are not previewed", tenant.name),
            format!("{error}. Run it once this has been applied, or has failed to be."),
        );
        refusals.clear();
    }
    Ok(Preview {
        changes,
        impact,
        shares: new_shares,
        refusals: Refusals::check(refusals).err(),
        is_undecided: false,
    })
}
