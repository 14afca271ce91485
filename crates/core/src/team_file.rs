//! Reads a *team file*: a tenant as YAML, whose keys are the arguments of `tenancy_tenant`.
//!
//! The reader is strict: an unknown key is an error, reported with its line. So is an argument with
//! which a team could give itself more rights, unless the platform has allowed it by name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{Spec, Tenant};
use crate::object::{elements, entries};
use crate::problem::{Invalid, Path, Problem, Step, invalid};
use crate::schema::{Block, Declared, Decoder, Schema, type_of};
use crate::words;
use crate::yaml::{self, Error, Scalars};

/// The arguments that are a team's own to decide, with all that is in them. Every other argument,
/// and so every new one, is the platform's: a file may set it only where `only` names it.
const TEAM_ARGUMENTS: &[&str] = &[
    "name",
    "quota",
    "description",
    "access_control.owners",
    "access_control.editors",
    "access_control.viewers",
    "namespaces.with_tenant_prefix",
    "namespaces.without_tenant_prefix",
    "namespaces.quota_weights",
    "namespaces.quota_amounts",
    "namespaces.on_delete_purge_namespaces",
    "namespaces.purge_removed",
    "namespaces.purge_only_if_empty",
    "namespaces.prune_data",
    "namespaces.sandboxes",
    "namespaces.self_service.max",
    "namespaces.self_service.ttl",
    "namespaces.self_service.owners_may_delete",
    "namespaces.data",
    "namespaces.metadata.specific.namespaces",
    "environment.name",
    "environment.namespaces",
    "environment.quota",
    "environment.access_control",
    "environment.hibernation",
    "hibernation",
    "deletion_protection",
    "template",
];

/// The blocks that only group the platform's arguments. To name one allows none of those.
const GROUPS: &[&str] = &["namespaces.metadata.common", "namespaces.metadata.sandbox"];

/// How to read team files.
pub struct Reader {
    defaults: Value,
    /// The dotted names of the arguments that a file may set. `None` allows a team's own.
    only: Option<BTreeSet<String>>,
}

