//! Whether Argo CD deploys with only a tenant's rights.

use tenancy_core::argocd;
use tenancy_core::model::IntegrationConfig;
use tenancy_core::object::Kind;

use crate::error::Result;
use crate::store::Reader;

/// Warns unless the Argo CD of `config` impersonates the deployer accounts.
pub async fn check_argocd(reader: Reader<'_>, config: &IntegrationConfig) -> Result<()> {
    let namespace = config.argocd.namespace();
    let warnings = &reader.store.warnings;
    // One by one, because the roles can read only this one ConfigMap.
    let id = Kind::CONFIG_MAP.within(namespace, argocd::SETTINGS);
    match reader.store.reader(reader.mode).get(&id).await {
        Err(error) if error.is_forbidden() => {
            warnings.add("It is not known with whose rights Argo CD syncs", error.to_string());
        }
        settings => warnings.extend(argocd::without_impersonation(namespace, settings?.as_ref())),
    }
    Ok(())
}
