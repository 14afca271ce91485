//! Finds the tenants whose records consent to give namespaces to another.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::keys;
use crate::model::layout::Layout;
use crate::model::{Spec, Tenant};
use crate::object::Object;
use crate::ownership::giver::Giver;
use crate::ownership::may_take;
use crate::record::{Record, Status};
use crate::source::Source;

/// The earlier names of `tenant` whose records are still there. `status` is that of its own.
pub(super) async fn by_rename(
    source: &dyn Source,
    tenant: &Tenant,
    status: &Status,
) -> Result<Vec<Giver>> {
    let mut givers = Vec::new();
    for name in tenant.previous_names.iter().chain(&status.renamed_to) {
        let record = readable(source, name).await?;
        givers.extend(record.and_then(|it| Giver::by_rename(&it, &tenant.name, status)));
    }
    givers.dedup_by(|one, other| one.name == other.name);
    Ok(givers)
}

/// The tenants that hand any of these live `namespaces` over to `tenant`, which adopts them.
pub(super) async fn by_hand_over(
    source: &dyn Source,
    tenant: &Tenant,
    layout: &Layout,
    namespaces: &[Object],
) -> Result<Vec<Giver>> {
    let mut by_holder = BTreeMap::<_, Vec<_>>::new();
    for namespace in namespaces.iter().filter(|it| it.label(keys::RELEASED).is_none()) {
        let holder = namespace.label(keys::TENANT).filter(|it| *it != tenant.name.as_str());
        if let Some(holder) = holder.filter(|_| may_take(tenant, layout, namespace)) {
            by_holder.entry(holder).or_default().push(namespace);
        }
    }
    let mut givers = Vec::new();
    for (holder, wanted) in by_holder {
        let record = readable(source, holder).await?;
        givers.extend(record.and_then(|it| Giver::by_hand_over(&it, tenant, &wanted)));
    }
    Ok(givers)
}

/// The record of the tenant `name`. One that is damaged, or from a newer provider, consents to nothing.
async fn readable(source: &dyn Source, name: &str) -> Result<Option<Record>> {
    match source.record(&Tenant::KIND.named(name)).await {
        Err(Error::Record(_)) => Ok(None),
        record => Ok(record?.filter(|it| it.ensure_writable().is_ok())),
    }
}
