//! What a namespace holds, for whoever is about to delete it.

use tenancy_core::object::{Kind, Object};
use tenancy_core::words;

use crate::client::{Client, Query, Served};
use crate::error::Result;
use crate::store::Reader;
use crate::tasks::all;

/// What a user would miss most.
const NOTABLE: &[Kind] =
    &[Kind::CLAIM, Kind::STATEFUL_SET, Kind::DEPLOYMENT, Kind::POD, Kind::SERVICE];

/// One line on the claims and workloads in `namespace`, as far as they can be read.
pub async fn summary(reader: Reader<'_>, namespace: &str) -> Result<String> {
    let count = async |kind: &Kind| {
        let query = Query::all(kind).within(namespace).metadata_only();
        match reader.list(&query).await {
            Ok(objects) => {
                Ok((!objects.is_empty()).then(|| words::count(objects.len(), &kind.name)))
            }
            Err(error) if error.code() == Some(403) => {
                Ok(Some(format!("{} not readable", kind.plural)))
            }
            Err(error) => Err(error),
        }
    };
    let counts = words::list(all(NOTABLE.iter().map(count)).await?.into_iter().flatten());
    Ok(if counts.is_empty() { "no claims, pods or services".to_owned() } else { counts })
}

/// The metadata of every object that the deletion of `namespace` would delete, of every kind that
/// is served. A kind that cannot be listed is an error, because it might hold anything.
pub async fn everything(client: &Client, namespace: &str) -> Result<Vec<Object>> {
    let groups = client.all_kinds().await?.into_iter().map(|(_, kinds)| kinds);
    let kinds = Served::stored(groups.collect::<Result<Vec<_>>>()?.concat());
    let query = |served: &Served| Query::all(&served.kind).within(namespace).metadata_only();
    let queries: Vec<_> = kinds.iter().filter(|served| served.namespaced).map(query).collect();
    Ok(all(queries.iter().map(|query| client.list(query))).await?.concat())
}
