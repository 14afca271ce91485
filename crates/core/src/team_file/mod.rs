//! Reads a *team file*: a tenant as YAML, whose keys are the arguments of `tenancy_tenant`.
//!
//! The reader is strict: an unknown key is an error, reported with its line. So is an argument with
//! which a team could give itself more rights, unless the platform has allowed it by name.

mod allowed;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{Spec, Tenant};
use crate::object::entries;
use crate::problem::{Invalid, Path, Problem, invalid};
use crate::schema::{Block, Declared, Decoder, Schema, type_of};
use crate::words;
use crate::yaml::{self, Error, Scalars};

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
