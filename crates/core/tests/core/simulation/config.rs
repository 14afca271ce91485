//! The configuration of the simulated tenant, and of the records that it uses.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template, Tenant, Workspace};
use tenancy_core::record::{Declaration, HeldNamespaces, Surroundings};
use tenancy_core::resolve::{ChartFiles, Inherited, ResolvedTenant, SharedRecords, resolve};
use tenancy_core::time::Timestamp;

use super::TEAM;

#[derive(Clone)]
pub struct Config {
    /// The arguments of each resource, under `tenant`, `quota`, `second_quota`, `platform`,
    /// `workspace`, `second_workspace`, `template` and `second_template`.
    arguments: Value,
    pub tenant: Tenant,
    pub shared: Box<SharedRecords>,
    /// The time at which it is applied.
    pub now: Timestamp,
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.arguments)
    }
}

/// The owner ann and the editor bob in `team-dev`, with 10 pods and no template.
impl Default for Config {
    fn default() -> Self {
        Self::from_arguments(json!({
            "tenant": {
                "name": TEAM,
                "quota": "small",
                "access_control": {
                    "owners": { "users": ["ann"] },
                    "editors": { "users": ["bob"] },
                },
                "namespaces": { "with_tenant_prefix": ["dev"] },
            },
            "quota": { "name": "small", "hard": { "pods": "10" } },
            "platform": {},
        }))
    }
}

impl Config {
    /// This configuration with `value` at a dotted `path`, such as `quota.hard.pods`.
    #[track_caller]
    pub fn set(&self, path: &str, value: impl Into<Value>) -> Self {
        let mut arguments = self.arguments.clone();
        *path.split('.').fold(&mut arguments, |parent, key| &mut parent[key]) = value.into();
        Self { now: self.now, ..Self::from_arguments(arguments) }
    }

    /// This configuration, applied at another `time`.
    pub fn at(&self, time: &str) -> Self {
        Self { now: time.parse().unwrap(), ..self.clone() }
    }

    pub fn namespaces(&self, names: &[&str]) -> Self {
        self.set("tenant.namespaces.with_tenant_prefix", names)
    }

    /// This configuration with a template of these YAML `manifests` in every namespace.
    pub fn manifests(&self, manifests: &[&str]) -> Self {
        if manifests.is_empty() {
            return self.set("tenant.template", json!([]));
        }
        self.set("template", json!({ "name": "base", "manifests": manifests }))
            .set("tenant.template", json!([{ "name": "base" }]))
    }

    pub fn tenant_document(&self) -> &Value {
        &self.arguments["tenant"]
    }

    /// The document of the integration config.
    pub fn platform(&self) -> &Value {
        &self.arguments["platform"]
    }

    /// The document of the tenant's workspace.
    pub fn workspace(&self) -> Option<&Value> {
        workspace_in(&self.arguments)
    }

    /// All of its resources, as they are once applied.
    pub fn declarations(&self) -> impl Iterator<Item = Declaration> {
        fn planned<S: Spec>(document: &Value) -> Option<Declaration> {
            Some(Declaration::planned::<S>(&S::name_of(document)?, document))
        }
        let of = |key: &str| &self.arguments[key];
        let declarations = [
            planned::<Tenant>(of("tenant")),
            planned::<IntegrationConfig>(of("platform")),
            planned::<Quota>(of("quota")),
            planned::<Quota>(of("second_quota")),
            planned::<Workspace>(of("workspace")),
            planned::<Workspace>(of("second_workspace")),
            planned::<Template>(of("template")),
            planned::<Template>(of("second_template")),
        ];
        declarations.into_iter().flatten()
    }

    /// The tenant as it is resolved before its first apply.
    pub fn resolved(&self) -> ResolvedTenant<'_> {
        resolve(&self.tenant, &self.shared, &HeldNamespaces::new(), self.now)
    }

    #[track_caller]
    fn from_arguments(arguments: Value) -> Self {
        let documents =
            ["template", "second_template"].into_iter().filter_map(|key| arguments.get(key));
        let templates = documents.map(|document| Template::read(document).unwrap());
        let tenant = Tenant::read(&arguments["tenant"]).unwrap();
        let quota = |name: &str| {
            let mut documents = ["quota", "second_quota"].into_iter().map(|key| &arguments[key]);
            Quota::read(documents.find(|document| document["name"] == name).unwrap()).unwrap()
        };
        let of_environments =
            tenant.environment_quotas().map(|(name, id)| (name.clone(), quota(&id.name)));
        let inherited = Inherited {
            config: IntegrationConfig::read(&arguments["platform"]).unwrap(),
            workspace: workspace_in(&arguments).map(|it| Workspace::read(it).unwrap()),
        };
        let shared = SharedRecords {
            quota: quota(
                tenant.quota.as_ref().or(inherited.default_quota()).map_or("small", |it| it),
            ),
            environment_quotas: of_environments.collect(),
            inherited,
            instances: BTreeMap::new(),
            withdrawals: BTreeMap::new(),
            surroundings: Surroundings::default(),
            templates: templates
                .map(|template| (template.record_id(), (template, ChartFiles::new())))
                .collect(),
        };
        Self {
            arguments,
            tenant,
            shared: shared.into(),
            now: "2027-01-01T00:00:00Z".parse().unwrap(),
        }
    }
}

fn workspace_in(arguments: &Value) -> Option<&Value> {
    let name = arguments["tenant"]["workspace"].as_str()?;
    [&arguments["workspace"], &arguments["second_workspace"]]
        .into_iter()
        .find(|it| it["name"] == name)
}
