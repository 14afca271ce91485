//! A namespace's labels and annotations, in their order of precedence.

use super::NamespaceInLayout;
use crate::guardrail::Rules;
use crate::model::layout::Origin;
use crate::model::{IntegrationConfig, NamespaceMetadata, PodSecurity, SpecificMetadata, Tenant};
use crate::record::HeldNamespaces;
use crate::{keys, words};

pub fn resolve(
    tenant: &Tenant,
    config: &IntegrationConfig,
    held: &HeldNamespaces,
    rules: &Rules,
    entry: NamespaceInLayout<'_>,
) -> NamespaceMetadata {
    let is_adopted = held.get(entry.name).is_some_and(|it| it.adopted);
    let sandbox_user = match entry.origin {
        Origin::Sandbox { user, .. } => Some(user),
        Origin::Listed(_) | Origin::SelfService => None,
    };
    let own = &tenant.namespaces.metadata;
    let specific = own.specific.iter().filter(|block| entry.is_among(&block.namespaces));

    // Each layer wins over those before it.
    let mut metadata = pod_security(&config.pod_security, is_adopted);
    let layers = [
        Some(config.metadata.namespaces.to_namespace_metadata()),
        sandbox_user.map(|user| config.metadata.sandboxes.to_namespace_metadata(user)),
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
    metadata.annotations.extend(is_adopted.then(|| (keys::ADOPTED.into(), "true".into())));
    metadata.annotations.extend(sandbox_user.map(|user| (keys::USER.into(), user.to_string())));
    metadata.labels.extend([
        (keys::TENANT.into(), tenant.name.to_string()),
        (keys::KIND.into(), entry.origin.label()),
        (keys::NAMESPACE_NAME.into(), entry.name.to_string()),
    ]);
    metadata.labels.extend(rules.labels());
    metadata
        .labels
        .extend(entry.environment.map(|it| (keys::ENVIRONMENT.into(), it.name.to_string())));
    if tenant.is_cordoned(entry.environment) {
        metadata.labels.insert(keys::CORDONED.into(), "true".into());
    }
    metadata
}

/// An adopted namespace only warns. To enforce a level there could stop the pods that already run
/// in it from being replaced.
fn pod_security(levels: &PodSecurity, is_adopted: bool) -> NamespaceMetadata {
    let enforce = (!is_adopted).then_some(levels.enforce);
    let warn = if is_adopted { levels.warn.max(Some(levels.enforce)) } else { levels.warn };
    let mut metadata = NamespaceMetadata::default();
    for (mode, level) in [("enforce", enforce), ("warn", warn), ("audit", levels.audit)] {
        let Some(level) = level else { continue };
        let key = format!("{}{mode}", keys::POD_SECURITY);
        if let Some(version) = &levels.version {
            metadata.labels.insert(format!("{key}-version"), version.to_string());
        }
        metadata.labels.insert(key, level.to_string());
    }
    metadata
}
