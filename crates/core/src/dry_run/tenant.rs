//! The changes of one tenant.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::assess::{
    Assessment, AssessmentInput, Destroy, assess, once_released, ownership, previous_names, rename,
    shared_records,
};
use crate::diff::{ChangeSet, Operation, Writes};
use crate::error::Result;
use crate::guardrail::Reservations;
use crate::impact::{self, Impact, NewShare, Prospect};
use crate::model::{Spec, TemplateInstance, Tenant};
use crate::object::Kind;
use crate::ownership::NamespaceOwnership;
use crate::private_state::PrivateState;
use crate::record::Record;
use crate::refusal::{Outcome, Refusals};
use crate::source::{Query, Source, load};
use crate::time::Timestamp;
use crate::{argocd, keys, or_refuse};

/// A tenant as a plan will leave it.
#[derive(Clone, Copy)]
pub struct PlannedTenant<'a> {
    pub tenant: &'a Tenant,
    pub stored: Option<&'a Record>,
    pub record: &'a Record,
    pub operation: Operation<'a>,
    pub now: Timestamp,
}

/// What a plan has found out about a tenant's changes.
#[derive(Default)]
pub struct DryRun {
    pub changes: ChangeSet,
    pub prospect: Prospect,
    /// It has only advice, until the findings of [`impact::judge`] are added.
    pub impact: Impact,
    /// The namespaces that it adopts, and that another tenant has yet to let go of.
    pub taken_over: BTreeSet<String>,
    pub shares: Vec<NewShare>,
    /// Why the records that the tenant uses, or its templates, cannot be applied, or what would be
    /// too large.
    pub refusals: Option<Refusals>,
    /// Whether it has or uses values that are not known until apply, so that all else here is empty.
    pub is_undecided: bool,
}

impl DryRun {
    pub fn refused(refusals: Refusals) -> Self {
        Self { refusals: Some(refusals), ..Self::default() }
    }

    pub fn undecided() -> Self {
        Self { is_undecided: true, ..Self::default() }
    }

    /// What the planned changes of the records that it uses would do to the tenant of `record`.
    pub async fn repair(source: &dyn Source, record: &Record, now: Timestamp) -> Result<Self> {
        let run = async {
            or_refuse!(record.ensure_writable());
            let (_, tenant) = &or_refuse!(load::<Tenant>(source, record.clone()).await?);
            // The repair puts off what could lose data until the tenant's own apply. The user should
            // hear of that now, so this is planned as that apply.
            let private_state = PrivateState::empty(tenant.name.clone());
            let operation = Operation::Update(&private_state);
            let ownership = ownership::observe(source, tenant, &record.status, operation).await?;
            let planned = PlannedTenant { tenant, stored: Some(record), record, operation, now };
            Self::of_planned(source, planned, ownership).await.map(Ok)
        };
        let outcome: Result<Outcome<Self>> = run.await;
        Ok(outcome?.unwrap_or_else(Self::refused))
    }

    /// What the apply of `tenant` would do, for a caller that has its `document` but no state. The
    /// record stands in for the state.
    pub async fn apply(
        source: &dyn Source,
        tenant: &Tenant,
        document: &Value,
        now: Timestamp,
    ) -> Result<Self> {
        let stored = source.record(&tenant.record_id()).await?;
        let mut record = stored.clone().unwrap_or_else(|| Record::new(tenant.record_id()));
        record.set_document::<Tenant>(document);
        let private_state = PrivateState::new(tenant, &record.status);
        let operation =
            if stored.is_some() { Operation::Update(&private_state) } else { Operation::Create };
        let ownership = ownership::observe(source, tenant, &record.status, operation).await?;
        let planned =
            PlannedTenant { tenant, stored: stored.as_ref(), record: &record, operation, now };
        Self::of_planned(source, planned, ownership).await
    }

    /// What the `planned` record of a workspace does to the tenants of others, by what it reserves.
    pub async fn of_workspace(
        source: &dyn Source,
        stored: Option<&Record>,
        planned: &Record,
    ) -> Result<Self> {
        let impact = Impact::new(format!("Workspace {}", planned.name()), Vec::new());
        let mut run = Self { impact, ..Self::default() };
        add_reservations(source, stored, planned, &mut run.prospect).await?;
        Ok(run)
    }

