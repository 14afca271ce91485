//! The ValidatingAdmissionPolicy of a `tenancy_policy`.
//!
//! Each of the user's expressions is a validation by itself and parses alone, and each message is plain text. So
//! neither can change what the policy covers.

use serde_json::{Value, json};

use super::policy::{POD_SPEC_SUBRESOURCES, Scope, binding, is_platform, policy, rule};
use super::protection::IS_CONTROLLER;
use crate::guardrail::cel::Program;
use crate::guardrail::{Enforcement, JudgedKind, exceptions};
use crate::kinds::ManagedKind;
use crate::model::Policy;
use crate::object::{Kind, Object, ObjectId};
use crate::{keys, words};

/// What Kubernetes makes in every namespace or for every Service. Without the account `default`, no
/// pod could start.
const MADE_BY_KUBERNETES: [&str; 5] =
    ["serviceaccounts", "configmaps", "secrets", "endpoints", "endpointslices"];

/// CEL for whether an update changes no more than finalizers and owners, or scales down.
const CHANGES_NO_CONTENT: &str = "\
    object.metadata.?labels == oldObject.metadata.?labels && \
    object.metadata.?annotations == oldObject.metadata.?annotations && \
    [object, oldObject].all(o, \
    o.all(k, k in ['metadata', 'spec', 'status'] || object[?k] == oldObject[?k]) && \
    o.?spec.orValue({}).all(k, object.?spec[?k] == oldObject.?spec[?k] || \
    (k == 'replicas' && object.spec.?replicas.orValue(1) < oldObject.spec.?replicas.orValue(1))))";

/// The binding and the policy of the `tenancy_policy` called `name`.
pub fn ids(name: &str) -> [ObjectId; 2] {
    [Kind::POLICY_BINDING, Kind::POLICY].map(|kind| kind.named(&format!("tenancy-policy-{name}")))
}

/// The objects of `custom`, whose kinds the cluster serves as `kinds`. They are in the order in
/// which to write them, so that rules which are only meant to warn are never bound to deny.
pub fn objects(custom: &Policy, kinds: &[Kind]) -> [Object; 2] {
    let covered = covered_kinds(custom, kinds);
    let [binding_id, policy_id] = ids(&custom.name);
    let action = match custom.enforcement {
        Enforcement::Deny => "Deny",
        Enforcement::Warn => "Warn",
        Enforcement::Audit => "Audit",
    };
    let binding = Object::new(binding_id, binding(&policy_id.name, action, &json!({})).body());
    let mut program = Program { variables: exceptions::variables(), ..Program::default() };
    program.define("own", exceptions::of_policy_cel(&custom.name));
    program.define("excepted", "variables.own.filter(e, size(e) > 3).map(e, e[3])");
    // A rule can end in a comment.
    let unless_lifted =
        |_, source: &str| format!("({source}\n) || variables.own.exists(e, size(e) == 3)");
    let requests = covered.iter().map(requests).collect();
    let policy = with_rules(&policy_id, custom, requests, program, unless_lifted);
    if custom.enforcement == Enforcement::Deny { [policy, binding] } else { [binding, policy] }
}

/// `kinds`, and the other workloads if `custom` covers pods.
pub(super) fn covered_kinds(custom: &Policy, kinds: &[Kind]) -> Vec<Kind> {
    let mut covered = kinds.to_vec();
    if custom.covers_pods() {
        let others = JudgedKind::workloads().filter(|it| !kinds.contains(&it.kind));
        covered.extend(others.map(|it| it.kind.clone()));
    }
    covered
}

/// CEL for the pod or the pod template in an object of the workload `kind`.
pub(super) fn template_in(kind: &Kind) -> String {
    let workload = JudgedKind::workloads().find(|it| it.kind == *kind);
    words::join(
        ["object"].into_iter().chain(workload.into_iter().flat_map(JudgedKind::template_fields)),
        ".",
    )
}

pub(super) fn requests(kind: &Kind) -> Value {
    let subresources = if *kind == Kind::POD { &POD_SPEC_SUBRESOURCES[..] } else { &[] };
    let resources = [&[&*kind.plural], subresources].concat();
    let mut requests = rule(kind.group(), &resources, &["CREATE", "UPDATE"]);
    // A namespace selector matches every object that is in no namespace.
    requests["scope"] = "Namespaced".into();
    requests
}

/// The admission policy of `custom`. `program` defines `variables.excepted`, and `rewrite` gives the CEL for
/// each rule, from its index and source.
pub(super) fn with_rules(
    id: &ObjectId,
    custom: &Policy,
    requests: Vec<Value>,
    mut program: Program,
    rewrite: impl Fn(usize, &str) -> String,
) -> Object {
    let in_tenants = json!({ "key": keys::TENANT, "operator": "Exists" });
    let conditions: Vec<_> =
        [in_tenants].into_iter().chain(custom.selector.requirements()).collect();
    let scope = Scope {
        namespaces: json!({ "matchExpressions": conditions }),
        except: Some(exempt_requests()),
        ..Scope::anywhere(requests)
    };
    let pod = format!(
        "request.kind.kind == 'Pod' ? {} : request.kind.kind == 'CronJob' ? {} : {}",
        template_in(&Kind::POD),
        template_in(&Kind::CRON_JOB),
        template_in(&Kind::DEPLOYMENT)
    );
    program.define("pod", pod);
    program.define("tenant", format!("namespaceObject.metadata.labels['{}']", keys::TENANT));
    let validations = custom.rule.iter().enumerate().map(|(index, rule)| {
        let expression = rewrite(index, rule.expression.as_str());
        json!({ "expression": expression, "message": rule.message.trim(), "reason": "Forbidden" })
    });
    let mut object = policy(&id.name, &scope, &program);
    object.set(&["spec", "validations"], validations.collect::<Value>());
    object
}

/// CEL for the requests that no policy may stop: the provider's own, and those that it takes to
/// scale, replace or delete what exists.
fn exempt_requests() -> String {
    let managed =
        ManagedKind::namespaced().map(|it| format!("{}/{}", it.kind.group(), it.kind.plural));
    let is_managed = format!(
        "request.resource.?group.orValue('') + '/' + request.resource.resource in {:?}",
        managed.collect::<Vec<_>>()
    );
    // The protection policy keeps these names for the provider.
    let has_own_name = "(object.metadata.?name.orValue('') + '-').startsWith('tenancy-')";
    let is_templated = format!(
        "[object, oldObject].exists(o, o != null && o.metadata.?labels[?'{}'].hasValue())",
        keys::TEMPLATE
    );
    format!(
        "(request.operation == 'UPDATE' && ({IS_CONTROLLER} || ({CHANGES_NO_CONTENT}))) || \
         (request.resource.resource in {MADE_BY_KUBERNETES:?} && ({IS_CONTROLLER})) || \
         ({is_managed} && ({has_own_name})) || (({is_managed} || {is_templated}) && {})",
        is_platform()
    )
}
