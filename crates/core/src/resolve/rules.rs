//! The guardrails that hold for a tenant, from any of the places where they are written down.

use std::collections::BTreeMap;

use serde_json::Value;

use super::declared::only;
use super::{Inherited, InheritedDocuments, Levels};
use crate::guardrail::{Enforcement, Reservations, RuleSource, Rules};
use crate::model::layout::SELF_SERVICE;
use crate::model::{Environment, Exception, Guardrails, Spec, Tenant, Workspace, all_rules};
use crate::object::{Kind, Object, ObjectId, elements};
use crate::problem::{Invalid, Problems, invalid};
use crate::record::Record;
use crate::schema::{Declared, Decoder};
use crate::words;

/// The rules in each of a tenant's namespaces, for a verdict without a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TenantRules {
    /// The rules in the namespaces of no environment, with the exceptions that all of those have.
    pub own: Rules,
    /// The rules in each environment, with the exceptions that all of its namespaces have.
    pub environments: BTreeMap<String, Rules>,
    /// The rules in each namespace that the tenant's arguments name, if they differ from one to the next.
    namespaces: BTreeMap<String, Rules>,
    /// The rules in the namespaces that owners make.
    self_service: Option<Rules>,
}

impl TenantRules {
    /// Whether the rules of a tenant depend on which namespaces it has. `argument` gives the value
    /// of each of its arguments.
    pub fn need_namespaces(argument: impl Fn(&str) -> Value, inherited: &Inherited) -> bool {
        !elements(&argument("environment")).is_empty()
            || !elements(&argument("exception")).is_empty()
            || !argument("gateways").is_null()
            || inherited.has_guardrail("gateways")
    }

    /// The arguments of a tenant that its rules follow from. Unless they
    /// [`need_namespaces`](Self::need_namespaces), they are not held up by those being unknown or
    /// invalid.
    pub fn arguments(with_namespaces: bool) -> Vec<&'static str> {
        let of_layout = ["namespaces", "access_control"].into_iter().filter(|_| with_namespaces);
        ["name", "workspace", "environment", "exception"]
            .into_iter()
            .chain(Rules::arguments())
            .chain(of_layout)
            .collect()
    }

    /// The rules of a tenant's `document`, whatever is in its other arguments.
    pub fn of_document(document: &Value, inherited: &Inherited) -> Result<Self, Problems> {
        let tenant = read_for_rules(document, inherited)?;
        if let Some(name) = &tenant.workspace
            && inherited.workspace.as_ref().is_none_or(|it| it.name != *name)
        {
            let mut decoder = Decoder::default();
            let cause = format!("it inherits rules from the workspace {name}; pass that in too");
            decoder.error_at("workspace", cause);
            return decoder.finish(None);
        }
        let layout = tenant.layout();
        let environment_of = |name| layout.environment_of(&tenant.environment, name);
        let rules = |environment: Option<&Environment>, holds: &dyn Fn(&Exception) -> bool| {
            let rules = Levels::new(inherited, &tenant).within(environment).rules();
            rules.with_exceptions(tenant.exceptions(holds))
        };
        let throughout = |environment: Option<&Environment>| {
            let inside: Vec<_> =
                layout.names(false).filter(|name| environment_of(name) == environment).collect();
            let is_in_all = |it: &Exception| {
                !inside.is_empty()
                    && inside.iter().all(|name| layout.is_among(&it.namespaces, name))
            };
            rules(environment, &|it| it.namespaces.is_empty() || is_in_all(it))
        };
        let in_namespace =
            |name| rules(environment_of(name), &|it| layout.is_meant_by(&it.namespaces, name));
        let self_service = tenant.namespaces.self_service.as_ref().map(|_| {
            let holds =
                |it: &Exception| it.namespaces.is_empty() || it.namespaces.contains(SELF_SERVICE);
            rules(layout.environment_of_self_service(&tenant.environment), &holds)
        });
        let environments = tenant.environment.iter();
        Ok(Self {
            own: throughout(None),
            environments: environments
                .map(|it| (it.name.to_string(), throughout(Some(it))))
                .collect(),
            namespaces: layout
                .0
                .keys()
                .map(|name| (name.to_string(), in_namespace(name)))
                .collect(),
            self_service,
        })
    }

    /// The rules in `namespace`, or `None` if that is not known to be the tenant's. A name with the
    /// tenant's prefix that the tenant does not list is taken for one that an owner has made.
    pub fn in_namespace(&self, namespace: &str) -> Option<&Rules> {
        let has_prefix = namespace.starts_with(&format!("{}-", self.own.tenant));
        self.namespaces.get(namespace).or(self.self_service.as_ref().filter(|_| has_prefix))
    }

    pub fn in_environment(&self, name: &str) -> Result<&Rules, Invalid> {
        let Some(rules) = self.environments.get(name) else {
            let hint = words::did_you_mean(name, self.environments.keys().map(String::as_str));
            invalid!("tenant {} has no environment {name:?}{hint}", self.own.tenant);
        };
        Ok(rules)
    }
}

/// A tenant with only the arguments of its `document` that its rules follow from.
fn read_for_rules(document: &Value, inherited: &Inherited) -> Result<Tenant, Problems> {
    let with_namespaces = TenantRules::need_namespaces(|name| document[name].clone(), inherited);
    Tenant::read(&only::<Tenant>(document, &TenantRules::arguments(with_namespaces)))
}

impl Reservations {
    /// What the tenant with this `document` reserves, in any of its environments. A block that it
    /// inherits reserves nothing for it.
    pub fn of_tenant(document: &Value) -> Result<Self, Problems> {
        let nothing = Inherited::default();
        let tenant = read_for_rules(document, &nothing)?;
        let mut reservations = Self::default();
        for levels in Levels::new(&nothing, &tenant).in_each_environment() {
            reservations.add(&levels.rules());
        }
        Ok(reservations)
    }

    /// What the workspace with this `document` reserves for all of its tenants.
    pub fn of_workspace(document: &Value) -> Result<Self, Problems> {
        let arguments = InheritedDocuments::rule_arguments();
        let workspace = Workspace::read(&only::<Workspace>(document, &arguments))?;
        let settings = Guardrails::none().with(&workspace.guardrails).settings();
        let holder = Self::holder(&workspace.record_id());
        let mut reservations = Self::default();
        reservations.add(&Rules::new(&holder, Enforcement::Deny, settings));
        Ok(reservations)
    }

    /// What a resource of `kind` reserves by its `document`. If its rules are invalid, that is nothing.
    pub fn of_resource(kind: &Kind, document: &Value) -> Self {
        if *kind == Tenant::KIND {
            Self::of_tenant(document).unwrap_or_default()
        } else if *kind == Workspace::KIND {
            Self::of_workspace(document).unwrap_or_default()
        } else {
            Self::default()
        }
    }

    /// What the tenants and the workspaces among `records` reserve.
    pub fn of_records<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let reserved = |record: &Record| {
            let kind = &record.id().kind;
            let document = if *kind == Workspace::KIND {
                record.document::<Workspace>()
            } else {
                record.document::<Tenant>()
            };
            Self::of_resource(kind, &document)
        };
        records.into_iter().map(reserved).collect()
    }

    /// The name under which the resource `id` holds what it reserves.
    pub fn holder(id: &ObjectId) -> String {
        if id.kind == Tenant::KIND { id.name.clone() } else { id.to_string() }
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
