//! What a plan warns of besides its [`Impact`](super::Impact): settings and templates that will not
//! do what they seem to.

use std::collections::BTreeSet;

use crate::diff::{Action, ChangeSet, Stage};
use crate::object::{Kind, Object, ObjectId};
use crate::problem::Path;
use crate::resolve::ResolvedTenant;
use crate::template::{RandomFields, holds_data};
use crate::warning::Warning;
use crate::{keys, words};

/// The warnings of a plan that would make `changes`.
pub fn warnings(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Vec<Warning> {
    let found = [
        replaced_objects(tenant, changes),
        deleted_claims(tenant, changes),
        opening_policies(tenant, changes),
        random_values(tenant, changes),
        expired_bindings(tenant, changes),
        expired_connections(tenant),
        overruled_deletion(tenant),
    ];
    found.into_iter().flatten().collect()
}

fn replaced_objects(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Option<Warning> {
    let replaced = changes.stage(Stage::Templates).filter_map(|change| match &change.action {
        Action::ApplyTemplated(write) => {
            Some(format!("{} ({})", change.action.id(), write.immutable_field.as_ref()?))
        }
        _ => None,
    });
    let objects = joined(replaced, ", ")?;
    Some(Warning::new(
        format!("Tenant {}: objects will be replaced", tenant.name),
        format!("An immutable field changes, so each is deleted and made again: {objects}."),
    ))
}

fn deleted_claims(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Option<Warning> {
    let deleted = changes.stage(Stage::Templates).filter_map(|change| match &change.action {
        Action::Delete(object) if holds_data(&object.id.kind) => Some(object.id.to_string()),
        _ => None,
    });
    let objects = joined(deleted, ", ")?;
    Some(Warning::new(
        format!("Tenant {}: claims will be deleted", tenant.name),
        format!("No template wants them, and `prune_data` is set: {objects}."),
    ))
}

/// Names the random values of the charts whose inputs change. A value that is kept may be stale.
fn random_values(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Option<Warning> {
    let list = |paths: fn(&RandomFields) -> &Vec<Path>| {
        let writes = changes.stage(Stage::Templates).filter_map(|change| match &change.action {
            Action::ApplyTemplated(write) => Some(&write.desired),
            _ => None,
        });
        // Every namespace has the same fields, so each is named once.
        let fields: BTreeSet<_> = writes
            .flat_map(|desired| {
                let ObjectId { kind, name, .. } = &desired.object.id;
                paths(&desired.random_fields)
                    .iter()
                    .map(move |path| format!("{path} of {}/{name}", kind.name))
            })
            .collect();
        Some(words::join(fields, ", ")).filter(|fields| !fields.is_empty())
    };
    let renewed = list(|fields| &fields.renewed).map(|fields| format!("Made afresh: {fields}."));
    let kept = list(|fields| &fields.kept).map(|fields| {
        format!(
            "Kept, even if they were made from a value that changes: {fields}. To make all of them \
             afresh, change `renew_random_values` on the template."
        )
    });
    let detail = joined(renewed.into_iter().chain(kept), "\n")?;
    Some(Warning::new(format!("Tenant {}: a chart has random values", tenant.name), detail))
}

fn expired_bindings(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Option<Warning> {
    let ended = (tenant.expired_bindings.iter())
        .filter_map(|binding| Some(format!("{} at {}", binding.name, binding.expires?)));
    let ended = joined(ended, ", ")?;
    let is_of_one = |binding: &Object| {
        let name = binding.label(keys::BINDING);
        tenant.expired_bindings.iter().any(|it| Some(it.name.as_str()) == name)
    };
    let left = changes.stage(Stage::Revoke).filter_map(|change| match &change.action {
        Action::Revoke(binding) if is_of_one(binding) => Some(&binding.id),
        _ => None,
    });
    let effect = match words::list(left) {
        left if left.is_empty() => "They grant nothing any more".to_owned(),
        left => format!("They go on granting until this apply deletes {left}"),
    };
    Some(Warning::new(
        format!("Tenant {}: a binding has expired", tenant.name),
        format!(
            "These have ended: {ended}. {effect}. Remove each block, or set a later `expires`."
        ),
    ))
}

fn expired_connections(tenant: &ResolvedTenant<'_>) -> Option<Warning> {
    let ended = tenant.connections.iter().filter_map(|it| {
        let end = it.terms.expires.filter(|end| end.has_passed(tenant.time))?;
        Some(format!("{} {} at {end}", it.direction.block(), it.name))
    });
    let ended = joined(ended, ", ")?;
    Some(Warning::new(
        format!("Tenant {}: a connection has expired", tenant.name),
        format!("These have ended: {ended}. Remove each block, or set a later `expires`."),
    ))
}

fn overruled_deletion(tenant: &ResolvedTenant<'_>) -> Option<Warning> {
    let detail = "The integration config's `deletion` asks for approval or an empty namespace, and \
                  the API server can check neither when an owner deletes one. A `ttl` still works, \
                  under those rules.";
    let title = format!("Tenant {}: `owners_may_delete` has no effect", tenant.name);
    tenant.previews.is_overruled.then(|| Warning::new(title, detail))
}

/// A selector such as `NotIn` picks more namespaces than it seems to, and NetworkPolicies add up.
fn opening_policies(tenant: &ResolvedTenant<'_>, changes: &ChangeSet) -> Option<Warning> {
    let opening = changes.stage(Stage::Templates).filter_map(|change| {
        let Action::ApplyTemplated(write) = &change.action else { return None };
        let policy = &write.desired.object;
        let settings = tenant.namespaces.get(policy.id.namespace.as_deref()?)?;
        (policy.id.kind == Kind::NETWORK_POLICY && settings.boundary.admits_any_tenant(policy))
            .then(|| format!("{} of {}", policy.id, write.desired.origin))
    });
    let policies = Some(words::list(opening)).filter(|policies| !policies.is_empty())?;
    Some(Warning::new(
        format!("Tenant {}: a template opens it to all tenants", tenant.name),
        format!(
            "Each of these has an ingress rule that admits every tenant's pods, whatever isolation \
             says: {policies}. If that is not meant, narrow the rule's `from`."
        ),
    ))
}

/// `items` with `separator` between them, or `None` if there are none.
fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> Option<String> {
    Some(words::join(items, separator)).filter(|text| !text.is_empty())
}
