//! A namespace that moves between tenants, while the one that has it has yet to let go.

use std::slice;

use crate::diff::destroy::{DestroyObservation, destroy};
use crate::diff::namespace_deletion::Removals;
use crate::error::Result;
use crate::model::{Spec, Tenant};
use crate::object::Kind;
use crate::ownership::NamespaceOwnership;
use crate::private_state::PrivateState;
use crate::refusal::Refusal;
use crate::source::{Overlay, Query, Source};

/// The cluster as it is once other tenants have released the namespaces that `ownership` waits for.
pub async fn once_released<'a>(
    source: &'a dyn Source,
    ownership: &NamespaceOwnership,
) -> Result<Overlay<'a>> {
    let mut overlay = Overlay::new(source);
    for refusal in &ownership.refusals {
        let Refusal::OwnedElsewhere { namespace: name, owner, adopting: true, .. } = refusal else {
            continue;
        };
        let record = overlay.record(&Tenant::KIND.named(owner)).await?;
        let (Some(mut record), Some(namespace), Ok(owner)) =
            (record, ownership.live(name), owner.parse())
        else {
            continue;
        };
        let mut status = record.status.clone();
        status.keep_only(|it| it == name.as_str());
        status.inventory.retain(|id| id.namespace.as_deref() == Some(name));
        let bindings = source.list(&Query::all(&Kind::ROLE_BINDING).within(name)).await?;
        let observed = DestroyObservation { bindings, ..DestroyObservation::default() };
        let removals = Removals::default().releasing(slice::from_ref(namespace));
        overlay.writes.add(&destroy(&PrivateState::empty(owner), &status, &removals, &observed));
        record.status.forget(name);
        overlay.records.insert(record);
    }
    Ok(overlay)
}
