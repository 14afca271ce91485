//! The probe: a policy that reveals whether the API server's admission has caught up with a change.
//!
//! A new policy takes about 0.6 s to take effect, and a change to a namespace up to 0.1 s. The
//! probe refuses one particular dry run, with a message that gives the probe's *epoch* (a counter)
//! and the resource version of the namespace as admission sees it. An install writes the probe last
//! and with a new epoch, and waits until a refusal shows that epoch.

use serde_json::json;

use super::policy::{Scope, denying, rule};
use crate::guardrail::cel::Program;
use crate::object::{Kind, Object, ObjectId};

const NAME: &str = "tenancy-probe";

pub fn id() -> ObjectId {
    Kind::POLICY.named(NAME)
}

/// The policy and its binding.
pub(super) fn objects(epoch: u32) -> [Object; 2] {
    let mut request = rule("", &["limitranges"], &["CREATE"]);
    request["resourceNames"] = json!([NAME]);
    let message = format!(
        "'{NAME} ' + string(variables.epoch) + ' ' + namespaceObject.metadata.resourceVersion"
    );
    let program = Program {
        variables: vec![("epoch".into(), epoch.to_string())],
        validations: vec![("false".into(), message)],
    };
    denying(NAME, &Scope::anywhere(vec![request]), &program)
}

/// The epoch of the live `policy`.
pub fn epoch_of(policy: &Object) -> u32 {
    let expression = policy["spec"]["variables"][0]["expression"].as_str();
    expression.and_then(|epoch| epoch.parse().ok()).unwrap_or_default()
}

/// The live `policy` with its epoch raised, and all else as its provider wrote it.
pub fn at_next_epoch(policy: &Object) -> Object {
    let mut body = policy.body().clone();
    if let Some(epoch) = body.pointer_mut("/spec/variables/0/expression") {
        *epoch = epoch_of(policy).wrapping_add(1).to_string().into();
    }
    Object::from_json(id(), body)
}

/// The object whose creation in `namespace`, as a dry run, the probe refuses.
pub fn request(namespace: &str) -> Object {
    Object::from_json(
        Kind::LIMIT_RANGE.within(namespace, NAME),
        json!({ "spec": { "limits": [] } }),
    )
}

/// The epoch and the namespace's resource version in the `message` of a refusal.
pub fn parse_refusal(message: &str) -> Option<(u32, &str)> {
    let (epoch, version) = message.rsplit_once(&format!(": {NAME} "))?.1.split_once(' ')?;
    Some((epoch.parse().ok()?, version))
}
