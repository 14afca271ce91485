//! The changes that bring a cluster in line with a tenant, in the order in which they are safe.

use std::collections::BTreeMap;
use std::fmt;

use super::emptiness::Ignored;
use super::foreign::{Exposure, ForeignObject};
use super::templated::TemplatedWrite;
use crate::compare::{Difference, repaired};
use crate::disclosure::Statement;
use crate::model::Subject;
use crate::names::NamespaceName;
use crate::object::{Kind, Object, ObjectId};
use crate::pool::{Pool, PoolReach, Shares};
use crate::record::{Record, Status};
use crate::refusal::Refusal;
use crate::time::Deadline;
use crate::warning::Warning;
use crate::{keys, size};

/// All that one operation, such as an apply or a sleep, would do for one tenant.
#[derive(Clone, Debug, Default)]
pub struct ChangeSet {
    /// Each step starts when the one before it is done.
    pub steps: Vec<Step>,
    pub extent: Extent,
    /// Why the tenant cannot have some namespace, or cannot purge one.
    pub namespace_refusals: Vec<Refusal>,
    /// Why its templates cannot be applied.
    pub template_refusals: Vec<Refusal>,
    /// What would be too large to store.
    pub size_refusals: Vec<Refusal>,
    pub warnings: Vec<Warning>,
    /// The objects of others that open the tenant, and that stay.
    pub foreign: Vec<ForeignObject>,
    /// What each namespace in a pool has once the changes are made.
    pub pooled_shares: Shares,
    pub pool_reach: BTreeMap<NamespaceName, PoolReach>,
    /// The status to store before the first step. It lists all that is about to be made, so that a
    /// run that dies leaves no object that the record does not know.
    pub status_before: Status,
    /// The status to store after the last step, but for the UIDs of namespaces yet to be made.
    pub status_after: Status,
}

/// How much of a [`ChangeSet`] may be carried out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Everything,
    /// The steps that do not need the templates. A broken template must not keep a member from
    /// being removed, or a limit from being repaired.
    WithoutTemplates,
    /// The steps only say what is wrong. Not even the record may be written.
    Nothing,
}

/// The parts of an apply, in order. Wherever a run is cut short, nobody has access to a namespace
/// that lacks its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Revoke,
    Namespaces,
    Limits,
    Templates,
    Access,
    /// Releases or purges the namespaces that leave.
    Removal,
}

/// Changes that can be made in any order, and so side by side.
#[derive(Clone, Debug)]
pub struct Step {
    pub stage: Stage,
    pub changes: Vec<Change>,
    /// Whether the step is left out unless all templates could be applied.
    pub needs_templates: bool,
    /// What to tell the user once the step is done.
    pub warning: Option<Warning>,
}

/// One thing to do to one object, and why.
#[derive(Clone, Debug)]
pub struct Change {
    pub action: Action,
    pub reason: Reason,
}

/// What to do. An `Object` here is the live one, unless its variant says otherwise.
#[derive(Clone, Debug)]
pub enum Action {
    /// Creates this desired object.
    Create(Object),
    /// Undoes each difference from `desired`, and keeps what else `live` has.
    Update {
        desired: Object,
        live: Object,
    },
    Delete(Object),
    /// Stops the run unless this object, which an earlier step has deleted, goes soon.
    AwaitDeletion(Object),
    /// Stores this binding or NetworkPolicy, which is the live one without some of its subjects or peers.
    RemoveSubjects(Object),
    /// Deletes a binding or a NetworkPolicy so that it stops working at once, even if a finalizer
    /// keeps the object.
    Revoke(Object),

    /// As [`Self::Create`]. If the namespace exists by then, its ownership must be decided again.
    CreateNamespace(Object),
    /// As [`Self::Update`]. If the namespace has changed, its ownership must be decided again.
    UpdateNamespace {
        desired: Object,
        live: Object,
    },
    /// Creates this namespace as an owner asks for it, so that it does not count as set up.
    RequestNamespace(Object),

    /// Writes the quotas of `pool` [step by step](Pool::writes), until they have their `targets`.
    MoveShares {
        pool: Pool,
        targets: Shares,
        on_conflict: OnConflict,
    },
    /// Has a `controller` that was refused a pod try again now, by noting on it the version of the
    /// quota that has room.
    RetryPods {
        controller: ObjectId,
        quota_version: String,
    },
    /// Suspends this Job until its namespace wakes.
    Suspend(ObjectId),
    /// Takes away the label and this quota, by which a namespace sleeps. It then resumes the Jobs that
    /// were suspended, and has the controllers make their pods.
    Wake(ObjectId),
    /// Gives this namespace the label [`ASLEEP`](crate::keys::ASLEEP).
    MarkAsleep(ObjectId),
    ApplyTemplated(Box<TemplatedWrite>),
    /// Lets members change and delete the live object, because its template now has `sync = false`.
    StopSyncing(Box<TemplatedWrite>),
    /// Lets members change and delete an object that is kept although no template wants it any more.
    Unprotect(Object),
    /// Takes the template's fields out of a ServiceAccount `default`. To delete the account would
    /// void the tokens of the pods that run as it.
    ResetDefaultAccount(ObjectId),
    /// Deletes the object `id`, if it is still one that a template has made for `tenant`.
    DeleteTemplated {
        id: ObjectId,
        tenant: String,
    },

