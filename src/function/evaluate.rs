//! `provider::tenancy::evaluate`, for `check` blocks and preconditions.

use serde_json::{Value as Json, json};
use tenancy_core::admission::Admission;
use tenancy_core::guardrail::Enforcement;
use tenancy_core::guardrail::{ClusterDefaults, Violation};
use tenancy_core::manifest::{describe, flatten};
use tenancy_core::model::Tenant;
use tenancy_core::policy::{NotJudged, Place, Verdict};
use tenancy_core::resolve::TenantRules;
use tenancy_core::schema::{Declared, Decoder, block};
use tenancy_core::time::{Deadline, Timestamp};
use tenancy_core::words;
use tenancy_core::yaml::{self, Scalars};
use tenancy_plugin::{Function, FunctionError, Parameter, Signature, Type, Value};

use super::levels::{self, Above};
use super::{argument_error, parameter, policies};
use crate::document::{plain_json, string_map};

const FIELDS: [&str; 7] = ["object", "rule", "enforcement", "field", "value", "message", "remedy"];

block! {
    /// What the verdict depends on besides the tenant.
    struct Options {
        /// The environment whose rules apply to every manifest, whatever its namespace.
        environment: Option<String>,
        /// The class that the cluster gives to a claim without one.
        default_storage_class: Option<String>,
        /// The class that the cluster gives to an Ingress without one.
        default_ingress_class: Option<String>,
        /// The class that the cluster gives to a pod without one.
        default_priority_class: Option<String>,
        /// Whether the cluster gives pods their default node selector.
        fills_node_selector: bool,
        /// The time by which exceptions are judged. The default is now.
        at: Option<Deadline>,
    }
}

pub struct Evaluate;

impl Function for Evaluate {
    fn signature(&self) -> Signature {
        let violation = Type::Object(FIELDS.map(|field| (field.to_owned(), Type::String)).into());
        let result = [
            ("allowed".to_owned(), Type::Bool),
            ("violations".to_owned(), Type::List(violation.into())),
        ];
        let parameters = [
            parameter(
                "tenant",
                Type::Dynamic,
                "A `tenancy_tenant` resource or data source, or an object with its arguments.",
            ),
            parameter(
                "manifests",
                Type::Dynamic,
                "YAML or JSON text, an object, or a list of those.",
            ),
        ];
        let options = format!(
            "An object with any of `{}`, `policies`: a list of `tenancy_policy` to judge by as \
             well, `tenants`: a list of the cluster's tenants, for the hosts and taints that they \
             reserve, `config`: the `tenancy_integration_config`, and `workspaces`: a list of `tenancy_workspace`. \
             The tenant inherits rules from the last two, so pass them unless it is a data source.",
            words::join(Options::block().fields.iter().map(|it| it.name), "`, `")
        );
        // Accept unknown values: a tenant resource has computed attributes that are unknown at
        // plan, and the verdict does not depend on them.
        let taking_unknown = |known_only| Parameter { takes_unknown: true, ..known_only };
        Signature {
            summary: "Judges manifests by a tenant's guardrails".into(),
            description: format!(
                "Gives the verdict of the tenant's guardrails, as if the manifests were created in \
                 one of its namespaces. A manifest that names a namespace of an environment gets \
                 that environment's rules. Exceptions are judged by the present time, or by the option `at`. `allowed` is false if they would deny any; Pod \
                 Security, the quota and the protection policy are not asked. Each of `violations` \
                 has `{}`. If a policy cannot be evaluated, its `enforcement` there is `not judged`, and \
                 it counts as broken. A manifest that cannot be read is an error.",
                FIELDS.join("`, `")
            ),
            parameters: parameters.map(taking_unknown).into(),
            variadic: Some(taking_unknown(parameter("options", Type::Dynamic, &options))),
            returns: Type::Object(result.into()),
        }
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let (tenant, manifests, options) = match arguments {
            [tenant, manifests] => (tenant, manifests, &Value::Null),
            [tenant, manifests, options] => (tenant, manifests, options),
            _ => {
                return Err(argument_error(
                    3,
                    &"it takes a tenant, manifests, and at most one object of options",
                ));
            }
        };
        let tenant = &levels::spread(tenant).map_err(|error| argument_error(0, &error))?;
        let in_options = |error: String| argument_error(2, &error);
        let Some(above) = Above::read(tenant, options).map_err(in_options)? else {
            return Ok(Value::Unknown);
        };
        let mut inputs =
            Options::block().fields.iter().map(|field| options.get(field.name)).chain([manifests]);
        if !inputs.all(Value::is_known) || !levels::has_known_rules(tenant, &above.inherited) {
            return Ok(Value::Unknown);
        }
        let policies = policies::read(tenant, options, &above).map_err(in_options)?;
        let reservations = levels::reservations(options).map_err(in_options)?;
        let Some((policies, reservations)) = policies.zip(reservations) else {
            return Ok(Value::Unknown);
        };

        let document =
            levels::arguments::<Tenant>(tenant).map_err(|error| argument_error(0, &error))?;
        let rules = TenantRules::of_document(&document, &above.inherited)
            .map_err(|error| argument_error(0, &error))?;
        let options =
            read_options(plain_json(options)).map_err(|error| argument_error(2, &error))?;
        let chosen = options.environment.as_ref().map(|name| rules.in_environment(name));
        let chosen = chosen.transpose().map_err(|error| argument_error(2, &error))?;
        let environment = options.environment.clone();
        let mut defaults = ClusterDefaults { reservations, ..cluster_defaults(options) };
        let mut documents = Vec::new();
        collect_documents(plain_json(manifests), &mut documents)
            .map_err(|error| argument_error(1, &error))?;
        let objects: Vec<_> =
            documents.iter().flat_map(flatten).map(|(_, object)| object).collect();
        for object in &objects {
            defaults.note(object);
        }

        let mut violations = Vec::new();
        let mut allowed = true;
        for object in &objects {
            let name = describe(object);
            let namespace = object["metadata"]["namespace"].as_str();
            let by_namespace = || rules.in_namespace(namespace?);
            let rules = chosen.or_else(by_namespace).unwrap_or(&rules.own);
            let place =
                Place { tenant: &rules.tenant, environment: environment.as_deref(), namespace };
            let admission = Admission {
                rules: Some(rules),
                policies: &policies,
                defaults: &defaults,
                place,
                namespace: None,
            };
            let (verdict, _) = admission.judge(object).map_err(|error| {
                argument_error(1, &format!("{name}: {error}").trim_start_matches(": "))
            })?;
            let broken = verdict.violations.iter().map(|it| it.enforcement);
            let mut at_stake = broken.chain(verdict.not_judged.iter().map(|it| it.enforcement));
            allowed &= at_stake.all(|it| it != Enforcement::Deny);
            violations.extend(entries_for(&name, verdict));
        }
        Ok(Value::Map(
            [
                ("allowed".into(), Value::Bool(allowed)),
                ("violations".into(), Value::List(violations)),
            ]
            .into(),
        ))
    }
}

