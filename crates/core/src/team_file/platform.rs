//! Adds the platform's arguments to those of a team's file.

use serde_json::{Value, json};

use super::merge::{ENVIRONMENT, merge};
use super::{Reader, environments};
use crate::model::layout::{Layout, SANDBOX, SELF_SERVICE};
use crate::model::{Environment, Tenant};
use crate::object::{elements, entries};
use crate::problem::{Path, PathStep, Problem};
use crate::schema::{Declared, Decoder};

impl Reader {
    /// A file's `own` arguments, with the platform's and the defaults. `yaml` is the platform's YAML, or null.
    pub(super) fn with_platform(
        &self,
        own: &Value,
        yaml: &Value,
        problems: &mut Vec<Problem>,
    ) -> Value {
        let mut document = Tenant::block().typed(yaml);
        merge(&mut document, &Tenant::block().typed(&self.options.platform));
        let adopts = !document["namespaces"]["adopt"].is_null();
        let is_the_teams =
            |it: &Value| elements(&own[ENVIRONMENT]).iter().any(|own| own["name"] == it["name"]);
        if let Some(Value::Array(all)) = document.get_mut(ENVIRONMENT) {
            // The platform says what holds in an environment, whether or not the team has that.
            all.retain(|it| !it["namespaces"].is_null() || is_the_teams(it));
        }
        let message = "the platform sets this; take it out of the file";
        problems.extend(
            merge(&mut document, own).into_iter().map(|path| Problem::error(path, message)),
        );
        merge_defaults(&mut document, &self.options.defaults);
        if adopts {
            problems.extend(keep_listed_adoptions(&mut document));
        }
        document
    }

    /// What is wrong with the environments among some `arguments` of the platform that list no namespace. Those are
    /// dropped for a team that lacks them, and a mistake would be dropped too.
    pub(super) fn check_environments(&self, arguments: &Value) -> Vec<Problem> {
        let mut problems = Vec::new();
        let arguments = Tenant::block().typed(arguments);
        for (index, entry) in elements(&arguments[ENVIRONMENT]).iter().enumerate() {
            if !entry.is_object() || !entry["namespaces"].is_null() {
                continue;
            }
            let at = Path::default().fields(ENVIRONMENT).join(PathStep::Index(index));
            let mut whole = entry.clone();
            whole["namespaces"] = json!(["any"]);
            let found = Decoder::read::<Environment>(&whole).err().into_iter().flat_map(|it| it.0);
            problems.extend(found.map(|it| Problem { path: at.concat(&it.path), ..it }));
            let cause = self.why_not_a_choice("environment.name", &entry["name"]);
            problems.extend(cause.map(|it| Problem::error(at.fields("name"), &it)));
        }
        problems
    }
}

/// Leaves in the platform's `adopt` only what the team lists, so that a team can let go of a namespace by itself.
///
/// A listed name is refused. The team decides what that means, so `db` for its own `shop-db` would also let it
/// take the namespace `db`.
fn keep_listed_adoptions(document: &mut Value) -> Vec<Problem> {
    let Some(layout) = Layout::as_far_as_valid(document) else { return Vec::new() };
    let stays = |name: &str| [SANDBOX, SELF_SERVICE].contains(&name) || layout.0.contains_key(name);
    let names = elements(&document["namespaces"]["adopt"]).iter().filter_map(Value::as_str);
    let listed_name = |name: &str| {
        let (full, _) = layout.0.iter().find(|(_, origin)| origin.kind() == name)?;
        let message = format!(
            "write the full name {full}; with {name:?} the team could take a namespace of that name"
        );
        Some(Problem::error(Path::default().fields("namespaces.adopt"), &message))
    };
    let problems = names.filter(|it| !stays(it)).filter_map(listed_name).collect();
    environments::retain(document.pointer_mut("/namespaces/adopt"), stays);
    problems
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