    /// Stops the run unless this namespace holds only what Kubernetes or the provider put there.
    RequireEmpty {
        namespace: Object,
        ignored: Ignored,
    },
    /// Stores this namespace, which is the live one marked as cordoned, or with fewer exceptions.
    Restrict(Object),
    /// Stores this namespace, which is the live one marked as released, or without any of the
    /// provider's marks. First it is woken, and gets back what it has lent to a pool, because nothing
    /// would do either later.
    Release(Object),
    /// Deletes this namespace with all that it holds, and waits until it is gone. A released one
    /// must not have changed since it was read, because another tenant may be adopting it.
    Purge(Object),
    /// Only the record changes: the namespace's purge waits for approval.
    QueuePurge(ObjectId),
    /// Only the record changes: the namespace is released or being deleted already.
    Forget(ObjectId),
}

/// What a move of shares does when a namespace starts or ends a pod between a read and a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    /// It reads again, and goes on to the same targets.
    Continue,
    /// It ends, because its targets came from the use that has now changed.
    Stop,
}

/// Why a change is needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Missing,
    Differs(Vec<Difference>),
    /// The fields that differ from the template's, in words that are safe to show.
    DiffersFromTemplate(Vec<Statement>),
    /// The provider made it, and makes it no more.
    Unwanted,
    /// It is the RoleBinding or the NetworkPolicy of a block whose time is up.
    Expired(Deadline),
    /// Someone else made this NetworkPolicy, and it has a peer whose grant ends.
    EndedGrant,
    /// Someone else made it, and it opens the tenant.
    Foreign(Exposure),
    /// Someone else made it, and it gives this former owner more than their role does.
    FormerOwner(Subject),
    /// An owner has made this namespace.
    RequestedByOwner,
    /// By this, an owner has asked for a preview to last longer.
    Renewal,
    /// The tenant holds this namespace, and lists it no more.
    NoLongerListed,
    /// The tenant neither holds nor lists this namespace, and yet its members may have access there.
    Unrecorded,
    /// It follows from another change or from the configuration, and is no drift by itself.
    NotDrift,
}

impl ChangeSet {
    /// Whether some purge waits for approval afterwards. A destroyed tenant then keeps its record, and what it
    /// holds of a workspace's budget.
    pub fn leaves_a_queue(&self) -> bool {
        self.status_after.queued().next().is_some()
    }

    /// A single step of `actions`, none of which repairs drift.
    pub(super) fn from_actions(stage: Stage, actions: impl IntoIterator<Item = Action>) -> Self {
        let mut changes = Self::default();
        changes.push_actions(stage, actions);
        changes
    }

    /// Every change, in order.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().flat_map(|step| &step.changes)
    }

    /// The changes of one stage, in order.
    pub fn stage(&self, stage: Stage) -> impl Iterator<Item = &Change> {
        self.steps.iter().filter(move |step| step.stage == stage).flat_map(|step| &step.changes)
    }

    /// Only the steps that take access away.
    pub fn into_revocation(mut self) -> Self {
        self.steps.retain(|step| step.stage == Stage::Revoke);
        Self { steps: self.steps, ..Self::default() }
    }

    /// Whether it grants anything, or writes a namespace, which could lift a freeze.
    pub fn may_give_access(&self) -> bool {
        let mut templated = self.stage(Stage::Templates).map(|change| &change.action.id().kind);
        let opens = |it: &Change| {
            it.action.desired().is_some_and(|it| it.label(keys::CONNECTION).is_some())
        };
        self.steps.iter().any(|step| matches!(step.stage, Stage::Namespaces | Stage::Access))
            || self.stage(Stage::Limits).any(opens)
            || templated.any(Kind::gives_access)
    }

    /// Only the first step.
    pub fn into_first_step(mut self) -> Self {
        self.steps.truncate(1);
        self
    }

    pub fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.template_refusals.iter().chain(&self.namespace_refusals).chain(&self.size_refusals)
    }

    /// Refuses all changes if a namespace, or the tenant's `record`, would be too large with them.
    pub fn limited_to_what_fits(mut self, record: &Record) -> Self {
        let namespaces = self.stage(Stage::Namespaces).filter_map(|change| match &change.action {
            Action::CreateNamespace(desired) => Some(size::check_namespace(desired)),
            Action::UpdateNamespace { desired, live } => {
                Some(size::check_namespace(&repaired(desired, live)))
            }
            _ => None,
        });
        let records = [&self.status_before, &self.status_after]
            .map(|status| size::check_record(record, status));
        // All namespaces of a tenant have much the same annotations, so one of them says it all.
        let first = namespaces.chain(records).find_map(Result::err);
        if let Some(refusals) = first {
            self.size_refusals = refusals.into_iter().collect();
            self.extent = Extent::Nothing;
        }
        self
    }

    /// Adds a step of `actions`, none of which repairs drift.
    pub(super) fn push_actions(&mut self, stage: Stage, actions: impl IntoIterator<Item = Action>) {
        self.push(Step::new(stage, actions.into_iter().map(|it| it.because(Reason::NotDrift))));
    }

    /// Adds a step, unless it would be empty.
    pub(super) fn push(&mut self, step: Step) {
        if !step.changes.is_empty() {
            self.steps.push(step);
        }
    }
}

