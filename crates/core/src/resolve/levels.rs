//! The rule of precedence between the platform, a tenant and an environment.
//!
//! Each level replaces what it names, and inherits the rest. A guardrail block is replaced whole.
//! The lists of `network` add up, and a switch against ports holds if any level turns it on.

use crate::guardrail::{Enforcement, RuleSource, Rules};
use crate::model::{Environment, Guardrails, IntegrationConfig, Network, Tenant};
use crate::schema::{Overrides, choice};

/// The levels that hold in an environment, or in a tenant's namespaces that are in none.
#[derive(Clone, Copy)]
pub struct Levels<'a> {
    pub config: &'a IntegrationConfig,
    pub tenant: &'a Tenant,
    pub environment: Option<&'a Environment>,
}

choice! {
    /// Where a setting is written, from the top down.
    pub enum Level {
        Platform = "platform",
        Tenant = "tenant",
        Environment = "environment",
    }
}

/// What one level sets.
struct Layer<'a> {
    level: Level,
    guardrails: Overrides<Guardrails>,
    enforcement: Option<Enforcement>,
    network: &'a Network,
}

impl<'a> Levels<'a> {
    /// The levels in the namespaces of `tenant` that are in no environment.
    pub fn new(config: &'a IntegrationConfig, tenant: &'a Tenant) -> Self {
        Self { config, tenant, environment: None }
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
        let Self { config, tenant, environment } = self;
        let mut layers = vec![
            Layer {
                level: Level::Platform,
                guardrails: config.guardrails.clone(),
                enforcement: config.enforcement,
                network: &config.network,
            },
            Layer {
                level: Level::Tenant,
                guardrails: tenant.guardrails.as_overrides(),
                enforcement: tenant.enforcement,
                network: &tenant.network,
            },
        ];
        layers.extend(environment.map(|it| Layer {
            level: Level::Environment,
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

    pub fn network(self) -> Network {
        let below_the_platform = self.layers().into_iter().skip(1);
        below_the_platform
            .fold(self.config.network.clone(), |above, own| own.network.merged_over(&above))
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
        let layers = self.layers();
        let against_ports = layers.iter().flat_map(|it| it.network.guardrails.0.settings());
        let enforcement = layers.iter().rev().find_map(|it| it.enforcement);
        Rules::new(
            &self.tenant.name,
            enforcement.unwrap_or(Enforcement::Deny),
            settings.into_iter().chain(against_ports),
        )
    }
}
