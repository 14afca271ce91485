//! Protects the Namespace objects themselves from members whose custom roles can edit them.

use super::previews::is_preview;
use super::{OPENSHIFT_API_SERVER, WRITES, caller_variables, may, routine_requests};
use crate::boundary::Allowance;
use crate::guardrail::cel::literal;
use crate::install::policy::{Scope, denying, has_label, rule};
use crate::install::protection_texts;
use crate::install::self_service;
use crate::keys;
use crate::object::Object;
use crate::rbac::self_service::{CONFINED, OWNER};

pub fn policy() -> [Object; 2] {
    // Ignore the annotations of a namespace that is not a tenant's yet: anyone may have written
    // them.
    let mut program = caller_variables(&format!(
        "(oldObject != null && oldObject.metadata.?labels[?'{}'].hasValue() ? \
         oldObject : dyn({{'metadata': {{}}}}))",
        keys::TENANT
    ));
    let barred = literal(
        "the platform's namespace_access_policy does not let you change a tenant's namespace",
    );
    program.validations.push(("!variables.barred".into(), barred));
    program.validations.push((
        // Admit a namespace that a tenant's owner creates: the self-service policy checks those.
        format!(
            "variables.exempt || variables.tenant != '' || (oldObject == null && {})",
            self_service::has(CONFINED, "''")
        ),
        literal(&format!("only the platform can give a namespace the label {}", keys::TENANT)),
    ));
    program.forbid(
        &format!(
            "oldObject != null && oldObject.metadata.?labels[?'{}'].hasValue()",
            keys::CORDONED
        ),
        &literal(protection_texts::CORDONED),
    );
    program.forbid(
        &format!("object == null && variables.user == '{OPENSHIFT_API_SERVER}'"),
        &literal(
            "a tenant's namespace cannot be deleted as a Project, because OpenShift does not say \
             who asks; the platform can delete the Namespace",
        ),
    );
    program.forbid(
        &format!(
            "object == null && !({} && {} && {})",
            may(Allowance::Deletion),
            is_preview(),
            self_service::has(OWNER, "variables.tenant")
        ),
        &literal("only the platform can delete a tenant's namespace"),
    );

    let changed = |section: &str, list: &str| {
        let of = |object: &str| format!("{object}.metadata.?{section}.orValue({{}})");
        let new = of("object");
        let old = of("oldObject");
        format!(
            "({new}.map(k, string(k)) + {old}.map(k, string(k)))\
             .filter(k, {new}[?k] != {old}[?k] && \
             (k.startsWith('{}') || k.startsWith('{}') || \
             k in variables.marks[?'{list}'].orValue('').split(',')))",
            keys::PREFIX,
            keys::POD_SECURITY
        )
    };
    let both = [changed("labels", keys::OWN_LABELS), changed("annotations", keys::OWN_ANNOTATIONS)];
    program.define(
        "changed",
        format!("object == null || oldObject == null ? [] : {}", both.join(" + ")),
    );
    program.forbid(
        "size(variables.changed) > 0",
        &format!(
            "variables.changed[0] + {}",
            literal(" on this namespace is the platform's; ask for a change to the tenant")
        ),
    );
    // Refuse a new owner reference: deleting that owner would make the garbage collector delete the
    // namespace.
    program.forbid(
        "object != null && oldObject != null && \
         object.metadata.?ownerReferences.orValue([]) != \
         oldObject.metadata.?ownerReferences.orValue([])",
        &literal("only the platform can give a tenant's namespace an owner"),
    );

    // Match the subresources, because they can write metadata too. The object selector matches the
    // old labels as well as the new, so removing the tenant label does not evade the policy.
    let resources = ["namespaces", "namespaces/status", "namespaces/finalize"];
    let scope = Scope {
        objects: has_label(keys::TENANT),
        except: Some(routine_requests("true")),
        ..Scope::anywhere(vec![rule("", &resources, WRITES)])
    };
    denying("tenancy-namespaces", &scope, &program)
}
