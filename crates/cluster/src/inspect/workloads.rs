//! What runs in a namespace, for guardrails to judge.

use std::collections::BTreeSet;

use tenancy_core::guardrail::blocks::scheduling::before_scheduling;
use tenancy_core::guardrail::blocks::volumes::before_binding;
use tenancy_core::guardrail::{JudgedKind, Target};
use tenancy_core::object::{Object, elements};

use crate::client::{Client, Query};
use crate::error::Result;
use crate::store::Reader;
use crate::tasks::all;

/// The objects in `namespace` whose kinds are among `targets`. It leaves out what has finished, and
/// what another of them has made.
pub async fn running(client: &Client, namespace: &str, targets: &[Target]) -> Result<Vec<Object>> {
    let kinds = JudgedKind::ALL.iter().filter(|judged| targets.contains(&judged.target));
    let lists: Vec<_> = kinds.map(|judged| list(client, namespace, judged)).collect();
    let objects = topmost_unfinished(&all(lists).await?.concat());
    Ok(objects.into_iter().map(before_binding).map(before_scheduling).collect())
}

/// The same for the pods and their controllers in any of `namespaces`.
pub async fn workloads_in(reader: Reader<'_>, namespaces: &BTreeSet<&str>) -> Result<Vec<Object>> {
    /// For more namespaces than this, each kind is listed once for the whole cluster.
    const FEW: usize = 10;
    let mut queries: Vec<_> = JudgedKind::workloads().map(|it| Query::all(&it.kind)).collect();
    if namespaces.len() <= FEW {
        let within =
            |name: &&str| queries.iter().map(|it| it.clone().within(name)).collect::<Vec<_>>();
        queries = namespaces.iter().flat_map(within).collect();
    }
    let mut objects =
        all(queries.iter().map(|query| reader.list(query)).collect::<Vec<_>>()).await?.concat();
    objects.retain(|it| it.id.namespace.as_deref().is_some_and(|name| namespaces.contains(name)));
    Ok(topmost_unfinished(&objects).into_iter().map(before_scheduling).collect())
}

async fn list(client: &Client, namespace: &str, judged: &JudgedKind) -> Result<Vec<Object>> {
    // Routes and Gateways are custom kinds, which a cluster may lack or serve in another version.
    let kind = if judged.target == Target::OpenShiftRoute || judged.target.is_of_gateway_api() {
        client.served_kind(&judged.kind).await?
    } else {
        Some(judged.kind.clone())
    };
    let Some(kind) = kind else { return Ok(Vec::new()) };
    client.list(&Query::all(&kind).within(namespace)).await
}

fn topmost_unfinished(objects: &[Object]) -> Vec<Object> {
    let uids: BTreeSet<_> = objects.iter().map(Object::uid).collect();
    let is_controlled = |object: &Object| {
        elements(&object.body()["metadata"]["ownerReferences"]).iter().any(|owner| {
            owner["controller"] == true
                && owner["uid"].as_str().is_some_and(|uid| uids.contains(uid))
        })
    };
    let has_finished = |object: &Object| {
        let status = &object.body()["status"];
        status["phase"] == "Succeeded"
            || status["phase"] == "Failed"
            || !status["completionTime"].is_null()
    };
    objects
        .iter()
        .filter(|object| !is_controlled(object) && !has_finished(object))
        .cloned()
        .collect()
}
