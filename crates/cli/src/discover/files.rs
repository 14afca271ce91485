//! Reads manifests in place of a cluster.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use tenancy_core::manifest::{describe, flatten};
use tenancy_core::object::{Kind, Object, elements, entries, group_of};
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::report::discover::{self, Inventory, TeamKey};
use tenancy_core::words;
use tenancy_core::yaml::Scalars;

use crate::input::Input;

/// The kinds that stand for objects which only a controller in the cluster renders, each with its API group.
const RENDERED_LATER: [(&str, &str); 4] = [
    ("HelmRelease", "helm.toolkit.fluxcd.io"),
    ("Kustomization", "kustomize.toolkit.fluxcd.io"),
    ("Application", "argoproj.io"),
    ("ApplicationSet", "argoproj.io"),
];

pub fn read(paths: &[PathBuf], team_key: &TeamKey) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let mut unseen = Vec::new();
    for input in Input::expand(paths) {
        let input = input?;
        for document in &input.documents(Scalars::Kubernetes)? {
            for (place, object) in flatten(&document.value) {
                add(&mut inventory, &object, team_key).map_err(|(field, cause)| {
                    let line = document.line(&place.concat(&field));
                    input.unusable(Some(line), format!("{}: {cause}", describe(&object)))
                })?;
                if RENDERED_LATER.iter().any(|(kind, group)| is(&object, kind, group)) {
                    unseen.push(describe(&object));
                }
            }
        }
        eprintln!("Read {}.", input.name());
    }
    if !unseen.is_empty() {
        eprintln!(
            "unseen: any namespace, binding, quota or NetworkPolicy that comes from {}. To see those, read the \
             cluster.",
            words::list(unseen).replace(char::is_control, " ")
        );
    }
    Ok(inventory)
}

fn is(object: &Value, kind: &str, group: &str) -> bool {
    object["kind"] == kind && object["apiVersion"].as_str().map(group_of) == Some(group)
}

/// An object that cannot be placed is an error: to pass over a NetworkPolicy would give tenants that change
/// something. The error has the field at fault.
fn add(
    inventory: &mut Inventory,
    object: &Value,
    team_key: &TeamKey,
) -> Result<(), (Path, String)> {
    let Some(kind) = discover::KINDS.into_iter().find(|it| is(object, &it.name, it.group())) else {
        return Ok(());
    };
    let annotations = Path::default().fields("metadata.annotations");
    let is_read = |field: &Path| match (field.0.strip_prefix(&annotations.0[..]), team_key) {
        (Some([PathStep::Field(key)]), TeamKey::Annotation(wanted)) => key == wanted,
        (rest, _) => rest.is_none(),
    };
    if let Some((field, text)) =
        placeholders(object, &Path::default()).into_iter().find(|it| is_read(&it.0))
    {
        let cause = format!(
            "{text:?} has a variable that is not filled in; do that first, as with `flux envsubst`"
        );
        return Err((field, cause));
    }
    let text = |field, cause: &str| {
        let text = object["metadata"][field].as_str().filter(|it| !it.is_empty());
        text.ok_or_else(|| (Path::default(), cause.to_owned()))
    };
    let name = text("name", "it has no name")?;
    inventory.add(if kind == Kind::NAMESPACE {
        Object::new(kind.named(name), object).with_label(tenancy_core::keys::NAMESPACE_NAME, name)
    } else {
        let cause = "it names no namespace; render it first, as with `kustomize build`";
        Object::new(kind.within(text("namespace", cause)?, name), object)
    });
    Ok(())
}

/// Each text and each key in `value` that has a variable of Flux, Kustomize or a template, with its path below `at`.
fn placeholders<'a>(value: &'a Value, at: &Path) -> Vec<(Path, &'a str)> {
    let has_variable = |text: &&str| ["${", "$(", "{{"].iter().any(|it| text.contains(it));
    let mut found = Vec::from_iter(value.as_str().filter(has_variable).map(|it| (at.clone(), it)));
    for (index, element) in elements(value).iter().enumerate() {
        found.extend(placeholders(element, &at.join(PathStep::Index(index))));
    }
    for (key, entry) in entries(value) {
        let at = at.join(PathStep::Field(key.clone()));
        found.extend(Some(key.as_str()).filter(has_variable).map(|it| (at.clone(), it)));
        found.extend(placeholders(entry, &at));
    }
    found
}
