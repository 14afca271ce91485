//! Rules from files: Tenant records, MTO's Tenants, and the JSON of a plan or a state.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tenancy_core::guardrail::{Rules, flatten};
use tenancy_core::layout::Layout;
use tenancy_core::model::{IntegrationConfig, Spec, Tenant};
use tenancy_core::object::{elements, entries, group_of};
use tenancy_core::problem::Path;
use tenancy_core::shape::{Declared, Decoder};
use tenancy_core::yaml::Scalars;
use tenancy_core::{keys, words};

use super::rulebook::Rulebook;
use crate::convert::MTO;
use crate::input::Input;
use crate::shown::Shown;

/// The Tenants in `input`, under the IntegrationConfig record if it has one too.
pub fn of_records(input: &Input) -> Result<Rulebook> {
    let documents = input.documents(Scalars::Text)?;
    let objects = documents
        .iter()
        .flat_map(|it| flatten(&it.value).into_iter().map(move |found| (it, found)));
    let objects: Vec<_> = objects.collect();
    let is = |object: &Value, kind: &str, groups: &[&str]| {
        object["kind"] == kind
            && groups.contains(&group_of(object["apiVersion"].as_str().unwrap_or_default()))
    };
    let config = objects.iter().find(|(_, (_, it))| is(it, "IntegrationConfig", &[keys::GROUP]));
    let config =
        config.map(|(_, (_, it))| read_config(&document_of::<IntegrationConfig>(&it["spec"])));
    let config =
        config.transpose().map_err(|cause| input.unusable(None, cause))?.unwrap_or_default();

    let mut rulebook = Rulebook::default();
    for (source, (Path(place), object)) in
        objects.iter().filter(|(_, (_, it))| is(it, "Tenant", &[keys::GROUP, MTO]))
    {
        let fail = |Path(field): Path, cause: &str| {
            input.unusable(Some(source.line(&Path([&place[..], &field].concat()))), cause)
        };
        let (spec, at_spec) = (&object["spec"], Path::default().fields("spec"));
        if !spec.is_object() {
            bail!(fail(at_spec, "a Tenant needs a spec"));
        }
        if let Some((field, cause)) = misspelt_rule(spec) {
            bail!(fail(at_spec.fields(&field), &cause));
        }
        let mut document = document_of::<Tenant>(spec);
        document["name"] = object["metadata"]["name"].clone();
        let rules = Rules::of_document(&document, &config).map_err(|problems| {
            let first = problems.0.first().map(|it| Tenant::block().path_in_spec(&it.path));
            fail(Path([at_spec.0, first.unwrap_or_default().0].concat()), &problems.to_string())
        })?;
        let held = entries(&object["status"]["namespaces"]).map(|(name, _)| name.clone());
        let namespaces =
            namespaces(&document).map(|listed| listed.into_iter().chain(held).collect());
        rulebook.add(&rules.tenant.clone(), &Ok(rules), namespaces);
    }
    ensure!(
        !rulebook.is_empty(),
        input.unusable(None, format!("it has no Tenant of {} or {MTO}", keys::GROUP))
    );
    Ok(rulebook)
}

fn document_of<S: Spec>(spec: &Value) -> Value {
    S::block().typed(&S::block().to_document(spec))
}

/// A misspelt key in a rule would mean "allow all". Other unknown keys are MTO's own business.
fn misspelt_rule(spec: &Value) -> Option<(String, String)> {
    let fields = Rules::ARGUMENTS.iter().filter_map(|it| Tenant::block().field(it));
    let rule_keys: Vec<_> = fields.map(|it| it.key.as_str()).filter(|it| *it != "name").collect();
    Tenant::block().unknown_in(spec).into_iter().find_map(|pointer| {
        let field = pointer.trim_start_matches('/').replace('/', ".");
        let cause = match field.split_once('.') {
            Some((block, _)) if rule_keys.contains(&block) => {
                format!("spec.{field} is not a field of a Tenant")
            }
            Some(_) => return None,
            None => format!(
                "spec.{field} is not a field of a Tenant; did you mean {:?}?",
                words::closest(&field, rule_keys.clone())?
            ),
        };
        Some((field, cause))
    })
}

fn read_config(document: &Value) -> Result<IntegrationConfig, String> {
    let relevant =
        json!({ "enforcement": document["enforcement"], "network": document["network"] });
    IntegrationConfig::read(&relevant)
        .map_err(|problems| format!("the integration config: {problems}"))
}

fn namespaces(document: &Value) -> Option<Vec<String>> {
    let layout = Layout::of_document(document, &mut Decoder::default())?;
    Some(layout.0.keys().map(ToString::to_string).collect())
}

/// The tenants as they will be once the plan in `input` is applied, or as a state has them.
pub fn of_plan(input: &Input) -> Result<Rulebook> {
    let documents = input.documents(Scalars::Kubernetes)?;
    let Some(resources) = documents.iter().find_map(|it| Shown::all(&it.value)) else {
        bail!(input.unusable(None, "this is not the output of `show -json`"));
    };
    let of_type = |name: &'static str| resources.iter().filter(move |it| it.type_name == name);

    let config = of_type("tenancy_integration_config").next();
    let config = config
        .map(|it| it.settled(&["enforcement", "network"]).and_then(|()| read_config(it.values)));
    let config =
        config.transpose().map_err(|cause| input.unusable(None, cause))?.unwrap_or_default();
    let mut rulebook = Rulebook::default();
    for tenant in of_type("tenancy_tenant") {
        let rules = tenant
            .settled(Rules::ARGUMENTS)
            .and_then(|()| Rules::of_document(tenant.values, &config).map_err(|it| it.to_string()));
        let names = ["namespace_names", "sandbox_names"];
        let listed = names
            .iter()
            .flat_map(|it| elements(&tenant.values[it]))
            .filter_map(Value::as_str)
            .map(String::from);
        let name = tenant.values["name"].as_str().unwrap_or(tenant.address);
        rulebook.add(name, &rules, tenant.settled(&names).is_ok().then(|| listed.collect()));
    }
    ensure!(!rulebook.is_empty(), input.unusable(None, "it has no tenancy_tenant"));
    Ok(rulebook)
}
