//! The MutatingAdmissionPolicy that gives a pod its tenant's default node selector.
//!
//! It changes pods alone. If it changed a ReplicaSet's template, the Deployment's controller would
//! no longer recognise that ReplicaSet, and would make new ones without end.

use serde_json::json;

use super::policy::{has_label, rule};
use crate::guardrail::Rule;
use crate::guardrail::blocks::scheduling::{ANY_TAINT, DEFAULT_RULE, TOLERATION_RULE};
use crate::keys;
use crate::object::{Kind, Object};

const NAME: &str = "tenancy-node-selector";

const PATCH: &str = "size(variables.labels) == 0 ? [] : \
    (has(object.spec.nodeSelector) ? [] : \
    [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}]) + \
    variables.labels.map(l, JSONPatch{op: 'add', \
    path: '/spec/nodeSelector/' + jsonpatch.escapeKey(l[0]), value: l[1]}) + \
    (has(object.spec.tolerations) ? [] : \
    [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}]) + \
    variables.taints.map(k, JSONPatch{op: 'add', \
    path: '/spec/tolerations/-', value: {'key': string(k), 'operator': 'Exists'}})";

/// The policy and its binding, in the version in which the cluster serves `policies`.
pub fn objects(policies: &Kind) -> [Object; 2] {
    let list = |rule: &Rule| {
        format!(
            "namespaceObject.metadata.?annotations[?'{}'].orValue('').split(',').filter(e, e != '')",
            rule.annotation()
        )
    };
    let labels = format!(
        "{}.map(e, e.split('=')).filter(l, !object.spec.?nodeSelector[?l[0]].hasValue())",
        list(&DEFAULT_RULE)
    );
    let taints = format!(
        "{}.filter(k, k != '{ANY_TAINT}' && \
         !object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == k))",
        list(&TOLERATION_RULE)
    );
    let policy = json!({ "spec": {
        // If it fails, the guardrail refuses the pod and shows what to add.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": has_label(keys::FILLS_NODE_SELECTOR),
            "objectSelector": {},
            "resourceRules": [rule("", &["pods"], &["CREATE"])],
        },
        "variables": [
            { "name": "labels", "expression": labels },
            { "name": "taints", "expression": taints },
        ],
        "mutations": [{ "patchType": "JSONPatch", "jsonPatch": { "expression": PATCH } }],
    } });
    let bindings =
        Kind { api_version: policies.api_version.clone(), ..Kind::MUTATING_POLICY_BINDING };
    [
        Object::from_json(policies.named(NAME), policy),
        Object::from_json(bindings.named(NAME), json!({ "spec": { "policyName": NAME } })),
    ]
}
