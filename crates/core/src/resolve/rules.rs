//! The guardrails that hold for a tenant, from any of the places where they are written down.

use serde_json::{Value, json};

use crate::guardrail::{RuleSource, Rules};
use crate::model::{Environment, Guardrails, IntegrationConfig, Spec, Tenant, all_rules};
use crate::object::Object;
use crate::problem::{Invalid, Problems};
use crate::schema::Declared;

impl Rules {
    /// The arguments of the integration config that rules follow from.
    pub const CONFIG_ARGUMENTS: [&str; 2] = ["enforcement", "network"];

    /// The arguments of a tenant that its rules follow from.
    pub fn tenant_arguments() -> Vec<&'static str> {
        let guardrails = Guardrails::block().fields.iter().map(|it| it.name);
        ["name"].into_iter().chain(guardrails).chain(Self::CONFIG_ARGUMENTS).collect()
    }

    /// The rules in `environment`, or in the tenant's namespaces that are in none.
    pub fn of(
        tenant: &Tenant,
        environment: Option<&Environment>,
        config: &IntegrationConfig,
    ) -> Self {
        // The platform's come last, so that a tenant cannot undo them.
        let settings = [
            tenant.guardrails_in(environment).settings(),
            environment.map(|it| it.network.guardrails.0.settings()).unwrap_or_default(),
            tenant.network.guardrails.0.settings(),
            config.network.guardrails.0.settings(),
        ];
        let enforcement = environment
            .and_then(|it| it.enforcement)
            .or(tenant.enforcement)
            .unwrap_or(config.enforcement);
        Self::new(&tenant.name, enforcement, settings.concat())
    }

    /// The rules of a tenant's `document`, whatever is in its other arguments.
    pub fn of_document(document: &Value, config: &IntegrationConfig) -> Result<Self, Problems> {
        let mut relevant = json!({ "quota": "any" });
        for name in Self::tenant_arguments() {
            relevant[name] = document[name].clone();
        }
        Ok(Self::of(&Tenant::read(&relevant)?, None, config))
    }

    /// The rules that a live namespace carries, or `None` if it is no tenant's.
    pub fn of_namespace(namespace: &Object) -> Result<Option<Self>, Invalid> {
        Self::read(namespace, all_rules())
    }
}
