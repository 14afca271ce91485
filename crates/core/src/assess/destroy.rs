//! The one way from a tenant's record to the changes that end it.

use super::{observe, ownership, shared_records};
use crate::diff::ChangeSet;
use crate::diff::destroy::{self, DestroyObservation};
use crate::diff::namespace_deletion::{DeletionPolicy, Removals};
use crate::error::Result;
use crate::private_state::PrivateState;
use crate::record::Status;
use crate::refusal::Outcome;
use crate::source::{Mode, Source};

/// A destroy, once it is clear what becomes of each namespace. No failure keeps it from working out
/// how access is taken away.
pub struct Destroy {
    removals: Removals,
    observed: DestroyObservation,
    /// The first error or refusal so far. With one, only the revocation may be carried out.
    pub failure: Option<Result<Outcome>>,
}

impl Destroy {
    /// Decides what becomes of each namespace, and leaves in `status` only those that the tenant has.
    pub async fn assess(
        source: &dyn Source,
        private_state: &PrivateState,
        status: &mut Status,
    ) -> Result<Outcome<Self>> {
        let (held, strays) = futures::join!(
            ownership::held(source, &private_state.tenant, status),
            ownership::strays(source, &private_state.tenant, status)
        );
        let held = held?;
        status.keep_only(|name| held.iter().any(|namespace| namespace.id.name == name));

        let (removals, observed) = Default::default();
        let mut destroy = Self { removals, observed, failure: None };
        let strays = destroy.or_default(strays.map(Ok));
        let rules = shared_records::deletion(source, &private_state.tenant, &held).await;
        let platform = destroy.or_default(rules);
        let policy = DeletionPolicy::on_destroy(private_state, &platform);
        let removals = Removals::decide(policy, &held, &status.namespaces).releasing(&strays);
        // Only an apply may list all that is in a namespace.
        if source.mode() == Mode::Apply {
            let contents = observe::contents(source, removals.to_find_empty().collect()).await;
            destroy.observed.contents = destroy.or_default(contents.map(Ok));
        }
        let is_empty = removals.check_empty(&destroy.observed.contents, status);
        Ok(is_empty.map(|()| Self { removals, ..destroy }))
    }

    /// Reads the bindings, and returns the changes. An apply calls this last, so that a member has as
    /// little time as possible to make another binding.
    pub async fn changes(
        &mut self,
        source: &dyn Source,
        private_state: &PrivateState,
        status: &Status,
    ) -> ChangeSet {
        let (projects, bindings, cluster_roles) = futures::join!(
            observe::projects(source, &private_state.tenant, &status.inventory),
            observe::leaving_bindings(source, &self.removals),
            observe::get_each(source, status.own_cluster_roles().collect())
        );
        self.observed.bindings = self.or_default(bindings.map(Ok));
        self.observed.cluster_roles = self.or_default(cluster_roles.map(Ok));
        self.observed.projects = self.or_default(projects.map(Ok));
        destroy::destroy(private_state, status, &self.removals, &self.observed)
    }

    /// The value of a step, or else its default, while the failure is put off.
    pub fn or_default<T: Default>(&mut self, result: Result<Outcome<T>>) -> T {
        let failure = match result {
            Ok(Ok(value)) => return value,
            Ok(Err(refusals)) => Ok(Err(refusals)),
            Err(error) => Err(error),
        };
        self.failure.get_or_insert(failure);
        T::default()
    }
}
