//! Reads a *team file*: a tenant as YAML, whose keys are the arguments of `tenancy_tenant`.
//!
//! The reader is strict: an unknown key is an error, reported with its line. So is an argument with
//! which a team could give itself more rights, unless the platform has allowed it by name.

mod allowed;
mod environments;
mod json_schema;
mod merge;
mod origin;
mod platform;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

pub use self::environments::Environments;
pub use self::merge::{is_left_out, with_empty, with_spec, without_empty};
pub use self::origin::{FileOrigin, ORIGIN};
use crate::model::{Spec, Tenant};
use crate::object::entries;
use crate::problem::{Invalid, Path, PathStep, Problem, invalid};
use crate::schema::{Declared, Decoder, type_of};
use crate::words;
use crate::yaml::{self, Document, Scalars};

/// What the platform says of a team's file.
#[derive(Default)]
pub struct Options {
    /// Arguments for a file that leaves them out.
    pub defaults: Value,
    /// The dotted names of the arguments that a file may set. `None` allows a team's own.
    pub only: Option<BTreeSet<String>>,
    /// By dotted name, the values that a file may give an argument, or the keys if that is a map.
    pub choices: BTreeMap<String, BTreeSet<String>>,
    /// Arguments that are added to the file's, and that it may not set.
    pub platform: Value,
    /// More arguments that the platform sets, as YAML. They win over `platform`.
    pub platform_yaml: Option<String>,
    pub environments: Environments,
}

/// How to read team files.
pub struct Reader {
    options: Options,
}

/// A valid file.
#[derive(Debug)]
pub struct TeamFile {
    /// The tenant's arguments, with the platform's.
    pub document: Value,
    /// Each top-level argument of the file, with its line.
    pub lines: Vec<(String, usize)>,
}

/// A fault, with its place.
#[derive(Debug)]
pub enum Error {
    InFile(yaml::Error),
    InPlatformYaml(yaml::Error),
    /// It is in `platform` or in `defaults`.
    InOptions(Problem),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InFile(error) => write!(f, "{error}"),
            Self::InPlatformYaml(error) => write!(f, "in the platform's YAML for it, {error}"),
            Self::InOptions(problem) => write!(f, "with the platform's arguments: {problem}"),
        }
    }
}

impl Reader {
    pub fn new(options: Options) -> Result<Self, Invalid> {
        let Options { defaults, only, choices, platform, .. } = &options;
        for (name, value) in [("defaults", defaults), ("platform", platform)] {
            if !value.is_null() && !value.is_object() {
                invalid!("`{name}` must be an object of a tenant's arguments");
            }
        }
        let given = entries(defaults).chain(entries(platform)).map(|(name, _)| name);
        for dotted in given.chain(only.iter().flatten()).chain(choices.keys()) {
            let mut block = Some(Tenant::block());
            for name in dotted.split('.') {
                let Some(field) = block.and_then(|block| block.field(name)) else {
                    let known =
                        block.iter().flat_map(|block| &block.fields).map(|field| field.name);
                    invalid!(
                        "a tenant has no argument {dotted:?}{}",
                        words::did_you_mean(name, known)
                    );
                };
                block = field.schema.block();
            }
        }
        let names = options.environments.named().map(|it| json!(it)).collect();
        let reader = Self { options };
        // A misspelt one would leave the cluster without those namespaces.
        if let Some(cause) = reader.why_not_a_choice("environment.name", &names) {
            invalid!("the environment {cause}");
        }
        Ok(reader)
    }

    /// The tenant in `text`, or all of its errors.
    pub fn read(&self, text: &str) -> Result<TeamFile, Vec<Error>> {
        let file = parse(text).map_err(|it| vec![Error::InFile(it)])?;
        let Some(file) = file else {
            let cause = "it is empty; write the tenant's arguments into it".into();
            return Err(vec![Error::InFile(yaml::Error { line: 1, cause })]);
        };
        let of_platform = parse(self.options.platform_yaml.as_deref().unwrap_or_default())
            .map_err(|it| vec![Error::InPlatformYaml(it)])?;
        let yaml = of_platform.as_ref().map_or(&Value::Null, |it| &it.value);
        let in_yaml = self.check_environments(yaml).into_iter().filter_map(|problem| {
            let line = of_platform.as_ref()?.line(&problem.path);
            Some(Error::InPlatformYaml(yaml::Error { line, cause: problem.to_string() }))
        });
        let in_options =
            self.check_environments(&self.options.platform).into_iter().map(Error::InOptions);
        let errors: Vec<_> = in_yaml.chain(in_options).collect();
        if !errors.is_empty() {
            return Err(errors);
        }
        let own = Tenant::block().typed(&file.value);
        let mut decoder = Decoder::default();
        self.check_allowed(Tenant::block(), &own, "", &mut decoder);
        let mut problems = decoder.into_problems();
        let mut document = self.with_platform(&own, yaml, &mut problems);
        let mut decoder = Decoder::default();
        Tenant::check(&document, &mut decoder);
        problems.extend(decoder.into_problems().into_iter().filter(Problem::is_error));
        if !problems.is_empty() {
            problems.sort_by_key(|it| file.line(&it.path));
            let place = |problem| self.place(problem, &file, of_platform.as_ref());
            return Err(problems.into_iter().map(place).collect());
        }
        self.options.environments.cut_down(&mut document);
        let line = |name: &String| (name.clone(), file.line(&Path::default().fields(name)));
        let mut lines: Vec<_> = entries(&file.value).map(|(name, _)| line(name)).collect();
        lines.sort_by_key(|(_, line)| *line);
        Ok(TeamFile { document, lines })
    }

    /// Finds the value that `problem` is about in the team's `file`, or else in what the platform has added.
    fn place(&self, problem: Problem, file: &Document, of_platform: Option<&Document>) -> Error {
        let has = |value: &Value| value_at(value, &problem.path).is_some();
        let at = |it: &Document| yaml::Error {
            line: it.line(&problem.path),
            cause: problem.to_string(),
        };
        match of_platform {
            _ if has(&file.value) => Error::InFile(at(file)),
            Some(yaml) if has(&yaml.value) => Error::InPlatformYaml(at(yaml)),
            _ if has(&self.options.platform) => Error::InOptions(problem),
            _ => Error::InFile(at(file)),
        }
    }
}

/// The one document in `text`, if it is not empty.
fn parse(text: &str) -> Result<Option<Document>, yaml::Error> {
    let mut documents = yaml::parse(&yaml::decode(text.as_bytes())?, Scalars::Text)?.into_iter();
    let Some(file) = documents.next() else { return Ok(None) };
    let fail = |at: &Document, cause: &str| {
        Err(yaml::Error { line: at.line(&Path::default()), cause: cause.into() })
    };
    if let Some(second) = documents.next() {
        return fail(&second, "a second document starts here; give each tenant its own file");
    }
    if !file.value.is_object() {
        let found = type_of(&file.value);
        return fail(
            &file,
            &format!("expected a tenant's arguments, such as `quota: small`, and found {found}"),
        );
    }
    if file.value.get("apiVersion").is_some() {
        return fail(
            &file,
            "this is a Kubernetes object, and not a tenant's arguments; `tenancy convert` reads those of MTO",
        );
    }
    Ok(Some(file))
}

fn value_at<'a>(document: &'a Value, path: &Path) -> Option<&'a Value> {
    path.0.iter().try_fold(document, |value, step| match step {
        PathStep::Field(key) | PathStep::Key(key) => value.get(key),
        PathStep::Index(index) => value.get(index),
    })
}
