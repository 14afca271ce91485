//! What ends at a set time: exceptions, bindings, connections and previews.

use std::collections::BTreeSet;

use crate::guardrail::Exceptions;
use crate::keys;
use crate::kinds::is_rendered;
use crate::object::{Kind, Object};
use crate::schema::choice;
use crate::time::Deadline;

choice! {
    /// A sort of thing that can end.
    pub enum Temporary {
        Exception = "exception",
        Binding = "binding",
        Connection = "connection",
        Preview = "preview",
    }
}

/// One thing of a tenant that ends, or has ended and is still there. The earliest comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    pub expires: Deadline,
    pub tenant: String,
    pub kind: Temporary,
    /// The name of its block, or of the preview.
    pub name: String,
}

impl Ending {
    /// The endings that a live namespace, RoleBinding or NetworkPolicy tells of. One block has the same in each
    /// of its namespaces.
    pub fn noted_on(object: &Object) -> BTreeSet<Self> {
        let Some(tenant) = object.label(keys::TENANT) else { return BTreeSet::new() };
        let ending = |kind, name: &str, expires| Self {
            expires,
            tenant: tenant.to_owned(),
            kind,
            name: name.to_owned(),
        };
        let own = |kind, name: Option<&str>| {
            Some(ending(kind, name?, Deadline::from_annotation(object)?))
        };
        if object.id.kind != Kind::NAMESPACE {
            let binding = own(Temporary::Binding, object.label(keys::BINDING));
            let connection = || own(Temporary::Connection, object.label(keys::CONNECTION));
            return binding
                .or_else(connection)
                .filter(|_| is_rendered(object))
                .into_iter()
                .collect();
        }
        let noted =
            Exceptions::from_annotation(object.annotation(keys::EXCEPTIONS).unwrap_or_default());
        let mut endings: BTreeSet<_> = (noted.unwrap_or_default().0.iter())
            .map(|it| ending(Temporary::Exception, &it.name, it.expires))
            .collect();
        // Nothing deletes a preview that has been released.
        if object.label(keys::RELEASED).is_none() {
            endings.extend(own(Temporary::Preview, Some(&object.id.name)));
        }
        endings
    }
}
