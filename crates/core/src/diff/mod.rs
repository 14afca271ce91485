//! Decides what has to change for one tenant.
//!
//! [`diff`] takes the resolved tenant and an [`Observation`] of the cluster, and gives a
//! [`ChangeSet`]. Everything that the provider does to a tenant is decided here. A refresh shows
//! the result as drift, a plan warns of its impact, and an apply or `tenancy reconcile` carries it
//! out without deciding anything more.
//!
//! | File | Decides |
//! |---|---|
//! | `withdrawal` | What an apply takes away before all else, and what no writer gives back |
//! | `revocation` | Who loses access in the provider's bindings |
//! | `others_bindings` | Who loses access in other people's |
//! | `former_members` | Who has lost a role in which namespace |
//! | `templated_bindings` | Who loses access that a template has granted |
//! | `connections` | Which traffic ends with its grant |
//! | `bridging` | Which traffic flows while a namespace passes to another tenant |
//! | `foreign` | Which of other people's objects open the tenant |
//! | `limits` | In what order quotas change, so that a budget is never exceeded |
//! | `pools` | Which shares of a pool stay as they are |
//! | `templated`, `pruning` | Which objects of templates are written, and which are deleted |
//! | `finalizing` | Which service accounts outlast the objects that are deleted with them |
//! | `fixed_replicas` | Which of those objects members may not scale |
//! | `namespace_deletion` | Whether a namespace that leaves is released, purged or queued |
//! | `previews` | The deadline of a namespace that an owner has made, and what happens at it |
//! | `emptiness` | Whether a namespace counts as empty |
//! | `destroy` | The same for the end of a tenant, and for the verdict on a queued purge |
//! | `sleep` | Which namespaces fall asleep or wake, and which pods go |
//! | `rebalance` | Which shares of a pool follow use, and which controllers try again |
//! | `clear` | What `tenancy clear` does to a namespace that no record holds |
//! | `self_service` | What an owner may create and delete with `tenancy namespace` |

mod bridging;
mod change_set;
pub mod clear;
mod connections;
pub mod destroy;
pub mod emptiness;
mod finalizing;
mod fixed_replicas;
pub mod foreign;
mod former_members;
mod limits;
pub mod namespace_deletion;
mod observation;
mod others_bindings;
mod pools;
pub mod previews;
mod pruning;
pub mod rebalance;
mod revocation;
pub mod self_service;
pub mod sleep;
pub mod templated;
mod templated_bindings;
pub mod withdrawal;
mod writes;

use std::collections::BTreeSet;

pub use self::bridging::keep_for_takers;
pub use self::change_set::{Action, Change, ChangeSet, Extent, OnConflict, Reason, Stage, Step};
pub use self::connections::ended_grants;
use self::former_members::FormerMembers;
pub use self::former_members::departed;
use self::namespace_deletion::{DeletionPolicy, Removals};
pub use self::observation::{
    Contents, Grants, Objects, Observation, ObservedTemplated, ObservedTemplates, RenderedTemplates,
};
use self::others_bindings::OthersBindings;
pub use self::others_bindings::{Losses, roles_to_observe};
use self::pruning::Pruning;
pub use self::revocation::{expiry_of, without_effect};
pub use self::writes::Writes;
use crate::compare::differences;
use crate::keys;
use crate::kinds::is_rendered;
use crate::object::{Kind, Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::private_state::PrivateState;
use crate::record::Status;
use crate::refusal::Refusal;
use crate::render::Desired;
use crate::resolve::ResolvedTenant;
use crate::template::Wanted;

/// On whose behalf a tenant changes.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// The first apply of the tenant's resource.
    Create,
    /// A later apply of it. Only this one can purge, and only what its private state lists.
    Update(&'a PrivateState),
    /// `tenancy reconcile`, or the apply of a record that the tenant uses. It never lets go of a
    /// namespace, and puts off whatever could lose data until the tenant's own next apply.
    Repair,
}

impl Operation<'_> {
    /// Whether `refusals` of namespaces keep the whole operation from starting.
    ///
    /// A namespace can be stuck in deletion for days. That must not keep a member from being
    /// removed from the tenant's other namespaces, so it stops only a create.
    pub fn is_blocked_by(self, refusals: &[Refusal]) -> bool {
        let is_create = matches!(self, Self::Create);
        refusals.iter().any(|refusal| is_create || !matches!(refusal, Refusal::Terminating { .. }))
    }

    /// What becomes of the namespaces that `tenant` holds and no longer lists.
    pub fn removals(self, tenant: &ResolvedTenant<'_>, ownership: &NamespaceOwnership) -> Removals {
        let private_state = match self {
            Self::Repair => return Removals::default(),
            Self::Create => None,
            Self::Update(private_state) => Some(private_state),
        };
        let policy = DeletionPolicy::on_update(tenant.deletion, private_state);
        Removals::decide(policy, ownership.live_leaving(), &ownership.leaving)
            .releasing(&ownership.strays)
    }
}

