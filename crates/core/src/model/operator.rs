//! Operators that serve one tenant, and see nothing of any other.

use std::collections::BTreeSet;

use crate::names::{ClusterRoleName, NamespaceName, ServiceAccountName, dns_label};
use crate::schema::{Decoder, block, text};

block! {
    /// An operator that belongs to one tenant.
    pub struct Operator checked by Operator::check {
        /// A DNS label. It is the operator's key in `watch_namespaces`, and the label
        /// `tenancy.tf/operator` of its RoleBindings.
        name: OperatorName,
        /// The operator's service account, as `namespace/name`. Whoever can run pods in that
        /// namespace can act as the operator.
        service_account: ServiceAccountName,
        /// The ClusterRoles that it needs, at least one. They are bound in each namespace that it
        /// serves, and never cluster-wide.
        cluster_roles: BTreeSet<ClusterRoleName>,
        /// The namespaces that it serves, by full or listed name. The default is all listed ones,
        /// and is refused if it runs in one that has other members than the rest.
        namespaces: BTreeSet<NamespaceName>,
    }
}

text! {
    /// The name of an operator. It has no dot, because a dot separates it from the ClusterRole in a
    /// RoleBinding's name.
    pub struct OperatorName like DNS_LABEL checked by dns_label;
}

impl Operator {
    fn check(&self, decoder: &mut Decoder) {
        if self.cluster_roles.is_empty() {
            decoder.error_at("cluster_roles", "the operator could do nothing; list a ClusterRole");
        }
    }
}
