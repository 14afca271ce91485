//! Names the access that a changed template may have ceased to give, in a tenant where it was not applied.

use std::collections::BTreeSet;

use tenancy_core::keys;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::{Kind, Object, ObjectId};
use tenancy_core::rbac::subjects_of;
use tenancy_core::record::Record;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::template::is_kept_in_sync;
use tenancy_core::words;

use super::observe::get_each;
use crate::client::Query;
use crate::error::{Error, Result};
use crate::store::Store;

/// How far a run has come with some templates.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    NotRendered,
    /// Their bindings are cut down, which comes first. Their roles may be as they were.
    Rendered,
    Applied,
}

/// Fails if a run for `tenant` with this `result` has stopped short of the changed `templates`, and
/// the tenant has bindings or roles from those.
pub(crate) async fn ensure_applied<T>(
    store: &Store,
    tenant: &str,
    templates: &BTreeSet<String>,
    result: &Result<Outcome<T>>,
) -> Result<()> {
    let progress_at = |refusal: &Refusal| match refusal {
        Refusal::Terminating { .. } | Refusal::NotEmpty { .. } => Progress::Applied,
        Refusal::Rejected { .. } | Refusal::Finalizing { .. } => Progress::Rendered,
        Refusal::Template { origin, .. }
            if origin.template.name.split('.').next().is_some_and(|it| !templates.contains(it)) =>
        {
            Progress::Rendered
        }
        _ => Progress::NotRendered,
    };
    let (progress, cause) = match result {
        Ok(Err(refusals)) => (refusals.iter().map(progress_at).min(), refusals.to_string()),
        Err(error) if error.is_of_the_caller() => (Some(Progress::NotRendered), error.to_string()),
        Ok(Ok(_)) | Err(_) => return Ok(()),
    };
    if templates.is_empty() || progress == Some(Progress::Applied) {
        return Ok(());
    }
    let record = store.fresh().get(&Tenant::KIND.named(tenant)).await?.map(Record::salvage);
    let inventory = record.map(|it| it.status.inventory).unwrap_or_default();
    let is_in_doubt = |id: &&ObjectId| {
        let is_cut_down = id.kind.is_binding() && progress == Some(Progress::Rendered);
        id.kind.group() == Kind::ROLE.group() && !keys::is_own_name(&id.name) && !is_cut_down
    };
    let objects = get_each(&store.fresh(), inventory.iter().filter(is_in_doubt).collect()).await?;
    ensure_none(&objects, templates, format!("it was not applied to tenant {tenant}: {cause}"))
}

/// Fails if any of the changed `templates` has a binding in a tenant whose record is lost.
pub(crate) async fn ensure_none_unrecorded(
    store: &Store,
    templates: &BTreeSet<String>,
) -> Result<()> {
    if templates.is_empty() {
        return Ok(());
    }
    let in_use = format!("{},!{}", keys::TENANT, keys::RELEASED);
    let query = Query::all(&Kind::NAMESPACE).labelled(&in_use).metadata_only();
    let namespaces = store.client.list(&query).await?;
    // The records are read last, because a tenant stores its record before it makes a namespace.
    let records = store.client.list(&Query::all(&Tenant::KIND).metadata_only()).await?;
    let recorded: BTreeSet<_> = records.iter().map(|it| Some(it.id.name.as_str())).collect();
    let mut bindings = Vec::new();
    for namespace in namespaces {
        if !recorded.contains(&namespace.label(keys::TENANT)) && !namespace.is_terminating() {
            let query = Query::all(&Kind::ROLE_BINDING).within(&namespace.id.name);
            bindings.extend(store.client.list(&query.labelled(keys::TEMPLATE)).await?);
        }
    }
    let cause = "the tenant's record is lost; apply that tenant first, or delete these";
    ensure_none(&bindings, templates, cause.into())
}

/// Fails if any of the `objects` is a role, or a binding with subjects, from one of the `templates`.
fn ensure_none(objects: &[Object], templates: &BTreeSet<String>, cause: String) -> Result<()> {
    let is_theirs = |object: &&Object| {
        is_kept_in_sync(object)
            && object.label(keys::TEMPLATE).is_some_and(|name| templates.contains(name))
    };
    let describe = |object: &Object| match words::list(subjects_of(object)) {
        _ if !object.id.kind.is_binding() => Some(format!("{} has its old rules", object.id)),
        subjects if subjects.is_empty() => None,
        subjects => Some(format!("{} has {subjects}", object.id)),
    };
    let places: Vec<_> = objects.iter().filter(is_theirs).filter_map(describe).collect();
    if places.is_empty() {
        return Ok(());
    }
    let summary = "any that the changed template no longer gives".into();
    Err(Error::AccessRemains { summary, places, cause })
}
