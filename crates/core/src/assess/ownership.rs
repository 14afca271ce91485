//! Reads what [`NamespaceOwnership::decide`] needs: a tenant's namespaces, and who else has them.

use std::borrow::Cow;

use super::{givers, observe, shared_records, terminating};
use crate::diff::Operation;
use crate::error::{Error, Result};
use crate::keys;
use crate::kinds::is_rendered;
use crate::model::layout::SELF_SERVICE;
use crate::model::{Spec, Tenant};
use crate::object::{Kind, Object};
use crate::ownership::self_service::{self, Request};
use crate::ownership::{self, NamespaceOwnership, ObservedNamespace, unrecorded};
use crate::record::{Phase, Record, Status};
use crate::source::Query;
use crate::source::{Mode, Source};
use crate::tasks::all;

/// Which namespaces `tenant` may have. `status` is that of its record.
pub async fn observe(
    source: &dyn Source,
    tenant: &Tenant,
    status: &Status,
    operation: Operation<'_>,
) -> Result<NamespaceOwnership> {
    // Only an update lets go of namespaces, so only it looks for those that it does not list.
    let mut namespaces = match operation {
        Operation::Update(_) => source.labelled_namespaces(&tenant.name).await?,
        Operation::Create | Operation::Repair => Vec::new(),
    };
    let layout = tenant.layout();
    // Only the tenant's own apply holds the locks of its givers.
    let may_be_given = !matches!(operation, Operation::Repair);
    let mut status = Cow::Borrowed(status);
    let mut givers = Vec::new();
    if may_be_given {
        givers.extend(Box::pin(givers::by_rename(source, tenant, &status)).await?);
    }
    let mut unlabelled = ownership::names_to_observe(&layout, &status);
    unlabelled.extend(givers.iter().flat_map(|it| it.given.namespaces.keys().cloned()));
    for namespace in &namespaces {
        unlabelled.remove(namespace.id.name.as_str());
    }
    let ids: Vec<_> = unlabelled.iter().map(|name| Kind::NAMESPACE.named(name)).collect();
    namespaces.extend(observe::get_each(source, ids.iter().collect()).await?);

    if may_be_given {
        givers.extend(Box::pin(givers::by_hand_over(source, tenant, &layout, &namespaces)).await?);
    }
    for giver in &givers {
        giver.add_to(status.to_mut());
    }
    let status = &*status;
    let look_up = async |object: Object| {
        if givers.iter().any(|it| it.gives(&object)) {
            return Ok(ObservedNamespace::given(object));
        }
        let may_take = ownership::may_take(tenant, &layout, &object);
        observe_one(source, &tenant.name, status, object, may_take).await
    };
    let observed = all(namespaces.into_iter().map(look_up).collect::<Vec<_>>()).await?;
    let requests = Box::pin(requests(source, tenant)).await?;
    let mut terminating = Vec::new();
    if tenant.namespaces.self_service.is_some() {
        terminating = Box::pin(terminating::namespaces(source, &tenant.name)).await?;
        terminating.retain(|it| it.label(keys::KIND) == Some(SELF_SERVICE));
    }
    let mut ownership =
        NamespaceOwnership::decide(tenant, status, observed, requests, terminating.len());
    ownership.givers = givers;
    if let Operation::Update(private_state) = operation {
        ownership.refuse_deleted(&layout, &private_state.seen_at_refresh);
    }
    source.warnings().extend(ownership.warnings.iter().cloned());
    Ok(ownership)
}

/// The namespaces that `tenant` does not hold, and in which its members may have access.
pub async fn strays(source: &dyn Source, tenant: &str, status: &Status) -> Result<Vec<Object>> {
    let labelled = source.labelled_namespaces(tenant).await?.into_iter();
    let reads = labelled.map(|namespace| observe_one(source, tenant, status, namespace, false));
    let observed = all(reads.collect::<Vec<_>>()).await?.into_iter();
    Ok(observed
        .filter(|it| it.is_unrecorded(tenant) || it.has_stale_access)
        .map(|it| it.object)
        .collect())
}

