//! `tenancy check --tenant`: reads tenants' rules from YAML files of Tenant objects, the provider's
//! or those of Stakater's Multi-Tenant Operator (MTO).

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;
use tenancy_core::manifest::flatten;
use tenancy_core::model::layout::Layout;
use tenancy_core::model::{IntegrationConfig, Policy, Spec, Tenant};
use tenancy_core::object::{entries, group_of};
use tenancy_core::policy::Policies;
use tenancy_core::problem::{Path, Step};
use tenancy_core::render::declared_namespaces;
use tenancy_core::resolve::TenantRules;
use tenancy_core::schema::{Declared, Decoder};
use tenancy_core::yaml::{Document, Scalars};
use tenancy_core::{keys, words};

use super::namespaces::Namespaces;
use super::rulebook::{Rulebook, one_config};
use crate::convert::misspelling::{IntendedType, intended_type};
use crate::convert::{self, MTO};
use crate::declared::{File, namespaces_and_limits};
use crate::input::{Input, Unusable};
use crate::show_json::Targets;

/// The rules of the Tenants in `paths`, combined with the IntegrationConfig if there is one too.
pub fn read(paths: &[PathBuf], targets: &Targets) -> Result<(Rulebook, Namespaces)> {
    if let Some(absent) = paths.iter().find(|path| path.as_os_str() != "-" && !path.exists()) {
        bail!(
            "{}: there is no such file or folder; to choose a tenant by its name, pass --name",
            absent.display()
        );
    }
    let mut files = Vec::new();
    for input in Input::expand(paths) {
        files.push(File::read(input?, Scalars::Text)?);
    }
    let mut objects = Vec::new();
    for File { input, documents, .. } in &files {
        for document in documents {
            objects.extend(flatten(&document.value).map(|(place, object)| Located {
                input,
                document,
                place,
                object: object.into_owned(),
            }));
        }
    }

    objects.iter().try_for_each(Located::ensure_spelt)?;
    let configs = || objects.iter().filter(|object| object.is("IntegrationConfig"));
    let tenants = || objects.iter().filter(|object| object.is("Tenant"));
    let config = one_config(
        configs().map(|object| (object.origin(), object.config())),
        "name only one of them",
    )?;
    let mut rulebook = Rulebook::default();
    for tenant in tenants() {
        let (rules, namespaces) = tenant.tenant(&config)?;
        let name = rules.own.tenant.clone();
        rulebook.add(&name, &tenant.origin(), Ok(rules), namespaces);
    }
    ensure!(
        !rulebook.is_empty(),
        "{}: it has no Tenant of {} or {MTO}",
        words::list(paths.iter().map(|path| Input::new(path).name())),
        keys::GROUP
    );
    let policies = objects.iter().filter(|object| object.is("Policy")).map(Located::policy);
    let config = configs().next().map(Located::config).unwrap_or_default();
    let namespaces = tenants().flat_map(|it| declared_namespaces(&it.named::<Tenant>(), &config));
    rulebook.policies = Policies::new(policies.collect::<Result<_, _>>()?, namespaces);
    let objects = if tenants().all(|it| it.group() == MTO) {
        Err(anyhow!("MTO's objects tell only the guardrails"))
    } else {
        namespaces_and_limits(&files, targets)
    };
    Ok((rulebook, Namespaces::new(objects)))
}

/// An object, with the file and the path at which it was found.
struct Located<'a> {
    input: &'a Input,
    document: &'a Document,
    place: Path,
    object: Value,
}

