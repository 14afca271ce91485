//! Reads a *team file*: a tenant as YAML, whose keys are the arguments of `tenancy_tenant`.
//!
//! The reader is strict: an unknown key is an error, reported with its line. So is an argument with
//! which a team could give itself more rights, unless the platform has allowed it by name.

mod allowed;
mod environments;
mod json_schema;
mod merge;
mod origin;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

pub use self::environments::Environments;
use self::merge::{ENVIRONMENT, merge};
pub use self::merge::{is_left_out, with_empty, with_spec, without_empty};
pub use self::origin::{ORIGIN, Origin};
use crate::model::layout::{Layout, SANDBOX, SELF_SERVICE};
use crate::model::{Spec, Tenant};
use crate::object::{elements, entries};
use crate::problem::{Invalid, Path, Problem, Step, invalid};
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
    /// More such arguments, as YAML. They win over `platform`.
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
        Ok(Self { options })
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
        let own = Tenant::block().typed(&file.value);
        let mut decoder = Decoder::default();
        self.check_allowed(Tenant::block(), &own, "", &mut decoder);
        let mut problems = decoder.into_problems();
        let mut document = self.with_platform(own, of_platform.as_ref(), &mut problems);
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

    /// A file's `own` arguments, with the platform's and the defaults.
    fn with_platform(
        &self,
        own: Value,
        yaml: Option<&Document>,
        problems: &mut Vec<Problem>,
    ) -> Value {
        let Options { platform, defaults, .. } = &self.options;
        let mut document = yaml.map(|it| Tenant::block().typed(&it.value)).unwrap_or_default();
        merge(&mut document, &Tenant::block().typed(platform));
        let adopts_for_the_team = !document["namespaces"]["adopt"].is_null();
        if document.is_null() {
            document = own;
        } else {
            let is_the_teams = |it: &Value| {
                elements(&own[ENVIRONMENT]).iter().any(|own| own["name"] == it["name"])
            };
            if let Some(Value::Array(all)) = document.get_mut(ENVIRONMENT) {
                // The platform says what holds in an environment, whether or not the team has that.
                all.retain(|it| !it["namespaces"].is_null() || is_the_teams(it));
            }
            let message = "the platform sets this; take it out of the file";
            problems.extend(
                merge(&mut document, &own).into_iter().map(|path| Problem::error(path, message)),
            );
        }
        merge_defaults(&mut document, defaults);
        // A team can let go of a namespace without waiting for the platform's file to follow.
        if let Some(layout) = Layout::as_far_as_valid(&document).filter(|_| adopts_for_the_team) {
            let is_listed = |reference: &str| {
                let is_there = |it| layout.0.keys().any(|name| layout.refers(&it, name));
                [SANDBOX, SELF_SERVICE].contains(&reference)
                    || reference.parse().map_or(true, is_there)
            };
            environments::retain(document.pointer_mut("/namespaces/adopt"), is_listed);
        }
        document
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
        Step::Field(key) | Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
    })
}

/// Fills in what `value` leaves out from `default`. The merge goes key by key: otherwise a file
/// could erase a default that it may not set, just by writing the enclosing block.
fn merge_defaults(value: &mut Value, default: &Value) {
    match value {
        Value::Null => *value = default.clone(),
        Value::Object(given) => {
            for (key, default) in entries(default) {
                merge_defaults(given.entry(key).or_insert(Value::Null), default);
            }
        }
        _ => {}
    }
}
