//! A tenant's members and their roles.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::binding::{TenantBinding, check_names};
use crate::names::{ServiceAccountName, SubjectName};
use crate::schema::{Decoder, block, choice};

block! {
    /// Who belongs to a tenant.
    pub struct AccessControl checked by AccessControl::check {
        /// Members who run the tenant. By default they get the ClusterRole `admin` in its
        /// namespaces.
        owners: Members,
        /// Members who change workloads. By default they get the ClusterRole `edit`.
        editors: Members,
        /// Members who only read. By default they get the ClusterRole `view`.
        viewers: Members,
        /// Gives roles to some subjects in some namespaces, without making them members.
        binding as "bindings" since 2: Vec<TenantBinding>,
    }

    /// Users, groups and service accounts.
    pub struct Members {
        /// User names, exactly as the cluster's authenticator gives them.
        users: BTreeSet<SubjectName>,
        /// Group names, exactly as the cluster's authenticator gives them.
        groups: BTreeSet<SubjectName>,
        /// Service accounts, each as `namespace/name`.
        service_accounts: BTreeSet<ServiceAccountName>,
    }
}

choice! {
    /// A member's role in a tenant, from most to least privileged.
    pub enum Role {
        Owner = "owner",
        Editor = "editor",
        Viewer = "viewer",
    }
}

/// A subject of a RoleBinding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", content = "name")]
pub enum Subject {
    User(SubjectName),
    Group(SubjectName),
    ServiceAccount(ServiceAccountName),
}

impl Subject {
    /// Reads a subject as it is displayed, such as `User jo`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(' ')? {
            ("User", name) => name.parse().ok().map(Self::User),
            ("Group", name) => name.parse().ok().map(Self::Group),
            ("ServiceAccount", name) => name.parse().ok().map(Self::ServiceAccount),
            _ => None,
        }
    }

    /// The namespace of the service account, if the subject is one or is a namespace's group of
    /// them. A service account may also be written as a user name.
    pub fn service_account_namespace(&self) -> Option<&str> {
        match self {
            Self::ServiceAccount(account) => Some(account.parts().0),
            Self::User(name) => {
                Some(name.strip_prefix("system:serviceaccount:")?.split_once(':')?.0)
            }
            Self::Group(name) => name.strip_prefix("system:serviceaccounts:"),
        }
    }

    /// Whether both name the same identity. A service account can also be named as a user.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::ServiceAccount(account), Self::User(user))
            | (Self::User(user), Self::ServiceAccount(account)) => account.user_name() == **user,
            _ => self == other,
        }
    }

    /// Whether `subjects` has this identity, under either name of a service account.
    pub fn is_in(&self, subjects: &BTreeSet<Self>) -> bool {
        subjects.contains(self)
            || (self.service_account_namespace().is_some()
                && subjects.iter().any(|other| other.is_same_as(self)))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) if !name.is_plain() => write!(f, "User {:?}", name.as_str()),
            Self::Group(name) if !name.is_plain() => write!(f, "Group {:?}", name.as_str()),
            Self::User(name) => write!(f, "User {name}"),
            Self::Group(name) => write!(f, "Group {name}"),
            Self::ServiceAccount(name) => write!(f, "ServiceAccount {name}"),
        }
    }
}

/// A subject in a role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    pub role: Role,
    #[serde(flatten)]
    pub subject: Subject,
}

impl Member {
    /// Reads a member as it is displayed, such as `owner User jo`.
    pub fn parse(text: &str) -> Option<Self> {
        let (role, subject) = text.split_once(' ')?;
        Some(Self { role: role.parse().ok()?, subject: Subject::parse(subject)? })
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.role, self.subject)
    }
}

impl AccessControl {
    pub fn in_role(&self, role: Role) -> &Members {
        match role {
            Role::Owner => &self.owners,
            Role::Editor => &self.editors,
            Role::Viewer => &self.viewers,
        }
    }

    /// Everyone who is listed, once for each role.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        (Role::ALL.iter()).flat_map(|&role| {
            self.in_role(role).subjects().map(move |subject| Member { role, subject })
        })
    }

    fn check(&self, decoder: &mut Decoder) {
        check_names(self.binding.iter().map(|it| &*it.binding), decoder);
    }
}

impl Members {
    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        (self.users.iter().cloned().map(Subject::User))
            .chain(self.groups.iter().cloned().map(Subject::Group))
            .chain(self.service_accounts.iter().cloned().map(Subject::ServiceAccount))
    }
}
