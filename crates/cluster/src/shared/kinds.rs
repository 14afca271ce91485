//! What sets each kind of shared record apart.

use tenancy_core::diff::withdrawal::GivesAccess;
use tenancy_core::model::{
    IntegrationConfig, Quota, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use tenancy_core::names::ObjectName;
use tenancy_core::object::{Kind, ObjectId};
use tenancy_core::record::{Phase, Record};
use tenancy_core::refusal::{Outcome, Refusal, Refusals};
use tenancy_core::report::drift::Drift;
use tenancy_core::resolve::ChartFiles;
use tenancy_core::source::Source;
use tenancy_core::template::TemplateUse;
use tenancy_core::{keys, words};

use crate::client::{Caller, Client};
use crate::error::Result;
use crate::store::shared_records::{self, references};
use crate::store::{Mode, Reader, RecordEdit, Store, reconciler};
use crate::{helm, or_refuse};

/// A kind of record that tenants share.
pub trait SharedSpec: GivesAccess {
    const ON_DELETE: OnDelete = OnDelete::RetireWhileInUse;

    /// Refuses what does not go with the other records.
    fn check_against_others(
        &self,
        _reader: Reader<'_>,
    ) -> impl Future<Output = Result<Outcome>> + Send {
        async { Ok(Ok(())) }
    }

    /// Prepares the tenants' records for it, once it is stored in place of `before`.
    fn prepare_tenants(
        &self,
        _before: Option<&Self>,
        _store: &Store,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Makes the objects that it has outside any tenant, once it is stored.
    fn converge_own_objects(&self, _store: &Store) -> impl Future<Output = Result<Outcome>> + Send {
        async { Ok(Ok(())) }
    }

    /// Adds the drift of those objects.
    fn add_own_drift(
        &self,
        _reader: Reader<'_>,
        _drift: &mut Drift,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// The files on this machine that its record holds.
    fn local_files(&self) -> Outcome<ChartFiles> {
        Ok(ChartFiles::new())
    }
}

/// What the delete of a record means for the tenants that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDelete {
    /// They depend on it, so it stays until the last of them is gone.
    RetireWhileInUse,
    /// None of them names it, so it goes at once, and so does what it gave them.
    PruneFromTenants,
}

impl SharedSpec for Quota {
    async fn check_against_others(&self, reader: Reader<'_>) -> Result<Outcome> {
        let config = or_refuse!(shared_records::config(&reader).await?);
        Ok(Refusals::check(out_of_range(self, &config)))
    }
}

fn out_of_range(quota: &Quota, config: &IntegrationConfig) -> Option<Refusal> {
    let violations = words::join(config.quota_valid_range.violations(quota), "; ");
    (!violations.is_empty()).then(|| Refusal::OutOfRange { id: quota.record_id(), violations })
}

impl SharedSpec for Workspace {
    async fn check_against_others(&self, reader: Reader<'_>) -> Result<Outcome> {
        check_default_quota(reader, &self.record_id(), self.default_quota.as_ref()).await
    }
}

async fn check_default_quota(
    reader: Reader<'_>,
    user: &ObjectId,
    name: Option<&ObjectName>,
) -> Result<Outcome> {
    match name.map(|name| Quota::KIND.named(name)).filter(|id| !reader.is_undecided(id)) {
        Some(id) => Ok(usable_by(reader, user, &id).await?.map(drop)),
        None => Ok(Ok(())),
    }
}

/// The record `id`, unless it is missing, or is retired and `user` does not use it yet.
async fn usable_by(reader: Reader<'_>, user: &ObjectId, id: &ObjectId) -> Result<Outcome<Record>> {
    let record = or_refuse!(reader.existing(id).await?);
    let uses_it = |it: Record| it.status.phase != Phase::Creating && references(&it).contains(id);
    if record.status.phase == Phase::Retired
        && !reader.as_stored().record(user).await?.is_some_and(uses_it)
    {
        return Ok(Err(Refusal::Retired(id.clone()).into()));
    }
    Ok(Ok(record))
}

impl SharedSpec for IntegrationConfig {
    async fn converge_own_objects(&self, store: &Store) -> Result<Outcome> {
        match &self.reconcile {
            Some(block) => Box::pin(reconciler::converge(store, block)).await,
            None => reconciler::remove(store).await.map(Ok),
        }
    }

    async fn add_own_drift(&self, reader: Reader<'_>, drift: &mut Drift) -> Result<()> {
        let Some(block) = &self.reconcile else { return Ok(()) };
        Box::pin(reconciler::add_drift(reader, block, drift)).await
    }

    /// A new Pod Security level also holds in the namespaces that an upgrade has spared.
    async fn prepare_tenants(&self, before: Option<&Self>, store: &Store) -> Result<()> {
        let pinned = |it: &Self| (it.pod_security.enforce, it.pod_security.version.clone());
        if pinned(self) == before.map(pinned).unwrap_or_default() {
            return Ok(());
        }
        let attempt = async || {
            let records = store.fresh().records(&Tenant::KIND).await?;
            for record in records.into_iter().filter(|it| it.ensure_writable().is_ok()) {
                let mut edit = RecordEdit::from_stored(record);
                edit.record.status.spare_no_namespace();
                edit.save(store).await?;
            }
            Ok(())
        };
        store.client.retry_conflicts(attempt).await
    }

    async fn check_against_others(&self, reader: Reader<'_>) -> Result<Outcome> {
        let mut refusals = Vec::from_iter(locks_out_caller(reader.client(), self).await?);
        let default_quota = self.default_quota.as_ref();
        let of_quota = check_default_quota(reader, &self.record_id(), default_quota).await?;
        refusals.extend(of_quota.err().into_iter().flatten());
        for tenant in reader.records(&Tenant::KIND).await? {
            refusals.extend(reserved_namespaces(&tenant, self));
        }
        for record in reader.records(&Quota::KIND).await? {
            if let Some(excess) = record.spec().ok().and_then(|quota| out_of_range(&quota, self)) {
                let detail = format!(
                    "{excess}. It stays as it is, but its next change must bring it within the \
                     range."
                );
                reader.store.warnings.add(format!("{} is out of range", record.id()), detail);
            }
        }
        Ok(Refusals::check(refusals))
    }
}

/// The namespaces of `tenant` that `config` would reserve. A tenant in a privileged namespace would
/// pass the protection policy in the namespaces of all other tenants.
fn reserved_namespaces(
    tenant: &Record,
    config: &IntegrationConfig,
) -> impl Iterator<Item = Refusal> {
    let held = tenant.status.namespaces.keys().filter(|_| tenant.status.phase != Phase::Creating);
    held.filter_map(|name| {
        let pattern = config.reservation(name)?.to_string();
        Some(Refusal::Reserved {
            namespace: name.clone(),
            tenant: tenant.name().to_owned(),
            pattern,
        })
    })
}

/// A refusal if `config` denies the caller, and the caller is one who applies.
async fn locks_out_caller(client: &Client, config: &IntegrationConfig) -> Result<Option<Refusal>> {
    let denied = &config.namespace_access_policy.deny;
    if denied.is_empty() {
        return Ok(None);
    }
    let applies = client.may("update", &IntegrationConfig::KIND, None).await?;
    let Caller { user, groups } = client.caller().await?;
    let groups: Vec<_> = groups.iter().map(String::as_str).collect();
    Ok((applies && denied.include(&user, &groups)).then_some(Refusal::LockOut(user)))
}

impl SharedSpec for Template {
    fn local_files(&self) -> Outcome<ChartFiles> {
        let Some(helm) = self.helm.as_ref().filter(|helm| helm.is_local()) else {
            return Ok(ChartFiles::new());
        };
        helm::pack(&helm.chart).map_err(|error| {
            let cause = format!(
                "the chart {:?} cannot be read ({error}); give its path, or set `repository`",
                helm.chart
            );
            Refusal::Unfit { id: self.record_id(), cause }.into()
        })
    }
}

impl SharedSpec for TemplateInstance {
    const ON_DELETE: OnDelete = OnDelete::PruneFromTenants;

    async fn check_against_others(&self, reader: Reader<'_>) -> Result<Outcome> {
        let id = self.record_id();
        let template_id = self.template_id();
        if reader.is_undecided(&template_id) {
            return Ok(Ok(()));
        }
        let template = or_refuse!(usable_by(reader, &id, &template_id).await?);
        let usage = TemplateUse {
            template: &or_refuse!(template.spec()),
            instance: Some(&id),
            arguments: &self.parameters,
            sensitive_arguments: &self.sensitive_parameters.0,
            sync: true,
        };
        if let Err(error) = usage.parameters("any", "any") {
            return Ok(Err(
                Refusal::Unfit { id, cause: format!("for {template_id}, {error}") }.into()
            ));
        }
        // A plan cannot tell, because the same apply may make the namespace.
        if let Some(name) = self.namespace.as_ref().filter(|_| reader.mode == Mode::Apply) {
            let namespace = reader.get(&Kind::NAMESPACE.named(name)).await?;
            if namespace.is_none_or(|namespace| namespace.label(keys::TENANT).is_none()) {
                reader.store.warnings.add(
                    format!("{id} applies nowhere yet"),
                    format!(
                        "No tenant has the namespace {name}. The template is applied once one does."
                    ),
                );
            }
        }
        Ok(Ok(()))
    }
}
