//! With whose rights Argo CD deploys.

use tenancy_core::argocd;
use tenancy_core::object::Kind;
use tenancy_core::resolve::ArgoCd;

use crate::error::Result;
use crate::store::Reader;

/// Gives `argocd` the settings that the cluster's has, and warns of those that hold its project back.
pub async fn read_settings(reader: Reader<'_>, argocd: &mut ArgoCd<'_>) -> Result<()> {
    // One by one, because the roles can read only this one ConfigMap.
    let id = Kind::CONFIG_MAP.within(argocd.namespace, argocd::SETTINGS);
    let config_map = reader.store.reader(reader.mode).get(&id).await?;
    argocd.settings = argocd::settings_in(config_map.as_ref());
    reader.store.warnings.extend(argocd::held_back(argocd));
    Ok(())
}
