//! Takes away the access that a shared record gave, in every tenant that it reaches.

use std::collections::BTreeSet;

use serde_json::Value;
use tenancy_core::keys;
use tenancy_core::model::{IntegrationConfig, Spec, Workspace};
use tenancy_core::object::{Kind, ObjectId};

use super::kinds::{OnDelete, SharedSpec};
use crate::client::Query;
use crate::error::{Error, Result};
use crate::store::{Dependents, Store, withdrawals};
use crate::tasks::a_few_at_a_time;
use crate::tenant;

/// The first thing that an update or a delete does: it takes away the access that the `prior` spec
/// gave, and that the `next` one does not. Each comes with its document.
pub async fn withdraw<S: SharedSpec>(
    store: &Store,
    (prior, document): (&S, &Value),
    next: Option<(&S, &Value)>,
) -> Result<()> {
    let retired = S::once_retired(document);
    let retired = S::read(&retired).ok().map(|spec| (spec, retired));
    let next = match S::ON_DELETE {
        OnDelete::RetireWhileInUse => next.or(retired.as_ref().map(|(spec, it)| (spec, it))),
        OnDelete::PruneFromTenants => next,
    };
    let Some(noted) = withdrawals::note(store, prior, next, |_| {}).await else { return Ok(()) };
    let record = &noted.record;
    let result = match reached(store, record.id()).await {
        Ok(tenants) => {
            let runs = tenants.iter().map(|name| tenant::enforce(store, name, Some(record)));
            as_one(a_few_at_a_time(runs.collect()).await).map(drop)
        }
        Err(error) => Err(Error::AccessRemains {
            summary: String::new(),
            places: vec!["the tenants could not be read".into()],
            cause: error.to_string(),
        }),
    };
    noted.conclude(result)
}

/// The names of the tenants in which the record `id` may give access.
async fn reached(store: &Store, id: &ObjectId) -> Result<BTreeSet<String>> {
    let dependents = Dependents::read(&store.fresh()).await?;
    let mut names: BTreeSet<_> =
        dependents.tenants_reached_by(id).map(|it| it.name().to_owned()).collect();
    // The bindings of the platform and of a workspace are also in the namespaces of a tenant whose record is lost.
    let selector = if id.kind == Workspace::KIND {
        Some(format!("{}={}", keys::WORKSPACE, id.name))
    } else {
        (id.kind == IntegrationConfig::KIND).then(|| keys::TENANT.to_owned())
    };
    if let Some(selector) = selector {
        let query = Query::all(&Kind::NAMESPACE).labelled(&selector).metadata_only();
        let namespaces = store.client.list(&query).await?;
        names.extend(namespaces.iter().filter_map(|it| it.label(keys::TENANT)).map(String::from));
    }
    Ok(names)
}

/// The values of the `results` for many tenants. If access remains in any, the error names it for all.
pub(super) fn as_one<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mut failure = None;
    for result in results {
        match (result, &mut failure) {
            (Ok(value), _) => values.push(value),
            (
                Err(Error::AccessRemains { places, .. }),
                Some(Error::AccessRemains { places: all, .. }),
            ) => {
                all.extend(places);
            }
            (Err(error @ Error::AccessRemains { .. }), _) | (Err(error), None) => {
                failure = Some(error);
            }
            (Err(_), Some(_)) => {}
        }
    }
    failure.map_or(Ok(values), Err)
}
