//! Builds RBAC objects, and reads the subjects of bindings.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{self as rbac, ClusterRole, PolicyRule};
use serde_json::Value;

use crate::guardrail::RESERVATIONS;
use crate::model::{Binding, Subject};
use crate::names::SubjectName;
use crate::object::{Kind, Object, ObjectId, elements};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
/// Kubernetes' own ClusterRoles for people. Each grants all that those before it do.
pub const LADDER: [&str; 4] = ["view", "edit", "admin", "cluster-admin"];
pub const READ: &[&str] = &["get", "list", "watch"];
pub const WRITE: &[&str] = &["create", "update", "patch", "delete"];

/// Verbs that mean nothing to Kubernetes. A tenant's ClusterRole grants them to its owners, and the
/// self-service policy asks the authorizer for them, because a policy cannot read a record.
pub mod self_service {
    /// What the verbs are for, in the group of the records.
    pub const RESOURCE: &str = "tenants/namespaces";
    /// The caller's right to create namespaces comes from some tenant.
    pub const CONFINED: &str = "confined";
    /// The caller is an owner of the tenant that the rule names.
    pub const OWNER: &str = "own";
    /// The tenant that the rule names is below its cap of namespaces.
    pub const ROOM: &str = "request";
    /// For the name `<tenant>:<key>`, the caller may give a new namespace of that tenant that
    /// label. For [`PREVIEW`](crate::keys::PREVIEW), they must.
    pub const LABEL: &str = "label";
}

/// What it takes to delete a namespace that an owner has made.
pub mod previews {
    /// The shared ClusterRole that grants it. Owners are bound to it in each such namespace.
    pub const ROLE: &str = "tenancy:delete-previews";
    /// A verb on namespaces that means nothing to Kubernetes. It comes with the right to delete
    /// one, and makes admission refuse the deletion of any namespace that no owner has made.
    pub const CONFINED: &str = "delete-previews-only";
}

/// The role that a binding gives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RoleRef {
    ClusterRole(String),
    /// A Role in the binding's namespace.
    Role(String),
}

impl Binding {
    /// Its `cluster_roles` and its `roles`.
    pub fn role_refs(&self) -> BTreeSet<RoleRef> {
        let own = self.roles.iter().map(|it| RoleRef::Role(it.to_string()));
        self.cluster_roles.iter().map(|it| RoleRef::cluster_role(it)).chain(own).collect()
    }
}

impl RoleRef {
    pub fn cluster_role(name: &str) -> Self {
        Self::ClusterRole(name.to_owned())
    }

    pub fn of_binding(binding: &Object) -> Option<Self> {
        let name = binding["roleRef"]["name"].as_str()?.to_owned();
        let is_own = binding["roleRef"]["kind"] == *Kind::ROLE.name;
        Some(if is_own { Self::Role(name) } else { Self::ClusterRole(name) })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::ClusterRole(_) => Kind::CLUSTER_ROLE,
            Self::Role(_) => Kind::ROLE,
        }
    }

    pub fn name(&self) -> &str {
        let (Self::ClusterRole(name) | Self::Role(name)) = self;
        name
    }

    /// Its name, if it is a ClusterRole.
    pub fn as_cluster_role(&self) -> Option<&str> {
        if let Self::ClusterRole(name) = self { Some(name) } else { None }
    }

    /// Its position on the [`LADDER`].
    pub fn rank(&self) -> Option<usize> {
        rank(self.as_cluster_role()?)
    }

    /// Whether it is `other`, or one of Kubernetes' own roles that grants all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        self == other || other.rank().is_some_and(|it| self.rank() >= Some(it))
    }
}

pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> PolicyRule {
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    PolicyRule {
        api_groups: Some(owned(&[group])),
        resources: Some(owned(resources)),
        verbs: owned(verbs),
        ..PolicyRule::default()
    }
}

/// The right to read the policy that holds all tenants' reservations.
pub fn read_reservations() -> PolicyRule {
    PolicyRule {
        resource_names: Some(vec![RESERVATIONS.to_owned()]),
        ..rule(Kind::POLICY.group(), &[&Kind::POLICY.plural], &["get"])
    }
}

pub fn cluster_role(name: &str, rules: Vec<PolicyRule>) -> Object {
    let body = ClusterRole { rules: Some(rules), ..ClusterRole::default() };
    Object::new(Kind::CLUSTER_ROLE.named(name), body)
}

/// A RoleBinding or a ClusterRoleBinding, which have the same fields.
pub fn binding(id: ObjectId, cluster_role: &str, subjects: &BTreeSet<Subject>) -> Object {
    binding_to(id, &RoleRef::cluster_role(cluster_role), subjects)
}

/// As [`binding`], for a `role` of either kind.
pub fn binding_to(id: ObjectId, role: &RoleRef, subjects: &BTreeSet<Subject>) -> Object {
    let body = rbac::RoleBinding {
        role_ref: rbac::RoleRef {
            api_group: RBAC_GROUP.into(),
            kind: role.kind().name.into(),
            name: role.name().into(),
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
    match entry["kind"].as_str()? {
        "Group" => Some(Subject::Group(SubjectName::as_bound(name))),
        "User" => Some(Subject::User(SubjectName::as_bound(name))),
        "ServiceAccount" => {
            let home = entry["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(namespace);
            let as_user = |_| {
                Subject::User(SubjectName::as_bound(&format!(
                    "system:serviceaccount:{home}:{name}"
                )))
            };
            Some(format!("{home}/{name}").parse().map_or_else(as_user, Subject::ServiceAccount))
        }
        _ => None,
    }
}

/// Whom a RoleBinding or a ClusterRoleBinding names.
pub fn subjects_of(binding: &Object) -> BTreeSet<Subject> {
    let namespace = binding.id.namespace.as_deref().unwrap_or_default();
    binding.subjects().filter_map(|entry| parse_subject(entry, namespace)).collect()
}

/// The position of `cluster_role` on the [`LADDER`].
pub fn rank(cluster_role: &str) -> Option<usize> {
    LADDER.iter().position(|it| *it == cluster_role)
}

/// Whether the rules of `role` let its holders create or change RoleBindings.
pub fn writes_role_bindings(role: &Object) -> bool {
    elements(&role["rules"]).iter().any(|rule| {
        let has = |field: &str, word: &str| {
            elements(&rule[field]).iter().any(|it| it == "*" || it == word)
        };
        has("apiGroups", RBAC_GROUP)
            && has("resources", &Kind::ROLE_BINDING.plural)
            && ["create", "update", "patch"].iter().any(|verb| has("verbs", verb))
    })
}

/// The name in a binding's `role_ref`, if that is a ClusterRole.
pub fn cluster_role_in(role_ref: &Value) -> Option<&str> {
    role_ref["name"].as_str().filter(|_| role_ref["kind"] == "ClusterRole")
}
