//! Which namespaces a tenant may have.
//!
//! The UID in a tenant's record proves that a namespace is its own. A label counts in three cases
//! only: for a namespace that the record said it was about to take, for one that a tenant has
//! released, and for one that an owner has just made. A namespace that has only the labels is
//! [`unrecorded`]. Another tenant's namespace can be had only from a [`giver`].

pub mod giver;
pub mod released;
pub mod self_service;
pub mod unrecorded;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use self::giver::Giver;
use self::self_service::Request;
use crate::model::layout::{Layout, Origin};
use crate::model::{Deletion, IntegrationConfig, PodSecurityLevel, Spec, Tenant};
use crate::names::NamespaceName;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::record::{HeldNamespace, HeldNamespaces, Record, StartedJob, Status};
use crate::refusal::{Outcome, Refusal, Refusals};
use crate::warning::Warning;
use crate::{keys, words};

/// A live namespace that a tenant lists, that its record names or that has its label, with what
/// other records say.
#[derive(Clone, Debug)]
pub struct ObservedNamespace {
    pub object: Object,
    /// Whether the tenant's record proves it to be the tenant's, and no other record contests that.
    pub is_held: bool,
    /// Whether it is held by the word of a [`Giver`], whose label it still has.
    pub is_given: bool,
    /// The other tenant that holds it. This is looked up only if the tenant [`may_take`] it, or if
    /// it [is marked](unrecorded::is_marked) as the tenant's.
    pub other_holder: Option<String>,
    /// Whether the tenant has released it, and yet has RoleBindings in it. A restore from backup can
    /// put those back.
    pub has_stale_access: bool,
}

impl ObservedNamespace {
    /// A namespace that a [`Giver`] gives.
    pub fn given(object: Object) -> Self {
        Self { object, is_held: true, is_given: true, other_holder: None, has_stale_access: false }
    }

    /// Whether it is marked as one of `tenant`, and no record holds it.
    pub fn is_unrecorded(&self, tenant: &str) -> bool {
        !self.is_held && self.other_holder.is_none() && unrecorded::is_marked(&self.object, tenant)
    }
}

/// The namespaces that a tenant wants or holds.
#[derive(Clone, Debug, Default)]
pub struct NamespaceOwnership {
    /// The namespaces that it wants and may have. Those without a UID are yet to be made or taken.
    pub held: HeldNamespaces,
    /// The namespaces that it still holds, and no longer lists.
    pub leaving: HeldNamespaces,
    /// The [`unrecorded`] namespaces that it wants. It cannot have them before `tenancy restore`.
    pub restored: HeldNamespaces,
    /// The namespaces that it neither holds nor wants, and in which its members may have access.
    pub strays: Vec<Object>,
    /// The tenants from which it gets some of the `held` namespaces.
    pub givers: Vec<Giver>,
    /// The namespaces that it lists, and has handed over.
    pub handed_over: BTreeSet<NamespaceName>,
    /// Why it cannot have the others that it lists.
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<Warning>,
    /// The held namespaces that an owner has just made, and that are not set up yet.
    pub requested: BTreeSet<NamespaceName>,
    /// The other objects that its record lists, or that come with a released namespace.
    pub inventory: BTreeSet<ObjectId>,
    /// The objects that templates with `sync = false` have created for it.
    pub seeded: BTreeSet<ObjectId>,
    /// The Jobs that templates have started for it, and that need not be there any more.
    pub started_jobs: BTreeSet<StartedJob>,
    /// How many of the namespaces that its owners have made are being deleted.
    terminating: usize,
    live: BTreeMap<String, Object>,
}

/// The names of the namespaces that must be observed for [`NamespaceOwnership::decide`].
pub fn names_to_observe(layout: &Layout, status: &Status) -> BTreeSet<NamespaceName> {
    layout.0.keys().chain(status.namespaces.keys()).cloned().collect()
}

