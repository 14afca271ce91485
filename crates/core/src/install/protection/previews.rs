//! Keeps whoever may delete previews from deleting any other namespace.
//!
//! A record or a label can be edited, so neither proves that an owner made a namespace. The proof
//! is the annotation [`keys::MADE_BY_OWNER`], and this policy lets nobody, not even the platform,
//! add that to a namespace with any label or annotation from a set-up. It covers every namespace.

use crate::boundary::Allowance;
use crate::guardrail::cel::{Program, literal};
use crate::install::policy::{Scope, denying, rule};
use crate::keys;
use crate::model::layout::SELF_SERVICE;
use crate::object::Object;
use crate::rbac::previews::CONFINED;

/// A deadline as the provider writes it, in which the later time is the greater text. The platform may have
/// written one in another form.
const IN_UTC: &str = "^[0-9-]{10}T[0-9:]{8}Z$";

/// CEL for whether the namespace that is being deleted is a preview.
pub fn is_preview() -> String {
    format!(
        "{} && {}.orValue('') == '{SELF_SERVICE}' && !{}.hasValue()",
        is_marked("oldObject"),
        label("oldObject", keys::KIND),
        label("oldObject", keys::RELEASED)
    )
}

pub fn policy() -> [Object; 2] {
    let may = |verb: &str| {
        format!(
            "authorizer.group('').resource('namespaces').namespace(request.name).name(request.name)\
             .check('{verb}').allowed()"
        )
    };
    let has = |object: &str, key: &str| format!("{}.hasValue()", label(object, key));
    let mut program = Program::default();
    // A wildcard includes the verb without meaning it. And the platform may have both roles.
    program.define("hasVerb", format!("{} && !{}", may(CONFINED), may("*")));
    program.define(
        "isPlatform",
        format!(
            "authorizer.group('{}').resource('tenants').check('delete').allowed()",
            keys::GROUP
        ),
    );
    program.define(
        "gainsMark",
        format!("object != null && {} && !({})", is_marked("object"), is_marked("oldObject")),
    );
    let is_exempt = "!variables.hasVerb || variables.isPlatform";

    let [old_deadline, new_deadline] =
        ["oldObject", "object"].map(|it| annotation(it, keys::EXPIRES));
    let may_end = format!(
        "{old_deadline}.hasValue() || '{}' in {}.orValue('').split(',')",
        Allowance::Deletion,
        annotation("oldObject", keys::ALLOWANCES)
    );
    let is_untouched = format!(
        "{} && !{} && !oldObject.metadata.?annotations.orValue({{}}).exists(k, k.startsWith('{}'))",
        has("oldObject", keys::TENANT),
        has("oldObject", keys::KIND),
        keys::PREFIX
    );
    // Each of these would be a step towards a deletion.
    let looks_new = |it: &str| format!("{} && !{}", has(it, keys::TENANT), has(it, keys::KIND));
    let is_later = format!(
        "{old_deadline}.hasValue() && (!{old_deadline}.value().matches('{IN_UTC}') || \
         ({new_deadline}.value().matches('{IN_UTC}') && {new_deadline}.value() > {old_deadline}.value()))"
    );
    let prepares_a_deletion = format!(
        "({} && !({})) || \
         ({new_deadline}.hasValue() && {new_deadline} != {old_deadline} && !variables.gainsMark && !({is_later})) || \
         object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences",
        looks_new("object"),
        looks_new("oldObject")
    );
    program.validations = vec![
        (
            format!("object != null || ({} && ({may_end})) || {is_exempt}", is_preview()),
            literal(
                "you may delete only a namespace that an owner has made, and whose tenant has a \
                 ttl or owners_may_delete",
            ),
        ),
        (
            format!("!variables.gainsMark || ({is_untouched})"),
            literal(&format!(
                "{} proves that an owner has made a namespace, and cannot be added later",
                keys::MADE_BY_OWNER
            )),
        ),
        (
            format!("object == null || !({prepares_a_deletion}) || {is_exempt}"),
            literal(
                "whoever may delete previews cannot make a namespace look new, bring its deadline \
                 forward or add an owner reference",
            ),
        ),
    ];
    let requests = vec![
        rule("", &["namespaces"], &["DELETE"]),
        rule("", &["namespaces", "namespaces/status", "namespaces/finalize"], &["UPDATE"]),
    ];
    denying("tenancy-previews", &Scope::anywhere(requests), &program)
}

fn is_marked(object: &str) -> String {
    format!("{}.orValue('') == oldObject.metadata.uid", annotation(object, keys::MADE_BY_OWNER))
}

fn label(object: &str, key: &str) -> String {
    format!("{object}.metadata.?labels[?'{key}']")
}

fn annotation(object: &str, key: &str) -> String {
    format!("{object}.metadata.?annotations[?'{key}']")
}
