//! Protects what templates have put in a tenant's namespaces.

use super::{IS_CONTROLLER, RUNS_PODS, caller_variables, list};
use crate::guardrail::cel::literal;
use crate::install::policy::{POD_SPEC_SUBRESOURCES, Scope, denying, has_label, rule};
use crate::keys;
use crate::object::Object;

/// CEL for whether OpenShift is putting its CA into a ConfigMap that asks for it.
const IS_CA_INJECTION: &str = "\
    request.userInfo.username == 'system:serviceaccount:openshift-service-ca:service-ca' && \
    request.operation == 'UPDATE' && request.resource.resource == 'configmaps'";

/// Protects the objects that templates keep in sync. Operators may still add their finalizers and
/// annotations.
pub fn objects_policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    program.define("name", "request.kind.kind + '/' + oldObject.metadata.name");
    let is_marked = |key: &str| {
        format!("oldObject.metadata.?annotations[?'{key}'].orValue('') == variables.name")
    };
    let same_provider_keys = |section: &str| {
        format!(
            "oldObject.metadata.?{section}.orValue({{}}).all(k, !k.startsWith('{}') || \
             object.metadata.?{section}[?k] == oldObject.metadata.?{section}[?k])",
            keys::PREFIX
        )
    };
    let same_listed_annotations = format!(
        "oldObject.metadata.?annotations[?'{}'].orValue('').split(',').all(k, \
         object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])",
        keys::OWN_ANNOTATIONS
    );
    let same_content = "[object, oldObject].all(o, \
                        o.all(k, k in ['metadata', 'status'] || object[?k] == oldObject[?k]))";
    // Refuse a new owner reference: deleting that owner would make the garbage collector delete the
    // protected object.
    let same_owners = "object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences";
    // Refuse to ask OpenShift for a CA bundle, which would replace all of a ConfigMap's data.
    let no_new_injection = "!(request.resource.resource == 'configmaps' && [\
        object.metadata.?annotations.orValue({}), object.metadata.?labels.orValue({})].exists(m, \
        m.exists(k, k.matches('openshift[.]io/inject-.*cabundle$') && \
          m[?k] != oldObject.metadata.?annotations[?k].or(oldObject.metadata.?labels[?k]))))";
    let [protected, shared] = [keys::PROTECTED, keys::SHARED_WITH_OTHERS].map(is_marked);
    program.forbid(
        &format!(
            "({protected} || {shared}) && !has(namespaceObject.metadata.deletionTimestamp) && \
             !(object != null && {} && {} && {same_listed_annotations} && {same_owners} && \
               ({shared} || ({same_content} && {no_new_injection})))",
            same_provider_keys("labels"),
            same_provider_keys("annotations")
        ),
        &format!(
            "variables.name + [string(oldObject.metadata.?labels[?'{}'].orValue(''))].map(t, t == '{}' ? \
             ' comes from an account block of the tenant' : ' comes from the template ' + t)[0] + {}",
            keys::TEMPLATE,
            keys::OF_ACCOUNTS,
            literal(", which the platform keeps in step; ask for a change to it")
        ),
    );
    // `*` leaves subresources out.
    let resources = [&["*"][..], &POD_SPEC_SUBRESOURCES].concat();
    let mut everything = rule("*", &resources, &["UPDATE", "DELETE"]);
    everything["scope"] = "Namespaced".into();
    // The scheduler deletes a pod to preempt it, and an eviction ends with the kubelet's DELETE.
    let ends_a_pod = format!(
        "request.operation == 'DELETE' && request.resource.resource == 'pods' && \
         ({RUNS_PODS} || has(oldObject.metadata.deletionTimestamp))"
    );
    denying(
        "tenancy-templates",
        &Scope {
            objects: has_label(keys::TEMPLATE),
            except: Some(format!("{IS_CONTROLLER} || {IS_CA_INJECTION} || ({ends_a_pod})")),
            ..Scope::in_tenants(vec![everything])
        },
        &program,
    )
}

/// Protects the replicas of the workloads that templates keep in sync.
pub fn scale_policy() -> [Object; 2] {
    let mut program = caller_variables("namespaceObject");
    program.define(
        "name",
        "request.resource.resource + '.' + request.resource.group + '/' + request.name",
    );
    program.forbid(
        &format!("variables.name in {}", list(keys::FIXED_REPLICAS, ",")),
        &format!(
            "variables.name + {}",
            literal(" comes from a template, which sets its replicas; ask the platform to list spec.replicas in the template's ignore_fields")
        ),
    );
    let scope = Scope::in_tenants(vec![rule("*", &["*/scale"], &["UPDATE"])]);
    denying("tenancy-scale", &Scope { except: Some(IS_CONTROLLER.into()), ..scope }, &program)
}
