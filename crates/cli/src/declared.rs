//! Reads [`Records`] from files: records as kubectl prints them, or the output of `show -json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use tenancy_core::assess::shared_records;
use tenancy_core::manifest::flatten;
use tenancy_core::model::{
    IntegrationConfig, KINDS, Quota, Spec, Template, TemplateInstance, Tenant,
};
use tenancy_core::object::{Kind, Object, ObjectId, group_of};
use tenancy_core::record::{Declaration, Record, Records};
use tenancy_core::refusal::{Outcome, Refusal};
use tenancy_core::resolve::{SharedRecords, resolve};
use tenancy_core::source::{Mode, Offline, Warnings};
use tenancy_core::time::Timestamp;
use tenancy_core::yaml::{Document, Scalars};
use tenancy_core::{keys, render, words};

use crate::input::Input;
use crate::show_json::{ResourceInstance, Targets};

#[derive(Default)]
pub struct Declared {
    pub records: Records,
    /// The records whose sensitive arguments are in a Secret, and so not in the files.
    pub with_secret: BTreeSet<ObjectId>,
}

/// The documents of one input.
pub struct File {
    pub input: Input,
    pub documents: Vec<Document>,
    /// The status of each record. It has no schema to give its scalars their types, so it is read as kubectl
    /// reads it.
    statuses: BTreeMap<(String, String), Value>,
}

/// One document of a file.
struct Part<'a> {
    file: &'a File,
    document: &'a Document,
    /// Its resources, if it is the output of `show -json`.
    shown: Vec<ResourceInstance<'a>>,
}

impl Declared {
    pub fn read(paths: &[PathBuf], targets: &Targets) -> Result<Self> {
        let mut declared = Self::default();
        for input in Input::expand(paths) {
            for part in File::read(input?, Scalars::Text)?.parts(targets)? {
                declared.add_all_but_templates(&part)?;
                declared.add::<Template>(&part)?;
                declared.add::<TemplateInstance>(&part)?;
            }
        }
        Ok(declared)
    }

    /// The records as a cluster that has nothing else.
    pub fn source(&self) -> Offline<'_> {
        static NO_OBJECTS: BTreeMap<ObjectId, Object> = BTreeMap::new();
        Offline {
            records: &self.records,
            objects: &NO_OBJECTS,
            mode: Mode::Plan,
            warnings: Warnings::default(),
        }
    }

    pub fn tenants(&self) -> Result<Vec<(Tenant, &Record)>> {
        let records = self.records.of_kind(&Tenant::KIND).map(|it| &it.record);
        records.map(|record| Ok((record.spec()?, record))).collect()
    }

    fn add_all_but_templates(&mut self, part: &Part<'_>) -> Result<()> {
        self.add::<Tenant>(part)?;
        self.add::<Quota>(part)?;
        self.add::<IntegrationConfig>(part)
    }

    fn add<S: Spec + PartialEq>(&mut self, part: &Part<'_>) -> Result<()> {
        let Part { file: File { input, statuses, .. }, document, .. } = part;
        let mut insert = |arguments: &Value, stored: Option<Record>, line, name: &str| {
            let arguments = S::block().typed(arguments);
            let spec = S::read(&arguments)
                .map_err(|problems| input.unusable(line, format!("{name}: {problems}")))?;
            let id = spec.record_id();
            if self.records.known(&id).is_some_and(|first| first.spec::<S>().as_ref() != Ok(&spec))
            {
                let advice = if line.is_some() { "keep one" } else { Targets::ADVICE };
                bail!(
                    input.unusable(line, format!("{name} differs from an earlier {id}; {advice}"))
                );
            }
            let mut record = Declaration::planned::<S>(&id.name, &arguments).record;
            if let Some(stored) = stored {
                self.with_secret.extend(stored.status.secret.is_some().then_some(id));
                record.status.update_from(stored.status);
            }
            self.records.insert(record);
            Ok(())
        };
        let names: Vec<_> = S::block().fields.iter().map(|it| it.name).collect();
        for resource in part.shown.iter().filter(|it| it.type_name == S::TYPE_NAME && it.is_managed)
        {
            resource.ensure_known(&names).map_err(|cause| input.unusable(None, cause))?;
            let arguments =
                names.iter().map(|&name| (name, resource.values[name].clone())).collect();
            insert(&arguments, None, None, resource.address)?;
        }
        let is_record = |object: &Value| {
            object["kind"] == *S::KIND.name && object["apiVersion"] == *S::KIND.api_version
        };
        for (place, object) in flatten(&document.value).filter(|(_, it)| is_record(it)) {
            let id = S::KIND.named(object["metadata"]["name"].as_str().unwrap_or_default());
            let line = Some(document.line(&place));
            if let Some(pointer) = S::block().unknown_in(&object["spec"]).first() {
                bail!(input.unusable(
                    line,
                    format!("{id}: there is no field spec{}", pointer.replace('/', "."))
                ));
            }
            let status = statuses.get(&kind_and_name(&object)).cloned().unwrap_or_default();
            let mut object = Object::new(id.clone(), &object);
            object.set(&["status"], status);
            let record = Record::try_from(object).map_err(|error| input.unusable(line, error))?;
            insert(&record.document::<S>(), Some(record), line, &id.to_string())?;
        }
        Ok(())
    }
}

