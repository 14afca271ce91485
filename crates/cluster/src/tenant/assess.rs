//! The one way from a tenant's records to its changes. Refresh, plan, apply and repair all take it.

use tenancy_core::diff::namespace_deletion::Removals;
use tenancy_core::diff::withdrawal::Declarations;
use tenancy_core::diff::{
    ChangeSet, Observation, ObservedTemplates, Operation, diff, roles_to_observe,
};
use tenancy_core::model::{Spec, Template, TemplateInstance, Tenant};
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::render::render;
use tenancy_core::resolve::{ResolvedTenant, SharedRecords, resolve, spared_pod_security};
use tenancy_core::time::Timestamp;

use super::observe;
use crate::error::{Error, Result};
use crate::inspect::{contents, gitops, openshift};
use crate::or_refuse;
use crate::store::{Mode, Reader, shared_records};
use crate::templates::{self, Helm};

/// What an assessment starts from.
pub struct AssessmentInput<'a> {
    pub tenant: &'a Tenant,
    pub shared: &'a SharedRecords,
    /// The tenant's record, with the spec that it is to have.
    pub record: &'a Record,
    pub ownership: NamespaceOwnership,
    pub operation: Operation<'a>,
}

/// What a tenant should have, what it has, and the way from the one to the other.
pub struct Assessment<'a> {
    pub tenant: ResolvedTenant<'a>,
    pub observed: Observation,
    pub changes: ChangeSet,
    /// Why the objects of its templates could not be read, if the caller lacks a right for that.
    pub forbidden: Option<Error>,
}

pub async fn assess<'a>(
    reader: Reader<'_>,
    helm: &Helm,
    input: AssessmentInput<'a>,
) -> Result<Outcome<Assessment<'a>>> {
    let AssessmentInput { tenant, shared, record, ownership, operation } = input;
    or_refuse!(ownership.check_platform_rules(tenant, &shared.config));
    let now = Timestamp::now();
    let declared = or_refuse!(Box::pin(while_withdrawing(reader, record, shared)).await?);
    let ceiling = declared.as_ref().map(|it| it.ceiling(ownership.all_live(), now));
    let mut tenant = resolve(tenant, shared, &ownership.held, now);
    if let Some(ceiling) = &ceiling {
        ceiling.limit(&mut tenant);
    }
    if let Some(argocd) = &mut tenant.argocd {
        Box::pin(gitops::read_settings(reader, argocd)).await?;
    }
    reader.store.warnings.extend(spared_pod_security(&tenant, &shared.config, &ownership.held));
    or_refuse!(Refusals::check(tenant.budget_refusals.clone()));
    let desired = render(&tenant).confined_to(&ownership.held);

    let (mut templates, forbidden) =
        Box::pin(templates::observe(reader, helm, &tenant, &ownership)).await?;
    if let Some(ceiling) = &ceiling {
        ceiling.limit_templates(&mut templates);
    }
    let mut observed = Observation { ownership, templates, ..Observation::default() };
    let removals = match reader.mode {
        Mode::Apply | Mode::Plan => operation.removals(&tenant, &observed.ownership),
        Mode::Refresh => Removals::default(),
    };
    // Only an apply may list all that is in the namespaces that leave.
    let to_find_empty = removals.to_find_empty().filter(|_| reader.mode == Mode::Apply);
    observed.contents = contents::of_each(reader.client(), to_find_empty.collect()).await?;
    // Bindings are read after all that can be slow, so that a member who is to be removed has as
    // little time as possible to make another.
    observed.objects = observe::managed_objects(reader, &desired, &observed.ownership).await?;
    if matches!(observed.templates, ObservedTemplates::Refused(..)) {
        // The templates that are not broken may have ceased to grant something elsewhere.
        let elsewhere = observe::bindings_elsewhere(reader, &desired, &observed.ownership).await?;
        observed.objects.extend(elsewhere);
    }
    let roles = roles_to_observe(Some(&tenant), observed.objects.values());
    observed.cluster_roles = observe::get_each(reader, roles.iter().collect()).await?;
    observed.peer_namespaces =
        observe::peer_namespaces(reader, &tenant, &observed.objects, &observed.ownership).await?;
    observed.leaving_bindings = observe::leaving_bindings(reader, &removals).await?;
    observed.former_tenants_bindings =
        observe::former_tenants_bindings(reader, &tenant.name, &observed.ownership).await?;

    if reader.mode != Mode::Apply {
        match openshift::warn_of_gaps(reader.store, &tenant).await {
            // OpenShift's own API server may be down, which must not keep a member from being removed.
            Err(error) if error.is_of_an_add_on() => {}
            result => result?,
        }
    }
    let changes =
        diff(&tenant, &desired, &record.status, &observed, operation).limited_to_what_fits(record);
    reader.store.warnings.extend(changes.warnings.iter().cloned());
    Ok(Ok(Assessment { tenant, observed, changes, forbidden }))
}

/// What the records say of the tenant's access, if its `record` or one that it uses notes a withdrawal.
async fn while_withdrawing(
    reader: Reader<'_>,
    record: &Record,
    shared: &SharedRecords,
) -> Result<Outcome<Option<Declarations>>> {
    if record.status.withdrawal.is_none() && shared.withdrawals.is_empty() {
        return Ok(Ok(None));
    }
    let config = or_refuse!(shared_records::config_record(reader).await?);
    let instances = reader.records(&TemplateInstance::KIND).await?;
    let of_templates = shared.withdrawals.iter().filter(|(id, _)| id.kind == Template::KIND);
    Ok(Ok(Some(Declarations::new(
        record.name(),
        Some(record),
        Some(&config),
        Some(&instances),
        of_templates.map(|(_, withdrawal)| withdrawal),
    ))))
}
