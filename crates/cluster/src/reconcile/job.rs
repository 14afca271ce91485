//! Each thing that reconcile does. `once` and `leader` differ only in when they run a [`Job`].

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use tenancy_core::time::Timestamp;

use super::metrics::Task;
use super::pools::PoolIndex;
use super::repair::{self, Repair};
use super::{heartbeat, hibernate, previews, rebalance};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::memo::lock;
use crate::tenant;

pub const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// One piece of work. The text in a variant is the name of its tenant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Job {
    /// Ends the bindings and the connections that have expired, in all tenants.
    EndAccess,
    /// Deletes the previews whose `ttl` has run out.
    EndPreviews(String),
    /// Looks at all tenants, for drift that no watch has shown.
    Resync,
    Repair(String),
    /// Puts namespaces to sleep and wakes them.
    Hibernate(String),
    /// Moves the shares of pools.
    Rebalance(String),
}

/// What a [`Job`] has done and found.
#[derive(Default)]
pub struct Findings {
    /// What was done and what is left, each with its tenant.
    pub repairs: Vec<(String, Repair)>,
    /// The tenants that need a [`Job::Repair`].
    pub drifted: Vec<String>,
    /// When the same job is next due.
    pub next_run: Option<Timestamp>,
    /// Whether it waits for something that no watch shows, and is to be run again after [`POLL_INTERVAL`].
    /// To wait within the job would hold up other tenants.
    pub is_unfinished: bool,
}

impl Job {
    /// Does the work. `pools` tells what waits for quota at each moment.
    pub async fn run(&self, cluster: &Cluster, pools: &Mutex<PoolIndex>) -> Result<Findings> {
        let store = &cluster.store;
        let mut found = Findings::default();
        let mut repair = Repair::default();
        match self {
            Self::EndAccess => {
                let mut store = store.clone();
                store.client = store.client.hedged();
                for (tenant, repaired) in Box::pin(tenant::end_expired(&store)).await? {
                    found.repairs.push((tenant, Repair { repaired, ..Repair::default() }));
                }
            }
            Self::EndPreviews(tenant) => repair = Box::pin(previews::expire(store, tenant)).await?,
            Self::Resync => {
                heartbeat::beat(&store.client).await;
                found.drifted = Box::pin(repair::drifted(cluster)).await?;
            }
            Self::Repair(tenant) => repair = Box::pin(repair::repair(cluster, tenant)).await?,
            Self::Hibernate(tenant) => match Box::pin(hibernate::take_step(store, tenant)).await? {
                Ok(hibernated) => {
                    found.is_unfinished = hibernated.is_unfinished();
                    repair.done.extend(hibernated.done.into_values());
                    found.next_run = hibernated.next_change;
                }
                Err(refusals) => repair.left.add_refusals(refusals.iter()),
            },
            Self::Rebalance(tenant) => {
                let demands = || lock(pools).demands_of(tenant);
                match Box::pin(rebalance::follow_use(store, tenant, demands)).await? {
                    Ok(rebalanced) => {
                        repair.done = rebalanced.moves;
                        if rebalanced.has_drift {
                            found.drifted.push(tenant.clone());
                        }
                    }
                    Err(refusals) => repair.left.add_refusals(refusals.iter()),
                }
            }
        }
        found.repairs.extend(self.tenant().map(|tenant| (tenant.to_owned(), repair)));
        Ok(found)
    }

    /// The job's tenant, unless it is for all of them.
    pub fn tenant(&self) -> Option<&str> {
        match self {
            Self::EndPreviews(tenant)
            | Self::Repair(tenant)
            | Self::Hibernate(tenant)
            | Self::Rebalance(tenant) => Some(tenant),
            Self::EndAccess | Self::Resync => None,
        }
    }

    /// The kind of the job, as the metrics name it.
    pub(super) fn task(&self) -> Task {
        match self {
            Self::EndAccess => Task::Access,
            Self::EndPreviews(_) => Task::Previews,
            Self::Resync => Task::Resync,
            Self::Repair(_) => Task::Repair,
            Self::Hibernate(_) => Task::Hibernation,
            Self::Rebalance(_) => Task::Pools,
        }
    }
}

/// Names the job in the log, before the word "failed".
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EndAccess => "the end of expired access",
            Self::EndPreviews(_) => "the deletion of the previews",
            Self::Resync => "a look at all tenants",
            Self::Repair(_) => "the repair",
            Self::Hibernate(_) => "the hibernation",
            Self::Rebalance(_) => "a look at the pools",
        })?;
        self.tenant().map_or(Ok(()), |tenant| write!(f, " of tenant {tenant}"))
    }
}
