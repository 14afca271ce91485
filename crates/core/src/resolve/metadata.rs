//! A namespace's labels and annotations, in their order of precedence.

use super::{Inherited, Levels, NamespaceInLayout, ResolvedTenant};
use crate::guardrail::Rules;
use crate::model::layout::Origin;
use crate::model::{
    IntegrationConfig, NamespaceMetadata, PodSecurity, PodSecurityLevel, SpecificMetadata,
};
use crate::record::{HeldNamespace, HeldNamespaces};
use crate::warning::Warning;
use crate::{keys, words};

pub fn resolve(
    levels: Levels<'_>,
    held: &HeldNamespaces,
    rules: &Rules,
    entry: NamespaceInLayout<'_>,
) -> NamespaceMetadata {
    let Levels { inherited: Inherited { config, workspace }, tenant, .. } = levels;
    let held = held.get(entry.name).cloned().unwrap_or_default();
    let sandbox_user = match entry.origin {
        Origin::Sandbox { user, .. } => Some(user),
        Origin::Listed(_) | Origin::SelfService => None,
    };
    let own = &tenant.namespaces.metadata;
    let specific = own.specific.iter().filter(|block| entry.is_among(&block.namespaces));

    // Each layer wins over those before it.
    let mut metadata = pod_security(&config.pod_security, &held);
    let layers = [
        Some(config.metadata.namespaces.to_namespace_metadata()),
        sandbox_user.map(|user| config.metadata.sandboxes.to_namespace_metadata(user)),
        workspace.as_ref().map(|it| it.metadata.to_namespace_metadata()),
        Some(own.common.to_namespace_metadata()),
        sandbox_user.map(|user| own.sandbox.to_namespace_metadata(user)),
        entry.environment.map(|it| it.metadata.to_namespace_metadata()),
    ];
    for layer in
        layers.into_iter().flatten().chain(specific.map(SpecificMetadata::to_namespace_metadata))
    {
        metadata.overlay(layer);
    }

    // The namespace lists the keys that came from the configuration. When one is taken out of the
    // configuration, that is how the provider knows to take it off the namespace.
    let configured = [
        (keys::OWN_LABELS.to_owned(), words::join(metadata.labels.keys(), ",")),
        (keys::OWN_ANNOTATIONS.to_owned(), words::join(metadata.annotations.keys(), ",")),
    ];
    metadata.annotations.extend(configured.into_iter().filter(|(_, keys)| !keys.is_empty()));
    metadata.annotations.extend(held.adopted.then(|| (keys::ADOPTED.into(), "true".into())));
    metadata
        .annotations
        .extend(held.level_found.map(|it| (keys::LEVEL_FOUND.into(), it.to_string())));
    metadata.annotations.extend(sandbox_user.map(|user| (keys::USER.into(), user.to_string())));
    metadata.labels.extend([
        (keys::TENANT.into(), tenant.name.to_string()),
        (keys::KIND.into(), entry.origin.label()),
        (keys::NAMESPACE_NAME.into(), entry.name.to_string()),
    ]);
    let previous_names = tenant.previous_names.iter().filter_map(|it| keys::was(it));
    metadata.labels.extend(previous_names.map(|key| (key, "true".into())));
    if sandbox_user.is_none() && !held.expired {
        metadata.labels.insert(keys::ACTIVE.into(), "true".into());
    }
    metadata.labels.extend(rules.labels());
    metadata
        .labels
        .extend(entry.environment.map(|it| (keys::ENVIRONMENT.into(), it.name.to_string())));
    if tenant.is_cordoned(entry.environment) {
        metadata.labels.insert(keys::CORDONED.into(), "true".into());
    }
    metadata
}

/// By default an adopted namespace only warns, because to enforce a level there could stop the pods
/// that already run in it from being replaced. What the platform sets explicitly holds there too.
fn pod_security(levels: &PodSecurity, held: &HeldNamespace) -> NamespaceMetadata {
    let level = levels.enforce.unwrap_or(PodSecurityLevel::DEFAULT);
    let is_spared = held.is_spared_pod_security();
    let of_platform =
        if held.adopted { levels.enforce.filter(|_| !is_spared) } else { Some(level) };
    let found = held.level_found.filter(|it| *it > PodSecurityLevel::Privileged);
    // Someone else's label stays theirs for as long as it is strict enough.
    let enforce = of_platform.max(found).filter(|it| Some(*it) > held.level_of_others);
    let warn = if held.adopted { levels.warn.max(Some(level)) } else { levels.warn };
    let mut metadata = NamespaceMetadata::default();
    for (mode, level) in [("enforce", enforce), ("warn", warn), ("audit", levels.audit)] {
        let key = format!("{}{mode}", keys::POD_SECURITY);
        // The version also pins a level that the tenant, someone else or the API server sets.
        let is_pinned = level.is_some() || (mode == "enforce" && !is_spared);
        if let Some(version) = levels.version.as_ref().filter(|_| is_pinned) {
            metadata.labels.insert(format!("{key}-version"), version.to_string());
        }
        metadata.labels.extend(level.map(|level| (key, level.to_string())));
    }
    metadata
}

/// What a plan says of the namespaces of `tenant` in which the level that the platform sets only warns.
pub fn spared_pod_security(
    tenant: &ResolvedTenant<'_>,
    config: &IntegrationConfig,
    held: &HeldNamespaces,
) -> Option<Warning> {
    let level = config.pod_security.enforce.filter(|it| *it > PodSecurityLevel::Privileged)?;
    let key = format!("{}enforce", keys::POD_SECURITY);
    let spared = tenant.namespaces.values().filter(|it| {
        let is_spared = |held: &HeldNamespace| {
            held.is_spared_pod_security() && held.level_of_others < Some(level)
        };
        held.get(&it.name).is_some_and(is_spared) && !it.metadata.labels.contains_key(&key)
    });
    let names = Some(words::list(spared.map(|it| &it.name))).filter(|names| !names.is_empty())?;
    let detail = format!(
        "Release 0.2.0 or earlier adopted {names}, and an upgrade must not strand what runs there. To \
         enforce it, give them the label `{key}` in the tenant. The next change of the integration \
         config's `pod_security.enforce` or `version` reaches them too."
    );
    Some(Warning::new(format!("Tenant {}: Pod Security `{level}` only warns", tenant.name), detail))
}
