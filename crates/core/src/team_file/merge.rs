//! Joins two sets of a tenant's arguments, such as a team's and the platform's.

use serde_json::{Value, json};

use crate::model::Tenant;
use crate::object::{elements, entries};
use crate::problem::{Path, PathStep};
use crate::schema::{Block, Declared, Field, Schema};

/// The one list of blocks whose entries are joined by name. Any other is one argument.
pub(super) const ENVIRONMENT: &str = "environment";

/// Adds to the arguments `into` those of `more`. Returns each argument that both set; there `into` wins. To set one
/// to false or to an empty list is to set it.
pub fn merge(into: &mut Value, more: &Value) -> Vec<Path> {
    let mut conflicts = Vec::new();
    merge_blocks(Tenant::block(), into, more, &Path::default(), &mut conflicts);
    conflicts
}

/// The arguments of a `tenancy_tenant` together with those in its `spec`, and each that is in both.
pub fn with_spec(mut arguments: Value, spec: &Value) -> (Value, Vec<Path>) {
    let mut spec = Tenant::block().typed(spec);
    if let Value::Object(given) = &mut spec {
        // The resource has to have a `name` of its own.
        given.retain(|key, value| {
            key != super::ORIGIN && !(key == "name" && arguments["name"] == *value)
        });
    }
    // A decoded file has an empty value for all that it leaves out, and a resource an empty list for a repeatable
    // block that is not there.
    drop_where(Tenant::block(), &mut spec, is_left_out);
    drop_where(Tenant::block(), &mut arguments, |field, value| {
        field.schema.block().is_some() && *value == json!([])
    });
    let conflicts = merge(&mut arguments, &spec);
    (arguments, conflicts)
}

/// Takes each argument that `picks` out of `document`, at any depth.
fn drop_where(block: &Block, document: &mut Value, picks: fn(&Field, &Value) -> bool) {
    let Value::Object(arguments) = document else { return };
    arguments.retain(|name, value| {
        let Some(field) = block.field(name) else { return true };
        if let Some(inner) = field.schema.block() {
            let blocks = match &mut *value {
                Value::Array(blocks) => blocks,
                block => std::slice::from_mut(block),
            };
            for block in blocks {
                drop_where(inner, block, picks);
            }
        }
        !picks(field, value)
    });
}

fn merge_blocks(
    block: &Block,
    into: &mut Value,
    more: &Value,
    at: &Path,
    conflicts: &mut Vec<Path>,
) {
    for (name, more) in entries(more) {
        let field = block.field(name);
        if field.is_some() && more.is_null() {
            continue;
        }
        if into.is_null() {
            *into = json!({});
        }
        // A value of the wrong type stays, for the decoder to report.
        let Some(into) = into.as_object_mut() else { return };
        let own = into.entry(name).or_insert(Value::Null);
        let at = at.fields(name);
        match field.map(|it| (&it.schema, it.nullable)) {
            Some(_) if own.is_null() => *own = more.clone(),
            Some((Schema::Block(inner), false)) if more.is_object() => {
                merge_blocks(inner, own, more, &at, conflicts);
            }
            Some((Schema::Map(_), false)) if own.is_object() && more.is_object() => {
                for (key, value) in entries(more).filter(|(_, it)| !it.is_null()) {
                    match &mut own[key] {
                        place @ Value::Null => *place = value.clone(),
                        _ => conflicts.push(at.join(PathStep::Key(key.clone()))),
                    }
                }
            }
            Some((Schema::List(element), _))
                if name == ENVIRONMENT && own.is_array() && more.is_array() =>
            {
                let Some(inner) = element.block() else { continue };
                *own = merge_by_name(inner, elements(own), elements(more), &at, conflicts);
            }
            Some(_) => conflicts.push(at),
            None => *own = more.clone(),
        }
    }
}

/// The blocks of `more` in their order, each joined with its namesake among `own`, and then the rest of those.
fn merge_by_name(
    block: &Block,
    own: &[Value],
    more: &[Value],
    at: &Path,
    conflicts: &mut Vec<Path>,
) -> Value {
    let mut rest = own.to_vec();
    let mut merged = Vec::new();
    for (index, entry) in more.iter().enumerate() {
        let Some(position) =
            rest.iter().position(|it| it.is_object() && it["name"] == entry["name"])
        else {
            merged.push(entry.clone());
            continue;
        };
        let (mut joined, mut entry) = (rest.remove(position), entry.clone());
        entry.as_object_mut().and_then(|it| it.remove("name"));
        merge_blocks(block, &mut joined, &entry, &at.join(PathStep::Index(index)), conflicts);
        merged.push(joined);
    }
    merged.into_iter().chain(rest).collect()
}

/// Whether to give `field` this `value` means the same as to leave it out.
pub fn is_left_out(field: &Field, value: &Value) -> bool {
    match (&field.schema, value) {
        (_, Value::Null) => true,
        _ if field.nullable => false,
        (Schema::Block(inner), Value::Object(given)) => given
            .iter()
            .all(|(name, value)| inner.field(name).is_some_and(|it| is_left_out(it, value))),
        (Schema::List(_) | Schema::Set(_), Value::Array(all)) => all.is_empty(),
        (Schema::Map(_), Value::Object(all)) => all.is_empty(),
        (Schema::Bool, Value::Bool(is_set)) => !is_set,
        _ => false,
    }
}

/// A valid `document` of `block`, without what [is as good as left out](is_left_out).
pub fn without_empty(block: &Block, document: &Value) -> Value {
    let mut document = document.clone();
    drop_where(block, &mut document, is_left_out);
    document
}

/// A valid `document` of `block`, with an empty value for each argument that it leaves out, unless that would
/// mean something else.
pub fn with_empty(block: &Block, document: &Value) -> Value {
    let argument = |field: &Field| {
        let value = match (&field.schema, &document[field.name]) {
            (_, Value::Null) if field.nullable => Value::Null,
            (Schema::Block(inner), value) => with_empty(inner, value),
            (Schema::List(element), Value::Array(blocks))
                if let Schema::Block(inner) = &**element =>
            {
                blocks.iter().map(|nested| with_empty(inner, nested)).collect()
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