impl Step {
    pub(super) fn new(stage: Stage, changes: impl IntoIterator<Item = Change>) -> Self {
        let needs_templates = stage >= Stage::Templates;
        Self { stage, changes: changes.into_iter().collect(), needs_templates, warning: None }
    }
}

impl Action {
    pub(super) fn because(self, reason: Reason) -> Change {
        Change { action: self, reason }
    }

    /// What an object of a managed kind is to be, if the action makes it so.
    pub fn desired(&self) -> Option<&Object> {
        match self {
            Self::Create(desired)
            | Self::Update { desired, .. }
            | Self::CreateNamespace(desired)
            | Self::UpdateNamespace { desired, .. } => Some(desired),
            _ => None,
        }
    }

    /// What it does, in a word or a few.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) | Self::CreateNamespace(_) | Self::RequestNamespace(_) => "create",
            Self::Update { .. } | Self::UpdateNamespace { .. } => "update",
            Self::Delete(_) | Self::Revoke(_) | Self::Wake(_) | Self::DeleteTemplated { .. } => {
                "delete"
            }
            Self::AwaitDeletion(_) => "wait for",
            Self::RemoveSubjects(it) if it.id.kind == Kind::NETWORK_POLICY => "remove peers from",
            Self::RemoveSubjects(_) => "remove subjects from",
            Self::ApplyTemplated(write) if write.immutable_field.is_some() => "replace",
            Self::ApplyTemplated(_) => "apply",
            Self::StopSyncing(_) | Self::Unprotect(_) => "unprotect",
            Self::MoveShares { .. } => "move shares of",
            Self::RetryPods { .. } => "retry pods of",
            Self::Suspend(_) => "suspend",
            Self::MarkAsleep(_) => "mark as asleep",
            Self::ResetDefaultAccount(_) => "reset",
            Self::RequireEmpty { .. } => "require empty",
            Self::Restrict(_) => "restrict",
            Self::Release(_) => "release",
            Self::Purge(_) => "purge",
            Self::QueuePurge(_) => "queue",
            Self::Forget(_) => "forget",
        }
    }

    /// The object that it is about.
    pub fn id(&self) -> &ObjectId {
        match self {
            Self::Create(object)
            | Self::Update { desired: object, .. }
            | Self::Delete(object)
            | Self::AwaitDeletion(object)
            | Self::RemoveSubjects(object)
            | Self::Revoke(object)
            | Self::CreateNamespace(object)
            | Self::UpdateNamespace { desired: object, .. }
            | Self::RequestNamespace(object)
            | Self::Unprotect(object)
            | Self::RequireEmpty { namespace: object, .. }
            | Self::Restrict(object)
            | Self::Release(object)
            | Self::Purge(object) => &object.id,
            Self::ApplyTemplated(write) | Self::StopSyncing(write) => &write.desired.object.id,
            Self::MoveShares { pool, .. } => &pool.quota,
            Self::ResetDefaultAccount(id)
            | Self::DeleteTemplated { id, .. }
            | Self::RetryPods { controller: id, .. }
            | Self::Suspend(id)
            | Self::Wake(id)
            | Self::MarkAsleep(id)
            | Self::QueuePurge(id)
            | Self::Forget(id) => id,
        }
    }
}

/// Such as `create ResourceQuota/team-dev/tenancy`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action.verb(), self.action.id())
    }
}
