//! Other people's RoleBindings and NetworkPolicies that open a tenant.
//!
//! The protection policy keeps members from making such objects. These were there before an
//! adoption, or were made by someone whom the policy lets through.

use std::fmt;

use super::{Action, Change, Objects, Reason, is_from_template};
use crate::boundary::Opening;
use crate::k8s::Ports;
use crate::kinds::is_rendered;
use crate::model::{Direction, ForeignObjects, Selector, Subject};
use crate::names::NamespaceName;
use crate::object::{Kind, Object, ObjectId};
use crate::ownership::NamespaceOwnership;
use crate::resolve::{NamespaceSettings, ResolvedTenant};
use crate::traffic::Labels;
use crate::warning::Warning;
use crate::{keys, words};

/// How an object opens a tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exposure {
    Outsiders(Vec<Subject>),
    Tenant(String),
    /// Another tenant, in a report that must not name it.
    UnnamedTenant,
    EveryTenant,
    /// One of the tenant's own, which `network.allow_from` keeps out.
    Namespace(NamespaceName),
    DataEgress,
}

/// An object of others that opens a tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignObject {
    pub id: ObjectId,
    pub exposure: Exposure,
}

impl ForeignObject {
    /// Its id for `accept`. That changes when it lets in someone else.
    pub fn finding_id(&self) -> String {
        format!("foreign:{}:{}", self.id, &words::digest(self.exposure.to_string())[..8])
    }
}

impl fmt::Display for Exposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outsiders(subjects) => write!(f, "lets in {}", words::list(subjects)),
            Self::Tenant(name) => write!(f, "lets in tenant {name}"),
            Self::UnnamedTenant => f.write_str("lets in another tenant"),
            Self::EveryTenant => f.write_str("lets in every tenant"),
            Self::Namespace(name) => write!(f, "lets in {name}, which `allow_from` keeps out"),
            Self::DataEgress => f.write_str("lets a data namespace connect beyond the tenant"),
        }
    }
}

/// The selectors whose namespaces must be observed, to tell whether they admit another tenant.
pub fn selectors_to_observe(
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    ownership: &NamespaceOwnership,
) -> Vec<Selector> {
    let policies = candidates(tenant, objects, ownership)
        .filter(|(object, _)| object.id.kind == Kind::NETWORK_POLICY);
    let openings = policies.flat_map(|(policy, settings)| settings.boundary.openings(policy));
    let selector = |opening| match opening {
        Opening::Namespaces(selector, _) => Some(selector),
        Opening::Everyone => None,
    };
    openings.filter_map(selector).collect()
}

/// The deletions of the objects that open `tenant`, if the platform asks for those. If not, the objects are
/// added to `staying`.
pub(super) fn changes(
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    ownership: &NamespaceOwnership,
    peer_namespaces: &[Object],
    staying: &mut Vec<ForeignObject>,
) -> Vec<Change> {
    let found = candidates(tenant, objects, ownership).filter_map(|(object, settings)| {
        let exposure = exposure(object, settings, peer_namespaces)
            .or_else(|| admitted_own_namespace(object, settings, tenant, ownership));
        Some((object, exposure?))
    });
    if tenant.foreign_objects == ForeignObjects::Remove {
        return found
            .map(|(object, exposure)| {
                Action::Revoke(object.clone()).because(Reason::Foreign(exposure))
            })
            .collect();
    }
    staying
        .extend(found.map(|(object, exposure)| ForeignObject { id: object.id.clone(), exposure }));
    Vec::new()
}

/// The warning of the foreign `objects` of one tenant. It has the same title for every tenant, so
/// that a plan shows only one.
pub fn warning(objects: &[&ForeignObject]) -> Option<Warning> {
    const SHOWN: usize = 3;
    let line =
        |it: &&ForeignObject| format!("  {} {}\n    id: {}", it.id, it.exposure, it.finding_id());
    let lines = words::join(objects.iter().take(SHOWN).map(line), "\n");
    let detail = format!(
        "{lines}\nThe provider did not make them, and `tenancy status` lists all. Delete each, replace it \
         by a `binding` block, or put its id into `accept` in the provider block."
    );
    (!objects.is_empty()).then(|| Warning::new("Tenants are open to outsiders", detail))
}

