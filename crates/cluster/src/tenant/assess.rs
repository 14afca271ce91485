//! The one way from a tenant's records to its changes. Refresh, plan, apply and repair all take it.

use tenancy_core::diff::namespace_deletion::Removals;
use tenancy_core::diff::{ChangeSet, Observation, ObservedTemplates, Operation, diff};
use tenancy_core::model::Tenant;
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::record::{HeldNamespaces, Record};
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::render::render;
use tenancy_core::resolve::{ResolvedTenant, SharedRecords, resolve};
use tenancy_core::time::Timestamp;

use super::observe;
use crate::error::{Error, Result};
use crate::inspect::{contents, openshift};
use crate::or_refuse;
use crate::store::{Mode, Reader};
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
    let tenant = resolve(tenant, shared, &ownership.held, Timestamp::now());
    or_refuse!(Refusals::check(tenant.budget_refusals.clone()));
    let desired = render(&tenant).confined_to(&ownership.held);

    let (templates, forbidden) =
        Box::pin(templates::observe(reader, helm, &tenant, &ownership)).await?;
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
        let none = HeldNamespaces::new();
        observed
            .objects
            .extend(observe::bindings(reader, &desired, &observed.ownership, &none).await?);
    }
    observed.peer_namespaces =
        observe::peer_namespaces(reader, &tenant, &observed.objects, &observed.ownership).await?;
    observed.leaving_bindings = observe::leaving_bindings(reader, &removals).await?;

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