impl Located<'_> {
    fn group(&self) -> &str {
        group_of(self.object["apiVersion"].as_str().unwrap_or_default())
    }

    fn is(&self, kind: &str) -> bool {
        self.object["kind"] == kind && [keys::GROUP, MTO].contains(&self.group())
    }

    /// Fails on a misspelt kind of record, because skipping it would skip its rules.
    fn ensure_spelt(&self) -> Result<(), Unusable> {
        let kind = self.object["kind"].as_str().unwrap_or_default();
        let kinds = ["Tenant", "IntegrationConfig", "Policy"];
        match intended_type(self.group(), kind, &[keys::GROUP, MTO], &kinds) {
            Some(IntendedType { group, kind }) => {
                let cause = format!("there is no such kind; did you mean {kind} of {group}?");
                Err(self.unusable(&Path::default(), &cause))
            }
            None => Ok(()),
        }
    }

    fn origin(&self) -> String {
        format!("{}:{}", self.input.name(), self.document.line(&self.place))
    }

    fn unusable(&self, field: &Path, cause: &str) -> Unusable {
        self.input.unusable(Some(self.document.line(&self.place.concat(field))), cause)
    }

    fn config(&self) -> Value {
        if self.group() == MTO {
            convert::config_arguments(self.document, &self.place, &self.object)
        } else {
            document_of::<IntegrationConfig>(&self.object["spec"])
        }
    }

    /// The document of a record whose name is one of its arguments.
    fn named<S: Spec>(&self) -> Value {
        let mut document = document_of::<S>(&self.object["spec"]);
        if let Some(arguments) = document.as_object_mut() {
            arguments.insert("name".into(), self.object["metadata"]["name"].clone());
        }
        document
    }

    fn policy(&self) -> Result<Policy, Unusable> {
        let at_spec = Path::default().fields("spec");
        if let Some(pointer) = Policy::block().unknown_in(&self.object["spec"]).first() {
            let cause = format!("spec{} is not a field of a Policy", pointer.replace('/', "."));
            return Err(self.unusable(&at_spec, &cause));
        }
        Policy::read(&self.named::<Policy>())
            .map_err(|problems| self.unusable(&at_spec, &problems.to_string()))
    }

    /// A Tenant's rules, and its namespaces if its layout is valid.
    fn tenant(
        &self,
        config: &IntegrationConfig,
    ) -> Result<(TenantRules, Option<Vec<String>>), Unusable> {
        let spec = &self.object["spec"];
        let at_spec = Path::default().fields("spec");
        if !spec.is_object() {
            return Err(self.unusable(&at_spec, "a Tenant needs a spec"));
        }
        if let Some((field, fix)) = misplaced_rule(&self.object) {
            return Err(self.unusable(&field, &format!("{field} is not a field of a Tenant{fix}")));
        }
        let document = self.named::<Tenant>();
        let rules = TenantRules::of_document(&document, config).map_err(|problems| {
            let first =
                problems.0.first().map(|problem| Tenant::block().path_in_spec(&problem.path));
            let field = at_spec.concat(&first.unwrap_or_default());
            self.unusable(&field, &problems.to_string())
        })?;
        let in_status = entries(&self.object["status"]["namespaces"]).map(|(name, _)| name.clone());
        let namespaces = Layout::of_document(&document, &mut Decoder::default())
            .map(|layout| layout.0.keys().map(ToString::to_string).chain(in_status).collect());
        Ok((rules, namespaces))
    }
}

fn document_of<S: Spec>(spec: &Value) -> Value {
    S::block().typed(&S::block().to_document(spec))
}

/// Finds a rule that is misspelt or misplaced, and so would silently mean "allow all". Returns its
/// path and a hint. Other unknown keys are ignored, because MTO has fields that the provider lacks.
fn misplaced_rule(tenant: &Value) -> Option<(Path, String)> {
    let rules = TenantRules::arguments(false).into_iter().filter(|name| *name != "name");
    let rules: Vec<_> = rules.filter_map(|name| Tenant::block().field(name)).collect();
    let rule_keys = || rules.iter().map(|field| field.key.as_str());
    let is_block = |value: &Value| value.is_object() || value[0].is_object();
    let in_spec = Tenant::block().unknown_in(&tenant["spec"]).into_iter();
    let top_level = entries(tenant).map(|(key, _)| key.clone());
    in_spec.map(|pointer| format!("spec{pointer}")).chain(top_level).find_map(|pointer| {
        let steps: Vec<_> = pointer.split('/').collect();
        let rule = steps.get(1).and_then(|key| rules.iter().find(|field| field.key == *key));
        let fix = match (&steps[..], rule.and_then(|field| field.schema.block())) {
            // The rule's value is not a block, which the decoder reports with a better message.
            ([_, key, ..], Some(_)) if !is_block(&tenant["spec"][key]) => return None,
            ([_, _, .., key], Some(block)) => {
                words::did_you_mean(key, block.fields.iter().map(|field| field.key.as_str()))
            }
            (["spec", key], _) => {
                format!("; did you mean {:?}?", words::closest(key, rule_keys())?)
            }
            _ => format!("; it belongs at spec.{}", words::closest(steps.last()?, rule_keys())?),
        };
        Some((Path(steps.into_iter().map(|step| Step::Field(step.to_owned())).collect()), fix))
    })
}
