//! Stops a plan in which one tenant purges a namespace that another is to have.
//!
//! Each resource plans by itself and in no fixed order, so whichever comes second finds out.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::memo::lock;
use crate::refusal::Refusal;

/// What the tenants that have planned so far do with each namespace.
#[derive(Default)]
pub(crate) struct Moves(Mutex<HashMap<String, Move>>);

#[derive(Default)]
struct Move {
    purged_by: Option<String>,
    wanted_by: Option<String>,
}

/// Notes that this plan leaves `tenant` with `namespaces`.
pub fn will_have<'a>(
    cluster: &Cluster,
    tenant: &str,
    namespaces: impl Iterator<Item = &'a str>,
) -> Result<()> {
    note(cluster, namespaces, |it| it.wanted_by = Some(tenant.to_owned()))
}

/// Notes that `tenant` purges `namespaces` in this plan.
pub(super) fn will_purge<'a>(
    cluster: &Cluster,
    tenant: &str,
    namespaces: impl Iterator<Item = &'a str>,
) -> Result<()> {
    note(cluster, namespaces, |it| it.purged_by = Some(tenant.to_owned()))
}

fn note<'a>(
    cluster: &Cluster,
    namespaces: impl Iterator<Item = &'a str>,
    change: impl Fn(&mut Move),
) -> Result<()> {
    let mut moves = lock(&cluster.seen.moves.0);
    let lost = namespaces.filter_map(|namespace| {
        let known = moves.entry(namespace.to_owned()).or_default();
        change(known);
        let (from, to) = (known.purged_by.clone()?, known.wanted_by.clone()?);
        (from != to).then(|| Refusal::LostInMove { namespace: namespace.to_owned(), from, to })
    });
    Error::refuse(lost.collect())
}