/// The entries of `violations` for the `verdict` on the object `name`.
fn entries_for(name: &str, verdict: Verdict) -> Vec<Value> {
    let entry = |values: [&str; 7]| string_map(FIELDS.into_iter().zip(values));
    let open = verdict.not_judged.into_iter().map(|NotJudged { rule, cause, .. }| {
        entry([name, &rule, "not judged", "", "", &cause, "try it with a server-side dry run"])
    });
    let broken = verdict.violations.into_iter().map(|violation| {
        let Violation { rule, enforcement, field, value, message, remedy } = violation;
        let (enforcement, field) = (enforcement.to_string(), field.to_string());
        entry([name, &rule, &enforcement, &field, &value, &message, &remedy])
    });
    open.chain(broken).collect()
}

fn read_options(mut options: Json) -> Result<Options, tenancy_core::problem::Problems> {
    if let Some(fields) = options.as_object_mut() {
        fields.retain(|name, _| {
            !["config", "policies", "tenants", "workspaces"].contains(&name.as_str())
        });
    }
    Decoder::read(&if options.is_null() { json!({}) } else { options })
}

fn cluster_defaults(options: Options) -> ClusterDefaults {
    ClusterDefaults {
        storage_class: options.default_storage_class,
        ingress_class: options.default_ingress_class,
        priority_class: options.default_priority_class,
        fills_node_selector: options.fills_node_selector,
        ..ClusterDefaults::at(options.at.map_or_else(Timestamp::now, |it| it.0))
    }
}

fn collect_documents(manifests: Json, documents: &mut Vec<Json>) -> Result<(), yaml::Error> {
    match manifests {
        Json::Array(items) => {
            items.into_iter().try_for_each(|item| collect_documents(item, documents))
        }
        Json::String(text) => {
            yaml::for_each(&yaml::decode(text.as_bytes())?, Scalars::Kubernetes, |document| {
                documents.push(document.value);
            })
        }
        object => {
            documents.push(object);
            Ok(())
        }
    }
}
