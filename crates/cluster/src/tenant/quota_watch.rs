//! Tells when a ResourceQuota is safe to write.
//!
//! A change to a quota's spec makes Kubernetes count its use afresh, from a cache. That count
//! misses a pod which has been admitted and is not in the cache yet, and the namespace then has
//! room for one pod too many. So a quota is written at a moment when its use is at rest.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tenancy_core::object::{Kind, Object, ObjectId};
use tokio::time::Instant;

use crate::client::{Client, Query};
use crate::error::Result;

/// How long an idle control plane may take to bring a change to all of its caches.
pub const CACHE_DELAY: Duration = Duration::from_millis(150);
/// A busy control plane is given as long as this many reads take, in place of [`CACHE_DELAY`].
const READS_PER_DELAY: u32 = 10;
/// How long to wait for use to come to rest, which it never does where pods start and end all the time.
pub const REST_TIMEOUT: Duration = Duration::from_secs(2);

/// Reads the quotas of one tenant, and remembers when the use of each last changed.
#[derive(Clone)]
pub struct QuotaWatch<'a> {
    client: &'a Client,
    tenant: &'a str,
    used_since: HashMap<ObjectId, (Value, Instant)>,
    slowest_read: Duration,
    last_read: Instant,
}

impl<'a> QuotaWatch<'a> {
    pub fn new(client: &'a Client, tenant: &'a str) -> Self {
        let (slowest_read, last_read) = (Duration::ZERO, Instant::now());
        Self { client, tenant, used_since: HashMap::new(), slowest_read, last_read }
    }

    /// The tenant's ResourceQuotas, all as they were at one moment.
    pub async fn read(&mut self) -> Result<Vec<Object>> {
        self.last_read = Instant::now();
        let query = Query::all(&Kind::RESOURCE_QUOTA).of_tenant(self.tenant);
        let quotas = self.client.list(&query).await?;
        self.slowest_read = self.slowest_read.max(self.last_read.elapsed());
        for quota in &quotas {
            let used = &quota["status"]["used"];
            if self.used_since.get(&quota.id).is_none_or(|(before, _)| before != used) {
                self.used_since.insert(quota.id.clone(), (used.clone(), Instant::now()));
            }
        }
        Ok(quotas)
    }

    /// Whether, at the last read, every pod that these `quotas` had admitted was in the caches.
    pub fn are_at_rest(&self, quotas: &[Object]) -> bool {
        let delay = (self.slowest_read * READS_PER_DELAY).clamp(CACHE_DELAY, REST_TIMEOUT / 2);
        quotas.iter().all(|quota| {
            self.used_since
                .get(&quota.id)
                .is_some_and(|(_, since)| *since + delay <= self.last_read)
        })
    }
}
