//! What runs in a namespace, for guardrails to judge.

use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::admission::before_defaults;
use tenancy_core::guardrail::blocks::scheduling::before_scheduling;
use tenancy_core::guardrail::blocks::volumes::before_binding;
use tenancy_core::guardrail::{JudgedKind, Target};
use tenancy_core::impact::Contents;
use tenancy_core::k8s::{has_finished, topmost_unfinished};
use tenancy_core::object::{Kind, Object};

use crate::client::{Client, Query};
use crate::error::{Error, Result};
use crate::store::Reader;
use crate::tasks::all;

/// The objects in `namespace` whose kinds are among `targets`. It leaves out what has finished, and
/// what another of them has made.
pub async fn running(client: &Client, namespace: &str, targets: &[Target]) -> Result<Vec<Object>> {
    let kinds = JudgedKind::ALL.iter().filter(|judged| targets.contains(&judged.target));
    let lists: Vec<_> = kinds.map(|judged| list(client, namespace, judged)).collect();
    let objects = all(lists).await?.concat();
    Ok(topmost_unfinished(&objects).cloned().map(before_binding).map(before_scheduling).collect())
}

/// The workloads and the limits in each of `namespaces`.
pub async fn contents_of(
    reader: Reader<'_>,
    namespaces: &BTreeSet<String>,
) -> Result<BTreeMap<String, Contents>> {
    let reader = reader.for_namespaces(namespaces.len());
    let read = async |name: &String| {
        let list = async |kinds: Vec<&Kind>| {
            let queries: Vec<_> =
                kinds.into_iter().map(|kind| Query::all(kind).within(name)).collect();
            Ok::<_, Error>(
                all(queries.iter().map(|it| reader.list(it)).collect::<Vec<_>>()).await?.concat(),
            )
        };
        let limits = [Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA];
        let (mut pods, limits) = tokio::try_join!(
            list(JudgedKind::workloads().map(|it| &it.kind).collect()),
            list(limits.iter().collect())
        )?;
        let workloads = topmost_unfinished(&pods)
            .cloned()
            .map(before_scheduling)
            .map(before_defaults)
            .collect();
        pods.retain(|it| it.id.kind == Kind::POD && !has_finished(it));
        Ok((name.clone(), Contents { workloads, pods, limits }))
    };
    Ok(all(namespaces.iter().map(read).collect::<Vec<_>>()).await?.into_iter().collect())
}

async fn list(client: &Client, namespace: &str, judged: &JudgedKind) -> Result<Vec<Object>> {
    let kind = if judged.target.is_custom() {
        client.served_kind(&judged.kind).await?
    } else {
        Some(judged.kind.clone())
    };
    let Some(kind) = kind else { return Ok(Vec::new()) };
    client.list(&Query::all(&kind).within(namespace)).await
}
