//! One kubeconfig file, and typed access to its fields.
//!
//! A field is checked only when it is read, so a flaw in a cluster or user that is not in use does
//! no harm. An error names the file, the line and the field, and never a value.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tenancy_core::object::entries;
use tenancy_core::problem::{self, PathStep};
use tenancy_core::yaml::{self, Document, Scalars};

use crate::connect::ConnectError;
use crate::connect::settings::Pem;

pub struct File {
    path: PathBuf,
    pub text: String,
    documents: Vec<Document>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, ConnectError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(yaml::MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => ConnectError::NoFile(path.to_owned()),
                _ => ConnectError::BadFile { path: path.to_owned(), cause: error.to_string() },
            })?;
        Self::parse(path, &yaml::decode(&bytes).map_err(|error| invalid(path, &error))?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, ConnectError> {
        let documents = yaml::parse_last_key_wins(text, Scalars::Text)
            .map_err(|error| invalid(path, &error))?;
        if let Some(error) = documents.iter().find_map(Document::stray_space) {
            return Err(invalid(path, error));
        }
        Ok(Self { path: path.to_owned(), text: text.to_owned(), documents })
    }

    /// The top of each of the file's YAML documents.
    pub fn roots(&self) -> impl Iterator<Item = Field<'_>> {
        self.documents.iter().enumerate().map(|(document, Document { value, .. })| Field {
            file: self,
            document,
            place: problem::Path::default(),
            value,
        })
    }
}

fn invalid(path: &Path, yaml::Error { line, cause }: &yaml::Error) -> ConnectError {
    let cause = format!("it is not a valid kubeconfig at line {line}: {cause}");
    ConnectError::BadFile { path: path.to_owned(), cause }
}

/// A place in a file. As in Go, a field that is missing, null or `""` is not set.
#[derive(Clone)]
pub struct Field<'a> {
    file: &'a File,
    document: usize,
    place: problem::Path,
    value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn file_path(&self) -> &'a Path {
        &self.file.path
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null() && self.value != ""
    }

    pub fn error(&self, complaint: &str) -> ConnectError {
        let line = self.file.documents[self.document].line(&self.place);
        let name = if self.place.0.is_empty() { "it".into() } else { self.place.to_string() };
        invalid(&self.file.path, &yaml::Error { line, cause: format!("{name} {complaint}") })
    }

    fn child(&self, step: PathStep, value: &'a Value) -> Self {
        Self { place: self.place.join(step), value, ..*self }
    }

    fn ensure_mapping(&self) -> Result<(), ConnectError> {
        if self.is_set() && !self.value.is_object() {
            return Err(self.error("must be a mapping"));
        }
        Ok(())
    }

    pub fn get(&self, key: &str) -> Result<Self, ConnectError> {
        self.ensure_mapping()?;
        Ok(self.child(PathStep::Field(key.to_owned()), &self.value[key]))
    }

    pub fn entries(&self) -> Result<Vec<(String, Self)>, ConnectError> {
        self.ensure_mapping()?;
        entries(self.value).map(|(key, _)| Ok((key.clone(), self.get(key)?))).collect()
    }

    pub fn items(&self) -> Result<Vec<Self>, ConnectError> {
        match self.value {
            Value::Array(items) => {
                let item = |(index, value)| self.child(PathStep::Index(index), value);
                Ok(items.iter().enumerate().map(item).collect())
            }
            _ if self.is_set() => Err(self.error("must be a list")),
            _ => Ok(Vec::new()),
        }
    }

    /// The text of this field, which is empty if it is not set.
    pub fn string(&self) -> Result<String, ConnectError> {
        match self.value {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            _ => Err(self.error("must be text")),
        }
    }

    pub fn strings(&self) -> Result<Vec<String>, ConnectError> {
        self.items()?.iter().map(Self::string).collect()
    }

    pub fn text(&self, key: &str) -> Result<Option<String>, ConnectError> {
        Ok(Some(self.get(key)?.string()?).filter(|text| !text.is_empty()))
    }

    pub fn flag(&self, key: &str) -> Result<bool, ConnectError> {
        let Some(text) = self.text(key)? else { return Ok(false) };
        let field = self.get(key)?;
        yaml::boolean(&text).ok_or_else(|| field.error("must be true or false"))
    }

    /// The path in the field `key`. A relative one starts at the kubeconfig's folder.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>, ConnectError> {
        let folder = self.file.path.parent().unwrap_or(Path::new(""));
        Ok(self.text(key)?.map(|path| folder.join(path)))
    }

    /// The base64 text in the field `<key>-data`, or else the file that the field `key` names.
    pub fn pem(&self, key: &str) -> Result<Option<Pem>, ConnectError> {
        let data = self.get(&format!("{key}-data"))?;
        if !data.is_set() {
            return Ok(self.path(key)?.map(Pem::File));
        }
        let encoded: String = data.string()?.split_whitespace().collect();
        let decoded = BASE64_STANDARD.decode(encoded).map_err(|_| data.error("must be base64"))?;
        Ok(Some(Pem::Inline(decoded)))
    }

    /// This field as JSON, with its numbers and booleans, for passing on to another program.
    pub fn json(&self) -> Value {
        let typed = yaml::parse_last_key_wins(&self.file.text, Scalars::Kubernetes);
        let typed = typed.unwrap_or_default();
        let root = typed.get(self.document).map_or(&Value::Null, |document| &document.value);
        let value = self.place.0.iter().fold(root, |value, step| match step {
            PathStep::Index(index) => &value[index],
            PathStep::Field(key) | PathStep::Key(key) => &value[key],
        });
        value.clone()
    }
}
