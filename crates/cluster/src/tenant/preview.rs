//! Works out a tenant's changes and their impact, without making them.

use serde_json::Value;
use tenancy_core::argocd;
use tenancy_core::assess::{Destroy, once_released};
use tenancy_core::diff::{ChangeSet, Operation, Stage, Writes};
use tenancy_core::impact::{self, Impact, NewShare, Prospect};
use tenancy_core::keys;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::ObjectId;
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
    pub prospect: Prospect,
    /// Until it is [judged](Self::judge), it has only advice.
    pub impact: Impact,
    /// Whether it takes over a namespace that another tenant has yet to let go of.
    pub takes_over: bool,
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

    /// Adds to its impact what it does to `tenant`'s namespaces. Returns whether it takes any access away.
    pub(crate) async fn judge(&mut self, cluster: &Cluster, tenant: &str) -> Result<bool> {
        let judgement = cluster.judge(&self.prospect, Some(tenant)).await?;
        self.impact.extend(judgement.findings);
        let is_cluster_wide =
            |id: &ObjectId| id.namespace.is_none() && !keys::is_own_name(&id.name);
        Ok(judgement.revokes
            || self.changes.stage(Stage::Revoke).any(|it| is_cluster_wide(it.action.id())))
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
    let planned = Planned { tenant, stored: stored.as_ref(), record: &record, operation };
    of_planned(cluster, reader, planned, ownership).await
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
    Ok(Preview {
        prospect: Prospect::new(Writes::default(), &changes, None),
        changes,
        impact: Impact::new(format!("Tenant {tenant}"), Vec::new()),
        refusals: private_state.check_unprotected().err(),
        ..Preview::default()
    })
}

/// The preview of a tenant with this `ownership`, on the cluster as it is once other tenants have let
/// go of what it adopts. It also adds the warnings that are not part of the impact.
pub(super) async fn of_planned(
    cluster: &Cluster,
    reader: Reader<'_>,
    Planned { tenant, stored, record, operation }: Planned<'_>,
    mut ownership: NamespaceOwnership,
) -> Result<Preview> {
    if shared_records::named_by(tenant).iter().any(|id| reader.is_undecided(id)) {
        return Ok(Preview { is_undecided: true, ..Preview::default() });
    }
    let shared = &match shared_records::read(&reader, tenant, stored).await? {
        Ok(shared) => shared,
        Err(refusals) => return Ok(Preview::refused(refusals)),
    };
    let released = once_released(&reader, &ownership).await?;
    let takes_over = released.writes.ids().next().is_some();
    if takes_over {
        ownership = ownership::observe(&released, tenant, &record.status, operation).await?;
    }
    let input =
        AssessmentInput { tenant, shared, record, ownership, operation, now: Timestamp::now() };
    let assessment = match Box::pin(assess(&released, input)).await? {
        Ok(assessment) => assessment,
        Err(refusals) => return Ok(Preview::refused(refusals)),
    };
    let mut advice = impact::advice(&cluster.store.reader(Mode::Plan), &assessment).await?;
    let Assessment { tenant: resolved, observed, changes, forbidden } = assessment;
    advice.extend(impact::unmatched_selectors(tenant, stored, &resolved));
    cluster.warnings().extend(impact::warnings(&resolved, &changes));
    cluster.warnings().extend(argocd::lesser_roles(&resolved, &observed.ownership.held));

    let mut refusals: Vec<_> = changes.refusals().cloned().collect();
    // `tenancy rbac` reads the kinds from the records, and only an apply gets new ones into those.
    if let Some(error) = forbidden {
        cluster.warnings().add(
            format!("Tenant {}: its templates are not previewed", tenant.name),
            format!("{error}. Run it once this has been applied, or has failed to be."),
        );
        refusals.clone_from(&changes.namespace_refusals);
    }
    Ok(Preview {
        prospect: Prospect::new(released.writes, &changes, Some(&resolved)),
        impact: Impact::new(format!("Tenant {}", tenant.name), advice),
        shares: impact::new_shares(&resolved, &observed, &changes),
        changes,
        takes_over,
        refusals: Refusals::check(refusals).err(),
        is_undecided: false,
    })
}