    /// What the destroy of the tenant with this `private_state` would do.
    pub async fn destroy(source: &dyn Source, private_state: &PrivateState) -> Result<Self> {
        let record = source.record(&private_state.record_id()).await?;
        let mut status = record.map(|record| record.status).unwrap_or_default();
        private_state.restore(&mut status);
        let mut destroy = match Destroy::assess(source, private_state, &mut status).await? {
            Ok(destroy) => destroy,
            Err(refusals) => return Ok(Self::refused(refusals)),
        };
        let changes = destroy.changes(source, private_state, &status).await;
        if let Some(Err(refusals)) = destroy.failure.take().transpose()? {
            return Ok(Self::refused(refusals));
        }
        let mut prospect = Prospect::new(Writes::default(), &changes, None);
        prospect.reservations.insert(private_state.tenant.to_string(), Reservations::default());
        Ok(Self {
            prospect,
            changes,
            impact: Impact::new(format!("Tenant {}", private_state.tenant), Vec::new()),
            refusals: private_state.check_unprotected().err(),
            ..Self::default()
        })
    }

    /// The dry run of a tenant with this `ownership`, on the cluster as it is once other tenants have let
    /// go of what it adopts. It also adds the warnings that are not part of the impact.
    pub async fn of_planned(
        source: &dyn Source,
        PlannedTenant { tenant, stored, record, operation, now }: PlannedTenant<'_>,
        mut ownership: NamespaceOwnership,
    ) -> Result<Self> {
        let under_old_name = rename::old_record(source, tenant, stored).await?;
        let in_effect = rename::record_in_effect(stored, under_old_name.as_ref());
        let in_effect = in_effect.as_deref();
        let instances = in_effect.into_iter().flat_map(|it| &it.status.instances);
        let instances = instances.map(|it| TemplateInstance::KIND.named(it));
        let mut used = shared_records::used_by(source, tenant).await?.into_iter().chain(instances);
        if used.any(|id| source.is_undecided(&id)) {
            return Ok(Self::undecided());
        }
        let shared = &match shared_records::read(source, tenant, in_effect).await? {
            Ok(shared) => shared,
            Err(refusals) => return Ok(Self::refused(refusals)),
        };
        let released = once_released(source, &ownership).await?;
        let namespaces = released.writes.ids().filter(|id| id.kind == Kind::NAMESPACE);
        let mut taken_over: BTreeSet<_> = namespaces.map(|id| id.name.clone()).collect();
        if !taken_over.is_empty() {
            ownership = ownership::observe(&released, tenant, &record.status, operation).await?;
        }
        taken_over.extend(ownership.given().map(|(namespace, _)| namespace.id.name.clone()));
        let of_names = Box::pin(previous_names::check(source, tenant, stored, &ownership)).await?;
        let input = AssessmentInput { tenant, shared, record, ownership, operation, now };
        let assessment = match Box::pin(assess(&released, input)).await? {
            Ok(assessment) => assessment,
            Err(refusals) => return Ok(Self::refused(refusals)),
        };
        let mut advice = impact::advice(source, &assessment).await?;
        let Assessment { tenant: resolved, observed, changes, forbidden } = assessment;
        advice.extend(impact::unmatched_selectors(tenant, in_effect, &resolved));
        source.warnings().extend(impact::warnings(&resolved, &changes));
        source.warnings().extend(argocd::lesser_roles(&resolved, &observed.ownership.held));

        let mut refusals: Vec<_> = changes.refusals().cloned().collect();
        // `tenancy rbac` reads the kinds from the records, and only an apply gets new ones into those.
        if let Some(error) = forbidden {
            source.warnings().add(
                format!("Tenant {}: its templates are not previewed", tenant.name),
                format!("{error}. Run it once this has been applied, or has failed to be."),
            );
            refusals.clone_from(&changes.namespace_refusals);
        }
        refusals.extend(of_names.err().into_iter().flatten());
        let old = observed.ownership.renamed_from();
        source.warnings().extend(old.and_then(|it| argocd::renamed(&resolved, &it.name)));
        let mut prospect = Prospect::new(released.writes, &changes, Some(&resolved));
        add_reservations(source, stored, record, &mut prospect).await?;
        Ok(Self {
            prospect,
            impact: Impact::new(format!("Tenant {}", tenant.name), advice),
            shares: impact::new_shares(&resolved, &observed, &changes),
            changes,
            taken_over,
            refusals: Refusals::check(refusals).err(),
            is_undecided: false,
        })
    }
}

/// Adds to `prospect` what the `planned` record reserves. A new taint is kept from the pods of every
/// other tenant.
async fn add_reservations(
    source: &dyn Source,
    stored: Option<&Record>,
    planned: &Record,
    prospect: &mut Prospect,
) -> Result<()> {
    if stored == Some(planned) {
        return Ok(());
    }
    let [before, after] = [stored, Some(planned)].map(Reservations::of_records);
    if after.has_taint_beyond(&before) {
        let namespaces = source.list(&Query::all(&Kind::NAMESPACE).labelled(keys::TENANT)).await?;
        prospect.under_new_rules.extend(namespaces.into_iter().map(|it| it.id.name));
    }
    if after != before {
        prospect.reservations.insert(Reservations::holder(planned.id()), after);
    }
    Ok(())
}