/// The changes that bring the `observed` cluster in line with `tenant`, which renders to `desired`
/// in the namespaces that it holds. `status` is that of its record.
pub fn diff(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    status: &Status,
    observed: &Observation,
    operation: Operation<'_>,
) -> ChangeSet {
    let ownership = &observed.ownership;
    let removals = operation.removals(tenant, ownership);
    let mut live = LiveObjects::new(observed);
    let mut changes = ChangeSet::default();
    let set_up = namespaces_with_access(&live, ownership, operation);
    let rendered = match &observed.templates {
        ObservedTemplates::Rendered(rendered) => Some(rendered),
        ObservedTemplates::Refused(..) | ObservedTemplates::Forbidden { .. } => None,
    };

    let former =
        FormerMembers::find(tenant, status, ownership.all_live()).with_givers(tenant, ownership);
    add_revocation(tenant, desired, &former, observed, &removals, &mut live, &mut changes);
    let namespaces = fixed_replicas::noted_on(&desired.namespaces, rendered, ownership);
    let marked = |namespace| {
        sleep::keeping_its_label(previews::marked(namespace, tenant, observed), observed)
    };
    let namespaces: Vec<_> = namespaces.into_iter().map(marked).collect();
    changes.push(Step::new(Stage::Namespaces, bridging::isolation(desired, ownership, &mut live)));
    add_namespaces(&namespaces, ownership, &mut changes);
    changes.warnings.extend(ownership.live_held().filter_map(previews::unreadable_deadline));
    changes.push(previews::finish_renewals(observed));
    limits::add(tenant, desired, observed, &live, &mut changes);
    limits::start_asleep(tenant, status, ownership, &live, &mut changes);
    let woken = limits::wake(tenant, status, &live, &mut changes);

    let pruning = Pruning::new(tenant, ownership, &removals, operation);
    let wanted = templated::add(tenant, observed, pruning, &mut changes);

    // While a template is broken, members still get into the namespaces that have had its objects
    // before. They stay out of a new namespace, where a template may bring limits of its own.
    let is_readable = !matches!(observed.templates, ObservedTemplates::Forbidden { .. });
    let (repairs, first_grants): (Vec<_>, Vec<_>) = (desired.access.iter())
        .filter_map(|object| live.change_for(object, ownership))
        .partition(|change| is_readable && set_up.contains(&change.action.id().namespace));
    changes.push(Step { needs_templates: false, ..Step::new(Stage::Access, repairs) });
    changes.push(Step::new(Stage::Access, first_grants));

    changes.status_before = status_before(tenant, desired, status, ownership, &wanted);
    changes.status_before.former_owners = former.owners;
    changes.status_after =
        status_after(tenant, desired, &changes.status_before, ownership, wanted, operation);
    changes.status_after.asleep.retain(|name| !woken.contains(name));
    removals.add_to(&tenant.name, &mut changes);

    let not_empty = removals.check_empty(&observed.contents, status).err().into_iter().flatten();
    changes.namespace_refusals.extend(ownership.refusals.iter().cloned().chain(not_empty));
    // A broken template stops a create, because nobody is waiting to lose access then. If only a
    // role is missing, the record must be stored for `tenancy rbac` to print that role.
    let is_broken_from_the_start = matches!(operation, Operation::Create)
        && is_readable
        && !changes.template_refusals.is_empty();
    if operation.is_blocked_by(&changes.namespace_refusals) || is_broken_from_the_start {
        changes.extent = Extent::Nothing;
    }
    changes
}

