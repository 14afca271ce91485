//! Which level each of a tenant's settings comes from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::assess::shared_records;
use crate::error::Result;
use crate::model::{Guardrails, IntegrationConfig, Network, Tenant, Workspace};
use crate::object::{elements, entries, without_nulls};
use crate::or_refuse;
use crate::record::Record;
use crate::refusal::Outcome;
use crate::resolve::{Level, Levels};
use crate::schema::{Declared, Schema};
use crate::source::Source;

/// A value that holds for a tenant, as one level has written it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelSetting {
    /// Such as `image_registries` or `network.allow_cidrs`. One that adds up has an entry for each level.
    pub setting: String,
    pub level: Level,
    /// The name of the workspace or of the environment.
    pub name: Option<String>,
    pub value: Value,
}

/// The settings of the tenant of `record`, and then those that each environment replaces or adds to. What no
/// level sets is left out.
pub async fn with_levels(
    source: &dyn Source,
    record: &Record,
) -> Result<Outcome<Vec<LevelSetting>>> {
    let tenant: Tenant = or_refuse!(record.spec());
    let inherited =
        or_refuse!(shared_records::inherited(source, tenant.workspace.as_deref()).await?);
    let config = or_refuse!(shared_records::config_record(source).await?);
    let own = record.document::<Tenant>();
    let mut documents = BTreeMap::from([(Level::Platform, config.document::<IntegrationConfig>())]);
    if let Some(id) = shared_records::workspace_of(record) {
        let workspace = or_refuse!(source.existing(&id).await?);
        documents.insert(Level::Workspace, workspace.document::<Workspace>());
    }
    documents.insert(Level::Tenant, own.clone());

    let levels = Levels::new(&inherited, &tenant);
    let mut settings = in_force(levels, &documents);
    for (environment, document) in tenant.environment.iter().zip(elements(&own["environment"])) {
        documents.insert(Level::Environment, document.clone());
        let all = in_force(levels.within(Some(environment)), &documents);
        settings.extend(all.into_iter().filter(|it| it.level == Level::Environment));
    }
    Ok(Ok(settings))
}

/// All that holds at these `levels`, which were read from these `documents`.
fn in_force(levels: Levels<'_>, documents: &BTreeMap<Level, Value>) -> Vec<LevelSetting> {
    let mut found = Vec::new();
    found.extend(levels.quota().map(|(level, name)| ("quota".to_owned(), level, json!(name))));
    found.extend(
        levels.enforcement().map(|(level, it)| ("enforcement".to_owned(), level, json!(it))),
    );
    for name in Guardrails::block().fields.iter().map(|it| it.name) {
        let level = levels.level_of_guardrail(name);
        found.extend(level.map(|it| (name.to_owned(), it, without_nulls(&documents[&it][name]))));
    }
    for field in &Network::block().fields {
        let mut given: Vec<_> = (documents.iter())
            .map(|(level, document)| (*level, &document["network"][field.name]))
            .filter(|(_, value)| !value.is_null())
            .collect();
        let is_list = matches!(field.schema, Schema::Set(_));
        if Network::adds_up(field.name) {
            given.retain(|(_, value)| {
                field.nullable || if is_list { **value != json!([]) } else { **value == true }
            });
        } else {
            given = given.pop().into_iter().collect();
        }
        let setting = format!("network.{}", field.name);
        found.extend(
            given.into_iter().map(|(level, value)| (setting.clone(), level, value.clone())),
        );
    }
    let mut labels = BTreeMap::new();
    for (&level, document) in documents {
        let (metadata, bindings) = match level {
            Level::Platform => (&document["metadata"]["namespaces"], &document["binding"]),
            Level::Tenant => (
                &document["namespaces"]["metadata"]["common"],
                &document["access_control"]["binding"],
            ),
            Level::Workspace | Level::Environment => (document, &document["binding"]),
        };
        labels.extend(entries(&metadata["labels"]).map(|(key, value)| (key, (level, value))));
        for binding in elements(bindings) {
            let name = binding["name"].as_str().unwrap_or_default();
            found.push((format!("binding.{name}"), level, binding["cluster_roles"].clone()));
        }
        let rules = entries(&document["deletion"]).filter(|(_, it)| **it == true);
        found.extend(rules.map(|(name, it)| (format!("deletion.{name}"), level, it.clone())));
    }
    found.extend(
        labels.into_iter().map(|(key, (level, it))| (format!("labels.{key}"), level, it.clone())),
    );

    let with_name = |(setting, level, value)| {
        let is_named = [Level::Workspace, Level::Environment].contains(&level);
        let name = documents[&level]["name"].as_str().filter(|_| is_named).map(String::from);
        LevelSetting { setting, level, name, value }
    };
    found.into_iter().map(with_name).collect()
}
