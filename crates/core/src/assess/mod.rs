//! The one way from a tenant's records to its changes. Refresh, plan, apply, repair, every command
//! and the tests all take it.
//!
//! ```text
//! ownership ─► resolve ─► render ─► observe ─► diff ─► ChangeSet
//! ```
//!
//! It only asks its [`Source`], and so gives the same result for the same answers.

pub mod defaults;
mod dependents;
mod destroy;
mod gitops;
mod givers;
mod moves;
pub mod observe;
mod openshift;
pub mod ownership;
pub mod previous_names;
pub mod rename;
pub mod shared_records;
pub mod surroundings;
mod templates;
pub mod terminating;

pub use self::dependents::Dependents;
pub use self::destroy::Destroy;
pub use self::moves::once_released;
pub use self::templates::templated_objects;
use crate::diff::namespace_deletion::Removals;
use crate::diff::withdrawal::Declarations;
use crate::diff::{
    ChangeSet, Observation, ObservedTemplates, Operation, diff, foreign, keep_for_takers,
    roles_to_observe,
};
use crate::error::{Error, Result};
use crate::model::{Deletion, Spec, Template, TemplateInstance, Tenant};
use crate::object::{Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::record::Record;
use crate::refusal::{Outcome, Refusals};
use crate::render::render;
use crate::resolve::{ResolvedTenant, SharedRecords, resolve, spared_pod_security};
use crate::source::{Mode, Source};
use crate::time::Timestamp;
use crate::{argocd, keys, or_refuse};

/// What an assessment starts from.
pub struct AssessmentInput<'a> {
    pub tenant: &'a Tenant,
    pub shared: &'a SharedRecords,
    /// The tenant's record, with the spec that it is to have.
    pub record: &'a Record,
    pub ownership: NamespaceOwnership,
    pub operation: Operation<'a>,
    pub now: Timestamp,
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
    source: &dyn Source,
    input: AssessmentInput<'a>,
) -> Result<Outcome<Assessment<'a>>> {
    let AssessmentInput { tenant, shared, record, ownership, operation, now } = input;
    let record = &*ownership.with_given(record);
    let config = &shared.inherited.config;
    let for_taken = or_refuse!(deletion_in(source, shared, ownership.being_taken()).await?);
    or_refuse!(ownership.check_platform_rules(tenant, config, &for_taken));
    let leaving = ownership.leaving.keys().filter_map(|name| ownership.live(name));
    let for_leaving = or_refuse!(deletion_in(source, shared, leaving.collect()).await?);
    let declared = or_refuse!(Box::pin(while_withdrawing(source, record, shared)).await?);
    let ceiling = declared.as_ref().map(|it| it.ceiling(ownership.all_live(), now));
    let is_at_its_cap = ownership.self_service_slots_left(tenant) == 0;
    let arguments = tenant;
    let mut tenant = resolve(tenant, shared, &ownership.held, now);
    tenant.deletion.only_if_empty |= for_leaving.only_if_empty;
    tenant.deletion.require_approval |= for_leaving.require_approval;
    if let Some(access) = &mut tenant.cluster_access.self_service {
        access.has_room &= !is_at_its_cap;
    }
    if let Some(ceiling) = &ceiling {
        ceiling.limit(&mut tenant);
    }
    if let Some(argocd) = &mut tenant.argocd {
        Box::pin(gitops::read_settings(source, argocd)).await?;
    }
    source.warnings().extend(spared_pod_security(&tenant, config, &ownership.held));
    or_refuse!(Refusals::check(tenant.budget_refusals.clone()));
    if source.mode() != Mode::Refresh && !matches!(operation, Operation::Repair) {
        or_refuse!(Box::pin(surroundings::check_blocks(source, &tenant, &ownership)).await?);
    }
    let mut desired = render(&tenant).confined_to(&ownership.held);

    let (mut templates, forbidden) =
        Box::pin(templates::observe(source, &tenant, &ownership)).await?;
    if let Some(ceiling) = &ceiling {
        ceiling.limit_templates(&mut templates);
    }
    let mut observed = Observation { ownership, templates, ..Observation::default() };
    let removals = match source.mode() {
        Mode::Apply | Mode::Plan => operation.removals(&tenant, &observed.ownership),
        Mode::Refresh => Removals::default(),
    };
    // Only an apply may list all that is in the namespaces that leave.
    let to_find_empty = removals.to_find_empty().filter(|_| source.mode() == Mode::Apply);
    observed.contents = observe::contents(source, to_find_empty.collect()).await?;
    // Bindings are read after all that can be slow, so that a member who is to be removed has as
    // little time as possible to make another.
    observed.objects = observe::managed_objects(source, &desired, &observed.ownership).await?;
    keep_for_takers(arguments, &observed, &mut desired);
    if matches!(observed.templates, ObservedTemplates::Refused(..)) {
        // The templates that are not broken may have ceased to grant something elsewhere.
        let elsewhere = observe::bindings_elsewhere(source, &desired, &observed.ownership).await?;
        observed.objects.extend(elsewhere);
    }
    // The project that the tenant is to have is read with its templates.
    let is_left_behind = |id: &ObjectId| {
        tenant.argocd.as_ref().is_none_or(|it| id.namespace.as_deref() != Some(it.namespace))
    };
    if matches!(observed.templates, ObservedTemplates::Refused(..))
        || argocd::recorded(&tenant.name, &observed.ownership.inventory).any(is_left_behind)
    {
        let projects = observe::projects(source, &tenant.name, &observed.ownership.inventory).await;
        // Whoever may not read it has been told so with the templates.
        let projects = projects
            .or_else(|error| if error.is_forbidden() { Ok(Vec::new()) } else { Err(error) })?;
        observed.objects.extend(projects.into_iter().map(|it| (it.id.clone(), it)));
    }
    if source.mode() != Mode::Refresh {
        observed.uncounted_use = observe::uncounted_use(source, &desired, &observed).await?;
        observed.leftovers = Box::pin(observe::leftovers(source, &tenant.name, &desired)).await?;
    }
    let roles = roles_to_observe(Some(&tenant), observed.objects.values());
    observed.cluster_roles = observe::get_each(source, roles.iter().collect()).await?;
    observed.peer_namespaces =
        observe::peer_namespaces(source, &tenant, &observed.objects, &observed.ownership).await?;
    observed.leaving_bindings = observe::leaving_bindings(source, &removals).await?;
    observed.former_tenants_bindings =
        observe::former_tenants_bindings(source, &tenant.name, &observed.ownership).await?;

    if source.mode() != Mode::Apply {
        Box::pin(previous_names::warn_of_references(source, &tenant)).await?;
        match openshift::warn_of_gaps(source, &tenant).await {
            // OpenShift's own API server may be down, which must not keep a member from being removed.
            Err(error) if error.is_of_an_add_on() => {}
            result => result?,
        }
    }
    let changes =
        diff(&tenant, &desired, &record.status, &observed, operation).limited_to_what_fits(record);
    let warnings = source.warnings();
    let unaccepted =
        changes.foreign.iter().filter(|it| !warnings.accepted.contains(&it.finding_id()));
    warnings.extend(
        changes.warnings.iter().cloned().chain(foreign::warning(&unaccepted.collect::<Vec<_>>())),
    );
    Ok(Ok(Assessment { tenant, observed, changes, forbidden }))
}

