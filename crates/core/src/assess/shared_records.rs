//! Reads the records that a tenant uses: its quotas, the integration config, and templates with
//! their instances.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::surroundings;
use crate::error::{Error, Result};
use crate::model::{
    IntegrationConfig, Quota, Spec, Template, TemplateBlock, TemplateInstance, Tenant,
};
use crate::object::{ObjectId, elements};
use crate::or_refuse;
use crate::record::{HeldNamespaces, Phase, Record, Withdrawal};
use crate::refusal::{Outcome, Refusal};
use crate::resolve::{SharedRecords, namespace_labels};
use crate::source::{Source, load};
use crate::tasks::all_outcomes;

/// Reads what `tenant` uses. A retired record serves it only if its `stored` record names that one.
pub async fn read(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<Outcome<SharedRecords>> {
    refusing_unreadable(Box::pin(read_all(source, tenant, stored)).await)
}

/// As [`read`], with only the quotas and the integration config.
pub async fn without_templates(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<Outcome<SharedRecords>> {
    let in_use = in_use(stored);
    let quota = async |id: ObjectId| {
        let record = or_refuse!(refusing_unreadable(read_named(source, &id, &in_use).await)?);
        Ok(Ok(or_refuse!(record.spec::<Quota>())))
    };
    let (names, ids): (Vec<_>, Vec<_>) = tenant.environment_quotas().unzip();
    let (own, of_environments, config) = futures::try_join!(
        quota(Quota::KIND.named(&tenant.quota)),
        all_outcomes(ids.into_iter().map(quota).collect::<Vec<_>>()),
        config_record(source)
    )?;
    let config = or_refuse!(config);
    Ok(Ok(SharedRecords {
        quota: or_refuse!(own),
        environment_quotas: names.into_iter().cloned().zip(or_refuse!(of_environments)).collect(),
        config: or_refuse!(config.spec()),
        instances: BTreeMap::new(),
        templates: BTreeMap::new(),
        withdrawals: withdrawal_of(&config).into_iter().collect(),
        surroundings: stored.map(|it| it.status.surroundings.clone()).unwrap_or_default(),
    }))
}

/// The integration config, or the defaults if there is none.
pub async fn config(source: &dyn Source) -> Result<Outcome<IntegrationConfig>> {
    Ok(Ok(or_refuse!(or_refuse!(config_record(source).await?).spec())))
}

/// The record of the integration config, or an empty one if there is none.
pub async fn config_record(source: &dyn Source) -> Result<Outcome<Record>> {
    let record = source.record(&config_id()).await;
    refusing_unreadable(record.map(|it| Ok(it.unwrap_or_else(|| Record::new(config_id())))))
}

fn withdrawal_of(record: &Record) -> Option<(ObjectId, Withdrawal)> {
    Some((record.id().clone(), record.status.withdrawal.clone()?))
}

/// For a read of records other than the tenant's own. If one of them cannot be read, the tenant is
/// refused, as it would be if that record were missing.
fn refusing_unreadable<T>(result: Result<Outcome<T>>) -> Result<Outcome<T>> {
    match result {
        Err(Error::Record(unusable)) => Ok(Err(unusable.into())),
        result => result,
    }
}

async fn read_all(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<Outcome<SharedRecords>> {
    let in_use = in_use(stored);
    let instance_kind = TemplateInstance::KIND;
    let (shared, all_instances) = futures::try_join!(
        without_templates(source, tenant, stored),
        source.records(&instance_kind)
    )?;
    let mut shared = or_refuse!(shared);

    let mut known = std::mem::take(&mut shared.surroundings);
    Box::pin(surroundings::update(source, shared.levels(tenant), &mut known)).await?;
    shared.surroundings = known;

    let named: BTreeSet<_> = tenant.template.iter().map(TemplateBlock::template_id).collect();
    let reads: Vec<_> = named.iter().map(|id| read_named(source, id, &in_use)).collect();
    let mut template_records = or_refuse!(all_outcomes(reads).await?);

    let none_held = HeldNamespaces::new();
    let held = stored.map_or(&none_held, |record| &record.status.namespaces);
    let labels = if all_instances.is_empty() {
        Vec::new()
    } else {
        namespace_labels(shared.levels(tenant), held)
    };
    let mut instances = BTreeMap::new();
    for record in all_instances.into_iter().filter(|record| record.status.phase != Phase::Deleting)
    {
        // An instance that cannot be used concerns only the tenants that it is aimed at.
        let was_applied = stored.is_some_and(|it| it.status.instances.contains(record.name()));
        if !was_applied
            && !TemplateInstance::may_select(&record.document::<TemplateInstance>(), &labels)
        {
            continue;
        }
        or_refuse!(record.ensure_readable());
        let instance: TemplateInstance = or_refuse!(record.spec());
        if !labels.iter().any(|labels| instance.selects(labels)) {
            continue;
        }
        let template = match source.existing(&instance.template_id()).await? {
            // An unfinished instance does not keep its template from being deleted.
            Err(_) if record.status.phase == Phase::Creating => continue,
            template => or_refuse!(template),
        };
        template_records.push(or_refuse!(source.load_secrets(template).await?));
        let (record, instance) = or_refuse!(load(source, record).await?);
        shared.withdrawals.extend(withdrawal_of(&record));
        instances.insert(record.id().clone(), instance);
    }

    let mut templates = BTreeMap::new();
    for record in template_records {
        let template = or_refuse!(record.spec());
        shared.withdrawals.extend(withdrawal_of(&record));
        templates.insert(record.id().clone(), (template, record.status.chart));
    }
    Ok(Ok(SharedRecords { instances, templates, ..shared }))
}

/// The records that a tenant's `stored` record names, once its create has finished.
fn in_use(stored: Option<&Record>) -> BTreeSet<ObjectId> {
    stored
        .filter(|record| record.status.phase != Phase::Creating)
        .map(references)
        .unwrap_or_default()
}

/// The record `id` with its secrets. If it is retired, it must be `in_use` already.
async fn read_named(
    source: &dyn Source,
    id: &ObjectId,
    in_use: &BTreeSet<ObjectId>,
) -> Result<Outcome<Record>> {
    let record = or_refuse!(source.existing(id).await?);
    if record.status.phase == Phase::Retired && !in_use.contains(id) {
        return Ok(Err(Refusal::Retired(id.clone()).into()));
    }
    source.load_secrets(record).await
}

fn config_id() -> ObjectId {
    IntegrationConfig::KIND.named(IntegrationConfig::NAME)
}

/// The records that `tenant` uses, but for instances and their templates.
pub fn named_by(tenant: &Tenant) -> Vec<ObjectId> {
    let templates = tenant.template.iter().map(TemplateBlock::template_id);
    let quotas = tenant.environment_quotas().map(|(_, id)| id);
    [Quota::KIND.named(&tenant.quota), config_id()]
        .into_iter()
        .chain(quotas)
        .chain(templates)
        .collect()
}

/// The records that the record of a tenant or an instance names. It works on an invalid record
/// too, as far as the names can be made out.
pub fn references(record: &Record) -> BTreeSet<ObjectId> {
    let template = |block: &Value, key: &str| {
        Some(Template::id(block[key].as_str()?, block["version"].as_str()))
    };
    if record.id().kind == TemplateInstance::KIND {
        return template(&record.document::<TemplateInstance>(), "template").into_iter().collect();
    }
    if record.id().kind != Tenant::KIND {
        return BTreeSet::new();
    }
    let document = record.document::<Tenant>();
    let templates =
        elements(&document["template"]).iter().filter_map(|block| template(block, "name"));
    let with_quotas = [&document].into_iter().chain(elements(&document["environment"]));
    let quotas = with_quotas.filter_map(|block| Some(Quota::KIND.named(block["quota"].as_str()?)));
    templates.chain(quotas).collect()
}
