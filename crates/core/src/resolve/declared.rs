//! A tenant's namespaces as far as they are known without a cluster, for policies to read.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Inherited, ResolvedTenant, SharedRecords, TenantRules, resolve};
use crate::guardrail::Rules;
use crate::model::{IntegrationConfig, Spec, Tenant, Workspace};
use crate::object::without_nulls;
use crate::problem::Problems;
use crate::record::HeldNamespaces;
use crate::time::Timestamp;

/// The documents of the levels above a tenant. Each is null where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InheritedDocuments {
    pub config: Value,
    pub workspace: Value,
}

impl InheritedDocuments {
    /// The attribute of the data source for a tenant that has these as JSON.
    pub const ATTRIBUTE: &str = "inherited";

    /// The arguments of either level that rules follow from.
    pub fn rule_arguments() -> Vec<&'static str> {
        [vec!["name"], Rules::arguments()].concat()
    }

    /// The arguments of either level that namespaces' labels and annotations follow from.
    pub fn namespace_arguments() -> Vec<&'static str> {
        let others = [
            "labels",
            "annotations",
            "metadata",
            "pod_security",
            "privileged",
            "namespace_access_policy",
            "protection",
            "deletion",
        ];
        [Self::rule_arguments(), others.into()].concat()
    }

    /// The text for [`Self::ATTRIBUTE`].
    pub fn to_attribute(&self) -> String {
        without_nulls(&serde_json::json!(self.only(&Self::namespace_arguments()))).to_string()
    }

    /// These documents, with each that is null taken from a tenant's [`Self::ATTRIBUTE`] if it has one.
    pub fn or_attribute(self, attribute: Option<&str>) -> Result<Self, serde_json::Error> {
        let Some(text) = attribute else { return Ok(self) };
        let noted: Self = serde_json::from_str(text)?;
        let or = |own: Value, other| if own.is_null() { other } else { own };
        Ok(Self {
            config: or(self.config, noted.config),
            workspace: or(self.workspace, noted.workspace),
        })
    }

    /// The levels as far as rules follow from them, whatever is in their other arguments.
    pub fn read_rules(&self) -> Result<Inherited, Problems> {
        self.only(&Self::rule_arguments()).read()
    }

    fn only(&self, names: &[&str]) -> Self {
        let workspace = Some(&self.workspace).filter(|it| !it.is_null());
        Self {
            config: only::<IntegrationConfig>(&self.config, names),
            workspace: workspace.map(|it| only::<Workspace>(it, names)).unwrap_or_default(),
        }
    }

    fn read(&self) -> Result<Inherited, Problems> {
        let workspace = Some(&self.workspace).filter(|it| !it.is_null());
        Ok(Inherited {
            config: IntegrationConfig::read(&self.config)?,
            workspace: workspace.map(Workspace::read).transpose()?,
        })
    }
}

/// `document` with only the arguments of `S` that have one of these `names`.
pub(super) fn only<S: Spec>(document: &Value, names: &[&str]) -> Value {
    let arguments = names.iter().filter(|name| S::block().field(name).is_some());
    arguments.map(|&name| (name, document[name].clone())).collect()
}

/// The arguments of a tenant that its namespaces' labels and annotations follow from.
pub fn namespace_arguments() -> Vec<&'static str> {
    [TenantRules::arguments(true), vec!["cordoned", "inbound", "outbound", "previous_names"]]
        .concat()
}

/// Calls `read` with what the document of a `tenant` resolves to, as far as its namespaces' labels and
/// annotations go. Returns `None` if what those follow from is not valid.
pub fn with_declared<T>(
    tenant: &Value,
    inherited: &InheritedDocuments,
    read: impl FnOnce(&ResolvedTenant<'_>) -> T,
) -> Option<T> {
    let tenant = Tenant::read(&only::<Tenant>(tenant, &namespace_arguments())).ok()?;
    let inherited = inherited.only(&InheritedDocuments::namespace_arguments()).read().ok()?;
    let shared = SharedRecords::inheriting(&tenant, inherited);
    Some(read(&resolve(&tenant, &shared, &HeldNamespaces::new(), Timestamp::UNIX_EPOCH)))
}
