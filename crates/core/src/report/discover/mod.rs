//! Describes the namespaces of a running cluster as tenants, so that an apply changes nothing for
//! them: nobody's rights, no connection, and no workload's next pod.
//!
//! The provider adds its objects beside the old ones. Bindings and NetworkPolicies add up, and equal
//! quotas cap no more than one does. So it is enough that the tenant grants and admits nothing new,
//! and limits nothing more. Whatever it cannot express goes on working by the old objects.

mod inbound;
mod profile;
mod superseded;
mod tenant;

use std::collections::{BTreeMap, BTreeSet};

use deunicode::deunicode;
use serde_json::Value;

use self::inbound::Teams;
use self::profile::Profile;
pub use self::superseded::superseded;
use crate::model::Quota;
use crate::names::{self, NamespaceName, unique_label};
use crate::object::{Kind, Object};
use crate::traffic::Network;
use crate::{keys, words};

/// The kinds that a discovery reads.
pub const KINDS: [Kind; 5] = [
    Kind::NAMESPACE,
    Kind::ROLE_BINDING,
    Kind::RESOURCE_QUOTA,
    Kind::LIMIT_RANGE,
    Kind::NETWORK_POLICY,
];

/// What tells whose a namespace is.
#[derive(Clone, Debug)]
pub enum TeamKey {
    Label(String),
    Annotation(String),
}

/// How to read a cluster's labels.
#[derive(Clone, Debug)]
pub struct Conventions {
    pub team_key: TeamKey,
    /// The label that names a namespace's environment.
    pub environment_label: Option<String>,
    /// The label that names the workspace of a namespace's team.
    pub workspace_label: Option<String>,
    /// The labels that the tenants are to set from now on.
    pub kept_labels: BTreeSet<String>,
}

/// What has been read of a cluster.
#[derive(Default)]
pub struct Inventory {
    namespaces: BTreeMap<String, Object>,
    /// By namespace, and then by kind and name.
    contents: BTreeMap<String, BTreeMap<(String, String), Object>>,
}

/// The resources that describe a cluster, as their documents.
#[derive(Debug, Default)]
pub struct Discovery {
    pub quotas: Vec<Value>,
    pub workspaces: BTreeSet<String>,
    pub tenants: Vec<Value>,
    /// What stays as it is, each with the reason.
    pub left_in_place: Vec<String>,
}

impl Inventory {
    /// Takes in an object of one of the [`KINDS`]. A later one at the same address replaces it.
    pub fn add(&mut self, mut object: Object) {
        object.remove(&["metadata", "managedFields"]);
        let id = object.id.clone();
        match id.namespace {
            Some(namespace) => self
                .contents
                .entry(namespace)
                .or_default()
                .insert((id.kind.name.into(), id.name), object),
            None => self.namespaces.insert(id.name, object),
        };
    }

    /// Whether any namespace has the label `key`.
    pub fn has_label(&self, key: &str) -> bool {
        self.namespaces.values().any(|it| it.label(key).is_some())
    }

