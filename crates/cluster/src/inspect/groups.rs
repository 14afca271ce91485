//! OpenShift's Groups, which say who is in a group as plain Kubernetes cannot.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenancy_core::names::SubjectName;
use tenancy_core::object::{Kind, Object, elements};
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::words;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::or_refuse;

/// The users in each of the groups `names`, or in all groups. A group that cannot be found is
/// refused, and never taken as empty, because that would take its members' sandboxes away.
pub async fn openshift_groups(
    client: &Client,
    names: Option<&BTreeSet<SubjectName>>,
) -> Result<Outcome<BTreeMap<String, BTreeSet<String>>>> {
    let kind =
        or_refuse!(client.served_kind(&Kind::OPENSHIFT_GROUP).await?.ok_or(Refusal::NoGroups));
    let groups = client.list(&Query::all(&kind)).await?;
    let mut users: BTreeMap<_, _> =
        groups.iter().map(|group| (group.id.name.clone(), users_of(group))).collect();
    let missing = names.into_iter().flatten().filter(|name| !users.contains_key(name.as_str()));
    or_refuse!(Refusals::check(missing.map(|name| {
        let hint = words::did_you_mean(name, users.keys().map(String::as_str));
        Refusal::inapplicable(&kind.named(name), format!("does not exist{hint}"))
    })));
    users.retain(|name, _| names.is_none_or(|names| names.contains(name.as_str())));
    Ok(Ok(users))
}

/// OpenShift encodes a name that has a colon or a slash.
fn users_of(group: &Object) -> BTreeSet<String> {
    let decoded = |name: &str| {
        String::from_utf8(BASE64_STANDARD.decode(name.strip_prefix("b64:")?).ok()?).ok()
    };
    let names = elements(&group["users"]).iter().filter_map(Value::as_str);
    names.map(|name| decoded(name).unwrap_or_else(|| name.to_owned())).collect()
}
