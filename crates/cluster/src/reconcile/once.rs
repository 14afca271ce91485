//! `tenancy reconcile` without `--watch`: every job once, one after the other.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tenancy_core::model::{Spec, Tenant};

use super::job::{Job, POLL_INTERVAL};
use super::pools::PoolIndex;
use super::repair::{self, Repair};
use super::sleepers::hibernates;
use super::{HELM_RUNS, heartbeat, previews};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::memo::lock;
use crate::tasks::a_few_at_a_time;

/// What has come of each tenant for which there was anything to do.
type Repairs = BTreeMap<String, Result<Repair>>;

/// Runs each job that writes, for the tenants that need it. A tenant that fails holds up no other.
pub async fn once(cluster: &Cluster) -> Result<Repairs> {
    let store = &cluster.store;
    store.helm.limit_to(HELM_RUNS);
    let mut pass = Pass { cluster, pools: Mutex::default(), repairs: Repairs::new() };
    pass.run([Job::EndAccess]).await;
    heartbeat::beat(&store.client).await;
    pass.run(previews::tenants_with_expired(store).await?.into_iter().map(Job::EndPreviews)).await;
    pass.run(repair::drifted(cluster).await?.into_iter().map(Job::Repair)).await;

    let mut records = store.fresh().records(&Tenant::KIND).await?;
    records.retain(hibernates);
    let mut unfinished =
        pass.run(records.iter().map(|record| Job::Hibernate(record.name().to_owned()))).await;

    pass.pools = Mutex::new(PoolIndex::read(store).await?);
    let with_pools = lock(&pass.pools).tenants();
    pass.run(with_pools.into_iter().map(Job::Rebalance)).await;
    // A job that is still unfinished at the deadline fails.
    while !unfinished.is_empty() {
        tokio::time::sleep(POLL_INTERVAL).await;
        unfinished = pass.run(unfinished).await;
    }
    Ok(pass.repairs)
}

struct Pass<'a> {
    cluster: &'a Cluster,
    pools: Mutex<PoolIndex>,
    repairs: Repairs,
}

impl Pass<'_> {
    /// Returns the jobs that have to be run again.
    async fn run(&mut self, jobs: impl IntoIterator<Item = Job>) -> Vec<Job> {
        let mut unfinished = Vec::new();
        let run = async |job: Job| (job.run(self.cluster, &self.pools).await, job);
        for (result, job) in a_few_at_a_time(jobs.into_iter().map(run).collect()).await {
            match (result, job.tenant()) {
                (Ok(found), _) => {
                    unfinished.extend(found.is_unfinished.then_some(job));
                    for (tenant, repair) in found.repairs {
                        self.add(tenant, Ok(repair));
                    }
                }
                (Err(error), Some(tenant)) => self.add(tenant.to_owned(), Err(error)),
                // If access cannot be ended, the repairs try the same, and fail for their tenants.
                (Err(_), None) => {}
            }
        }
        unfinished
    }

    /// Adds the `result` of one job to those of its `tenant`, whose first error stays.
    fn add(&mut self, tenant: String, result: Result<Repair>) {
        if result.as_ref().is_ok_and(Repair::is_empty) {
            return;
        }
        match (self.repairs.entry(tenant).or_insert_with(|| Ok(Repair::default())), result) {
            (Ok(so_far), Ok(repair)) => {
                so_far.repaired.extend(repair.repaired);
                so_far.left.extend(repair.left);
                so_far.done.extend(repair.done);
                so_far.done.dedup();
            }
            (so_far @ Ok(_), error) => *so_far = error,
            (Err(_), _) => {}
        }
    }
}
