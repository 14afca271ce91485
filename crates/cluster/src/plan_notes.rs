//! What the resources of one plan tell each other.
//!
//! Each resource plans by itself and in no fixed order. So a clash between two of them is found by
//! whichever comes second.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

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
    /// Whether the integration config has been planned with a `reconcile` block.
    pub(crate) has_reconcile_block: AtomicBool,
    /// Whether some resource has asked if reconcile runs.
    pub(crate) has_asked_for_reconcile: AtomicBool,
}
