//! Namespaces that the provider once set up for a tenant, and that its record does not hold.
//!
//! A restore from backup makes such namespaces: they have their labels and their bindings, but new
//! UIDs. So does the loss of both a record and its state. Labels do not prove whose a namespace is,
//! so these are never purged or granted. But whoever loses access loses it there too.

use std::collections::BTreeSet;

use crate::keys;
use crate::model::layout::SELF_SERVICE;
use crate::model::{Member, Role, Subject};
use crate::object::Object;
use crate::record::HeldNamespace;

/// Whether `namespace` has the labels of one that `tenant` has set up, and has not released.
pub fn is_marked(namespace: &Object, tenant: &str) -> bool {
    namespace.label(keys::TENANT) == Some(tenant)
        && namespace.label(keys::KIND).is_some()
        && namespace.label(keys::RELEASED).is_none()
        && !namespace.is_terminating()
}

/// What a record says of `namespace` once `tenancy restore` has given it back.
pub fn holding(namespace: &Object) -> HeldNamespace {
    HeldNamespace {
        uid: Some(namespace.uid().to_owned()),
        self_served: namespace.label(keys::KIND) == Some(SELF_SERVICE),
        ..HeldNamespace::default()
    }
}

/// The members of `tenant` when any of its `namespaces` was last written. A namespace
/// does not note their roles, so each has the lowest.
pub fn noted_members<'a>(
    tenant: &str,
    namespaces: impl IntoIterator<Item = &'a Object>,
) -> BTreeSet<Member> {
    let own = namespaces.into_iter().filter(|it| it.label(keys::TENANT) == Some(tenant));
    let lists: BTreeSet<_> = own.filter_map(|it| it.annotation(keys::MEMBERS)).collect();
    let subjects = lists.into_iter().flat_map(str::lines).filter_map(Subject::parse);
    subjects.map(|subject| Member { role: Role::Viewer, subject }).collect()
}
