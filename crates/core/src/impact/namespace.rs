//! One namespace before a change and after it, whoever holds it.

use super::{Effect, Finding, Prospect};
use crate::error::Result;
use crate::guardrail::Rules;
use crate::keys;
use crate::object::{Kind, Object, ObjectId};
use crate::source::{Query, Source};
use crate::traffic::Labels;

pub struct NamespaceChange<'a> {
    pub before: Object,
    pub after: Object,
    pub prospect: &'a Prospect,
    /// The objects in it that are written or deleted.
    pub written: Vec<&'a ObjectId>,
}

/// The objects of one kind in a namespace.
pub struct ObjectsChange {
    pub before: Vec<Object>,
    pub after: Vec<Object>,
}

impl<'a> NamespaceChange<'a> {
    /// There is none for a namespace that is yet to be made, or that is purged: a purge has its own warning.
    pub async fn read(
        source: &dyn Source,
        prospect: &'a Prospect,
        name: &str,
        written: Vec<&'a ObjectId>,
    ) -> Result<Option<Self>> {
        let id = Kind::NAMESPACE.named(name);
        let before = source.get(&id).await?.filter(|it| !it.is_terminating());
        let after = prospect.writes.applied_to(&id, before.clone());
        Ok(before.zip(after).map(|(before, after)| Self { before, after, prospect, written }))
    }

    pub fn name(&self) -> &str {
        &self.before.id.name
    }

    pub async fn objects(&self, source: &dyn Source, kind: &Kind) -> Result<ObjectsChange> {
        let query = Query::all(kind).within(self.name());
        let before = source.list(&query).await?;
        let new = self
            .written
            .iter()
            .filter(|id| id.kind == *kind && before.iter().all(|it| it.id != ***id));
        let all =
            before.iter().map(|it| (&it.id, Some(it.clone()))).chain(new.map(|id| (*id, None)));
        let after =
            all.filter_map(|(id, live)| self.prospect.writes.applied_to(id, live)).collect();
        Ok(ObjectsChange { before, after })
    }

    /// A finding about this namespace.
    pub fn finding(&self, effect: Effect, aspect: &str, detail: impl Into<String>) -> Finding {
        Finding::new(effect, self.name(), self.name(), aspect, detail)
    }

    pub fn writes(&self, kind: &Kind) -> bool {
        self.written.iter().any(|id| id.kind.is_same_as(kind))
    }

    /// Whether its tenant lets go of it, and no other takes it.
    pub fn is_released(&self) -> bool {
        self.before.label(keys::RELEASED).is_none() && self.after.label(keys::RELEASED).is_some()
    }

    pub fn changes_label(&self, key: &str) -> bool {
        self.before.label(key) != self.after.label(key)
    }

    /// Whether its tenant, kind, environment or any other label changes that settings are picked by.
    pub fn is_relabelled(&self) -> bool {
        let identity = |namespace: &Object| -> Labels {
            let settings = [
                keys::ACTIVE,
                keys::ASLEEP,
                keys::CORDONED,
                keys::ENFORCEMENT,
                keys::FILLS_NODE_SELECTOR,
                keys::RELEASED,
            ];
            let mut labels = namespace.labels();
            labels.retain(|key, _| {
                !key.starts_with(keys::POD_SECURITY) && !settings.contains(&key.as_str())
            });
            labels
        };
        identity(&self.before) != identity(&self.after)
    }

    /// Whether it has a tenant's settings already. All that a namespace gets when it is first taken is
    /// what the configuration says outright.
    pub fn is_set_up(&self) -> bool {
        self.before.label(keys::KIND).is_some()
    }

    /// The labels of its workspace, tenant, environment and kind that change. With those, all of its settings may
    /// differ. Any other label counts only where a selector reads it.
    pub fn changed_places(&self) -> Vec<&'static str> {
        [keys::WORKSPACE, keys::TENANT, keys::ENVIRONMENT, keys::KIND]
            .into_iter()
            .filter(|it| self.changes_label(it))
            .collect()
    }

    /// Whether it was set up, and gets another workspace, tenant, environment or kind.
    pub fn changes_place(&self) -> bool {
        self.is_set_up() && !self.changed_places().is_empty()
    }

    pub fn changes_limits(&self) -> bool {
        self.writes(&Kind::LIMIT_RANGE) || self.writes(&Kind::RESOURCE_QUOTA)
    }

    /// Whether anything changes that admits a pod. A freeze does not count: Kubernetes goes on
    /// replacing pods under it.
    pub fn changes_admission(&self) -> bool {
        self.changes_limits()
            || self.prospect.under_new_rules.contains(self.name())
            || without_freeze(&self.before).labels() != without_freeze(&self.after).labels()
            || Rules::of_namespace(&self.before) != Rules::of_namespace(&self.after)
    }

    pub fn changes_network(&self) -> bool {
        // A connection leaves out the namespaces that are released.
        self.writes(&Kind::NETWORK_POLICY)
            || self.is_relabelled()
            || self.changes_label(keys::RELEASED)
    }
}

/// `namespace` as Kubernetes' controllers find it, whom no freeze stops.
pub fn without_freeze(namespace: &Object) -> Object {
    let mut thawed = namespace.clone();
    thawed.remove(&["metadata", "labels", keys::CORDONED]);
    thawed
}
