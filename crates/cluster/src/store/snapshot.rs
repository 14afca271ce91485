//! What refresh and plan have read so far. All resources of a run share it, and no write uses it.
//!
//! A provider is not told how many tenants its state has. So the first few are read one by one, and
//! the rest from cluster-wide LISTs once those have become the cheaper way.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenancy_core::object::{Object, ObjectId};
use tenancy_core::record::{Declaration, Records};
use tenancy_core::refusal::Outcome;
use tenancy_core::report::drift::Drift;
use tenancy_core::source::PodRanges;
use tenancy_core::traffic::Network;
use tokio::sync::OnceCell;

use crate::client::{Item, Query, Served, ServedApis};
use crate::error::Result;
use crate::memo::{Memo, lock};

/// So many tenants are always read one by one.
const ALWAYS_ONE_BY_ONE: usize = 2;
/// Reading one tenant by itself costs about as much as listing this many with all others.
const COST_OF_ONE: usize = 50;
/// The CLI asks for ten resources at about the same time. The first waits this long for the
/// others, so that a large state is recognised before anything is read one by one.
const GATHER: Duration = Duration::from_millis(15);

/// The items of a LIST by namespace, each in the order of their names.
pub(super) type Index = HashMap<Option<String>, Vec<Item>>;

#[derive(Default)]
pub(crate) struct Snapshot {
    tenants_seen: Mutex<HashSet<String>>,
    tenants_in_cluster: OnceCell<usize>,
    pub(super) objects: Memo<ObjectId, Option<Object>>,
    pub(super) lists: Memo<Query, Index>,
    /// For each tenant, the positions in the LIST of all namespaces of those that have its label.
    pub(super) labelled_namespaces: Memo<(), HashMap<String, Vec<usize>>>,
    /// The kinds of each `apiVersion`. Writes use this too, and forget it when a kind is missing.
    pub(super) kinds: Memo<String, Vec<Served>>,
    pub served_apis: Arc<Memo<(), ServedApis>>,
    pub pod_ranges: Memo<(), PodRanges>,
    pub network: Memo<(), Network>,
    pub(super) install_drift: OnceCell<Outcome<Drift>>,
    /// What other resources of this plan will make of their records.
    pub(super) planned: Mutex<Records>,
}

impl Snapshot {
    /// Notes that all of `tenants` are to be read.
    pub(super) fn expect_tenants<'a>(&self, tenants: impl Iterator<Item = &'a str>) {
        lock(&self.tenants_seen).extend(tenants.map(str::to_owned));
    }

    /// Notes that `tenant` is to be read, and says whether to use cluster-wide LISTs for it.
    pub(super) async fn prefers_lists<F>(
        &self,
        tenant: &str,
        count_tenants: impl FnOnce() -> F,
    ) -> Result<bool>
    where
        F: Future<Output = Result<usize>>,
    {
        let is_new = lock(&self.tenants_seen).insert(tenant.to_owned());
        if is_new && lock(&self.tenants_seen).len() <= ALWAYS_ONE_BY_ONE {
            tokio::time::sleep(GATHER).await;
        }
        let seen = lock(&self.tenants_seen).len();
        Ok(seen > ALWAYS_ONE_BY_ONE
            && seen * COST_OF_ONE > *self.tenants_in_cluster.get_or_try_init(count_tenants).await?)
    }

    /// Tells the resources that plan later what a record will be.
    pub fn announce(&self, declaration: impl Into<Declaration>) {
        lock(&self.planned).insert(declaration);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tenants are read one by one on a cluster that has `total`.
    async fn read_one_by_one(total: usize) -> usize {
        let snapshot = Snapshot::default();
        let mut count = 0;
        while !snapshot.prefers_lists(&count.to_string(), async || Ok(total)).await.unwrap() {
            count += 1;
        }
        count
    }

    #[tokio::test]
    async fn a_small_state_on_a_large_cluster_does_not_list_everything() {
        assert_eq!(read_one_by_one(40).await, ALWAYS_ONE_BY_ONE);
        assert_eq!(read_one_by_one(1000).await, 20);
    }

    #[tokio::test]
    async fn a_caller_that_names_many_tenants_beforehand_lists_from_the_first() {
        let (snapshot, names) = (Snapshot::default(), (0..1000).map(|it| it.to_string()));
        snapshot.expect_tenants(names.collect::<Vec<_>>().iter().map(String::as_str));
        assert!(snapshot.prefers_lists("0", async || Ok(1000)).await.unwrap());
    }
}
