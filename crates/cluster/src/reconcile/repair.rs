//! Finds the tenants that have drifted, and repairs them.

use std::sync::Mutex;

use tenancy_core::disclosure::Disclosure;
use tenancy_core::model::{Spec, Tenant};
use tenancy_core::object::Object;
use tenancy_core::record::Record;
use tenancy_core::report::drift::Drift;

use crate::cluster::Cluster;
use crate::error::Result;
use crate::memo::lock;
use crate::store::Mode;
use crate::tasks::a_few_at_a_time;
use crate::{or_refuse, tenant};

/// What a repair of one tenant found.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    pub repaired: Drift,
    /// What only an apply can repair, or what has to pass first.
    pub left: Drift,
    /// What else was done, which was no drift. Each is a line.
    pub done: Vec<String>,
}

impl Repair {
    pub(super) fn is_empty(&self) -> bool {
        self.repaired.is_empty() && self.left.is_empty() && self.done.is_empty()
    }

    /// One line for each object.
    pub fn lines(&self, disclosure: Disclosure) -> impl Iterator<Item = String> {
        let parts = [("repaired", &self.repaired), ("not repaired", &self.left)];
        let of_drift = parts.into_iter().flat_map(move |(outcome, drift)| {
            drift
                .describe(disclosure)
                .into_iter()
                .map(move |(id, difference)| format!("{outcome} {id}: {difference}"))
        });
        of_drift.chain(self.done.iter().cloned())
    }
}

/// The tenants that have drifted, or that could not be read, from one shared snapshot.
pub(super) async fn drifted(cluster: &Cluster) -> Result<Vec<String>> {
    let cluster = &cluster.with_new_snapshot();
    // Only ten records are parsed at any time.
    let names = cluster.store.reader(Mode::Refresh).names(&Tenant::KIND).await?;
    cluster.store.expect_tenants(names.iter().map(String::as_str));
    let look = async |name: &String| {
        let drift = async {
            let reader = cluster.store.reader_for(Mode::Refresh, name).await?;
            drift_if_live(cluster, reader.get(&Tenant::KIND.named(name)).await?).await
        };
        (!Box::pin(drift).await.is_ok_and(|drift| drift.is_empty())).then(|| name.clone())
    };
    Ok(a_few_at_a_time(names.iter().map(look).collect()).await.into_iter().flatten().collect())
}

/// The drift of the tenant with this `record`. One that no state wants to exist has none.
async fn drift_if_live(cluster: &Cluster, record: Option<Object>) -> Result<Drift> {
    match record.map(Record::salvage).filter(|record| record.status.phase.is_live()) {
        Some(record) => Box::pin(tenant::drift_of(cluster, &record)).await,
        None => Ok(Drift::default()),
    }
}

/// Repairs the tenant `name`. It looks first, so that a tenant without drift costs no lock and no write.
pub(super) async fn repair(cluster: &Cluster, name: &str) -> Result<Repair> {
    let id = Tenant::KIND.named(name);
    let look = async || {
        drift_if_live(&cluster.with_new_snapshot(), cluster.store.fresh().get(&id).await?).await
    };
    if look().await?.is_empty() {
        return Ok(Repair::default());
    }
    // An apply that is under way looks like drift. So the looks that tell what this repair has done are made
    // under the lock.
    let found = Mutex::new(Drift::default());
    let attempt = async || {
        let drift = look().await?;
        if drift.is_empty() {
            return Ok(Ok(drift));
        }
        lock(&found).extend(drift);
        or_refuse!(Box::pin(tenant::repair_locked(cluster, &id)).await?);
        look().await.map(Ok)
    };
    let result = Box::pin(cluster.store.run_locked(&id, attempt)).await;
    let left = match Box::pin(tenant::conclude_repair(cluster, &id, result)).await? {
        Ok(left) => left,
        // What is refused shows as drift.
        Err(_) => look().await?,
    };
    let repaired = lock(&found).clone().without(&left);
    Ok(Repair { repaired, left, ..Repair::default() })
}