/// Whether `tenant` may take the existing `namespace`, provided that no other tenant holds it.
pub fn may_take(tenant: &Tenant, layout: &Layout, namespace: &Object) -> bool {
    let Some((name, _)) = layout.0.get_key_value(namespace.id.name.as_str()) else { return false };
    layout.is_among(&tenant.namespaces.adopt, name)
        || was_released_by(tenant, namespace)
        || self_service::is_just_made(tenant, namespace)
}

/// Whether `tenant` has released `namespace`, under any of its names.
fn was_released_by(tenant: &Tenant, namespace: &Object) -> bool {
    let is_own = |name: &str| tenant.is_called(name);
    namespace.label(keys::RELEASED).is_some() && namespace.label(keys::TENANT).is_some_and(is_own)
}

/// What Kubernetes says is holding up the deletion of `namespace`, in brackets, or nothing.
pub fn what_blocks_deletion(namespace: &Object) -> String {
    let conditions = elements(&namespace["status"]["conditions"]).iter();
    let holding = conditions.filter(|condition| condition["status"] == "True");
    let text = words::join(holding.filter_map(|it| it["message"].as_str()), "; ");
    if text.is_empty() { text } else { format!(" ({text})") }
}

/// Which of the `objects` in a namespace that is being deleted hold that up, and by what.
pub fn holding_up_deletion(objects: &[Object]) -> Vec<String> {
    let has_pods = objects.iter().any(|it| it.id.kind == Kind::POD);
    let describe = |object: &Object| {
        // Kubernetes takes this one off by itself, once no pod uses the claim.
        let is_cause = |name: &&str| !has_pods || *name != "kubernetes.io/pvc-protection";
        let finalizers = words::list(object.finalizers().filter(is_cause));
        match object["metadata"]["deletionTimestamp"].as_str() {
            _ if !finalizers.is_empty() => Some(format!("{} is held by {finalizers}", object.id)),
            Some(end) if object.id.kind == Kind::POD => Some(format!(
                "{} has not stopped, and its grace period lasts until {end}",
                object.id
            )),
            _ => None,
        }
    };
    objects.iter().filter_map(describe).collect()
}

