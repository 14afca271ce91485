//! Renders all templates of a tenant, and reads the live objects at their addresses.

mod copy;
mod render;

use std::collections::BTreeSet;

use futures::future::join_all;

use self::render::{FromHelm, Renderer};
use super::defaults::cluster_defaults;
use crate::diff::{Grants, ObservedTemplated, ObservedTemplates, RenderedTemplates, templated};
use crate::error::{Error, Result};
use crate::guardrail::ClusterDefaults;
use crate::object::{Object, ObjectId};
use crate::or_refuse;
use crate::ownership::NamespaceOwnership;
use crate::refusal::{Outcome, Outlook, Refusal, Refusals};
use crate::resolve::{Placement, ResolvedTenant};
use crate::source::{Mode, Source};
use crate::tasks::{all, all_outcomes};
use crate::template::{Rendering, Renderings, TemplatedObject, Wanted, keep_random_fields};
use crate::{accounts, argocd};

/// Observes the templates in the namespaces that `tenant` holds.
///
/// A refresh fails if the caller may not read an object, because it cannot call that clean. A plan
/// and an apply go on without the templates, and get the error beside the observation.
pub async fn observe(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
) -> Result<(ObservedTemplates, Option<Error>)> {
    let mut progress = Progress::default();
    let result = render_and_read(source, tenant, ownership, &mut progress).await;
    let Progress { grants, wanted } = progress;
    match result {
        Ok(Ok(rendered)) => Ok((ObservedTemplates::Rendered(rendered), None)),
        Ok(Err(refusals)) => Ok((ObservedTemplates::Refused(refusals, grants), None)),
        Err(error) if error.is_forbidden() && source.mode() != Mode::Refresh => {
            Ok((ObservedTemplates::Forbidden { wanted, cause: error.to_string() }, Some(error)))
        }
        // If this failed the refresh, no plan could take anyone's access away until it is mended.
        Err(error) if error.is_of_an_add_on() => {
            let title = format!("Tenant {}: its templates are not checked", tenant.name);
            source.warnings().add(title, error.to_string());
            let refusal = Refusal::TemplatesUnreadable(error.to_string());
            Ok((ObservedTemplates::Refused(refusal.into(), grants), None))
        }
        Err(error) => Err(error),
    }
}