/// Adds the stage [`Stage::Revoke`].
fn add_revocation(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    former: &FormerMembers,
    observed: &Observation,
    removals: &Removals,
    live: &mut LiveObjects,
    changes: &mut ChangeSet,
) {
    let Observation { ownership, objects, leaving_bindings, peer_namespaces, .. } = observed;
    let allowed = &tenant.allowed_subjects;
    let kept = ownership.held_and_restored();
    let leaving = removals.to_revoke().map(|namespace| namespace.id.name.as_str()).collect();
    let taking = ownership.taken_over(&tenant.name).map(|(name, _)| name).collect();
    let former_tenants = &observed.former_tenants_bindings;
    changes.namespace_refusals =
        revocation::refusals_for_former_tenants(former_tenants, &taking, &tenant.name);
    let cluster_roles = &observed.cluster_roles;
    let others = OthersBindings { tenant: Some(tenant), former, allowed, leaving, cluster_roles };
    let [staying, last] = revocation::from_staying(desired, &others, tenant.time, live);
    let first = [
        templated_bindings::changes(tenant, objects, ownership, &observed.templates),
        foreign::changes(tenant, objects, ownership, peer_namespaces, &mut changes.foreign),
        revocation::from_leaving(leaving_bindings, &former.all, &kept, allowed),
        revocation::from_former_tenants(former_tenants, &taking),
        revocation::from_project(tenant, objects, &kept),
        staying,
        revocation::from_policies(tenant, desired, ownership, live),
    ];
    // A binding that is deleted need not lose its subjects too, and the deletions come first.
    let mut seen = BTreeSet::new();
    let first = first.into_iter().flatten().filter(|it| seen.insert(it.action.id().clone()));
    changes.push(Step::new(Stage::Revoke, first));
    changes.push(Step::new(Stage::Revoke, last));
}

/// The addresses of the tenant's own ClusterRoles and their bindings. The record lists them,
/// because no LIST in a namespace would find them again.
pub fn cluster_scoped(desired: &Desired) -> impl Iterator<Item = &ObjectId> {
    desired.access.iter().map(|it| &it.id).filter(|id| id.namespace.is_none())
}

/// Whether a template has made `object`, which then is neither the provider's to render nor
/// someone else's.
fn is_from_template(object: &Object, ownership: &NamespaceOwnership) -> bool {
    ownership.inventory.contains(&object.id) && !keys::is_own_name(&object.id.name)
}

/// The live objects of the managed kinds, as the steps so far will leave them.
struct LiveObjects {
    objects: Objects,
    /// The objects that a step has changed already, and whose drift that step reports.
    changed: BTreeSet<ObjectId>,
}

impl LiveObjects {
    fn new(observed: &Observation) -> Self {
        let mut objects = observed.objects.clone();
        objects.retain(|_, object| !is_from_template(object, &observed.ownership));
        Self { objects, changed: BTreeSet::new() }
    }

    /// The change that makes the object `desired`, unless it is so already.
    fn change_for(&self, desired: &Object, ownership: &NamespaceOwnership) -> Option<Change> {
        let (action, reason) = match self.objects.get(&desired.id) {
            None => (Action::Create(desired.clone()), Reason::Missing),
            Some(live) => {
                let found = Some(differences(desired, live)).filter(|found| !found.is_empty())?;
                (
                    Action::Update { desired: desired.clone(), live: live.clone() },
                    Reason::Differs(found),
                )
            }
        };
        // A namespace that is missing, or not yet set up, stands for all that should be in it.
        let is_reported = self.changed.contains(&desired.id)
            || ownership.is_in_new_namespace(&desired.id)
            || desired.id.namespace.as_deref().is_some_and(|it| ownership.requested.contains(it));
        Some(action.because(if is_reported { Reason::NotDrift } else { reason }))
    }

