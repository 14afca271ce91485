//! Writes to the simulated cluster. It panics where the API server would reject a request.

use serde_json::json;
use tenancy_core::compare::repaired;
use tenancy_core::diff::templated::is_templated_for;
use tenancy_core::diff::{Action, ChangeSet};
use tenancy_core::keys;
use tenancy_core::object::{Kind, Object};
use tenancy_core::pool::{self, LiveQuotas};
use tenancy_core::render::LIMITS_NAME;

use super::Cluster;

impl Cluster {
    pub fn perform(&mut self, action: &Action) {
        let id = action.id();
        let live = self.objects.get(id).cloned();
        match action {
            Action::Create(desired)
            | Action::CreateNamespace(desired)
            | Action::RequestNamespace(desired) => {
                assert!(live.is_none(), "{id} exists already");
                self.store(desired.clone());
            }
            Action::Update { desired, .. } | Action::UpdateNamespace { desired, .. } => {
                self.replace(repaired(desired, &live.unwrap()));
            }
            Action::RemoveSubjects(object) | Action::Restrict(object) => {
                self.replace(object.clone());
            }
            Action::Release(namespace) => {
                let quota = self.objects.get(&Kind::RESOURCE_QUOTA.within(&id.name, LIMITS_NAME));
                let quota = quota.and_then(pool::once_released);
                quota.into_iter().chain([namespace.clone()]).for_each(|it| self.replace(it));
            }
            Action::ApplyTemplated(write) => {
                let mut object = write.desired.object.clone();
                let manager = json!({ "manager": keys::MANAGER, "operation": "Apply" });
                object.set(&["metadata", "managedFields"], [manager]);
                self.store(object);
            }
            Action::StopSyncing(_) | Action::Unprotect(_) => {
                let mut object = live.unwrap();
                for key in [keys::PROTECTED, keys::SHARED_WITH_OTHERS, keys::DIGEST] {
                    object.remove(&["metadata", "annotations", key]);
                }
                self.replace(object);
            }
            Action::MoveShares { pool, targets, .. } => loop {
                self.run_quota_controller();
                let writes = pool.writes(&LiveQuotas::among(self.objects.values()), targets);
                if writes.is_empty() {
                    break;
                }
                for quota in writes {
                    self.replace(quota);
                }
            },
            Action::RetryPods { quota_version, .. } => {
                self.replace(live.unwrap().with_annotation(keys::RETRIED, quota_version));
            }
            Action::ResetDefaultAccount(_) => self.replace(Object::new(id.clone(), json!({}))),
            Action::MarkAsleep(_) => self.replace(live.unwrap().with_label(keys::ASLEEP, "true")),
            Action::Suspend(_) => self.edit(&id.to_string(), &["spec", "suspend"], true),
            Action::Wake(_) => {
                let namespace = Kind::NAMESPACE.named(id.namespace.as_deref().unwrap());
                self.objects.get_mut(&namespace).unwrap().remove(&[
                    "metadata",
                    "labels",
                    keys::ASLEEP,
                ]);
                self.delete(id);
            }
            Action::Delete(_) | Action::Revoke(_) | Action::Purge(_) => self.delete(id),
            Action::DeleteTemplated { tenant, .. } => {
                if live.is_some_and(|live| is_templated_for(&live, tenant)) {
                    self.delete(id);
                }
            }
            Action::AwaitDeletion(_)
            | Action::RequireEmpty { .. }
            | Action::QueuePurge(_)
            | Action::Forget(_) => {}
        }
    }

    /// Copies each quota's `spec.hard` into its status.
    pub fn run_quota_controller(&mut self) {
        for quota in self.objects.values_mut().filter(|it| it.id.kind == Kind::RESOURCE_QUOTA) {
            quota.set(&["status", "hard"], quota.body()["spec"]["hard"].clone());
        }
    }

    /// Stores the status that follows `changes`, with the UIDs of the new namespaces.
    pub fn finish(&mut self, changes: &ChangeSet) {
        self.status = changes.status_after.clone();
        for (name, held) in &mut self.status.namespaces {
            let live = self.objects.get(&Kind::NAMESPACE.named(name));
            held.uid = held.uid.take().or_else(|| Some(live?.uid().to_owned()));
        }
    }

    /// Stores `object` as a new one.
    pub(super) fn store(&mut self, mut object: Object) {
        if let Some(namespace) = &object.id.namespace {
            let exists = self.objects.contains_key(&Kind::NAMESPACE.named(namespace));
            assert!(exists, "the namespace of {} does not exist", object.id);
        }
        if object.id.kind == Kind::NAMESPACE {
            object.set(&["metadata", "labels", keys::NAMESPACE_NAME], object.id.name.clone());
        }
        self.created += 1;
        object.set(&["metadata", "uid"], format!("uid-{}", self.created));
        object.set(
            &["metadata", "creationTimestamp"],
            format!("2027-01-01T00:00:00.{:06}Z", self.created),
        );
        self.objects.insert(object.id.clone(), object);
    }

    fn replace(&mut self, object: Object) {
        let live = &self.objects[&object.id];
        for immutable in ["/roleRef", "/spec/scopes"] {
            let [old, new] = [live, &object].map(|it| it.body().pointer(immutable));
            assert_eq!(old, new, "{immutable} of {} is immutable", object.id);
        }
        self.objects.insert(object.id.clone(), object);
    }
}
