//! Whether Argo CD and Flux deploy with only a tenant's rights.

use tenancy_core::model::IntegrationConfig;
use tenancy_core::object::Kind;
use tenancy_core::{argocd, flux};

use crate::client::Query;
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

/// Warns unless Flux's controllers can be seen to have the flags for multi-tenancy.
pub async fn check_flux(reader: Reader<'_>) -> Result<()> {
    let deployments =
        match reader.list(&Query::all(&Kind::DEPLOYMENT).labelled(flux::SELECTOR)).await {
            Err(error) if error.is_forbidden() => Vec::new(),
            deployments => deployments?,
        };
    reader.store.warnings.extend(flux::missing_flags(&deployments));
    Ok(())
}
