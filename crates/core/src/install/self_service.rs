//! The policy for namespaces that a tenant's owners create: each must have the tenant's label and
//! name prefix, and nothing else but the tenant's `allowed_labels`. If the tenant has previews,
//! each must ask to be one.
//!
//! A policy can neither count namespaces nor read a record, but it can ask the authorizer. So a
//! tenant's ClusterRole gives its owners some verbs that mean nothing to Kubernetes, and the policy
//! checks whether the caller has them.

use super::policy::{Scope, denying, is_platform, rule};
use crate::guardrail::cel::{Program, literal};
use crate::keys;
use crate::model::SelfService;
use crate::object::Object;
use crate::rbac::self_service::{CONFINED, LABEL, OWNER, RESOURCE, ROOM};

/// The words of the refusal when a tenant has reached its `max`, and nothing else is wrong.
pub const AT_THE_CAP: &str = "it has as many self-service namespaces as it may";

/// CEL for whether the caller has `verb` on the tenant whose name is the CEL expression `name`.
pub(super) fn has(verb: &str, name: &str) -> String {
    let (resource, subresource) = RESOURCE.split_once('/').unwrap_or_default();
    format!(
        "authorizer.group('{}').resource('{resource}').subresource('{subresource}')\
         .name({name}).check('{verb}').allowed()",
        keys::GROUP
    )
}

pub(super) fn objects() -> [Object; 2] {
    let tenant_label = keys::TENANT;
    let name_label = keys::NAMESPACE_NAME;
    let preview_label = keys::PREVIEW;
    // Refuse all other metadata: a Pod Security label or a node selector that the owner chose would
    // still be there after the provider has set the namespace up.
    let labels = format!(
        "object.metadata.?labels.orValue({{}}).map(k, string(k))\
         .filter(k, !(k in ['{tenant_label}', '{name_label}', '{preview_label}']))"
    );
    let most = SelfService::MAX_LABELS;
    let extra = format!(
        "(size(variables.labels) > {most} ? ['more than {most} other labels'] : []) + \
         object.metadata.?annotations.orValue({{}}).map(k, string(k))\
         .filter(k, k != 'kubectl.kubernetes.io/last-applied-configuration') + \
         (has(object.metadata.ownerReferences) ? ['an owner reference'] : []) + \
         (has(object.metadata.finalizers) || \
           object.spec.?finalizers.orValue([]).exists(f, f != 'kubernetes') ? ['a finalizer'] : [])"
    );
    let variables = [
        ("tenant", format!("string(object.metadata.?labels[?'{tenant_label}'].orValue(''))")),
        ("labels", labels),
        ("extra", extra),
    ];
    let of_tenant = |message: &str| format!("'tenant ' + variables.tenant + ': ' + {message}");
    let leave_out = |what: &str| {
        of_tenant(&format!(
            "'only the platform can give a new namespace ' + {what} + '; leave it out'"
        ))
    };
    let mut validations = vec![
        (
            "variables.tenant != ''".to_owned(),
            literal(&format!(
                "an owner's namespace needs the label {tenant_label}, \
                 with the name of their tenant"
            )),
        ),
        (
            has(OWNER, "variables.tenant"),
            of_tenant("'you are not its owner, or it has no self-service'"),
        ),
        (
            "object.metadata.name.startsWith(variables.tenant + '-') && \
             !object.metadata.name.endsWith('-sandbox')"
                .to_owned(),
            of_tenant(
                "'the name must start with ' + variables.tenant + \
                 '-, and must not end in -sandbox'",
            ),
        ),
        ("size(variables.extra) == 0".to_owned(), leave_out("variables.extra[0]")),
        (
            format!(
                "object.metadata.labels[?'{preview_label}'].orValue('') == 'true' || !{}",
                has(LABEL, &format!("variables.tenant + ':{preview_label}'"))
            ),
            of_tenant(&literal(&format!(
                "its self-service namespaces are previews, which go away again; add the label \
                 {preview_label}: \"true\""
            ))),
        ),
    ];
    // One expression may ask the authorizer only twice, so each label has one of its own. A label
    // is picked by its place in alphabetical order, because the order of a map's keys is not
    // stable.
    for place in 0..most {
        let label = format!(
            "variables.labels.filter(k, size(variables.labels.filter(o, o < k)) == {place})[0]"
        );
        let is_allowed = has(LABEL, &format!("variables.tenant + ':' + {label}"));
        validations.push((
            format!("size(variables.labels) <= {place} || {is_allowed}"),
            leave_out(&label),
        ));
    }
    validations.push((
        has(ROOM, "variables.tenant"),
        of_tenant(&format!("'{AT_THE_CAP}, with any that are being deleted, or is cordoned; ask the platform to make room'")),
    ));
    let program = Program {
        variables: variables.map(|(name, expression)| (name.to_owned(), expression)).into(),
        validations,
    };
    let except = Some(format!("{} || !{}", is_platform(), has(CONFINED, "''")));
    let scope = Scope { except, ..Scope::anywhere(vec![rule("", &["namespaces"], &["CREATE"])]) };
    denying("tenancy-self-service", &scope, &program)
}
