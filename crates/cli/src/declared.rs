//! Reads the resources that `tenancy render` renders: records as kubectl prints them, or the output
//! of `show -json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::Value;
use tenancy_core::manifest::flatten;
use tenancy_core::model::{
    IntegrationConfig, KINDS, Quota, Spec, Template, TemplateInstance, Tenant,
};
use tenancy_core::object::{Kind, Object, ObjectId, group_of};
use tenancy_core::record::{Record, Status};
use tenancy_core::yaml::{Document, Scalars};
use tenancy_core::{keys, words};

use crate::input::Input;
use crate::show_json::{ResourceInstance, Targets};

/// The resources of one kind, each with its record's status if it was read from a record.
pub type ById<S> = BTreeMap<ObjectId, (S, Status)>;

#[derive(Default)]
pub struct Declared {
    pub tenants: ById<Tenant>,
    pub quotas: ById<Quota>,
    pub configs: ById<IntegrationConfig>,
    pub templates: ById<Template>,
    pub instances: ById<TemplateInstance>,
}

impl Declared {
    pub fn read(paths: &[PathBuf], targets: &Targets) -> Result<Self> {
        let mut declared = Self::default();
        for input in Input::expand(paths) {
            let input = input?;
            for document in &input.documents(Scalars::Text)? {
                let shown = declared.add_tenants(&input, document, targets)?;
                let from = (&input, document, &shown[..]);
                add(&mut declared.templates, "tenancy_template", from)?;
                add(&mut declared.instances, "tenancy_template_instance", from)?;
            }
        }
        Ok(declared)
    }

    /// Adds all in `document` but templates. Gives its resources, if it is from `show -json`.
    pub fn add_tenants<'a>(
        &mut self,
        input: &Input,
        document: &'a Document,
        targets: &Targets,
    ) -> Result<Vec<ResourceInstance<'a>>> {
        ensure_known_kinds(input, document)?;
        let shown = targets.resources(&document.value).transpose();
        let shown = shown.map_err(|cause| input.unusable(None, cause))?.unwrap_or_default();
        let from = (input, document, &shown[..]);
        add(&mut self.tenants, "tenancy_tenant", from)?;
        add(&mut self.quotas, "tenancy_quota", from)?;
        add(&mut self.configs, "tenancy_integration_config", from)?;
        Ok(shown)
    }
}

/// Fails on an object of the provider's API group that is no known kind of record. It was meant to
/// be one, and skipping it would hide the mistake.
fn ensure_known_kinds(input: &Input, document: &Document) -> Result<()> {
    for (place, object) in flatten(&document.value) {
        let [version, kind] =
            ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        let is_same_kind = |known: &Kind| known.api_version == version && known.name == kind;
        if group_of(version) == keys::GROUP && !KINDS.iter().any(is_same_kind) {
            let supported = Tenant::KIND.api_version;
            let kinds = words::list(KINDS.map(|known| known.name));
            let cause = format!("there is no {kind:?} of {version}; {supported} has {kinds}");
            bail!(input.unusable(Some(document.line(&place)), cause));
        }
    }
    Ok(())
}

fn add<S: Spec + PartialEq>(
    resources: &mut ById<S>,
    type_name: &str,
    (input, document, shown): (&Input, &Document, &[ResourceInstance<'_>]),
) -> Result<()> {
    let mut insert = |arguments: &Value, status, line, name: &str| {
        let spec = S::read(&S::block().typed(arguments));
        let spec = spec.map_err(|problems| input.unusable(line, format!("{name}: {problems}")))?;
        let id = spec.record_id();
        if resources.get(&id).is_some_and(|(first, _)| *first != spec) {
            let advice = if line.is_some() { "keep one" } else { Targets::ADVICE };
            bail!(input.unusable(line, format!("{name} differs from an earlier {id}; {advice}")));
        }
        resources.insert(id, (spec, status));
        Ok(())
    };
    let names: Vec<_> = S::block().fields.iter().map(|it| it.name).collect();
    for resource in
        shown.iter().filter(|resource| resource.type_name == type_name && resource.is_managed)
    {
        resource.ensure_known(&names).map_err(|cause| input.unusable(None, cause))?;
        let arguments = names.iter().map(|&name| (name, resource.values[name].clone())).collect();
        insert(&arguments, Status::default(), None, resource.address)?;
    }
    let is_record = |object: &Value| {
        object["kind"] == *S::KIND.name && object["apiVersion"] == *S::KIND.api_version
    };
    for (place, object) in flatten(&document.value).filter(|(_, object)| is_record(object)) {
        let id = S::KIND.named(object["metadata"]["name"].as_str().unwrap_or_default());
        let line = Some(document.line(&place));
        if let Some(pointer) = S::block().unknown_in(&object["spec"]).first() {
            bail!(input.unusable(
                line,
                format!("{id}: there is no field spec{}", pointer.replace('/', "."))
            ));
        }
        let mut object = Object::new(id.clone(), &object);
        retype_flags(&mut object);
        let record = Record::try_from(object).map_err(|error| input.unusable(line, error))?;
        insert(&record.document::<S>(), record.status, line, &id.to_string())?;
    }
    Ok(())
}

/// Turns the status's flags back into booleans. Every scalar was read as text, and the status has
/// no schema to convert them by.
fn retype_flags(record: &mut Object) {
    let namespaces = record.body()["status"]["namespaces"].clone();
    for (name, entry) in tenancy_core::object::entries(&namespaces) {
        for flag in ["adopted", "selfServed", "expired"] {
            record.set(&["status", "namespaces", name, flag], entry[flag] == "true");
        }
    }
}