/// The objects that others have made, each with the settings of its namespace.
fn candidates<'a>(
    tenant: &'a ResolvedTenant<'_>,
    objects: &'a Objects,
    ownership: &'a NamespaceOwnership,
) -> impl Iterator<Item = (&'a Object, &'a NamespaceSettings<'a>)> {
    let objects = objects.values().filter(|_| tenant.foreign_objects != ForeignObjects::Ignore);
    objects
        .filter(|object| !is_rendered(object) && !is_from_template(object, ownership))
        .filter_map(|object| {
            let settings = tenant.namespaces.get(object.id.namespace.as_deref()?)?;
            Some((object, settings))
        })
}

fn exposure(
    object: &Object,
    settings: &NamespaceSettings<'_>,
    peer_namespaces: &[Object],
) -> Option<Exposure> {
    let boundary = &settings.boundary;
    if object.id.kind == Kind::ROLE_BINDING {
        let outsiders = boundary.outsiders(object.body());
        return (!outsiders.is_empty()).then_some(Exposure::Outsiders(outsiders));
    }
    if object.id.kind != Kind::NETWORK_POLICY {
        return None;
    }
    let admits_another_tenant = |opening| {
        let Opening::Namespaces(selector, ports) = opening else {
            return Some(Exposure::EveryTenant);
        };
        let picked = peer_namespaces.iter().filter(|namespace| {
            let labels = namespace.labels();
            selector.matches(&labels) && !is_granted(object, &ports, &labels, settings)
        });
        let is_admitted_by_previous_name = |namespace: &&Object| {
            let labels = namespace.labels();
            let mut names = labels.keys().filter_map(|key| key.strip_prefix(keys::WAS));
            names.any(|name| !boundary.keeps_out(name))
        };
        let picked = picked.filter(|it| !is_admitted_by_previous_name(it));
        let mut tenants = picked.filter_map(|namespace| namespace.label(keys::TENANT));
        tenants.find(|name| boundary.keeps_out(name)).map(|name| Exposure::Tenant(name.to_owned()))
    };
    let ingress = boundary.openings(object).into_iter().find_map(admits_another_tenant);
    let lets_data_out = || boundary.lets_data_out(object, &settings.isolation.connections);
    ingress.or_else(|| lets_data_out().then_some(Exposure::DataEgress))
}

/// Whether `inbound` blocks let the namespace with these `labels` reach the `ports` of all pods that `policy` is for.
fn is_granted(
    policy: &Object,
    ports: &Ports,
    labels: &Labels,
    settings: &NamespaceSettings<'_>,
) -> bool {
    let pods = &policy["spec"]["podSelector"]["matchLabels"];
    let mut granted = Ports::default();
    for grant in &settings.isolation.connections {
        let has_its_pods = grant.pods.iter().all(|(key, value)| pods[key] == **value);
        if grant.direction == Direction::Ingress && has_its_pods && grant.peer.includes(labels) {
            granted.add(&grant.ports);
        }
    }
    granted.includes(ports)
}

/// A namespace of `tenant` itself that `policy` admits, and that the `own` settings keep out.
fn admitted_own_namespace(
    policy: &Object,
    own: &NamespaceSettings<'_>,
    tenant: &ResolvedTenant<'_>,
    ownership: &NamespaceOwnership,
) -> Option<Exposure> {
    let boundary = &own.boundary;
    let openings = boundary.openings(policy);
    let is_admitted = |settings: &&NamespaceSettings<'_>| {
        // These are the labels that it will have, because this very apply may change them.
        let mut labels = ownership.live(&settings.name).map(Object::labels).unwrap_or_default();
        labels.remove(keys::ENVIRONMENT);
        labels.extend(settings.metadata.labels.clone());
        openings.iter().any(|opening| {
            matches!(opening, Opening::Namespaces(selector, ports)
                if selector.matches(&labels) && !is_granted(policy, ports, &labels, own))
        })
    };
    let mut kept_out = (tenant.namespaces.values())
        .filter(|it| !openings.is_empty() && boundary.keeps_out_own(&it.name, it.environment));
    kept_out.find(is_admitted).map(|settings| Exposure::Namespace(settings.name.clone()))
}
