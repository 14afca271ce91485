//! The rule of precedence between the platform, a workspace, a tenant and an environment.
//!
//! Each level replaces what it names, and inherits the rest. A guardrail block is replaced whole.
//! The lists of `network` add up. A switch against ports, or a rule for deletion, holds if any level
//! turns it on.

use crate::guardrail::{Enforcement, RuleSource, Rules};
use crate::model::{
    Deletion, Environment, Guardrails, IntegrationConfig, Network, Tenant, Workspace,
};
use crate::names::ObjectName;
use crate::schema::{Overrides, choice};

choice! {
    /// Where a setting is written, from the top down.
    pub enum Level {
        Platform = "platform",
        Workspace = "workspace",
        Tenant = "tenant",
        Environment = "environment",
    }
}

/// The levels above a tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inherited {
    pub config: IntegrationConfig,
    pub workspace: Option<Workspace>,
}

/// The levels that hold in an environment, or in a tenant's namespaces that are in none.
#[derive(Clone, Copy)]
pub struct Levels<'a> {
    pub inherited: &'a Inherited,
    pub tenant: &'a Tenant,
    pub environment: Option<&'a Environment>,
}

/// What one level sets.
struct Layer<'a> {
    level: Level,
    quota: Option<&'a ObjectName>,
    guardrails: Overrides<Guardrails>,
    enforcement: Option<Enforcement>,
    network: &'a Network,
}

impl From<IntegrationConfig> for Inherited {
    fn from(config: IntegrationConfig) -> Self {
        Self { config, workspace: None }
    }
}

impl Inherited {
    /// From the platform down.
    fn layers(&self) -> Vec<Layer<'_>> {
        let Self { config, workspace } = self;
        let mut layers = vec![Layer {
            level: Level::Platform,
            quota: config.default_quota.as_ref(),
            guardrails: config.guardrails.clone(),
            enforcement: config.enforcement,
            network: &config.network,
        }];
        layers.extend(workspace.as_ref().map(|it| Layer {
            level: Level::Workspace,
            quota: it.default_quota.as_ref(),
            guardrails: it.guardrails.clone(),
            enforcement: it.enforcement,
            network: &it.network,
        }));
        layers
    }

    /// The name of the quota of a tenant that names none.
    pub fn default_quota(&self) -> Option<&ObjectName> {
        self.layers().iter().rev().find_map(|it| it.quota)
    }

    /// Whether either level has the guardrail block `name`.
    pub fn has_guardrail(&self, name: &str) -> bool {
        self.layers().iter().any(|it| it.guardrails.having(name).is_some())
    }

    pub fn deletion(&self) -> Deletion {
        let mut rules = self.config.deletion.clone();
        if let Some(workspace) = &self.workspace {
            rules.tighten(&workspace.deletion);
        }
        rules
    }
}

impl<'a> Levels<'a> {
    /// The levels in the namespaces of `tenant` that are in no environment.
    pub fn new(inherited: &'a Inherited, tenant: &'a Tenant) -> Self {
        Self { inherited, tenant, environment: None }
    }

    pub fn within(self, environment: Option<&'a Environment>) -> Self {
        Self { environment, ..self }
    }

    /// The levels outside any environment, and then in each.
    pub fn in_each_environment(self) -> impl Iterator<Item = Self> {
        self.tenant.environments_and_rest().map(move |it| self.within(it))
    }

    /// From the platform down.
    fn layers(self) -> Vec<Layer<'a>> {
        let Self { inherited, tenant, environment } = self;
        let mut layers = inherited.layers();
        layers.push(Layer {
            level: Level::Tenant,
            quota: tenant.quota.as_ref(),
            guardrails: tenant.guardrails.as_overrides(),
            enforcement: tenant.enforcement,
            network: &tenant.network,
        });
        layers.extend(environment.map(|it| Layer {
            level: Level::Environment,
            quota: it.quota.as_ref(),
            guardrails: it.guardrails.clone(),
            enforcement: it.enforcement,
            network: &it.network,
        }));
        layers
    }

    pub fn guardrails(self) -> Guardrails {
        self.layers().iter().fold(Guardrails::none(), |above, own| above.with(&own.guardrails))
    }

    /// The level whose guardrail block of this `name` holds, if any has one.
    pub fn level_of_guardrail(self, name: &str) -> Option<Level> {
        self.layers().iter().rfind(|it| it.guardrails.having(name).is_some()).map(|it| it.level)
    }

    /// The name of the quota, with the level that sets it.
    pub fn quota(self) -> Option<(Level, &'a ObjectName)> {
        self.layers().iter().rev().find_map(|it| Some((it.level, it.quota?)))
    }

    /// The `enforcement`, with the level that sets it. If none does, it is `deny`.
    pub fn enforcement(self) -> Option<(Level, Enforcement)> {
        self.layers().iter().rev().find_map(|it| Some((it.level, it.enforcement?)))
    }

    pub fn network(self) -> Network {
        let of_platform = self.inherited.config.network.clone();
        let below = self.layers().into_iter().skip(1);
        below.fold(of_platform, |above, own| own.network.merged_over(&above))
    }

    /// All that the API server is to hold objects to.
    pub fn rules(self) -> Rules {
        let mut guardrails = self.guardrails();
        if let Some(gateways) = &mut guardrails.gateways {
            gateways.allow_all_in(self.tenant.layout().names(false));
        }
        let mut settings = guardrails.settings();
        if self.level_of_guardrail("host_validation_config") < Some(Level::Tenant) {
            for (_, setting) in &mut settings {
                setting.is_pattern_inherited = setting.pattern.is_some();
            }
        }
        settings.extend(self.layers().iter().flat_map(|it| it.network.guardrails.0.settings()));
        let enforcement = self.enforcement().map_or(Enforcement::Deny, |(_, it)| it);
        let mut rules = Rules::new(&self.tenant.name, enforcement, settings);
        rules.workspace = self.tenant.workspace.as_ref().map(ToString::to_string);
        rules
    }
}
