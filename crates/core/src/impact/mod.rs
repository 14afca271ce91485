//! The impact of a change: how the answers to four questions differ before it and after it.
//!
//! | Question, of each namespace that exists | File |
//! |---|---|
//! | Who may do what? | `access` |
//! | Who reaches whom, on which port? | `network` |
//! | Is each workload's next pod admitted? | `workloads` |
//! | What protects it, is it awake, and will it be deleted? | `protection` |
//!
//! A changed answer is a [`Finding`], unless the configuration says it outright. `advice`,
//! `connections`, `exceptions` and `warnings` have what a plan says besides.

mod access;
mod advice;
mod connections;
mod exceptions;
mod namespace;
mod network;
mod protection;
mod quota;
mod report;
mod running;
mod sleep;
mod warnings;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

pub use self::advice::{advice, unmatched_selectors};
pub use self::connections::{Unconnected, unconnected};
pub use self::exceptions::{endings, endings_of_tenant, users_of_exception};
use self::namespace::NamespaceChange;
pub use self::quota::{NewShare, new_shares};
pub use self::report::{Effect, Finding, Impact};
pub use self::sleep::stranded_by_sleep;
pub use self::warnings::warnings;
pub use self::workloads::{RunningObjects, workloads_in};
use crate::diff::{ChangeSet, Reason, Writes};
use crate::error::Result;
use crate::guardrail::Reservations;
use crate::model::{Policy, Spec};
use crate::names::NamespaceName;
use crate::object::ObjectId;
use crate::pool::PoolReach;
use crate::record::Phase;
use crate::resolve::ResolvedTenant;
use crate::source::Source;
use crate::tasks::all;
use crate::time::Timestamp;
use crate::traffic::Labels;

/// The workloads of so many namespaces are in memory at a time.
const AT_ONCE: usize = 8;

/// The cluster as an apply will leave it, as far as that differs from now.
#[derive(Clone, Debug, Default)]
pub struct Prospect {
    pub writes: Writes,
    /// Why each object of others is deleted.
    exposures: BTreeMap<ObjectId, String>,
    /// The namespaces that will have a schedule of sleep.
    sleepers: BTreeSet<String>,
    pool_reach: BTreeMap<NamespaceName, PoolReach>,
    /// The namespaces in which a policy changes, or what other tenants reserve.
    pub under_new_rules: BTreeSet<String>,
    /// What each tenant that is written or destroyed will reserve.
    pub reservations: BTreeMap<String, Reservations>,
}

/// The platform's policies.
#[derive(Clone, Debug, Default)]
pub struct PolicyChange {
    pub before: Vec<Policy>,
    pub after: Vec<Policy>,
}

impl PolicyChange {
    /// From the policies that are `stored` to those that are `planned`. One that is `rewritten` after an
    /// apply that has not finished may not hold yet.
    pub async fn between(
        stored: &dyn Source,
        planned: &dyn Source,
        rewritten: impl Fn(&ObjectId) -> bool,
    ) -> Result<Self> {
        let kind = Policy::KIND;
        let (records, after) = futures::try_join!(stored.records(&kind), Self::in_force(planned))?;
        let holding =
            records.iter().filter(|it| it.status.phase == Phase::Ready || !rewritten(it.id()));
        Ok(Self { before: holding.filter_map(|it| it.spec().ok()).collect(), after })
    }

    /// The policies of `source`. A record that is not valid shows as drift of its own resource.
    pub async fn in_force(source: &dyn Source) -> Result<Vec<Policy>> {
        Ok(source.records(&Policy::KIND).await?.iter().filter_map(|it| it.spec().ok()).collect())
    }
}

impl Prospect {
    /// The `changes` of `tenant`, which is none for a destroy, after the `earlier` writes.
    pub fn new(earlier: Writes, changes: &ChangeSet, tenant: Option<&ResolvedTenant<'_>>) -> Self {
        let mut prospect = Self { writes: earlier, ..Self::default() };
        prospect.writes.add(changes);
        prospect.pool_reach.clone_from(&changes.pool_reach);
        for change in changes.changes() {
            if let Reason::Foreign(exposure) = &change.reason {
                prospect.exposures.insert(change.action.id().clone(), exposure.to_string());
            }
        }
        let namespaces = tenant.iter().flat_map(|it| it.namespaces.values());
        prospect
            .sleepers
            .extend(namespaces.filter(|it| it.hibernation.is_some()).map(|it| it.name.to_string()));
        prospect
    }