impl Reader {
    /// `defaults` has arguments for a file that leaves them out.
    pub fn new(defaults: Value, only: Option<BTreeSet<String>>) -> Result<Self, Invalid> {
        if !defaults.is_null() && !defaults.is_object() {
            invalid!("`defaults` must be an object of a tenant's arguments");
        }
        let names = entries(&defaults).map(|(name, _)| name).chain(only.iter().flatten());
        for dotted in names {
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
        Ok(Self { defaults, only })
    }

    /// The valid document in `text`, or all of its errors. An omitted argument is returned as an
    /// empty value, unless empty and omitted mean different things.
    pub fn read(&self, text: &str) -> Result<Value, Vec<Error>> {
        let fail = |line, cause: &str| Err(vec![Error { line, cause: cause.to_owned() }]);
        let parsed =
            yaml::decode(text.as_bytes()).and_then(|text| yaml::parse(&text, Scalars::Text));
        let file = match &parsed.map_err(|error| vec![error])?[..] {
            [only] => only.clone(),
            [] => return fail(1, "it is empty; write the tenant's arguments into it"),
            [_, second, ..] => {
                return fail(
                    second.line(&Path::default()),
                    "a second document starts here; give each tenant its own file",
                );
            }
        };
        let first_line = file.line(&Path::default());
        if !file.value.is_object() {
            return fail(
                first_line,
                &format!(
                    "expected a tenant's arguments, such as `quota: small`, and found {}",
                    type_of(&file.value)
                ),
            );
        }
        if file.value.get("apiVersion").is_some() {
            return fail(
                first_line,
                "this is a Kubernetes object, and not a tenant's arguments; `tenancy convert` \
                 reads those of MTO",
            );
        }

        let mut document = Tenant::block().typed(&file.value);
        let mut decoder = Decoder::default();
        self.check_allowed(Tenant::block(), &document, "", &mut decoder);
        merge_defaults(&mut document, &self.defaults);
        Tenant::check(&document, &mut decoder);
        let errors = decoder.into_problems().into_iter().filter(Problem::is_error);
        let mut errors: Vec<_> = errors
            .map(|problem| Error { line: file.line(&problem.path), cause: problem.to_string() })
            .collect();
        errors.sort_by_key(|it| it.line);
        if errors.is_empty() {
            Ok(with_empty_arguments(Tenant::block(), &document))
        } else {
            Err(errors)
        }
    }

    /// Why a file may not set the argument `dotted`, if it may not.
    fn why_forbidden(&self, dotted: &str) -> Option<String> {
        let reaches = |entry: &&String| is_within(dotted, entry) || is_within(entry, dotted);
        let entries = || self.only.iter().flatten().filter(reaches);
        if let Some(only) = &self.only
            && entries().next().is_none()
        {
            let only = words::list(only);
            return Some(format!("this is not for a team's file to set, which has only {only}"));
        }
        let kept = platform_argument(dotted)?;
        if entries().any(|entry| is_within(entry, kept)) {
            return None;
        }
        Some(format!(
            "this is the platform's to set; to let a team's file set it, add {dotted:?} to `only`"
        ))
    }

    /// An argument that a file may not set, and that the default for the list of blocks at `dotted`
    /// does set. A file's list replaces the default one whole.
    fn forbidden_default(&self, block: &Block, dotted: &str) -> Option<String> {
        let default = dotted.split('.').fold(&self.defaults, |parent, name| &parent[name]);
        elements(default).iter().find_map(|element| self.first_forbidden(block, element, dotted))
    }

    fn first_forbidden(&self, block: &Block, value: &Value, prefix: &str) -> Option<String> {
        block.fields.iter().filter(|field| !value[field.name].is_null()).find_map(|field| {
            let dotted = format!("{prefix}.{}", field.name);
            match self.why_forbidden(&dotted) {
                Some(_) => Some(dotted),
                None => self.first_forbidden(field.schema.block()?, &value[field.name], &dotted),
            }
        })
    }

    /// Reports each argument that `value` sets and that a team file may not set.
    fn check_allowed(&self, block: &Block, value: &Value, prefix: &str, decoder: &mut Decoder) {
        for field in block.fields.iter().filter(|field| value.get(field.name).is_some()) {
            let dotted = format!("{prefix}{}", field.name);
            let value = &value[field.name];
            if let Some(cause) = self.why_forbidden(&dotted) {
                decoder.error_at(field.name, cause);
            } else if field.sensitive {
                decoder.error_at(
                    field.name,
                    "plans would show it; set it in HCL, from a sensitive value",
                );
            } else if field.nullable && field.schema.is_block() && value.is_null() {
                // A bare key is ambiguous: an empty block turns a rule on, and null leaves it off.
                decoder.error_at(
                    field.name,
                    "it has nothing in it; fill it in, write {} for an empty block, or remove it",
                );
            } else if let Some(inner) = field.schema.block() {
                if value.is_array()
                    && let Some(erased) = self.forbidden_default(inner, &dotted)
                {
                    let cause = format!(
                        "it would replace the default, which sets {erased}; that is not for a team's file to change"
                    );
                    decoder.error_at(field.name, cause);
                }
                decoder.within(Step::Field(field.name.to_owned()), |decoder| {
                    let prefix = format!("{dotted}.");
                    match value {
                        Value::Array(elements) => {
                            for (index, element) in elements.iter().enumerate() {
                                decoder.within(Step::Index(index), |decoder| {
                                    self.check_allowed(inner, element, &prefix, decoder);
                                    Some(())
                                });
                            }
                        }
                        _ => self.check_allowed(inner, value, &prefix, decoder),
                    }
                    Some(())
                });
            }
        }
    }
}

/// Whether the argument `dotted` is `outer`, or is inside that block.
fn is_within(dotted: &str, outer: &str) -> bool {
    dotted.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The outermost argument of the platform's that `dotted` is, or is inside.
fn platform_argument(dotted: &str) -> Option<&str> {
    let ends = dotted.match_indices('.').map(|(end, _)| end).chain([dotted.len()]);
    ends.map(|end| &dotted[..end]).find(|outer| {
        !GROUPS.contains(outer)
            && !TEAM_ARGUMENTS.iter().any(|own| is_within(outer, own) || is_within(own, outer))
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

fn with_empty_arguments(block: &Block, document: &Value) -> Value {
    let argument = |field: &crate::schema::Field| {
        let value = match (&field.schema, &document[field.name]) {
            (_, Value::Null) if field.nullable => Value::Null,
            (Schema::Block(inner), value) => with_empty_arguments(inner, value),
            (Schema::List(element), Value::Array(blocks))
                if let Schema::Block(inner) = &**element =>
            {
                blocks.iter().map(|nested| with_empty_arguments(inner, nested)).collect()
            }
            (Schema::List(_) | Schema::Set(_), Value::Null) => json!([]),
            (Schema::Map(_), Value::Null) => json!({}),
            (Schema::Bool, Value::Null) => json!(false),
            (_, value) => value.clone(),
        };
        (field.name, value)
    };
    block.fields.iter().map(argument).collect()
}
