//! The rights that follow from the features in use, beyond the fixed roles of plan, apply and reconcile.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::rendered::Samples;
use crate::assess::shared_records;
use crate::error::Result;
use crate::install::roles::{self, PolicyRule};
use crate::manifest::Manifest;
use crate::model::{
    IntegrationConfig, Quota, QuotaScope, Spec, Template, TemplateInstance, Tenant, Workspace,
};
use crate::object::{Kind, ObjectId};
use crate::rbac::{READ, RoleRef, WRITE, cluster_role_in, rule};
use crate::record::{Record, Status};
use crate::refusal::Outcome;
use crate::source::Source;
use crate::{hibernation, keys, or_refuse};

/// One reason for a right.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Templates make or copy objects of this resource.
    Resource {
        group: String,
        plural: String,
    },
    /// A Secret is read. Without a name that is any in the namespace, as in `tenancy-system`, where
    /// a record's Secret gets a new name with each change.
    Secret {
        namespace: String,
        name: Option<String>,
    },
    /// Members, an operator, a `binding` block or a template get this role.
    Bind(RoleRef),
    /// A tenant has this template. Only a rendering tells which rights that takes.
    Template(ObjectId),
    /// A template could not be rendered, so there may be more needs.
    Unknown,
    Previews,
    Ttl,
    OnlyIfEmpty,
    Pools,
    Budgets,
    Hibernation,
    Prices,
    ArgoCd,
}

/// They follow from the records alone, so `tenancy-plan` is enough to work them out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs(pub BTreeSet<Need>);

impl Needs {
    pub async fn read(source: &dyn Source) -> Result<Outcome<Self>> {
        let mut needs = Self::of_config(&or_refuse!(shared_records::config(source).await?));
        for record in source.records(&Tenant::KIND).await? {
            needs.0.extend(Self::of_tenant(&record).0);
        }
        for record in source.records(&Workspace::KIND).await? {
            let Ok(workspace) = record.spec::<Workspace>() else { continue };
            needs.0.extend(
                workspace.binding.iter().flat_map(|it| it.binding.role_refs()).map(Need::Bind),
            );
            needs.add_if(!workspace.budget.is_empty(), Need::Budgets);
            needs.add_if(workspace.deletion.only_if_empty, Need::OnlyIfEmpty);
        }
        for record in source.records(&TemplateInstance::KIND).await? {
            needs.add_status(&record.status);
        }
        let is_pool = |it: &Record| it.spec::<Quota>().is_ok_and(|it| it.scope == QuotaScope::Pool);
        needs.add_if(source.records(&Quota::KIND).await?.iter().any(is_pool), Need::Pools);
        for record in source.records(&Template::KIND).await? {
            needs.add_status(&record.status);
            match record.spec() {
                Ok(template) => needs.add_template(source, &template).await?,
                Err(unusable) => {
                    source
                        .warnings()
                        .add(format!("{} is left out", record.id()), unusable.to_string());
                }
            }
        }
        Ok(Ok(needs))
    }

    /// As [`Self::read`], with what only a rendering of the templates shows.
    pub async fn read_for_reconcile(source: &dyn Source) -> Result<Outcome<Self>> {
        let mut needs = or_refuse!(Self::read(source).await?);
        let samples = Samples::render(source).await?;
        needs.add_if(samples.is_partial, Need::Unknown);
        for object in samples.objects {
            needs.add_id(&object.id);
            needs.add_bound_role(object.body());
        }
        Ok(Ok(needs.for_reconcile()))
    }

    /// The needs that follow from the `record` of one tenant.
    pub fn of_tenant(record: &Record) -> Self {
        let mut needs = Self::default();
        needs.add_status(&record.status);
        let Ok(tenant) = record.spec::<Tenant>() else { return needs };
        if let Some(block) = &tenant.namespaces.self_service {
            needs.add_if(block.makes_previews(), Need::Previews);
            needs.add_if(block.ttl.is_some(), Need::Ttl);
        }
        needs.0.extend(tenant.template.iter().map(|it| Need::Template(it.template_id())));
        needs.add_if(hibernation::is_in_use(&tenant, &record.status), Need::Hibernation);
        if tenant.argocd.is_some() {
            needs.0.insert(Need::ArgoCd);
            needs.add_kind(&Kind::APP_PROJECT);
        }
        if !tenant.account.is_empty() {
            needs.add_kind(&Kind::SERVICE_ACCOUNT);
        }
        let of_operators = tenant.operator.iter().flat_map(|it| &it.cluster_roles);
        let of_bindings =
            tenant.access_control.binding.iter().flat_map(|it| it.binding.role_refs());
        needs.0.extend(
            of_operators.map(|it| RoleRef::cluster_role(it)).chain(of_bindings).map(Need::Bind),
        );
        needs
    }

    fn of_config(config: &IntegrationConfig) -> Self {
        let of_bindings = config.binding.iter().flat_map(|it| it.binding.role_refs());
        let bound =
            config.tenant_roles.named().map(|it| RoleRef::cluster_role(it)).chain(of_bindings);
        let mut needs = Self(bound.map(Need::Bind).collect());
        needs.add_if(config.deletion.only_if_empty, Need::OnlyIfEmpty);
        needs.add_if(config.prices.is_some(), Need::Prices);
        needs
    }

