//! Who gets a sandbox, and what it is called.

use std::collections::BTreeSet;

use crate::model::{AccessControl, Member, Role, Sandboxes, Subject};
use crate::names::{self, MAX_LABEL, NamespaceName, SubjectName, TenantName};
use crate::schema::Decoder;
use crate::words;

pub fn members(access: &AccessControl, sandboxes: &Sandboxes) -> BTreeSet<Member> {
    let mut members: BTreeSet<_> = access.members().collect();
    for &role in Role::ALL {
        let groups = access.in_role(role).groups.iter();
        let users = groups.filter_map(|group| sandboxes.group_members.get(group)).flatten();
        members.extend(users.map(|user| Member { role, subject: Subject::User(user.clone()) }));
    }
    members
}

pub fn check_groups(access: &AccessControl, sandboxes: &Sandboxes, decoder: &mut Decoder) {
    let groups = access.owners.groups.union(&access.editors.groups);
    let unlisted =
        words::list(groups.filter(|group| !sandboxes.group_members.contains_key(*group)));
    if sandboxes.enabled && !unlisted.is_empty() {
        decoder.warn_at(
            "namespaces.sandboxes",
            format!(
                "nobody in {unlisted} gets a sandbox, because Kubernetes cannot list a group's \
                 users; name them in `group_members`"
            ),
        );
    }
}

/// `<prefix>-<user>-sandbox`. An email address loses its top-level domain.
pub fn sandbox_name(
    prefix: &TenantName,
    user: &SubjectName,
    chosen: Option<&NamespaceName>,
) -> String {
    let short = match user.rsplit_once('.') {
        Some((rest, last)) if rest.contains('@') && !last.contains('@') => rest,
        _ => user,
    };
    let mut short = chosen.map_or_else(|| names::slug(short), ToString::to_string);
    if short.is_empty() {
        short.push_str(&words::digest(user.as_str())[..8]);
    }
    names::truncate_with_hash(&format!("{prefix}-{short}"), "-sandbox", MAX_LABEL)
}
