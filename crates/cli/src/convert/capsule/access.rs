//! Capsule's owners and additional RoleBindings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenancy_core::names::{MAX_LABEL, slug, truncate_with_hash};
use tenancy_core::object::elements;
use tenancy_core::problem::Path;

use super::{Related, rules};
use crate::convert::source::{Source, is_blank, path};

const NO_SUBJECT: &str = "is no User, Group or ServiceAccount with its full name, and is left out";

/// The lists `users`, `groups` and `service_accounts`.
type Subjects = BTreeMap<&'static str, BTreeSet<String>>;

/// The list that a subject belongs in, and its name there.
type Subject = (&'static str, String);

pub fn convert(source: &mut Source<'_>, known: &Related) {
    let mut members = BTreeMap::<_, Subjects>::new();
    let mut bindings = BTreeMap::<_, Subjects>::new();
    for ((list, name), listed) in owners(source, known) {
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
            subjects.entry(list).or_default().insert(name.clone());
        }
    }
    source.set("access_control", json!(members), &path("spec.owners"));
    let additional = path("spec.additionalRoleBindings");
    let mut places = source.each(&additional);
    for rule in rules::for_all(source) {
        places.extend(source.each(&rule.fields("permissions.bindings")));
    }
    for binding in places {
        let Value::String(role) = source.take(&binding.fields("clusterRoleName")) else { continue };
        for subject in source.each(&binding.fields("subjects")) {
            if let Some((list, name)) = take_subject(source, &subject) {
                bindings.entry(role.clone()).or_default().entry(list).or_default().insert(name);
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

/// Each owner with their `clusterRoles`: from the spec, from TenantOwners, and from the status, in which Capsule
/// has put all of them together.
fn owners(source: &mut Source<'_>, known: &Related) -> Vec<(Subject, Value)> {
    let mut owners = Vec::new();
    for owner in source.each(&path("spec.owners")) {
        owners.extend(
            take_subject(source, &owner).map(|it| (it, source.take(&owner.fields("clusterRoles")))),
        );
    }
    let tenant = source.get(&Path::default());
    let others: Vec<_> =
        elements(&tenant["status"]["owners"]).iter().chain(known.owners_of(tenant)).collect();
    for owner in &others {
        match subject(owner) {
            Some(subject) => owners.push((subject, owner["clusterRoles"].clone())),
            None => source.error(
                &path("status.owners"),
                &format!("the owner {} {NO_SUBJECT}", owner["name"]),
            ),
        }
    }
    let selectors = path("spec.permissions.matchOwners");
    if !is_blank(&source.take(&selectors)) && others.is_empty() {
        let text = "the input has no TenantOwner that this picks, so owners may be lost; add those, or get the Tenant \
                    from the cluster";
        source.error(&selectors, text);
    }
    owners
}

fn take_subject(source: &mut Source<'_>, at: &Path) -> Option<Subject> {
    for field in ["kind", "name", "namespace", "apiGroup"] {
        source.take(&at.fields(field));
    }
    let subject = subject(source.get(at));
    if subject.is_none() {
        source.error(at, &format!("this {NO_SUBJECT}"));
    }
    subject
}

fn subject(entry: &Value) -> Option<Subject> {
    let name = entry["name"].as_str()?;
    match (entry["kind"].as_str()?, entry["namespace"].as_str()) {
        ("User", _) => Some(("users", name.to_owned())),
        ("Group", _) => Some(("groups", name.to_owned())),
        ("ServiceAccount", Some(namespace)) => {
            Some(("service_accounts", format!("{namespace}/{name}")))
        }
        ("ServiceAccount", None) => Some((
            "service_accounts",
            name.strip_prefix("system:serviceaccount:")?.replacen(':', "/", 1),
        )),
        _ => None,
    }
}
