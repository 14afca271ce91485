//! Finds the levels above a tenant in files: the integration config, and the workspaces.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use tenancy_core::guardrail::Reservations;
use tenancy_core::model::{IntegrationConfig, Spec, Workspace};
use tenancy_core::problem::Path;
use tenancy_core::resolve::{Inherited, InheritedDocuments};

use crate::declared::{Entry, Form};

/// The entries for each level. Those of one name have the same rules.
pub struct Levels<'a> {
    config: Option<&'a Entry<'a>>,
    workspaces: BTreeMap<String, &'a Entry<'a>>,
}

/// What one tenant inherits.
pub struct Above {
    pub documents: InheritedDocuments,
    /// The levels as far as rules follow from them.
    pub inherited: Inherited,
    /// Whether all is known that the labels and annotations of namespaces follow from.
    pub tells_namespaces: bool,
}

impl<'a> Levels<'a> {
    /// `advice` is the remedy for two entries of one name whose rules differ.
    pub fn read(all: &'a [Entry<'a>], advice: &str) -> Result<Self> {
        let of_config = |config| InheritedDocuments { config, workspace: Value::Null };
        let of_workspace = |workspace| InheritedDocuments { config: Value::Null, workspace };
        let configs = by_name::<IntegrationConfig>(all, of_config, "integration configs", advice)?;
        let workspaces = by_name::<Workspace>(all, of_workspace, "workspaces", advice)?;
        Ok(Self { config: configs.into_values().next(), workspaces })
    }

    /// What the workspaces reserve.
    pub fn reservations(&self) -> Reservations {
        let documents = self.workspaces.values().map(|it| it.arguments::<Workspace>());
        documents.map(|it| Reservations::of_resource(&Workspace::KIND, &it)).collect()
    }

    /// What the `tenant` with this `document` inherits. A data source brings along the levels that the
    /// files lack.
    pub fn above(&self, tenant: &Entry<'_>, document: &Value) -> Result<Above> {
        let workspace =
            document["workspace"].as_str().and_then(|it| self.workspaces.get(it)).copied();
        let attribute = match &tenant.form {
            Form::Resource(resource) => resource.values[InheritedDocuments::ATTRIBUTE].as_str(),
            Form::Object { .. } => None,
        };
        let given = InheritedDocuments {
            config: self.config.map(Entry::arguments::<IntegrationConfig>).unwrap_or_default(),
            workspace: workspace.map(Entry::arguments::<Workspace>).unwrap_or_default(),
        };
        let documents = given
            .or_attribute(attribute)
            .map_err(|error| tenant.unusable(&Path::default(), error))?;
        let inherited =
            documents.read_rules().map_err(|error| tenant.unusable(&Path::default(), error))?;
        let arguments = InheritedDocuments::namespace_arguments();
        let tells_namespaces =
            self.config.iter().chain(&workspace).all(|it| it.ensure_known(&arguments).is_ok());
        Ok(Above { documents, inherited, tells_namespaces })
    }
}

/// The entry for each `S` among `all`. `as_level` puts its document in its place.
fn by_name<'a, S: Spec>(
    all: &'a [Entry<'a>],
    as_level: impl Fn(Value) -> InheritedDocuments,
    plural: &str,
    advice: &str,
) -> Result<BTreeMap<String, &'a Entry<'a>>> {
    let name_of = |it: &Entry<'_>| S::name_of(&it.arguments::<S>()).unwrap_or_default();
    // A data source may show it as it is before this plan.
    let is_outdated = |entry: &Entry<'_>| {
        matches!(entry.form, Form::Resource(it) if !it.is_managed)
            && all.iter().any(|it| it.is::<S>() && name_of(it) == name_of(entry))
    };
    let mut found = BTreeMap::new();
    for entry in all.iter().filter(|it| it.stands_for::<S>() && !is_outdated(it)) {
        let is_known = entry.ensure_known(&InheritedDocuments::rule_arguments());
        is_known.map_err(|cause| entry.unusable(&Path::default(), cause))?;
        let origin = entry.origin();
        let rules = as_level(entry.arguments::<S>()).read_rules();
        let rules = rules.map_err(|problems| anyhow!("{origin}: {problems}"))?;
        let (first, agreed) = found.entry(name_of(entry)).or_insert_with(|| (entry, rules.clone()));
        ensure!(*agreed == rules, "the {plural} {} and {origin} differ; {advice}", first.origin());
    }
    Ok(found.into_iter().map(|(name, (entry, _))| (name, entry)).collect())
}
