//! Which namespaces are frozen.

use tenancy_core::keys;

use crate::error::Result;
use crate::store::Reader;

/// The names of the namespaces of `tenant` in which the API server enforces a cordon.
pub async fn cordoned(reader: Reader<'_>, tenant: &str) -> Result<Vec<String>> {
    let namespaces = reader.labelled_namespaces(tenant).await?.into_iter();
    Ok(namespaces.filter(|it| it.label(keys::CORDONED).is_some()).map(|it| it.id.name).collect())
}
