//! The records that tenants share, and which of their templates apply where.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Inherited, Levels};
use crate::model::{Quota, Spec, Template, TemplateInstance, Tenant};
use crate::names::EnvironmentName;
use crate::object::ObjectId;
use crate::record::{Surroundings, Withdrawal};
use crate::template::TemplateUse;

/// The files of a local chart by their paths, in base64.
pub type ChartFiles = BTreeMap<String, String>;

/// The records that one tenant uses and its surroundings, as they were read at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedRecords {
    pub quota: Quota,
    /// The quota of each environment that names one.
    pub environment_quotas: BTreeMap<EnvironmentName, Quota>,
    pub inherited: Inherited,
    /// The instances that apply to any of the tenant's namespaces.
    pub instances: BTreeMap<ObjectId, TemplateInstance>,
    pub templates: BTreeMap<ObjectId, (Template, ChartFiles)>,
    /// The withdrawals that the config, the workspace, the instances and the templates note.
    pub withdrawals: BTreeMap<ObjectId, Withdrawal>,
    pub surroundings: Surroundings,
}

/// A template that applies to a namespace.
#[derive(Clone, Copy, Debug)]
pub struct AppliedTemplate<'a> {
    pub usage: TemplateUse<'a>,
    pub chart: &'a ChartFiles,
}

impl SharedRecords {
    /// What is `inherited`, with quotas that cap nothing and with no template. That is enough to resolve
    /// who has access to the namespaces of `tenant`, and which labels those have.
    pub fn inheriting(tenant: &Tenant, inherited: Inherited) -> Self {
        let quota = Quota::read(&json!({ "name": "any" })).expect("a quota needs only a name");
        let of_environments = tenant.environment_quotas();
        Self {
            environment_quotas: of_environments
                .map(|(it, _)| (it.clone(), quota.clone()))
                .collect(),
            quota,
            inherited,
            instances: BTreeMap::new(),
            templates: BTreeMap::new(),
            withdrawals: BTreeMap::new(),
            surroundings: Surroundings::default(),
        }
    }

    pub fn levels<'a>(&'a self, tenant: &'a Tenant) -> Levels<'a> {
        Levels::new(&self.inherited, tenant)
    }

    /// The templates for the namespace of `tenant` that has these `labels`: first those of the
    /// tenant's own blocks, and then those of instances.
    pub(super) fn templates_for<'a>(
        &'a self,
        tenant: &'a Tenant,
        labels: &BTreeMap<String, String>,
    ) -> Vec<AppliedTemplate<'a>> {
        let apply = |id: ObjectId, instance, arguments, sensitive_arguments, sync: Option<bool>| {
            let (template, chart) = self.templates.get(&id)?;
            let sync = sync.unwrap_or(true);
            let usage = TemplateUse { template, instance, arguments, sensitive_arguments, sync };
            Some(AppliedTemplate { usage, chart })
        };
        let blocks = tenant.template.iter().filter(|block| block.selector.matches(labels));
        let of_blocks = blocks.filter_map(|block| {
            let sensitive = &block.sensitive_parameters.0;
            apply(block.template_id(), None, &block.parameters, sensitive, block.sync)
        });
        let instances = self.instances.iter().filter(|(_, instance)| instance.selects(labels));
        let of_instances = instances.filter_map(|(id, instance)| {
            let sensitive = &instance.sensitive_parameters.0;
            apply(instance.template_id(), Some(id), &instance.parameters, sensitive, instance.sync)
        });
        of_blocks.chain(of_instances).collect()
    }
}
