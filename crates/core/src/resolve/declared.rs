//! A tenant's namespaces as far as they are known without a cluster, for policies to read.

use serde_json::Value;

use super::{ResolvedTenant, SharedRecords, TenantRules, resolve};
use crate::guardrail::Rules;
use crate::model::{IntegrationConfig, Spec, Tenant};
use crate::record::HeldNamespaces;
use crate::time::Timestamp;

/// The arguments of a tenant that its namespaces' labels and annotations follow from.
pub fn namespace_arguments() -> Vec<&'static str> {
    [TenantRules::arguments(true), vec!["cordoned", "inbound", "outbound"]].concat()
}

/// The arguments of the integration config that namespaces' labels and annotations follow from.
pub fn namespace_config_arguments() -> Vec<&'static str> {
    let others = [
        "metadata",
        "pod_security",
        "privileged",
        "namespace_access_policy",
        "protection",
        "deletion",
    ];
    [Rules::arguments(), others.into()].concat()
}

/// Calls `read` with what the documents of a `tenant` and a `config` resolve to, as far as their
/// namespaces' labels and annotations go. Gives `None` if what those follow from is not valid.
pub fn with_declared<T>(
    tenant: &Value,
    config: &Value,
    read: impl FnOnce(&ResolvedTenant<'_>) -> T,
) -> Option<T> {
    let only = |document: &Value, names: &[&str]| -> Value {
        names.iter().map(|&name| (name, document[name].clone())).collect()
    };
    let mut tenant = only(tenant, &namespace_arguments());
    tenant["quota"] = "any".into();
    let tenant = Tenant::read(&tenant).ok()?;
    let config = IntegrationConfig::read(&only(config, &namespace_config_arguments())).ok()?;
    let shared = SharedRecords::of_config(&tenant, config);
    Some(read(&resolve(&tenant, &shared, &HeldNamespaces::new(), Timestamp::UNIX_EPOCH)))
}
