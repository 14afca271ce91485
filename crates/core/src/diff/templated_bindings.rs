//! Takes away the access that templates have granted, and grant no more.
//!
//! This belongs to the revocation, and not to the templates' own stage, so that it does not wait for
//! any other object of a template. It goes by the marks on a binding, so that it also works when the
//! record has lost its list of objects.

use serde_json::Value;

use super::finalizing::FinalizingAccounts;
use super::templated::is_own;
use super::{
    Action, Change, Grants, Objects, ObservedTemplated, ObservedTemplates, Reason,
    RenderedTemplates, revocation,
};
use crate::keys;
use crate::object::{Kind, Object};
use crate::ownership::NamespaceOwnership;
use crate::rbac::{rank, subjects_of};
use crate::resolve::{NamespaceSettings, ResolvedTenant};
use crate::template::{TemplatedObject, is_kept_in_sync};

/// The changes to the templated bindings among `objects` and among the observed `templates`. Of a
/// template that has not been rendered, it can tell only whether that is still applied.
pub(super) fn changes(
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    ownership: &NamespaceOwnership,
    templates: &ObservedTemplates,
) -> Vec<Change> {
    let bindings = objects.values().filter(|object| {
        object.id.kind.is_binding() && is_kept_in_sync(object) && is_own(object, tenant, ownership)
    });
    let revoke = |binding: &Object| Action::Revoke(binding.clone()).because(Reason::Unwanted);
    let ObservedTemplates::Rendered(RenderedTemplates { wanted, objects, dropped, .. }) = templates
    else {
        let grants = match templates {
            ObservedTemplates::Refused(_, grants) => grants,
            _ => &Grants::default(),
        };
        let change = |binding: &Object| {
            let is_known =
                binding.label(keys::TEMPLATE).is_some_and(|name| grants.templates.contains(name));
            match grants.bindings.iter().find(|it| it.object.id == binding.id) {
                Some(desired) => cut_down(desired, binding),
                None => (is_known || !may_be_wanted(binding, tenant)).then(|| revoke(binding)),
            }
        };
        return bindings.filter_map(change).collect();
    };
    let is_wanted = |binding: &&Object| {
        wanted.inventory.contains(&binding.id) || wanted.seeded.contains(&binding.id)
    };
    let accounts = FinalizingAccounts::among(dropped);
    let dropped =
        dropped.iter().filter(|it| it.id.kind.is_binding() && is_own(it, tenant, ownership));
    let unwanted = bindings.filter(|binding| !is_wanted(binding)).chain(dropped);
    let unwanted = unwanted.filter_map(|binding| accounts.revoke_others(binding));
    let narrowed = objects.iter().filter_map(|ObservedTemplated { desired, live }| {
        cut_down(desired, live.as_ref().filter(|live| is_own(live, tenant, ownership))?)
    });
    unwanted.chain(narrowed).collect()
}

/// Whether the template that made `binding` is still applied where it could make it.
fn may_be_wanted(binding: &Object, tenant: &ResolvedTenant<'_>) -> bool {
    let applies = |settings: &NamespaceSettings<'_>| {
        let mut names = settings.templates.iter().map(|it| it.usage.template.name.as_str());
        names.any(|name| Some(name) == binding.label(keys::TEMPLATE))
    };
    let targets = &tenant.template_permissions.target_namespaces;
    let home = binding.id.namespace.as_deref().filter(|name| !targets.contains(*name));
    match home.and_then(|name| tenant.namespaces.get(name)) {
        Some(settings) => applies(settings),
        None => tenant.namespaces.values().any(applies),
    }
}

/// Takes out of a live binding the subjects that its template no longer names, and all of them if it
/// is to be replaced by one that may give less.
fn cut_down(desired: &TemplatedObject, live: &Object) -> Option<Change> {
    if !live.id.kind.is_binding() || !desired.sync {
        return None;
    }
    let [role, live_role] = [&desired.object, live].map(|it| &it["roleRef"]);
    if desired.replaceable && !includes(role, live_role) {
        return revocation::trim(live, |_, _| true);
    }
    let mut desired = desired.clone();
    desired.keep_ignored_fields(live, &[]);
    let named = subjects_of(&desired.object);
    revocation::trim(live, |_, subject| !named.contains(subject))
}

/// Whether the role that `role_ref` names is known to give all that the `other` does.
fn includes(role_ref: &Value, other: &Value) -> bool {
    let [own, other] = [role_ref, other].map(|it| (&it["kind"], it["name"].as_str()));
    let rank_of = |(kind, name): (&Value, Option<&str>)| {
        name.and_then(rank).filter(|_| *kind == *Kind::CLUSTER_ROLE.name)
    };
    own == other || rank_of(other).is_some_and(|lower| rank_of(own) >= Some(lower))
}