    /// These needs with Secrets granted cluster-wide. A Role would be deleted with its namespace, just
    /// when reconcile has to repair that. Its fixed Role has the Secrets of `tenancy-system`.
    pub fn for_reconcile(self) -> Self {
        let widened = self.0.into_iter().filter_map(|need| match need {
            Need::Secret { namespace, .. } => (namespace != keys::SYSTEM_NAMESPACE).then(|| {
                Need::Resource { group: String::new(), plural: Kind::SECRET.plural.into() }
            }),
            other => Some(other),
        });
        Self(widened.collect())
    }

    /// The Secrets that are read, by namespace. No names stands for all.
    pub fn secrets(&self) -> BTreeMap<&str, Option<Vec<String>>> {
        let mut secrets = BTreeMap::new();
        // In each namespace, the need without a name comes first.
        for need in &self.0 {
            if let Need::Secret { namespace, name } = need
                && let Some(names) =
                    secrets.entry(&**namespace).or_insert_with(|| name.as_ref().map(|_| Vec::new()))
            {
                names.extend(name.clone());
            }
        }
        secrets
    }

    /// What `tenancy-plan` lacks, but for the [`secrets`](Self::secrets).
    pub fn rules_to_plan(&self) -> Vec<PolicyRule> {
        self.on_resources(&["get", "list"])
    }

    /// What `tenancy-apply` lacks.
    pub fn rules_to_apply(&self) -> Vec<PolicyRule> {
        [self.on_resources(&[&["get", "list"], WRITE].concat()), self.to_write_roles()].concat()
    }

    /// What `tenancy:reconcile` lacks.
    pub fn rules_to_reconcile(&self) -> Vec<PolicyRule> {
        let mut rules =
            [self.on_resources(&[READ, WRITE].concat()), self.to_write_roles()].concat();
        for kind in [Kind::CLUSTER_ROLE, Kind::ROLE] {
            let bound = self.0.iter().filter_map(|need| match need {
                Need::Bind(role) if role.kind() == kind => Some(role.name().to_owned()),
                _ => None,
            });
            let bound: Vec<_> = bound.collect();
            if !bound.is_empty() {
                let bind = rule(kind.group(), &[&kind.plural], &["bind"]);
                rules.push(PolicyRule { resource_names: Some(bound), ..bind });
            }
        }
        rules.extend(self.0.iter().flat_map(|need| match need {
            Need::Previews => roles::for_previews(),
            Need::Ttl if self.0.contains(&Need::OnlyIfEmpty) => vec![roles::list_everything()],
            Need::Budgets => roles::for_budgets(),
            Need::Pools => roles::for_pools(),
            Need::Hibernation => roles::for_hibernation(),
            Need::Prices => roles::for_prices(),
            Need::ArgoCd => vec![roles::argocd_settings()],
            _ => Vec::new(),
        }));
        rules
    }

    fn resources(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|need| match need {
            Need::Resource { group, plural } => Some((&**group, &**plural)),
            _ => None,
        })
    }

    fn on_resources(&self, verbs: &[&str]) -> Vec<PolicyRule> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (group, plural) in self.resources() {
            groups.entry(group).or_default().push(plural);
        }
        groups.iter().map(|(group, resources)| rule(group, resources, verbs)).collect()
    }

    /// Without these verbs, Kubernetes lets nobody write a role with rights that they lack.
    fn to_write_roles(&self) -> Vec<PolicyRule> {
        let roles = (self.resources())
            .filter(|(group, plural)| *group == Kind::ROLE.group() && plural.ends_with("roles"));
        roles.map(|(group, plural)| rule(group, &[plural], &["bind", "escalate"])).collect()
    }

    fn add_if(&mut self, holds: bool, need: Need) {
        self.0.extend(holds.then_some(need));
    }

    /// Adds what templates have made, copied or bound so far.
    fn add_status(&mut self, status: &Status) {
        for id in status.inventory.iter().chain(&status.seeded).chain(&status.copied) {
            self.add_id(id);
        }
        self.0.extend(status.bound_roles.iter().cloned().map(RoleRef::ClusterRole).map(Need::Bind));
        let any_own = Need::Secret { namespace: keys::SYSTEM_NAMESPACE.into(), name: None };
        self.add_if(status.secret.is_some(), any_own);
    }

    fn add_id(&mut self, id: &ObjectId) {
        match id.namespace.clone() {
            Some(namespace) if id.kind == Kind::SECRET => {
                self.0.insert(Need::Secret { namespace, name: Some(id.name.clone()) });
            }
            None if keys::is_own_name(&id.name) => {}
            _ => self.add_kind(&id.kind),
        }
    }

    /// Adds what `template` says it makes, so that the role can be granted before its first use.
    async fn add_template(&mut self, source: &dyn Source, template: &Template) -> Result<()> {
        for copy in &template.copy {
            self.add_kind(&copy.kind.kind());
        }
        for object in template.manifests.iter().flat_map(Manifest::objects) {
            let [api_version, name] =
                ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or_default());
            if let Some((kind, _)) = source.kind(api_version, name).await? {
                self.add_kind(&kind);
            }
            self.add_bound_role(object);
        }
        Ok(())
    }

    fn add_bound_role(&mut self, object: &Value) {
        // A name with a parameter in it is not known until the template is applied.
        let name = cluster_role_in(&object["roleRef"]).filter(|name| !name.contains('$'));
        self.0.extend(name.map(|it| Need::Bind(RoleRef::cluster_role(it))));
    }

    fn add_kind(&mut self, kind: &Kind) {
        let resource =
            Need::Resource { group: kind.group().into(), plural: kind.plural.to_string() };
        self.add_if(*kind != Kind::SECRET, resource);
    }
}
