//! All that the provider has on a cluster: its workspaces and tenants, and what is amiss with them.

use std::collections::{BTreeMap, BTreeSet};

use super::drift::Drift;
use super::endings::{Ending, Temporary};
use super::hosts::SharedHost;
use super::usage::{Capacity, Usage};
use crate::diff::foreign::ForeignObject;
use crate::model::{Amounts, Exception, ResourceName};
use crate::object::ObjectId;
use crate::quantity::Quantity;
use crate::words;

/// A part of a report, or why it could not be read.
pub type Readable<T> = Result<T, String>;

/// The status of all tenants or of one, and of what they share.
#[derive(Clone, Debug)]
pub struct Overview {
    pub workspaces: Vec<WorkspaceStatus>,
    pub tenants: Vec<TenantStatus>,
    pub endings: BTreeSet<Ending>,
    pub install_drift: Drift,
    pub policy_drift: Drift,
    /// Each released namespace, with the tenant that it came from.
    pub released: BTreeMap<String, String>,
    pub unrecorded: Unrecorded,
    /// The objects from before an adoption that can go.
    pub superseded: Vec<ObjectId>,
    /// The shared hosts that concern a tenant's namespace.
    pub shared_hosts: Readable<Vec<SharedHost>>,
    /// The sum of the shown tenants' quotas against the nodes.
    pub capacity: Readable<Vec<Capacity>>,
    /// The records whose last write has not finished, each with its phase.
    pub unfinished: Vec<(ObjectId, String)>,
    pub retired: Vec<ObjectId>,
}

/// What has a tenant's label, though no record accounts for it.
#[derive(Clone, Debug, Default)]
pub struct Unrecorded {
    /// Each namespace that is not released either, with the tenant that its label names.
    pub namespaces: BTreeMap<String, String>,
    /// The provider's bindings outside those namespaces.
    pub bindings: Vec<ObjectId>,
}

#[derive(Clone, Debug)]
pub struct WorkspaceStatus {
    pub name: String,
    pub tenants: Vec<String>,
    /// `None` if its record is not valid.
    pub budget: Option<BTreeMap<ResourceName, BudgetUse>>,
    pub allocated_by_tenant: BTreeMap<String, Amounts>,
}

/// One resource of a workspace's budget.
#[derive(Clone, Debug)]
pub struct BudgetUse {
    pub limit: Quantity,
    /// The sum of the tenants' quotas.
    pub allocated: Quantity,
    /// How many tenants have no cap on it.
    pub uncapped: usize,
}

#[derive(Clone, Debug)]
pub struct TenantStatus {
    pub name: String,
    pub phase: String,
    pub workspace: Option<String>,
    pub description: Option<String>,
    /// The name of the quota that it names or inherits.
    pub quota: String,
    pub usage: Usage,
    /// The namespaces in no environment, and those of each.
    pub environments: Vec<EnvironmentUsage>,
    /// The namespaces whose quota has gone because they were deleted.
    pub deleted: Vec<String>,
    /// The namespaces that are being deleted, with what is still in them.
    pub terminating: BTreeMap<String, Usage>,
    /// The namespaces whose purge waits for approval.
    pub queued: Vec<String>,
    pub asleep: Vec<String>,
    pub cordoned: Vec<String>,
    pub drift: Drift,
    /// Why its drift could not be checked, which `drift` says too.
    pub unchecked: Option<String>,
    pub foreign: Vec<ForeignObject>,
    /// Each `inbound` or `outbound` block whose traffic does not flow, with the cause.
    pub unconnected: Vec<(String, String)>,
    pub exceptions: Vec<ExceptionStatus>,
    /// The RoleBindings and NetworkPolicies that have expired, and are still in force.
    pub overdue: Vec<ObjectId>,
}

/// The use in one of a tenant's environments, or in its namespaces that are in none.
#[derive(Clone, Debug, Default)]
pub struct EnvironmentUsage {
    pub environment: Option<String>,
    /// The name of the quota that holds there.
    pub quota: String,
    pub namespaces: BTreeMap<String, Usage>,
    pub usage: Usage,
}

#[derive(Clone, Debug)]
pub struct ExceptionStatus {
    pub exception: Exception,
    /// The objects that depend on it, if that could be told.
    pub users: Option<Vec<ObjectId>>,
}

impl Overview {
    /// Whether there is no drift, no access that no record accounts for, and no foreign object but the `accepted`.
    pub fn is_clean(&self, accepted: &[String]) -> bool {
        let mut foreign = self.tenants.iter().flat_map(|it| &it.foreign);
        self.drifts().all(Drift::is_empty)
            && foreign.all(|it| accepted.contains(&it.finding_id()))
            && self.unrecorded.bindings.is_empty()
    }

    /// The drift of each tenant, of the install and of the policies.
    pub fn drifts(&self) -> impl Iterator<Item = &Drift> {
        self.tenants.iter().map(|it| &it.drift).chain([&self.install_drift, &self.policy_drift])
    }

    /// Each exception, after the name of its tenant.
    pub fn exceptions(&self) -> impl Iterator<Item = (&str, &ExceptionStatus)> {
        self.tenants
            .iter()
            .flat_map(|tenant| tenant.exceptions.iter().map(|it| (&*tenant.name, it)))
    }

    /// The exception whose end `ending` is, if it is one's.
    pub fn exception_of(&self, ending: &Ending) -> Option<&ExceptionStatus> {
        if ending.kind != Temporary::Exception {
            return None;
        }
        let tenant = self.tenants.iter().find(|it| it.name == ending.tenant)?;
        tenant.exceptions.iter().find(|it| *it.exception.name == *ending.name)
    }
}

impl TenantStatus {
    /// Each namespace that the record holds, with its use.
    pub fn held(&self) -> impl Iterator<Item = (&String, &Usage)> {
        self.environments.iter().flat_map(|it| &it.namespaces)
    }

    /// Each namespace that it holds or that is being deleted, with its use.
    pub fn namespaces(&self) -> impl Iterator<Item = (&String, &Usage)> {
        self.held()
            .filter(|(name, _)| !self.terminating.contains_key(*name))
            .chain(&self.terminating)
    }

    /// The quota of each namespace. A deleted one has none, but nothing can start in it.
    pub fn quotas(&self) -> impl Iterator<Item = &Usage> {
        self.held().filter(|(name, _)| !self.deleted.contains(name)).map(|(_, usage)| usage)
    }

    /// The state of its namespace `name`, in a word or two.
    pub fn state_of(&self, name: &String) -> &'static str {
        if self.terminating.contains_key(name) {
            "terminating"
        } else if self.deleted.contains(name) {
            "deleted"
        } else {
            namespace_state(self.asleep.contains(name), self.cordoned.contains(name))
        }
    }
}

/// The state of a namespace that is not being deleted.
pub fn namespace_state(is_asleep: bool, is_cordoned: bool) -> &'static str {
    match (is_asleep, is_cordoned) {
        (true, true) => "asleep,cordoned",
        (true, false) => "asleep",
        (false, true) => "cordoned",
        (false, false) => "active",
    }
}

impl ExceptionStatus {
    pub fn is_unused(&self) -> bool {
        self.users.as_ref().is_some_and(Vec::is_empty)
    }

    /// Its rule, its users and its reason, in a few words.
    pub fn describe(&self) -> String {
        let users = match &self.users {
            None => "use not checked".to_owned(),
            Some(users) if users.is_empty() => "unused".to_owned(),
            Some(users) => format!("used by {}", words::list(users)),
        };
        let reason =
            self.exception.reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{reason}, {users}", self.exception.rule)
    }
}
