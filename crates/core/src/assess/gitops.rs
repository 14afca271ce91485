//! With whose rights Argo CD deploys.

use crate::argocd;
use crate::error::Result;
use crate::object::Kind;
use crate::resolve::ArgoCd;
use crate::source::Source;

/// Gives `argocd` the settings that the cluster's has, and warns of those that hold its project back.
pub async fn read_settings(source: &dyn Source, argocd: &mut ArgoCd<'_>) -> Result<()> {
    let id = Kind::CONFIG_MAP.within(argocd.namespace, argocd::SETTINGS);
    let config_map = source.get_any(&id).await?;
    argocd.settings = argocd::settings_in(config_map.as_ref());
    source.warnings().extend(argocd::held_back(argocd.namespace, argocd.settings));
    Ok(())
}
