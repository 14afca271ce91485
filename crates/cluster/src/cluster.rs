//! The parts that an operation on tenants needs, put together.

use std::sync::Arc;
use std::time::Duration;

use tenancy_core::impact::Impact;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Warnings;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Endpoint, Running};
use crate::connect::Connection;
use crate::helm::Helm;
use crate::moves::Moves;
use crate::plan_notes::PlanNotes;
use crate::store::{InstallState, Snapshot, Store};

/// What all operations of a process share. Nothing connects before the first request.
pub struct Connector {
    pub(crate) endpoint: Arc<Endpoint>,
    snapshot: Arc<Snapshot>,
    install: Arc<InstallState>,
    helm: Arc<Helm>,
    plan_notes: Arc<PlanNotes>,
    moves: Arc<Moves>,
}

impl Connector {
    pub fn new(connection: Connection) -> Arc<Self> {
        let endpoint = Endpoint::new(connection);
        Arc::new(Self {
            moves: Arc::new(Moves::new(endpoint.activity.clone())),
            endpoint,
            snapshot: Arc::default(),
            install: Arc::default(),
            helm: Arc::default(),
            plan_notes: Arc::default(),
        })
    }

    /// Starts an operation. Each of its requests and waits ends after `timeout`, or on `stop`.
    pub fn operation(&self, timeout: Duration, stop: CancellationToken) -> Cluster {
        let store = Store {
            client: Client::new(self.endpoint.clone(), timeout, stop),
            warnings: Warnings::default(),
            snapshot: self.snapshot.clone(),
            install: self.install.clone(),
            served_apis: Arc::default(),
            helm: self.helm.clone(),
        };
        Cluster {
            store,
            plan_notes: self.plan_notes.clone(),
            moves: self.moves.clone(),
            refuses_disruption: false,
            _running: Arc::new(self.endpoint.activity.start()),
        }
    }
}

/// The cluster, as one operation sees it.
#[derive(Clone)]
pub struct Cluster {
    pub store: Store,
    pub plan_notes: Arc<PlanNotes>,
    pub moves: Arc<Moves>,
    /// Whether a plan fails where it would warn of stranded workloads, traffic or others' access.
    pub refuses_disruption: bool,
    _running: Arc<Running>,
}

impl Cluster {
    pub fn client(&self) -> &Client {
        &self.store.client
    }

    pub fn warnings(&self) -> &Warnings {
        &self.store.warnings
    }

    /// Whether this process has begun to apply resources, which outdates its snapshot.
    pub fn is_applying(&self) -> bool {
        self.store.install.has_begun_writing()
    }

    /// Warns of `impact`, or refuses it.
    pub(crate) fn report(&self, impact: &Impact) -> Outcome {
        match impact.warning() {
            Some(warning) if self.refuses_disruption && impact.disrupts() => {
                Err(Refusal::Disruptive(warning).into())
            }
            warning => {
                self.warnings().extend(warning);
                Ok(())
            }
        }
    }

    /// As [`Self::report`], in a plan that takes access away. That must go through, so the apply takes
    /// the access away and then refuses the rest.
    pub(crate) fn report_beside_withdrawal(&self, impact: &Impact) {
        self.warnings().extend(impact.warning());
        if self.refuses_disruption && impact.disrupts() {
            self.warnings().add(
                format!("{} can be updated only in part", impact.subject),
                "The apply takes access away, and then fails, because the provider block sets \
                 `refuse_disruption`.",
            );
        }
    }

    /// This cluster, for a plan in the middle of an apply. Its warnings were shown already.
    pub(crate) fn for_second_plan(&self) -> Self {
        let mut cluster = self.with_new_snapshot();
        cluster.store.warnings = Warnings::default();
        cluster.plan_notes = Arc::default();
        cluster
    }

    /// This cluster with an empty snapshot, for a process that outlives its first look.
    pub(crate) fn with_new_snapshot(&self) -> Self {
        let mut cluster = self.clone();
        cluster.store.snapshot = Arc::default();
        cluster
    }
}
