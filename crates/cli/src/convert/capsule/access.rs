//! Capsule's owners and additional RoleBindings.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenancy_core::names::{MAX_LABEL, slug, truncate_with_hash};
use tenancy_core::object::elements;
use tenancy_core::problem::Path;

use crate::convert::source::{Source, path};

/// The lists `users`, `groups` and `service_accounts`.
type Subjects = BTreeMap<&'static str, Vec<String>>;

pub fn convert(source: &mut Source<'_>) {
    let mut members = BTreeMap::<_, Subjects>::new();
    let mut bindings = BTreeMap::<_, Subjects>::new();
    let owners = path("spec.owners");
    for owner in source.each(&owners) {
        let Some((list, name)) = take_subject(source, &owner) else { continue };
        let listed = source.take(&owner.fields("clusterRoles"));
        let listed = if listed.is_null() { json!(["admin"]) } else { listed };
        for role in elements(&listed).iter().filter_map(Value::as_str) {
            let subjects = match role {
                "admin" => members.entry("owners").or_default(),
                "edit" => members.entry("editors").or_default(),
                "view" => members.entry("viewers").or_default(),
                // `self_service` does what these are for.
                "capsule-namespace-deleter" | "capsule-namespace-provisioner" => continue,
                other => bindings.entry(other.to_owned()).or_default(),
            };
            subjects.entry(list).or_default().push(name.clone());
        }
    }
    source.set("access_control", json!(members), &owners);

    let additional = path("spec.additionalRoleBindings");
    for binding in source.each(&additional) {
        let Value::String(role) = source.take(&binding.fields("clusterRoleName")) else { continue };
        for subject in source.each(&binding.fields("subjects")) {
            if let Some((list, name)) = take_subject(source, &subject) {
                bindings.entry(role.clone()).or_default().entry(list).or_default().push(name);
            }
        }
    }
    let block = |(role, subjects): (&String, &Subjects)| {
        let mut block = json!(subjects);
        block["name"] = truncate_with_hash(&slug(role), "", MAX_LABEL).into();
        block["cluster_roles"] = json!([role]);
        block
    };
    source.set(
        "access_control.binding",
        bindings.iter().map(block).collect::<Value>(),
        &additional,
    );
}

/// Takes the subject at `at`, and gives the list that it belongs in with its name there.
fn take_subject(source: &mut Source<'_>, at: &Path) -> Option<(&'static str, String)> {
    let [kind, name, namespace, _] =
        ["kind", "name", "namespace", "apiGroup"].map(|it| source.take(&at.fields(it)));
    let account = |name: &str| match namespace.as_str() {
        Some(namespace) => Some(format!("{namespace}/{name}")),
        None => Some(name.strip_prefix("system:serviceaccount:")?.replacen(':', "/", 1)),
    };
    let subject = match (kind.as_str(), name.as_str()) {
        (Some("User"), Some(name)) => Some(("users", name.to_owned())),
        (Some("Group"), Some(name)) => Some(("groups", name.to_owned())),
        (Some("ServiceAccount"), Some(name)) => account(name).map(|it| ("service_accounts", it)),
        _ => None,
    };
    if subject.is_none() {
        source.error(
            at,
            "this is no User, Group or ServiceAccount with its full name, and is left out",
        );
    }
    subject
}
