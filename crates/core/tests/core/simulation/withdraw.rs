//! An apply that takes access away in the simulated cluster, and then fails.

use serde_json::Value;
use tenancy_core::assess::surroundings::find_api_server;
use tenancy_core::diff::withdrawal::{Declarations, GivesAccess, LiveAccess, between};
use tenancy_core::diff::{ChangeSet, Losses};
use tenancy_core::model::{IntegrationConfig, Tenant, Workspace};
use tenancy_core::object::Kind;
use tenancy_core::record::{Record, Records, Status};
use tenancy_core::source::{Mode, Offline};
use tenancy_core::time::Timestamp;

use super::{Cluster, Config, TEAM};

/// The record of `applied` with this `status`, on which an apply of `next` has noted what it withdraws.
pub fn noted<S: GivesAccess>(status: &Status, applied: &Value, next: Option<&Value>) -> Record {
    let prior = S::read(applied).unwrap();
    let mut record = Record::new(prior.record_id());
    record.status = status.clone();
    record.set_document::<S>(applied);
    let spec = next.map(|document| S::read(document).unwrap());
    let now = Config::default().now;
    record.status.withdrawal = between(&prior, Some(&record), spec.as_ref().zip(next), now);
    // It goes through JSON, as it does in a cluster.
    record.to_object().try_into().unwrap()
}

impl Cluster {
    /// The records of the tenant and of the config, once an apply of `next` has noted its withdrawals.
    pub fn noted_records(&self, applied: &Config, next: &Config) -> [Record; 2] {
        [
            noted::<Tenant>(&self.status, applied.tenant_document(), Some(next.tenant_document())),
            noted::<IntegrationConfig>(
                &Status::default(),
                applied.platform(),
                Some(next.platform()),
            ),
        ]
    }

    pub fn declarations(&self, applied: &Config, next: &Config) -> Declarations {
        let [tenant, config] = self.noted_records(applied, next);
        let workspace = next.workspace().map(|next| {
            let applied = applied.workspace().filter(|it| it["name"] == next["name"]);
            noted::<Workspace>(&Status::default(), applied.unwrap_or(next), Some(next))
        });
        let mut declared = Declarations::new(
            TEAM,
            Some(&tenant),
            Some(&config),
            workspace.as_ref(),
            Some(&[]),
            [],
        );
        let records = Records::default();
        Offline::run(find_api_server(&self.source(&records, Mode::Apply), &mut declared));
        declared
    }

    pub fn live_access(&self) -> LiveAccess {
        let namespaces = self.of_kind(&Kind::NAMESPACE).map(|it| (it.id.name.clone(), it.clone()));
        let mut objects = self.objects.clone();
        objects.retain(|id, _| id.kind.gives_access() || id.kind == Kind::NETWORK_POLICY);
        LiveAccess { namespaces: namespaces.collect(), objects, ..LiveAccess::default() }
    }

    /// What has to go by what is `declared`.
    pub fn above(&self, declared: &Declarations, now: Timestamp) -> ChangeSet {
        let mut live = self.live_access();
        let ceiling = declared.ceiling(&live.namespaces, now);
        live.cluster_roles = ceiling
            .roles_to_observe(&live)
            .iter()
            .filter_map(|id| self.objects.get(id))
            .cloned()
            .collect();
        ceiling.revocations(&live, &mut Losses::default())
    }

    /// Takes away all that is not `declared`.
    pub fn withdraw(&mut self, declared: &Declarations, now: Timestamp) {
        self.above(declared, now).changes().for_each(|change| self.perform(&change.action));
        assert_eq!(super::all(&self.above(declared, now)), [""; 0], "it never ends");
    }
}
