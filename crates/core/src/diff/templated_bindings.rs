//! Takes away the access that templates have granted, and grant no more.
//!
//! This belongs to the revocation, and not to the templates' own stage, so that it does not wait for
//! any other object of a template. It goes by the marks on a binding, so that it also works when the
//! record has lost its list of objects.

use super::templated::{is_own, is_templated_for};
use super::{Action, Change, Objects, ObservedTemplated, Reason, RenderedTemplates, revocation};
use crate::keys;
use crate::object::Object;
use crate::ownership::NamespaceOwnership;
use crate::resolve::{NamespaceSettings, ResolvedTenant};
use crate::template::is_kept_in_sync;

/// The changes to the templated bindings among `objects` and among what was `rendered`. Without a
/// rendering, it can tell only which bindings come from a template that is no longer applied.
pub(super) fn changes(
    tenant: &ResolvedTenant<'_>,
    objects: &Objects,
    ownership: &NamespaceOwnership,
    rendered: Option<&RenderedTemplates>,
) -> Vec<Change> {
    let bindings = objects.values().filter(|object| {
        object.id.kind.is_binding()
            && is_kept_in_sync(object)
            && is_templated_for(object, &tenant.name)
    });
    let revoke = |binding: &Object| Action::Revoke(binding.clone()).because(Reason::Unwanted);
    let Some(RenderedTemplates { wanted, objects, dropped, .. }) = rendered else {
        return bindings.filter(|binding| !may_be_wanted(binding, tenant)).map(revoke).collect();
    };
    let is_wanted = |binding: &&Object| {
        wanted.inventory.contains(&binding.id) || wanted.seeded.contains(&binding.id)
    };
    let dropped =
        dropped.iter().filter(|it| it.id.kind.is_binding() && is_own(it, tenant, ownership));
    let unwanted = bindings.filter(|binding| !is_wanted(binding)).chain(dropped).map(revoke);
    unwanted.chain(objects.iter().filter_map(|observed| cut_down(observed, tenant))).collect()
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

/// Takes out of a live binding the subjects that its template no longer names.
fn cut_down(observed: &ObservedTemplated, tenant: &ResolvedTenant<'_>) -> Option<Change> {
    let live = observed.live.as_ref().filter(|live| {
        live.id.kind.is_binding() && observed.desired.sync && is_templated_for(live, &tenant.name)
    })?;
    let mut desired = observed.desired.clone();
    desired.keep_ignored_fields(live, &[]);
    let named = revocation::subjects_of(&desired.object);
    revocation::trim(live, |_, subject| !named.contains(subject))
}
