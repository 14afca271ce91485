//! Reads the records that a tenant uses: its quotas, its workspace, the integration config, and
//! templates with their instances.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::surroundings;
use crate::error::{Error, Result};
use crate::model::{
    Deletion, IntegrationConfig, Quota, Spec, Template, TemplateBlock, TemplateInstance, Tenant,
    Workspace,
};
use crate::object::{Object, ObjectId, elements};
use crate::record::{HeldNamespaces, Phase, Record, Withdrawal};
use crate::refusal::{Outcome, Refusal};
use crate::resolve::{Inherited, SharedRecords, namespace_labels};
use crate::source::{Overlay, Source, load};
use crate::tasks::{all, all_outcomes};
use crate::{keys, or_refuse};

/// Reads what `tenant` uses. A retired record serves it only if its `stored` record names that one.
pub async fn read(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<Outcome<SharedRecords>> {
    refusing_unreadable(Box::pin(read_all(source, tenant, stored)).await)
}

/// As [`read`], without templates and instances.
pub async fn without_templates(
    source: &dyn Source,
    tenant: &Tenant,
    stored: Option<&Record>,
) -> Result<Outcome<SharedRecords>> {
    let in_use = in_use(stored);
    let read = async |id: ObjectId| refusing_unreadable(read_named(source, &id, &in_use).await);
    let own = tenant.quota.iter().map(|name| Quota::KIND.named(name));
    let (names, of_environments): (Vec<_>, Vec<_>) = tenant.environment_quotas().unzip();
    let workspace = tenant.workspace.iter().map(|name| Workspace::KIND.named(name));
    let (own, of_environments, workspace, config) = futures::try_join!(
        all_outcomes(own.map(read).collect::<Vec<_>>()),
        all_outcomes(of_environments.into_iter().map(read).collect::<Vec<_>>()),
        all_outcomes(workspace.map(read).collect::<Vec<_>>()),
        config_record(source)
    )?;
    let (config, workspace) = (or_refuse!(config), or_refuse!(workspace).pop());
    let inherited = Inherited {
        config: or_refuse!(config.spec()),
        workspace: or_refuse!(workspace.as_ref().map(Record::spec).transpose()),
    };
    let own = match (or_refuse!(own).pop(), inherited.default_quota()) {
        (Some(own), _) => own,
        // A retired quota serves for as long as it is the default.
        (None, Some(name)) => {
            or_refuse!(refusing_unreadable(source.existing(&Quota::KIND.named(name)).await)?)
        }
        (None, None) => return Ok(Err(Refusal::NoQuota(tenant.name.clone()).into())),
    };
    let mut environment_quotas = BTreeMap::new();
    for (name, record) in names.into_iter().zip(or_refuse!(of_environments)) {
        environment_quotas.insert(name.clone(), or_refuse!(record.spec()));
    }
    Ok(Ok(SharedRecords {
        quota: or_refuse!(own.spec()),
        environment_quotas,
        inherited,
        instances: BTreeMap::new(),
        templates: BTreeMap::new(),
        withdrawals: workspace.iter().chain([&config]).filter_map(withdrawal_of).collect(),
        surroundings: stored.map(|it| it.status.surroundings.clone()).unwrap_or_default(),
    }))
}

/// `source` with its quotas, its workspaces and its integration config read once, for a look at many tenants.
pub async fn listed(source: &dyn Source) -> Result<Overlay<'_>> {
    let kinds = [Quota::KIND, Workspace::KIND, IntegrationConfig::KIND];
    let mut listed = Overlay::new(source);
    listed.records.insert(Record::new(config_id()));
    for record in all(kinds.iter().map(|kind| source.records(kind))).await?.concat() {
        // Whoever needs one that cannot be read gets the error from `source`.
        match record.ensure_readable() {
            Ok(()) => listed.records.insert(record),
            Err(_) => listed.records.remove(record.id()),
        }
    }
    Ok(listed)
}

