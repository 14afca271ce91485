//! The guardrails that hold for a tenant, from any of the places where they are written down.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Levels;
use crate::guardrail::{Reservations, Rules};
use crate::model::{Environment, Guardrails, IntegrationConfig, Spec, Tenant, all_rules};
use crate::object::{Object, elements};
use crate::problem::{Invalid, Problems, invalid};
use crate::schema::Declared;
use crate::words;

/// The rules in each of a tenant's namespaces, for a verdict without a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TenantRules {
    /// The rules in the namespaces of no environment.
    pub own: Rules,
    pub environments: BTreeMap<String, Rules>,
    /// The environment of each namespace that the tenant's arguments name, if it has environments.
    namespaces: BTreeMap<String, Option<String>>,
    /// The environment of the namespaces which owners make.
    self_service: Option<String>,
    /// What the tenant's own blocks reserve. A block that it inherits reserves nothing for it.
    pub reserved: Reservations,
}

impl TenantRules {
    /// Whether the rules of a tenant depend on which namespaces it has. `argument` gives the value
    /// of each of its arguments.
    pub fn need_namespaces(argument: impl Fn(&str) -> Value, config: &IntegrationConfig) -> bool {
        !elements(&argument("environment")).is_empty()
            || !argument("gateways").is_null()
            || config.guardrails.having("gateways").is_some()
    }

    /// The arguments of a tenant that its rules follow from. Unless they
    /// [`need_namespaces`](Self::need_namespaces), they are not held up by those being unknown or
    /// invalid.
    pub fn arguments(with_namespaces: bool) -> Vec<&'static str> {
        let of_layout = ["namespaces", "access_control"].into_iter().filter(|_| with_namespaces);
        ["name", "environment"].into_iter().chain(Rules::arguments()).chain(of_layout).collect()
    }

    /// The rules of a tenant's `document`, whatever is in its other arguments.
    pub fn of_document(document: &Value, config: &IntegrationConfig) -> Result<Self, Problems> {
        let mut relevant = json!({ "quota": "any" });
        for name in Self::arguments(Self::need_namespaces(|name| document[name].clone(), config)) {
            relevant[name] = document[name].clone();
        }
        let tenant = Tenant::read(&relevant)?;
        let layout = tenant.layout();
        let name_of = |environment: Option<&Environment>| environment.map(|it| it.name.to_string());
        let rules = |it| Levels::new(config, &tenant).within(it).rules();
        let mut reserved = Reservations::default();
        for levels in Levels::new(&IntegrationConfig::default(), &tenant).in_each_environment() {
            reserved.add(&levels.rules());
        }
        Ok(Self {
            reserved,
            own: rules(None),
            environments: tenant
                .environment
                .iter()
                .map(|it| (it.name.to_string(), rules(Some(it))))
                .collect(),
            namespaces: (layout.0.keys())
                .map(|name| {
                    (name.to_string(), name_of(layout.environment_of(&tenant.environment, name)))
                })
                .collect(),
            self_service: name_of(layout.environment_of_self_service(&tenant.environment)),
        })
    }

    /// The rules in `namespace`, or `None` if it is not known which environment that is in. A name
    /// with the tenant's prefix that the tenant does not list is taken for one that an owner has
    /// made.
    pub fn in_namespace(&self, namespace: &str) -> Option<&Rules> {
        let environment = match self.namespaces.get(namespace) {
            Some(environment) => environment.as_ref(),
            None if namespace.starts_with(&format!("{}-", self.own.tenant)) => {
                Some(self.self_service.as_ref()?)
            }
            None => return None,
        };
        Some(environment.and_then(|name| self.environments.get(name)).unwrap_or(&self.own))
    }

    pub fn in_environment(&self, name: &str) -> Result<&Rules, Invalid> {
        let Some(rules) = self.environments.get(name) else {
            let hint = words::did_you_mean(name, self.environments.keys().map(String::as_str));
            invalid!("tenant {} has no environment {name:?}{hint}", self.own.tenant);
        };
        Ok(rules)
    }
}

impl Reservations {
    /// What `tenants` reserve, in any of their environments.
    pub fn of_rules<'a>(tenants: impl IntoIterator<Item = &'a TenantRules>) -> Self {
        let mut reservations = Self::default();
        for tenant in tenants {
            reservations.extend(&tenant.reserved);
        }
        reservations
    }

    /// What the tenants with these `documents` reserve. One whose rules are invalid reserves nothing.
    pub fn of_documents<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Self {
        let config = IntegrationConfig::default();
        let read = |document| TenantRules::of_document(document, &config).ok();
        Self::of_rules(&documents.into_iter().filter_map(read).collect::<Vec<_>>())
    }
}

impl Rules {
    /// The arguments that rules follow from, at any level.
    pub fn arguments() -> Vec<&'static str> {
        let guardrails = Guardrails::block().fields.iter().map(|it| it.name);
        guardrails.chain(["enforcement", "network"]).collect()
    }

    /// The rules that a live namespace carries, or `None` if it is no tenant's.
    pub fn of_namespace(namespace: &Object) -> Result<Option<Self>, Invalid> {
        Self::read(namespace, all_rules())
    }
}
