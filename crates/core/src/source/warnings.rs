//! The warnings that one operation collects for the user.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::object::ObjectId;
use crate::refusal::{Outcome, Outlook, Refusals};
use crate::warning::Warning;

/// Its clones share one list, so a warning is kept however the operation ends.
#[derive(Clone, Default)]
pub struct Warnings {
    list: Arc<Mutex<Vec<Warning>>>,
    /// The ids of the findings that the user has accepted.
    pub accepted: Arc<BTreeSet<String>>,
}

impl Warnings {
    pub fn accepting(accepted: Arc<BTreeSet<String>>) -> Self {
        Self { accepted, ..Self::default() }
    }

    fn list(&self) -> MutexGuard<'_, Vec<Warning>> {
        self.list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, title: impl Into<String>, detail: impl Into<String>) {
        self.extend([Warning::new(title, detail)]);
    }

    /// An operation that is retried finds the same things again, so repeats are dropped.
    pub fn extend(&self, more: impl IntoIterator<Item = Warning>) {
        let mut warnings = self.list();
        for warning in more {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }

    pub fn take(&self) -> Vec<Warning> {
        std::mem::take(&mut self.list())
    }

    /// Takes `outcome` as a plan's forecast for the apply of `record`, and leaves in it only the
    /// refusals that are final. Those that may pass by then become a warning.
    pub fn forecast(&self, record: &ObjectId, outcome: Outcome) -> Outcome {
        let refusals = outcome.err().into_iter().flatten();
        let (certain, possible): (Vec<_>, Vec<_>) =
            refusals.partition(|refusal| refusal.outlook() == Outlook::Final);
        if let Err(possible) = Refusals::check(possible) {
            self.add(
                format!("{} {} may be refused", record.kind.name, record.name),
                format!("Unless this has changed by then, the apply fails: {possible}"),
            );
        }
        Refusals::check(certain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Quota, Spec, Tenant};
    use crate::refusal::Refusal;

    #[test]
    fn a_plan_fails_for_a_final_refusal_and_only_warns_of_one_that_may_pass() {
        let tenant = Tenant::KIND.named("team");
        let missing = Refusal::Missing { id: Quota::KIND.named("small"), hint: String::new() };
        let queued = Refusal::Queued(tenant.clone());
        let warnings = Warnings::default();

        assert_eq!(warnings.forecast(&tenant, Err(missing.clone().into())), Ok(()));
        let both = Refusals::check([missing, queued.clone()]);
        assert_eq!(warnings.forecast(&tenant, both), Err(queued.into()));

        let [warning] = &warnings.take()[..] else { panic!("the same warning is kept twice") };
        assert_eq!(warning.title, "Tenant team may be refused");
        assert!(warning.detail.contains("Quota/small does not exist"), "{}", warning.detail);
    }
}
