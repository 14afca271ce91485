//! All that the templates of a tenant want, put together.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::place::TemplatedObject;
use crate::names::{NamespaceName, TenantName};
use crate::object::ObjectId;
use crate::rbac::cluster_role_in;
use crate::record::StartedJob;
use crate::refusal::{Outcome, Outlook};

/// What one template renders to in one namespace, or what a tenant wants besides.
#[derive(Clone, Debug, Default)]
pub struct Rendering {
    pub namespace: Option<NamespaceName>,
    pub objects: Vec<TemplatedObject>,
    /// The copies whose source does not exist yet. Such a copy stays as it is, if it exists.
    pub awaited: Vec<ObjectId>,
    /// The sources of all copies.
    pub copied: Vec<ObjectId>,
}

/// The addresses of all that a tenant's templates want, as its record is to list them.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// What is kept as the template has it.
    pub inventory: BTreeSet<ObjectId>,
    /// What is created once.
    pub seeded: BTreeSet<ObjectId>,
    /// The Jobs in `inventory` that may be gone once they have run.
    pub started_jobs: BTreeSet<StartedJob>,
    /// The sources of copies.
    pub copied: BTreeSet<ObjectId>,
    /// The ClusterRoles that bindings among them name.
    pub bound_roles: BTreeSet<String>,
}

impl Wanted {
    /// Puts the `renderings` of `tenant` together, and leaves each object in only one of them.
    /// `inventory` is what the tenant has so far. Two templates cannot make the same object.
    pub fn merge(
        tenant: &TenantName,
        renderings: &mut [Rendering],
        inventory: &BTreeSet<ObjectId>,
    ) -> Outcome<Self> {
        let mut wanted = Self::default();
        let mut seen = BTreeMap::<_, &TemplatedObject>::new();
        let mut repeats = Vec::new();
        for (index, rendering) in renderings.iter().enumerate() {
            wanted.copied.extend(rendering.copied.iter().cloned());
            wanted
                .inventory
                .extend(rendering.awaited.iter().filter(|id| inventory.contains(id)).cloned());
            for (position, templated) in rendering.objects.iter().enumerate() {
                let id = &templated.object.id;
                let list = if templated.sync { &mut wanted.inventory } else { &mut wanted.seeded };
                list.insert(id.clone());
                let role = templated.object.get("roleRef").unwrap_or_default();
                wanted.bound_roles.extend(cluster_role_in(&role).map(String::from));
                wanted.started_jobs.extend(templated.as_started_job());
                let first = match seen.entry(id.identity()) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => {
                        entry.insert(templated);
                        continue;
                    }
                };
                // Every namespace of the tenant can want the same object outside them.
                let is_shared = first.origin == templated.origin
                    && first.object == templated.object
                    && (id.namespace.is_none()
                        || id.namespace.as_deref() != rendering.namespace.as_deref());
                if !is_shared {
                    let cause = format!("it makes {id}, and so does {}; rename one", first.origin);
                    // This very apply may be about to delete an instance.
                    let by_instance =
                        [first, templated].iter().any(|it| it.origin.instance.is_some());
                    let outlook =
                        if by_instance { Outlook::MayPassInThisApply } else { Outlook::Final };
                    return Err(templated.origin.refusal(tenant, cause, outlook).into());
                }
                repeats.push((index, position));
            }
        }
        for (index, position) in repeats.into_iter().rev() {
            renderings[index].objects.remove(position);
        }
        Ok(wanted)
    }

    /// The objects in `inventory` that no template wants any more.
    pub fn dropped_from<'a>(&self, inventory: &'a BTreeSet<ObjectId>) -> Vec<&'a ObjectId> {
        let kept: BTreeSet<_> =
            self.inventory.iter().chain(&self.seeded).map(ObjectId::identity).collect();
        inventory.iter().filter(|id| !kept.contains(&id.identity())).collect()
    }
}
