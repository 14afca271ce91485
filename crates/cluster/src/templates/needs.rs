//! What an identity needs for the templates in use, beyond `tenancy-plan` or `tenancy-apply`.

use std::collections::{BTreeMap, BTreeSet};

use tenancy_core::install::roles::{self, PolicyRule};
use tenancy_core::manifest::Manifest;
use tenancy_core::model::{
    Quota, QuotaScope, SelfService, Spec, Template, TemplateInstance, Tenant,
};
use tenancy_core::object::Kind;
use tenancy_core::record::{Record, Status};
use tenancy_core::refusal::Outcome;
use tenancy_core::{hibernation, keys};

use crate::error::Result;
use crate::or_refuse;
use crate::store::{Mode, Reader, Store, shared_records};

/// It follows from the records alone, so `tenancy-plan` is enough to work it out.
#[derive(Debug, Default)]
pub struct Needs {
    /// The resources of each API group that templates make or copy, but for Secrets.
    pub resources: BTreeMap<String, BTreeSet<String>>,
    /// The names of the Secrets that are read, by namespace. No names stands for all, as in
    /// `tenancy-system`, where a record's Secret gets a new name with each change.
    pub secrets: BTreeMap<String, BTreeSet<String>>,
    /// The ClusterRoles that members, operators and `binding` blocks get, and that templates bind.
    pub cluster_roles: BTreeSet<String>,
    /// The rules that `tenancy reconcile` needs for the other features in use.
    pub of_features: Vec<PolicyRule>,
}

impl Needs {
    pub async fn read(store: &Store) -> Result<Outcome<Self>> {
        let reader = store.reader(Mode::Refresh);
        let tenants = reader.records(&Tenant::KIND).await?;
        let templates = reader.records(&Template::KIND).await?;
        let instances = reader.records(&TemplateInstance::KIND).await?;
        let config = or_refuse!(shared_records::config(&reader).await?);

        let mut needs = Self::default();
        for record in tenants.iter().chain(&templates).chain(&instances) {
            needs.add_status(&record.status);
        }
        needs.cluster_roles.extend(config.tenant_roles.named().map(ToString::to_string));
        let of_bindings = config.binding.iter().flat_map(|it| &it.binding.cluster_roles);
        needs.cluster_roles.extend(of_bindings.map(ToString::to_string));
        let specs: Vec<Tenant> = tenants.iter().filter_map(|record| record.spec().ok()).collect();
        let self_service = || specs.iter().filter_map(|it| it.namespaces.self_service.as_ref());
        if self_service().any(SelfService::makes_previews) {
            needs.of_features.extend(roles::for_previews());
        }
        if config.deletion.only_if_empty && self_service().any(|block| block.ttl.is_some()) {
            needs.of_features.push(roles::list_everything());
        }
        if config.prices.is_some() {
            needs.of_features.extend(roles::for_prices());
        }
        let sleeps = |record: &Record| {
            record.spec().is_ok_and(|tenant| hibernation::is_in_use(&tenant, &record.status))
        };
        if tenants.iter().any(sleeps) {
            needs.of_features.extend(roles::for_hibernation());
        }
        if specs.iter().any(|tenant| tenant.argocd.is_some()) {
            needs.of_features.push(roles::argocd_settings());
        }
        for tenant in &specs {
            if tenant.argocd.is_some() {
                needs.add_kind(&Kind::APP_PROJECT);
            }
            let of_operators = tenant.operator.iter().flat_map(|it| &it.cluster_roles);
            let of_bindings =
                tenant.access_control.binding.iter().flat_map(|it| &it.binding.cluster_roles);
            needs.cluster_roles.extend(of_operators.chain(of_bindings).map(ToString::to_string));
        }
        let quotas = reader.records(&Quota::KIND).await?;
        if quotas
            .iter()
            .any(|it| it.spec::<Quota>().is_ok_and(|quota| quota.scope == QuotaScope::Pool))
        {
            needs.of_features.extend(roles::for_pools());
        }
        for record in &templates {
            match record.spec() {
                Ok(template) => needs.add_template(reader, &template).await?,
                Err(unusable) => {
                    store
                        .warnings
                        .add(format!("{} is left out", record.id()), unusable.to_string());
                }
            }
        }
        Ok(Ok(needs))
    }

    /// Adds what templates have made or copied so far.
    fn add_status(&mut self, status: &Status) {
        for id in status.inventory.iter().chain(&status.seeded).chain(&status.copied) {
            match &id.namespace {
                Some(namespace) if id.kind == Kind::SECRET => {
                    self.secrets.entry(namespace.clone()).or_default().insert(id.name.clone());
                }
                None if keys::is_own_name(&id.name) => {}
                _ => self.add_kind(&id.kind),
            }
        }
        if status.secret.is_some() {
            self.secrets.entry(keys::SYSTEM_NAMESPACE.to_owned()).or_default();
        }
    }

    /// Adds what `template` says it makes, so that the role can be granted before its first use.
    async fn add_template(&mut self, reader: Reader<'_>, template: &Template) -> Result<()> {
        for copy in &template.copy {
            self.add_kind(&copy.kind.kind());
        }
        for object in template.manifests.iter().flat_map(Manifest::objects) {
            let [api_version, kind] =
                ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
            if let Some(served) = reader.served(api_version, kind).await? {
                self.add_kind(&served.kind);
            }
            // A name with a parameter in it is not known until the template is applied.
            let role = &object["roleRef"];
            let name = role["name"].as_str().filter(|name| !name.contains('$'));
            self.cluster_roles
                .extend(name.filter(|_| role["kind"] == "ClusterRole").map(String::from));
        }
        Ok(())
    }

    fn add_kind(&mut self, kind: &Kind) {
        if *kind != Kind::SECRET {
            let resources = self.resources.entry(kind.group().to_owned()).or_default();
            resources.insert(kind.plural.to_string());
        }
    }
}
