//! A workspace: the settings that a group of tenants share.

use serde_json::Value;

use super::binding::{self, PlatformBinding, check_names};
use super::metadata::Metadata;
use super::resource::{Amounts, check_each, lowest_by_counted_name};
use super::{API_VERSION, Guardrails, Network, Spec};
use crate::guardrail::Enforcement;
use crate::names::{ObjectName, WorkspaceName};
use crate::object::Kind;
use crate::problem::invalid;
use crate::schema::{Decoder, Inline, Overrides, block};

block! {
    /// A group of tenants, such as a department. Its settings replace the integration config's, and a
    /// tenant's replace its. A change reaches each of its tenants in the same apply.
    pub struct Workspace checked by Workspace::check_together {
        /// A DNS label. Its tenants' namespaces have it as the label `tenancy.tf/workspace`. Changing
        /// it replaces the workspace.
        name: WorkspaceName,
        /// The most of each resource that the quotas of all of its tenants may admit together. Each
        /// tenant's quotas must cap these resources.
        budget: Amounts,
        /// The name of the `tenancy_quota` of each of its tenants that names none.
        default_quota: Option<ObjectName>,
        metadata: Inline<Metadata>,
        /// Gives roles to some subjects in the namespaces of its tenants, without making them
        /// members.
        binding as "bindings": Vec<PlatformBinding>,
        /// The `BLOCK` of each of its tenants that has none.
        guardrails: Overrides<Guardrails>,
        /// `deny`, `warn` or `audit`, for its tenants that set no `enforcement`.
        enforcement: Option<Enforcement>,
        /// Network isolation. Its switches override the platform's, and its lists add to the
        /// platform's.
        network: Network,
        /// Rules for removing its tenants' namespaces. They add to the integration config's, and no
        /// tenant can loosen them.
        deletion: WorkspaceDeletion,
    }

    /// A workspace's rules for removing namespaces.
    pub struct WorkspaceDeletion {
        /// Make each purge revoke access and then wait for `tenancy deletions approve`.
        require_approval: bool,
        /// Act as if each of its tenants had set `purge_only_if_empty`.
        only_if_empty: bool,
        /// Never move a namespace from another tenant to one of its tenants, or the other way.
        forbid_reuse: bool,
    }
}

impl Workspace {
    /// The first revision that knows workspaces.
    const SINCE: u32 = 3;

    /// Its `budget`, with each resource under the name by which a quota counts it.
    pub fn limits(&self) -> Amounts {
        lowest_by_counted_name(&self.budget)
    }

    fn check_together(&self, decoder: &mut Decoder) {
        check_each("budget", &self.budget, decoder, |name, amount| match name.working_name() {
            Some(working) => invalid!("Kubernetes counts nothing against {name}; write {working}"),
            None => name.check_in_quota(amount),
        });
        self.metadata.check(decoder);
        check_names(self.binding.iter().map(|it| &*it.binding), decoder);
    }
}

impl Spec for Workspace {
    const KIND: Kind = Kind::new(API_VERSION, "Workspace", "workspaces");
    const TYPE_NAME: &str = "tenancy_workspace";

    fn record_name(&self) -> String {
        self.name.to_string()
    }

    fn revision_for(_: &Value) -> u32 {
        Self::SINCE
    }

    /// Its rules go on holding, but whoever it has let into tenants is out.
    fn once_retired(document: &Value) -> Value {
        binding::without_any(document)
    }
}