impl NamespaceOwnership {
    /// Decides from the `status` of the tenant's record, the `requests` of its owners, and the
    /// `observed` namespaces: those of [`names_to_observe`] that exist, and any others with its label.
    /// So many of its self-service namespaces are `terminating`.
    pub fn decide(
        tenant: &Tenant,
        status: &Status,
        observed: Vec<ObservedNamespace>,
        requests: Vec<Request>,
        terminating: usize,
    ) -> Self {
        let layout = tenant.layout();
        let with_self_service = tenant.layout_with(&status.namespaces);
        let mut observed: BTreeMap<_, _> = observed
            .into_iter()
            .map(|namespace| (namespace.object.id.name.clone(), namespace))
            .collect();
        let mut ownership = Self {
            seeded: status.seeded.clone(),
            started_jobs: status.started_jobs.clone(),
            terminating,
            ..Self::default()
        };

        let mut names = names_to_observe(&layout, status);
        names.extend(observed.keys().filter_map(|name| name.parse().ok()));
        let hand_overs = tenant.hand_overs();
        for name in names {
            let namespace = observed.remove(name.as_str());
            let recorded = status.namespaces.get(&name);
            // It is neither made again, nor taken back once its next tenant has released it.
            let is_gone = |it: &ObservedNamespace| {
                let label = it.object.label(keys::TENANT);
                label.is_some_and(|label| !it.is_given && label != tenant.name.as_str())
                    || (!it.is_held && !it.is_unrecorded(&tenant.name))
            };
            if hand_overs.contains_key(&name) && namespace.as_ref().is_none_or(is_gone) {
                ownership.handed_over.insert(name);
                continue;
            }
            if let Some(namespace) = namespace.as_ref().filter(|it| !it.is_held) {
                ownership.note_unrecorded(tenant, &layout, &name, namespace);
            }
            if ownership.restored.contains_key(&name) {
                let tenant = tenant.name.clone();
                ownership.refusals.push(Refusal::Restored { namespace: name.clone(), tenant });
            } else if layout.0.contains_key(&name) {
                match decide_listed(tenant, &layout, &name, recorded, namespace.as_ref()) {
                    Ok(held) => drop(ownership.held.insert(name.clone(), held)),
                    Err(Refusal::OwnedElsewhere { owner, .. })
                        if status.renamed_to.as_deref() == Some(&owner) =>
                    {
                        let cause =
                            format!("is half renamed to {owner}; apply again to finish that");
                        ownership.refusals.push(Refusal::inapplicable(&tenant.record_id(), cause));
                    }
                    Err(refusal) => ownership.refusals.push(refusal),
                }
            } else if let (Some(recorded), Some(namespace)) = (recorded, &namespace)
                && namespace.is_held
            {
                if !with_self_service.0.contains_key(&name) {
                    ownership.leaving.insert(name.clone(), recorded.clone());
                } else if !namespace.object.is_terminating() {
                    // An owner made it. Once someone has deleted it, it is not made again.
                    let queued = recorded.queued.filter(|_| recorded.expired);
                    let held = HeldNamespace { queued, ..recorded.clone() };
                    ownership.held.insert(name.clone(), held);
                }
            }
            ownership.live.extend(namespace.map(|it| (name.to_string(), it.object)));
        }

        let granted = self_service::grant(tenant, requests, &mut ownership);
        ownership
            .live
            .extend(granted.into_iter().map(|namespace| (namespace.id.name.clone(), namespace)));
        ownership.strays.retain(|stray| !ownership.held.contains_key(stray.id.name.as_str()));
        let is_requested = |name: &&NamespaceName| {
            ownership.live(name).is_some_and(|live| self_service::is_just_made(tenant, live))
        };
        ownership.requested = ownership.held.keys().filter(is_requested).cloned().collect();
        let inherited = ownership.live_held().flat_map(released::inventory);
        // What is in a namespace that the tenant has lost must not pass for something that a
        // template has made elsewhere, and be pruned.
        let mut status = status.clone();
        status.keep_only(|name| {
            ownership.held.contains_key(name) || ownership.leaving.contains_key(name)
        });
        ownership.inventory = inherited.chain(status.inventory).collect();
        ownership
    }

    /// Adds `namespace`, which the tenant does not hold, to `restored` or `strays` if it belongs
    /// there.
    fn note_unrecorded(
        &mut self,
        tenant: &Tenant,
        layout: &Layout,
        name: &NamespaceName,
        namespace: &ObservedNamespace,
    ) {
        let ObservedNamespace { object, has_stale_access, .. } = namespace;
        let is_marked = namespace.is_unrecorded(&tenant.name);
        let holding = unrecorded::holding(object);
        let is_wanted = layout.0.contains_key(name)
            || (holding.self_served && tenant.namespaces.self_service.is_some());
        if is_wanted && is_marked && !may_take(tenant, layout, object) {
            self.restored.insert(name.clone(), holding);
        } else if !layout.0.contains_key(name) && (is_marked || *has_stale_access) {
            self.strays.push(object.clone());
        }
    }

    /// Refuses each namespace that the `layout` lists to keep it, and that is gone since it was `seen`.
    pub fn refuse_deleted(&mut self, layout: &Layout, seen: &BTreeSet<NamespaceName>) {
        for name in seen.iter().filter(|name| layout.0.contains_key(*name)) {
            if self.live(name).is_none_or(Object::is_terminating) {
                self.held.remove(name);
                self.refusals.push(Refusal::DeletedSincePlan { namespace: name.clone() });
            }
        }
    }

