//! Bindings: roles for subjects that need not be members, for good or until some time.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Members, Selector};
use crate::names::{ClusterRoleName, NamespaceName, RoleName, dns_label};
use crate::object::elements;
use crate::schema::{Decoder, Inline, block, text};
use crate::time::{Deadline, Timestamp};

block! {
    /// Who gets which roles, and until when.
    pub struct Binding {
        /// A DNS label. Its RoleBindings have it as the label `tenancy.tf/binding`.
        name: BindingName,
        /// The ClusterRoles to bind.
        cluster_roles: BTreeSet<ClusterRoleName>,
        /// The Roles to bind, which each namespace has of its own. Its owners can change what those allow.
        roles since 3: BTreeSet<RoleName>,
        subjects: Inline<Members>,
        /// When the access ends, with a time zone, such as `2027-01-31T18:00:00Z`. From then on its
        /// RoleBindings are drift, and `tenancy reconcile` deletes them.
        expires: Option<Deadline>,
    }

    /// A binding in some of one tenant's namespaces.
    pub struct TenantBinding checked by TenantBinding::check {
        binding: Inline<Binding>,
        /// The namespaces, by full or listed name, `sandbox` or `self-service`. The default is all
        /// but the sandboxes.
        namespaces: BTreeSet<NamespaceName>,
    }

    /// A binding in the namespaces of many tenants.
    pub struct PlatformBinding checked by PlatformBinding::check {
        binding: Inline<Binding>,
        /// The namespaces, by the labels that the provider gives them. Without this block, all but
        /// the sandboxes.
        selector as "labelSelector": Option<Selector>,
    }
}

text! {
    /// The name of a binding. It has no dot, because a dot separates it from the ClusterRole in a
    /// RoleBinding's name.
    pub struct BindingName like DNS_LABEL checked by dns_label;
}

impl Binding {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|deadline| deadline.has_passed(now))
    }

    fn check(&self, decoder: &mut Decoder) {
        if self.role_refs().is_empty() {
            decoder.error_at(
                "cluster_roles",
                "the binding would grant nothing; list a ClusterRole, or a Role in `roles`",
            );
        }
    }
}

impl TenantBinding {
    fn check(&self, decoder: &mut Decoder) {
        self.binding.check(decoder);
    }
}

impl PlatformBinding {
    fn check(&self, decoder: &mut Decoder) {
        self.binding.check(decoder);
    }
}

/// Reports each name that two of the `binding` blocks have.
pub(super) fn check_names<'a>(bindings: impl Iterator<Item = &'a Binding>, decoder: &mut Decoder) {
    let mut names = BTreeSet::new();
    for duplicate in bindings.filter(|binding| !names.insert(&binding.name)) {
        decoder.error_at("binding", format!("two blocks are named {}; rename one", duplicate.name));
    }
}

/// `document` without its `binding` blocks.
pub(super) fn without_any(document: &Value) -> Value {
    let mut without = document.clone();
    if !elements(&document["binding"]).is_empty() {
        without["binding"] = Value::Array(Vec::new());
    }
    without
}
