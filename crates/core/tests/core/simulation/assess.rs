//! Asks the product's own assessment about the cluster in memory.

use tenancy_core::assess::{
    Assessment, AssessmentInput, Destroy, assess, ownership, shared_records,
};
use tenancy_core::diff::{ChangeSet, Extent, Operation};
use tenancy_core::model::Spec;
use tenancy_core::ownership::NamespaceOwnership;
use tenancy_core::record::Records;
use tenancy_core::refusal::{Outcome, Refusals};
use tenancy_core::source::{Mode, Offline, Warnings};

use super::{Cluster, Config};

impl Cluster {
    /// The records of the other tenants, and those that `config` declares.
    pub fn records(&self, config: &Config) -> Records {
        let mut records = self.others.clone();
        config.declarations().for_each(|it| records.insert(it));
        let mut record = records.known(&config.tenant.record_id()).unwrap().clone();
        record.status = self.restored_status();
        records.insert(record);
        records
    }

    pub fn source<'a>(&'a self, records: &'a Records, mode: Mode) -> Offline<'a> {
        Offline { records, objects: &self.objects, mode, warnings: Warnings::default() }
    }

    pub fn ownership(&self, config: &Config) -> NamespaceOwnership {
        let (records, status) = (self.records(config), self.restored_status());
        let source = self.source(&records, Mode::Apply);
        Offline::run(ownership::observe(&source, &config.tenant, &status, self.operation()))
            .unwrap()
    }

    /// Calls `read` with the assessment of the tenant of `config` among the records of `source`.
    pub fn assess<T>(
        source: &Offline<'_>,
        config: &Config,
        operation: Operation<'_>,
        read: impl FnOnce(Assessment<'_>) -> T,
    ) -> Outcome<T> {
        let record = source.records.known(&config.tenant.record_id()).unwrap();
        let tenant = &record.spec().unwrap();
        let shared = &Offline::run(shared_records::read(source, tenant, Some(record))).unwrap()?;
        let ownership = ownership::observe(source, tenant, &record.status, operation);
        let ownership = Offline::run(ownership).unwrap();
        let input =
            AssessmentInput { tenant, shared, record, ownership, operation, now: config.now };
        Offline::run(assess(source, input)).unwrap().map(read)
    }

    pub fn diff(&self, config: &Config, operation: Operation<'_>) -> ChangeSet {
        self.diff_by(&self.records(config), config, operation)
    }

    /// What a refresh would find to repair.
    pub fn drift(&self, config: &Config) -> Vec<String> {
        let records = self.records(config);
        let source = self.source(&records, Mode::Refresh);
        Self::assess(&source, config, self.operation(), |it| super::all(&it.changes)).unwrap()
    }

    /// What `tenancy reconcile` would do by the records of `applied`, once an apply of `next` has noted
    /// its withdrawals.
    pub fn repair_below(&self, applied: &Config, next: &Config) -> ChangeSet {
        let mut records = self.records(applied);
        self.noted_records(applied, next).into_iter().for_each(|record| records.insert(record));
        self.diff_by(&records, applied, Operation::Repair)
    }

    fn diff_by(&self, records: &Records, config: &Config, operation: Operation<'_>) -> ChangeSet {
        let source = self.source(records, Mode::Apply);
        Self::assess(&source, config, operation, |it| it.changes).unwrap_or_else(refused)
    }

    /// What a destroy would do, with the rules for deletion that `config` has for the platform.
    pub fn plan_destroy(&self, config: &Config) -> ChangeSet {
        let private_state = self.private_state.as_ref().unwrap();
        let (records, mut status) = (self.records(config), self.restored_status());
        let source = self.source(&records, Mode::Apply);
        match Offline::run(Destroy::assess(&source, private_state, &mut status)).unwrap() {
            Ok(mut destroy) => Offline::run(destroy.changes(&source, private_state, &status)),
            Err(refusals) => refused(refusals),
        }
    }
}

fn refused(refusals: Refusals) -> ChangeSet {
    let namespace_refusals = refusals.into_iter().collect();
    ChangeSet { extent: Extent::Nothing, namespace_refusals, ..ChangeSet::default() }
}
