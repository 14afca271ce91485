//! Finds the provider's resources in a file, as objects or in the output of `show -json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tenancy_core::manifest::flatten;
use tenancy_core::model::{IntegrationConfig, Spec, Tenant};
use tenancy_core::object::group_of;
use tenancy_core::problem::Path;
use tenancy_core::yaml::{Document, Scalars};

use crate::convert::{self, MTO};
use crate::input::{Input, Unusable};
use crate::show_json::{self, ResourceInstance, Targets};

pub struct File {
    input: Input,
    documents: Vec<Document>,
    /// The status of each record. It has no schema to give its scalars their types, so it is read as kubectl
    /// reads it.
    statuses: BTreeMap<(String, String), Value>,
}

/// A resource or an object of a file, which may not be valid.
pub struct Entry<'a> {
    file: &'a File,
    document: &'a Document,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    Resource(ResourceInstance<'a>),
    Object { place: Path, object: Value },
}

impl File {
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        Input::expand(paths).into_iter().map(|input| Self::read(input?)).collect()
    }

    pub fn read(input: Input) -> Result<Self> {
        let bytes = input.bytes()?;
        let documents = input.parse(&bytes, Scalars::Text)?;
        let mut statuses = statuses_in(&documents);
        if !statuses.is_empty() {
            statuses = statuses_in(&input.parse(&bytes, Scalars::Kubernetes)?);
        }
        Ok(Self { input, documents, statuses })
    }

    /// Whether it is the output of `show -json`.
    pub fn is_shown(&self) -> bool {
        self.documents.iter().any(|it| it.value["format_version"].is_string())
    }

    /// The entries of all `files`.
    pub fn entries<'a>(files: &'a [Self], targets: &Targets) -> Result<Vec<Entry<'a>>, Unusable> {
        let mut entries = Vec::new();
        for file in files {
            for document in &file.documents {
                let entry = |form| Entry { file, document, form };
                if let Some(shown) = targets.resources(&document.value) {
                    let resources = shown.map_err(|cause| file.input.unusable(None, cause))?;
                    entries.extend(resources.into_iter().map(Form::Resource).map(entry));
                }
                let objects = flatten(&document.value);
                entries.extend(
                    objects
                        .map(|(place, it)| entry(Form::Object { place, object: it.into_owned() })),
                );
            }
        }
        Ok(entries)
    }
}

impl Entry<'_> {
    /// The object, or null for a resource.
    pub fn object(&self) -> &Value {
        match &self.form {
            Form::Object { object, .. } => object,
            Form::Resource(_) => &Value::Null,
        }
    }

    pub fn group(&self) -> &str {
        group_of(self.object()["apiVersion"].as_str().unwrap_or_default())
    }

    /// Whether it declares an `S`, and is neither a data source nor an object of another product.
    pub fn is<S: Spec>(&self) -> bool {
        match &self.form {
            Form::Resource(resource) => resource.type_name == S::TYPE_NAME && resource.is_managed,
            Form::Object { object, .. } => {
                object["kind"] == *S::KIND.name && object["apiVersion"] == *S::KIND.api_version
            }
        }
    }

    /// Whether it is an `S`, the data source for one, or its counterpart in the Multi-Tenant Operator.
    pub fn stands_for<S: Spec>(&self) -> bool {
        match &self.form {
            Form::Resource(resource) => resource.type_name == S::TYPE_NAME,
            Form::Object { object, .. } => {
                object["kind"] == *S::KIND.name && [S::KIND.group(), MTO].contains(&self.group())
            }
        }
    }

    /// Its arguments as an `S`, with null for each that is not known.
    pub fn arguments<S: Spec>(&self) -> Value {
        let block = S::block();
        let mut document = match &self.form {
            Form::Resource(resource) => show_json::arguments::<S>(resource.values),
            Form::Object { place, object }
                if self.group() == MTO && S::KIND == IntegrationConfig::KIND =>
            {
                return convert::config_arguments(self.document, place, object);
            }
            Form::Object { object, .. } => block.to_document(&object["spec"]),
        };
        if let Some(name) = self.object()["metadata"]["name"].as_str() {
            S::add_identity(&mut document, name);
        }
        block.typed(&document)
    }

    /// The status of a record, or null.
    pub fn status(&self) -> &Value {
        self.file.statuses.get(&kind_and_name(self.object())).unwrap_or(&Value::Null)
    }

    /// Fails unless all of `arguments` are known.
    pub fn ensure_known(&self, arguments: &[&str]) -> Result<(), String> {
        match &self.form {
            Form::Resource(resource) => resource.ensure_known(arguments),
            Form::Object { .. } => Ok(()),
        }
    }

    /// Its address, or its file and line.
    pub fn origin(&self) -> String {
        match &self.form {
            Form::Resource(resource) => resource.address.to_owned(),
            Form::Object { place, .. } => {
                format!("{}:{}", self.file.input.name(), self.document.line(place))
            }
        }
    }

    /// Its address, or its kind and name.
    pub fn name(&self) -> String {
        match &self.form {
            Form::Resource(resource) => resource.address.to_owned(),
            Form::Object { object, .. } => tenancy_core::manifest::describe(object),
        }
    }

    /// The error for this `cause`, at the line of the `field` if it is an object.
    pub fn unusable(&self, field: &Path, cause: impl std::fmt::Display) -> Unusable {
        let line = match &self.form {
            Form::Object { place, .. } => Some(self.document.line(&place.concat(field))),
            Form::Resource(_) => None,
        };
        self.file.input.unusable(line, cause.to_string())
    }

    /// All of it as an `S`.
    pub fn read<S: Spec>(&self) -> Result<(S, Value), Unusable> {
        let fail = |cause| self.unusable(&Path::default(), cause);
        let names: Vec<_> = S::block().fields.iter().map(|it| it.name).collect();
        self.ensure_known(&names).map_err(fail)?;
        if let Some(pointer) = S::block().unknown_in(&self.object()["spec"]).first() {
            let field = pointer.replace('/', ".");
            return Err(fail(format!("{}: there is no field spec{field}", self.name())));
        }
        let arguments = self.arguments::<S>();
        let spec =
            S::read(&arguments).map_err(|problems| fail(format!("{}: {problems}", self.name())))?;
        Ok((spec, arguments))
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