    /// Refuses the namespaces that the `config` or the rules for `deletion` keep from `tenant`.
    pub fn check_platform_rules(
        &self,
        tenant: &Tenant,
        config: &IntegrationConfig,
        deletion: &Deletion,
    ) -> Outcome {
        let reserved = self.held.keys().filter_map(|name| {
            let pattern = config.reservation(name)?.to_string();
            Some(Refusal::Reserved {
                namespace: name.clone(),
                tenant: tenant.name.to_string(),
                pattern,
            })
        });
        let reused = |namespace: &Object| {
            let owner = namespace.label(keys::TENANT)?;
            let is_own = owner == tenant.name.as_str() || was_released_by(tenant, namespace);
            (deletion.forbid_reuse && !is_own).then(|| Refusal::Reused {
                namespace: namespace.id.name.clone(),
                tenant: tenant.name.clone(),
                owner: owner.to_owned(),
            })
        };
        Refusals::check(reserved.chain(self.being_taken().into_iter().filter_map(reused)))
    }

    /// The live namespaces that the tenant is about to take.
    pub fn being_taken(&self) -> Vec<&Object> {
        let new = self.held.iter().filter(|(_, held)| held.uid.is_none());
        new.filter_map(|(name, _)| self.live(name)).chain(self.handed_over()).collect()
    }

    /// The `given` namespaces that come by a `hand_over`, and not by a rename.
    fn handed_over(&self) -> impl Iterator<Item = &Object> {
        self.given().filter(|(_, giver)| !giver.is_renamed).map(|(live, _)| live)
    }

    /// The `held` namespaces that still have the label of a giver, each with that giver.
    pub fn given(&self) -> impl Iterator<Item = (&Object, &Giver)> {
        self.live_held()
            .filter_map(|live| Some((live, self.givers.iter().find(|it| it.gives(live))?)))
    }

    /// The tenant under the name from which it is being renamed.
    pub fn renamed_from(&self) -> Option<&Giver> {
        self.givers.iter().find(|it| it.is_renamed)
    }

    /// The tenant's `record`, with all that its givers give.
    pub fn with_given<'a>(&self, record: &'a Record) -> Cow<'a, Record> {
        let mut record = Cow::Borrowed(record);
        for giver in &self.givers {
            giver.add_to(&mut record.to_mut().status);
        }
        record
    }

    /// How many more namespaces the owners of `tenant` may make.
    pub fn self_service_slots_left(&self, tenant: &Tenant) -> usize {
        tenant.self_service_slots_left(&self.held).saturating_sub(self.terminating)
    }

    pub fn live(&self, name: &str) -> Option<&Object> {
        self.live.get(name)
    }

    /// Every observed namespace that exists, whether the tenant holds it or not.
    pub fn all_live(&self) -> &BTreeMap<String, Object> {
        &self.live
    }

    /// The namespaces in which members keep the access that the configuration gives them.
    pub fn held_and_restored(&self) -> HeldNamespaces {
        self.held.clone().into_iter().chain(self.restored.clone()).collect()
    }

    /// The `held` namespaces that exist.
    pub fn live_held(&self) -> impl Iterator<Item = &Object> {
        self.held.keys().filter_map(|name| self.live(name))
    }

    /// The namespaces that another tenant has released or hands over, and that `tenant` is about to take,
    /// each with that other tenant.
    pub fn taken_over(&self, tenant: &str) -> impl Iterator<Item = (&str, &str)> {
        let released = self.live_held().filter(|it| it.label(keys::RELEASED).is_some());
        let with_former = released
            .chain(self.handed_over())
            .filter_map(|it| Some((it.id.name.as_str(), it.label(keys::TENANT)?)));
        with_former.filter(move |(_, former)| *former != tenant)
    }

    pub fn live_leaving(&self) -> impl Iterator<Item = &Object> {
        self.leaving.keys().filter_map(|name| self.live(name))
    }

    /// Whether `id` is in one of the `held` namespaces.
    pub fn is_inside(&self, id: &ObjectId) -> bool {
        id.namespace.as_deref().is_some_and(|name| self.held.contains_key(name))
    }

    /// Whether `id` is in one of the `held` namespaces that does not exist yet.
    pub fn is_in_new_namespace(&self, id: &ObjectId) -> bool {
        self.is_inside(id) && id.namespace.as_deref().and_then(|name| self.live(name)).is_none()
    }

    /// Whether `id` is in one of the `leaving` namespaces.
    pub fn is_leaving(&self, id: &ObjectId) -> bool {
        id.namespace.as_deref().is_some_and(|name| self.leaving.contains_key(name))
    }
}

