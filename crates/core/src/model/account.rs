//! A service account that the provider makes in some of a tenant's namespaces.

use std::collections::{BTreeMap, BTreeSet};

use super::Role;
use super::metadata::check_annotations;
use crate::keys;
use crate::names::{MetadataKey, NamespaceName, ServiceAccountName, dns_label};
use crate::problem::{Invalid, invalid};
use crate::schema::{Decoder, block, choice, text};

block! {
    /// A service account.
    pub struct Account checked by Account::check {
        /// A DNS label. An account of that name that exists already is taken over.
        name: AccountName,
        /// The namespaces, by full or listed name, `sandbox` or `self-service`. The default is all
        /// but the sandboxes.
        namespaces: BTreeSet<NamespaceName>,
        /// `owner`, `editor`, `viewer` or by default `none`. Each account has it in its own namespace
        /// only. Whoever can run pods there can act as the account.
        role: AccountRole,
        /// Annotations, such as a cloud's role.
        annotations: BTreeMap<MetadataKey, String>,
    }
}

choice! {
    /// Whose ClusterRoles an account gets.
    pub enum AccountRole or None {
        Owner = "owner",
        Editor = "editor",
        Viewer = "viewer",
        None = "none",
    }
}

text! {
    /// The name of an account.
    pub struct AccountName like DNS_LABEL checked by account_name;
}

fn account_name(text: &str) -> Result<(), Invalid> {
    if keys::is_own_name(text) {
        invalid!("the names tenancy and tenancy-* are the provider's; choose another");
    }
    dns_label(text)
}

impl Account {
    pub fn role(&self) -> Option<Role> {
        match self.role {
            AccountRole::Owner => Some(Role::Owner),
            AccountRole::Editor => Some(Role::Editor),
            AccountRole::Viewer => Some(Role::Viewer),
            AccountRole::None => None,
        }
    }

    /// The account in `namespace`.
    pub fn within(&self, namespace: &NamespaceName) -> ServiceAccountName {
        format!("{namespace}/{}", self.name).parse().expect("both parts are DNS labels")
    }

    fn check(&self, decoder: &mut Decoder) {
        check_annotations(
            self.annotations.iter().map(|(key, value)| (key.as_str(), value)),
            decoder,
        );
    }
}