    fn inside(&self, namespace: &str, kind: Kind) -> impl Iterator<Item = &Object> + use<'_> {
        let all = self.contents.get(namespace).into_iter().flat_map(BTreeMap::values);
        all.filter(move |object| object.id.kind == kind)
    }

    pub fn discover(&self, conventions: &Conventions) -> Discovery {
        let team_key = &conventions.team_key;
        let mut discovery = Discovery::default();
        let teams = self.teams(team_key, &mut discovery.left_in_place);
        let namespaces: Vec<_> = self.namespaces.values().cloned().collect();
        let policies =
            self.namespaces.keys().flat_map(|name| self.inside(name, Kind::NETWORK_POLICY));
        let network = Network::new(&namespaces, policies);

        let mut quotas = Quotas::default();
        let mut profiles = Vec::new();
        for (name, team) in &teams {
            let sites: Vec<_> = team.iter().filter_map(|it| network.0.get(&it.id.name)).collect();
            let profile =
                |site| Profile::from_namespace(self, site, &sites, &mut discovery.left_in_place);
            let of_team: Vec<_> = sites.iter().copied().map(profile).collect();
            for profile in &of_team {
                quotas.note(profile, name);
            }
            profiles.push(of_team);
        }
        discovery.quotas = quotas.name_all();
        for ((name, team), profiles) in teams.iter().zip(&profiles) {
            let namespaces =
                team.iter().zip(profiles).map(|(namespace, profile)| tenant::TeamNamespace {
                    site: &network.0[&namespace.id.name],
                    profile,
                    quota: quotas.name_of(&profile.quota),
                    environment: name_in(namespace, conventions.environment_label.as_deref()),
                    labels: tenant::kept_labels(namespace, &conventions.kept_labels),
                });
            let namespaces: Vec<_> = namespaces.collect();
            let mut document = tenant::document(name, &namespaces, &mut discovery.left_in_place);
            let workspace = workspace_of(name, team, conventions, &mut discovery.left_in_place);
            discovery.workspaces.extend(workspace.clone());
            document["workspace"] = workspace.into();
            let sites: Vec<_> = namespaces.iter().map(|it| it.site).collect();
            let listed = |full: &str| tenant::listed_name(name, &sites, full);
            document["inbound"] =
                Teams { members: &teams, team_key }.inbound(self, name, &sites, listed);
            discovery.tenants.push(document);
        }
        discovery
    }

    /// The namespaces of each tenant to be.
    fn teams(&self, team_key: &TeamKey, notes: &mut Vec<String>) -> BTreeMap<String, Vec<&Object>> {
        let mut by_value = BTreeMap::<_, Vec<_>>::new();
        let mut ungrouped = Vec::new();
        let mut taken = BTreeSet::new();
        for (name, namespace) in &self.namespaces {
            let value = match team_key {
                TeamKey::Label(key) => namespace.label(key),
                TeamKey::Annotation(key) => namespace.annotation(key),
            };
            let is_usable = name.parse::<NamespaceName>().is_ok_and(|it| !it.is_always_reserved());
            let cause =
                match (value.filter(|it| !it.trim().is_empty()), namespace.label(keys::TENANT)) {
                    (_, Some(tenant)) => {
                        taken.insert(tenant.to_owned());
                        continue;
                    }
                    (None, _) => {
                        ungrouped.extend(is_usable.then_some(name));
                        continue;
                    }
                    _ if !is_usable => "no tenant can have this namespace",
                    _ if namespace.is_terminating() => "it is being deleted",
                    (Some(value), _) => {
                        by_value.entry(value).or_default().push(namespace);
                        continue;
                    }
                };
            notes.push(format!("{}: {cause}", namespace.id));
        }
        if !ungrouped.is_empty() {
            let (TeamKey::Label(key) | TeamKey::Annotation(key)) = team_key;
            notes.push(format!("the namespaces without {key}: {}", words::list(ungrouped)));
        }
        let undeclared = self.contents.keys().filter(|name| !self.namespaces.contains_key(*name));
        notes.extend(
            undeclared
                .map(|name| format!("the objects in {name}: the input has no such Namespace")),
        );

        let name = |(value, team): (&str, _)| {
            (unique_label(&names::slug(&deunicode(value)), &mut taken), team)
        };
        by_value.into_iter().map(name).collect()
    }
}

/// The value of the label `key` of `namespace`, as a DNS label.
fn name_in(namespace: &Object, key: Option<&str>) -> Option<String> {
    Some(names::slug(namespace.label(key?)?)).filter(|it| !it.is_empty())
}

/// The workspace that most namespaces of the tenant `name` are labelled with.
fn workspace_of(
    name: &str,
    team: &[&Object],
    conventions: &Conventions,
    notes: &mut Vec<String>,
) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for workspace in
        team.iter().filter_map(|it| name_in(it, conventions.workspace_label.as_deref()))
    {
        *counts.entry(workspace).or_default() += 1;
    }
    let (most, _) = counts.iter().rev().max_by_key(|(_, count)| **count)?;
    if counts.len() > 1 {
        let all = words::list(counts.keys());
        notes.push(format!(
            "the labels of tenant {name}: they name the workspaces {all}, and it gets {most}"
        ));
    }
    Some(most.clone())
}

/// The distinct quotas, each with its document and its tenants.
#[derive(Default)]
struct Quotas(Vec<(Quota, Value, BTreeSet<String>)>);

impl Quotas {
    fn note(&mut self, profile: &Profile, tenant: &str) {
        let index =
            self.0.iter().position(|(quota, ..)| *quota == profile.quota).unwrap_or_else(|| {
                self.0.push((
                    profile.quota.clone(),
                    profile.quota_document.clone(),
                    BTreeSet::new(),
                ));
                self.0.len() - 1
            });
        self.0[index].2.insert(tenant.to_owned());
    }

    /// Names each after its only tenant, if it has just one, and returns the documents.
    fn name_all(&mut self) -> Vec<Value> {
        self.0.sort_by_key(|(.., tenants)| std::cmp::Reverse(tenants.len()));
        let mut taken = BTreeSet::new();
        for (quota, document, tenants) in &mut self.0 {
            let wish = match tenants.first() {
                _ if quota.hard.is_empty() && quota.limit.is_empty() => "unlimited",
                Some(only) if tenants.len() == 1 => only,
                _ => "shared",
            };
            document["name"] = unique_label(wish, &mut taken).into();
        }
        self.0.iter().map(|(_, document, _)| document.clone()).collect()
    }

    fn name_of(&self, wanted: &Quota) -> &str {
        let found = self.0.iter().find(|(quota, ..)| quota == wanted);
        found.and_then(|(_, document, _)| document["name"].as_str()).unwrap_or_default()
    }
}
