//! An environment: some of a tenant's namespaces, with settings of their own.

use std::collections::BTreeSet;

use super::metadata::Metadata;
use super::{Guardrails, Network};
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
        guardrails: Overrides<Guardrails>,
        /// `deny`, `warn` or `audit`. The default is the tenant's.
        enforcement: Option<Enforcement>,
        /// Network isolation. Its switches override the tenant's, and its lists add to the
        /// tenant's.
        network: Network,
    }
}

impl Environment {
    fn check(&self, decoder: &mut Decoder) {
        if self.namespaces.is_empty() {
            decoder.error_at("namespaces", "it has none; list some of the tenant's namespaces");
        }
        self.metadata.check(decoder);
    }
}
