//! Writes a team's namespaces as one tenant. The most common settings are the tenant's own, and
//! namespaces that differ alike, or that a label puts into one, form an environment.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::profile::Profile;
use crate::model::layout::{SANDBOX, SELF_SERVICE};
use crate::model::{AllowFrom, Role, Subject};
use crate::names::unique_label;
use crate::object::Object;
use crate::traffic::Site;
use crate::{keys, words};

/// One namespace of the team.
pub struct TeamNamespace<'a> {
    pub site: &'a Site,
    pub profile: &'a Profile,
    pub quota: &'a str,
    /// The environment that its label names.
    pub environment: Option<String>,
    /// The namespace's labels that the tenant is to set.
    pub labels: BTreeMap<String, String>,
}

pub fn document(name: &str, team: &[TeamNamespace<'_>], notes: &mut Vec<String>) -> Value {
    let sites: Vec<_> = team.iter().map(|it| it.site).collect();
    let listed = |namespace: &TeamNamespace<'_>| listed_name(name, &sites, &namespace.site.name);
    let all_listed =
        |group: &[&TeamNamespace<'_>]| group.iter().map(|it| listed(it)).collect::<Vec<_>>();
    let (prefixed, others): (Vec<_>, Vec<_>) =
        team.iter().partition(|it| listed(it) != it.site.name);

    let groups = largest_first(team, |it| {
        (&it.environment, &it.profile.members, it.quota, it.profile.allow_from)
    });
    // A namespace in no environment has the tenant's own settings, so those must be its.
    let unlabelled = groups.iter().position(|group| group[0].environment.is_none());
    let Some(own) = groups.get(unlabelled.unwrap_or(0)).cloned() else { return Value::Null };
    let groups = groups.into_iter().enumerate().filter(|(index, _)| Some(*index) != unlabelled);
    let mut document = json!({
        "name": name,
        "quota": own[0].quota,
        "namespaces": {
            "with_tenant_prefix": all_listed(&prefixed),
            "without_tenant_prefix": all_listed(&others),
            "adopt": team.iter().map(listed).collect::<Value>(),
        },
        "network": network(allow_from(&own)),
    });
    // By default, isolation would admit every namespace of no tenant.
    if team.iter().any(|it| it.profile.allow_from.is_some_and(|it| it != AllowFrom::Nothing)) {
        document["network"]["platform_namespaces"] = json!([]);
    }
    for &role in Role::ALL {
        document["access_control"][format!("{role}s")] = members(own[0].profile, role);
    }

    let labelled: BTreeSet<_> = team.iter().filter_map(|it| it.environment.clone()).collect();
    let (mut taken, mut unused) = (labelled.clone(), labelled);
    let environment = |(_, group): (_, Vec<&TeamNamespace<'_>>)| {
        let [first, base] = [group[0], own[0]];
        let wish = first.environment.clone().unwrap_or_else(|| listed(first));
        let is_first = first.environment.is_some() && unused.remove(&wish);
        let environment_name =
            if is_first { wish.clone() } else { unique_label(&wish, &mut taken) };
        if first.environment.is_some() && !is_first {
            let names = words::list(group.iter().map(|it| &it.site.name));
            notes.push(format!(
                "the settings of {names}: they differ from the rest of {wish}, and form the environment {environment_name}"
            ));
        }
        let mut environment = json!({
            "name": environment_name,
            "namespaces": all_listed(&group),
            "quota": (first.quota != base.quota).then_some(first.quota),
            "network": (allow_from(&group) != allow_from(&own)).then(|| network(allow_from(&group))),
        });
        for &role in Role::ALL
            .iter()
            .filter(|role| members(first.profile, **role) != members(base.profile, **role))
        {
            environment["access_control"][format!("{role}s")] = members(first.profile, role);
        }
        environment
    };
    document["environment"] = groups.map(environment).collect();

    let mut levels = largest_first(team, |it| &it.labels);
    let is_common = levels.len() == 1;
    levels.retain(|group| !group[0].labels.is_empty());
    let labels = |group: &[&TeamNamespace<'_>]| group[0].labels.clone();
    let specific =
        |group: &Vec<_>| json!({ "namespaces": all_listed(group), "labels": labels(group) });
    document["namespaces"]["metadata"] = match &levels[..] {
        [] => Value::Null,
        [all] if is_common => json!({ "common": { "labels": labels(all) } }),
        levels => json!({ "specific": levels.iter().map(specific).collect::<Value>() }),
    };
    document
}

/// The name by which `tenant`, which has these `sites`, lists the namespace with the `full` name.
pub fn listed_name(tenant: &str, sites: &[&Site], full: &str) -> String {
    let short = full.strip_prefix(tenant).and_then(|it| it.strip_prefix('-'));
    // A short name must not be taken for another namespace, or for a sort of namespace.
    let is_clear = |short: &&str| {
        sites.iter().all(|it| it.name != *short)
            && ![SANDBOX, SELF_SERVICE].contains(short)
            && !short.starts_with('-')
    };
    short.filter(is_clear).unwrap_or(full).to_owned()
}

/// The namespaces of `team` that have the same `key`, in groups.
fn largest_first<'a, 'b, K: Ord>(
    team: &'a [TeamNamespace<'b>],
    key: impl Fn(&'a TeamNamespace<'b>) -> K,
) -> Vec<Vec<&'a TeamNamespace<'b>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for namespace in team {
        groups.entry(key(namespace)).or_default().push(namespace);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), &group[0].site.name));
    groups
}

/// What the namespaces of `group` admit. They have the same profile, and may admit each other.
fn allow_from(group: &[&TeamNamespace<'_>]) -> Option<AllowFrom> {
    let admits_all = |namespace: &&TeamNamespace<'_>| {
        group.iter().all(|peer| namespace.site.admits_all_of(peer.site))
    };
    match group[0].profile.allow_from? {
        AllowFrom::Namespace if group.len() > 1 && group.iter().all(admits_all) => {
            Some(AllowFrom::Environment)
        }
        allow_from => Some(allow_from),
    }
}

fn network(allow_from: Option<AllowFrom>) -> Value {
    allow_from.map_or_else(|| json!({ "isolation": false }), |it| json!({ "allow_from": it }))
}

fn members(profile: &Profile, role: Role) -> Value {
    let mut lists = BTreeMap::<_, Vec<&str>>::new();
    for member in profile.members.iter().filter(|member| member.role == role) {
        let (list, name) = match &member.subject {
            Subject::User(name) => ("users", name.as_str()),
            Subject::Group(name) => ("groups", name.as_str()),
            Subject::ServiceAccount(name) => ("service_accounts", name.as_str()),
        };
        lists.entry(list).or_default().push(name);
    }
    json!(lists)
}

/// The labels of `namespace` that have these `keys`, or that enforce a Pod Security level. One without a level gets
/// none, because a tenant's label overrides the API server's default and the platform's setting.
pub fn kept_labels(namespace: &Object, keys: &BTreeSet<String>) -> BTreeMap<String, String> {
    let mut labels = namespace.labels();
    labels.retain(|key, _| {
        keys.contains(key) || key.starts_with(&format!("{}enforce", keys::POD_SECURITY))
    });
    labels
}
