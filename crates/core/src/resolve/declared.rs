//! A tenant's namespaces as far as they are known without a cluster, for policies to select by.

use serde_json::{Value, json};

use super::{TenantRules, namespace_metadata};
use crate::keys;
use crate::model::{IntegrationConfig, NamespaceMetadata, Spec, Tenant};
use crate::object::{Kind, Object};
use crate::record::HeldNamespaces;

/// The namespaces that the documents of a `tenant` and a `config` declare, with their labels and
/// the annotations that users have set. There are none if what they follow from is not valid.
pub fn declared_namespaces(tenant: &Value, config: &Value) -> Vec<Object> {
    let only = |document: &Value, names: &[&str]| -> Value {
        names.iter().map(|&name| (name, document[name].clone())).collect()
    };
    let mut tenant = only(tenant, &namespace_arguments());
    tenant["quota"] = "any".into();
    let config = IntegrationConfig::read(&only(config, &NAMESPACE_CONFIG_ARGUMENTS));
    let (Ok(tenant), Ok(config)) = (Tenant::read(&tenant), config) else { return Vec::new() };
    let namespace = |NamespaceMetadata { labels, annotations }| {
        let id = Kind::NAMESPACE.named(&labels[keys::NAMESPACE_NAME]);
        Object::from_json(
            id,
            json!({ "metadata": { "labels": labels, "annotations": annotations } }),
        )
    };
    namespace_metadata(&tenant, &config, &HeldNamespaces::new())
        .into_iter()
        .map(namespace)
        .collect()
}

/// The arguments of a tenant that [`declared_namespaces`] reads.
pub fn namespace_arguments() -> Vec<&'static str> {
    [TenantRules::arguments(true), vec!["cordoned"]].concat()
}

/// The same of the integration config.
pub const NAMESPACE_CONFIG_ARGUMENTS: [&str; 3] = ["enforcement", "metadata", "pod_security"];
