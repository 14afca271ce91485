//! The objects as some changes will leave them.

use std::collections::BTreeMap;

use super::{Action, ChangeSet};
use crate::compare::repaired;
use crate::object::{Kind, Object, ObjectId};
use crate::pool::{self, Shares};
use crate::{hibernation, keys};

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// Each object that is written, or `None` for one that is deleted.
    objects: BTreeMap<ObjectId, Option<Object>>,
    /// The shares of pools, which are moved into whatever else their quotas have.
    shares: Shares,
}

impl Writes {
    /// Adds what `changes` write, after all that is here.
    pub fn add(&mut self, changes: &ChangeSet) {
        for action in changes.changes().map(|change| &change.action) {
            let written = match action {
                Action::Create(object)
                | Action::CreateNamespace(object)
                | Action::RemoveSubjects(object)
                | Action::Cordon(object) => Some(object.clone()),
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
        self.shares.extend(changes.pooled_shares.clone());
    }

    /// Adds the `later` writes.
    pub fn extend(&mut self, later: Self) {
        self.objects.extend(later.objects);
        self.shares.extend(later.shares);
    }

    pub fn retain(&mut self, stays: impl Fn(&ObjectId) -> bool) {
        self.objects.retain(|id, _| stays(id));
        self.shares.retain(|name, _| stays(&Kind::NAMESPACE.named(name)));
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.objects.keys()
    }

    /// What becomes of the object `id`, which is `live` now.
    pub fn applied_to(&self, id: &ObjectId, live: Option<Object>) -> Option<Object> {
        let object = self.objects.get(id).map_or(live, Clone::clone)?;
        let share = id.namespace.as_deref().and_then(|name| self.shares.get(name));
        Some(match share {
            // A share that has to wait for others is first written without the mark of its pool.
            Some(hard) if pool::is_limiting_quota(&object) => {
                let base = object.annotation(keys::BASE_SHARE).unwrap_or_default();
                pool::with_hard(&object, hard).with_annotation(keys::BASE_SHARE, base)
            }
            _ => object,
        })
    }

    /// What becomes of a list that has the `live` objects now. `belongs` tells which objects are in it.
    pub fn applied_to_list(
        &self,
        live: Vec<Object>,
        belongs: impl Fn(&Object) -> bool,
    ) -> Vec<Object> {
        let kept = live.into_iter().filter(|object| !self.objects.contains_key(&object.id));
        let written = self.objects.values().flatten().filter(|object| belongs(object)).cloned();
        kept.chain(written).filter_map(|it| self.applied_to(&it.id.clone(), Some(it))).collect()
    }
}
