//! A namespace's RoleBindings.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1 as rbac;
use serde_json::Value;

use super::{Inputs, Site};
use crate::layout::Origin;
use crate::model::{Operator, Role, Subject, Tenant};
use crate::object::{Kind, Object, ObjectId};
use crate::{keys, names};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub fn bindings(
    inputs: Inputs<'_>,
    site: &Site<'_>,
    labels: &BTreeMap<String, String>,
) -> Vec<Object> {
    let mut bindings = Vec::new();
    for &role in Role::ALL {
        let subjects = holders(inputs.tenant, site.origin, role);
        if subjects.is_empty() {
            continue;
        }
        for cluster_role in inputs.config.tenant_roles.resolve(role, labels) {
            // A binding's role cannot be changed, so it is part of the name.
            let name = names::fit(&format!("tenancy-{role}-{cluster_role}"), "", 253);
            bindings.push(binding(
                Kind::ROLE_BINDING.within(site.name, &name),
                cluster_role,
                &subjects,
            ));
        }
    }
    let serves = |it: &&Operator| site.layout.served_by(it).any(|name| name == site.name);
    for operator in inputs.tenant.operator.iter().filter(serves) {
        let account = [Subject::ServiceAccount(operator.service_account.clone())].into();
        for cluster_role in &operator.cluster_roles {
            let name =
                names::fit(&format!("tenancy-operator-{}.{cluster_role}", operator.name), "", 253);
            let binding =
                binding(Kind::ROLE_BINDING.within(site.name, &name), cluster_role, &account);
            bindings.push(binding.with_label(keys::OPERATOR, &operator.name));
        }
    }
    bindings
}

/// Who has `role` in a namespace. A sandbox's user keeps their role there, and others only view.
fn holders(tenant: &Tenant, origin: &Origin, role: Role) -> BTreeSet<Subject> {
    let access = &tenant.access_control;
    match origin {
        Origin::Listed(_) | Origin::SelfServed => access.in_role(role).subjects().collect(),
        Origin::Sandbox { user, role: theirs } if role == *theirs => {
            [Subject::User(user.clone())].into()
        }
        Origin::Sandbox { user, .. }
            if role == Role::Viewer && !tenant.namespaces.sandboxes.private =>
        {
            let everyone = access.members().map(|member| member.subject);
            everyone.filter(|it| !matches!(it, Subject::User(name) if name == user)).collect()
        }
        Origin::Sandbox { .. } => BTreeSet::new(),
    }
}

/// A RoleBinding or a ClusterRoleBinding, which have the same fields.
pub fn binding(id: ObjectId, cluster_role: &str, subjects: &BTreeSet<Subject>) -> Object {
    let body = rbac::RoleBinding {
        role_ref: rbac::RoleRef {
            api_group: RBAC_GROUP.into(),
            kind: "ClusterRole".into(),
            name: cluster_role.into(),
        },
        subjects: Some(subjects.iter().map(rbac_subject).collect()),
        ..rbac::RoleBinding::default()
    };
    Object::new(id, body)
}

fn rbac_subject(subject: &Subject) -> rbac::Subject {
    let (kind, namespace, name) = match subject {
        Subject::User(name) => ("User", None, name.as_str()),
        Subject::Group(name) => ("Group", None, name.as_str()),
        Subject::ServiceAccount(account) => {
            let (namespace, name) = account.parts();
            ("ServiceAccount", Some(namespace), name)
        }
    };
    rbac::Subject {
        api_group: namespace.is_none().then(|| RBAC_GROUP.into()),
        kind: kind.into(),
        name: name.into(),
        namespace: namespace.map(String::from),
    }
}

/// Whom an entry of a RoleBinding in `namespace` names.
pub fn parse_subject(entry: &Value, namespace: &str) -> Option<Subject> {
    let name = entry["name"].as_str()?;
    let account = |namespace: &str, name: &str| format!("{namespace}/{name}").parse().ok();
    match entry["kind"].as_str()? {
        "Group" => name.parse().ok().map(Subject::Group),
        "User" => name.parse().ok().map(Subject::User),
        "ServiceAccount" => account(entry["namespace"].as_str().unwrap_or(namespace), name)
            .map(Subject::ServiceAccount),
        _ => None,
    }
}
