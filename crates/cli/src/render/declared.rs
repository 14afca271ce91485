//! The resources in some files: records as kubectl prints them, or the output of `show -json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::Value;
use tenancy_core::guardrail::flatten;
use tenancy_core::model::{IntegrationConfig, Quota, Spec, Template, TemplateInstance, Tenant};
use tenancy_core::object::{Object, ObjectId};
use tenancy_core::record::{Record, Status};
use tenancy_core::yaml::{Document, Scalars};

use crate::input::Input;
use crate::shown::Shown;

/// Each resource of one kind, with the status of its record if it came as one.
pub type All<S> = BTreeMap<ObjectId, (S, Status)>;

#[derive(Default)]
pub struct Declared {
    pub tenants: All<Tenant>,
    pub quotas: All<Quota>,
    pub configs: All<IntegrationConfig>,
    pub templates: All<Template>,
    pub instances: All<TemplateInstance>,
}

impl Declared {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut declared = Self::default();
        for input in Input::expand(paths) {
            let input = input?;
            for document in &input.documents(Scalars::Text)? {
                add(&mut declared.tenants, "tenancy_tenant", &input, document)?;
                add(&mut declared.quotas, "tenancy_quota", &input, document)?;
                add(&mut declared.configs, "tenancy_integration_config", &input, document)?;
                add(&mut declared.templates, "tenancy_template", &input, document)?;
                add(&mut declared.instances, "tenancy_template_instance", &input, document)?;
            }
        }
        Ok(declared)
    }
}

fn add<S: Spec>(
    all: &mut All<S>,
    type_name: &str,
    input: &Input,
    document: &Document,
) -> Result<()> {
    let mut insert = |arguments: &Value, status, line, name: &str| {
        let spec = S::read(&S::block().typed(arguments));
        let spec = spec.map_err(|it| input.unusable(line, format!("{name}: {it}")))?;
        all.insert(spec.record_id(), (spec, status));
        Ok::<_, anyhow::Error>(())
    };
    let names: Vec<_> = S::block().fields.iter().map(|it| it.name).collect();
    for resource in Shown::all(&document.value)
        .iter()
        .flatten()
        .filter(|it| it.type_name == type_name && it.is_managed)
    {
        resource.settled(&names).map_err(|it| input.unusable(None, it))?;
        let arguments = names.iter().map(|&it| (it, resource.values[it].clone())).collect();
        insert(&arguments, Status::default(), None, resource.address)?;
    }
    let is_record =
        |it: &Value| it["kind"] == *S::KIND.name && it["apiVersion"] == *S::KIND.api_version;
    for (place, object) in flatten(&document.value).into_iter().filter(|(_, it)| is_record(it)) {
        let (id, line) = (
            S::KIND.named(object["metadata"]["name"].as_str().unwrap_or_default()),
            Some(document.line(&place)),
        );
        if let Some(pointer) = S::block().unknown_in(&object["spec"]).first() {
            bail!(input.unusable(
                line,
                format!("{id}: there is no field spec{}", pointer.replace('/', "."))
            ));
        }
        let mut object = Object::new(id.clone(), &object);
        retype_flags(&mut object);
        let record = Record::try_from(object).map_err(|it| input.unusable(line, it))?;
        insert(&record.document::<S>(), record.status, line, &id.to_string())?;
    }
    Ok(())
}

/// All scalars were read as text, and the status has no shape to say which are not.
fn retype_flags(record: &mut Object) {
    let holdings = record.body()["status"]["namespaces"].clone();
    for (name, holding) in tenancy_core::object::entries(&holdings) {
        for flag in ["adopted", "selfServed"] {
            record.set(&["status", "namespaces", name, flag], holding[flag] == "true");
        }
    }
}
