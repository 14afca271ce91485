//! The status of a record: how far its last write got, and what the provider has made for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Allocations, Surroundings, Withdrawal};
use crate::keys;
use crate::model::layout::{Layout, Origin};
use crate::model::{Hibernation, Member, PodSecurityLevel, Subject, Tenant};
use crate::names::{EnvironmentName, NamespaceName, TenantName};
use crate::object::{Object, ObjectId, entries};
use crate::time::Timestamp;

pub type HeldNamespaces = BTreeMap<NamespaceName, HeldNamespace>;

/// How far a record's last write got, and what it has made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    /// The namespaces that a tenant holds. This, and not a label, proves that they are its own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: HeldNamespaces,
    /// Everyone who may have been given access, so that it can be taken away again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub members: BTreeSet<Member>,
    /// The members whose role was lowered from owner. A backup can bring back the roles that they had
    /// bound to themselves.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub former_owners: BTreeSet<Subject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<Withdrawal>,
    /// The new name of a tenant whose rename has not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_to: Option<TenantName>,
    /// The objects that a tenant has beyond those that every namespace has. Only these are pruned,
    /// because controllers copy labels to objects of their own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub inventory: BTreeSet<ObjectId>,
    /// The objects that templates with `sync = false` have created for a tenant.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub seeded: BTreeSet<ObjectId>,
    /// The Jobs that templates have started for a tenant, and that delete themselves once done.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub started_jobs: BTreeSet<StartedJob>,
    /// What a tenant's templates copy from, so that `tenancy rbac` can tell.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub copied: BTreeSet<ObjectId>,
    /// The ClusterRoles that a tenant's templates bind, so that reconcile gets the right to bind them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub bound_roles: BTreeSet<String>,
    /// The template instances that have been applied to a tenant.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub instances: BTreeSet<String>,
    /// The namespaces that are asleep. One stays listed until its pods have been called back.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub asleep: BTreeSet<NamespaceName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sleep_overrides: Vec<SleepOverride>,
    #[serde(skip_serializing_if = "Surroundings::is_empty")]
    pub surroundings: Surroundings,
    #[serde(skip_serializing_if = "Allocations::is_empty")]
    pub allocations: Allocations,
    /// The files of a template's local chart, in base64.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub chart: BTreeMap<String, String>,
    /// The Secret in `tenancy-system` that has the sensitive arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// What a newer provider keeps here.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// What `tenancy sleep` or `tenancy wake` has asked for, against the schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SleepOverride {
    /// None for the namespaces that are in no environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentName>,
    pub asleep: bool,
    pub since: Timestamp,
    /// The schedule's next change, if there was a schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl SleepOverride {
    /// A `schedule` that was added or changed since can end it sooner.
    pub fn holds(&self, schedule: Option<&Hibernation>, now: Timestamp) -> bool {
        let next_change = schedule.and_then(|it| it.next_change(self.since));
        self.until.into_iter().chain(next_change).all(|end| now < end)
    }
}

/// A Job with `ttlSecondsAfterFinished` that has been started with one content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StartedJob {
    #[serde(flatten)]
    pub id: ObjectId,
    /// As in the annotation [`keys::DIGEST`].
    pub digest: String,
}

/// Where a record is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Its create has not finished. It keeps no other record from being deleted, and the next
    /// create resumes it.
    #[default]
    Creating,
    /// An update has not finished.
    Updating,
    Ready,
    /// The destroy of a tenant or an instance has not finished.
    Deleting,
    /// A destroyed tenant, whose purge waits for approval.
    Queued,
    /// Deleted while in use. It serves its users, takes no new ones, and goes with the last.
    Retired,
}

