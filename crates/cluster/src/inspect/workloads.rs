//! What runs in a namespace, for guardrails to judge.

use tenancy_core::guardrail::blocks::scheduling::before_scheduling;
use tenancy_core::guardrail::blocks::volumes::before_binding;
use tenancy_core::guardrail::{JudgedKind, Target};
use tenancy_core::k8s::topmost_unfinished;
use tenancy_core::object::Object;

use crate::client::{Client, Query};
use crate::error::Result;
use crate::tasks::all;

/// The objects in `namespace` whose kinds are among `targets`. It leaves out what has finished, and
/// what another of them has made.
pub async fn running(client: &Client, namespace: &str, targets: &[Target]) -> Result<Vec<Object>> {
    let kinds = JudgedKind::ALL.iter().filter(|judged| targets.contains(&judged.target));
    let lists: Vec<_> = kinds.map(|judged| list(client, namespace, judged)).collect();
    let objects = all(lists).await?.concat();
    Ok(topmost_unfinished(&objects).cloned().map(before_binding).map(before_scheduling).collect())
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
