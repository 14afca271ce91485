//! The rule of precedence between the platform, a tenant and an environment.
//!
//! Each level replaces what it names, and inherits the rest. A guardrail block is replaced whole.
//! The lists of `network` add up, and a switch against ports holds if any level turns it on.

use crate::guardrail::{Enforcement, RuleSource, Rules};
use crate::model::{Environment, Guardrails, IntegrationConfig, Network, Tenant};
use crate::schema::Overrides;

/// The levels that hold in an environment, or in a tenant's namespaces that are in none.
#[derive(Clone, Copy)]
pub struct Levels<'a> {
    pub config: &'a IntegrationConfig,
    pub tenant: &'a Tenant,
    pub environment: Option<&'a Environment>,
}

/// What one level sets.
struct Layer<'a> {
    guardrails: Option<Overrides<Guardrails>>,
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
            Layer { guardrails: None, enforcement: config.enforcement, network: &config.network },
            Layer {
                guardrails: Some(tenant.guardrails.as_overrides()),
                enforcement: tenant.enforcement,
                network: &tenant.network,
            },
        ];
        layers.extend(environment.map(|it| Layer {
            guardrails: Some(it.guardrails.clone()),
            enforcement: it.enforcement,
            network: &it.network,
        }));
        layers
    }

    pub fn guardrails(self) -> Guardrails {
        let layers = self.layers();
        let blocks = layers.iter().filter_map(|it| it.guardrails.as_ref());
        blocks.fold(Guardrails::none(), |above, own| above.with(own))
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
        let layers = self.layers();
        let against_ports = layers.iter().flat_map(|it| it.network.guardrails.0.settings());
        let enforcement = layers.iter().rev().find_map(|it| it.enforcement);
        Rules::new(
            &self.tenant.name,
            enforcement.unwrap_or(Enforcement::Deny),
            guardrails.settings().into_iter().chain(against_ports),
        )
    }
}