/// The levels above a tenant that is in this `workspace`.
pub async fn inherited(source: &dyn Source, workspace: Option<&str>) -> Result<Outcome<Inherited>> {
    let mut inherited = Inherited::from(or_refuse!(config(source).await?));
    if let Some(name) = workspace {
        let record = source.existing(&Workspace::KIND.named(name)).await;
        inherited.workspace = Some(or_refuse!(or_refuse!(refusing_unreadable(record)?).spec()));
    }
    Ok(Ok(inherited))
}

/// The name of the quota that the tenant with this `document` names or inherits, if that can be told.
pub async fn quota_name(source: &dyn Source, document: &Value) -> Result<Option<String>> {
    if let Some(name) = document["quota"].as_str() {
        return Ok(Some(name.to_owned()));
    }
    let inherited = inherited(source, document["workspace"].as_str()).await?;
    Ok(inherited.ok().and_then(|it| it.default_quota().map(ToString::to_string)))
}

/// The rules for deleting these `namespaces` of `tenant`: the platform's, with those of the workspace in
/// the tenant's record, and of any that one of the namespaces was last in.
pub async fn deletion(
    source: &dyn Source,
    tenant: &str,
    namespaces: &[Object],
) -> Result<Outcome<Deletion>> {
    let id = Tenant::KIND.named(tenant);
    let (config, record) = futures::try_join!(config(source), source.record(&id))?;
    let recorded = record.as_ref().and_then(workspace_of);
    let names = namespaces.iter().filter_map(|it| it.label(keys::WORKSPACE));
    let names = names.chain(recorded.as_ref().map(|it| &*it.name)).collect();
    tightened(source, or_refuse!(config).deletion, names).await
}

/// `rules`, with those of each of these `workspaces` that still exists.
pub(super) async fn tightened(
    source: &dyn Source,
    mut rules: Deletion,
    workspaces: BTreeSet<&str>,
) -> Result<Outcome<Deletion>> {
    for name in workspaces {
        let record = source.record(&Workspace::KIND.named(name)).await;
        if let Some(record) = or_refuse!(refusing_unreadable(record.map(Ok))?) {
            rules.tighten(&or_refuse!(record.spec::<Workspace>()).deletion);
        }
    }
    Ok(Ok(rules))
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
pub async fn used_by(source: &dyn Source, tenant: &Tenant) -> Result<Vec<ObjectId>> {
    let mut ids = vec![config_id()];
    ids.extend(tenant.workspace.iter().map(|name| Workspace::KIND.named(name)));
    ids.extend(tenant.environment_quotas().map(|(_, id)| id));
    ids.extend(tenant.template.iter().map(TemplateBlock::template_id));
    let document = json!({ "quota": tenant.quota, "workspace": tenant.workspace });
    ids.extend(quota_name(source, &document).await?.map(|name| Quota::KIND.named(&name)));
    Ok(ids)
}

/// The records that `record` names. It works on an invalid record too, as far as the names can be
/// made out.
pub fn references(record: &Record) -> BTreeSet<ObjectId> {
    let template = |block: &Value, key: &str| {
        Some(Template::id(block[key].as_str()?, block["version"].as_str()))
    };
    let quota = |name: &Value| Some(Quota::KIND.named(name.as_str()?));
    let kind = &record.id().kind;
    if *kind == Tenant::KIND {
        let document = record.document::<Tenant>();
        let templates =
            elements(&document["template"]).iter().filter_map(|block| template(block, "name"));
        let with_quotas = [&document].into_iter().chain(elements(&document["environment"]));
        let quotas = with_quotas.filter_map(|block| quota(&block["quota"]));
        return templates.chain(quotas).chain(workspace_of(record)).collect();
    }
    let only = if *kind == TemplateInstance::KIND {
        template(&record.document::<TemplateInstance>(), "template")
    } else if *kind == Workspace::KIND {
        quota(&record.document::<Workspace>()["default_quota"])
    } else if *kind == IntegrationConfig::KIND {
        quota(&record.document::<IntegrationConfig>()["default_quota"])
    } else {
        None
    };
    only.into_iter().collect()
}

/// The workspace that the record of a `tenant` names, even if the record is not valid.
pub fn workspace_of(tenant: &Record) -> Option<ObjectId> {
    Some(Workspace::KIND.named(tenant.stored()["spec"]["workspace"].as_str()?))
}
