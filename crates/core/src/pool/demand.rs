//! What waits for quota. Use alone cannot tell: a pod that is larger than its namespace's share is
//! refused, and leaves the use as it was.

use serde_json::Value;

use super::{LiveQuotas, Pool};
use crate::k8s::{PodResources, ResourceList};
use crate::model::{Amounts, ResourceName};
use crate::object::{Kind, ObjectId};
use crate::quantity::{Milli, Quantity};

/// What a live workload lacks, because one of the provider's quotas has refused it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The controller or the pod that waits.
    pub source: ObjectId,
    /// What one object asked for, of the resources that were short.
    pub(super) requested: Amounts,
    /// Whether it began to wait while its namespace slept.
    pub(super) has_slept: bool,
    pub(super) wish: Wish,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Wish {
    /// A controller's pods. `retried` is its annotation [`RETRIED`](crate::keys::RETRIED).
    Pods { missing: u64, spec: Value, retried: Option<String> },
    /// A pod's ephemeral volume, or its devices.
    Claim { used_then: Amounts },
}

impl Demand {
    pub fn namespace(&self) -> &str {
        self.source.namespace.as_deref().unwrap_or_default()
    }

    /// How many objects still wait. No room can help one in a namespace that sleeps. A claim counts as
    /// made once its namespace uses more than it did.
    pub(super) fn count(&self, live: &LiveQuotas<'_>) -> u64 {
        let has_grown = |(resource, then): (&ResourceName, &Quantity)| {
            live.read(self.namespace(), resource).used > then.milli()
        };
        match &self.wish {
            _ if live.asleep.contains(self.namespace()) => 0,
            Wish::Pods { missing, .. } => *missing,
            Wish::Claim { used_then } => (!used_then.iter().any(has_grown)).into(),
        }
    }

    /// What each of them takes of `resource`, in thousandths.
    pub(super) fn each(&self, pool: &Pool, resource: &ResourceName) -> Milli {
        let requested = self.requested.get(resource).map_or(0, Quantity::milli);
        let milli = match &self.wish {
            Wish::Pods { spec, .. } => {
                let Ok(mut pod) = PodResources::from_spec(spec) else { return requested };
                if let Some(limit) = &pool.defaults {
                    let list = |amounts: &Amounts| -> ResourceList {
                        amounts.iter().map(|(name, it)| (name.to_string(), it.clone())).collect()
                    };
                    pod.give_defaults(&list(&limit.default_request), &list(&limit.default));
                }
                requested.max(pod.counted(resource))
            }
            Wish::Claim { .. } => requested,
        };
        milli.next_multiple_of(resource.granularity())
    }
}

impl Pool {
    /// The controllers among `demands` that have room for a pod now, each with the value for its
    /// annotation [`RETRIED`](crate::keys::RETRIED). By itself, a controller that was refused for a minute waits
    /// about another minute before it tries again.
    pub fn to_retry<'a>(
        &self,
        live: &LiveQuotas<'a>,
        demands: &'a [Demand],
    ) -> Vec<(&'a ObjectId, &'a str)> {
        let retry = |demand: &'a Demand| {
            let Wish::Pods { retried, .. } = &demand.wish else { return None };
            let version = live.get(demand.namespace())?.resource_version();
            (self.has_room_for(demand, live) && retried.as_deref() != Some(version))
                .then_some((&demand.source, version))
        };
        demands.iter().filter_map(retry).collect()
    }

    /// Whether `demand` is that of a ReplicaSet which has room for a pod now. Another controller may
    /// take its time, as a StatefulSet does until its last pod is ready.
    pub fn is_about_to_start(&self, demand: &Demand, live: &LiveQuotas<'_>) -> bool {
        demand.source.kind == Kind::REPLICA_SET && self.has_room_for(demand, live)
    }

    fn has_room_for(&self, demand: &Demand, live: &LiveQuotas<'_>) -> bool {
        let namespace = demand.namespace();
        let has_room = |resource: &ResourceName| {
            let reading = live.read(namespace, resource);
            demand.each(self, resource) <= reading.status.saturating_sub(reading.used)
        };
        self.namespaces.contains_key(namespace)
            && demand.count(live) > 0
            && self.resources.keys().all(has_room)
    }
}
