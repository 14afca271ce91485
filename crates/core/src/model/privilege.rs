//! Who is exempt from the protection policy, which keeps members from changing what the provider
//! manages, and who is denied whatever their rights.

use std::collections::BTreeSet;

use super::{Members, Subject};
use crate::keys;
use crate::names::SubjectName;
use crate::pattern::Pattern;
use crate::problem::Invalid;
use crate::schema::{block, text};

block! {
    /// Who is exempt from the protection policy.
    pub struct Privileged {
        /// RE2 expressions for the platform's namespaces. Their service accounts are privileged,
        /// and no tenant can have them.
        namespaces: Vec<Pattern>,
        /// User names.
        users: BTreeSet<Matcher>,
        /// Group names.
        groups: BTreeSet<Matcher>,
        /// Service accounts, as `namespace/name`. An expression is matched against
        /// `system:serviceaccount:namespace:name`.
        service_accounts: BTreeSet<AccountMatcher>,
    }

    /// Restrictions that apply even to privileged users.
    pub struct NamespaceAccessPolicy {
        /// Who may not change or delete tenants' namespaces, or what the provider put there,
        /// whatever their rights. An apply by one of them is refused.
        deny: Identities,
    }

    /// Users, groups and service accounts. A name that starts with `^` is an RE2 expression.
    pub struct Identities {
        /// User names.
        users: BTreeSet<Matcher>,
        /// Group names.
        groups: BTreeSet<Matcher>,
        /// Service accounts, as `namespace/name`. An expression is matched against
        /// `system:serviceaccount:namespace:name`.
        service_accounts: BTreeSet<AccountMatcher>,
    }

    /// What the protection policy lets members do.
    pub struct Protection {
        /// Members may bind roles to subjects outside their tenant.
        allow_outsider_bindings: bool,
        /// Outsiders whom members may bind roles to, such as a monitoring system. They are never
        /// reported, and never taken out of a binding that the provider did not make.
        allowed_subjects since 2: Members,
        /// Members may create NetworkPolicies that allow traffic which the tenant's isolation
        /// blocks.
        allow_open_network_policies: bool,
    }
}

text! {
    /// A name, or an expression if it starts with `^`.
    pub struct Matcher checked by pattern_or::<SubjectName>;
    /// A service account, or an expression if it starts with `^`.
    pub struct AccountMatcher checked by pattern_or::<crate::names::ServiceAccountName>;
}

fn pattern_or<T: std::str::FromStr<Err = Invalid>>(text: &str) -> Result<(), Invalid> {
    if text.starts_with('^') {
        text.parse::<Pattern>().map(drop)
    } else {
        text.parse::<T>().map(drop)
    }
}

fn matches(matcher: &str, name: &str) -> bool {
    if matcher.starts_with('^') {
        matcher.parse::<Pattern>().is_ok_and(|pattern| pattern.matches(name))
    } else {
        matcher == name
    }
}

impl Privileged {
    /// What the user name of every tenant's Argo CD deployer starts with. A deployer acts for a
    /// team's repository, so it is never privileged, whatever matches its name or its groups.
    pub fn deployer_prefix() -> String {
        format!("system:serviceaccount:{}:deployer-", keys::SYSTEM_NAMESPACE)
    }

    pub fn identities(&self) -> Identities {
        let Self { users, groups, service_accounts, .. } = self.clone();
        Identities { users, groups, service_accounts }
    }

    pub fn includes(&self, subject: &Subject) -> bool {
        if Self::covers_a_deployer(subject) {
            return false;
        }
        let identities = self.identities();
        let is_privileged_namespace =
            |namespace| self.namespaces.iter().any(|pattern| pattern.matches(namespace));
        subject.service_account_namespace().is_some_and(is_privileged_namespace)
            || match subject {
                Subject::User(name) => identities.include(name, &[]),
                Subject::ServiceAccount(account) => identities.include(&account.user_name(), &[]),
                Subject::Group(name) => self.groups.iter().any(|matcher| matches(matcher, name)),
            }
    }

    fn covers_a_deployer(subject: &Subject) -> bool {
        match subject {
            Subject::User(name) => name.starts_with(&Self::deployer_prefix()),
            Subject::ServiceAccount(it) => it.user_name().starts_with(&Self::deployer_prefix()),
            Subject::Group(_) => {
                subject.service_account_namespace() == Some(keys::SYSTEM_NAMESPACE)
            }
        }
    }
}

impl Identities {
    /// The matchers for user names, including service accounts under their user names.
    pub fn user_matchers(&self) -> impl Iterator<Item = String> {
        let accounts = self.service_accounts.iter().map(|account| match account.split_once('/') {
            Some((namespace, name)) if !account.starts_with('^') => {
                format!("system:serviceaccount:{namespace}:{name}")
            }
            _ => account.to_string(),
        });
        self.users.iter().map(ToString::to_string).chain(accounts)
    }

    /// Whether `user`, or any of the user's `groups`, is among these identities.
    pub fn include(&self, user: &str, groups: &[&str]) -> bool {
        self.user_matchers().any(|matcher| matches(&matcher, user))
            || self.groups.iter().any(|matcher| groups.iter().any(|group| matches(matcher, group)))
    }

    pub fn is_empty(&self) -> bool {
        self.users.is_empty() && self.groups.is_empty() && self.service_accounts.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::Decoder;

    #[test]
    fn no_expression_makes_a_deployer_privileged() {
        let wide = json!({ "namespaces": ["-system$"], "users": ["^system:"], "groups": ["^sys"] });
        let privileged: Privileged = Decoder::read(&wide).unwrap();
        for (subject, expected) in [
            ("ServiceAccount tenancy-system/deployer-team", false),
            ("User system:serviceaccount:tenancy-system:deployer-team", false),
            ("Group system:serviceaccounts:tenancy-system", false),
            ("ServiceAccount tenancy-system/reconcile", true),
            ("ServiceAccount flux-system/deployer-team", true),
            ("Group system:serviceaccounts:flux-system", true),
        ] {
            assert_eq!(
                privileged.includes(&Subject::parse(subject).unwrap()),
                expected,
                "{subject}"
            );
        }
    }
}
