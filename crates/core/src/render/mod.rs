//! Turns a resolved tenant into the Kubernetes objects that should exist.
//!
//! Each object spells out the defaults that the API server would fill in, so that it can be
//! compared with the live one field by field. Templates are rendered elsewhere, because they can
//! need Helm and the cluster.

mod access;
mod limits;
mod network;

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

pub use self::access::{binding_name, cluster_access, grant_in, self_service_name};
pub use self::limits::LIMITS_NAME;
pub use self::network::{ISOLATION_NAME, granted_peer, granting_policies};
use crate::keys;
use crate::object::{Kind, Object};
use crate::record::HeldNamespaces;
use crate::resolve::{InheritedDocuments, NamespaceSettings, ResolvedTenant, with_declared};

/// The objects that a tenant should have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Desired {
    pub namespaces: Vec<Object>,
    /// What must be in place before anyone gets access.
    pub limits: Vec<Object>,
    pub access: Vec<Object>,
}

impl Desired {
    /// Leaves out the namespaces that are not `held`, and what is in them.
    pub fn confined_to(mut self, held: &HeldNamespaces) -> Self {
        self.namespaces.retain(|namespace| held.contains_key(namespace.id.name.as_str()));
        for objects in [&mut self.limits, &mut self.access] {
            objects.retain(|object| {
                object.id.namespace.as_deref().is_none_or(|name| held.contains_key(name))
            });
        }
        self
    }

    /// Every object, in the order in which it is made.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.namespaces.iter().chain(&self.limits).chain(&self.access)
    }
}

pub fn render(tenant: &ResolvedTenant<'_>) -> Desired {
    let labelled = |object: Object| object.with_label(keys::TENANT, &tenant.name);
    let mut desired = Desired::default();
    desired.access.extend(cluster_access(&tenant.cluster_access).into_iter().map(labelled));
    for settings in tenant.namespaces.values() {
        let limits = [limits::resource_quota(settings), limits::limit_range(settings)];
        desired.namespaces.push(namespace(settings));
        desired.limits.extend(limits.into_iter().flatten().map(labelled));
        desired.limits.extend(network::policies(settings).map(labelled));
        desired.access.extend(access::role_bindings(settings).map(labelled));
    }
    desired
}

/// The namespaces that the document of a `tenant` declares. There are none if what they follow from is
/// not valid.
pub fn declared_namespaces(tenant: &Value, inherited: &InheritedDocuments) -> Vec<Object> {
    let namespaces =
        |tenant: &ResolvedTenant<'_>| tenant.namespaces.values().map(namespace).collect();
    with_declared(tenant, inherited, namespaces).unwrap_or_default()
}

fn namespace(settings: &NamespaceSettings<'_>) -> Object {
    let mut annotations = settings.metadata.annotations.clone();
    annotations.extend(settings.rules.annotations());
    annotations.extend(settings.boundary.annotations());
    annotations.extend(network::annotations(settings));
    let metadata = ObjectMeta {
        labels: Some(settings.metadata.labels.clone()),
        annotations: Some(annotations),
        ..ObjectMeta::default()
    };
    Object::new(
        Kind::NAMESPACE.named(&settings.name),
        Namespace { metadata, ..Namespace::default() },
    )
}
