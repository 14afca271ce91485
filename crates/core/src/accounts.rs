//! The service accounts of a tenant's `account` blocks.
//!
//! They are written, protected and pruned as the objects of templates are. Their roles are part of the
//! members' RoleBindings, and so end with the revocation.

use serde_json::json;

use crate::model::Account;
use crate::object::{Kind, Object};
use crate::record::HeldNamespaces;
use crate::resolve::ResolvedTenant;
use crate::template::TemplatedObject;
use crate::{keys, words};

/// The accounts of `tenant` in the namespaces that are `held`.
pub fn objects(tenant: &ResolvedTenant<'_>, held: &HeldNamespaces) -> Vec<TemplatedObject> {
    let namespaces = tenant.namespaces.values().filter(|it| held.contains_key(&it.name));
    let all = namespaces
        .flat_map(|settings| settings.accounts.iter().map(|it| object(it, &settings.name)));
    all.map(|it| TemplatedObject::built_in(it, &tenant.name, keys::OF_ACCOUNTS)).collect()
}

fn object(account: &Account, namespace: &str) -> Object {
    let id = Kind::SERVICE_ACCOUNT.within(namespace, &account.name);
    let mut object = Object::from_json(id, json!({}));
    for (key, value) in &account.annotations {
        object = object.with_annotation(key, value);
    }
    if account.annotations.is_empty() {
        return object;
    }
    // The protection policy keeps members from changing the annotations that are listed here.
    object.with_annotation(keys::OWN_ANNOTATIONS, &words::join(account.annotations.keys(), ","))
}

/// Whether an `account` block has made `object`.
pub fn is_account(object: &Object) -> bool {
    object.label(keys::TEMPLATE) == Some(keys::OF_ACCOUNTS)
}
