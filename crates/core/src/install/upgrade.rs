//! What a plan says while the install is older than this release.

use crate::guardrail::{ClusterDefaults, JudgedKind, Rules, Violation, evaluate};
use crate::object::{Object, elements};
use crate::warning::Warning;
use crate::words;

/// What each revision refuses that the one before admitted.
const NEW_REFUSALS: [(u32, &str); 9] = [
    (2, "a Service with externalIPs (services.external_ips)"),
    (3, "a system- priority class (pod_priority_classes.allowed)"),
    (3, "nodeName (scheduling.allow_node_name)"),
    (3, "a toleration of all taints, the control plane's or another tenant's pool's (scheduling)"),
    (3, "a claim that names or selects a volume (volumes.allowed)"),
    (3, "a host that another tenant lists (host_validation_config)"),
    (3, "a defaultBackend or a listener beyond the tenant's host rules (host_validation_config)"),
    (3, "useDefaultGateways, and a Gateway's addresses or defaultScope (gateways)"),
    (3, "a Flux object without serviceAccountName, or with another namespace's source (flux)"),
];

/// The warning of an install that has the older `revision`.
pub fn warning(revision: u32) -> Warning {
    let new = NEW_REFUSALS.iter().filter(|(since, _)| *since > revision);
    let detail = format!(
        "Run `tenancy install`, or let the next apply that changes anything upgrade it. Until then \
         it lacks this release's protections, and is not checked for drift.\n\n\
         After that, members can no longer write these, unless the tenant's argument in brackets \
         allows it:\n{}\n\n\
         What exists stays, and Kubernetes goes on replacing its pods. \
         `tenancy check --cluster --live` lists it.",
        words::join(new.map(|(_, what)| format!("  - {what}")), "\n")
    );
    Warning::new("The shared install is from an older provider", detail)
}

/// Whether something other than Kubernetes' own controllers would replace `pod`.
pub fn is_made_by_an_operator(pod: &Object) -> bool {
    let is_built_in = |owner: &serde_json::Value| {
        JudgedKind::workloads()
            .any(|it| owner["kind"] == *it.kind.name && owner["apiVersion"] == *it.kind.api_version)
    };
    let owners = elements(&pod["metadata"]["ownerReferences"]);
    owners.iter().any(|owner| owner["controller"] == true && !is_built_in(owner))
}

/// Warns of those `pods` in `namespace` that a rule refuses which is on by default. Admission takes
/// an operator for a member, because members tell it what to make.
pub fn of_operators_pods(
    namespace: &Object,
    pods: &[Object],
    defaults: &ClusterDefaults,
) -> Option<Warning> {
    let rules = Rules::of_namespace(namespace).ok()??;
    let line = |pod: &Object| {
        let violations = evaluate(&rules, pod.body(), None, defaults).ok()?;
        let Violation { message, .. } =
            violations.iter().find(|it| it.rule.holds_for().is_some())?;
        Some(format!("  {}: {message}", pod.id))
    };
    let lines = words::join(pods.iter().filter_map(line), "\n");
    if lines.is_empty() {
        return None;
    }
    Some(Warning::new(
        format!("{}: after the upgrade, an operator may fail to replace its pods", namespace.id),
        format!(
            "{lines}\n\nAllow that in the tenant, or list the operator's service account under \
             `privileged` in the integration config."
        ),
    ))
}
