//! Finds what waits for quota, from workloads and Events.
//!
//! A workload says how many pods it lacks, and a refusal says that the quota is why. Both are needed: an
//! Event outlives its workload, and a workload can lack pods for other reasons.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::demand::{Demand, Wish};
use crate::k8s::PodCount;
use crate::model::Amounts;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::render::LIMITS_NAME;
use crate::time::Timestamp;
use crate::{hibernation, keys};

/// A controller waits at most 1,000 s between tries. After this long without a refusal, the quota is
/// not what holds it up.
const EVENT_LIFETIME: Duration = Duration::from_mins(20);

/// What the [`controllers`](Self::controllers), pending pods and Events have shown so far.
#[derive(Debug, Default)]
pub struct Waiting {
    workloads: BTreeMap<ObjectId, Workload>,
    events: BTreeMap<ObjectId, Event>,
}

/// A controller that lacks pods, or a pod that may lack its claims.
#[derive(Debug, PartialEq, Eq)]
struct Workload {
    uid: String,
    /// How many pods a controller lacks. A pod has none.
    missing: Option<u64>,
    pod_spec: Value,
    retried: Option<String>,
    /// A ReplicaSet keeps its first refusal in its status, until it has all of its pods.
    refusal: Option<QuotaRefusal>,
}

#[derive(Debug, PartialEq, Eq)]
struct Event {
    /// The UID of the object that was refused something.
    about: String,
    time: Timestamp,
    refusal: QuotaRefusal,
}

/// A refusal by one of the provider's quotas. The amounts are those of the resources that were short.
#[derive(Debug, PartialEq, Eq)]
struct QuotaRefusal {
    requested: Amounts,
    used: Amounts,
    is_by_sleep: bool,
}

impl Waiting {
    /// The controllers whose pods a pool makes room for.
    pub fn controllers() -> impl Iterator<Item = Kind> {
        hibernation::CONTROLLERS.into_iter().chain([Kind::JOB])
    }

    /// Learns from `object`. Returns whether that may have changed a demand.
    pub fn note(&mut self, object: &Object) -> bool {
        if object.id.kind == Kind::EVENT {
            return replace(&mut self.events, &object.id, Event::from_object(object));
        }
        let was_refused = self.is_refused(&object.id);
        let is_changed = replace(&mut self.workloads, &object.id, Workload::from_object(object));
        is_changed && (was_refused || self.is_refused(&object.id))
    }

    /// Learns that the object `id` is gone. Returns whether that may have changed a demand.
    pub fn forget(&mut self, id: &ObjectId) -> bool {
        let was_refused = self.is_refused(id);
        self.workloads.remove(id);
        self.events.remove(id).is_some() || was_refused
    }

    pub fn forget_kind(&mut self, kind: &Kind) {
        self.workloads.retain(|id, _| id.kind != *kind);
        self.events.retain(|id, _| id.kind != *kind);
    }

    /// What waits `now` in the namespaces that `picks` accepts.
    pub fn demands(&self, now: Timestamp, picks: impl Fn(&str) -> bool) -> Vec<Demand> {
        let demand = |(id, workload): (&ObjectId, &Workload)| {
            let mut events: Vec<_> = self.events_about(id, &workload.uid).collect();
            events.retain(|it| now.duration_since(it.time).unsigned_abs() < EVENT_LIFETIME);
            events.sort_by_key(|it| it.time);
            let refusals = || events.iter().map(|it| &it.refusal).chain(&workload.refusal);
            let latest = refusals().next_back()?;
            let wish = match workload.missing {
                Some(missing) => Wish::Pods {
                    missing,
                    spec: workload.pod_spec.clone(),
                    retried: workload.retried.clone(),
                },
                None => Wish::Claim { used_then: latest.used.clone() },
            };
            Some(Demand {
                source: id.clone(),
                requested: latest.requested.clone(),
                has_slept: refusals().any(|it| it.is_by_sleep),
                wish,
            })
        };
        let picked =
            self.workloads.iter().filter(|(id, _)| id.namespace.as_deref().is_some_and(&picks));
        picked.filter_map(demand).collect()
    }

    fn is_refused(&self, id: &ObjectId) -> bool {
        let workload = self.workloads.get(id);
        workload.is_some_and(|it| {
            it.refusal.is_some() || self.events_about(id, &it.uid).next().is_some()
        })
    }

    fn events_about<'a>(
        &'a self,
        id: &'a ObjectId,
        uid: &'a str,
    ) -> impl Iterator<Item = &'a Event> {
        let first = ObjectId { namespace: id.namespace.clone(), ..Kind::EVENT.named("") };
        let beside = self.events.range(first..).take_while(|(it, _)| it.namespace == id.namespace);
        beside.map(|(_, event)| event).filter(move |event| event.about == uid)
    }
}

/// Gives `id` this `value` in `map`, or takes it out. Returns whether that is a change.
fn replace<T: PartialEq>(map: &mut BTreeMap<ObjectId, T>, id: &ObjectId, value: Option<T>) -> bool {
    let is_changed = map.remove(id) != value;
    map.extend(value.map(|value| (id.clone(), value)));
    is_changed
}

impl Workload {
    fn from_object(object: &Object) -> Option<Self> {
        let spec = &object["spec"];
        let missing =
            (object.id.kind != Kind::POD).then(|| PodCount::from_controller(object).missing());
        // Kubernetes makes these claims for a pod that exists, and schedules the pod only then.
        let has_claims = !elements(&spec["resourceClaims"]).is_empty()
            || elements(&spec["volumes"]).iter().any(|it| it["ephemeral"].is_object());
        if !missing.map_or(has_claims && !object.is_terminating(), |it| it > 0) {
            return None;
        }
        let mut conditions = elements(&object["status"]["conditions"]).iter();
        let failure =
            conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True");
        Some(Self {
            uid: object.uid().to_owned(),
            missing,
            pod_spec: spec["template"]["spec"].clone(),
            retried: object.annotation(keys::RETRIED).map(String::from),
            refusal: failure.and_then(|it| QuotaRefusal::from_message(it["message"].as_str()?)),
        })
    }
}

impl Event {
    fn from_object(event: &Object) -> Option<Self> {
        let times =
            [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
        Some(Self {
            refusal: QuotaRefusal::from_message(event["message"].as_str()?)?,
            about: event["involvedObject"]["uid"].as_str()?.to_owned(),
            time: times.into_iter().find_map(|time| time.as_str()?.parse().ok())?,
        })
    }
}

impl QuotaRefusal {
    /// Reads a message such as `exceeded quota: tenancy, requested: pods=1, used: pods=4, ...`.
    fn from_message(message: &str) -> Option<Self> {
        let (quota, lists) = message.split_once("exceeded quota: ")?.1.split_once(',')?;
        let amounts = |list: &str| -> Option<Amounts> {
            let entry = |entry: &str| {
                let (resource, amount) = entry.split_once('=')?;
                Some((resource.parse().ok()?, amount.parse().ok()?))
            };
            lists.split_once(list)?.1.split(", ").next()?.split(',').map(entry).collect()
        };
        let is_by_sleep = quota == hibernation::QUOTA_NAME;
        let refusal =
            Self { requested: amounts(" requested: ")?, used: amounts(" used: ")?, is_by_sleep };
        (is_by_sleep || quota == LIMITS_NAME).then_some(refusal)
    }
}
