//! ValidatingAdmissionPolicies and their bindings, with every default spelt out so that they equal
//! what the API server stores.
//!
//! None has a `paramKind`: its informer can die when the last binding goes (kubernetes#130887).

use serde_json::{Value, json};

use crate::guardrail::cel::Program;
use crate::keys;
use crate::object::{Kind, Object};

/// Which requests a policy is asked about.
pub struct Scope {
    pub rules: Vec<Value>,
    pub namespaces: Value,
    pub objects: Value,
}

impl Scope {
    /// These requests, in any tenant's namespace.
    pub fn in_tenants(rules: Vec<Value>) -> Self {
        Self { rules, namespaces: having(keys::TENANT), objects: json!({}) }
    }
}

/// Selects what has the label `key`.
pub fn having(key: &str) -> Value {
    json!({ "matchExpressions": [{ "key": key, "operator": "Exists" }] })
}

pub fn rule(group: &str, resources: &[&str], operations: &[&str]) -> Value {
    json!({
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": resources,
        "operations": operations,
        "scope": "*",
    })
}

pub fn policy(name: &str, scope: &Scope, program: &Program) -> Object {
    let variables =
        program.variables.iter().map(|(name, it)| json!({ "name": name, "expression": it }));
    let validations = program.validations.iter().map(|(holds, message)| {
        json!({ "expression": holds, "messageExpression": message, "reason": "Forbidden" })
    });
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": scope.namespaces,
            "objectSelector": scope.objects,
            "resourceRules": scope.rules,
        },
        "variables": variables.collect::<Value>(),
        "validations": validations.collect::<Value>(),
    });
    Object::from_json(Kind::POLICY.named(name), json!({ "spec": spec }))
}

/// Binds `policy` to `action` in the namespaces that `selector` picks.
pub fn binding(policy: &str, action: &str, selector: &Value) -> Object {
    let spec = json!({
        "policyName": policy,
        "validationActions": [action],
        "matchResources": { "matchPolicy": "Equivalent", "namespaceSelector": selector, "objectSelector": {} },
    });
    let name = format!("{policy}-{}", action.to_lowercase());
    Object::from_json(Kind::POLICY_BINDING.named(&name), json!({ "spec": spec }))
}

/// A policy that always denies, with its binding.
pub fn denying(name: &str, scope: &Scope, program: &Program) -> [Object; 2] {
    [policy(name, scope, program), binding(name, "Deny", &json!({}))]
}
