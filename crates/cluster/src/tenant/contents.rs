//! What a namespace holds, for whoever is about to delete it.

use tenancy_core::object::Kind;
use tenancy_core::words;

use crate::api::Query;
use crate::cluster::all;
use crate::error::Result;
use crate::view::View;

/// What a user would miss most.
const NOTABLE: [Kind; 5] = [
    Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Kind::new("apps/v1", "StatefulSet", "statefulsets"),
    Kind::new("apps/v1", "Deployment", "deployments"),
    Kind::new("v1", "Pod", "pods"),
    Kind::new("v1", "Service", "services"),
];

/// One line on the claims and workloads in `namespace`, as far as they can be read.
pub async fn summary(view: View<'_>, namespace: &str) -> Result<String> {
    let count = async |kind: &Kind| match view
        .list(&Query::all(kind).within(namespace).metadata_only())
        .await
    {
        Ok(objects) if objects.is_empty() => Ok(None),
        Ok(objects) => Ok(Some(words::count(objects.len(), &kind.name))),
        Err(error) if error.code() == Some(403) => {
            Ok(Some(format!("{} not readable", kind.plural)))
        }
        Err(error) => Err(error),
    };
    let counts = words::list(all(NOTABLE.iter().map(count)).await?.into_iter().flatten());
    Ok(if counts.is_empty() { "no claims, pods or services".to_owned() } else { counts })
}
