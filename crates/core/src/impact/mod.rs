//! What the changes of a plan would do to the things that run in a tenant's namespaces.
//!
//! [`Needs`] says what has to be read for that, which is nothing unless something changes. With
//! those [`ClusterFacts`], [`of_tenant`] gives the [`Impact`].

mod access;
mod network;
mod outcome;
mod quota;
mod report;
mod sleep;
mod warnings;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use self::outcome::Outcome;
pub use self::quota::{NewShare, new_shares};
pub use self::report::{Effect, Finding, Impact};
pub use self::sleep::{Stranded, stranded_by_sleep};
pub use self::warnings::warnings;
pub use self::workloads::of_policy;
use crate::diff::{ChangeSet, Observation};
use crate::guardrail::ClusterDefaults;
use crate::model::Policy;
use crate::object::{Object, ObjectId};
use crate::resolve::ResolvedTenant;
use crate::traffic::Network;

/// What must be known of the cluster to tell the impact of some changes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The namespaces whose [`Contents`] are needed.
    pub contents: BTreeSet<String>,
    /// Whether all namespaces and NetworkPolicies are, if any of those has workloads.
    pub network: bool,
    /// The ClusterRoles and classes that are newly named, and may not exist.
    pub names: BTreeSet<ObjectId>,
}

/// The answers to some [`Needs`].
#[derive(Default)]
pub struct ClusterFacts<'a> {
    pub contents: BTreeMap<String, Contents>,
    pub network: Option<&'a Network>,
    pub missing: Vec<ObjectId>,
    pub defaults: ClusterDefaults,
    /// The platform's policies, before the apply and after it.
    pub policies: [Vec<Policy>; 2],
    /// Why the rest is incomplete, if it is.
    pub unreadable: Option<String>,
}

/// What is in one namespace.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Its workloads, without those that have finished or that another has made.
    pub workloads: Vec<Object>,
    /// All of its pods that have not finished.
    pub pods: Vec<Object>,
    /// All of its LimitRanges and ResourceQuotas.
    pub limits: Vec<Object>,
}

impl Needs {
    pub fn of_destroy(changes: &ChangeSet) -> Self {
        Self {
            contents: outcome::released_by(changes).map(String::from).collect(),
            ..Self::default()
        }
    }

    pub fn of(tenant: &ResolvedTenant<'_>, observed: &Observation, changes: &ChangeSet) -> Self {
        let outcome = Outcome::of(observed, changes);
        let touched = outcome
            .namespaces
            .iter()
            .filter(|(_, it)| it.changes_admission() || it.changes_network());
        let names = touched.map(|(name, _)| *name).chain(outcome.released.iter().copied());
        Self {
            contents: names.map(String::from).collect(),
            network: outcome.namespaces.values().any(outcome::NamespaceOutcome::changes_network),
            names: access::newly_named(tenant, observed, changes),
        }
    }
}

/// The impact of the `changes` of `tenant`.
pub fn of_tenant(
    tenant: &ResolvedTenant<'_>,
    observed: &Observation,
    changes: &ChangeSet,
    facts: &ClusterFacts<'_>,
) -> Impact {
    let outcome = Outcome::of(observed, changes);
    let unread = facts.unreadable.as_deref().map(Finding::unreadable).into_iter();
    let missing =
        facts.missing.iter().map(|id| Finding::new(Effect::Unmatched, id, "there is none"));
    let findings = [
        workloads::stranded(&outcome, facts),
        network::changes(&outcome, facts),
        access::in_foreign_objects(
            (observed.objects.values().chain(&observed.leaving_bindings))
                .chain(&observed.former_tenants_bindings),
            changes,
        ),
        quota::tight_quotas(tenant, observed, changes),
        workloads::old_limits(&outcome, facts),
        access::beyond_role(tenant, observed, changes),
        workloads::released(outcome.released.iter().copied(), &facts.contents),
        unread.chain(missing).collect(),
    ];
    Impact::new(format!("Tenant {}", tenant.name), findings.concat())
}

/// The impact of the `changes` that destroy `tenant`, whose namespaces have these `bindings`.
pub fn of_destroy(
    tenant: &str,
    bindings: &[Object],
    changes: &ChangeSet,
    facts: &ClusterFacts<'_>,
) -> Impact {
    let mut findings = access::in_foreign_objects(bindings, changes);
    findings.extend(workloads::released(outcome::released_by(changes), &facts.contents));
    findings.extend(facts.unreadable.as_deref().map(Finding::unreadable));
    Impact::new(format!("Tenant {tenant}"), findings)
}
