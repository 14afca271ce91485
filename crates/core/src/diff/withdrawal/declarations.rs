//! The latest word of each record that gives access in one tenant.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::between::{GivesAccess, add_names, remove_names};
use crate::model::{IntegrationConfig, Spec, TemplateInstance, Tenant, Workspace};
use crate::names::{TenantName, WorkspaceName};
use crate::object::{ObjectId, elements};
use crate::record::{NamesByTemplate, Phase, Record, Status, Withdrawal};
use crate::resolve::{Inherited, SharedRecords};

/// What the records say of one tenant's access, as far as they can be read. Where one notes a
/// withdrawal, the spec in that counts.
pub struct Declarations {
    pub(super) name: String,
    pub(super) status: Status,
    /// The tenant, with as much as is known of what it inherits.
    pub(super) tenant: Option<(Tenant, SharedRecords)>,
    pub(super) config: Option<IntegrationConfig>,
    pub(super) workspace: Option<Workspace>,
    /// The tenant's `template` blocks and all instances, or `None` unless each of them is known.
    pub(super) uses: Option<Vec<Use>>,
    pub(super) unnamed: NamesByTemplate,
    /// The objects that templates have made in the tenant, if its record was read.
    pub(super) inventory: Option<BTreeSet<ObjectId>>,
}

/// A `template` block or an instance.
pub(super) struct Use {
    pub template: Value,
    document: Value,
}

impl Declarations {
    /// Nothing is known, so only the bindings that say that they have expired are above the ceiling.
    pub fn unknown(tenant: &str) -> Self {
        Self::new(tenant, None, None, None, None, [])
    }

    /// The workspace that the tenant of `record` is to be in.
    pub fn workspace_of(record: &Record) -> Option<ObjectId> {
        Some(Workspace::KIND.named(record.latest()?.document::<Tenant>()["workspace"].as_str()?))
    }

    /// From the `record` of the tenant `name`, the `config`, its `workspace`, all `instances`, and the
    /// withdrawals of the `templates` that it uses. `None` stands for what could not be read.
    pub fn new<'a>(
        name: &str,
        record: Option<&Record>,
        config: Option<&Record>,
        workspace: Option<&Record>,
        instances: Option<&[Record]>,
        templates: impl IntoIterator<Item = &'a Withdrawal>,
    ) -> Self {
        let status = record.map(|it| it.status.clone()).unwrap_or_default();
        let config = config.and_then(|it| it.latest()?.spec::<IntegrationConfig>().ok());
        let workspace = workspace.and_then(|it| it.latest()?.spec::<Workspace>().ok());
        // A tenant that is being destroyed has no namespace and no member.
        let destroyed = json!({ "name": name });
        let (tenant, document) = match record.map(Record::latest) {
            Some(Some(latest)) => (latest.spec().ok(), Some(latest.document::<Tenant>())),
            Some(None) => (Tenant::read(&destroyed).ok(), Some(destroyed)),
            None => (None, None),
        };

        let mut unnamed = NamesByTemplate::new();
        let mut named = tenant.as_ref().map(Tenant::names).unwrap_or_default();
        let mut of_instances = Vec::new();
        let mut noted: Vec<_> = templates.into_iter().map(|it| it.unnamed.clone()).collect();
        noted.extend(status.withdrawal.iter().map(|it| it.unnamed.clone()));
        for instance in instances.unwrap_or_default() {
            let latest = instance.latest().filter(|it| it.status.phase != Phase::Deleting);
            if status.instances.contains(instance.name()) {
                noted.extend(instance.status.withdrawal.iter().map(|it| it.unnamed.clone()));
                let spec = latest.as_ref().and_then(|it| it.spec::<TemplateInstance>().ok());
                add_names(&mut named, spec.map(|it| it.names()).unwrap_or_default());
            }
            let document = latest.map(|it| it.document::<TemplateInstance>());
            of_instances.extend(document.map(|document| Use::new(&document, "template")));
        }
        for names in noted {
            add_names(&mut unnamed, names);
        }
        remove_names(&mut unnamed, &named);

        let uses = instances.and(document).map(|document| {
            let blocks = elements(&document["template"]).iter().map(|it| Use::new(it, "name"));
            blocks.chain(of_instances).collect()
        });
        let tenant = tenant.map(|tenant: Tenant| {
            let inherited = Inherited {
                config: config.clone().unwrap_or_default(),
                workspace: workspace.clone(),
            };
            let mut shared = SharedRecords::inheriting(&tenant, inherited);
            shared.surroundings.clone_from(&status.surroundings);
            (tenant, shared)
        });
        let inventory = record.map(|it| it.status.inventory.clone());
        Self { name: name.to_owned(), status, tenant, config, workspace, uses, unnamed, inventory }
    }

    /// Whether all that the tenant inherits is known.
    pub(super) fn is_whole(&self) -> bool {
        let has_workspace = self.tenant.as_ref().is_some_and(|(it, _)| it.workspace.is_some());
        self.config.is_some() && (!has_workspace || self.workspace.is_some())
    }

    /// The tenant that is to get `namespace`, by a rename or by `hand_over`.
    pub(super) fn next_holder_of(&self, namespace: &str) -> Option<&TenantName> {
        let handed_to = || self.tenant.as_ref()?.0.hand_overs().remove(namespace);
        self.status.renamed_to.as_ref().or_else(handed_to)
    }

    /// Whether the tenant is known not to be in `workspace`.
    pub(super) fn is_outside(&self, workspace: &WorkspaceName) -> bool {
        self.tenant.as_ref().is_some_and(|(it, _)| it.workspace.as_ref() != Some(workspace))
    }

    /// Takes from the tenant's `record` which objects are its templates', and nothing else.
    pub fn with_inventory_of(self, record: Option<Record>) -> Self {
        Self { inventory: record.map(|it| it.status.inventory), ..self }
    }

    /// Where the API server's endpoints belong, if the tenant is to reach them and its record has none yet.
    pub(crate) fn missing_api_server(&mut self) -> Option<&mut BTreeSet<SocketAddr>> {
        let (tenant, shared) = self.tenant.as_mut()?;
        let is_needed =
            shared.levels(tenant).in_each_environment().any(|it| it.network().opens_api_server());
        Some(&mut shared.surroundings.api_server).filter(|it| is_needed && it.is_empty())
    }
}

impl Use {
    /// From the `document` of a block or an instance, which has the template's name under `key`.
    fn new(document: &Value, key: &str) -> Self {
        Self { template: document[key].clone(), document: document.clone() }
    }

    /// Whether it could apply to a namespace with any of these `labels`.
    pub fn may_select(&self, labels: &[BTreeMap<String, String>]) -> bool {
        TemplateInstance::may_select(&self.document, labels)
    }
}
