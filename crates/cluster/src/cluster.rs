//! The parts that an operation on tenants needs, put together.

use std::sync::Arc;
use std::time::Duration;

use tenancy_core::diff::Stage;
use tenancy_core::dry_run::DryRun;
use tenancy_core::impact::{self, Effect, Impact, PolicyChange};
use tenancy_core::keys;
use tenancy_core::object::ObjectId;
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::source::Warnings;
use tenancy_core::time::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Endpoint, Running};
use crate::connect::Connection;
use crate::error::Result;
use crate::helm::Helm;
use crate::moves::Moves;
use crate::plan_notes::PlanNotes;
use crate::store::{InstallState, Mode, SharedReads, Snapshot, Store};

/// What all operations of a process share. Nothing connects before the first request.
pub struct Connector {
    pub(crate) endpoint: Arc<Endpoint>,
    snapshot: Arc<Snapshot>,
    shared_reads: Arc<SharedReads>,
    install: Arc<InstallState>,
    pub(crate) helm: Arc<Helm>,
    allocating: Arc<tokio::sync::Mutex<()>>,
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
            shared_reads: Arc::default(),
            install: Arc::default(),
            helm: Arc::default(),
            allocating: Arc::default(),
            plan_notes: Arc::default(),
        })
    }

    /// Starts an operation. Each of its requests and waits ends after `timeout`, or on `stop`.
    pub fn operation(&self, timeout: Duration, stop: CancellationToken) -> Cluster {
        let store = Store {
            client: Client::new(self.endpoint.clone(), timeout, stop),
            warnings: Warnings::default(),
            snapshot: self.snapshot.clone(),
            shared_reads: self.shared_reads.clone(),
            install: self.install.clone(),
            served_apis: Arc::default(),
            pod_ranges: Arc::default(),
            helm: self.helm.clone(),
            allocating: self.allocating.clone(),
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
    /// Whether a plan fails where it would warn of a disruption.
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

    /// Adds to the impact of `run` what it does to the namespaces of `tenant`, under the policies of this
    /// plan. Returns whether it takes any access away.
    pub(crate) async fn judge(&self, run: &mut DryRun, tenant: &str) -> Result<bool> {
        let is_cluster_wide =
            |id: &ObjectId| id.namespace.is_none() && !keys::is_own_name(&id.name);
        let revokes = run.changes.stage(Stage::Revoke).any(|it| is_cluster_wide(it.action.id()));
        let namespaces = run.prospect.namespaces().len();
        if namespaces == 0 {
            return Ok(revokes);
        }
        let reader = self.store.reader_for(Mode::Plan, tenant).await?.for_namespaces(namespaces);
        let (planned, stored) = (self.store.reader(Mode::Plan), self.store.reader(Mode::Refresh));
        let policies = PolicyChange::between(&stored, &planned, |_| false).await?;
        let judgement =
            Box::pin(impact::judge(&reader, &run.prospect, &policies, Timestamp::now())).await?;
        run.impact.extend(judgement.findings);
        Ok(revokes || judgement.revokes)
    }

    /// Warns of what the user has not accepted in `impact`, or refuses it.
    pub(crate) fn report(&self, mut impact: Impact) -> Outcome {
        impact.accept(&self.warnings().accepted);
        if let Some(refusal) = impact.refusal().filter(|_| self.refuses_disruption) {
            return Err(Refusal::Disruptive(refusal).into());
        }
        self.warnings().extend(impact.warning());
        Ok(())
    }

    /// Warns of `impact` in a plan that takes access away. That must go through, so the apply takes
    /// the access away and then refuses the rest.
    pub(crate) fn report_beside_withdrawal(&self, mut impact: Impact) {
        impact.accept(&self.warnings().accepted);
        self.warnings().extend(impact.warning());
        if self.refuses_disruption && without_releases(impact.clone()).disrupts() {
            self.warnings().add(
                format!("{} can be updated only in part", impact.subject),
                "The apply takes access away, and then fails, because the provider block sets \
                 `refuse_disruption`.",
            );
        }
    }

    /// Refuses `impact` in the middle of an apply.
    pub(crate) fn report_again(&self, impact: Impact) -> Outcome {
        self.report(without_releases(impact))
    }

    /// This cluster, for a plan in the middle of an apply. Its warnings were shown already.
    pub(crate) fn for_second_plan(&self) -> Self {
        let mut cluster = self.with_new_snapshot();
        cluster.store.warnings = Warnings::accepting(self.warnings().accepted.clone());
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

/// An apply has taken the team's access away before it could refuse a release, so that would save nothing.
fn without_releases(mut impact: Impact) -> Impact {
    impact.findings.retain(|finding| finding.effect != Effect::Released);
    impact
}
