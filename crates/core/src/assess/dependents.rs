//! Who uses a quota, a template, a workspace or the integration config.

use std::collections::BTreeMap;

use super::shared_records::{self, references, workspace_of};
use crate::error::Result;
use crate::model::{IntegrationConfig, Quota, Spec, TemplateInstance, Tenant, Workspace};
use crate::object::ObjectId;
use crate::record::{Phase, Record};
use crate::resolve::{Inherited, Levels, namespace_labels};
use crate::source::Source;

/// All records that can use another.
pub struct Dependents {
    tenants: Vec<Record>,
    instances: Vec<Record>,
    /// The records of the workspaces and of the integration config.
    levels: Vec<Record>,
    /// What a tenant inherits in each workspace and in none, as far as those records can be used.
    inherited: BTreeMap<Option<ObjectId>, Inherited>,
}

impl Dependents {
    pub async fn read(source: &dyn Source) -> Result<Self> {
        let kinds = [Tenant::KIND, TemplateInstance::KIND, Workspace::KIND];
        let (tenants, instances, workspaces, config) = futures::try_join!(
            source.records(&kinds[0]),
            source.records(&kinds[1]),
            source.records(&kinds[2]),
            shared_records::config_record(source)
        )?;
        Ok(Self::new(tenants, instances, workspaces, config.ok()))
    }

    fn new(
        tenants: Vec<Record>,
        instances: Vec<Record>,
        mut levels: Vec<Record>,
        config: Option<Record>,
    ) -> Self {
        let mut inherited = BTreeMap::new();
        if let Some(config) = config.as_ref().and_then(|it| it.spec::<IntegrationConfig>().ok()) {
            for workspace in levels.iter().filter_map(|it| it.spec::<Workspace>().ok()) {
                let id = workspace.record_id();
                let both = Inherited { config: config.clone(), workspace: Some(workspace) };
                inherited.insert(Some(id), both);
            }
            inherited.insert(None, config.into());
        }
        levels.extend(config);
        Self { tenants, instances, levels, inherited }
    }

    pub fn has_tenants(&self) -> bool {
        !self.tenants.is_empty()
    }

    /// The tenants whose objects can change when the record `id` does.
    pub fn tenants_reached_by(&self, id: &ObjectId) -> impl Iterator<Item = &Record> {
        let is_or_names_it =
            |instance: &&Record| instance.id() == id || references(instance).contains(id);
        let instances: Vec<_> = self.instances.iter().filter(is_or_names_it).collect();
        self.tenants.iter().filter(move |tenant| {
            id.kind == IntegrationConfig::KIND
                || references(tenant).contains(id)
                || (id.kind == Quota::KIND && self.may_inherit_quota(tenant, &id.name))
                || instances.iter().any(|instance| self.applies(instance, tenant))
        })
    }

    /// The records that keep `id` from being deleted. One whose create has not finished does not.
    pub fn users_of(&self, id: &ObjectId) -> Vec<&ObjectId> {
        // Every tenant uses the config, so that the config's rules for deletion outlast its own
        // destroy.
        let uses_it = |record: &&Record| {
            (id.kind == IntegrationConfig::KIND && record.id().kind == Tenant::KIND)
                || references(record).contains(id)
        };
        let records = self.tenants.iter().chain(&self.instances).chain(&self.levels);
        let finished = records.filter(|record| record.status.phase != Phase::Creating);
        finished.filter(uses_it).map(Record::id).collect()
    }

    /// Whether `tenant` inherits the quota `name`, or may do so from a record that cannot be used.
    fn may_inherit_quota(&self, tenant: &Record, name: &str) -> bool {
        let is_default = |it: &Inherited| it.default_quota().is_some_and(|it| it.as_str() == name);
        tenant.stored()["spec"]["quota"].is_null()
            && self.inherited.get(&workspace_of(tenant)).is_none_or(is_default)
    }

