//! Which objects to list.

use super::Projection;
use crate::keys;
use crate::object::{Kind, Object};

/// Which objects to list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub kind: Kind,
    /// None for all of them.
    pub namespace: Option<String>,
    /// A label selector. It is built from validated names only.
    pub labels: Option<String>,
    /// A field selector.
    pub fields: Option<String>,
    pub metadata_only: bool,
    pub without_managed_fields: bool,
    /// What is needed of each object. Queries that differ only in this share one request.
    pub projection: Projection,
}

impl Query {
    pub fn all(kind: &Kind) -> Self {
        Self {
            kind: kind.clone(),
            namespace: None,
            labels: None,
            fields: None,
            metadata_only: false,
            without_managed_fields: false,
            projection: Projection::Whole,
        }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    pub fn labelled(self, selector: &str) -> Self {
        Self { labels: Some(selector.to_owned()), ..self }
    }

    /// Only what has the label of `tenant`.
    pub fn of_tenant(self, tenant: &str) -> Self {
        self.labelled(&format!("{}={tenant}", keys::TENANT))
    }

    /// Only what has the label of the `only` tenant, or else of any.
    pub fn of_tenants(self, only: Option<&str>) -> Self {
        match only {
            Some(tenant) => self.of_tenant(tenant),
            None => self.labelled(keys::TENANT),
        }
    }

    pub fn keeping(self, projection: Projection) -> Self {
        Self { projection, ..self }
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// For objects that are only read. `managedFields` are about half of a workload's size.
    pub fn without_managed_fields(self) -> Self {
        Self { without_managed_fields: true, ..self }
    }

    /// Whether `object` is among those that it asks for. A field selector is not applied.
    pub fn matches(&self, object: &Object) -> bool {
        let holds = |term: &str| match (term.strip_prefix('!'), term.split_once('=')) {
            (Some(key), _) => object.label(key).is_none(),
            (None, Some((key, value))) => object.label(key) == Some(value),
            (None, None) => object.label(term).is_some(),
        };
        object.id.kind.is_same_as(&self.kind)
            && (self.namespace.is_none() || self.namespace == object.id.namespace)
            && self.labels.iter().flat_map(|terms| terms.split(',')).all(holds)
    }
}
