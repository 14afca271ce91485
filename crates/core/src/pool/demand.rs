//! What waits for quota. Use alone cannot tell: a pod that is larger than its namespace's share is
//! refused, and leaves the use as it was.
//!
//! A ReplicaSet says in its status that it was refused, and how many pods it lacks. Other
//! controllers only leave an Event, which tells of one object.

use std::time::Duration;

use serde_json::Value;

use super::{LiveQuotas, Pool};
use crate::k8s::{PodResources, ResourceList};
use crate::keys;
use crate::model::{Amounts, ResourceName};
use crate::object::{Kind, Object, ObjectId, elements};
use crate::quantity::Quantity;
use crate::render::LIMITS_NAME;
use crate::time::Timestamp;

/// A controller waits at most 1,000 s between tries. An Event that is older is about something that
/// has given up or is gone.
const EVENT_LIFETIME: Duration = Duration::from_mins(20);

/// Something that the provider's quota has refused in one namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The ReplicaSet or the Event that tells of it.
    pub source: ObjectId,
    /// What one object asked for, of the resources that were short.
    requested: Amounts,
    kind: DemandKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum DemandKind {
    ReplicaSet { missing: u64, pod_spec: Value, retried: Option<String> },
    Event { used_then: Amounts, time: Timestamp },
}

impl Demand {
    /// The field selector for the Events that can tell of one.
    pub const EVENTS: &str = "reason=FailedCreate,involvedObject.kind!=ReplicaSet";

    /// The demand that a ReplicaSet or an Event tells of, if any.
    pub fn from_object(object: &Object) -> Option<Self> {
        let body = object.body();
        let (message, kind) = if object.id.kind == Kind::REPLICA_SET {
            let mut conditions = elements(&body["status"]["conditions"]).iter();
            let failure =
                conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True")?;
            let [wanted, made] =
                ["spec", "status"].map(|part| body[part]["replicas"].as_u64().unwrap_or(0));
            let kind = DemandKind::ReplicaSet {
                missing: wanted
                    .checked_sub(made)
                    .filter(|missing| *missing > 0 && !object.is_terminating())?,
                pod_spec: body["spec"]["template"]["spec"].clone(),
                retried: object.annotation(keys::RETRIED).map(String::from),
            };
            (failure["message"].as_str()?, kind)
        } else {
            let message = body["message"].as_str()?;
            let times =
                [&body["series"]["lastObservedTime"], &body["lastTimestamp"], &body["eventTime"]];
            let time = times.into_iter().find_map(|time| time.as_str()?.parse().ok())?;
            (message, DemandKind::Event { used_then: amounts_in(message, "used")?, time })
        };
        Some(Self { source: object.id.clone(), requested: amounts_in(message, "requested")?, kind })
    }

    pub fn namespace(&self) -> &str {
        self.source.namespace.as_deref().unwrap_or_default()
    }

    /// How many objects still wait. Once its namespace uses more than it did, an Event counts as
    /// served.
    pub(super) fn count(&self, live: &LiveQuotas<'_>, now: Timestamp) -> u64 {
        match &self.kind {
            DemandKind::ReplicaSet { missing, .. } => *missing,
            DemandKind::Event { used_then, time } => {
                let has_grown = |(resource, then): (&ResourceName, &Quantity)| {
                    live.read(self.namespace(), resource).used > then.milli()
                };
                let is_recent = now.duration_since(*time).unsigned_abs() < EVENT_LIFETIME;
                (is_recent && !used_then.iter().any(has_grown)).into()
            }
        }
    }

    /// What each of them takes of `resource`, in thousandths.
    pub(super) fn each(&self, pool: &Pool, resource: &ResourceName) -> u128 {
        let requested = self.requested.get(resource).map_or(0, Quantity::milli);
        let milli = match &self.kind {
            DemandKind::ReplicaSet { pod_spec, .. } => {
                let Ok(mut pod) = PodResources::from_spec(pod_spec) else { return requested };
                if let Some(limit) = &pool.defaults {
                    let list = |amounts: &Amounts| -> ResourceList {
                        amounts.iter().map(|(name, it)| (name.to_string(), it.clone())).collect()
                    };
                    pod.give_defaults(&list(&limit.default_request), &list(&limit.default));
                }
                requested.max(pod.counted(resource))
            }
            DemandKind::Event { .. } => requested,
        };
        milli.next_multiple_of(resource.granularity())
    }
}

impl Pool {
    /// The ReplicaSets among `demands` that have room for a pod now, each with the value for its
    /// annotation [`keys::RETRIED`]. By itself, a controller that was refused for a minute waits
    /// about another minute before it tries again.
    pub fn to_retry<'a>(
        &self,
        live: &LiveQuotas<'a>,
        demands: &'a [Demand],
    ) -> Vec<(&'a ObjectId, &'a str)> {
        let retry = |demand: &'a Demand| {
            let DemandKind::ReplicaSet { retried, .. } = &demand.kind else { return None };
            let version = live.get(demand.namespace())?.resource_version();
            (self.is_about_to_start(demand, live) && retried.as_deref() != Some(version))
                .then_some((&demand.source, version))
        };
        demands.iter().filter_map(retry).collect()
    }

    /// Whether `demand` is that of a ReplicaSet which has room for a pod now.
    pub fn is_about_to_start(&self, demand: &Demand, live: &LiveQuotas<'_>) -> bool {
        let namespace = demand.namespace();
        let has_room = |resource: &ResourceName| {
            let reading = live.read(namespace, resource);
            demand.each(self, resource) <= reading.status.saturating_sub(reading.used)
        };
        matches!(demand.kind, DemandKind::ReplicaSet { .. })
            && self.namespaces.contains_key(namespace)
            && self.resources.keys().all(has_room)
    }
}

/// One list of a message such as `exceeded quota: tenancy, requested: pods=1, used: pods=4, ...`.
fn amounts_in(message: &str, list: &str) -> Option<Amounts> {
    let (_, lists) = message.split_once(&format!("exceeded quota: {LIMITS_NAME},"))?;
    let (_, rest) = lists.split_once(&format!(" {list}: "))?;
    let entry = |entry: &str| {
        let (resource, amount) = entry.split_once('=')?;
        Some((resource.parse().ok()?, amount.parse().ok()?))
    };
    rest.split(", ").next()?.split(',').map(entry).collect()
}
