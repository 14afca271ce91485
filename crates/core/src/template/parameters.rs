//! Validates a template's parameters and substitutes them into manifests. Substitution happens
//! after parsing, so a value cannot inject YAML.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::model::{Arguments, BUILT_IN, TENANT_LISTS, Template};
use crate::object::ObjectId;
use crate::problem::{Invalid, invalid};
use crate::words;
use crate::yaml::Scalars;

/// An optional escape, and then a typed or a plain reference.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\$)?(\$\{\{([A-Za-z0-9_]+)\}\}|\$\{([A-Za-z0-9_]+)\})")
        .expect("a constant pattern")
});

/// A template as one tenant's block or one instance applies it.
#[derive(Clone, Copy, Debug)]
pub struct TemplateUse<'a> {
    pub template: &'a Template,
    /// The instance that applies it, or `None` for the tenant's own block.
    pub instance: Option<&'a ObjectId>,
    pub arguments: &'a Arguments,
    pub sensitive_arguments: &'a Arguments,
    pub sync: bool,
}

/// The value of each parameter, for one namespace or for a whole tenant.
#[derive(Clone, PartialEq, Eq)]
pub struct Parameters {
    values: BTreeMap<String, String>,
    /// The names of the sensitive parameters.
    sensitive: Vec<String>,
    /// For a whole tenant, the namespaces that the template is applied to.
    namespaces: Option<BTreeSet<String>>,
}

impl TemplateUse<'_> {
    /// Validates the arguments, and adds the defaults and the built-in values for `namespace` of
    /// `tenant`.
    pub fn parameters(&self, tenant: &str, namespace: &str) -> Result<Parameters, Invalid> {
        let declared = || self.template.parameter.iter().map(|parameter| parameter.name.as_str());
        let mut errors = Vec::new();
        for name in self.arguments.keys().chain(self.sensitive_arguments.keys()) {
            if !declared().any(|known| known == name.as_str()) {
                errors.push(format!(
                    "it has no parameter {name}{}",
                    words::did_you_mean(name, declared())
                ));
            }
        }
        let mut values: BTreeMap<_, _> = BUILT_IN
            .map(String::from)
            .into_iter()
            .zip([namespace, tenant].map(String::from))
            .collect();
        for parameter in &self.template.parameter {
            let name = &parameter.name;
            let plain = self.arguments.get(name);
            let secret = self.sensitive_arguments.get(name);
            let given = secret.or(plain);
            let value = given.or(parameter.value.as_ref()).cloned().unwrap_or_default();
            if plain.is_some() && secret.is_some() {
                errors.push(format!(
                    "{name} is in both `parameters` and `sensitive_parameters`; keep one"
                ));
            } else if parameter.required && value.is_empty() {
                errors.push(format!("the parameter {name} is required; give it in `parameters`"));
            } else if let Some(pattern) = &parameter.validation
                && given.is_some()
                && !pattern.matches(&value)
            {
                errors.push(format!(
                    "the parameter {name} must match {pattern}, and its value does not"
                ));
            }
            values.insert(name.to_string(), value);
        }
        if !errors.is_empty() {
            invalid!("{}", errors.join("; "));
        }
        Ok(Parameters {
            values,
            sensitive: self.sensitive_arguments.keys().map(ToString::to_string).collect(),
            namespaces: None,
        })
    }

    /// `parameters` with a default in place of each value that the tenant gave and that no
    /// `validation` checks, or `None` if there is no such value.
    pub fn without_unchecked(&self, parameters: &Parameters) -> Option<Parameters> {
        let mut checked = parameters.clone();
        for parameter in
            self.template.parameter.iter().filter(|parameter| parameter.validation.is_none())
        {
            let name = &parameter.name;
            if self.arguments.contains_key(name) || self.sensitive_arguments.contains_key(name) {
                checked.values.insert(
                    name.to_string(),
                    parameter.value.clone().unwrap_or_else(|| "unset".into()),
                );
            }
        }
        (self.instance.is_none() && checked != *parameters).then_some(checked)
    }
}

impl std::fmt::Display for TemplateUse<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let template = crate::model::Spec::record_id(self.template);
        match self.instance {
            Some(instance) => write!(f, "{template} (by {instance})"),
            None => write!(f, "{template}"),
        }
    }
}

impl Parameters {
    pub fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// These parameters for a whole tenant, with its `namespaces` and the groups in each role.
    pub fn for_tenant(mut self, namespaces: BTreeSet<String>, groups: [Vec<&str>; 3]) -> Self {
        let lists = [json!(namespaces)].into_iter().chain(groups.map(Value::from));
        self.values
            .extend(TENANT_LISTS.map(String::from).into_iter().zip(lists.map(|it| it.to_string())));
        self.values.remove(BUILT_IN[0]);
        Self { namespaces: Some(namespaces), ..self }
    }

    pub fn tenant(&self) -> &str {
        &self.values[BUILT_IN[1]]
    }

    /// The one namespace that the template is rendered for, unless it is for a whole tenant.
    pub fn namespace(&self) -> Option<&str> {
        self.values.get(BUILT_IN[0]).map(String::as_str)
    }

    /// Whether the template is applied to `namespace`.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace() == Some(namespace)
            || self.namespaces.as_ref().is_some_and(|all| all.contains(namespace))
    }

    /// The values of a Go template. Each is text, but for the lists of a whole tenant.
    pub fn go_values(&self) -> Value {
        let typed = |(name, text): (&String, &String)| {
            let is_list = self.namespaces.is_some() && TENANT_LISTS.contains(&name.as_str());
            (name.clone(), text.parse().ok().filter(|_| is_list).unwrap_or_else(|| json!(text)))
        };
        self.values.iter().map(typed).collect()
    }

    /// The sensitive values that are not empty.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.sensitive
            .iter()
            .filter_map(|name| self.values.get(name))
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Whether `text` refers to a sensitive parameter.
    pub fn is_secret_in(&self, text: &str) -> bool {
        let is_sensitive = |name: &str| self.sensitive.iter().any(|sensitive| sensitive == name);
        let mut unescaped = REFERENCE.captures_iter(text).filter(|found| found.get(1).is_none());
        unescaped.any(|found| is_sensitive(name_in(&found)))
    }

    fn get(&self, name: &str) -> Option<&String> {
        let built_in = BUILT_IN.iter().find(|built_in| built_in.eq_ignore_ascii_case(name));
        self.values.get(built_in.map_or(name, |built_in| built_in))
    }

    /// `text` with its references filled in. A reference to an undeclared parameter stays as
    /// written.
    pub fn fill_text(&self, text: &str) -> String {
        let fill = |found: &Captures<'_>| match (found.get(1), self.get(name_in(found))) {
            (None, Some(value)) => value.clone(),
            _ => found[2].to_owned(),
        };
        REFERENCE.replace_all(text, fill).into_owned()
    }

    /// `value` with the references in all of its keys and strings filled in.
    pub fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let whole = text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
                match whole.and_then(|name| self.get(name)) {
                    Some(argument) => serde_json::from_str(argument)
                        .unwrap_or_else(|_| Scalars::Kubernetes.resolve(argument)),
                    None => self.fill_text(text).into(),
                }
            }
            Value::Array(elements) => elements.iter().map(|element| self.fill(element)).collect(),
            Value::Object(entries) => {
                entries.iter().map(|(key, entry)| (self.fill_text(key), self.fill(entry))).collect()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
        }
    }
}

fn name_in<'a>(found: &Captures<'a>) -> &'a str {
    found.get(3).or_else(|| found.get(4)).map_or("", |name| name.as_str())
}
