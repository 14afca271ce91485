//! Decides whether a namespace that leaves its tenant is deleted.
//!
//! By default it is not. It is *released*: members lose their access, and all else stays. An update
//! or a destroy *purges* it, which deletes it with all that it holds, only if all of this is true:
//!
//! 1. The configuration asks for it, with `purge_removed` or `on_delete_purge_namespaces`.
//! 2. The tenant's private state lists this very namespace, by its UID.
//! 3. The namespace is empty, if the tenant or the platform asks for that.
//! 4. The platform does not require approval. If it does, the purge is *queued*.
//!
//! `tenancy reconcile` deletes only a *preview* whose deadline has passed, as [`fate_of_preview`]
//! decides. Conditions 3 and 4 hold for that too, as far as the platform sets them.
//!
//! The only other deletions of a namespace are those that a person asks for by name, with `tenancy
//! deletions approve`, `tenancy clear namespace --purge` and `tenancy namespace delete`.

use super::emptiness::Ignored;
use super::{Action, ChangeSet, Contents, Reason, Stage, Step, emptiness, previews};
use crate::model::layout::Origin;
use crate::model::{Deletion, Tenant};
use crate::object::Object;
use crate::ownership::released;
use crate::private_state::PrivateState;
use crate::record::{HeldNamespaces, Purge, Status};
use crate::refusal::{Outcome, Refusals};
use crate::resolve::DeletionSettings;
use crate::time::Timestamp;
use crate::warning::Warning;
use crate::{keys, words};

/// What one update or destroy may delete.
#[derive(Clone, Copy, Debug)]
pub struct DeletionPolicy<'a> {
    /// The private state, if the configuration asks for a purge.
    purge: Option<&'a PrivateState>,
    pub only_if_empty: bool,
    pub require_approval: bool,
    ignored: &'a Ignored,
}

/// What becomes of one namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Release,
    Purge(Purge),
    /// It is purged once the platform approves.
    Queue(Purge),
}

impl<'a> DeletionPolicy<'a> {
    /// An update goes by the new configuration. A create has no private state, and purges nothing.
    pub fn on_update(
        settings: DeletionSettings<'a>,
        private_state: Option<&'a PrivateState>,
    ) -> Self {
        Self {
            purge: private_state.filter(|_| settings.purge_removed),
            only_if_empty: settings.only_if_empty,
            require_approval: settings.require_approval,
            ignored: settings.ignored,
        }
    }

    /// A destroy has no configuration, and goes by what the last apply put into the private state.
    pub fn on_destroy(private_state: &'a PrivateState, platform: &'a Deletion) -> Self {
        Self {
            purge: private_state.purge_on_delete.then_some(private_state),
            ..Self::purging(private_state, platform)
        }
    }

    /// For a plan, which knows that a purge is asked for, though the rest may not be known yet.
    pub fn purging(private_state: &'a PrivateState, platform: &'a Deletion) -> Self {
        Self {
            purge: Some(private_state),
            only_if_empty: private_state.only_if_empty || platform.only_if_empty,
            require_approval: platform.require_approval,
            ignored: &platform.ignore,
        }
    }

    pub fn fate_of(self, namespace: &Object) -> Fate {
        let condition = if self.only_if_empty { Purge::OnlyIfEmpty } else { Purge::Always };
        if !self.purge.is_some_and(|private_state| private_state.lists(namespace)) {
            Fate::Release
        } else if self.require_approval {
            Fate::Queue(condition)
        } else {
            Fate::Purge(condition)
        }
    }
}

/// What becomes of the live `namespace` by the `ttl` of `tenant`, whose record has `status`. It is
/// `None` unless both the record and the namespace itself prove that an owner made it.
pub fn fate_of_preview(
    tenant: &Tenant,
    status: &Status,
    platform: &Deletion,
    namespace: &Object,
    now: Timestamp,
) -> Option<Fate> {
    let name = namespace.id.name.as_str();
    let is_due = tenant.namespaces.self_service.as_ref().is_some_and(|block| block.ttl.is_some())
        && tenant.layout_with(&status.namespaces).0.get(name) == Some(&Origin::SelfService)
        && status.namespaces.get(name).is_some_and(|held| {
            held.uid.as_deref() == Some(namespace.uid()) && held.queued.is_none()
        })
        && previews::deadline_of(namespace).is_some_and(|deadline| deadline.has_passed(now));
    let condition = if platform.only_if_empty { Purge::OnlyIfEmpty } else { Purge::Always };
    is_due.then_some(if platform.require_approval {
        Fate::Queue(condition)
    } else {
        Fate::Purge(condition)
    })
}

/// The live namespaces that leave a tenant, each with its fate.
#[derive(Clone, Debug, Default)]
pub struct Removals {
    pub(super) fates: Vec<(Object, Fate)>,
    pub(super) ignored: Ignored,
}