/// What the record will say of the namespace `name` of `layout`, once it is made or taken.
fn decide_listed(
    tenant: &Tenant,
    layout: &Layout,
    name: &NamespaceName,
    recorded: Option<&HeldNamespace>,
    observed: Option<&ObservedNamespace>,
) -> Result<HeldNamespace, Refusal> {
    let Some(ObservedNamespace { object: live, is_held, other_holder, .. }) = observed else {
        return Ok(HeldNamespace::default());
    };
    let namespace = name.clone();
    if live.is_terminating() {
        return Err(Refusal::Terminating { namespace, blocked_by: what_blocks_deletion(live) });
    }
    // Two user names can give the same sandbox name, and need not be members at the same time.
    if let Some(Origin::Sandbox { user, .. }) = layout.0.get(name)
        && let Some(former) = live.annotation(keys::USER).filter(|former| *former != user.as_str())
        && !tenant.namespaces.adopt.contains(name)
    {
        return Err(Refusal::OthersSandbox {
            namespace,
            user: user.clone(),
            former: former.into(),
        });
    }

    let is_marked_adopted = live.annotation(keys::ADOPTED).is_some();
    let enforce = format!("{}enforce", keys::POD_SECURITY);
    let level: Option<PodSecurityLevel> = live.label(&enforce).and_then(|it| it.parse().ok());
    let own_labels = live.annotation(keys::OWN_LABELS).unwrap_or_default();
    let level_of_others = level.filter(|_| !own_labels.split(',').any(|key| key == enforce));
    if let Some(recorded) = recorded.filter(|_| *is_held) {
        // The private state does not know which namespaces were adopted. After a record was
        // restored from it, the namespace itself has to tell.
        let noted = live.annotation(keys::LEVEL_FOUND).and_then(|it| it.parse().ok());
        let level_found = recorded.level_found.or(noted);
        let adopted =
            recorded.adopted || (is_marked_adopted && (level.is_none() || level_found.is_some()));
        return Ok(HeldNamespace {
            uid: Some(live.uid().to_owned()),
            adopted,
            level_found,
            level_of_others: level_of_others.filter(|_| adopted),
            unknown: recorded.unknown.clone(),
            ..HeldNamespace::default()
        });
    }

    let may_take = may_take(tenant, layout, live);
    let owner = if may_take {
        other_holder.as_deref()
    } else {
        let is_released = live.label(keys::RELEASED).is_some();
        live.label(keys::TENANT).filter(|owner| !is_released && *owner != tenant.name.as_str())
    };
    match owner {
        Some(owner) if !may_take && tenant.previous_names.contains(owner) => {
            Err(Refusal::NotRenamed { tenant: tenant.name.clone(), from: owner.to_owned() })
        }
        Some(owner) => Err(Refusal::OwnedElsewhere {
            namespace,
            tenant: tenant.name.clone(),
            owner: owner.to_owned(),
            adopting: layout.is_among(&tenant.namespaces.adopt, name),
        }),
        None if may_take => {
            let was_made_for_a_tenant =
                live.label(keys::KIND).is_some() || self_service::is_just_made(tenant, live);
            let adopted = is_marked_adopted || !was_made_for_a_tenant;
            let level = level.unwrap_or(PodSecurityLevel::Privileged);
            Ok(HeldNamespace {
                adopted,
                // Any other namespace gets the default level anyway.
                level_found: (adopted || level > PodSecurityLevel::DEFAULT).then_some(level),
                level_of_others: level_of_others.filter(|_| adopted),
                ..HeldNamespace::default()
            })
        }
        None => Err(Refusal::NotAdopted { namespace, tenant: tenant.name.clone() }),
    }
}
