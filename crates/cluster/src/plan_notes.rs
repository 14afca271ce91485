//! What the resources of one plan tell each other.
//!
//! Each resource plans by itself and in no fixed order. So a clash between two of them is found by
//! whichever comes second.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::shared_hosts::SharedHost;
use tenancy_core::traffic::Network;
use tokio::sync::OnceCell;

use crate::memo::lock;

/// The hosts that each tenant lists, or will once this plan is applied.
pub(crate) type Hosts = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct PlanNotes {
    namespaces: Mutex<HashMap<String, Intentions>>,
    /// Read from the records when the first tenant lists a new host.
    pub(crate) hosts: OnceCell<Mutex<Hosts>>,
    /// Read when the first tenant changes the traffic of workloads.
    pub(crate) network: OnceCell<Network>,
    /// Read when the first tenant with namespaces changes, or why that failed.
    pub(crate) shared_hosts: OnceCell<Result<Vec<SharedHost>, String>>,
}

/// What the tenants that have planned so far do with one namespace.
#[derive(Default)]
struct Intentions {
    purged_by: Option<String>,
    wanted_by: Option<String>,
}

impl PlanNotes {
    /// Notes that this plan leaves `tenant` with `namespaces`. It refuses if another tenant would
    /// purge one of them, because that is a move that loses the data.
    pub fn will_have<'a>(
        &self,
        tenant: &str,
        namespaces: impl Iterator<Item = &'a str>,
    ) -> Outcome {
        self.note(namespaces, |intentions| intentions.wanted_by = Some(tenant.to_owned()))
    }

    /// Notes that `tenant` purges `namespaces` in this plan, and refuses as [`Self::will_have`]
    /// does.
    pub(crate) fn will_purge<'a>(
        &self,
        tenant: &str,
        namespaces: impl Iterator<Item = &'a str>,
    ) -> Outcome {
        self.note(namespaces, |intentions| intentions.purged_by = Some(tenant.to_owned()))
    }

    fn note<'a>(
        &self,
        namespaces: impl Iterator<Item = &'a str>,
        change: impl Fn(&mut Intentions),
    ) -> Outcome {
        let mut known = lock(&self.namespaces);
        Refusals::check(namespaces.filter_map(|namespace| {
            let intentions = known.entry(namespace.to_owned()).or_default();
            change(intentions);
            let from = intentions.purged_by.clone()?;
            let to = intentions.wanted_by.clone()?;
            (from != to).then(|| Refusal::LostInMove { namespace: namespace.to_owned(), from, to })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_that_would_purge_is_refused_whichever_tenant_plans_first() {
        let ledger = || ["ledger"].into_iter();
        let lost = Refusal::LostInMove {
            namespace: "ledger".into(),
            from: "old".into(),
            to: "new".into(),
        };

        let notes = PlanNotes::default();
        assert_eq!(notes.will_purge("old", ledger()), Ok(()));
        assert_eq!(notes.will_have("new", ledger()), Err(lost.clone().into()));

        let notes = PlanNotes::default();
        assert_eq!(notes.will_have("new", ledger()), Ok(()));
        assert_eq!(notes.will_purge("old", ledger()), Err(lost.into()));
        assert_eq!(notes.will_purge("old", ["other"].into_iter()), Ok(()));
    }
}
