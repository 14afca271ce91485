//! Keeps all tenants' [`Reservations`] in the variables of one admission policy.
//!
//! To copy them to every namespace would make each tenant's apply write to all the others. They are
//! written as JSON, which CEL reads as constant maps of strings.

use serde_json::{Map, Value, json};

use crate::guardrail::{Holders, RESERVATIONS, Reservations};
use crate::object::{Kind, Object, ObjectId, elements};
use crate::words;

/// The variables for [`Reservations::parts`]. Each lists others, whose names add a number.
const VARIABLES: [&str; 2] = ["names", "patterns"];
/// CEL parses no expression of more than 100,000 characters.
const MAX_BYTES: usize = 64 << 10;

pub fn id() -> ObjectId {
    Kind::POLICY.named(RESERVATIONS)
}

/// The names and expressions of the variables that hold `reservations`.
pub(super) fn variables(reservations: &Reservations) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (name, holders) in VARIABLES.into_iter().zip(reservations.parts()) {
        let maps = split(holders);
        let list =
            words::join((0..maps.len()).map(|it| format!("dyn(variables.{name}{it})")), ", ");
        let numbered = maps.into_iter().enumerate();
        variables.extend(numbered.map(|(it, map)| (format!("{name}{it}"), map.to_string())));
        variables.push((name.to_owned(), format!("[{list}]")));
    }
    variables
}

/// `holders` as JSON objects that each fit into an expression.
fn split(holders: &Holders) -> Vec<Value> {
    let mut maps = Vec::new();
    let mut map = Map::new();
    let mut bytes = 0;
    for (key, tenants) in holders {
        let size = json!({ key: tenants }).to_string().len();
        if bytes + size > MAX_BYTES {
            maps.push(Value::Object(std::mem::take(&mut map)));
            bytes = 0;
        }
        map.insert(key.clone(), json!(tenants));
        bytes += size;
    }
    maps.push(Value::Object(map));
    maps
}

/// The reservations in the live `policy`, as far as they can be read.
pub fn read(policy: &Object) -> Reservations {
    let holders = |prefix: &str| {
        let has_prefix = |it: &&Value| it["name"].as_str().is_some_and(|it| it.starts_with(prefix));
        let variables = elements(&policy["spec"]["variables"]).iter().filter(has_prefix);
        let parse = |it: &Value| serde_json::from_str::<Holders>(it["expression"].as_str()?).ok();
        variables.filter_map(parse).flatten().collect()
    };
    Reservations::from_parts(VARIABLES.map(holders))
}
