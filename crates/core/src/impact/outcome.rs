//! A tenant's existing namespaces before some changes and after them.

use std::collections::BTreeMap;

use crate::compare::repaired;
use crate::diff::{Action, ChangeSet, Observation};
use crate::guardrail::Rules;
use crate::keys;
use crate::object::{Kind, Object, ObjectId};

pub struct Outcome<'a> {
    pub namespaces: BTreeMap<&'a str, NamespaceOutcome<'a>>,
    pub released: Vec<&'a str>,
}

pub struct NamespaceOutcome<'a> {
    pub before: &'a Object,
    pub after: Object,
    /// The objects in it that are written, or else deleted.
    pub writes: BTreeMap<&'a ObjectId, Option<&'a Object>>,
}

impl<'a> Outcome<'a> {
    pub fn of(observed: &'a Observation, changes: &'a ChangeSet) -> Self {
        let unchanged = |live: &'a Object| {
            let outcome =
                NamespaceOutcome { before: live, after: live.clone(), writes: BTreeMap::new() };
            (live.id.name.as_str(), outcome)
        };
        let mut namespaces: BTreeMap<_, _> =
            observed.ownership.live_held().map(unchanged).collect();
        for action in changes.changes().map(|change| &change.action) {
            let id = action.id();
            let name = id.namespace.as_ref().unwrap_or(&id.name);
            let Some(namespace) = namespaces.get_mut(name.as_str()) else { continue };
            let written = match action {
                Action::UpdateNamespace { desired, live } => {
                    namespace.after = repaired(desired, live);
                    continue;
                }
                Action::Create(desired) | Action::Update { desired, .. } => Some(desired),
                Action::ApplyTemplated(write) => Some(&write.desired.object),
                Action::Delete(_) | Action::Revoke(_) | Action::DeleteTemplated { .. } => None,
                _ => continue,
            };
            namespace.writes.insert(id, written);
        }
        Self { namespaces, released: released_by(changes).collect() }
    }
}

/// `namespace` as Kubernetes' controllers find it, whom no freeze stops.
pub fn without_freeze(namespace: &Object) -> Object {
    let mut thawed = namespace.clone();
    thawed.remove(&["metadata", "labels", keys::CORDONED]);
    thawed
}

/// The namespaces that `changes` release.
pub fn released_by(changes: &ChangeSet) -> impl Iterator<Item = &str> {
    let releases = changes.changes().filter(|change| matches!(change.action, Action::Release(_)));
    releases.map(|change| change.action.id().name.as_str())
}

impl NamespaceOutcome<'_> {
    pub fn changes_limits(&self) -> bool {
        self.writes_any(&Kind::LIMIT_RANGE) || self.writes_any(&Kind::RESOURCE_QUOTA)
    }

    pub fn changes_admission(&self) -> bool {
        self.changes_limits()
            || self.changes_labels()
            || Rules::of_namespace(self.before) != Rules::of_namespace(&self.after)
    }

    pub fn changes_network(&self) -> bool {
        self.writes_any(&Kind::NETWORK_POLICY) || self.changes_labels()
    }

    /// The `objects` in the namespace, once the changes are made.
    pub fn applied_to<'o>(&'o self, objects: &'o [Object]) -> impl Iterator<Item = &'o Object> {
        let kept = objects.iter().filter(|object| !self.writes.contains_key(&object.id));
        kept.chain(self.writes.values().flatten().copied())
    }

    /// A freeze does not count: Kubernetes goes on replacing pods under it.
    fn changes_labels(&self) -> bool {
        without_freeze(self.before).labels() != without_freeze(&self.after).labels()
    }

    fn writes_any(&self, kind: &Kind) -> bool {
        self.writes.keys().any(|id| id.kind.is_same_as(kind))
    }
}
