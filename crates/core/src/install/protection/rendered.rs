//! Protects the objects in a tenant's namespaces that are of the kinds the provider renders.

use super::peers::forbid_open_peers;
use super::{WRITES, caller_variables, list, may, routine_requests};
use crate::boundary::Allowance;
use crate::guardrail::cel::literal;
use crate::install::policy::{Scope, denying, rule};
use crate::install::protection_texts as texts;
use crate::keys;
use crate::kinds::{self, ManagedKind};
use crate::object::Object;

pub fn policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    // Take the name from the object, because a deletecollection request has no `request.name`.
    program.define("name", "(object == null ? oldObject : object).metadata.name");
    program.define("own", format!("{} + [string(request.namespace)]", list(keys::NAMESPACES, ",")));
    program.forbid(
        // Allow deletes once the namespace is terminating: the namespace controller must remove
        // these objects, or a purge never ends.
        "(variables.name == 'tenancy' || variables.name.matches('^tenancy[-:]')) && \
         !(object == null && has(namespaceObject.metadata.deletionTimestamp))",
        &format!("request.kind.kind + ' ' + variables.name + {}", literal(texts::OWN_NAME)),
    );

    program.define(
        "accounts",
        format!(
            "'{}' in variables.marks ? {} + [string(request.namespace)] : variables.own",
            keys::ACCOUNT_NAMESPACES,
            list(keys::ACCOUNT_NAMESPACES, ",")
        ),
    );
    let [members, allowed] = [keys::MEMBERS, keys::ALLOWED_SUBJECTS].map(|key| list(key, r"\n"));
    program.define("members", format!("{members} + {allowed}"));
    program.define(
        "outsiders",
        // The platform's own bindings can have thousands of subjects, and the rule above guards
        // them. They are told by name: the message below is evaluated for every caller, and a
        // message cannot use the authorizer, as `variables.exempt` does.
        "variables.name.startsWith('tenancy-') ? [] : object.?subjects.orValue([]).filter(s, \
         !(oldObject != null && s in oldObject.?subjects.orValue([])) && \
         !(s.kind == 'ServiceAccount' ? \
           s.?namespace.orValue(request.namespace) in variables.accounts || \
             'ServiceAccount ' + s.namespace + '/' + s.name in variables.members : \
           s.kind + ' ' + s.name in variables.members || variables.accounts.exists(n, n != '' && \
             (s.kind == 'Group' ? s.name == 'system:serviceaccounts:' + n : \
              s.name.startsWith('system:serviceaccount:' + n + ':')))))",
    );
    program.forbid(
        &format!(
            "request.resource.resource == 'rolebindings' && object != null && !({}) && \
             size(variables.outsiders) > 0",
            may(Allowance::Outsiders)
        ),
        &format!(
            "string(variables.outsiders[0].kind) + ' ' + string(variables.outsiders[0].name) + \
             ('{}' in variables.marks ? {} : {})",
            keys::ACCOUNT_NAMESPACES,
            literal(texts::OUTSIDE_ENVIRONMENT),
            literal(texts::OUTSIDE_TENANT)
        ),
    );

    forbid_open_peers(&mut program);

    let protected = kinds::by_group(ManagedKind::namespaced().map(|managed| &managed.kind));
    let requests = protected.iter().map(|(group, resources)| rule(group, resources, WRITES));
    let scope = Scope::in_tenants(requests.collect());
    let except = Some(routine_requests(
        "(object.metadata.name == 'tenancy' || object.metadata.name.startsWith('tenancy-'))",
    ));
    denying("tenancy-protection", &Scope { except, ..scope }, &program)
}