/// The rules for deletion that a tenant inherits, with those of the workspaces that these `namespaces`
/// are in now. So to move a tenant or a namespace is no way around a workspace's rules.
async fn deletion_in(
    source: &dyn Source,
    shared: &SharedRecords,
    namespaces: Vec<&Object>,
) -> Result<Outcome<Deletion>> {
    let workspaces = namespaces.iter().filter_map(|it| it.label(keys::WORKSPACE)).collect();
    Box::pin(shared_records::tightened(source, shared.inherited.deletion(), workspaces)).await
}

/// What the records say of the tenant's access, if its `record` or one that it uses notes a withdrawal.
async fn while_withdrawing(
    source: &dyn Source,
    record: &Record,
    shared: &SharedRecords,
) -> Result<Outcome<Option<Declarations>>> {
    if record.status.withdrawal.is_none() && shared.withdrawals.is_empty() {
        return Ok(Ok(None));
    }
    let config = or_refuse!(shared_records::config_record(source).await?);
    let workspace = match Declarations::workspace_of(record) {
        Some(id) => source.record(&id).await?,
        None => None,
    };
    let instances = source.records(&TemplateInstance::KIND).await?;
    let of_templates = shared.withdrawals.iter().filter(|(id, _)| id.kind == Template::KIND);
    let mut declared = Declarations::new(
        record.name(),
        Some(record),
        Some(&config),
        workspace.as_ref(),
        Some(&instances),
        of_templates.map(|(_, withdrawal)| withdrawal),
    );
    surroundings::find_api_server(source, &mut declared).await;
    Ok(Ok(Some(declared)))
}
