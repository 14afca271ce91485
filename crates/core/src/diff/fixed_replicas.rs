//! Notes on each namespace which of its templated workloads members may not scale.
//!
//! `kubectl scale` sends a Scale object, which has none of the workload's labels or annotations. So
//! the policy that protects the workload has to learn of it from the namespace.

use std::collections::{BTreeMap, BTreeSet};

use super::RenderedTemplates;
use crate::object::{Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::{keys, words};

/// The desired `namespaces` with that note. Unless the templates were `rendered`, each keeps the
/// note that it has.
pub(super) fn noted_on(
    namespaces: &[Object],
    rendered: Option<&RenderedTemplates>,
    ownership: &NamespaceOwnership,
) -> Vec<Object> {
    let mut fixed = BTreeMap::<_, BTreeSet<_>>::new();
    let desired = rendered.iter().flat_map(|it| &it.objects).map(|it| &it.desired);
    for templated in desired.filter(|templated| templated.fixes_replicas()) {
        let ObjectId { kind, namespace, name } = &templated.object.id;
        let entry = format!("{}.{}/{name}", kind.plural, kind.group());
        fixed.entry(namespace.as_deref()).or_default().insert(entry);
    }
    let with_note = |namespace: &Object| {
        let name = namespace.id.name.as_str();
        let note = match rendered {
            Some(_) => fixed.get(&Some(name)).map(|entries| words::join(entries, ",")),
            None => ownership
                .live(name)
                .and_then(|it| it.annotation(keys::FIXED_REPLICAS))
                .map(String::from),
        };
        note.into_iter()
            .fold(namespace.clone(), |it, note| it.with_annotation(keys::FIXED_REPLICAS, &note))
    };
    namespaces.iter().map(with_note).collect()
}