/// The namespaces of the tenants in `files`, with the limits that the provider puts into them.
pub fn namespaces_and_limits(files: &[File], targets: &Targets) -> Result<Vec<Object>> {
    let mut declared = Declared::default();
    for file in files {
        file.parts(targets)?.iter().try_for_each(|part| declared.add_all_but_templates(part))?;
    }
    let mut objects = Vec::new();
    for (tenant, record) in declared.tenants()? {
        let shared = Offline::run(shared_records::without_templates(
            &declared.source(),
            &tenant,
            Some(record),
        ))?;
        let shared = or_lacking(shared).with_context(|| format!("tenant {}", tenant.name))?;
        let desired =
            render::render(&resolve(&tenant, &shared, &record.status.namespaces, Timestamp::now()));
        objects.extend(desired.namespaces.into_iter().chain(desired.limits));
    }
    Ok(objects)
}

/// Words the refusal of a missing record for someone who has passed files.
pub fn or_lacking(shared: Outcome<SharedRecords>) -> Result<SharedRecords> {
    shared.map_err(|refusals| {
        if let Some(Refusal::Missing { id, .. }) = refusals.iter().next() {
            return anyhow!("it uses {id}, which the input lacks; add that to it");
        }
        refusals.into()
    })
}

impl File {
    pub fn read(input: Input, scalars: Scalars) -> Result<Self> {
        let bytes = input.bytes()?;
        let documents = input.parse(&bytes, scalars)?;
        let mut statuses = statuses_in(&documents);
        if !statuses.is_empty() {
            statuses = statuses_in(&input.parse(&bytes, Scalars::Kubernetes)?);
        }
        Ok(Self { input, documents, statuses })
    }

    fn parts<'a>(&'a self, targets: &Targets) -> Result<Vec<Part<'a>>> {
        let part = |document: &'a Document| {
            ensure_known_kinds(&self.input, document)?;
            let shown = targets.resources(&document.value).transpose();
            let shown =
                shown.map_err(|cause| self.input.unusable(None, cause))?.unwrap_or_default();
            Ok(Part { file: self, document, shown })
        };
        self.documents.iter().map(part).collect()
    }
}

fn statuses_in(documents: &[Document]) -> BTreeMap<(String, String), Value> {
    let objects = documents.iter().flat_map(|it| flatten(&it.value)).map(|(_, object)| object);
    let records = objects
        .filter(|it| it["apiVersion"] == *Tenant::KIND.api_version && !it["status"].is_null());
    records.map(|it| (kind_and_name(&it), it["status"].clone())).collect()
}

fn kind_and_name(object: &Value) -> (String, String) {
    (object["kind"].to_string(), object["metadata"]["name"].to_string())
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
