//! Freezes the namespaces that have the label [`keys::CORDONED`].

use super::{IS_CONTROLLER, RUNS_PODS, caller_variables};
use crate::guardrail::cel::literal;
use crate::install::policy::{Scope, denying, has_label, rule};
use crate::install::protection_texts::CORDONED;
use crate::keys;
use crate::object::Object;

/// CEL for a request by which an add-on keeps pods running, and which changes no workload: it evicts,
/// deletes, binds or annotates a pod, reports a status or an Event, or writes an object that a pod owns.
const IS_UPKEEP: &str = "\
    request.operation != 'CONNECT' && (\
    request.?subResource.orValue('') in ['binding', 'eviction', 'status'] || \
    request.resource.resource == 'events' || \
    (request.resource.group == '' && request.resource.resource == 'pods' && \
      (object == null || (oldObject != null && object.spec == oldObject.spec))) || \
    (request.resource.group.contains('.') && !request.resource.group.endsWith('.k8s.io') && \
      [object, oldObject].all(o, o == null || \
        o.metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'Pod'))))";

/// CEL for whether the caller may make this request in every namespace. A team and its deployers have
/// their rights by RoleBindings.
const IS_CLUSTER_WIDE: &str = "\
    {'CREATE': ['create'], 'UPDATE': ['patch', 'update'], 'DELETE': ['delete']}[request.operation]\
    .exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource)\
      .subresource(request.?subResource.orValue('')).check(verb).allowed())";

pub fn policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    program.define("isUpkeep", IS_UPKEEP);
    program.define("isClusterWide", IS_CLUSTER_WIDE);
    // Operators must be able to remove their finalizers, or a purge never ends.
    program.forbid(
        "!has(namespaceObject.metadata.deletionTimestamp) && \
         !(variables.isUpkeep && !variables.barred && variables.isClusterWide)",
        &literal(CORDONED),
    );
    // `*/*` has the subresources too, and CONNECT is `exec`, `attach`, `port-forward` and `proxy`.
    let mut everything = rule("*", &["*/*"], &["*"]);
    everything["scope"] = "Namespaced".into();
    let scope = Scope {
        namespaces: has_label(keys::CORDONED),
        except: Some(format!("{IS_CONTROLLER} || {RUNS_PODS}")),
        ..Scope::anywhere(vec![everything])
    };
    denying("tenancy-cordon", &scope, &program)
}
