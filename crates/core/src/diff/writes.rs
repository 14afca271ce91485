//! The objects as some changes will leave them.

use std::collections::BTreeMap;

use super::{Action, ChangeSet};
use crate::compare::repaired;
use crate::hibernation;
use crate::object::{Object, ObjectId};

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// Each object that is written, or `None` for one that is deleted.
    objects: BTreeMap<ObjectId, Option<Object>>,
}

impl Writes {
    /// Adds what `changes` write, after all that is here.
    pub fn add(&mut self, changes: &ChangeSet) {
        for action in changes.changes().map(|change| &change.action) {
            let written = match action {
                Action::Create(object)
                | Action::CreateNamespace(object)
                | Action::RemoveSubjects(object)
                | Action::Restrict(object) => Some(object.clone()),
                Action::Release(namespace) => {
                    self.objects.insert(hibernation::quota_id(&namespace.id.name), None);
                    Some(namespace.clone())
                }
                Action::Update { desired, live } | Action::UpdateNamespace { desired, live } => {
                    Some(repaired(desired, live))
                }
                Action::ApplyTemplated(write) => Some(write.desired.object.clone()),
                Action::Delete(_)
                | Action::Revoke(_)
                | Action::Wake(_)
                | Action::Purge(_)
                | Action::DeleteTemplated { .. } => None,
                _ => continue,
            };
            self.objects.insert(action.id().clone(), written);
        }
    }

    /// Adds the `later` writes.
    pub fn extend(&mut self, later: Self) {
        self.objects.extend(later.objects);
    }

    pub fn retain(&mut self, stays: impl Fn(&ObjectId) -> bool) {
        self.objects.retain(|id, _| stays(id));
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.objects.keys()
    }

    /// What becomes of the object `id`, which is `live` now.
    pub fn applied_to(&self, id: &ObjectId, live: Option<Object>) -> Option<Object> {
        self.objects.get(id).map_or(live, Clone::clone)
    }

    /// What becomes of a list that has the `live` objects now. `belongs` tells which objects are in it.
    pub fn applied_to_list(
        &self,
        live: Vec<Object>,
        belongs: impl Fn(&Object) -> bool,
    ) -> Vec<Object> {
        let kept = live.into_iter().filter(|object| !self.objects.contains_key(&object.id));
        let written = self.objects.values().flatten().filter(|object| belongs(object)).cloned();
        kept.chain(written).collect()
    }
}