/// The live namespaces that `status` proves to be those of `tenant`.
pub async fn held(source: &dyn Source, tenant: &str, status: &Status) -> Result<Vec<Object>> {
    let reads = status.namespaces.keys().map(async |name| {
        let Some(namespace) = source.get(&Kind::NAMESPACE.named(name)).await? else {
            return Ok(None);
        };
        Ok(is_held(source, tenant, status, &namespace).await?.then_some(namespace))
    });
    Ok(all(reads.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
}

async fn observe_one(
    source: &dyn Source,
    tenant: &str,
    status: &Status,
    object: Object,
    may_take: bool,
) -> Result<ObservedNamespace> {
    let is_held = is_held(source, tenant, status, &object).await?;
    let mut other = None;
    if !is_held && (may_take || unrecorded::is_marked(&object, tenant)) {
        let records = source.records(&Tenant::KIND).await?;
        other = other_holder(source, &records, tenant, &object).await?;
    }
    let was_released =
        object.label(keys::RELEASED).is_some() && object.label(keys::TENANT) == Some(tenant);
    let has_stale_access = was_released && !is_held && !object.is_terminating() && {
        let query = Query::all(&Kind::ROLE_BINDING).within(&object.id.name);
        let bindings = source.list(&query).await?;
        bindings.iter().any(|binding| is_rendered(binding) && !binding.is_terminating())
    };
    Ok(ObservedNamespace {
        object,
        is_held,
        is_given: false,
        other_holder: other,
        has_stale_access,
    })
}

async fn is_held(
    source: &dyn Source,
    tenant: &str,
    status: &Status,
    namespace: &Object,
) -> Result<bool> {
    if !status.proves(tenant, namespace) {
        return Ok(false);
    }
    // A status that was restored from an old state can name a namespace that has moved on since.
    let Some(other) = namespace.label(keys::TENANT).filter(|label| *label != tenant) else {
        return Ok(true);
    };
    let record = match source.record(&Tenant::KIND.named(other)).await {
        Err(Error::Record(_)) => source.get(&Tenant::KIND.named(other)).await?.map(Record::salvage),
        record => record?,
    };
    Ok(!record.is_some_and(|record| record.status.proves(other, namespace)))
}

/// The tenant other than `tenant` that has `namespace`. All `records` are asked, because someone
/// may have taken the namespace's label off.
async fn other_holder(
    source: &dyn Source,
    records: &[Record],
    tenant: &str,
    namespace: &Object,
) -> Result<Option<String>> {
    for record in records {
        if record.name() == tenant || !record.status.proves(record.name(), namespace) {
            continue;
        }
        // A create that never finished holds nothing, unless it is running right now. Only an
        // apply asks that, because the role for plans may not read locks.
        let holds_it = record.status.phase != Phase::Creating
            || (source.mode() == Mode::Apply && source.is_locked(record.id()).await?);
        if holds_it {
            return Ok(Some(record.name().to_owned()));
        }
    }
    Ok(None)
}

/// The namespaces that owners of `tenant` have made, and that it does not have yet.
async fn requests(source: &dyn Source, tenant: &Tenant) -> Result<Vec<Request>> {
    if tenant.namespaces.self_service.is_none() {
        return Ok(Vec::new());
    }
    // These two LISTs are the same for every tenant, so that a plan makes them only once.
    let [just_made, released] = [
        format!("{},!{}", keys::TENANT, keys::KIND),
        format!("{},{}={SELF_SERVICE}", keys::RELEASED, keys::KIND),
    ]
    .map(|selector| Query::all(&Kind::NAMESPACE).labelled(&selector));
    let (just_made, released) =
        futures::try_join!(source.list(&just_made), source.list(&released))?;
    let mut namespaces = [just_made, released].concat();
    namespaces.retain(|namespace| self_service::is_request(tenant, namespace));
    if namespaces.is_empty() {
        return Ok(Vec::new());
    }

    // If the config cannot be used, the tenant is refused for that when its other records are read.
    let config = shared_records::config(source).await?.unwrap_or_default();
    let records = source.records(&Tenant::KIND).await?;
    let mut requests = Vec::new();
    for namespace in namespaces {
        requests.push(Request {
            other_holder: other_holder(source, &records, &tenant.name, &namespace).await?,
            reserved_by: config.reservation(&namespace.id.name).cloned(),
            namespace,
        });
    }
    Ok(requests)
}
