//! The ValidatingAdmissionPolicy of a `tenancy_policy`.
//!
//! Each of the user's expressions is a validation by itself, and each message is plain text. So
//! neither can change what the policy covers.

use serde_json::{Value, json};

use super::policy::{Scope, binding, is_platform, policy, rule};
use super::protection::IS_CONTROLLER;
use crate::guardrail::cel::Program;
use crate::guardrail::{Enforcement, JudgedKind};
use crate::kinds::ManagedKind;
use crate::model::Policy;
use crate::object::{Kind, Object, ObjectId, elements};
use crate::{keys, words};

const POD: &str = "variables.pod";

/// What Kubernetes makes in every namespace or for every Service. Without the account `default`, no
/// pod could start.
const MADE_BY_KUBERNETES: [&str; 5] =
    ["serviceaccounts", "configmaps", "secrets", "endpoints", "endpointslices"];

/// CEL for whether an update changes no more than finalizers, owners and the number of replicas.
const CHANGES_NO_CONTENT: &str = "\
    object.metadata.?labels == oldObject.metadata.?labels && \
    object.metadata.?annotations == oldObject.metadata.?annotations && \
    [object, oldObject].all(o, \
    o.all(k, k in ['metadata', 'spec', 'status'] || object[?k] == oldObject[?k]) && \
    o.?spec.orValue({}).all(k, k == 'replicas' || object.?spec[?k] == oldObject.?spec[?k]))";

/// The binding and the policy of the `tenancy_policy` called `name`.
pub fn ids(name: &str) -> [ObjectId; 2] {
    [Kind::POLICY_BINDING, Kind::POLICY].map(|kind| kind.named(&format!("tenancy-policy-{name}")))
}

pub fn trial_id(name: &str) -> ObjectId {
    Kind::POLICY.named(&format!("tenancy-trial-{name}"))
}

/// The objects of `custom`, whose kinds the cluster serves as `kinds`. They are in the order of
/// writing: new rules are never enforced more strictly than was asked for, nor are old ones.
pub fn objects(custom: &Policy, kinds: &[Kind]) -> [Object; 2] {
    let mut covered = kinds.to_vec();
    if custom.covers_pods() {
        let others = JudgedKind::workloads().filter(|it| !kinds.contains(&it.kind));
        covered.extend(others.map(|it| it.kind.clone()));
    }
    let [binding_id, policy_id] = ids(&custom.name);
    let action = match custom.enforcement {
        Enforcement::Deny => "Deny",
        Enforcement::Warn => "Warn",
        Enforcement::Audit => "Audit",
    };
    let binding = Object::new(binding_id, binding(&policy_id.name, action, &json!({})).body());
    let policy = with_rules(&policy_id, custom, covered.iter().map(requests).collect(), None);
    if custom.enforcement == Enforcement::Deny { [policy, binding] } else { [binding, policy] }
}

/// A policy with the same rules that is never bound. Kubernetes checks its expressions against the
/// schemas of `kinds`, which it does only for exact versions, and not through a variable.
pub fn trial(custom: &Policy, kinds: &[Kind]) -> Object {
    let exactly = |kind: &Kind| {
        let mut requests = requests(kind);
        requests["apiVersions"] = json!([kind.api_version.rsplit('/').next()]);
        requests
    };
    let pod = kind_with_pods(kinds).map(template_in);
    with_rules(&trial_id(&custom.name), custom, kinds.iter().map(exactly).collect(), pod.as_deref())
}

/// What Kubernetes has found wrong with the live `trial`, or `None` if it has not looked yet.
///
/// It checks each expression against each kind. A rule that tests `object.kind` is right though it
/// does not fit the other kinds, so only one that fits none counts.
pub fn type_errors(custom: &Policy, kinds: &[Kind], trial: &Object) -> Option<Vec<String>> {
    let Value::Object(status) = &trial.body()["status"] else { return None };
    if status.get("observedGeneration") != Some(&trial.body()["metadata"]["generation"]) {
        return None;
    }
    let warnings = elements(&status.get("typeChecking")?["expressionWarnings"]);
    let errors = custom.rule.iter().enumerate().filter_map(|(index, rule)| {
        let field = format!("spec.validations[{index}].expression");
        let warning = warnings.iter().find(|it| it["fieldRef"] == field)?["warning"].as_str()?;
        let misfits = |kind: &Kind| has_error_for(kind, warning);
        let is_wrong = match kind_with_pods(kinds) {
            Some(kind) if rule.expression.reads(POD) => misfits(kind),
            _ => kinds.iter().all(misfits),
        };
        is_wrong.then(|| format!("rule[{index}]: {}", warning.trim()))
    });
    Some(errors.collect())
}

/// Whether a `warning` of the type checker has a true error for `kind`. The checker's schemas lack
/// every field that holds quantities.
fn has_error_for(kind: &Kind, warning: &str) -> bool {
    const QUANTITIES: [&str; 6] =
        ["limits", "requests", "overhead", "sizeLimit", "hard", "capacity"];
    let is_false =
        |line: &str| QUANTITIES.iter().any(|it| line.ends_with(&format!("undefined field '{it}'")));
    // The first error for each kind has the kind before it, and the lines between quote the rule.
    let mut current = "";
    warning.lines().filter(|line| !line.starts_with(" | ")).any(|line| {
        if let Some((_, rest)) = line.split_once(", Kind=") {
            current = rest.split(':').next().unwrap_or_default();
        }
        current == kind.name && line.contains("ERROR:") && !is_false(line)
    })
}

/// The kind that `variables.pod` has its type from in a trial.
fn kind_with_pods(kinds: &[Kind]) -> Option<&Kind> {
    JudgedKind::workloads().find_map(|workload| kinds.iter().find(|kind| **kind == workload.kind))
}

/// CEL for the pod or the pod template in an object of the workload `kind`.
fn template_in(kind: &Kind) -> String {
    let workload = JudgedKind::workloads().find(|it| it.kind == *kind);
    words::join(
        ["object"].into_iter().chain(workload.into_iter().flat_map(JudgedKind::template_fields)),
        ".",
    )
}

fn requests(kind: &Kind) -> Value {
    let debug = (*kind == Kind::POD).then_some("pods/ephemeralcontainers");
    let resources: Vec<_> = [&*kind.plural].into_iter().chain(debug).collect();
    let mut requests = rule(kind.group(), &resources, &["CREATE", "UPDATE"]);
    // A namespace selector matches every object that is in no namespace.
    requests["scope"] = "Namespaced".into();
    requests
}

/// With a `pod_path`, the rules have that in place of `variables.pod`.
fn with_rules(
    id: &ObjectId,
    custom: &Policy,
    requests: Vec<Value>,
    pod_path: Option<&str>,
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
    let mut program = Program::default();
    program.define("pod", pod);
    program.define("tenant", format!("namespaceObject.metadata.labels['{}']", keys::TENANT));
    let validations = custom.rule.iter().map(|rule| {
        let expression = rule.expression.as_str().replace(POD, pod_path.unwrap_or(POD));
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