impl Status {
    /// Whatever of the `stored` status says what the record holds. It counts as an unfinished
    /// update, because a record that cannot be understood may well be in use.
    pub(super) fn salvage(stored: &Value) -> Self {
        let holding = |(name, held): (&String, &Value)| {
            let uid = held["uid"].as_str().map(String::from);
            Some((name.parse().ok()?, HeldNamespace { uid, ..HeldNamespace::default() }))
        };
        Self {
            phase: Phase::Updating,
            namespaces: entries(&stored["namespaces"]).filter_map(holding).collect(),
            instances: Deserialize::deserialize(&stored["instances"]).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Lets go of `namespace`, and of all that is in it.
    pub fn forget(&mut self, namespace: &str) {
        self.namespaces.remove(namespace);
        self.asleep.remove(namespace);
        self.started_jobs.retain(|job| job.id.namespace.as_deref() != Some(namespace));
        for list in [&mut self.inventory, &mut self.seeded] {
            list.retain(|id| id.namespace.as_deref() != Some(namespace));
        }
    }

    /// Lets go of each namespace that `is_kept` does not pick.
    pub fn keep_only(&mut self, is_kept: impl Fn(&str) -> bool) {
        let lost: Vec<_> = self.namespaces.keys().filter(|name| !is_kept(name)).cloned().collect();
        for name in &lost {
            self.forget(name);
        }
    }

    /// Whether this is the status of `tenant`, and it holds this very `namespace`.
    ///
    /// The UID is the proof, because a label can be forged and a name can be used again. The label
    /// counts only while the record has no UID yet, after a run that was cut short.
    pub fn proves(&self, tenant: &str, namespace: &Object) -> bool {
        self.namespaces.get(namespace.id.name.as_str()).is_some_and(|held| match &held.uid {
            Some(uid) => uid == namespace.uid(),
            None => namespace.label(keys::TENANT) == Some(tenant),
        })
    }

    /// Takes from `other` all that it says of a tenant's namespaces, members and objects. The phase
    /// and the Secret stay.
    pub fn update_from(&mut self, other: Self) {
        *self = Self { phase: self.phase, secret: self.secret.take(), ..other };
    }

    /// Lets the platform's Pod Security settings hold in every adopted namespace.
    pub fn spare_no_namespace(&mut self) {
        for held in self.namespaces.values_mut().filter(|it| it.is_spared_pod_security()) {
            held.level_found = Some(PodSecurityLevel::Privileged);
        }
    }

    /// The tenant's own ClusterRoles and their bindings.
    pub fn own_cluster_roles(&self) -> impl Iterator<Item = &ObjectId> {
        self.inventory.iter().filter(|id| id.namespace.is_none() && keys::is_own_name(&id.name))
    }

    /// The namespaces whose purge waits for approval.
    pub fn queued(&self) -> impl Iterator<Item = (&NamespaceName, Purge)> {
        self.namespaces.iter().filter_map(|(name, held)| Some((name, held.queued?)))
    }
}

impl Phase {
    /// Whether some state owns the record and wants it to exist.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Ready | Self::Updating)
    }

    /// Whether its destroy has begun, and either has not finished or waits for approval.
    pub fn is_being_destroyed(self) -> bool {
        matches!(self, Self::Deleting | Self::Queued)
    }
}

/// What a tenant's record says of one of its namespaces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HeldNamespace {
    /// None from just before the namespace is created until the write that created it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// It existed before any tenant had it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// The Pod Security level that it enforced when the tenant took it over. Only the tenant's own label
    /// lowers that. An adopted namespace has none if it was adopted before revision 3, until the
    /// platform next changes its level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level_found: Option<PodSecurityLevel>,
    /// The Pod Security level that it enforces by a label which is not the provider's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level_of_others: Option<PodSecurityLevel>,
    /// An owner made it, and the tenant does not list it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub self_served: bool,
    /// It is `queued` because its `ttl` has run out. What runs in it still takes its share of the
    /// budget, so it stays in the tenant, and counts against `max`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
    /// Nobody has access to it, and its purge waits for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<Purge>,
    /// What a newer provider keeps here.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl HeldNamespace {
    /// Whether the integration config's `pod_security` only warns in it, even where that is explicit. Its
    /// workloads were admitted under that rule, and an upgrade must not strand them.
    pub fn is_spared_pod_security(&self) -> bool {
        self.adopted && self.level_found.is_none()
    }
}

/// The condition on which a namespace is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purge {
    Always,
    OnlyIfEmpty,
}

impl Tenant {
    /// Its layout, with the namespaces among `held` that its owners have made, and without those that it
    /// has handed over. The first count only for as long as the tenant has a `self_service` block.
    pub fn layout_with(&self, held: &HeldNamespaces) -> Layout {
        let mut layout = self.layout();
        for name in self.hand_overs().keys().filter(|it| !held.contains_key(*it)) {
            layout.0.remove(name);
        }
        if self.namespaces.self_service.is_some() {
            for (name, _) in held.iter().filter(|(_, held)| held.self_served) {
                layout.0.entry(name.clone()).or_insert(Origin::SelfService);
            }
        }
        layout
    }

    /// How many more namespaces its owners may make.
    pub fn self_service_slots_left(&self, held: &HeldNamespaces) -> usize {
        let max = self.namespaces.self_service.as_ref().map_or(0, |it| it.max);
        let made =
            self.layout_with(held).0.values().filter(|it| **it == Origin::SelfService).count();
        usize::try_from(max).unwrap_or(usize::MAX).saturating_sub(made)
    }
}
