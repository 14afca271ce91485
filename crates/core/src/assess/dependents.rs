//! Who uses a quota, a template or the integration config.

use super::shared_records::{self, references};
use crate::error::Result;
use crate::model::{IntegrationConfig, Spec, TemplateInstance, Tenant};
use crate::object::ObjectId;
use crate::record::{Phase, Record};
use crate::resolve::{Levels, namespace_labels};
use crate::source::Source;

/// All records that can use another.
pub struct Dependents {
    tenants: Vec<Record>,
    instances: Vec<Record>,
    /// None if it cannot be used.
    config: Option<IntegrationConfig>,
}

impl Dependents {
    pub async fn read(source: &dyn Source) -> Result<Self> {
        let [tenant_kind, instance_kind] = [Tenant::KIND, TemplateInstance::KIND];
        let (tenants, instances, config) = futures::try_join!(
            source.records(&tenant_kind),
            source.records(&instance_kind),
            shared_records::config(source)
        )?;
        Ok(Self { tenants, instances, config: config.ok() })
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
        let records = self.tenants.iter().chain(&self.instances);
        let finished = records.filter(|record| record.status.phase != Phase::Creating);
        finished.filter(uses_it).map(Record::id).collect()
    }

    /// Whether `instance` has been applied to `tenant`, or is to be.
    fn applies(&self, instance: &Record, tenant: &Record) -> bool {
        let selects_a_namespace = || {
            let spec = tenant.spec().ok()?;
            let levels = Levels::new(self.config.as_ref()?, &spec);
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
    use crate::model::{Quota, Template};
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
        Dependents {
            tenants: vec![
                tenant("a", "small", Phase::Ready),
                tenant("b", "small", Phase::Creating),
                tenant("c", "large", Phase::Ready),
            ],
            instances: vec![record::<TemplateInstance>(Phase::Ready, &instance)],
            config: Some(IntegrationConfig::default()),
        }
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
    fn an_instance_also_reaches_the_tenants_that_it_selected_before() {
        let mut dependents = dependents();
        dependents.tenants[0].status.instances.insert("extra".into());
        assert_eq!(reached(&dependents, &TemplateInstance::KIND.named("extra")), "a c");
    }

    #[test]
    fn without_a_usable_config_an_instance_may_reach_anyone() {
        let dependents = Dependents { config: None, ..dependents() };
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
