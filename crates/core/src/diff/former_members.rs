//! Works out who has lost a role, and in which namespaces.
//!
//! The record lists the tenant's own members. Where an environment sets others, the namespace notes
//! them with their roles. That note changes only after the revocation and before any grant, so a
//! run that dies leaves the next one with all that it needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::keys;
use crate::model::{Member, Role, Subject};
use crate::names::NamespaceName;
use crate::object::Object;
use crate::ownership::{NamespaceOwnership, unrecorded};
use crate::record::Status;
use crate::resolve::ResolvedTenant;

/// The subjects who were members `before`, and `now` are none or have a lower role.
pub fn departed(before: &BTreeSet<Member>, now: &BTreeSet<Member>) -> BTreeSet<Subject> {
    // Members are ordered from the highest role down. In reverse, the highest is collected last,
    // and so is the one that stays in the map.
    let highest: BTreeMap<_, _> = now.iter().rev().map(|it| (&it.subject, it.role)).collect();
    let has_lost =
        |member: &&Member| highest.get(&member.subject).is_none_or(|role| *role > member.role);
    before.iter().filter(has_lost).map(|it| it.subject.clone()).collect()
}

/// The subjects who were members `before`, and `now` have no role at all.
fn without_a_role(before: &BTreeSet<Member>, now: &BTreeSet<Member>) -> BTreeSet<Subject> {
    let staying: BTreeSet<_> = now.iter().map(|it| &it.subject).collect();
    before.iter().map(|it| &it.subject).filter(|it| !staying.contains(it)).cloned().collect()
}

/// Who has to leave the bindings in each of a tenant's namespaces.
#[derive(Default)]
pub(super) struct FormerMembers {
    /// All who may have had access anywhere, whether or not they still have it.
    pub all: BTreeSet<Member>,
    /// The members whose role has ever been lowered from owner.
    pub owners: BTreeSet<Subject>,
    left_the_tenant: BTreeSet<Subject>,
    /// The subjects who have lost a role wherever the tenant's own members have held all along.
    by_default: BTreeSet<Subject>,
    /// The subjects who have lost a role in each other namespace.
    by_namespace: BTreeMap<String, BTreeSet<Subject>>,
    /// For each namespace that another tenant hands over, the ones that it keeps.
    left_behind: BTreeMap<String, BTreeSet<NamespaceName>>,
}

impl FormerMembers {
    /// Reads who was a member from the `status` of the tenant's record and from its live `namespaces`.
    /// What those note outlasts the loss of the record, and comes back with a backup.
    pub fn find(
        tenant: &ResolvedTenant<'_>,
        status: &Status,
        namespaces: &BTreeMap<String, Object>,
    ) -> Self {
        let with_own_members =
            namespaces.values().filter(|it| it.annotation(keys::ROLES).is_none());
        let mut own = &status.members | &tenant.members;
        own.extend(unrecorded::noted_members(&tenant.name, with_own_members));
        let mut all = &own | &tenant.members_anywhere;
        all.extend(unrecorded::noted_members(&tenant.name, namespaces.values()));

        let by_default = departed(&own, &tenant.members);
        let mut owners = status.former_owners.clone();
        owners.extend(owners_among(&own, &by_default));
        let mut by_namespace = BTreeMap::new();
        for (name, settings) in &tenant.namespaces {
            let live = namespaces.get(name.as_str());
            let set_up = live.filter(|it| unrecorded::is_marked(it, &tenant.name));
            let before = match set_up.map(|namespace| namespace.annotation(keys::ROLES)) {
                Some(Some(roles)) => &roles.lines().filter_map(Member::parse).collect(),
                _ if !settings.boundary.inside.has_own_members => continue,
                Some(None) => &own,
                // The tenant is only now taking the namespace, so nobody has had a role to lose.
                None => &BTreeSet::new(),
            };
            let here = departed(before, &settings.boundary.members);
            owners.extend(owners_among(before, &here));
            by_namespace.insert(name.to_string(), here);
        }
        owners.retain(|subject| {
            tenant.members_anywhere.iter().any(|member| member.subject == *subject)
                && tenant.namespaces.values().any(|it| !is_owner(&it.boundary.members, subject))
        });
        let left_the_tenant = without_a_role(&all, &tenant.members_anywhere);
        Self {
            all,
            owners,
            left_the_tenant,
            by_default,
            by_namespace,
            left_behind: BTreeMap::new(),
        }
    }

    /// Adds those who had a role by the word of a giver, in the namespaces that `tenant` gets from that.
    pub fn with_givers(
        mut self,
        tenant: &ResolvedTenant<'_>,
        ownership: &NamespaceOwnership,
    ) -> Self {
        for (namespace, giver) in ownership.given() {
            let name = &namespace.id.name;
            let Some(settings) = tenant.namespaces.get(name.as_str()) else { continue };
            let before = match namespace.annotation(keys::ROLES) {
                Some(roles) => roles.lines().filter_map(Member::parse).collect(),
                None => &giver.given.members | &unrecorded::noted_members(&giver.name, [namespace]),
            };
            let here = departed(&before, &settings.boundary.members);
            let is_a_member =
                |it: &Subject| tenant.members_anywhere.iter().any(|m| m.subject == *it);
            self.owners.extend(owners_among(&before, &here).filter(is_a_member));
            self.by_namespace.insert(name.clone(), here);
            self.left_behind.insert(name.clone(), giver.kept.clone());
        }
        self
    }

    /// Whether `subject` has lost a role in `namespace`, or with `None` as one of the tenant's own
    /// members.
    pub fn include(&self, subject: &Subject, namespace: Option<&str>) -> bool {
        let here = namespace.and_then(|name| self.by_namespace.get(name));
        // The giver's members can act as the service accounts of the namespaces that it keeps.
        let kept = namespace.and_then(|name| self.left_behind.get(name));
        kept.zip(subject.service_account_namespace())
            .is_some_and(|(kept, home)| kept.contains(home))
            || [here.unwrap_or(&self.by_default), &self.left_the_tenant]
                .iter()
                .any(|it| subject.is_in(it))
    }
}

pub(super) fn is_owner(members: &BTreeSet<Member>, subject: &Subject) -> bool {
    members.contains(&Member { role: Role::Owner, subject: subject.clone() })
}

fn owners_among(
    members: &BTreeSet<Member>,
    subjects: &BTreeSet<Subject>,
) -> impl Iterator<Item = Subject> {
    subjects.iter().filter(|subject| is_owner(members, subject)).cloned()
}