    /// Adds what another resource of the same apply does `later`.
    pub fn extend(&mut self, later: Self) {
        self.writes.extend(later.writes);
        self.exposures.extend(later.exposures);
        self.sleepers.extend(later.sleepers);
        self.pool_reach.extend(later.pool_reach);
        self.under_new_rules.extend(later.under_new_rules);
        self.reservations.extend(later.reservations);
    }

    /// Drops all that it does in these `namespaces`.
    pub fn leave_out(&mut self, namespaces: &BTreeSet<String>) {
        let stays = |id: &ObjectId| id.namespace_or_own().is_none_or(|it| !namespaces.contains(it));
        self.writes.retain(stays);
        self.exposures.retain(|id, _| stays(id));
        self.sleepers.retain(|name| !namespaces.contains(name));
        self.pool_reach.retain(|name, _| !namespaces.contains(name.as_str()));
    }

    /// The namespaces in which anything changes, each with the objects that are written there.
    pub fn namespaces(&self) -> BTreeMap<&str, Vec<&ObjectId>> {
        let mut namespaces: BTreeMap<_, _> =
            self.under_new_rules.iter().map(|name| (name.as_str(), Vec::new())).collect();
        for id in self.writes.ids() {
            if let Some(name) = id.namespace_or_own() {
                namespaces.entry(name).or_default().push(id);
            }
        }
        namespaces
    }
}

/// What the four questions have found.
#[derive(Debug, Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// Whether anyone loses a role or a connection in a namespace that stays with its tenant, or a namespace is frozen.
    pub revokes: bool,
    /// The labels of the pods in each namespace whose traffic may change.
    pods: BTreeMap<String, BTreeSet<Labels>>,
}

/// Compares the cluster of `source` with its `prospect`. What the caller may not read is a finding,
/// and no error.
pub async fn judge(
    source: &dyn Source,
    prospect: &Prospect,
    policies: &PolicyChange,
    now: Timestamp,
) -> Result<Judgement> {
    let reads = prospect.namespaces().into_iter();
    let reads = reads.map(|(name, written)| NamespaceChange::read(source, prospect, name, written));
    let namespaces: Vec<_> = all(reads.collect::<Vec<_>>()).await?.into_iter().flatten().collect();

    let mut judgement = Judgement::default();
    for some in namespaces.chunks(AT_ONCE) {
        let asked = some.iter().map(|it| ask(source, it, policies, now));
        for found in all(asked.collect::<Vec<_>>()).await? {
            judgement.findings.extend(found.findings);
            judgement.revokes |= found.revokes;
            judgement.pods.extend(found.pods);
        }
    }
    let traffic = network::compare(source, &namespaces, std::mem::take(&mut judgement.pods)).await;
    judgement.findings.extend(or_unreadable("", traffic)?);
    Ok(judgement)
}

/// Asks the three questions that concern only one `namespace`.
async fn ask(
    source: &dyn Source,
    namespace: &NamespaceChange<'_>,
    policies: &PolicyChange,
    now: Timestamp,
) -> Result<Judgement> {
    let mut judgement = Judgement::default();
    let (mut findings, revokes) = access::compare(source, namespace).await?;
    let revokes = revokes || network::ends_a_connection(namespace);
    findings.extend(protection::compare(source, namespace, policies, now).await?);
    let workloads = workloads::compare(source, namespace, policies, now, &mut judgement.pods).await;
    findings.extend(or_unreadable(namespace.name(), workloads)?);
    Ok(Judgement { findings, revokes, ..judgement })
}

fn or_unreadable(namespace: &str, findings: Result<Vec<Finding>>) -> Result<Vec<Finding>> {
    match findings {
        Err(error) if error.code() == Some(403) => {
            Ok(vec![Finding::unreadable(namespace, &error.to_string())])
        }
        findings => findings,
    }
}