    /// Whether `instance` has been applied to `tenant`, or is to be.
    fn applies(&self, instance: &Record, tenant: &Record) -> bool {
        let selects_a_namespace = || {
            let spec = tenant.spec().ok()?;
            let levels = Levels::new(self.inherited.get(&workspace_of(tenant))?, &spec);
            let labels = namespace_labels(levels, &tenant.status.namespaces);
            Some(TemplateInstance::may_select(&instance.document::<TemplateInstance>(), &labels))
        };
        // If a record is invalid, the answer is yes, so that the tenant is at least looked at.
        tenant.status.instances.contains(instance.name())
            || (instance.status.phase != Phase::Deleting && selects_a_namespace().unwrap_or(true))
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Template;
    use crate::words;
    use serde_json::{Value, json};

    use super::*;

    fn record<S: Spec>(phase: Phase, document: &Value) -> Record {
        let mut record = Record::new(S::read(document).unwrap().record_id());
        record.set_document::<S>(document);
        record.status.phase = phase;
        record
    }

    /// `a` and `b` use the quota `small`, and the create of `b` has not finished. An instance
    /// applies the template `base` to the namespace of `c`.
    fn dependents() -> Dependents {
        let tenant = |name, quota, phase| {
            let namespaces = json!({ "with_tenant_prefix": ["dev"] });
            record::<Tenant>(
                phase,
                &json!({ "name": name, "quota": quota, "namespaces": namespaces }),
            )
        };
        let instance = json!({ "name": "extra", "template": "base", "namespace": "c-dev" });
        Dependents::new(
            vec![
                tenant("a", "small", Phase::Ready),
                tenant("b", "small", Phase::Creating),
                tenant("c", "large", Phase::Ready),
            ],
            vec![record::<TemplateInstance>(Phase::Ready, &instance)],
            Vec::new(),
            Some(record::<IntegrationConfig>(Phase::Ready, &json!({}))),
        )
    }

    fn reached(dependents: &Dependents, id: &ObjectId) -> String {
        words::join(dependents.tenants_reached_by(id).map(Record::name), " ")
    }

    #[test]
    fn a_record_reaches_the_tenants_that_name_it_or_that_its_instances_select() {
        let dependents = dependents();
        assert_eq!(reached(&dependents, &Quota::KIND.named("small")), "a b");
        assert_eq!(reached(&dependents, &Template::id("base", None)), "c");
        assert_eq!(
            reached(&dependents, &IntegrationConfig::KIND.named(IntegrationConfig::NAME)),
            "a b c"
        );
    }

    #[test]
    fn a_default_quota_reaches_the_tenants_that_inherit_it_and_is_kept_for_whoever_names_it() {
        let tenants = [
            json!({ "name": "a" }),
            json!({ "name": "b", "workspace": "shop" }),
            json!({ "name": "c", "workspace": "shop", "quota": "small" }),
        ];
        let shop = json!({ "name": "shop", "default_quota": "large" });
        let dependents = Dependents::new(
            tenants.iter().map(|it| record::<Tenant>(Phase::Ready, it)).collect(),
            Vec::new(),
            vec![record::<Workspace>(Phase::Retired, &shop)],
            Some(record::<IntegrationConfig>(Phase::Ready, &json!({ "default_quota": "small" }))),
        );
        let [small, large] = ["small", "large"].map(|name| Quota::KIND.named(name));
        assert_eq!(reached(&dependents, &small), "a c");
        assert_eq!(reached(&dependents, &large), "b");
        assert_eq!(reached(&dependents, &Workspace::KIND.named("shop")), "b c");
        assert_eq!(words::list(dependents.users_of(&small)), "Tenant/c, IntegrationConfig/cluster");
        assert_eq!(words::list(dependents.users_of(&large)), "Workspace/shop");
    }

    #[test]
    fn an_instance_also_reaches_the_tenants_that_it_selected_before() {
        let mut dependents = dependents();
        dependents.tenants[0].status.instances.insert("extra".into());
        assert_eq!(reached(&dependents, &TemplateInstance::KIND.named("extra")), "a c");
    }

    #[test]
    fn without_a_usable_config_an_instance_may_reach_anyone() {
        let dependents = Dependents { inherited: BTreeMap::new(), ..dependents() };
        assert_eq!(reached(&dependents, &Template::id("base", None)), "a b c");
    }

    #[test]
    fn an_unfinished_create_keeps_nothing_from_being_deleted() {
        let dependents = dependents();
        assert_eq!(words::list(dependents.users_of(&Quota::KIND.named("small"))), "Tenant/a");
        assert_eq!(
            words::list(dependents.users_of(&Template::id("base", None))),
            "TemplateInstance/extra"
        );
    }
}
