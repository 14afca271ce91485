//! What the tenants of a workspace hold of its budget, as the workspace's record has it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Amounts, ResourceName};

/// A tenant's amounts rise here before its ResourceQuotas do, and fall after them. All tenants write this
/// one record, so of two that want the same room, one gets a conflict and looks again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocations {
    /// The resources for which every tenant has been counted.
    pub resources: BTreeSet<ResourceName>,
    /// By the tenants' names. A tenant lacks each resource that its quotas do not cap.
    pub tenants: BTreeMap<String, Amounts>,
}

impl Allocations {
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty()
    }

    /// Forgets each resource that `limits` lack, because nobody keeps its amounts up to date.
    pub fn keep_only(&mut self, limits: &Amounts) {
        self.resources.retain(|it| limits.contains_key(it));
        for amounts in self.tenants.values_mut() {
            amounts.retain(|it, _| self.resources.contains(it));
        }
        if self.is_empty() {
            self.tenants.clear();
        }
    }
}
