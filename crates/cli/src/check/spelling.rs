//! Refuses the mistakes in a record's file that would otherwise mean "allow all".

use serde_json::Value;
use tenancy_core::model::{IntegrationConfig, Tenant, Workspace};
use tenancy_core::object::entries;
use tenancy_core::problem::{Path, PathStep};
use tenancy_core::resolve::TenantRules;
use tenancy_core::schema::{Block, Declared};
use tenancy_core::{keys, words};

use crate::convert::MTO;
use crate::convert::misspelling::{IntendedType, intended_type};
use crate::declared::Entry;
use crate::input::Unusable;

/// Fails on a misspelt kind of record, and on a record with a rule that is misspelt or misplaced.
pub fn check(entry: &Entry<'_>) -> Result<(), Unusable> {
    let object = entry.object();
    let kind = object["kind"].as_str().unwrap_or_default();
    let kinds = ["Tenant", "Workspace", "IntegrationConfig", "Policy"];
    if let Some(IntendedType { group, kind }) =
        intended_type(entry.group(), kind, &[keys::GROUP, MTO], &kinds)
    {
        let cause = format!("there is no such kind; did you mean {kind} of {group}?");
        return Err(entry.unusable(&Path::default(), cause));
    }
    let (block, kind) = match object {
        Value::Null => return Ok(()),
        _ if entry.stands_for::<Tenant>() => (Tenant::block(), "a Tenant"),
        _ if entry.is::<Workspace>() => (Workspace::block(), "a Workspace"),
        _ if entry.is::<IntegrationConfig>() => {
            (IntegrationConfig::block(), "an IntegrationConfig")
        }
        _ => return Ok(()),
    };
    if !object["spec"].is_object() && entry.stands_for::<Tenant>() {
        return Err(entry.unusable(&Path::default().fields("spec"), "a Tenant needs a spec"));
    }
    misplaced_rule(block, object).map_or(Ok(()), |(field, fix)| {
        Err(entry.unusable(&field, format!("{field} is not a field of {kind}{fix}")))
    })
}

/// Finds a rule that is misspelt or misplaced, and so would silently mean "allow all". Returns its
/// path and a hint. Other unknown keys are ignored, because MTO has fields that the provider lacks.
fn misplaced_rule(block: &Block, record: &Value) -> Option<(Path, String)> {
    let rules = TenantRules::arguments(false).into_iter().filter(|name| *name != "name");
    let rules: Vec<_> = rules.filter_map(|name| block.field(name)).collect();
    let rule_keys = || rules.iter().map(|field| field.key.as_str());
    let is_block = |value: &Value| value.is_object() || value[0].is_object();
    let in_spec = block.unknown_in(&record["spec"]).into_iter();
    let top_level = entries(record).map(|(key, _)| key.clone());
    in_spec.map(|pointer| format!("spec{pointer}")).chain(top_level).find_map(|pointer| {
        let steps: Vec<_> = pointer.split('/').collect();
        let rule = steps.get(1).and_then(|key| rules.iter().find(|field| field.key == *key));
        let fix = match (&steps[..], rule.and_then(|field| field.schema.block())) {
            // The rule's value is not a block, which the decoder reports with a better message.
            ([_, key, ..], Some(_)) if !is_block(&record["spec"][key]) => return None,
            ([_, _, .., key], Some(block)) => {
                words::did_you_mean(key, block.fields.iter().map(|field| field.key.as_str()))
            }
            (["spec", key], _) => {
                format!("; did you mean {:?}?", words::closest(key, rule_keys())?)
            }
            _ => format!("; it belongs at spec.{}", words::closest(steps.last()?, rule_keys())?),
        };
        Some((Path(steps.into_iter().map(|step| PathStep::Field(step.to_owned())).collect()), fix))
    })
}