impl Removals {
    /// A namespace that `recorded` has in the queue already stays there, and is left out.
    pub fn decide<'a>(
        policy: DeletionPolicy<'_>,
        leaving: impl IntoIterator<Item = &'a Object>,
        recorded: &HeldNamespaces,
    ) -> Self {
        let is_queued = |namespace: &Object| {
            recorded.get(namespace.id.name.as_str()).is_some_and(|held| held.queued.is_some())
        };
        let leaving = leaving.into_iter().filter(|namespace| !is_queued(namespace));
        let fates = leaving.map(|namespace| (namespace.clone(), policy.fate_of(namespace)));
        Self { fates: fates.collect(), ignored: policy.ignored.clone() }
    }

    /// Adds `namespaces` that are released whatever the policy says. That goes for all
    /// that have the tenant's labels, but that its record does not hold.
    pub fn releasing(mut self, namespaces: &[Object]) -> Self {
        self.fates.extend(namespaces.iter().map(|namespace| (namespace.clone(), Fate::Release)));
        self
    }

    /// The namespaces in which access has to be revoked, and whose RoleBindings must be observed.
    pub fn to_revoke(&self) -> impl Iterator<Item = &Object> {
        self.having(|_| true).filter(|namespace| !namespace.is_terminating())
    }

    /// The namespaces that must be empty, and whose contents must be observed.
    pub fn to_find_empty(&self) -> impl Iterator<Item = &Object> {
        self.having(|fate| fate == Fate::Purge(Purge::OnlyIfEmpty))
            .filter(|namespace| !namespace.is_terminating())
    }

    /// The namespaces that are deleted, now or after approval.
    pub fn to_delete(&self) -> impl Iterator<Item = &Object> {
        self.having(|fate| fate != Fate::Release)
    }

    /// Whether any of them outlasts this run.
    pub(super) fn keeps_any(&self) -> bool {
        self.having(|fate| !matches!(fate, Fate::Purge(_))).next().is_some()
    }

    /// Refuses each that must be empty, and whose observed `contents` say otherwise.
    pub fn check_empty(&self, contents: &Contents, status: &Status) -> Outcome {
        let check = |namespace: &Object| {
            let name = &namespace.id.name;
            contents
                .get(name)
                .map_or(Ok(()), |objects| emptiness::check(name, objects, status, &self.ignored))
        };
        Refusals::gather(self.to_find_empty().map(check)).map(drop)
    }

    /// Adds the stage [`Stage::Removal`], and notes the outcome in the status that follows it.
    pub(super) fn add_to(&self, tenant: &str, changes: &mut ChangeSet) {
        let held = changes.status_before.namespaces.clone();
        let step = |actions: Vec<Action>| {
            let with_reason = |action: Action| {
                let is_held = held.contains_key(action.id().name.as_str());
                action.because(if is_held { Reason::NoLongerListed } else { Reason::Unrecorded })
            };
            Step::new(Stage::Removal, actions.into_iter().map(with_reason))
        };
        // Members could still write between the first look and the revocation, so look again.
        let checks = self.to_find_empty().map(|namespace| {
            Action::RequireEmpty { namespace: namespace.clone(), ignored: self.ignored.clone() }
                .because(Reason::NotDrift)
        });
        changes.push(Step::new(Stage::Removal, checks));

        let status = &mut changes.status_after;
        let mut releases = Vec::new();
        let mut purges = Vec::new();
        let mut queued = Vec::new();
        for (namespace, fate) in &self.fates {
            let name = namespace.id.name.as_str();
            match fate {
                Fate::Release => releases.push(release(namespace, status)),
                Fate::Purge(_) => purges.push(Action::Purge(namespace.clone())),
                Fate::Queue(_) => {
                    let mut inactive = namespace.clone();
                    if inactive.remove(&["metadata", "labels", keys::ACTIVE]).is_some() {
                        releases.push(Action::Restrict(inactive));
                    }
                    queued.push(Action::QueuePurge(namespace.id.clone()));
                }
            }
            match (fate, status.namespaces.get_mut(name)) {
                (Fate::Queue(condition), Some(held)) => held.queued = Some(*condition),
                _ => status.forget(name),
            }
        }
        let warning = Some(waits_for_approval(tenant, &queued));
        let releases = step(releases);
        changes.push(Step { warning: strays_were_released(tenant, &releases), ..releases });
        changes.push(step(purges));
        changes.push(Step { warning, ..step(queued) });
    }

    fn having(&self, picks: impl Fn(Fate) -> bool) -> impl Iterator<Item = &Object> {
        self.fates.iter().filter(move |(_, fate)| picks(*fate)).map(|(namespace, _)| namespace)
    }
}

fn release(namespace: &Object, status: &Status) -> Action {
    if namespace.label(keys::RELEASED).is_some() || namespace.is_terminating() {
        Action::Forget(namespace.id.clone())
    } else {
        Action::Release(released::marked(namespace, status))
    }
}

fn strays_were_released(tenant: &str, releases: &Step) -> Option<Warning> {
    let strays = releases.changes.iter().filter(|change| change.reason == Reason::Unrecorded);
    let names = words::list(strays.map(|change| &change.action.id().name));
    let detail = format!(
        "Members have lost their access to {names}. Each has the tenant's labels, but is not a \
         namespace that the tenant held, as after a restore from backup. Such a namespace is never \
         purged; to delete one, run `tenancy clear namespace NAME --purge`."
    );
    let title = format!("Tenant {tenant}: namespaces outside its record were released");
    (!names.is_empty()).then(|| Warning::new(title, detail))
}

fn waits_for_approval(tenant: &str, queued: &[Action]) -> Warning {
    let names = words::list(queued.iter().map(|action| &action.id().name));
    let detail = format!(
        "Nobody has access to {names} any more, and nothing is deleted yet. The platform decides \
         with `tenancy deletions approve {tenant}` or `tenancy deletions reject {tenant}`."
    );
    Warning::new(format!("Tenant {tenant}: the purge waits for approval"), detail)
}
