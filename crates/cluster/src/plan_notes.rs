//! What the resources of one plan tell each other.
//!
//! Each resource plans by itself and in no fixed order. So a clash between two of them is found by
//! whichever comes second.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use tenancy_core::budget::Claims;
use tenancy_core::report::hosts::SharedHost;
use tokio::sync::OnceCell;

/// The hosts that each tenant lists, or will once this plan is applied.
pub(crate) type Hosts = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct PlanNotes {
    /// Read from the records when the first tenant lists a new host.
    pub(crate) hosts: OnceCell<Mutex<Hosts>>,
    /// Read when the first tenant with namespaces changes, or why that failed.
    pub(crate) shared_hosts: OnceCell<Result<Vec<SharedHost>, String>>,
    pub(crate) claims: Mutex<PlannedClaims>,
    /// Whether the integration config has been planned with a `reconcile` block.
    pub(crate) has_reconcile_block: AtomicBool,
    /// Whether some resource has asked if reconcile runs.
    pub(crate) has_asked_for_reconcile: AtomicBool,
}

/// The resource whose plan has worked out what a tenant will need of its workspace's budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claimant {
    Tenant,
    /// A quota, a workspace or the integration config, which knows the tenant only as it is stored.
    SharedRecord,
}

/// What the tenants that this plan changes will need of their workspaces' budgets.
#[derive(Default)]
pub(crate) struct PlannedClaims {
    by_tenants: Claims,
    by_shared_records: Claims,
    /// How many resources have added theirs.
    pub count: usize,
}

impl PlannedClaims {
    pub fn add(&mut self, claimant: Claimant, claims: Claims) {
        match claimant {
            Claimant::Tenant => self.by_tenants.extend(claims),
            Claimant::SharedRecord => self.by_shared_records.extend(claims),
        }
        self.count += 1;
    }

    /// Whether the plan of `tenant` itself has added its claim.
    pub fn is_planned(&self, tenant: &str) -> bool {
        self.by_tenants.contains_key(tenant)
    }

    pub fn all(&self) -> Claims {
        self.by_shared_records.clone().into_iter().chain(self.by_tenants.clone()).collect()
    }
}
