//! Builds ValidatingAdmissionPolicies and their bindings. Every default is spelt out, so that they
//! equal what the API server stores.
//!
//! No policy has a `paramKind`, because the API server's informer for parameters can die when the
//! last binding is deleted (kubernetes#130887).

use serde_json::{Value, json};

use crate::guardrail::cel::Program;
use crate::keys;
use crate::object::{Kind, Object};

/// The subresources that change a pod's spec. A request to either sends the whole pod.
pub const POD_SPEC_SUBRESOURCES: [&str; 2] = ["pods/ephemeralcontainers", "pods/resize"];

/// The requests that a policy applies to.
pub struct Scope {
    pub rules: Vec<Value>,
    pub namespaces: Value,
    pub objects: Value,
    /// CEL for requests that the policy would admit in any case, and can skip. Skipping saves time:
    /// the API server evaluates every variable of every message even for a request that passes.
    pub except: Option<String>,
}

impl Scope {
    /// The requests that `rules` match, in any namespace or none.
    pub fn anywhere(rules: Vec<Value>) -> Self {
        Self { rules, namespaces: json!({}), objects: json!({}), except: None }
    }

    /// The requests that `rules` match, in any tenant's namespace.
    pub fn in_tenants(rules: Vec<Value>) -> Self {
        Self { namespaces: has_label(keys::TENANT), ..Self::anywhere(rules) }
    }
}

/// CEL for whether the caller is the platform: one who may update Tenant records.
pub fn is_platform() -> String {
    format!("authorizer.group('{}').resource('tenants').check('update').allowed()", keys::GROUP)
}

/// A label selector for objects that have the label `key`.
pub fn has_label(key: &str) -> Value {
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
    let variables = program
        .variables
        .iter()
        .map(|(name, expression)| json!({ "name": name, "expression": expression }));
    let validations = program.validations.iter().map(|(holds, message)| {
        json!({ "expression": holds, "messageExpression": message, "reason": "Forbidden" })
    });
    let mut spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": scope.namespaces,
            "objectSelector": scope.objects,
            "resourceRules": scope.rules,
        },
        "validations": validations.collect::<Value>(),
    });
    // The API server does not store an empty list.
    if !program.variables.is_empty() {
        spec["variables"] = variables.collect();
    }
    if let Some(except) = &scope.except {
        spec["matchConditions"] =
            json!([{ "name": "concerned", "expression": format!("!({except})") }]);
    }
    Object::from_json(Kind::POLICY.named(name), json!({ "spec": spec }))
}

/// Binds `policy` to `action` in the namespaces that `selector` matches.
pub fn binding(policy: &str, action: &str, selector: &Value) -> Object {
    let spec = json!({
        "policyName": policy,
        "validationActions": [action],
        "matchResources": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": selector,
            "objectSelector": {},
        },
    });
    let name = format!("{policy}-{}", action.to_lowercase());
    Object::from_json(Kind::POLICY_BINDING.named(&name), json!({ "spec": spec }))
}

/// A policy that always denies, with its binding.
pub fn denying(name: &str, scope: &Scope, program: &Program) -> [Object; 2] {
    [policy(name, scope, program), binding(name, "Deny", &json!({}))]
}
