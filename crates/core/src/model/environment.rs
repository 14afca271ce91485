//! An environment: some of a tenant's namespaces, with settings of their own.

use std::collections::BTreeSet;

use super::metadata::Metadata;
use super::{Guardrails, Hibernation, Members, Network};
use crate::guardrail::Enforcement;
use crate::names::{EnvironmentName, NamespaceName, ObjectName};
use crate::schema::{Decoder, Inline, Overrides, block};

block! {
    /// Settings for some of a tenant's namespaces.
    pub struct Environment checked by Environment::check {
        /// A DNS label. Its namespaces have it as the label `tenancy.tf/environment`.
        name: EnvironmentName,
        /// Its namespaces, by full or listed name; `sandbox` and `self-service` stand for every
        /// namespace of that sort. A namespace can be in one environment only.
        namespaces: BTreeSet<NamespaceName>,
        /// The name of a `tenancy_quota`, which is then a budget for these namespaces alone. By
        /// default they share the tenant's.
        quota: Option<ObjectName>,
        metadata: Inline<Metadata>,
        /// Who has which role here. A role that is left out has the tenant's members.
        access_control: EnvironmentAccess,
        /// Replaces the tenant's `BLOCK`.
        guardrails: Overrides<Guardrails>,
        /// `deny`, `warn` or `audit`. The default is the tenant's.
        enforcement: Option<Enforcement>,
        /// Network isolation. Its switches override the tenant's, and its lists add to the
        /// tenant's.
        network: Network,
        /// Whether these namespaces are frozen. The default is the tenant's `cordoned`.
        cordoned: Option<bool>,
        /// Replaces the tenant's schedule. With an empty block, these namespaces have none.
        hibernation: Option<Hibernation>,
    }

    /// The roles whose members are not the tenant's. An empty block gives a role to nobody.
    pub struct EnvironmentAccess {
        /// Replaces the tenant's `owners`.
        owners: Option<Members>,
        /// Replaces the tenant's `editors`.
        editors: Option<Members>,
        /// Replaces the tenant's `viewers`.
        viewers: Option<Members>,
    }
}

impl Environment {
    /// Whether it replaces the members of any role.
    pub fn has_own_members(&self) -> bool {
        let EnvironmentAccess { owners, editors, viewers } = &self.access_control;
        owners.is_some() || editors.is_some() || viewers.is_some()
    }

    fn check(&self, decoder: &mut Decoder) {
        if self.namespaces.is_empty() {
            decoder.error_at("namespaces", "it has none; list some of the tenant's namespaces");
        }
        self.metadata.check(decoder);
    }
}
