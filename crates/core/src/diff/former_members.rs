//! Works out who has lost a role, and in which namespaces.
//!
//! The record lists the tenant's own members. Where an environment sets others, the namespace notes
//! them with their roles. That note changes only after the revocation and before any grant, so a
//! run that dies leaves the next one with all that it needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::keys;
use crate::model::{Member, Subject};
use crate::ownership::{NamespaceOwnership, unrecorded};
use crate::record::Status;
use crate::resolve::ResolvedTenant;

/// Those who were members `before`, and `now` are none or have a lower role.
pub fn departed(before: &BTreeSet<Member>, now: &BTreeSet<Member>) -> BTreeSet<Subject> {
    // Members are ordered from the highest role down. In reverse, the highest is collected last,
    // and so is the one that stays in the map.
    let highest: BTreeMap<_, _> = now.iter().rev().map(|it| (&it.subject, it.role)).collect();
    let has_lost =
        |member: &&Member| highest.get(&member.subject).is_none_or(|role| *role > member.role);
    before.iter().filter(has_lost).map(|it| it.subject.clone()).collect()
}

/// Those who were members `before`, and `now` have no role at all.
pub(super) fn without_a_role(
    before: &BTreeSet<Member>,
    now: &BTreeSet<Member>,
) -> BTreeSet<Subject> {
    let staying: BTreeSet<_> = now.iter().map(|it| &it.subject).collect();
    before.iter().map(|it| &it.subject).filter(|it| !staying.contains(it)).cloned().collect()
}

/// Who has to leave the bindings in each of a tenant's namespaces.
pub(super) struct FormerMembers {
    /// All who may have had access anywhere, whether or not they still have it.
    pub all: BTreeSet<Member>,
    left_the_tenant: BTreeSet<Subject>,
    /// Those who have lost a role wherever the tenant's own members have held all along.
    by_default: BTreeSet<Subject>,
    /// The same for each other namespace.
    by_namespace: BTreeMap<String, BTreeSet<Subject>>,
}

impl FormerMembers {
    pub fn of(
        tenant: &ResolvedTenant<'_>,
        status: &Status,
        ownership: &NamespaceOwnership,
    ) -> Self {
        let mut own = &status.members | &tenant.members;
        own.extend(ownership.noted_own_members(&tenant.name));
        let mut all = &own | &tenant.members_anywhere;
        all.extend(ownership.noted_members(&tenant.name));

        let mut by_namespace = BTreeMap::new();
        for (name, settings) in &tenant.namespaces {
            let set_up = ownership.live(name).filter(|it| unrecorded::is_marked(it, &tenant.name));
            let before = match set_up.map(|namespace| namespace.annotation(keys::ROLES)) {
                Some(Some(roles)) => &roles.lines().filter_map(Member::parse).collect(),
                _ if !settings.boundary.inside.has_own_members => continue,
                Some(None) => &own,
                // The tenant is only now taking the namespace, so nobody has had a role to lose.
                None => &BTreeSet::new(),
            };
            by_namespace.insert(name.to_string(), departed(before, &settings.boundary.members));
        }
        Self {
            left_the_tenant: without_a_role(&all, &tenant.members_anywhere),
            by_default: departed(&own, &tenant.members),
            by_namespace,
            all,
        }
    }

    /// Those who have lost a role in `namespace`.
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Subject> {
        let here = self.by_namespace.get(namespace).unwrap_or(&self.by_default);
        here.iter().chain(self.left_the_tenant.difference(here))
    }
}