    /// What the provider rendered earlier, and renders no more.
    fn unwanted(&self, desired: &Desired) -> impl Iterator<Item = &Object> {
        let wanted: BTreeSet<_> = desired.objects().map(|it| &it.id).collect();
        self.objects
            .values()
            .filter(move |object| is_rendered(object) && !wanted.contains(&object.id))
    }
}

/// The namespaces in which the provider has granted access before. `None` stands for the tenant's
/// own ClusterRoles, which no template's limits bear on.
fn namespaces_with_access(
    live: &LiveObjects,
    ownership: &NamespaceOwnership,
    operation: Operation<'_>,
) -> BTreeSet<Option<String>> {
    let bindings = live.objects.values().filter(|object| object.id.kind == Kind::ROLE_BINDING);
    let with_bindings = bindings.filter(|it| is_rendered(it)).map(|it| it.id.namespace.clone());
    // Someone may have deleted every binding of a namespace that an earlier apply has finished.
    let finished = ownership.live_held().filter(|namespace| {
        matches!(operation, Operation::Update(private_state) if private_state.lists(namespace))
    });
    with_bindings.chain(finished.map(|it| Some(it.id.name.clone()))).chain([None]).collect()
}

/// One step for each namespace, in the order of their names. So if two tenants want the same
/// namespaces at the same time, one of them gets all.
fn add_namespaces(namespaces: &[Object], ownership: &NamespaceOwnership, changes: &mut ChangeSet) {
    for desired in namespaces {
        let name = desired.id.name.as_str();
        let change = match ownership.live(name) {
            None => Some(Action::CreateNamespace(desired.clone()).because(Reason::Missing)),
            Some(live) => {
                let found = differences(desired, live);
                let differs = !found.is_empty();
                let is_requested = ownership.requested.contains(name);
                let reason =
                    if is_requested { Reason::RequestedByOwner } else { Reason::Differs(found) };
                let update =
                    Action::UpdateNamespace { desired: desired.clone(), live: live.clone() };
                differs.then(|| update.because(reason))
            }
        };
        changes.push(Step::new(Stage::Namespaces, change));
    }
}

/// All that the tenant has, and all that it is about to get.
fn status_before(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    status: &Status,
    ownership: &NamespaceOwnership,
    wanted: &Wanted,
) -> Status {
    let mut status = status.clone();
    status.namespaces =
        ownership.held.clone().into_iter().chain(ownership.leaving.clone()).collect();
    status.members.extend(tenant.members.iter().cloned());
    status.inventory.clear();
    let objects = cluster_scoped(desired).chain(&wanted.inventory).chain(&ownership.inventory);
    status.inventory.extend(objects.cloned());
    status.instances.extend(tenant.template_instances.iter().cloned());
    status.surroundings.clone_from(tenant.surroundings);
    status
}

/// Only what the tenant has once the changes are made. The namespaces that leave are still in it.
fn status_after(
    tenant: &ResolvedTenant<'_>,
    desired: &Desired,
    before: &Status,
    ownership: &NamespaceOwnership,
    wanted: Wanted,
    operation: Operation<'_>,
) -> Status {
    let mut status = before.clone();
    // A namespace that is leaving stays as it was, until the tenant lets go of it.
    status.inventory.retain(|id| ownership.is_leaving(id));
    status.inventory.extend(cluster_scoped(desired).cloned().chain(wanted.inventory));
    status.seeded.retain(|id| ownership.is_leaving(id));
    status.seeded.extend(wanted.seeded);
    status.started_jobs.retain(|job| ownership.is_leaving(&job.id));
    status.started_jobs.extend(wanted.started_jobs);
    status.copied = wanted.copied;
    status.bound_roles = wanted.bound_roles;
    status.instances.clone_from(&tenant.template_instances);
    for namespace in ownership.live_held() {
        if let Some(held) = status.namespaces.get_mut(namespace.id.name.as_str()) {
            held.uid = Some(namespace.uid().to_owned());
        }
    }
    // A repair leaves the namespaces that leave alone. The tenant's own apply must still know who
    // had access there.
    if !matches!(operation, Operation::Repair) {
        status.members.clone_from(&tenant.members);
    }
    status
}