/// The objects that these `placements` of `tenant` make, or why an apply would refuse them.
pub async fn templated_objects(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    placements: &[Placement<'_>],
) -> Result<Outcome<Vec<Object>>> {
    let renders =
        placements.iter().map(|placement| Renderer { cluster: source, tenant, placement }.render());
    let (mut renderings, _): (Vec<_>, Vec<_>) =
        or_refuse!(all_outcomes(renders.collect::<Vec<_>>()).await?).into_iter().unzip();
    or_refuse!(Wanted::merge(&tenant.name, &mut renderings, &BTreeSet::new()));
    Ok(Ok(renderings.into_iter().flat_map(|it| it.objects).map(|it| it.object).collect()))
}

/// What is of use even if a later step fails.
#[derive(Default)]
struct Progress {
    grants: Grants,
    wanted: BTreeSet<ObjectId>,
}

async fn render_and_read(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
    progress: &mut Progress,
) -> Result<Outcome<RenderedTemplates>> {
    let placements = tenant.placements(|name| ownership.held.contains_key(name));
    let renderers: Vec<_> = (placements.iter())
        .map(|placement| Renderer { cluster: source, tenant, placement })
        .collect();
    let renders: Vec<_> = renderers.iter().map(|renderer| Box::pin(renderer.render())).collect();
    let results = join_all(renders).await;
    progress.grants =
        Grants::from_renderings(renderers.iter().zip(&results).map(|(renderer, result)| {
            let rendering = result.as_ref().ok().and_then(|outcome| outcome.as_ref().ok());
            (
                renderer.placement.template.usage.template.name.as_str(),
                rendering.map(|(rendering, _)| rendering),
            )
        }));
    let outcomes = results.into_iter().collect::<Result<Vec<_>>>()?;
    let (mut renderings, from_helm): (Vec<_>, Vec<_>) =
        or_refuse!(Refusals::gather(outcomes)).into_iter().unzip();
    let project = argocd::project(tenant, &ownership.held);
    let accounts = accounts::objects(tenant, &ownership.held);
    let built_in = project.iter().chain(&accounts).cloned().collect();
    renderings.push(Rendering { objects: built_in, ..Rendering::default() });
    let wanted = or_refuse!(Wanted::merge(&tenant.name, &mut renderings, &ownership.inventory));
    progress.wanted.clone_from(&wanted.inventory);

    let mut reads = Vec::new();
    for ((renderer, rendering), from_helm) in renderers.iter().zip(renderings).zip(from_helm) {
        reads.push(Box::pin(read_live(*renderer, rendering, from_helm, ownership)));
    }
    let mut objects: Vec<_> =
        or_refuse!(all_outcomes(reads).await?).into_iter().flatten().collect();
    objects.extend(with_live(source, accounts, ownership).await?);
    if let Some(project) = project {
        objects.push(or_refuse!(Box::pin(read_project(source, tenant, project)).await?));
    }

    let defaults = if objects.iter().any(|object| object.needs_cluster_defaults(tenant, ownership))
    {
        cluster_defaults(source, tenant.time).await?
    } else {
        ClusterDefaults::at(tenant.time)
    };
    // What is in a namespace that leaves stays as it is.
    let mut dropped = wanted.dropped_from(&ownership.inventory);
    dropped.retain(|id| !ownership.is_leaving(id));
    let dropped = all(dropped.into_iter().map(|id| source.get_any(id)))
        .await?
        .into_iter()
        .flatten()
        .collect();
    Ok(Ok(RenderedTemplates { wanted, objects, dropped, defaults: Box::new(defaults) }))
}

async fn read_project(
    source: &dyn Source,
    tenant: &ResolvedTenant<'_>,
    desired: TemplatedObject,
) -> Result<Outcome<ObservedTemplated>> {
    let id = &desired.object.id;
    if source.kind(&id.kind.api_version, &id.kind.name).await?.is_none() {
        let cause = "the cluster serves no AppProjects; install Argo CD first";
        return Ok(Err(desired
            .origin
            .refusal(&tenant.name, cause, Outlook::MayPassInThisApply)
            .into()));
    }
    let live = source.get_any(id).await?;
    Ok(Ok(ObservedTemplated { desired, live }))
}

/// Pairs each of the `desired` objects with the live one.
async fn with_live(
    source: &dyn Source,
    desired: Vec<TemplatedObject>,
    ownership: &NamespaceOwnership,
) -> Result<Vec<ObservedTemplated>> {
    let read = async |desired: TemplatedObject| {
        let is_needed = templated::needs_live(&desired, ownership);
        let live = if is_needed { source.get_any(&desired.object.id).await? } else { None };
        Ok(ObservedTemplated { desired, live })
    };
    all(desired.into_iter().map(read)).await
}

/// Pairs each object of `rendering` with the live one, and keeps the random values of that.
async fn read_live(
    renderer: Renderer<'_>,
    rendering: Rendering,
    from_helm: FromHelm,
    ownership: &NamespaceOwnership,
) -> Result<Outcome<Vec<ObservedTemplated>>> {
    let mut objects = with_live(renderer.cluster, rendering.objects, ownership).await?;

    // A chart can make random values, such as a password. Before one of its objects is written, a
    // second rendering shows which fields those are, so that they keep their live values.
    let is_from_helm = |object: &ObservedTemplated| from_helm.contains(&object.desired.object.id);
    if !objects.iter().any(|object| is_from_helm(object) && object.would_be_written(ownership)) {
        return Ok(Ok(objects));
    }
    let (again, _) = or_refuse!(Box::pin(renderer.render()).await?);
    let mut renderings = Vec::new();
    for ObservedTemplated { desired, live } in objects.iter_mut().filter(|it| is_from_helm(it)) {
        let id = &desired.object.id;
        let Some(second) = again.objects.iter().find(|second| second.object.id == *id) else {
            let cause = format!("the name of {id} is random, so it could never be found again");
            return Ok(Err(renderer.refuse(cause)));
        };
        renderings.push(Renderings { second: second.clone(), first: desired, live: live.as_ref() });
    }
    keep_random_fields(&mut renderings);
    Ok(Ok(objects))
}
